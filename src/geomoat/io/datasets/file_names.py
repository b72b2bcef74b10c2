"""Reading a file's path as two things: which sample it belongs to, and its role in that sample.

In 'Urban/masks_png/12_pre.png' the scope is 'urban', the core is '12', and the role is 'masks pre'.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from geomoat.io.datasets.pairing import folder_of
from geomoat.io.tree import IMAGE_SUFFIXES, base_name, split_of_folder, suffix_of

Words = tuple[str, ...]

MASK_WORD = re.compile(
    r"(masks?|msk|labels?|lab|lbl|gts?|seg|segmentations?|annotations?|anns?|targets?|truth|groundtruth|ref|reference"
    r"|semantic|instances?|inst|cm|change|out|lc|cls)[012]?"
)
HEIGHT_WORD = re.compile(r"n?dsm|dtm|dem|chm|agl|heights?|depth|elevation")
DATE = re.compile(r"(19[7-9]|20[0-3])\d([01]\d([0-3]\d)?)?|(t|time|date|day|month)\d+")
_DASHED_DATE = re.compile(r"(?<!\d)(20[0-3]\d)([-_])([01]\d)\2([0-3]\d)(?!\d)")
_DATE_OR_SENSOR = re.compile(
    r"pre|post|before|after|input|rgb|rgbir|irrg|cir|nir|swir|ir|infrared|thermal|visible|red|green|blue|rededge"
    r"|pan|sharpen|ps|ms|mul|msi|hsi|sar|opt|optical|vv|vh|ndvi|sat|rect|pair"
)
_NUMBERED = re.compile(r"(t|s|im|img|image|time|date|sentinel|mask|label|gt)(\d+)")
"""Roles if the numbers stop at 2, and otherwise the names of samples."""
_BAND = re.compile(r"b(and)?(\d\d?|8a)")
_NEUTRAL = re.compile(r"images?|imgs?|pictures?|photos?|org|ortho|top|png|jpe?g|tiff?|(geo)?json")
_SEPARATOR = re.compile(r"[-_. ]+|(?<=[a-z\d])(?=[A-Z][a-z]{2})|(?<=\d)(?=(?:pre|post|mask|label|gt)\b)")
_SPACED_NUMBER = re.compile(r"(?i)^(im|imgs?|images?|time|date|t)[-_ ]([012])(?!\d)")
_LONGEST_ENDING = 4
FEWEST_ALIKE = 3
"""So many names must follow a pattern before it counts."""


class Name(NamedTuple):
    path: str
    scope: Words
    """The words of its folders that are no role."""
    core: Words
    """The words of its name that are no role; those of its folder's name, if it is in a folder for one sample."""
    role: Words
    ending: Words = ()
    """A role in unknown words, found because names line up without it."""
    depth: int | None = None
    """The position in the path of the folder that holds this one sample, if there is one."""

    @property
    def numbers(self) -> Words:
        """The numbers in its core, without dates if there are others."""
        numbers = [number.lstrip("0") for number in re.findall(r"\d+", " ".join(self.core))]
        return tuple([number for number in numbers if not DATE.fullmatch(number)] or numbers)

    def has(self, word: re.Pattern[str]) -> bool:
        return any(map(word.fullmatch, self.role))


def _words(text: str) -> Words:
    words = filter(None, _SEPARATOR.split(_DASHED_DATE.sub(r"\1\3\4", text)))
    return tuple((word.lstrip("0") or "0") if word.isdigit() else word.lower() for word in words)


def _name_words(path: str) -> Words:
    name = base_name(path)
    return _words(name.rpartition(".")[0] or name)


def _folder_words(part: str) -> Words:
    return _words(_SPACED_NUMBER.sub(lambda found: f"t{found[2]}", part))


class NameReader:
    """Reads the paths of one dataset. `in_folders` and `in_names` are further words that are roles there."""

    def __init__(self, paths: Sequence[str], in_folders: Collection[str] = (), in_names: Collection[str] = ()) -> None:
        self._words = {path: _name_words(path) for path in paths}
        self._in_folders, self._in_names = in_folders, in_names
        parts = {part for folder in {folder_of(path) for path in paths} for part in folder.split("/")}
        self._counted_in_names = _counted_beyond_two(self._words.values())
        self._counted_in_folders = _counted_beyond_two(map(_folder_words, parts))
        self._kind, self.folder = cache(self._word_kind), cache(self._folder)

    def names(self) -> list[Name]:
        names = [self._name(path) for path in self._words]
        return _with_endings(self._in_sample_folders(names))

    def _word_kind(self, word: str, is_last: bool, in_folder: bool) -> tuple[Words, Words]:
        """What a word adds to the core or scope, and what it adds to the role."""
        if word in (self._in_folders if in_folder else self._in_names):
            return (), (word,)
        if numbered := _NUMBERED.fullmatch(word):
            if numbered[1] not in (self._counted_in_folders if in_folder else self._counted_in_names):
                return (), (word,)
            kept, role = self._word_kind(numbered[1], False, in_folder)
            return ((word,), ()) if kept else (_words(numbered[2]), role)
        is_known = any(each.fullmatch(word) for each in (MASK_WORD, HEIGHT_WORD, _DATE_OR_SENSOR))
        if is_known or (is_last and _BAND.fullmatch(word)):
            return (), (word,)
        return ((), ()) if _NEUTRAL.fullmatch(word) else ((word,), ())

    def _divided(self, words: Words, in_folder: bool) -> tuple[Words, Words]:
        kept: Words = ()
        role: Words = ()
        for at, word in enumerate(words, 1):
            more_kept, more_role = self._kind(word, at == len(words), in_folder)
            kept, role = kept + more_kept, role + more_role
        return kept, role

    def _folder(self, folder: str) -> tuple[Words, Words]:
        """The scope and the role of a folder's path."""
        above, slash, part = folder.rpartition("/")
        scope, role = self.folder(above) if slash else ((), ())
        more_scope, more_role = self._divided(_folder_words(part), True)
        return scope + more_scope, role + more_role

    def _name(self, path: str) -> Name:
        scope, role = self.folder(folder_of(path))
        core, more_role = self._divided(self._words[path], False)
        return Name(path, scope, core, role + more_role)

    def _in_sample_folders(self, names: list[Name]) -> list[Name]:
        """The names, where those in a folder for one sample have that folder's name as their core.

        Such a folder's images are named for their roles alone, as 'mask.png', or as the folder is.
        """
        home = cache(self._home)
        images = [(name, home(folder_of(name.path))) for name in names if is_image(name.path)]
        sizes, recurring = Counter(folder for _, folder in images), Counter(name.core for name, _ in images)

        def is_role(name: Name, folder: str) -> bool:
            is_word = all(_is_word_or_date(word) or (sizes[folder] <= 3 and word in "0123") for word in name.core)
            is_usual = sizes[folder] > 1 and recurring[name.core] > max(2 * sizes[folder], len(sizes) / 2)
            return not name.core or (is_word and is_usual) or name.core == self.folder(base_name(folder))[0]

        roles = Counter(folder for name, folder in images if folder and is_role(name, folder))
        folders = {
            folder
            for folder, count in roles.items()
            if sizes[folder] <= 4 * count and not split_of_folder(base_name(folder))
        }
        if len(folders) < FEWEST_ALIKE or sum(map(sizes.__getitem__, folders)) < len(images) / 2:
            folders = set()
        placed = []
        for name in names:
            if (folder := home(folder_of(name.path))) in folders:
                above, _, part = folder.rpartition("/")
                core = self.folder(part)[0]
                ending = () if name.core == core else name.core
                name = Name(name.path, self.folder(above)[0], core, name.role, ending, folder.count("/"))
            placed.append(name if name.core else name._replace(core=self._words[name.path]))
        return placed

    def _home(self, folder: str) -> str:
        """The folder, or the nearest above it whose name is more than a role."""
        while folder and not self.folder(base_name(folder))[0]:
            folder = folder_of(folder)
        return folder


def is_image(path: str) -> bool:
    return suffix_of(path) in IMAGE_SUFFIXES


def _counted_beyond_two(texts: Iterable[Words]) -> set[str]:
    numbered = filter(None, map(_NUMBERED.fullmatch, set(chain.from_iterable(texts))))
    return {found[1] for found in numbered if found[2].lstrip("0") not in ("", "1", "2")}


def _with_endings(names: list[Name]) -> list[Name]:
    """The names with any constant ending moved out of their cores: one without which nearly all of them line up."""
    cores = {name.core for name in names if name.depth is None}
    of_masks = {name.core for name in names if name.has(MASK_WORD) and is_image(name.path)}
    lone_masks = of_masks - {name.core for name in names if not name.has(MASK_WORD) and is_image(name.path)}
    followers: defaultdict[Words, set[str]] = defaultdict(set)
    heads: defaultdict[Words, list[Words]] = defaultdict(list)
    for core in cores:
        followers[core].add("")
        for head, ending in _divisions(core):
            followers[head].add(ending[0])
            heads[ending].append(head)

    variants = Counter(re.sub(r"\d+", "0", word) for word in set(chain.from_iterable(cores)))

    @cache
    def is_label(word: str) -> bool:
        """Whether a word is no counter. Its digits may be constant, as in 'img8bit'."""
        return not word or _is_word_or_date(word) or variants[re.sub(r"\d+", "0", word)] == 1

    @cache
    def is_sample(head: Words) -> bool:
        """Whether several files go on from these words, and not by counting as the tiles of a scene do."""
        words = followers[head]
        return len(words) > 1 and (head in lone_masks or all(map(is_label, words)))

    constant = {
        ending
        for ending, before in heads.items()
        if len(before) >= FEWEST_ALIKE
        and (all(map(is_label, ending)) or lone_masks.issuperset(before))
        and sum(is_sample(head) and len(followers[head]) <= len(before) for head in before) >= 0.8 * len(before)
    }

    def shortened(name: Name) -> Name:
        found = (each for each in _divisions(name.core) if each[1] in constant and name.depth is None)
        core, ending = next(found, (name.core, name.ending))
        return name._replace(core=core, ending=ending)

    return list(map(shortened, names)) if constant else names


def _is_word_or_date(word: str) -> bool:
    return word.isalpha() or bool(DATE.fullmatch(word))


def _divisions(core: Words) -> list[tuple[Words, Words]]:
    """Each way to take an ending off a core, the longest ending first."""
    return [(core[:at], core[at:]) for at in range(max(1, len(core) - _LONGEST_ENDING), len(core))]
