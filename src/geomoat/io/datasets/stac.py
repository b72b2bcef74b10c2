"""A STAC catalogue on disk. Its label items are the items, and splits are written as lists of their ids."""

import json
import re
from collections import Counter, deque
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote

import numpy as np

from geomoat.io.datasets.dataset import Dataset, ImageTable, texts
from geomoat.io.datasets.documents import (
    Record,
    as_list,
    as_text,
    geometries,
    mentions,
    plain_columns,
    read_document,
    record,
    records,
)
from geomoat.io.tree import FileTree
from geomoat.model.arrays import Flags
from geomoat.model.errors import InputError

_ROOTS = ("catalog.json", "collection.json")
_CONTAINERS = ("Catalog", "Collection", "FeatureCollection")
_LABELS_ENDING = r"[-_]labels?$"
_SPLIT = "ml-aoi:split"


class StacItem(NamedTuple):
    """An item, with its file and the splits that it is in."""

    file: Path
    document: Record
    splits: set[str]

    @property
    def id(self) -> str:
        if not (name := as_text(self.document.get("id"))):
            raise InputError(f"The STAC item in {self.file} needs an 'id'.")
        return name

    @property
    def collection(self) -> str | None:
        return as_text(self.document.get("collection"))

    @property
    def properties(self) -> Record:
        return record(self.document, "properties", self.file)

    @property
    def is_label(self) -> bool:
        return any(key.startswith("label:") for key in self.properties)


class Stac(Dataset):
    format = "STAC"
    _is_label: Flags

    def has_labels(self) -> Flags:
        return self._is_label

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        return next((cls.in_file(tree.root / name) for name in _ROOTS if (tree.root / name).is_file()), None)

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        if not (path.name in _ROOTS or mentions(path, rb'"stac_version"')):
            return None
        root = read_document(path)
        if "stac_version" not in root and root.get("type") != "FeatureCollection":
            return None
        items = _without_sources(_items(path, root))
        if not items:
            raise InputError(f"{path} leads to no STAC items. Give a catalogue that links to some.")
        ids = [item.id for item in items]
        if len(set(ids)) < len(ids):  # an id need only be unique in its collection
            ids = [f"{item.collection}/{item.id}" for item in items]
        splits: dict[str, list[int]] = {}
        for at, item in enumerate(items):
            for split in sorted(item.splits):
                splits.setdefault("val" if split == "validate" else split, []).append(at)
        counts = list(map(_counts, items))
        own = {
            "geometry": lambda: geometries({path: [item.document for item in items]}),
            "counts": lambda: texts(list(map(json.dumps, counts)), path),
            "collection": lambda: texts([item.collection for item in items], path),
        }
        others = plain_columns([item.properties for item in items], path)
        columns = {**own, **{name: values for name, values in others.items() if name not in own}}
        options = {"counts": ("counts",)} if any(counts) else {}
        images = ImageTable(ids, [None] * len(ids), splits, columns, [str(item.file) for item in items])
        source = cls(path, images, None, (), geometry="geometry", crs="OGC:CRS84", **options)
        source._is_label = np.array([item.is_label or _has_label_asset(item) for item in items])
        return source


def _relation(link: Record) -> str:
    return (as_text(link.get("rel")) or "").strip().lower()


def _local(file: Path, link: Record) -> Path | None:
    """The file that a link or an asset names, unless it is elsewhere or missing."""
    href = (as_text(link.get("href")) or "").removeprefix("file://").replace("\\", "/")
    if re.match(r"//|[a-zA-Z][\w+.-]+:", href):
        return None
    try:
        return next((path.resolve() for form in (href, unquote(href)) if (path := file.parent / form).is_file()), None)
    except (OSError, ValueError):  # not a possible file name
        return None


def _items(path: Path, root: Record) -> list[StacItem]:
    """The items that a catalogue leads to.

    Each file is read once, however the links lead. An item without a split takes that of the nearest parent.
    """
    start, items = path.resolve(), dict[tuple[Path, int], StacItem]()
    read = cache(lambda file: root if file == start else read_document(file))

    def add(file: Path, position: int, feature: Record, inherited: str | None) -> None:
        links = (link for link in records(feature, "links", file) if _relation(link) == "collection")
        above = (_split(read(target), target) for link in links if (target := _local(file, link)))
        split = _split(feature, file) or inherited or next(above, None)
        items.setdefault((file, position), StacItem(file, feature, set())).splits.update([split] if split else [])

    waiting: deque[tuple[Path, str | None]] = deque([(start, None)])
    seen = set(waiting)
    while waiting:
        file, split = waiting.popleft()
        if (document := read(file)).get("type") == "Feature":
            add(file, 0, document, split)
            continue
        kind = document.get("type", "Catalog" if "links" in document else None)
        if kind not in _CONTAINERS or "geometry" in document:
            raise InputError(f"{file} is not STAC: its 'type' must be Catalog, Collection or Feature.")
        split = _split(document, file) or split
        for position, feature in enumerate(records(document, "features", file)):
            add(file, position, feature, split)
        for link in records(document, "links", file):
            if _relation(link) in ("child", "item"):
                if (target := _local(file, link)) is None:
                    raise InputError(
                        f"{file} links to {as_text(link.get('href'))!r}, which is not a file here. Nothing is "
                        "fetched: save the whole catalogue with relative links (self-contained, in PySTAC's words)."
                    )
                step = target, as_text(link.get(_SPLIT)) or split
                if target != start and step not in seen:
                    seen.add(step)
                    waiting.append(step)
    return list(items.values())


def _split(document: Record, file: Path) -> str | None:
    """The one split that an item or a collection names, in any of the places that the ML AOI extension has for it."""
    if own := as_text(record(document, "properties", file).get(_SPLIT)) or as_text(document.get(_SPLIT)):
        return own
    summary = record(document, "summaries", file).get(_SPLIT)
    assets = record(document, "assets" if document.get("type") == "Feature" else "item_assets", file)
    values = as_list(summary) if isinstance(summary, str | list) else []
    names = set(map(as_text, values or [record(assets, name, file).get(_SPLIT) for name in assets])) - {None}
    return names.pop() if len(names) == 1 else None


def _has_label_asset(item: StacItem) -> bool:
    assets = record(item.document, "assets", item.file)
    return any("label" in name or record(assets, name, item.file).get("ml-aoi:role") == "label" for name in assets)


def _without_sources(items: Sequence[StacItem]) -> list[StacItem]:
    """The items, less the imagery that a label item stands for: the sources that it links, or 'X' for 'X-labels'."""
    files, names = set(), set()
    for item in (item for item in items if item.is_label):
        sources = [link for link in records(item.document, "links", item.file) if _relation(link) == "source"]
        files.update({_local(item.file, link) for link in sources} - {item.file})
        names.add((item.collection, re.sub(_LABELS_ENDING, "", item.id)))
    return [item for item in items if item.is_label or not (item.file in files or (item.collection, item.id) in names)]


def _counts(item: StacItem) -> dict[str, float]:
    """Objects by class, from the item's overviews or else from its GeoJSON labels, if they are here."""
    counts: Counter[str] = Counter()
    for overview in records(item.properties, "label:overviews", item.file):
        for entry in records(overview, "counts", item.file):
            count = entry.get("count")
            if not isinstance(count, int | float) or not 0 <= count < 2**53:
                raise InputError(f"In {item.file}, each count in 'label:overviews' must be a number, not negative.")
            counts[_class_name(overview.get("property_key"), entry.get("name"))] += int(count)
    if counts or "label:type" not in item.properties:
        return dict(counts)
    keys = item.properties.get("label:properties")
    key = as_text(keys[0]) if keys and isinstance(keys, list) else None
    assets = record(item.document, "assets", item.file)
    for file in {_local(item.file, record(assets, name, item.file)) for name in assets if "label" in name}:
        if file and file.suffix.lower() in (".geojson", ".json"):
            features = records(read_document(file), "features", file)
            counts.update(_class_name(key, record(each, "properties", file).get(key or "")) for each in features)
    return dict(counts)


def _class_name(key: object, value: object) -> str:
    """'building=yes', but just 'car' where the key only says that it is a class."""
    name = as_text(value) or "object"
    return name if not isinstance(key, str) or key.lower().startswith(("class", "label")) else f"{key}={name}"
