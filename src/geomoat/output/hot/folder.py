"""New outputs take their places in a build only once all of them are whole."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from geomoat.errors import GeomoatError
from geomoat.formats.hot.build import project_folders
from geomoat.formats.hot.splits_file import SPLITS_FILE
from geomoat.output.hot.catalogue import STAC
from geomoat.output.hot.dataset import CARD, PARQUET
from geomoat.output.inputs import protect_inputs
from geomoat.output.swap import locked
from geomoat.progress import tell

DERIVED = (PARQUET, CARD, "samples.png", STAC)
PREVIOUS_SPLITS = "splits.previous.json"
_STAGING = ".geomoat-partial"
# What geomoat or HOT's own tool makes from a split. That tool's mosaics and samples show only the tiles that are kept.
_OUTPUT = re.compile(
    rf"{CARD}|samples\.png|{PARQUET}/.*\.parquet|{STAC}/(collection\.json|split_map\.png)"
    rf"|{STAC}/(?P<item>project-\d+[\w-]*)/((?P=item)\.json|labels\.(geojson|parquet)|tiles\.parquet|imagery\.tif)"
)


@contextmanager
def updating(build: Path, inputs: Sequence[Path]) -> Iterator[Path]:
    """Yield an empty folder for the new outputs. Another run on the same build waits until the block ends.

    An output that is not renewed is removed if the split is new, or if one of `inputs` has changed since it was made.
    """
    staging = build / _STAGING
    with locked(build):
        try:
            shutil.rmtree(staging, ignore_errors=True)  # left by a run that was killed
            (staging / "new").mkdir(parents=True)
            yield staging / "new"
            _commit(staging, build, inputs)
        except OSError as error:
            raise GeomoatError(f"Cannot update {build} ({error}). Mend that, and run this again.") from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _commit(staging: Path, build: Path, inputs: Sequence[Path]) -> None:
    """What is out of date leaves before anything new comes, so that two splits never stand side by side."""
    new, splits = staging / "new", build / SPLITS_FILE
    is_new_split, last_change = (new / SPLITS_FILE).exists(), max(file.stat().st_mtime for file in inputs)
    leaving, stale = {}, []
    for name in DERIVED:
        outputs = list(filter(_OUTPUT.fullmatch, _files(build, name)))
        if (new / name).exists():
            leaving[name] = outputs
        elif any(is_new_split or (build / file).lstat().st_mtime < last_change for file in outputs):
            leaving[name] = outputs
            stale.append(name)
    replaced = [*chain(*leaving.values()), *((SPLITS_FILE, PREVIOUS_SPLITS) if is_new_split else ())]
    remedy = f"Keep the projects' files outside {PARQUET}/ and {STAC}/."
    protect_inputs([*inputs, *project_folders(build)], build, replaced, remedy)
    for name in stale:
        tell(f"Removing {name}, which was made from {'another split' if is_new_split else 'earlier labels'}.")
    for name, outputs in leaving.items():
        _carry_over(build, name, outputs, new)
    if is_new_split and splits.is_file():
        shutil.copyfile(splits, new / PREVIOUS_SPLITS)
    for name in leaving:
        if os.path.lexists(build / name):
            (build / name).rename(staging / name)
    for name in (PREVIOUS_SPLITS, SPLITS_FILE, *DERIVED):
        if (new / name).exists():
            (new / name).replace(build / name)


def _files(build: Path, name: str) -> list[str]:
    """The file of that name, or the files and links in the folder, by their paths within the build."""
    found = (build / name).rglob("*") if (build / name).is_dir() else [build / name]
    return [path.relative_to(build).as_posix() for path in found if path.is_file() or path.is_symlink()]


def _carry_over(build: Path, name: str, outputs: list[str], new: Path) -> None:
    """Files in an output folder that are not outputs are the user's own, and stay."""
    for file in set(_files(build, name)).difference(outputs):
        (new / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(build / file, new / file, follow_symlinks=False)
