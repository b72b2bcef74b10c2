"""`geomoat hot`: the three publishing steps of HOT's hot-oam-dataset, on a local build."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from geomoat.model.diagnostics import joined, listing, option, working
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.model.options import Request
from geomoat.model.outcome import Origin, Outcome
from geomoat.model.stages import OutputOptions, SearchOptions
from geomoat.recipes.hot.build import HotBuild, project_folders
from geomoat.recipes.hot.card import write_dataset
from geomoat.recipes.hot.config import SPLIT_KEYS, HotConfig
from geomoat.recipes.hot.folder import updating
from geomoat.recipes.hot.options import RegionOptions, StepOptions, as_config_key
from geomoat.recipes.hot.records import check_chips, published_splits
from geomoat.recipes.hot.splits_file import MAKE_AGAIN, SPLITS_FILE, Splits, read_splits
from geomoat.recipes.hot.stac import creation_date, write_catalogue
from geomoat.recipes.hot.tiles import SPLITS
from geomoat.workflows import audit, split
from geomoat.workflows.commands import AUDIT, METHODS, REGIONS, SPLIT, method_of
from geomoat.workflows.result import Result


def run(inputs: Sequence[object], request: Request) -> Result:
    steps, output = request.options(StepOptions), request.options(OutputOptions)
    if not (steps.generate_splits or steps.generate_parquet or steps.generate_stac):
        raise InputError(f"Name at least one step: {joined((option(name, True) for name in steps.declared()), 'or')}.")
    config = HotConfig.read(output.config) if output.config else HotConfig()
    build = HotBuild(output.output_dir or _build_folder(config, output.config), stored_split=not steps.generate_splits)
    _check_inputs(build, steps)
    with updating(build.path, build.files()) as staged:
        if steps.generate_splits:
            splits, outcome = _new_split(build, config, request)
            if _differs(splits, build.path / SPLITS_FILE, output.overwrite):
                splits.write(staged / SPLITS_FILE)
        else:
            splits, outcome = _stored_split(build, config)
        if steps.generate_parquet or steps.generate_stac:
            published = published_splits(build, splits, config.negative_ratio)
        if steps.generate_parquet:
            working("Writing the parquet files")
            write_dataset(build, splits, published, outcome, config, staged)
        if steps.generate_stac:
            working("Writing the STAC collection")
            write_catalogue(build, published, config, staged)
    return Result(outcome)


def _build_folder(config: HotConfig, config_path: Path | None) -> Path:
    """The config's `output_dir`, or else where the user or the config is, or HOT's default folder there."""
    homes = [Path(), *([config_path.parent] if config_path else [])]
    names = [config.output_dir] if config.output_dir else [Path(), Path("dataset")]
    places = [home / name for home in homes for name in names]
    return next(filter(project_folders, places), places[0].absolute())


def _check_inputs(build: HotBuild, steps: StepOptions) -> None:
    """Fail before the search, where a later step is bound to."""
    if steps.generate_parquet:
        check_chips(build)
    if steps.generate_stac:
        for project in build.projects:
            creation_date(project)


def _new_split(build: HotBuild, config: HotConfig, request: Request) -> tuple[Splits, Outcome]:
    chosen, method, search = config.split, method_of(request), request.options(SearchOptions)
    made = {"method": method.name, "seed": search.seed}
    options = {
        "ratios": dict(zip(SPLITS, config.region_counts, strict=True)),
        "effort": search.effort,
        **made,
        **_separation(chosen.get("buffer_meters"), chosen["exclude_shared_features"]),
    }
    if method == REGIONS:
        options |= {key: chosen[key] for key in RegionOptions.declared()}
    else:
        options["pin"] = _small_projects(build, config)
    try:
        result = split.run([build], Request.parse(SPLIT._replace(spelling=as_config_key), options))
    except UnclearInputError as error:  # its choices are options of `split`
        raise InputError(
            f"{error.cause}\nHere, set the buffer as {option('buffer')} under 'split:' in the config."
        ) from error

    tiles, excluded = {}, {}
    for row in result.manifest.to_pylist():
        if row["split"] in SPLITS:
            tiles[row["id"]] = row["split"]
        else:  # to HOT, an overlap is a matter of the buffer too
            excluded[row["id"]] = "shared_feature" if row["reason"] == "shared_feature" else "buffer"
    assert result.outcome.figures.spacing
    used = {"buffer_meters": result.outcome.figures.spacing.buffer} | chosen
    return Splits({key: used[key] for key in SPLIT_KEYS}, tiles, excluded, made), result.outcome


def _small_projects(build: HotBuild, config: HotConfig) -> pa.Table | None:
    """Pins to train for the projects with fewer tiles than regions, unless together they are more than its share."""
    sizes, regions = Counter(tile.project.id for tile in build.tiles), config.split["regions_per_project"]
    small = sorted({tile.id for tile in build.tiles if sizes[tile.project.id] < regions})
    fits = len(small) * regions <= len({tile.id for tile in build.tiles}) * config.region_counts[0]
    return pa.table({"id": small, "split": ["train"] * len(small)}) if small and fits else None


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
            f"{path} holds a different split. Add {option('overwrite', True)} to replace it, "
            f"or leave out {option('generate_splits', True)} to publish it as it is."
        )
    return True


def _stored_split(build: HotBuild, config: HotConfig) -> tuple[Splits, Outcome]:
    """The build's splits.json, whoever made it, measured again so that the card says what is true of it."""
    path = build.path / SPLITS_FILE
    if not path.is_file():
        raise InputError(f"{path} does not exist. Add {option('generate_splits', True)}.")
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
    outcome = audit.run([build], Request.parse(AUDIT._replace(spelling=as_config_key), options)).outcome
    origin = Origin(METHODS.get(str(stored.made.get("method"))), stored.made.get("seed"))
    return stored._replace(tiles=kept), replace(outcome, origin=origin)
