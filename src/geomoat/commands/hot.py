"""`geomoat hot`: the three publishing steps of HOT's hot-oam-dataset, on a local build."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from geomoat.commands import audit, split
from geomoat.errors import GeomoatError, InputError, UnclearInputError, listing
from geomoat.formats.hot.build import HotBuild, project_folders
from geomoat.formats.hot.records import check_chips
from geomoat.formats.hot.splits_file import MAKE_AGAIN, SPLITS_FILE, Splits, read_splits
from geomoat.formats.hot.tiles import SPLITS
from geomoat.outcome import Outcome
from geomoat.output.hot.catalogue import created, write_catalogue
from geomoat.output.hot.dataset import write_dataset
from geomoat.output.hot.folder import updating
from geomoat.output.hot.selection import published_splits
from geomoat.progress import working
from geomoat.reading import read_catalog
from geomoat.result import Result
from geomoat.settings import Settings
from geomoat.settings.hot import SPLIT_KEYS, HotConfig
from geomoat.settings.options import flag


def run(inputs: Sequence[object], settings: Settings) -> Result:
    if not (settings.generate_splits or settings.generate_parquet or settings.generate_stac):
        raise InputError("Name at least one step: --generate-splits, --generate-parquet or --generate-stac.")
    config = HotConfig.read(settings.config) if settings.config else HotConfig()
    build = HotBuild(settings.output_dir or _build_folder(config, settings), stored_split=not settings.generate_splits)
    _check_inputs(build, settings)
    with updating(build.path, build.files()) as staged:
        if settings.generate_splits:
            splits, outcome = _new_split(build, config, settings)
            if _differs(splits, build.path / SPLITS_FILE, settings.overwrite):
                splits.write(staged / SPLITS_FILE)
        else:
            splits, outcome = _stored_split(build, config)
        if settings.generate_parquet or settings.generate_stac:
            published = published_splits(build, splits, config.negative_ratio)
        if settings.generate_parquet:
            working("Writing the parquet files")
            write_dataset(build, splits, published, outcome, config, staged)
        if settings.generate_stac:
            working("Writing the STAC collection")
            write_catalogue(build, published, config, staged)
    return Result(outcome)


def _build_folder(config: HotConfig, settings: Settings) -> Path:
    """The config's `output_dir`, or else where the user or the config is, or HOT's default folder there."""
    homes = [Path(), *([settings.config.parent] if settings.config else [])]
    names = [config.output_dir] if config.output_dir else [Path(), Path("dataset")]
    places = [home / name for home in homes for name in names]
    return next(filter(project_folders, places), places[0].absolute())


def _check_inputs(build: HotBuild, settings: Settings) -> None:
    """Fail before the search, where a later step is bound to."""
    if settings.generate_parquet:
        check_chips(build)
    if settings.generate_stac:
        for project in build.projects:
            created(project)


def _new_split(build: HotBuild, config: HotConfig, settings: Settings) -> tuple[Splits, Outcome]:
    chosen = config.split
    made = {"method": settings.method, "seed": settings.seed}
    options = {
        "ratios": dict(zip(SPLITS, config.region_counts, strict=True)),
        "effort": settings.effort,
        **made,
        **_separation(chosen.get("buffer_meters"), chosen["exclude_shared_features"]),
    }
    if settings.method == "regions":
        options |= {key: chosen[key] for key in ("regions_per_project", "validation_regions", "test_regions")}
    else:
        options["pin"] = _small_projects(build, config)
    planned = Settings.parse("split", options)
    try:
        outcome = split.plan(read_catalog([build], planned), planned)
    except UnclearInputError as error:  # its remedies are flags of `split`
        raise InputError(
            f"{error.cause}\nHere, set the buffer as buffer_meters under 'split:' in the config."
        ) from error
    except GeomoatError as error:
        error.args = (_in_own_terms(str(error)),)
        raise
    misses, notes = (tuple(map(_in_own_terms, lines)) for lines in (outcome.misses, outcome.notes))
    outcome = replace(outcome, misses=misses, notes=notes)

    tiles, excluded = {}, {}
    for row in Result(outcome).manifest.to_pylist():
        if row["split"] in SPLITS:
            tiles[row["id"]] = row["split"]
        else:  # to HOT, an overlap is a matter of the buffer too
            excluded[row["id"]] = "shared_feature" if row["reason"] == "shared_feature" else "buffer"
    used = {"buffer_meters": outcome.figures["buffer"]} | chosen
    return Splits({key: used[key] for key in SPLIT_KEYS}, tiles, excluded, made), outcome


def _small_projects(build: HotBuild, config: HotConfig) -> pa.Table | None:
    """Pins to train for the projects with fewer tiles than regions, unless together they are more than its share."""
    sizes, regions = Counter(tile.project.id for tile in build.tiles), config.split["regions_per_project"]
    small = sorted({tile.id for tile in build.tiles if sizes[tile.project.id] < regions})
    fits = len(small) * regions <= len({tile.id for tile in build.tiles}) * config.region_counts[0]
    return pa.table({"id": small, "split": ["train"] * len(small)}) if small and fits else None


def _in_own_terms(message: str) -> str:
    """A message of `split`, with keys of the config for its flags, and without the advice that has no such key."""
    message = re.sub(r"--buffer ([\d.]+)m?", r"buffer_meters: \1", message).replace("--buffer", "buffer_meters")
    message = message.replace("--regions-per-project", "regions_per_project")
    flags = set(map(flag, Settings.options("hot")))
    cause, *advice = re.split(r"(?<=\.) ", message)
    return " ".join([cause, *(each for each in advice if set(re.findall(r"--[a-z-]+", each)) <= flags)])


def _separation(buffer: float | None, exclude_shared_features: bool) -> dict[str, object]:
    return {
        "buffer": None if buffer is None else f"{np.format_float_positional(buffer)}m",
        "feature_id": None if exclude_shared_features else "none",
    }


def _differs(splits: Splits, path: Path, overwrite: bool) -> bool:
    """Whether the build's splits.json must be written. Replacing another split needs the user's word."""
    if not path.exists():
        return True
    with suppress(InputError):
        if read_splits(path)._replace(made=splits.made) == splits:
            return False
    if not overwrite:
        raise InputError(
            f"{path} holds a different split. Add --overwrite to replace it, "
            "or leave out --generate-splits to publish it as it is."
        )
    return True


def _stored_split(build: HotBuild, config: HotConfig) -> tuple[Splits, Outcome]:
    """The build's splits.json, whoever made it, measured again so that the card says what is true of it."""
    path = build.path / SPLITS_FILE
    if not path.is_file():
        raise InputError(f"{path} does not exist. Add --generate-splits.")
    stored, ids = read_splits(path), dict.fromkeys(tile.id for tile in build.tiles)
    if unlisted := [tile for tile in ids if tile not in stored.tiles and tile not in stored.excluded]:
        raise InputError(f"{path} lacks {len(unlisted):,} of the build's tiles: {listing(unlisted, 3)}. {MAKE_AGAIN}")
    for key, value in config.given.items():
        if stored.settings.get(key) != value:
            raise InputError(
                f"The config has {key}: {value}, but {path} was made with {stored.settings.get(key)}. {MAKE_AGAIN}"
            )
    kept = {tile: stored.tiles[tile] for tile in ids if tile in stored.tiles}
    if not kept:
        raise InputError(f"{path} excludes every tile of the build. {MAKE_AGAIN}")
    options = _separation(
        stored.settings.get("buffer_meters", 0), stored.settings.get("exclude_shared_features", False)
    )
    return stored._replace(tiles=kept), audit.run([build], Settings.parse("audit", options)).outcome
