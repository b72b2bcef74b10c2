"""Image dataset formats, such as COCO, YOLO and Pascal VOC.

To add one, write a module with a subclass of `Dataset` (dota.py is a short example) and give it a line in `FORMATS`.
"""

from pathlib import Path
from pkgutil import resolve_name

from geomoat.io.source import Source
from geomoat.io.tree import FileTree

# Each `module:class`, with the suffixes of the single files that its `in_file` takes. Every format takes a folder.
# They are tried in order, and imported only when reached.
FORMATS: dict[str, tuple[str, ...]] = {
    "stac:Stac": (".json",),
    "coco:Coco": (".json",),
    "yolo:Yolo": (".yaml", ".yml", ".txt"),
    "voc:Voc": (".xml",),
    "dota:Dota": (),
    "cvat:Cvat": (".xml",),
    "labelme:LabelMe": (".json",),
    "label_studio:LabelStudio": (".json",),
    "metadata_folder:MetadataFolder": (),
    "hub:HubFolder": (),
    "image_folder:ImageFolder": (),
    "label_folder:LabelFolder": (),
}


class AnyDataset:
    @staticmethod
    def open(path: Path) -> Source | None:
        """The dataset at a path, in the first format that recognises it. A folder is listed only once."""
        tree = FileTree(path) if path.is_dir() else None
        for entry, suffixes in FORMATS.items():
            if tree or (path.suffix.lower() in suffixes and path.is_file()):
                kind = resolve_name(f"{__name__}.{entry}")
                source: Source | None = kind.in_folder(tree) if tree else kind.in_file(path)
                if source is not None:
                    return source
        return None
