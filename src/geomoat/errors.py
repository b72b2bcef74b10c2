"""The errors that geomoat raises on purpose, each with its cause and a remedy, and the phrases that messages share."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from importlib import import_module
from itertools import islice
from types import ModuleType

MOST_LISTED = 8


class GeomoatError(Exception):
    exit_status = 2


class InputError(GeomoatError, ValueError):
    """Bad input or usage."""


class UnclearInputError(InputError):
    """The input can be read in more than one way.

    Each of `choices` is a set of options that settles it, the likeliest first; the command line prints each as a
    whole command.
    """

    def __init__(self, cause: str, *choices: Mapping[str, object]) -> None:
        super().__init__(cause, *choices)
        self.cause, self.choices = cause, choices

    def __str__(self) -> str:
        keywords = (", ".join(f"{name}={value!r}" for name, value in choice.items()) for choice in self.choices)
        return f"{self.cause} Pass " + "; or ".join(keywords) + "."


class InfeasibleError(GeomoatError):
    """The request cannot be met."""

    exit_status = 3


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message."""
    first = [repr(str(name)) for name in islice(names, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def joined(words: Iterable[str], conjunction: str = "and") -> str:
    *first, last = words
    if len(first) > MOST_LISTED:
        first, last = first[:MOST_LISTED], f"{len(first) + 1 - MOST_LISTED:,} more"
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, list(known), 1))


def needs_locations(what: str) -> InputError:
    return InputError(f"{what} needs locations. Name them with --xy, --bbox, --geometry, --tile-id or --images.")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, which comes with geomoat's '{extra}' extra. "
            f"In geomoat's folder run: pip install '.[{extra}]'"
        ) from error
