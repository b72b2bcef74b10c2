"""A STAC catalogue on disk. Its label items are the items, and a split is answered with lists of their ids."""

import json
import re
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote

from geomoat.arrays import Ints
from geomoat.errors import InputError
from geomoat.formats.trainers.dataset import Dataset, Images, texts, write_id_lists
from geomoat.formats.trainers.documents import (
    Record,
    as_text,
    geometries,
    mentions,
    plain_columns,
    read_document,
    record,
    records,
)
from geomoat.formats.tree import Tree

_ROOTS = ("catalog.json", "collection.json")
_CONTAINERS = ("Catalog", "Collection", "FeatureCollection")
_LABELS_ENDING = r"[-_]labels?$"


class Item(NamedTuple):
    file: Path
    document: Record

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


class Stac(Dataset):
    format = "STAC"

    @classmethod
    def in_folder(cls, tree: Tree) -> Self | None:
        return next((cls.in_file(tree.root / name) for name in _ROOTS if (tree.root / name).is_file()), None)

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        if path.suffix.lower() != ".json" or not (path.name in _ROOTS or mentions(path, rb'"stac_version"')):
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
            if split := as_text(item.properties.get("ml-aoi:split")):
                splits.setdefault("val" if split == "validate" else split, []).append(at)
        counts = list(map(_counts, items))
        own = {
            "geometry": lambda: geometries([item.document for item in items], path),
            "counts": lambda: texts(list(map(json.dumps, counts)), path),
            "collection": lambda: texts([item.collection for item in items], path),
        }
        others = plain_columns([item.properties for item in items], path)
        columns = {**own, **{name: values for name, values in others.items() if name not in own}}
        options = {"counts": ("counts",)} if any(counts) else {}
        images = Images(ids, [None] * len(ids), splits, columns, [str(item.file) for item in items])
        return cls(path, images, None, (), geometry="geometry", crs="OGC:CRS84", **options)

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        write_id_lists(parts, folder)


def _local(file: Path, link: Record) -> Path | None:
    """The file that a link or an asset names, unless it is elsewhere or missing."""
    href = (as_text(link.get("href")) or "").removeprefix("file://").replace("\\", "/")
    if re.match(r"//|[a-zA-Z][\w+.-]+:", href):
        return None
    try:
        return next((path.resolve() for form in (href, unquote(href)) if (path := file.parent / form).is_file()), None)
    except (OSError, ValueError):  # not a possible file name
        return None


def _items(path: Path, root: Record) -> list[Item]:
    """Each file is read once, however the links lead."""
    items, seen, waiting = [], {path.resolve()}, deque([(path.resolve(), root)])
    while waiting:
        file, document = waiting.popleft()
        if document.get("type") == "Feature":
            items.append(Item(file, document))
            continue
        if (
            document.get("type", "Catalog" if "links" in document else None) not in _CONTAINERS
            or "geometry" in document
        ):
            raise InputError(f"{file} is not STAC: its 'type' must be Catalog, Collection or Feature.")
        items += [Item(file, feature) for feature in records(document, "features", file)]
        for link in records(document, "links", file):
            if link.get("rel") in ("child", "item"):
                if (target := _local(file, link)) is None:
                    raise InputError(
                        f"{file} links to {as_text(link.get('href'))!r}, which is not a file here. Nothing is "
                        "fetched: save the whole catalogue with relative links (self-contained, in PySTAC's words)."
                    )
                if target not in seen:
                    seen.add(target)
                    waiting.append((target, read_document(target)))
    return items


def _without_sources(items: Sequence[Item]) -> list[Item]:
    """A label item stands for its imagery too: the items that it links as sources, or 'X' for 'X-labels'."""
    is_label = [any(key.startswith("label:") for key in item.properties) for item in items]
    files, names = set(), set()
    for item in (item for item, labelled in zip(items, is_label, strict=True) if labelled):
        sources = [link for link in records(item.document, "links", item.file) if link.get("rel") == "source"]
        files.update({_local(item.file, link) for link in sources} - {item.file})
        names.add((item.collection, re.sub(_LABELS_ENDING, "", item.id)))
    return [
        item
        for item, labelled in zip(items, is_label, strict=True)
        if labelled or not (item.file in files or (item.collection, item.id) in names)
    ]


def _counts(item: Item) -> dict[str, float]:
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
