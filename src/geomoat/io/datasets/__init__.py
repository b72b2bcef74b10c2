"""The formats that trainers use. A folder is listed once, and goes to the first format that recognises it."""

from pathlib import Path
from pkgutil import resolve_name

from geomoat.io.source import Source
from geomoat.io.tree import Tree

FORMATS = [
    "stac:Stac",
    "coco:Coco",
    "yolo:Yolo",
    "voc:Voc",
    "dota:Dota",
    "cvat:Cvat",
    "labelme:LabelMe",
    "label_studio:LabelStudio",
    "metadata_folder:MetadataFolder",
    "hub:HubFolder",
    "image_folder:ImageFolder",
    "label_folder:LabelFolder",
]
_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".txt", ".xml")


class AnyDataset:
    @staticmethod
    def open(path: Path) -> Source | None:
        tree = Tree(path) if path.is_dir() else None
        for entry in FORMATS if tree or (path.suffix.lower() in _SUFFIXES and path.is_file()) else ():
            kind = resolve_name(f"{__name__}.{entry}")
            source: Source | None = kind.in_folder(tree) if tree else kind.open(path)
            if source is not None:
                return source
        return None
