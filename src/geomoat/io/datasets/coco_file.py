"""Reading and checking one COCO file, and merging several."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np

from geomoat.io.datasets.documents import Record, as_text, mentions, read_document, records
from geomoat.io.links import safe_path, unique_names
from geomoat.io.tree import image_file, split_of_file, split_of_folder
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

_KEYS = rb'"(images|annotations|categories)"\s*:\s*\['
_GEOJSON = rb'"Feature(Collection)?"'


class CocoFile:
    """The images, annotations and categories of one file, with the references between them resolved."""

    def __init__(self, path: Path, document: Record) -> None:
        self.path, self.document = path.absolute(), document
        self.images, self.annotations, self.categories = (
            records(document, key, path) for key in ("images", "annotations", "categories")
        )
        self.names = [self._name(image) for image in self.images]
        self.owners = self._positions("image_id", self.images, "images")
        self.category_positions = self._positions("category_id", self.categories, "categories")
        self.classes = [as_text(category.get("name")) or str(category["id"]) for category in self.categories]
        self.split = split_of_file(path.stem) or split_of_folder(self.path.parent.name)
        self.folder = self._image_folder()

    @classmethod
    def open(cls, path: Path) -> Self | None:
        if not mentions(path, _KEYS) or mentions(path, _GEOJSON):
            return None
        document = read_document(path)
        return cls(path, document) if "images" in document else None

    def _name(self, image: Record) -> str:
        name = as_text(image.get(_name_key(image))) or as_text(image.get("coco_url"))
        if not name or "\0" in name:
            raise InputError(f"In {self.path}, image {as_text(image.get('id'))} needs a 'file_name'.")
        return name.replace("\\", "/")

    def _positions(self, key: str, targets: list[Record], kind: str) -> Ints:
        """For each annotation, the position of the image or the category that it refers to."""
        positions: dict[str | None, int] = {}
        for at, target in enumerate(targets):
            name = as_text(target.get("id"))
            if name is None or positions.setdefault(name, at) != at:
                raise InputError(f"In {self.path}, {kind} need an 'id' each, but {name} is missing or used twice.")
        found = np.array([positions.get(as_text(each.get(key)), -1) for each in self.annotations], np.int64)
        if (found < 0).any():
            stray = self.annotations[found.argmin()]
            raise InputError(
                f"In {self.path}, annotation {as_text(stray.get('id'))} has {key} {as_text(stray.get(key))}, "
                f"which is not among the {kind}. Add it there, or remove the annotation."
            )
        return found

    def _image_folder(self) -> Path | None:
        """The folder of the images: of the usual places, the one that holds most of a sample of them."""
        here, own = self.path.parent, self.path.stem.rpartition("_")[2]
        bases = [here, here.parent] if here.name.lower().startswith("ann") else [here]
        places = [base / part for base in bases for part in (own, f"images/{own}", f"{own}/images", "", "images")]
        sample = self.names[:: len(self.names) // 20 + 1]
        hits = [sum(image_file(place, name) is not None for name in sample) for place in places]
        return places[hits.index(max(hits))] if any(hits) else None


def _name_key(image: Record) -> str:
    return "filename" if image.get("filename") and not image.get("file_name") else "file_name"


class MergedCoco:
    """The records of several files under one set of ids. An id changes only if an earlier file has it."""

    def __init__(self, parts: Sequence[CocoFile]) -> None:
        self.parts = parts
        self.images: list[Record] = []
        self.annotations: list[Record] = []
        self.other_keys: Record = {}
        self.per_image_lists: dict[str, list[Record]] = {}
        categories: dict[tuple[str, int], Record] = {}
        image_ids = _distinct_ids([part.images for part in parts])
        annotation_ids = _distinct_ids([part.annotations for part in parts])
        for part, own_image_ids, own_ids in zip(parts, image_ids, annotation_ids, strict=True):
            category_ids = _merge_categories(categories, part)
            self.images += [_with(image, id=new) for image, new in zip(part.images, own_image_ids, strict=True)]
            self.annotations += [
                _with(annotation, id=new, image_id=own_image_ids[owner], category_id=category_ids[kind])
                for annotation, new, owner, kind in zip(
                    part.annotations, own_ids, part.owners, part.category_positions, strict=True
                )
            ]
            self._add_other_keys(part, own_image_ids)
        self.other_keys["categories"] = list(categories.values())

    def _add_other_keys(self, part: CocoFile, image_ids: Sequence[Any]) -> None:
        """Merge a file's other top-level keys.

        Records with an image_id follow their image. Other lists are joined, and of the rest the first is kept.
        """
        new_ids = {as_text(image["id"]): new for image, new in zip(part.images, image_ids, strict=True)}
        for key, value in part.document.items():
            first = self.other_keys.setdefault(key, value)
            if key in ("images", "annotations", "categories") or not isinstance(value, list):
                continue
            if value and all(isinstance(each, dict) and as_text(each.get("image_id")) in new_ids for each in value):
                moved = (_with(each, image_id=new_ids[as_text(each["image_id"])]) for each in value)
                self.per_image_lists.setdefault(key, []).extend(moved)
            elif first is not value and isinstance(first, list):
                known = set(map(repr, first))
                self.other_keys[key] = first + [each for each in value if repr(each) not in known]

    def image_names(self, files: Sequence[str | None]) -> dict[str, str]:
        """A name in one folder for each image file: its own file_name, wherever that is safe and free."""
        names = (name for part in self.parts for name in part.names)
        wanted = {file: safe_path(name) for file, name in zip(files, names, strict=True) if file}
        return dict(zip(wanted, unique_names(list(wanted.values())), strict=True))

    def subset(self, images: Mapping[int, str | None], annotations: Iterable[int]) -> Record:
        """The document for some images, each with its new file_name if it has one."""
        chosen = [_with(self.images[at], **{_name_key(self.images[at]): name}) for at, name in images.items()]
        ids = {as_text(image["id"]) for image in chosen}
        others = {
            key: [each for each in value if as_text(each["image_id"]) in ids]
            for key, value in self.per_image_lists.items()
        }
        return (
            self.other_keys | others | {"images": chosen, "annotations": [self.annotations[at] for at in annotations]}
        )


def _with(record: Record, **fields: Any) -> Record:
    """The record with these fields set, except those that are None."""
    changes = {key: value for key, value in fields.items() if value is not None and record.get(key) != value}
    return record | changes if changes else record


def _distinct_ids(lists: Sequence[Sequence[Record]]) -> list[list[Any]]:
    """The ids of each list's records, with a new number for any id that an earlier list has."""
    given = [[record.get("id") for record in records] for records in lists]
    if len(given) > 1:
        spare = count(1 + max((each for ids in given for each in ids if type(each) is int), default=0))
        taken: set[str | None] = set()
        for ids in given:
            ids[:] = [next(spare) if as_text(each) in taken else each for each in ids]
            taken |= set(map(as_text, ids)) - {None}
    return given


def _merge_categories(merged: dict[tuple[str, int], Record], part: CocoFile) -> list[Any]:
    """Add a file's categories by name, and return the id that each now has.

    A name may repeat within a file, as it does in Roboflow's, so each use of it is a category of its own.
    """
    taken = {as_text(category["id"]) for category in merged.values()}
    given = taken | {as_text(category["id"]) for category in part.categories}
    spare = (number for number in count(1) if str(number) not in given)
    uses: dict[str, int] = {}
    ids = []
    for name, category in zip(part.classes, part.categories, strict=True):
        uses[name] = uses.get(name, 0) + 1
        if (name, uses[name]) not in merged:
            merged[name, uses[name]] = _with(category, id=next(spare) if as_text(category["id"]) in taken else None)
        ids.append(merged[name, uses[name]]["id"])
    return ids
