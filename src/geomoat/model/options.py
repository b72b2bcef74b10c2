"""How an option is declared, and how the values that a user gives reach each stage.

An option is declared once, as a field of an `OptionSet`. Its flag, its keyword, its config key and its line in the
manual all come from there. Nothing here imports NumPy, so that `--help` is quick.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, dataclass_transform

from geomoat.model import values
from geomoat.model.diagnostics import Spelling, as_flag, option, suggestion
from geomoat.model.errors import InputError

IN_MEMORY = "(in memory)"
"""What `split.json` records for a table that was not a file."""


@dataclass(frozen=True)
class Option:
    topic: Topic
    placeholder: str
    """Empty for a switch."""
    help: str
    parse: Callable[[Any], Any]
    default: Any
    """As a user would type it."""
    repeats: bool
    is_inherited: bool
    """Whether a later run takes it from `split.json`. It need not, where the manifest holds what it decided."""

    def parsed(self, name: str, given: Any) -> Any:
        try:
            return self.value_of(given)
        except ValueError as error:
            raise InputError(f"{option(name, given)}: {error}.") from error

    def value_of(self, given: Any) -> Any:
        if not self.repeats:
            return None if given is None else self.parse(given)
        if isinstance(given, Mapping) and self.parse is not values.table:  # a dict of columns is a table
            given = [f"{name}={value}" for name, value in given.items()]
        each = given if isinstance(given, list | tuple) else [] if given is None else [given]
        return tuple(map(self.parse, each))

    def as_field(self) -> Any:
        return field(default_factory=lambda: self.value_of(self.default), metadata={"option": self})


@dataclass(frozen=True)
class Topic:
    """A heading in the help."""

    title: str
    is_recorded: bool = True
    """Whether its options decide the result, and so are stored with it."""

    def option(
        self,
        placeholder: str,
        help: str,
        parse: Callable[[Any], Any] = values.text,
        default: Any = None,
        *,
        repeats: bool = False,
        is_inherited: bool = True,
    ) -> Any:
        return Option(self, placeholder, help, parse, default, repeats, is_inherited).as_field()

    def switch(self, help: str, *, is_inherited: bool = True) -> Any:
        return self.option("", help, values.switch, False, is_inherited=is_inherited)


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True, eq=False, repr=False)
class OptionSet:
    """The parsed options of one stage."""

    given: frozenset[str] = frozenset()
    """The names of the options that the user set."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, eq=False, repr=False)  # each generated method is compiled at every start

    @classmethod
    def declared(cls, only: str = "", without: str = "") -> dict[str, Option]:
        """All of the options, or some that are named with spaces between."""
        every = {each.name: each.metadata["option"] for each in fields(cls) if each.metadata}
        return {name: every[name] for name in only.split() or every if name not in without.split()}

    @classmethod
    def shared(cls, name: str) -> Any:
        """A field for another set, whose stage needs this option too."""
        return cls.declared()[name].as_field()

    def adopting(self, inferred: Mapping[str, Any]) -> Self:
        """With the options that a format or a guess supplies, in the form that a user would type them."""
        declared = self.declared()
        return replace(self, **{name: declared[name].parsed(name, value) for name, value in inferred.items()})


Options = TypeVar("Options", bound=OptionSet)


class Method(NamedTuple):
    """A choice of the option `method`."""

    name: str
    function: str
    """'module:name' of a function from a Problem, a seed sequence and an effort to a Candidate."""
    hint: str
    """What the help says beside its name."""
    description: str
    """For the report and the dataset card, to follow 'by'."""
    is_published: bool = False
    """Somebody else's procedure, which runs as it is: it never leaks, and its other misses are only reported."""
    options: type[OptionSet] | None = None
    """Options of its own, which its function takes as the keyword `options`."""


class Command(NamedTuple):
    name: str
    help: str
    options: Mapping[str, Option]
    inputs: str | None = "+"
    """How many inputs it takes, as argparse says it."""
    folder: str | None = None
    """Where the command line writes unless told otherwise."""
    methods: tuple[Method, ...] = ()
    spelling: Spelling = as_flag

    def spell_option(self, name: str, value: object = None) -> str | None:
        """An option as this command's users write it. None for a flag that it lacks, so that no remedy names one."""
        return None if self.spelling is as_flag and name not in self.options else self.spelling(name, value)


@dataclass(frozen=True)
class Request:
    """One command with its options. Workflows hold it, and hand each stage the set that is its own."""

    command: Command
    given: Mapping[str, Any]
    """What the user set, by config file, flag or keyword, as they wrote it."""
    parsed: Mapping[str, Any]
    stored: frozenset[str] = frozenset()
    """Those of the given options that come from the record of an earlier run."""

    @classmethod
    def parse(cls, command: Command, given: Mapping[str, Any]) -> Self:
        given, parsed = {name: value for name, value in given.items() if value is not None}, {}
        for name, value in given.items():
            if name not in command.options:
                raise InputError(f"{command.name} has no setting {name!r}.{suggestion(name, command.options)}")
            parsed[name] = command.options[name].parsed(name, value)
        return cls(command, given, parsed)

    def options(self, kind: type[Options]) -> Options:
        """One stage's options. Those that the command does not take have their defaults."""
        own = {name: self.parsed[name] for name in kind.declared() if name in self.parsed}
        return kind(frozenset(own), **own)

    def changed(self, **given: Any) -> Self:
        """The same request with a few options given otherwise; None takes one away."""
        return replace(self.parse(self.command, {**self.given, **given}), stored=self.stored)

    def inheriting(self, options: Mapping[str, Any]) -> Self:
        """The same request with options of an earlier run."""
        return replace(self.changed(**options), stored=self.stored.union(options))

    def record(self) -> dict[str, Any]:
        """Everything that decides the result, defaults included, in the form that a config file takes."""
        known = self.command.options.items()
        chosen = {name: self.given.get(name, each.default) for name, each in known if each.topic.is_recorded}
        return {name: _plain(value) for name, value in chosen.items() if value is not None and value is not False}


def is_unset(value: object) -> bool:
    """Whether a parsed option has no value. It may be a table, which cannot be asked for its truth."""
    return value is None or (isinstance(value, tuple) and not value)


def as_words(options: Mapping[str, object]) -> Iterator[str]:
    """Options as the words of a command line."""
    for name, value in options.items():
        if isinstance(value, Mapping):
            pairs = [f"{key}={member}" for key, member in value.items()]
            value = ",".join(pairs) if name == "ratios" else pairs
        for each in value if isinstance(value, list | tuple) else [value]:
            yield from [as_flag(name)] if each is True else [as_flag(name), str(each)]


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if isinstance(value, Path | values.Distance) or getattr(value, "shape", None) == ():
        return str(value)
    if isinstance(value, re.Pattern):
        flags = "".join(letter for letter in "aimsx" if value.flags & re.RegexFlag[letter.upper()])
        return f"(?{flags}){value.pattern}" if flags else value.pattern
    return value if isinstance(value, str | int | float) else IN_MEMORY
