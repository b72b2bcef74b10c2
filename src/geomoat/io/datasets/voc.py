"""Pascal VOC: an XML file for each image."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from geomoat.io.datasets.dataset import (
    Dataset,
    ImageTable,
    ObjectTable,
    OutputImage,
    images_by_split,
    texts,
    write_lines,
)
from geomoat.io.datasets.documents import parse_xml
from geomoat.io.datasets.label_files import any_starts_like, read_small, write_small
from geomoat.io.datasets.pairing import folder_of, images_of, item_images, pair_up, pairing_key
from geomoat.io.datasets.versions import usual_version
from geomoat.io.links import flat_stems, place_files
from geomoat.io.tree import IMAGE_SUFFIXES, FileTree, base_name, without_suffix
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

_START = r"(.*>)?\s*<(annotation[\s>]|!DOCTYPE annotation)"
_FIELDS = ("bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax", "difficult", "truncated", "pose")


def _parse(file: str) -> ElementTree.Element:
    root = parse_xml([read_small(file)], file)
    if root.tag != "annotation":
        raise InputError(f"{file} is not a Pascal VOC annotation. Move it out of the dataset.")
    return root


class Voc(Dataset):
    format = "Pascal VOC"

    def __init__(self, path: Path, images: ImageTable, masks: Mapping[str, list[str]]) -> None:
        self.masks = masks
        owners, labels = [], []
        for image, file in enumerate(images.annotations):
            for element in _parse(file).iterfind("object") if file else ():
                if not (name := (element.findtext("name") or "").strip()):
                    raise InputError(f"{file} has an <object> without a <name>. Give it its class.")
                owners.append(image)
                labels.append(name)
        self._fields: pa.Table | None = None
        columns = {base_name(field): partial(self._field, field) for field in _FIELDS}
        super().__init__(path, images, ObjectTable(np.array(owners, np.int64), texts(labels, path), columns))

    def _field(self, name: str) -> pa.Array:
        """One field of every object. Few runs need any, so the files are read again on first use."""
        if self._fields is None:
            rows = [
                {field: (element.findtext(field) or "").strip() or None for field in _FIELDS}
                for file in filter(None, self.images.annotations)
                for element in _parse(file).iterfind("object")
            ]
            self._fields = pa.Table.from_pylist(rows, pa.schema([(field, pa.string()) for field in _FIELDS]))
        return self._fields[name].combine_chunks()

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        if not any_starts_like([str(path)], _START):
            return None
        beside = (path.absolute().with_suffix(f".{suffix}") for suffix in sorted(IMAGE_SUFFIXES))
        image = next((file for file in beside if file.is_file()), None)
        return cls(path, ImageTable([(image or path).name], [str(image) if image else None], {}, {}, [str(path)]), {})

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        files = [file for file in tree.having("xml") if not file.endswith(".aux.xml")]
        if not any_starts_like(map(tree.full, files), _START):
            return None
        images = item_images(tree)
        stems = {without_suffix(base_name(image)) for image in images}
        is_flat = not any(map(folder_of, files))
        if is_flat and 2 * sum(without_suffix(file) in stems for file in files) < min(len(files), len(images)):
            return None  # a folder of images that happens to hold the annotations of others
        pairs = pair_up(tree.root, images, usual_version(tree.root, images, files))
        masks: dict[str, list[str]] = {}
        for mask in tree.having("png"):
            base, _, kind = folder_of(mask).rpartition("/")
            if kind.startswith("Segmentation"):
                masks.setdefault(pairing_key(f"{base}/{base_name(mask)}"), []).append(tree.full(mask))
        return cls(tree.root, images_of(tree, pairs), masks)

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        """Write each split as a VOC dataset of its own, since some clients read whole folders and ignore the lists."""
        for split, members in images_by_split(parts):
            stems = flat_stems([member.id for member in members])
            write_lines(folder / split / "ImageSets" / "Main" / f"{split}.txt", stems)
            for kind in ("Annotations", "JPEGImages"):
                (folder / split / kind).mkdir()
            files = []
            for member, stem in zip(members, stems, strict=True):
                image_name = stem + member.suffix
                if xml_file := member.annotation:
                    write_small(f"{folder}/{split}/Annotations/{stem}.xml", _xml(xml_file, member, image_name))
                if member.file:
                    files.append((member.file, f"JPEGImages/{image_name}"))
                for mask in member.source.masks.get(pairing_key(member.id), ()):
                    files.append((mask, f"{Path(mask).parent.name}/{stem}.png"))
            place_files(files, folder / split, copy=copy)


def _xml(file: str, member: OutputImage, image_name: str) -> bytes:
    """The XML to write: the file as it is, unless --where left objects out or the image had to be renamed."""
    is_renamed = member.file is not None and Path(member.file).name != image_name
    if member.objects is None and not is_renamed:
        return Path(file).read_bytes()
    root = _parse(file)
    if member.objects is not None:
        elements = root.findall("object")
        unwanted = set(elements).difference(elements[at] for at in member.objects)
        root[:] = [child for child in root if child not in unwanted]
    for element in root.iterfind("filename") if is_renamed else ():
        element.text = image_name
    return bytes(ElementTree.tostring(root, "utf-8"))
