"""What a run has to say. Messages stay data until the terminal, the report or an exception shows them."""

import json
import logging
import re
import shlex
from collections.abc import Callable, Container, Iterable, Mapping, Sized
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

Spelling = Callable[[str, object], str | None]
"""From an option's name and value to the way that a reader writes them; None if that reader cannot set it."""

MOST_JOINED = 8
# Unicode reserves these two characters for a program's internal use, so no user's text holds them.
_REFERENCE = re.compile("\ufdd0(.*?)\ufdd1")

logger = logging.getLogger("geomoat")


def option(name: str, value: object = None) -> str:
    """A reference to an option, for use in any message. `spell` turns it into a flag, a keyword or a config key.

    >>> message = f"Pass {option('id', 'none')} or {option('no_locations', True)}."
    >>> spell(message, as_flag)
    'Pass --id none or --no-locations.'
    >>> spell(message, as_keyword)
    "Pass id='none' or no_locations=True."
    """
    return f"\ufdd0{json.dumps([name, value], default=str)}\ufdd1"


def as_flag(name: str, value: object = None) -> str:
    if isinstance(value, list) and value:
        return " ".join(as_flag(name, each) for each in value)
    flag = "--" + name.replace("_", "-")
    return flag if value is None or value is True else f"{flag} {shlex.quote(str(value))}"


def as_keyword(name: str, value: object = None) -> str:
    return f"{name}=" if value is None else f"{name}={value!r}"


def spell(message: str, spelling: Spelling) -> str:
    return _REFERENCE.sub(lambda found: spelling(*json.loads(found[1])) or as_flag(*json.loads(found[1])), message)


def spell_with_remedies(cause: str, remedies: Iterable[str], spelling: Spelling) -> str:
    """The cause, and each remedy that the reader is able to follow."""
    usable = (each for each in remedies if all(spelling(*json.loads(found)) for found in _REFERENCE.findall(each)))
    return spell(" ".join([cause, *usable]), spelling)


@dataclass(frozen=True, init=False)
class Diagnostic:
    """One finding of a run: a verdict, a request that was not met, or a note.

    >>> miss = Diagnostic("few_places", "test lies in {count} places.", f"Narrow {option('buffer')}.", count=2)
    >>> miss.code, miss.values, miss.sentence(as_flag)
    ('few_places', {'count': 2}, 'test lies in 2 places. Narrow --buffer.')
    """

    code: str
    template: str
    """For `str.format`. Users' text goes in the values, never here."""
    remedies: tuple[str, ...]
    values: Mapping[str, object]

    def __init__(self, code: str, template: str, /, *remedies: str, **values: object) -> None:
        vars(self).update(code=code, template=template, remedies=remedies, values=values)

    @property
    def cause(self) -> str:
        return self.template.format_map(self.values)

    def sentence(self, spelling: Spelling) -> str:
        return spell_with_remedies(self.cause, self.remedies, spelling)

    def __str__(self) -> str:
        return self.sentence(as_keyword)


def tell(message: str, unless: str | None = None) -> None:
    """Log a fact about the input. The command line keeps it on the screen, unless the user gave that option."""
    logger.info(spell(message, as_keyword), extra={"unspelt": message, "unless": unless})


def working(step: str, done: int = 0, total: int | None = None) -> None:
    """Log the step now under way, and how far it is. The command line shows it only while it lasts."""
    logger.debug(step, extra={"done": done, "total": total})


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, in quotes, and how many more there are.

    >>> listing(["oak", "fir"]), listing(range(9), 3)
    ("'oak', 'fir'", "'0', '1', '2' and 6 more")
    """
    every = names if isinstance(names, Sized) else list(names)
    first = ", ".join(repr(str(name)) for name in islice(every, most))
    return first if len(every) <= most else f"{first} and {len(every) - most:,} more"


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def joined(words: Iterable[str], conjunction: str = "and", most: int = MOST_JOINED) -> str:
    """The words as a list in a sentence. A long list is cut, so give those that matter most first.

    >>> joined("abc"), joined("abcdef", most=2)
    ('a, b and c', 'a, b and 4 more')
    """
    *first, last = words
    if len(first) > most:
        first, last = first[:most], f"{len(first) + 1 - most:,} more"
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def titled(kind: str, name: str) -> str:
    """A name that would pass for a count gets its kind before it.

    >>> titled("split", "test"), titled("split", "1")
    ('test', 'split 1')
    """
    return name if any(map(str.isalpha, name)) else f"{kind} {name}"


def variable_name(name: str, values: Container[str], project: str | None = None) -> str:
    """A class or one of the `values`, in words that read well even if its name is a number.

    >>> variable_name("0", ["temp"]), variable_name("temp", ["temp"], "north")
    ("class '0'", "column 'temp' in project 'north'")
    """
    return f"{'column' if name in values else 'class'} {name!r}{'' if project is None else f' in project {project!r}'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, list(known), 1))
