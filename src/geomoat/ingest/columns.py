"""Infer which columns hold ids and classes where no option says. No guess is made that could let a split leak."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest import labels
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.source import plain_columns
from geomoat.io.tables.parquet import ParquetSource
from geomoat.io.tree import IMAGE_SUFFIXES
from geomoat.model.errors import UnclearInputError
from geomoat.model.stages import ReadOptions

IMAGE_FILE = rf"(?i)\.({'|'.join(sorted(IMAGE_SUFFIXES))})$"
USUAL_IDS = ("filename", "file_name", "image_path", "img_path", "tile_id", "chip_id")
OTHER_IMAGE_IDS = ("image_id", "imageid", "image_name", "img_name", "image", "img", "file", "file_path", "filepath")
USUAL_LABELS = ("class", "label", "class_name", "category", "class_id", "category_id")
OTHER_LABELS = (
    *("labels", "classes", "categories", "label_name", "label_names", "class_names", "classname", "class_label"),
    *("class_labels", "category_name", "category_names", "label_id", "label_ids", "class_ids", "category_ids"),
)
"""These may also hold files, shapes or remarks, so their values are looked at first."""
USUAL_SPLITS = ("split", "subset", "partition")
_NO_CLASS = rf"[{{}}]|\d\.\d*[1-9]|{IMAGE_FILE}|\.(txt|xml|json|geojson|npy)$"
_JSON_COUNTS = r"""^\{(\s*["'][^{}:]*["']\s*:\s*\d+(\.0)?\s*,?)*\}$"""
_CLASS_CODE = re.compile(r"(class|label|category|species|taxon)_?id")


def is_none(value: str | None) -> bool:
    """Whether an option was switched off with the word 'none'. An option that is unset was not."""
    return value is not None and value.strip().lower() == "none"


def rows_are_named_by_hash(options: ReadOptions) -> bool:
    """Whether no column holds the ids, so that each row is an item."""
    return options.id is None or is_none(options.id)


def has_variable(options: ReadOptions) -> bool:
    """Whether the options name any classes or values to balance and to estimate the range from."""
    return bool(options.label or options.counts or options.value or options.labels or options.masks)


def in_every_input(rows: Rows, names: Iterable[str]) -> list[str]:
    """Those of the columns that every input has as text or numbers, as the first input spells them."""
    found = ([cells.find_column(part.plain, name) for part in rows.parts] for name in names)
    return list(dict.fromkeys(each[0] for each in found if each[0] and all(each)))


def image_columns(rows: Rows) -> list[str]:
    """The columns that hold the names of image files."""

    def mostly_images(texts: pa.Array) -> bool:
        return bool(pc.match_substring_regex(texts, IMAGE_FILE).true_count * 2 > len(texts))

    head = rows.parts[0].head
    texts = [name for name in head.column_names if cells.is_text(head[name])]
    return in_every_input(rows, [name for name in texts if mostly_images(cells.as_text(head[name]))])


def ids_are_images(rows: Rows, options: ReadOptions) -> bool:
    """Whether the ids name images, by the format, the column's name or the ids' endings."""
    if any(part.source.layout.known for part in rows.parts):
        return True
    return bool(
        set(in_every_input(rows, [options.id or ""]))
        & {*in_every_input(rows, USUAL_IDS + OTHER_IMAGE_IDS), *image_columns(rows)}
    )


def image_id(rows: Rows) -> str | None:
    """The column that names the image of each row."""
    images, usual = image_columns(rows), in_every_input(rows, USUAL_IDS)
    others = in_every_input(rows, OTHER_IMAGE_IDS)
    candidates = [name for name in (*usual, *others) if name in images] or images
    candidates = list(dict.fromkeys([*candidates, *usual])) or others
    if len(candidates) > 1 and not _same_partition(rows, candidates):
        finest, *_, coarsest = sorted(candidates, key=lambda name: -distinct_count(rows, name))
        raise UnclearInputError(
            f"Both {finest} and {coarsest} could name the items of {rows}.",
            {"id": finest, "group": coarsest},
            {"id": coarsest},
            {"id": finest},
        )
    return min(candidates, key=lambda name: name not in usual, default=None)


def distinct_count(rows: Rows, name: str) -> int:
    return len(rows.encoded(name)[0])


def _same_partition(rows: Rows, names: Sequence[str]) -> bool:
    """Whether the columns divide the rows in the same way."""
    first, *others = (rows.encoded(name)[1].astype(np.int64) + 1 for name in names)
    return all(
        len(np.unique(first << 32 | other)) == len(np.unique(first)) == len(np.unique(other)) for other in others
    )


def id_like(rows: Rows) -> list[str]:
    """Columns such as `id` and `plot_id`, the bare one first."""
    keys = {name: cells.header_key(name) for name in in_every_input(rows, rows.parts[0].plain)}
    like = [name for name, key in keys.items() if re.search(r"(^|_)id$", key) or re.search(r"[a-z]I[dD]$", name)]
    return sorted(
        (name for name in like if not _CLASS_CODE.fullmatch(keys[name])),
        key=lambda name: (keys[name] != "id", keys[name]),
    )


def unique_id(rows: Rows) -> str | None:
    """A column that names every row differently. It is safe to assume, since it only changes what items are called."""
    candidates = (*id_like(rows), *in_every_input(rows, ["name"]))
    return next((name for name in candidates if distinct_count(rows, name) == len(rows)), None)


def repeated_ids(rows: Rows, options: ReadOptions) -> list[str]:
    """Columns that may name the items, each of which would then have several rows. The finest comes first."""
    taken = in_every_input(
        rows, [options.label or "", options.within or "", options.feature_id or "", *options.balance]
    )
    sizes = {name: distinct_count(rows, name) for name in id_like(rows) if name not in taken}
    filled = {name: len(rows) - rows.text(name).null_count for name in sizes}
    return sorted((name for name in sizes if 1 < sizes[name] < filled[name]), key=lambda name: -sizes[name])


def label_options(rows: Rows) -> dict[str, Any]:
    """The `label` or `counts` option that the column names imply, if any."""
    if rows.has("class_counts"):
        return {"counts": cells.find_column(rows.columns, "class_counts")}
    usual = in_every_input(rows, USUAL_LABELS[:2]) or in_every_input(rows, USUAL_LABELS)[:1]
    if not usual:
        return next(filter(None, (_other_labels(rows, name) for name in (*USUAL_LABELS, *OTHER_LABELS))), {})
    if len(usual) > 1 and not _same_partition(rows, usual):
        raise UnclearInputError(
            f"Both {usual[0]} and {usual[1]} could be the class in {rows}.", *({"label": name} for name in usual)
        )
    numbers = cells.numbers_or_none(rows.text(usual[0]).unique())
    if numbers is not None and len(numbers) > 20 and not cells.are_whole(numbers):
        raise UnclearInputError(
            f"{usual[0]} in {rows} holds measurements, not classes.",
            {"label": "none", "value": usual[0]},
            {"label": usual[0]},
        )
    return {"label": usual[0]}


def _other_labels(rows: Rows, name: str) -> dict[str, Any]:
    """The option under which a column gives classes, if it does: singly, in lists or as counts."""
    if not all(part.find(name) for part in rows.parts):
        return {}
    first = rows.parts[0]
    name = str(first.find(name))
    schema = first.source.schema if isinstance(first.source, ParquetSource) else pa.schema([])
    kind = schema.field(name).type if name in schema.names else first.column(name).type  # masks are slow to read
    if pa.types.is_struct(kind) or pa.types.is_map(kind):
        amounts = [kind.item_type] if pa.types.is_map(kind) else [field.type for field in kind]
        return {"counts": name} if all(map(pa.types.is_integer, amounts)) else {}
    if not plain_columns(pa.schema({name: kind.value_type if labels.is_list(kind) else kind})):
        return {}
    if kind in (pa.string(), pa.large_string()):
        is_counts = pc.match_substring_regex(cells.as_text(first.column(name).unique()), _JSON_COUNTS)
        if pc.all(is_counts).as_py():
            return {"counts": name}
    classes = first.converted(name, partial(labels.classes_in, name))[1].drop_null()
    names = classes.unique()
    are_classes = 2 * pc.match_substring_regex(names, _NO_CLASS).true_count < len(names) <= max(20, len(classes) // 2)
    return {"label": name} if are_classes else {}


def count_glob(rows: Rows) -> str | None:
    """A glob for columns that are named like counts. It is only ever offered, never assumed."""
    head = rows.parts[0].head
    for prefix in ("count_", "n_", "num_"):
        names = [name for name in head.column_names if name.strip().lower().startswith(prefix)]
        numbers = [cells.numbers_or_none(head[name]) for name in names]
        if names and all(each is not None and cells.are_whole(each) for each in numbers):
            return f"{prefix}*"
    return None
