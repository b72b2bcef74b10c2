"""New outputs take their places in a build only once all of them are whole."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from geomoat.errors import GeomoatError
from geomoat.formats.hot.splits_file import SPLITS_FILE
from geomoat.output.hot.catalogue import STAC
from geomoat.output.hot.dataset import CARD, PARQUET
from geomoat.output.swap import locked
from geomoat.progress import tell

DERIVED = (PARQUET, CARD, STAC)
PREVIOUS_SPLITS = "splits.previous.json"
_STAGING = ".geomoat-partial"
_OUTPUT_SUFFIXES = (".parquet", ".json", ".geojson")


@contextmanager
def updating(build: Path, inputs: Iterable[Path]) -> Iterator[Path]:
    """Yield an empty folder for the new outputs. Another run on the same build waits until the block ends.

    An output that is not renewed is removed if the split is new, or if one of `inputs` has changed since it was made.
    """
    staging = build / _STAGING
    with locked(build):
        try:
            shutil.rmtree(staging, ignore_errors=True)  # left by a run that was killed
            (staging / "new").mkdir(parents=True)
            yield staging / "new"
            _commit(staging, build, max(file.stat().st_mtime for file in inputs))
        except OSError as error:
            raise GeomoatError(f"Cannot update {build} ({error}). Mend that, and run this again.") from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _commit(staging: Path, build: Path, last_change: float) -> None:
    """What is out of date leaves before anything new comes, so that two splits never stand side by side."""
    new, splits = staging / "new", build / SPLITS_FILE
    is_new_split = (new / SPLITS_FILE).exists()
    leaving = []
    for name in DERIVED:
        times = [file.stat().st_mtime for file in _outputs(build / name)]
        if (new / name).exists() and (build / name).exists():
            leaving.append(name)
        elif times and (is_new_split or min(times) < last_change):
            tell(f"Removing {name}, which was made from {'another split' if is_new_split else 'earlier labels'}.")
            leaving.append(name)
    for name in leaving:
        _carry_over(build / name, new / name)
    if is_new_split and splits.is_file():
        shutil.copyfile(splits, new / PREVIOUS_SPLITS)
    for name in leaving:
        (build / name).rename(staging / name)
    for name in (PREVIOUS_SPLITS, SPLITS_FILE, *DERIVED):
        if (new / name).exists():
            (new / name).replace(build / name)


def _outputs(path: Path) -> list[Path]:
    return [path] if path.is_file() else [file for file in path.rglob("*") if file.suffix in _OUTPUT_SUFFIXES]


def _carry_over(old: Path, new: Path) -> None:
    """Files in an output folder that cannot be outputs are the user's own, and stay."""
    for file in old.rglob("*"):
        if file.is_file() and file.suffix not in _OUTPUT_SUFFIXES:
            target = new / file.relative_to(old)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, target)
