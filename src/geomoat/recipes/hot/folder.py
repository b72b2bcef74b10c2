"""Which files of a HOT build are outputs, and which of them a run replaces or removes."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from geomoat.model.diagnostics import tell
from geomoat.recipes.hot.build import project_folders
from geomoat.recipes.hot.card import CARD, PARQUET
from geomoat.recipes.hot.splits_file import SPLITS_FILE
from geomoat.recipes.hot.stac import STAC
from geomoat.store.inputs import protect_inputs
from geomoat.store.staging import PARTIAL, explaining_os_errors, move_in, staging
from geomoat.store.system import flush

DERIVED = (PARQUET, CARD, "samples.png", STAC)
PREVIOUS_SPLITS = "splits.previous.json"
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
    with (
        explaining_os_errors(f"Cannot update {build}", "Mend that, and run this again."),
        staging(build, PARTIAL, partial(_commit, build, inputs), exclusive=True) as staged,
    ):
        yield staged


def _commit(build: Path, inputs: Sequence[Path], staged: Path) -> None:
    """Replace the build's outputs with the staged ones, and remove the stale ones. The user's own files stay."""
    is_new_split, last_change = (staged / SPLITS_FILE).exists(), max(file.stat().st_mtime for file in inputs)
    if is_new_split and (build / SPLITS_FILE).is_file():
        shutil.copyfile(build / SPLITS_FILE, staged / PREVIOUS_SPLITS)
    leaving, stale = [], []
    for name in DERIVED:
        outputs = list(filter(_OUTPUT.fullmatch, _files(build, name)))
        if (staged / name).exists():
            leaving += outputs
        elif any(is_new_split or (build / file).lstat().st_mtime < last_change for file in outputs):
            leaving += outputs
            stale.append(name)
    coming = [file for name in (PREVIOUS_SPLITS, SPLITS_FILE, *DERIVED) for file in _files(staged, name)]
    remedy = f"Keep the projects' files outside {PARQUET}/ and {STAC}/."
    protect_inputs([*inputs, *project_folders(build)], build, leaving + coming, remedy)
    flush(staged / name for name in (PREVIOUS_SPLITS, SPLITS_FILE) if name in coming)
    for name in stale:
        tell(f"Removing {name}, which was made from {'another split' if is_new_split else 'earlier labels'}.")
    folders = {f"{parent}/" for file in leaving for parent in PurePosixPath(file).parents[:-1]}
    move_in(staged, build, [*leaving, *folders], coming)


def _files(folder: Path, name: str) -> list[str]:
    """The files and links at or below a name, by their paths within the folder. Links are not followed."""
    top = folder / name
    found = sorted(top.rglob("*")) if top.is_dir() and not top.is_symlink() else [top]
    return [path.relative_to(folder).as_posix() for path in found if path.is_file() or path.is_symlink()]
