"""LabelMe: a JSON file of shapes for each image, which may hold the image too."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Self

from geomoat.io.datasets.annotated import Entry, EntryObject, OutputEntry, RecordDataset, own_split, with_splits
from geomoat.io.datasets.documents import (
    Record,
    as_text,
    folders_mentioning,
    mentions,
    read_document,
    record,
    records,
    write_json,
)
from geomoat.io.datasets.image_search import image_at
from geomoat.io.datasets.pairing import folder_of, item_images, pair_up
from geomoat.io.links import place_files
from geomoat.io.tree import IMAGE_SUFFIXES, FileTree, base_name, without_suffix
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

_KEYS = rb'"shapes"\s*:\s*\[|"image(Path|Data)"\s*:'


class LabelMe(RecordDataset):
    format = "LabelMe"

    def __init__(self, path: Path, entries: Sequence[Entry]) -> None:
        super().__init__(path, entries)
        if "image_hash" in self.columns:
            self._layout = replace(self._layout, copies="image_hash")

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        path = path.absolute()
        if not mentions(path, _KEYS) or not (entry := _entry(str(path))):
            return None
        beside = (image_at(path.parent, f"{path.stem}.{suffix}") for suffix in sorted(IMAGE_SUFFIXES))
        return cls(path, [_with_image(entry, entry.file or next(filter(None, beside), None), f"{path.parent}/")])

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        found = {path: entry for path in folders_mentioning(tree, "json", _KEYS) if (entry := _entry(tree.full(path)))}
        if not found:
            return None
        images = item_images(tree)
        pairs = pair_up(tree.root, images, list(found))
        same_name = {path: tree.full(image) for image, path in pairs if image and path}
        entries = [_with_image(e, e.file or same_name.get(path), tree.full("")) for path, e in found.items()]
        annotated = {entry.id for entry in entries}
        folders = {folder_of(image) for image in (*annotated, *(image for image, _ in pairs)) if image}
        unannotated = [image for image in images if image not in annotated and folder_of(image) in folders]
        entries += [Entry(image, base_name(image), tree.full(image)) for image in unannotated]
        return cls(tree.root, with_splits(tree, entries))

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        """Write each split's images, each with its JSON file beside it, where LabelMe looks for it."""
        for split in cls.entries_by_split(parts, folder):
            place_files(split.files.items(), split.folder, copy=copy)
            for each in split.outputs:
                _write(each, split.folder / f"{without_suffix(each.name)}.json")


def _write(output: OutputEntry, target: Path) -> None:
    """Copy an entry's file, or rewrite it if --where left objects out or the image has another path."""
    _, entry, name, kept = output
    source, image_path = Path(str(entry.annotation)), name if entry.file else entry.record
    if target.exists():
        raise InputError(f"Two of the inputs annotate {entry.id!r}, and LabelMe has one file for it. Give only one.")
    if all(kept) and image_path == entry.record:
        shutil.copyfile(source, target)
    else:
        write_json(target, _with_kept_objects(read_document(source), kept, source) | {"imagePath": image_path})


def _entry(file: str) -> Entry | None:
    """The entry for a LabelMe file, or None. Its record is only `imagePath`, since embedded images are large."""
    document = read_document(Path(file))
    if not isinstance(document.get("shapes"), list):
        return None
    flags = record(document, "flags", file)
    objects = [
        EntryObject(_label(first, file), {**record(first, "flags", file), **_without(first, "label", "mask")})
        for first, *_ in _instances(document, file)
    ]
    objects += [EntryObject(name, {"shape_type": "flag"}) for name, is_set in flags.items() if is_set]
    fields = flags | _without(document, "imageData", "imagePath", "version")
    if embedded := as_text(document.get("imageData")):
        fields["image_hash"] = sha256(embedded.encode(errors="replace")).hexdigest()
    image_path = as_text(document.get("imagePath"))
    image = image_at(Path(file).parent, image_path or "")
    return Entry("", "", image, file, image_path, own_split(fields), fields, objects)


def _with_image(entry: Entry, file: str | None, root: str) -> Entry:
    path = file if file and file.startswith(root) else str(entry.annotation)
    return replace(entry, id=path.removeprefix(root), name=base_name(file or path), file=file)


def _instances(document: Record, file: object) -> list[list[Record]]:
    """The shapes of each object. Those with the same label and `group_id` are parts of one."""
    instances: dict[object, list[Record]] = {}
    for at, shape in enumerate(records(document, "shapes", file)):
        group = as_text(shape.get("group_id"))
        instances.setdefault(at if group is None else (_label(shape, file), group), []).append(shape)
    return list(instances.values())


def _label(shape: Record, file: object) -> str:
    if not (label := (as_text(shape.get("label")) or "").strip()):
        raise InputError(f"{file} has a shape without a 'label'. Give it its class.")
    return label


def _without(fields: Record, *names: str) -> Record:
    return {name: value for name, value in fields.items() if name not in names}


def _with_kept_objects(document: Record, kept: Sequence[bool], file: Path) -> Record:
    instances, flags = _instances(document, file), record(document, "flags", file)
    wanted = {id(shape) for shapes, is_kept in zip(instances, kept, strict=False) if is_kept for shape in shapes}
    for name, is_kept in zip([name for name in flags if flags[name]], kept[len(instances) :], strict=True):
        if not is_kept:
            del flags[name]
    return document | {"shapes": [shape for shape in document["shapes"] if id(shape) in wanted]}
