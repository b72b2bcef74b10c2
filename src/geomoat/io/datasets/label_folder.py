"""A folder with a GeoJSON file of objects for each chip, named like the chip."""

from typing import Self

import numpy as np

from geomoat.io.datasets.dataset import Dataset, ImageTable, ObjectTable, texts
from geomoat.io.datasets.documents import (
    Record,
    as_text,
    geometries,
    mentions,
    plain_columns,
    read_document,
    record,
    records,
)
from geomoat.io.datasets.pairing import splits_of
from geomoat.io.tree import FileTree
from geomoat.model.errors import InputError

_USUAL_LABELS = ("class", "label", "class_name", "classname", "category")


class LabelFolder(Dataset):
    format = "folder of GeoJSON labels"
    has_label_files_only = True

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        ids, path = tree.having("json", "geojson"), tree.root
        if not any(mentions(path / name, rb'"FeatureCollection"') for name in ids[:20]):
            return None
        features: list[Record] = []
        properties, sizes, systems = [], [], []
        for name in ids:
            document = read_document(path / name)
            if document.get("type") != "FeatureCollection":
                raise InputError(f"{path / name} is not a GeoJSON FeatureCollection. Move it out of the folder.")
            own = records(document, "features", path / name)
            features += own
            properties += [record(feature, "properties", path / name) for feature in own]
            sizes.append(len(own))
            crs = record(record(document, "crs", path / name), "properties", path / name)
            systems.append(as_text(crs.get("name")) or "OGC:CRS84")
        columns = plain_columns(properties, path)
        label = next((name for usual in _USUAL_LABELS for name in columns if name.strip().lower() == usual), "")
        labels = texts([as_text(each.get(label)) or "object" for each in properties], path)
        others = {name: values for name, values in columns.items() if name.lower() != "geometry"}
        objects = ObjectTable(
            np.repeat(range(len(ids)), sizes), labels, {"geometry": lambda: geometries({path: features}), **others}
        )
        images = ImageTable(
            ids,
            [None] * len(ids),
            splits_of(tree, ids),
            {"crs": lambda: texts(systems, path)},
            list(map(tree.full, ids)),
        )
        return cls(path, images, objects, geometry="geometry", crs="crs")
