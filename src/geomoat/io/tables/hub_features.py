"""Hugging Face's features in Arrow: class labels, each image's objects, and embedded images."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.cells import find_column

IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_OBJECT_COLUMNS = ("objects", "annotations")
_CLASS_FIELDS = (
    *("category", "categories", "label", "labels", "category_id", "class"),
    *("category_name", "class_name", "class_id", "classes", "name"),
)


def class_names(schema: pa.Schema, column: Sequence[str]) -> list[str]:
    """The names of a ClassLabel, given the path to it through any structs and lists; nothing for other features."""
    try:
        feature = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        for name in column:
            feature = feature[name]
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return [str(name) for name in feature["names"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def with_class_names(numbers: Any, schema: pa.Schema, *column: str) -> Any:
    """Class names in place of a ClassLabel's numbers, of which -1 stands for no label."""
    names = class_names(schema, column) if pa.types.is_integer(numbers.type) else []
    if not names or (pc.max(numbers).as_py() or 0) >= len(names):
        return numbers
    return pa.array(names, pa.string()).take(pc.if_else(pc.less(numbers, 0), None, numbers))


def object_classes(schema: pa.Schema) -> tuple[str, str] | None:
    """The names of the column of objects (a struct of lists, or a list of structs) and of its field of classes."""
    for column in filter(None, (find_column(schema.names, name) for name in _OBJECT_COLUMNS)):
        kind = schema.field(column).type
        members = kind.value_type if _is_list(kind) else kind
        if not pa.types.is_struct(members):
            continue
        lists = {field.name: pa.list_(field.type) if _is_list(kind) else field.type for field in members}
        usable = [name for name, each in lists.items() if _is_list(each) and not pa.types.is_nested(each.value_type)]
        for field in filter(None, (find_column(usable, name) for name in _CLASS_FIELDS)):
            return column, field
    return None


def object_counts(objects: pa.Array, schema: pa.Schema, column: str, field: str) -> dict[str, pa.Array]:
    """For each class, a column named like objects.car with its count in each row."""
    if _is_list(objects.type):
        lists, classes = objects, pc.struct_field(objects.flatten(), [field])
    else:
        lists = pc.struct_field(objects, [field])
        classes = lists.flatten()
    classes = with_class_names(classes, schema, column, field)
    owners = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0))[np.asarray(classes.is_valid())]
    encoded = classes.drop_null().dictionary_encode()
    codes = np.asarray(encoded.indices)
    return {
        f"{column}.{name}": pa.array(np.bincount(owners[codes == code], minlength=len(lists)).astype(np.int32))
        for code, name in enumerate(encoded.dictionary.to_pylist())
    }


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not pa.types.is_map(kind)


def embed_images(files: Sequence[Path | None]) -> pa.Array:
    """The files as a column of images. Only the base name goes with the bytes, so that no local path is published."""
    return pa.array([{"bytes": file.read_bytes(), "path": file.name} if file else None for file in files], IMAGE)


def with_image_features(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    """The schema with these columns declared as images, unless it already says what they are."""
    metadata = schema.metadata or {}
    declared = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features") or {}
    features = {name: {"_type": "Image"} for name in names} | declared
    kept = {name: features[name] for name in schema.names if name in features}
    return schema.with_metadata(metadata | {b"huggingface": json.dumps({"info": {"features": kept}})})
