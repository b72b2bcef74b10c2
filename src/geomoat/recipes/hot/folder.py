"""New outputs take their places in a build only once all of them are whole."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from geomoat.model.diagnostics import tell
from geomoat.model.errors import GeomoatError
from geomoat.recipes.hot.build import project_folders
from geomoat.recipes.hot.card import CARD, PARQUET
from geomoat.recipes.hot.splits_file import SPLITS_FILE
from geomoat.recipes.hot.stac import STAC
from geomoat.store.inputs import protect_inputs
from geomoat.store.system import flush, locked

DERIVED = (PARQUET, CARD, "samples.png", STAC)
PREVIOUS_SPLITS = "splits.previous.json"
_STAGING = ".geomoat-partial"
# What geomoat or HOT's own tool makes from a split. That tool's mosaics and samples show only the tiles that are kept.
_OUTPUT = re.compile(
    rf"{CARD}|samples\.png|{PARQUET}(/.*\.parquet)?|{STAC}(/collection\.json|/split_map\.png)?"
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
            staging.mkdir()
            yield staging
            _commit(staging, build, inputs)
        except OSError as error:
            raise GeomoatError(f"Cannot update {build} ({error}). Mend that, and run this again.") from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _commit(staging: Path, build: Path, inputs: Sequence[Path]) -> None:
    """What is out of date leaves before anything new comes, so that two splits never stand side by side.

    The user's own files among the outputs are never moved.
    """
    is_new_split, last_change = (staging / SPLITS_FILE).exists(), max(file.stat().st_mtime for file in inputs)
    if is_new_split and (build / SPLITS_FILE).is_file():
        shutil.copyfile(build / SPLITS_FILE, staging / PREVIOUS_SPLITS)
    leaving, stale = [], []
    for name in DERIVED:
        outputs = list(filter(_OUTPUT.fullmatch, _files(build, name)))
        if (staging / name).exists():
            leaving += outputs
        elif any(is_new_split or (build / file).lstat().st_mtime < last_change for file in outputs):
            leaving += outputs
            stale.append(name)
    coming = [file for name in (PREVIOUS_SPLITS, SPLITS_FILE, *DERIVED) for file in _files(staging, name)]
    remedy = f"Keep the projects' files outside {PARQUET}/ and {STAC}/."
    protect_inputs([*inputs, *project_folders(build)], build, leaving + coming, remedy)
    flush(staging / name for name in (PREVIOUS_SPLITS, SPLITS_FILE) if name in coming)
    for name in stale:
        tell(f"Removing {name}, which was made from {'another split' if is_new_split else 'earlier labels'}.")
    for file in leaving:
        (build / file).unlink()
        with suppress(OSError):
            os.removedirs((build / file).parent)  # while they are empty, which the build is not
    for file in coming:
        (build / file).parent.mkdir(parents=True, exist_ok=True)
        (staging / file).replace(build / file)
    flush([build])


def _files(folder: Path, name: str) -> list[str]:
    """The files and links at or below a name, by their paths within the folder. Links are not followed."""
    top = folder / name
    found = sorted(top.rglob("*")) if top.is_dir() and not top.is_symlink() else [top]
    return [path.relative_to(folder).as_posix() for path in found if path.is_file() or path.is_symlink()]
