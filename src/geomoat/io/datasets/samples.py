"""Finding the files that make up each sample of a folder: its images of other dates and sensors, masks and labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from geomoat.io.datasets.file_names import (
    DATE,
    FEWEST_ALIKE,
    HEIGHT_WORD,
    MASK_WORD,
    Name,
    NameReader,
    Words,
    is_image,
)
from geomoat.io.datasets.pairing import folder_of, item_images
from geomoat.io.links import Sidecars
from geomoat.io.masks import Content, content_of, read_or_none, reading_rasters
from geomoat.io.tree import (
    MASK_ENDING,
    TIFF_SUFFIXES,
    FileTree,
    base_name,
    split_of_file,
    split_of_path,
    suffix_of,
    without_suffix,
)

Thing = TypeVar("Thing")

_FILES_SAMPLED = 8
_SAME_FOOTPRINT = 0.99
_MASK_ENDING = re.compile(f"{MASK_ENDING}$")
_MASK_CONTENT = (Content.CLASSES, Content.INSTANCES, Content.BLURRED_BINARY)
_CAMERA_NAME = re.compile(r"(?i)frame|^dji_|^dsc")


@dataclass
class Sample:
    photographs: list[Name]
    """The first gives the sample its id and its footprint."""
    masks: list[Name] = field(default_factory=list)
    others: list[Name] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.photographs[0].path

    @property
    def files(self) -> list[Name]:
        return [*self.photographs, *self.masks, *self.others]


class Samples:
    """The samples in a folder, sorted by id, and the files that belong to none."""

    def __init__(self, tree: FileTree, taken: Collection[str] = ()) -> None:
        """`taken` has the absolute paths of files whose sample is known already."""
        self.tree, self._sidecars = tree, Sidecars()
        paths = [path for path in _without_sidecars(tree, self._sidecars) if tree.full(path) not in taken]
        self.reader = NameReader(paths)
        names = self.reader.names()
        self._masks = self._find_masks([name for name in names if is_image(name.path)])
        if any(roles := self._gather(names)):
            self.reader = NameReader(paths, *roles)
            self._gather(self.reader.names())

    def _find_masks(self, images: Sequence[Name]) -> set[str]:
        """The paths of the masks: by their usual names, or by their pixels where they line up with other images."""
        masks = {name.path for name in images}.difference(item_images(self.tree))
        stems = {without_suffix(name.path) for name in images}
        masks |= {
            name.path
            for name in images
            if (stem := _MASK_ENDING.sub("", without_suffix(name.path))) in stems and stem != without_suffix(name.path)
        }
        series = grouped(images, _series)
        if len(series) > 1:
            lined_up = _lined_up(series, series)
            like_masks = {key for key in lined_up if self._are_masks(series[key], masks)}
            for key in _lined_up({key: series[key] for key in like_masks}, _except(series, like_masks)):
                masks.update(name.path for name in series[key])
        return masks

    def _are_masks(self, series: Sequence[Name], known: set[str]) -> bool:
        first = series[0]
        if all(name.path in known for name in series):
            return True
        if first.has(HEIGHT_WORD):
            return self.content(series) != Content.PHOTOGRAPH
        if first.has(MASK_WORD):
            return self.content(series) not in (Content.PHOTOGRAPH, Content.GREY)
        is_lossy = suffix_of(first.path) in ("jpg", "jpeg")
        return len(series) >= FEWEST_ALIKE and not is_lossy and self.content(series) in _MASK_CONTENT

    def content(self, names: Sequence[Name]) -> Content:
        return content_of([self.tree.full(name.path) for name in _some(names)])

    def _gather(self, names: Sequence[Name]) -> tuple[set[str], set[str]]:
        """Make the samples. Gives the words, in folders and in names, by which images that share a mask differ."""
        photographs = [name for name in names if is_image(name.path) and name.path not in self._masks]
        merged, linked = self._merged(photographs)
        self.samples = sorted(map(Sample, merged), key=lambda sample: sample.id)
        self.links = {name.path: group[0].path for group in (*self._namesakes(), *linked) for name in group}
        """For samples that stay apart as items but may show one place, the id of the first of them."""
        self.left_out: list[str] = []
        others = [name for name in names if name.path in self._masks or not is_image(name.path)]
        owners = _Owners(self.samples if others else ())
        sizes, shared = Counter(map(_series, others)), []
        for name in others:
            found = owners.of(name, by_numbers=sizes[_series(name)] >= FEWEST_ALIKE)
            is_one_place = len({self.links.get(sample.id, sample.id) for sample in found}) == 1
            if is_one_place:
                (found[0].masks if name.path in self._masks else found[0].others).append(name)
            else:
                self.left_out.append(name.path)
            if len(found) > 1 and name.path in self._masks:
                shared.append([sample.photographs[0] for sample in found])
        if len(shared) < len(self._masks) / 2:
            return set(), set()
        return _differences(shared, lambda name: name.scope), _differences(shared, lambda name: name.core)

    def _merged(self, photographs: Sequence[Name]) -> tuple[list[list[Name]], list[list[Name]]]:
        """The photographs of each sample, and those that would be one sample if one footprint could stand for all."""
        groups = (group for alike in grouped(photographs, lambda name: name.core).values() for group in _by_role(alike))
        merged, linked = [], []
        for alike in grouped(groups, lambda group: tuple(sorted(name.role for name in group))).values():
            if (overlap := self._least_overlap(alike)) > _SAME_FOOTPRINT:  # a TIFF is the likeliest to have one
                merged += [sorted(group, key=lambda name: suffix_of(name.path) not in TIFF_SUFFIXES) for group in alike]
            else:
                merged += [[name] for group in alike for name in group]
                linked += alike if overlap > 0 else []
        return merged, linked

    def _least_overlap(self, groups: Sequence[Sequence[Name]]) -> float:
        """The least share of ground that the images of a group have in common, in a few groups. 1 if unknown."""
        least = 1.0
        for group in _some([group for group in groups if len(group) > 1]):
            files = [self.tree.full(name.path) for name in group]
            files = [file for file in files if suffix_of(file) in (*TIFF_SUFFIXES, "jp2") or self._sidecars.of(file)]
            if len(files) > 1:
                with reading_rasters():
                    boxes = [box for file in files if (box := read_or_none(_bounds, file))]
                least = min([least, *(_overlap(boxes[0], box) for box in boxes[1:])])
        return least

    def _namesakes(self) -> list[list[Name]]:
        """The images with one name in different folders of a split. Those may be classes, or dates of one place."""
        firsts = (sample.photographs[0] for sample in self.samples)
        loose = (name for name in firsts if name.depth is None and not _CAMERA_NAME.search(base_name(name.path)))
        split_of = cache(split_of_path)
        alike = grouped(loose, lambda name: (split_of(folder_of(name.path)), without_suffix(base_name(name.path))))
        by_folders = grouped(alike.values(), lambda group: frozenset(folder_of(name.path) for name in group))
        groups = [
            group
            for folders, having in by_folders.items()
            if 1 < len(folders) <= len(alike) and not are_numbered(folders)
            for group in having
        ]
        return groups if len(groups) >= FEWEST_ALIKE and self._least_overlap(groups) > 0 else []


class _Owners:
    """An index of the samples by the names of their photographs."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self._by_key: defaultdict[Hashable, list[Sample]] = defaultdict(list)
        for sample in samples:
            for key in {key for name in sample.photographs for key in self._keys(name, by_numbers=True)}:
                self._by_key[key].append(sample)

    @staticmethod
    def _keys(name: Name, by_numbers: bool) -> list[Hashable]:
        numbers = name.numbers if by_numbers else ()
        return [
            (name.scope, name.core),
            name.core,
            *([(name.scope, None, numbers), (None, numbers)] if numbers else []),
        ]

    def of(self, file: Name, by_numbers: bool) -> list[Sample]:
        """The samples that a file fits best: by its name or else its numbers, and then by its folders."""
        found = next(filter(None, map(self._by_key.get, self._keys(file, by_numbers))), [])
        if len(found) < 2:
            return found
        words, name = {*file.scope, *file.core}, base_name(file.path)

        def fit(sample: Sample) -> tuple[int, bool, bool]:
            first = sample.photographs[0]
            is_named = name.startswith(without_suffix(base_name(first.path)))
            is_beside = folder_of(first.path) == folder_of(file.path)
            return len(words.intersection(first.scope + first.core)), is_named, is_beside

        by_fit = grouped(found, fit)
        return by_fit[max(by_fit)]


def grouped(things: Iterable[Thing], key: Callable[[Thing], Any]) -> dict[Any, list[Thing]]:
    groups: dict[Any, list[Thing]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return groups


def are_numbered(folders: Collection[str]) -> bool:
    """Whether these are more than three folders such as 'seq1' and 'seq2', whose numbers are not dates."""
    forms = {re.sub(r"[a-z]*(\d+)", _unless_date, each.lower()) for each in folders}
    return len(folders) > 3 * len(forms)


def _unless_date(word: re.Match[str]) -> str:
    return word[0] if DATE.fullmatch(word[0]) or DATE.fullmatch(word[1]) else word[0].removesuffix(word[1])


def _without_sidecars(tree: FileTree, finder: Sidecars) -> list[str]:
    """Every file but world files and their like, which are placed with their images."""
    paths = tree.files()
    sidecars = {file for path in paths if is_image(path) for file in finder.of(tree.full(path))}
    return [path for path in paths if tree.full(path) not in sidecars] if sidecars else paths


def _series(name: Name) -> Hashable:
    """What the files of one role have in common, whatever the words for it."""
    prefix = name.core[:1] if name.depth is None and len(name.core) > 1 else ()
    return name.role, name.ending, tuple(filter(str.isalpha, name.scope + prefix)), suffix_of(name.path)


def _except(series: dict[Hashable, list[Name]], keys: set[Hashable]) -> dict[Hashable, list[Name]]:
    return {key: names for key, names in series.items() if key not in keys}


def _lined_up(series: dict[Hashable, list[Name]], partners: dict[Hashable, list[Name]]) -> list[Hashable]:
    """The series in which most names recur in another series, that is one of `partners`."""
    having: defaultdict[Words, set[Hashable]] = defaultdict(set)
    for key, names in partners.items():
        for name in names:
            having[name.numbers or name.core].add(key)

    def recurs(key: Hashable, name: Name) -> bool:
        return any(other != key for other in having[name.numbers or name.core])

    return [key for key, names in series.items() if sum(recurs(key, name) for name in names) > len(names) / 2]


def _by_role(alike: list[Name]) -> Iterator[list[Name]]:
    """Photographs with one core, grouped where each has a role of its own."""
    if all(name.role for name in alike) and len({name.role for name in alike}) == len(alike):
        yield alike
        return
    for group in grouped(alike, lambda name: name.scope).values():
        if group[0].depth is not None or len({(name.role, name.ending) for name in group}) == len(group):
            yield group
        else:
            yield from grouped(group, lambda name: without_suffix(base_name(name.path))).values()


def _differences(groups: Iterable[Sequence[Name]], words_of: Callable[[Name], Words]) -> set[str]:
    """The words that only some names of a group have, in several groups. A split is no role."""
    found: Counter[str] = Counter()
    for group in groups:
        words = [set(words_of(name)) for name in group]
        found.update(set.union(*words) - set.intersection(*words))
    return {word for word, count in found.items() if count >= FEWEST_ALIKE and not split_of_file(word)}


def _some(things: Sequence[Thing]) -> Sequence[Thing]:
    return things[:: len(things) // _FILES_SAMPLED + 1]


def _bounds(raster: Any) -> tuple[Any, Sequence[float]] | None:
    return None if raster.transform.is_identity else (raster.crs, raster.bounds)


def _overlap(one: tuple[Any, Sequence[float]], other: tuple[Any, Sequence[float]]) -> float:
    """The lesser share of their width and height that two boxes have in common, each given with its CRS."""
    from rasterio.warp import transform_bounds

    (crs, box), (other_crs, other_box) = one, other
    if crs != other_crs:
        if not all(each and (each.is_projected or each.is_geographic) for each in (crs, other_crs)):
            return 0
        other_box = transform_bounds(other_crs, crs, *other_box)
    spans = ((sorted(box[axis::2]), sorted(other_box[axis::2])) for axis in (0, 1))
    return min((min(b, d) - max(a, c)) / (max(b - a, d - c) or 1) for (a, b), (c, d) in spans)
