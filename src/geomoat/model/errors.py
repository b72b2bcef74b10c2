"""The exceptions that geomoat raises on purpose."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Self

from geomoat.model.diagnostics import Spelling, as_keyword, joined, option, spell, spell_with_remedies


class GeomoatError(Exception):
    """Its arguments are the cause, and then any remedies that only some readers can follow."""

    exit_status = 2

    @property
    def cause(self) -> str:
        return str(self.args[0])

    def at(self, place: object) -> Self:
        """The same error, said of a file or a row."""
        return type(self)(f"{place}: {self.cause}", *self.args[1:])

    def sentence(self, spelling: Spelling) -> str:
        return spell_with_remedies(self.cause, self.args[1:], spelling)

    def __str__(self) -> str:
        return self.sentence(as_keyword)


class InputError(GeomoatError, ValueError):
    """Bad input or usage."""


class UnclearInputError(InputError):
    """The input can be read in more than one way.

    Each of `choices` is a set of options that settles it, the safest first. The command line prints each as a whole
    command.
    """

    def __init__(self, cause: str, *choices: Mapping[str, object]) -> None:
        super().__init__(cause, *choices)
        self.choices = choices

    def sentence(self, spelling: Spelling) -> str:
        choices = (", ".join(map(option, choice, choice.values())) for choice in self.choices)
        return spell(f"{self.cause} Pass {'; or '.join(choices)}.", spelling)


class MissingExtraError(InputError):
    """A library that only one of geomoat's extras installs is needed."""


class InfeasibleError(GeomoatError):
    """The request cannot be met."""

    exit_status = 3


def needs_locations(what: str, *remedies: str) -> InputError:
    ways = joined(map(option, ("xy", "bbox", "geometry", "tile_id", "images")), "or")
    return InputError(f"{what} needs locations, and the items have none.", f"Name them with {ways}.", *remedies)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that only one of geomoat's extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which comes with geomoat's '{extra}' extra. "
            f"In geomoat's folder run: pip install '.[{extra}]'"
        ) from error
