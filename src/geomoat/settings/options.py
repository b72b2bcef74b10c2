"""How an option is declared, and how given values become settings."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from geomoat.errors import InputError, suggestion
from geomoat.settings import values
from geomoat.settings.config import read_config


@dataclass(frozen=True)
class Option:
    topic: str
    commands: tuple[str, ...]
    placeholder: str
    help: str
    parse: Callable[[Any], Any]
    default: Any
    """As a user would type it."""
    repeats: bool

    def value_of(self, given: Any) -> Any:
        if not self.repeats:
            return None if given is None else self.parse(given)
        if isinstance(given, Mapping) and self.parse is not values.table:  # a dict of columns is a table
            given = [f"{name}={value}" for name, value in given.items()]
        each = given if isinstance(given, list | tuple) else [] if given is None else [given]
        return tuple(map(self.parse, each))


@dataclass(frozen=True)
class Topic:
    """A heading in the help, and the commands that its options apply to unless they say otherwise."""

    title: str
    commands: str

    def option(
        self,
        placeholder: str,
        help: str,
        parse: Callable[[Any], Any] = values.text,
        default: Any = None,
        *,
        repeats: bool = False,
        commands: str = "",
    ) -> Any:
        spec = Option(
            self.title, tuple((commands or self.commands).split()), placeholder, help, parse, default, repeats
        )
        return field(default_factory=lambda: spec.value_of(default), metadata={"option": spec})

    def switch(self, help: str, *, commands: str = "") -> Any:
        return self.option("", help, values.switch, False, commands=commands)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_words(options: Mapping[str, object]) -> Iterator[str]:
    """Options as a user would type them."""
    for name, value in options.items():
        if isinstance(value, Mapping):
            value = ",".join(f"{key}={member}" for key, member in value.items())
        for each in value if isinstance(value, list | tuple) else [value]:
            yield from [flag(name)] if each is True else [flag(name), str(each)]


@dataclass(frozen=True)
class Options:
    command: str = "split"
    given: Mapping[str, Any] = field(default_factory=dict)
    """What the user set, by config file, flag or keyword, as they wrote it."""

    @classmethod
    def options(cls, command: str) -> dict[str, Option]:
        declared = {entry.name: entry.metadata["option"] for entry in fields(cls) if entry.metadata}
        return {name: option for name, option in declared.items() if command in option.commands}

    @classmethod
    def parse(cls, command: str, given: Mapping[str, Any]) -> Self:
        """Settings from keywords or flags, which override those of a `config` file."""
        known = cls.options(command)
        given = {name: value for name, value in given.items() if value is not None}
        if "config" in given and command != "hot":  # HOT's config has its own keys
            given = read_config(values.path(given.pop("config"))) | given
        parsed = {}
        for name, value in given.items():
            if name not in known:
                raise InputError(f"{command} has no setting {name!r}.{suggestion(name, known)}")
            try:
                parsed[name] = known[name].value_of(value)
            except ValueError as error:
                raise InputError(f"{flag(name)} {value}: {error}.") from error
        return cls(command, given, **parsed)

    def changed(self, **given: Any) -> Self:
        """The same settings with a few options given otherwise; None takes one away."""
        return self.parse(self.command, {**self.given, **given})

    def record(self) -> dict[str, Any]:
        """Everything that decides the result, defaults included, in the form that a config file takes."""
        known = self.options(self.command).items()
        chosen = {name: self.given.get(name, option.default) for name, option in known if option.topic != "Output"}
        return {name: _plain(value) for name, value in chosen.items() if value is not None and value is not False}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if isinstance(value, Path | values.Distance) or getattr(value, "shape", None) == ():
        return str(value)
    return value if isinstance(value, str | int | float) else getattr(value, "pattern", "(in memory)")
