"""Lists the files that a run reads or links to, and refuses to remove or replace them."""

# pathlib would cost several times what the system calls do.
# ruff: noqa: PTH112, PTH115, PTH116, PTH118

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.cells import is_text
from geomoat.io.datasets import AnyDataset
from geomoat.io.datasets.dataset import Dataset
from geomoat.io.links import Sidecars
from geomoat.io.source import HEAD_ROWS, Source
from geomoat.io.tables.dataframes import DataFrameSource
from geomoat.io.tree import IMAGE_SUFFIXES, is_output, suffix_of
from geomoat.model.catalog import Catalog
from geomoat.model.errors import InputError
from geomoat.model.options import Request
from geomoat.model.stages import ReadOptions
from geomoat.model.stored import MANIFEST

_IMAGE_NAME = rf"(?i)\.({'|'.join(sorted(IMAGE_SUFFIXES))})$"


def protect_inputs(inputs: Iterable[str | Path], folder: Path, leaving: Collection[str], remedy: str) -> None:
    """Refuse to take the files `leaving` from a folder, if one is an input or a step in an input's chain of links.

    A folder among the inputs stands for what a reader finds in it. `inputs` is not consumed if nothing is to leave.
    """
    identity = cache(_identity)
    at_risk: dict[object, dict[str, str]] = {}
    for file in leaving:
        home, _, base = file.rpartition("/")
        at_risk.setdefault(identity(f"{folder}/{home}"), {})[base] = file

    @cache
    def entries_in(home: str) -> dict[str, list[os.DirEntry[str]]]:
        """A folder's entries that are at risk, links or folders, by case-folded name. Most folders have none."""
        found, risky = defaultdict(list), at_risk.get(identity(home), {})
        with suppress(OSError, ValueError), os.scandir(home or ".") as entries:
            for entry in entries:
                if entry.name in risky or entry.is_symlink() or entry.is_dir():
                    found[entry.name.casefold()].append(entry)
        return found

    pending = [os.fspath(path) for path in inputs] if at_risk else []
    seen: set[object] = set()
    while pending:
        home, base = os.path.split(path := pending.pop())
        if base in ("", ".", "..") and identity(path) not in seen:
            seen.add(identity(path))
            pending += (entry.path for alike in entries_in(path).values() for entry in alike if _is_read(entry))
        alike = entries_in(home).get(base.casefold(), [])
        for entry in [entry for entry in alike if entry.name == base] or alike:
            if name := at_risk.get(identity(home), {}).get(entry.name):
                raise InputError(f"{folder / name} is an input of this run, and would be removed or replaced. {remedy}")
            if (place := (identity(home), entry.name)) not in seen:
                seen.add(place)
                pending.append(os.path.join(home, os.readlink(entry)) if entry.is_symlink() else f"{entry.path}/")


def _identity(folder: str) -> object:
    """A key that is the same for every path to a folder, through links, mounts or another letter case."""
    try:
        status = os.stat(folder or ".")
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)


def _is_read(entry: os.DirEntry[str]) -> bool:
    """Whether a reader of a folder visits this entry. It skips hidden files and output folders."""
    return entry.name[0] != "." and not (os.path.isdir(entry) and is_output(Path(entry)))


def inputs_of(request: Request, catalog: Catalog | None, leaving: Collection[str]) -> Iterator[str | Path]:
    """What a run reads or refers to: what its options name, and what its sources do once there is a catalogue."""
    yield from _named_by_options(request.parsed)
    if catalog is None:
        return
    yield from _named_by_options(vars(catalog.options))
    # A data.yaml or a list given as `labels` leads to other files.
    indexes = (
        AnyDataset.open(path)
        for path in request.options(ReadOptions).labels
        if isinstance(path, Path) and path.is_file()
    )
    sources = [*catalog.sources, *filter(None, indexes)]
    for source in sources:
        if source.path:
            yield source.path
        yield from source.files()
        if isinstance(source, Dataset):  # its masks, which a folder may name from its root
            root = source.path if source.path and source.path.is_dir() else ""
            yield from (os.path.join(root, file) for files in source.companions.values() for file in files)
    if any(suffix_of(name) in IMAGE_SUFFIXES for name in leaving):  # or large tables would be read again for nothing
        sidecars = Sidecars()
        for image in (image for source in sources for image in _named_images(source)):
            yield image
            yield from sidecars.of(image)


def _named_by_options(parsed: Mapping[str, object]) -> Iterator[Path]:
    """The paths among the options' values, other than the output folder."""
    options = {name: value for name, value in parsed.items() if name != "output_dir"}
    for name in ("extend", "manifest"):
        if isinstance(path := options.get(name), Path) and is_output(path):
            options[name] = path / MANIFEST  # the files of its splits are not read
    pending = list(options.values())
    while pending:
        value = pending.pop()
        if isinstance(value, tuple | list):
            pending += value
        elif isinstance(value, Path):
            yield value if value.exists() else value.parent / value.name.partition(":")[0]  # file.gpkg:layer


def _named_images(source: Source) -> Iterator[str]:
    """A dataset's own images, or those that a table's cells name: from here, from beside it, or in its images/."""
    homes: list[str | Path] = [""]
    if source.layout.image_file or source.layout.known:
        table = source.read([source.layout.image_file] if source.layout.image_file else [])
    elif isinstance(source, DataFrameSource):
        table = source.table.flatten()  # Hugging Face keeps an image's path in a struct
        table = table.select(_image_columns(table.slice(0, HEAD_ROWS)))
    else:
        head = source.head()
        table = source.read([head.column_names[at] for at in _image_columns(head)])
        homes += [source.path.parent, source.path.parent / "images"] if source.path else []
    for column in table.columns:
        for name in column.cast(pa.large_string()).unique().drop_null().to_pylist():
            yield from (os.path.join(home, name) for home in homes if "\0" not in name)


def _image_columns(head: pa.Table) -> list[int]:
    """The positions of the columns that hold names of image files."""
    texts = {at: column.cast(pa.large_string()) for at, column in enumerate(head.columns) if is_text(column)}
    return [at for at, text in texts.items() if pc.any(pc.match_substring_regex(text, _IMAGE_NAME)).as_py()]
