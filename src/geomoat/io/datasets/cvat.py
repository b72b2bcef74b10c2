"""CVAT for images: one XML file for a job, a task or a project."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Self
from xml.etree.ElementTree import Element, ElementTree

from geomoat.io.datasets.annotated import Entry, EntryObject, OutputEntry, RecordDataset, own_split, with_unlabelled
from geomoat.io.datasets.documents import Record, folders_mentioning, mentions, read_xml
from geomoat.io.datasets.image_search import find_images, image_id, images_near
from geomoat.io.datasets.pairing import item_images
from geomoat.io.links import place_files
from geomoat.io.tree import FileTree, suffix_of, without_suffix
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

_START = rb"(?s)<annotations[\s>].*<(version|meta|image|track)[\s>]"
_LABELS = "meta/*/labels"
_OUTLINES = ("points", "rle")


class Cvat(RecordDataset):
    format = "CVAT"

    def __init__(self, path: Path, documents: Mapping[str, Element], entries: Sequence[Entry]) -> None:
        self.documents = documents
        labels = (label for root in documents.values() for label in root.iterfind(f"{_LABELS}/label"))
        # The points of a skeleton are declared as labels with a parent.
        super().__init__(path, entries, [_name(each) for each in labels if _name(each) and not each.findtext("parent")])

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        if not (documents := _documents([path.absolute()])):
            return None
        [(file, root)] = documents.items()
        images = images_near(path, [_stored_name(image, file) for image in root.iterfind("image")])
        return cls(path, documents, list(_entries(Path(file).parent, file, root, images)))

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        for path in tree.named("annotations.xml"):
            if not (tree.root / path).stat().st_size:
                raise InputError(f"{tree.root / path} is empty. Copy or export it again.")
        if not (documents := _documents([tree.root / path for path in folders_mentioning(tree, "xml", _START)])):
            return None
        images = item_images(tree)
        files = list(map(tree.full, images))
        entries = [entry for file, root in documents.items() for entry in _entries(tree.root, file, root, files)]
        return cls(tree.root, documents, with_unlabelled(tree, entries, images))

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        for split in cls.entries_by_split(parts, folder):
            images = split.folder / "images"
            if split.outputs:
                root = _document(split.outputs, split.folder.name)
                ElementTree(root).write(split.folder / "annotations.xml", "utf-8", xml_declaration=True)
                images /= root.findall("image")[0].get("subset", "")
            place_files(split.files.items(), images, copy=copy)


def _document(outputs: Sequence[OutputEntry], split: str) -> Element:
    """The XML of one split. The split is its only subset, so that CVAT does not divide it again as it was before."""
    root = _header([each.source.documents[each.entry.annotation] for each in outputs])
    for element in (*root.iterfind("meta//subset"), *root.iterfind("meta//subsets")):
        element.text = split
    has_subsets = any("subset" in each.entry.record.attrib for each in outputs)
    frames_repeat = len({each.entry.record.get("id") for each in outputs}) < len(outputs)
    for frame, (_, entry, name, kept) in enumerate(outputs):
        image = deepcopy(entry.record)
        for shape, is_kept in zip(_shapes(image), kept, strict=True):
            if not is_kept:
                image.remove(shape)
        image.attrib |= {"name": name} | ({"subset": split} if has_subsets else {})
        if frames_repeat:
            image.set("id", str(frame))
        root.append(image)
    return root


def _documents(files: Sequence[Path]) -> dict[str, Element]:
    """The root element of each file that is a CVAT export with images."""
    roots = {str(file): read_xml(file) for file in files if mentions(file, _START)}
    for file, root in roots.items():
        if root.find("track") is not None:
            raise InputError(
                f"{file} is in the format 'CVAT for video', whose tracks run through many frames. "
                "Export the same task from CVAT as 'CVAT for images', which has every frame's shapes."
            )
    return {file: root for file, root in roots.items() if root.find("image") is not None}


def _entries(base: Path, file: str, root: Element, on_disk: Sequence[str]) -> Iterator[Entry]:
    images = root.findall("image")
    names = [_stored_name(image, file) for image in images]
    tasks = {task.findtext("id"): _name(task) for task in root.iterfind("meta//task")}
    for image, name, found in zip(images, names, find_images(Path(file), names, on_disk), strict=True):
        fields: Record = {key: value for key, value in image.items() if key != "name"}
        if task := tasks.get(image.get("task_id")):
            fields["task"] = task
        subset = own_split(fields, "subset") or own_split({"split": root.findtext("meta/*/subset")})
        split = subset if subset != "default" else None
        objects = [_object(shape, file) for shape in _shapes(image)]
        own_name = image.attrib["name"].replace("\\", "/")
        if found and suffix_of(own_name) != suffix_of(found):  # a video's frames are named without one
            own_name = f"{without_suffix(own_name)}.{found.rpartition('.')[2]}"
        yield Entry(image_id(base, Path(file), name, found), own_name, found, file, image, split, fields, objects)


def _stored_name(image: Element, file: str) -> str:
    """The image's path below `images`, where a project has a folder for each subset."""
    if not (name := image.get("name")):
        raise InputError(f"{file} has an <image> without a name. Export it again.")
    return "/".join(filter(None, (image.get("subset"), name.replace("\\", "/"))))


def _shapes(image: Element) -> list[Element]:
    return [child for child in image if "label" in child.attrib]


def _object(shape: Element, file: str) -> EntryObject:
    if not (label := shape.attrib["label"].strip()):
        raise InputError(f"{file} has a <{shape.tag}> without a label. Give it its class.")
    fields: Record = {key: value for key, value in shape.items() if key not in ("label", *_OUTLINES)}
    attributes = {each.get("name") or "attribute": each.text for each in shape.iterfind("attribute")}
    return EntryObject(label, fields | attributes | {"shape_type": shape.tag})


def _name(element: Element) -> str:
    return (element.findtext("name") or "").strip()


def _header(roots: Sequence[Element]) -> Element:
    """A root element with all but the images of the first file, and the labels of every file."""
    first, *others = dict.fromkeys(roots)
    header = Element(first.tag, first.attrib)
    header.extend([deepcopy(child) for child in first if child.tag != "image"])
    if (labels := header.find(_LABELS)) is not None:
        for label in (label for root in others for label in root.iterfind(f"{_LABELS}/label")):
            if _name(label) not in map(_name, labels):
                labels.append(label)
    return header
