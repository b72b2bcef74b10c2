"""Open the inputs: paths, tables, lists of them, and `name=path` for one input per split."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from geomoat.io.formats import open_source
from geomoat.io.source import Source
from geomoat.io.text import ASCII, pooled_encoding
from geomoat.io.tree import split_of_file
from geomoat.model.errors import InputError

Opener = Callable[[object, str | None], Source]


def open_inputs(
    inputs: Sequence[object], encoding: str | None = None, opener: Opener = open_source
) -> tuple[list[Source], list[str | None]]:
    """The sources, and the split that each one is, if the user or the names of all the files say so."""
    named = list(_flattened(inputs))
    if not named:
        raise InputError("There is no input. Give a file, a folder or a table.")
    sources, splits = [opener(thing, encoding) for _, thing in named], [name for name, _ in named]
    pooled_encoding(getattr(source, "encoding", ASCII) for source in sources)  # refuses guesses that disagree
    if not any(splits):
        paths = [source.path.resolve() for source in sources if source.path]
        if len(set(paths)) < len(paths):
            raise InputError(f"{max(paths, key=paths.count)} is given twice. Give each input once.")
        splits = [split_of_file(source.path.stem) if source.path else None for source in sources]
        if not all(splits) or len(set(splits)) < 2:
            splits = [None] * len(sources)
    return sources, splits


def _flattened(inputs: Sequence[object]) -> Iterator[tuple[str | None, object]]:
    """Each single input, with the name of its split if the user gave one."""
    for thing in inputs:
        if isinstance(thing, list | tuple):
            yield from _flattened(thing)
        elif isinstance(thing, Mapping) and all(map(_is_input, thing.values())):
            yield from ((str(name), member) for name, member in thing.items())
        elif isinstance(thing, str) and (found := re.fullmatch(r"([\w.-]+)=(.+)", thing)) and not Path(thing).exists():
            yield found[1], found[2]
        else:
            yield None, thing


def _is_input(thing: object) -> bool:
    """Whether a dict's value is a path or a table. Otherwise it is a column, and the dict itself is the table."""
    return isinstance(thing, str | Path) or hasattr(thing, "columns") or hasattr(thing, "column_names")
