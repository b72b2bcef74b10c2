"""Read from the numbers in the items' names where each one lies: in which scene or video, and where within it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest.items import encode
from geomoat.ingest.likeness import Arrangement, Likeness
from geomoat.io.tree import IMAGE_SUFFIXES, split_of_folder
from geomoat.model.arrays import Flags, Ints

ENOUGH_SCENES = 10
"""With fewer, a tenth of the items cannot be held out as whole scenes."""
LEAST_STRIDE = 16
LEAST_SIDE = 64
"""Of a tile, in pixels. Smaller numbers may be minutes and seconds."""

_SUFFIX = "|".join(sorted(IMAGE_SUFFIXES))
_ENDING = rf"(?i)([._]({_SUFFIX})|\.rf\.[0-9a-z]{{20,32}})+$"
_LAST_NUMBER = r"(^|\D)\d{1,15}([^\pL\d]\D*|[cxyCXY]|)$"
_FRAME_WORD = r"(?:frames?|frm|mp4|mov|avi|mkv)[\W_]*"
_FRAME = rf"(?i)^(?P<before>(?:.*[^\pL])?{_FRAME_WORD})(?P<digits>\d{{1,15}})(?:\D.*|)$"
_VIDEO = r"(?i)(^|[^\pL])(video|vid|clip|seq|sequence|flight)[\W_]*\d|frame[\W_]*$"
_AXIS = r"(?i)(^|[^\pL])(r|c|x|y|row|col|column)[\W_]?$"


class Names:
    """Names, taken apart from the right one number at a time."""

    def __init__(self, texts: pa.Array, items: Ints) -> None:
        self.texts, self.items = texts, items

    def __len__(self) -> int:
        return len(self.items)

    def without(self, items: Ints) -> "Names":
        kept = ~np.isin(self.items, items)
        return self if kept.all() else Names(self.texts.filter(kept), self.items[kept])

    @cached_property
    def _parts(self) -> tuple[pa.Array, pa.Array]:
        """What precedes the last number, and its digits. One pattern that captures both takes ten times as long."""
        numbered = pc.replace_substring_regex(self.only(self.match(_LAST_NUMBER)), r"\D+$", "")
        return pc.ascii_rtrim(numbered, "0123456789"), pc.replace_substring_regex(numbered, r"(?s)^.*\D", "")

    @cached_property
    def rest(self) -> "Names":
        """What precedes the last number; null where there is none."""
        return Names(self._parts[0], self.items)

    @cached_property
    def number(self) -> Ints:
        """The last number; -1 where there is none."""
        return _numbers(self._parts[1])

    @property
    def digits(self) -> Ints:
        return np.asarray(pc.binary_length(self._parts[1]).fill_null(0))

    @cached_property
    def codes(self) -> Ints:
        return encode(self.texts)[1].astype(np.int64)

    def only(self, chosen: Flags) -> pa.Array:
        """The names, with null for those that are not chosen."""
        return pc.if_else(chosen, self.texts, None)

    def match(self, pattern: str) -> Flags:
        return np.asarray(pc.match_substring_regex(self.texts, pattern).fill_null(False))


def arrangements(ids: pa.Array, classes: Sequence[str], likeness: Likeness, are_images: bool) -> Iterator[Arrangement]:
    """Each scheme that some of the ids follow. Schemes that could be mere numbering are tried only on images."""
    names = every = Names(_plain(ids, classes), np.arange(len(ids)))
    if (names.rest.number >= 0).any():
        for read_tiles in (_corners, _offsets, _marked_grid):
            for found in read_tiles(names):
                yield found
                names = names.without(found.items)
    for found in _frames(every):  # the tiles of a frame are in both schemes
        yield found
        names = names.without(found.items)
    if are_images:
        for read_numbers in (_unmarked_grid, _numbered):
            for found in read_numbers(names, likeness):
                yield found
                names = names.without(found.items)


def _plain(ids: pa.Array, classes: Sequence[str]) -> pa.Array:
    """The ids without endings, and without the folders of splits and classes, over which a scene may be spread."""
    names = pc.replace_substring_regex(pc.replace_substring(ids, "\\", "/"), _ENDING, "")
    folders = pc.list_flatten(pc.split_pattern(pc.replace_substring_regex(names, "[^/]*$", "").unique(), "/"))
    known = set(classes)
    idle = [name for name in folders.unique().to_pylist() if name and (split_of_folder(name) or name in known)]
    if not idle:
        return names
    merged = pc.replace_substring_regex(names, f"(^|/)(({'|'.join(map(re.escape, idle))})/)+", r"\1")
    is_numbered_anew = len(merged.unique()) < 0.9 * len(names.unique())
    return names if is_numbered_anew else merged


def _numbers(digits: pa.Array) -> Ints:
    return np.asarray(pc.cast(digits, pa.int64()).fill_null(-1))


def combined(*columns: Ints) -> Ints:
    """A number for each distinct combination."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = np.unique_inverse(codes * len(codes) + np.unique_inverse(column).inverse_indices).inverse_indices
    return codes


def _sizes(codes: Ints) -> Ints:
    """How many share each one's code; 0 for a negative code."""
    return np.where(codes < 0, 0, np.bincount(codes + 1)[codes + 1])


def _distinct(scenes: Ints, values: Ints) -> Ints:
    """How many different values each one's scene has."""
    first = np.unique(combined(scenes, values), return_index=True)[1]
    return np.where(scenes < 0, 0, np.bincount(scenes[first] + 1)[scenes + 1])


def _steps(scenes: Ints, values: Ints) -> Ints:
    """The median step between the different values of each one's scene; 0 if it has only one."""
    order = np.lexsort((values, scenes))
    gaps, owners = np.diff(values[order]), scenes[order][1:] + 1
    is_step = (gaps > 0) & (np.diff(scenes[order]) == 0)
    gaps, owners = gaps[is_step], owners[is_step]
    counts = np.bincount(owners, minlength=scenes.max(initial=0) + 2)
    medians = np.append(gaps[np.lexsort((gaps, owners))], 0)[np.cumsum(counts) - counts + counts // 2]
    return np.where(counts > 0, medians, 0)[scenes + 1]


def arranged(items: Ints, scenes: Ints, what: str, *axes: Ints, sides: Ints | None = None) -> Arrangement:
    """Items by their numbers along one or two axes, in cells of each scene's usual step."""
    scenes = combined(scenes)
    numbers = np.column_stack([np.zeros(len(items), np.int64), *axes][-2:])
    steps = np.column_stack([_steps(scenes, axis) for axis in numbers.T]).clip(1)
    if sides is not None:
        longest = np.zeros((scenes.max() + 1, 2), np.int64)
        np.maximum.at(longest, scenes, sides)
        steps = steps.clip(longest[scenes] // 4, longest[scenes]).clip(1)
    cells = numbers // steps
    spans = None if sides is None else (numbers + sides) // steps - cells
    return Arrangement(items, scenes, np.column_stack([_closed_up(axis) for axis in cells.T]), what, spans)


def _closed_up(cells: Ints) -> Ints:
    """The cells counted from 0, with empty stretches cut to a length that no gap reaches."""
    distinct, index = np.unique_inverse(cells)
    return np.append(0, np.cumsum(np.diff(distinct).clip(max=1000)))[index]


def _chosen(
    names: Names, chosen: Flags, scenes: Ints, what: str, *axes: Ints, sides: Ints | None = None
) -> Iterator[Arrangement]:
    """The arrangement of the chosen names, if any two of them share a scene."""
    if (_sizes(scenes[chosen]) > 1).any():
        sides = None if sides is None else sides[chosen]
        yield arranged(names.items[chosen], scenes[chosen], what, *(axis[chosen] for axis in axes), sides=sides)


def _corners(names: Names) -> Iterator[Arrangement]:
    """Four numbers that give boxes of one size, as in `scene_410_0_922_512`."""
    last = names.rest.rest.rest
    a, b, c, d = last.number, names.rest.rest.number, names.rest.number, names.number
    left = a >= 0
    if not left.any():
        return
    for x, y, width, height in ((a, b, c - a, d - b), (a, c, b - a, d - c), (a, b, c * (c == d), d)):
        scenes, places = last.rest.codes, combined(x, y)
        is_box = left & (np.minimum(width, height) > 0) & (np.maximum(width, height) < 50_000)
        is_usual = (
            is_box
            & (np.minimum(width, height) >= LEAST_SIDE)
            & (np.maximum(width, height) <= 4 * np.minimum(width, height))
        )
        sizes = np.where(is_usual, combined(width, height), -1)
        is_usual &= (_sizes(sizes) >= 4) & (_distinct(sizes, places) > 1)
        # A number before the corners counts the tiles if it leaves each alone, and no place recurs without it.
        wider = last.rest.rest.codes
        is_counter = (_distinct(wider, scenes) == _sizes(wider)) & (_distinct(wider, places) == _sizes(wider))
        scenes = np.where(is_counter & (wider >= 0), wider + len(names), scenes)
        chosen = is_box & (2 * np.bincount(scenes + 1, is_usual)[scenes + 1] >= _sizes(scenes))
        yield from _chosen(names, chosen, scenes, "tiles", x, y, sides=np.column_stack([width, height]))
        left &= ~chosen


def _offsets(names: Names) -> Iterator[Arrangement]:
    """Two numbers that both recur, in like strides of many pixels, as in `ortho_256_768`. A size may follow."""
    left = np.ones(len(names), bool)
    for last in (names, names.rest, names.rest.rest):
        x, y = last.rest.number, last.number
        scenes = np.where(left, last.rest.rest.codes, -1)
        if not (scenes >= 0).any():
            return
        short, long = np.sort([_steps(scenes, x), _steps(scenes, y)], axis=0)
        recur = _distinct(scenes, combined(x, y)) >= 1.3 * np.maximum(_distinct(scenes, x), _distinct(scenes, y))
        chosen = (scenes >= 0) & recur & (short >= LEAST_STRIDE) & (long <= 8 * short)
        chosen &= (last is names) | (short == long) | (_distinct(scenes, names.number) <= 3)
        is_strip = (short == 0) & (long >= LEAST_SIDE) & (np.bincount(scenes + 1, (x == 0) & (y == 0))[scenes + 1] > 0)
        chosen |= (scenes >= 0) & is_strip
        # A scene with few tiles shows no stride of its own.
        seen = np.append(x[chosen], y[chosen])
        chosen |= (scenes >= 0) & (np.bincount(scenes + 1, ~(np.isin(x, seen) & np.isin(y, seen)))[scenes + 1] == 0)
        yield from _chosen(names, chosen, scenes, "tiles", x, y)
        left &= ~chosen


def _marked_grid(names: Names) -> Iterator[Arrangement]:
    """Two numbers that are named as axes, as in `field_r03_c12`."""
    chosen = names.rest.match(_AXIS) & names.rest.rest.match(_AXIS)
    yield from _chosen(names, chosen, names.rest.rest.codes, "tiles", names.rest.number, names.number)


def _frames(names: Names) -> Iterator[Arrangement]:
    """A number that is named as a frame, or follows the name of a video: `frame_0012`, `a_mp4-12`, `seq3/0012`."""
    is_last = names.rest.match(rf"(?i)(^|[^\pL]){_FRAME_WORD}$")  # as is usual, and far quicker to see
    before, digits = pc.extract_regex(names.only(~is_last), _FRAME).flatten()
    is_marked = np.asarray(before.is_valid())
    chosen = is_last | is_marked | names.rest.match(_VIDEO)
    if chosen.any():
        scenes = encode(pc.coalesce(before, names.rest.texts))[1]
        yield from _chosen(names, chosen, scenes, "frames", np.where(is_marked, _numbers(digits), names.number))


def _unmarked_grid(names: Names, likeness: Likeness) -> Iterator[Arrangement]:
    """Two counters, as in `ortho_03_12`: a row and a column, unless only the second makes neighbours."""
    scenes, rows, columns = names.rest.rest.codes, names.rest.number, names.number
    if not (scenes >= 0).any():
        return
    height, width = _distinct(scenes, rows), _distinct(scenes, columns)
    chosen = (np.minimum(height, width) >= 3) & (_distinct(scenes, names.codes) >= 2 * np.maximum(height, width))
    chosen &= (_steps(scenes, rows) == 1) & (_steps(scenes, columns) == 1) & names.rest.match(r"\d[^\pL\d]+$")
    for found in _chosen(names, chosen, scenes, "tiles", rows, columns):
        down, across = likeness.by_axis(found)
        are_written_alike = np.ptp([each.digits[chosen].min() for each in (names, names.rest)]) == 0
        stand_alone = not names.rest.rest.match(r"\pL$")[chosen].any()
        is_compact = np.median(width[chosen] / height[chosen]) <= 4 and len(found.items) >= 25
        if down or (are_written_alike and stand_alone and is_compact and not across):
            yield found


def _parted_at_jumps(scenes: Ints, numbers: Ints) -> Ints:
    """Where one counter runs through the whole dataset, a stem that recurs much later is another scene."""
    order = np.lexsort((numbers, scenes))[np.count_nonzero(scenes < 0) :]
    gaps, is_same = np.diff(numbers[order]), np.diff(scenes[order]) == 0
    if not is_same.any() or len(pc.unique(numbers[order])) < 0.9 * len(order):
        return scenes
    parted = scenes.copy()
    parted[order] = np.append(0, np.cumsum(~is_same | (gaps > max(1000, 50 * np.median(gaps[is_same])))))
    return parted


def _numbered(names: Names, likeness: Likeness) -> Iterator[Arrangement]:
    """A stem and a number, as in `plot7_12` or `img_0001`: crops or frames only if something bears that out."""
    scenes, numbers = names.rest.codes, names.number
    is_alone = _distinct(scenes, numbers) == 1
    if is_alone.any():  # its last number may count the whole dataset, as in `0000137_02220_d_0000163`
        scenes = np.where(is_alone, np.where(names.rest.number < 0, -1, names.rest.rest.codes + len(names)), scenes)
        numbers = np.where(is_alone, names.rest.number, numbers)
    scenes = _parted_at_jumps(scenes, numbers)
    chosen = _distinct(scenes, numbers) > 1
    for found in _chosen(names, chosen, scenes, "images", numbers):
        if likeness.by_labels(found) if likeness.matches is None else likeness.by_pixels(found.pairs(0, 1)):
            by = "labels are alike" if likeness.matches is None else "pixels match"
            yield replace(found, reason=f", as neighbours' {by}")
        elif likeness.matches is None and likeness.counts.nnz:
            # Many small sets, each with a stem of its own in the file's name, are crops of scenes.
            is_small = _sizes(found.scenes) * 8 <= len(names)
            small = found.take(np.flatnonzero(is_small))
            stems = pc.replace_substring_regex(names.rest.texts.filter(chosen).filter(is_small), ".*/", "").unique()
            are_many = min(len(stems), len(np.unique(small.scenes))) >= ENOUGH_SCENES
            if are_many and 4 * len(small.items) >= len(names) and not likeness.are_classes(small):
                yield small
