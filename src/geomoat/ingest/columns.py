"""What the columns mean where no flag says. A guess that could let a split leak is never made."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest import labels
from geomoat.ingest.items import encode
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.source import plain_columns
from geomoat.io.tables.parquet import ParquetSource
from geomoat.io.tree import IMAGE_SUFFIXES, split_of_folder
from geomoat.model.diagnostics import option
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


def is_none(option: str | None) -> bool:
    return option is not None and option.strip().lower() == "none"


def shared(rows: Rows, names: Iterable[str]) -> list[str]:
    """Those of the columns that every input has as text or numbers, as the first one spells them."""
    found = ([cells.find_column(part.plain, name) for part in rows.parts] for name in names)
    return list(dict.fromkeys(each[0] for each in found if each[0] and all(each)))


def image_columns(rows: Rows) -> list[str]:
    """The columns that hold the names of image files."""

    def mostly_images(texts: pa.Array) -> bool:
        return bool(pc.match_substring_regex(texts, IMAGE_FILE).true_count * 2 > len(texts))

    head = rows.parts[0].head
    return shared(
        rows,
        [name for name in head.column_names if cells.is_text(head[name]) and mostly_images(cells.as_text(head[name]))],
    )


def image_id(rows: Rows) -> str | None:
    """The column that names the image of each row."""
    images, usual = image_columns(rows), shared(rows, USUAL_IDS)
    others = shared(rows, OTHER_IMAGE_IDS)
    candidates = [name for name in (*usual, *others) if name in images] or images
    candidates = list(dict.fromkeys([*candidates, *usual])) or others
    if len(candidates) > 1 and not _alike(rows, candidates):
        finest, *_, coarsest = sorted(candidates, key=lambda name: -distinct(rows, name))
        raise UnclearInputError(
            f"Both {finest} and {coarsest} could name the items of {rows}.",
            {"id": finest, "group": coarsest},
            {"id": coarsest},
            {"id": finest},
        )
    return min(candidates, key=lambda name: name not in usual, default=None)


def distinct(rows: Rows, name: str) -> int:
    return len(encode(rows.text(name).drop_null())[0])


def _alike(rows: Rows, names: Sequence[str]) -> bool:
    """Whether the columns divide the rows in the same way."""
    first, *others = (encode(rows.text(name))[1].astype(np.int64) + 1 for name in names)
    return all(
        len(np.unique(first << 32 | other)) == len(np.unique(first)) == len(np.unique(other)) for other in others
    )


def id_like(rows: Rows) -> list[str]:
    """Columns such as `id` and `plot_id`, the bare one first."""
    keys = {name: cells.header_key(name) for name in shared(rows, rows.parts[0].plain)}
    like = [name for name, key in keys.items() if re.search(r"(^|_)id$", key) or re.search(r"[a-z]I[dD]$", name)]
    return sorted(
        (name for name in like if not _CLASS_CODE.fullmatch(keys[name])),
        key=lambda name: (keys[name] != "id", keys[name]),
    )


def unique_id(rows: Rows) -> str | None:
    """A column that gives every row its own name, which changes what the items are called and nothing else."""
    candidates = (*id_like(rows), *shared(rows, ["name"]))
    return next((name for name in candidates if distinct(rows, name) == len(rows)), None)


def repeated_ids(rows: Rows, settings: ReadOptions) -> list[str]:
    """Columns that may name the items, each of which would then have several rows. The finest comes first."""
    taken = shared(rows, [settings.label or "", settings.within or "", settings.feature_id or "", *settings.balance])
    sizes = {name: distinct(rows, name) for name in id_like(rows) if name not in taken}
    filled = {name: len(rows) - rows.text(name).null_count for name in sizes}
    return sorted((name for name in sizes if 1 < sizes[name] < filled[name]), key=lambda name: -sizes[name])


def label_options(rows: Rows) -> dict[str, Any]:
    if rows.has("class_counts"):
        return {"counts": cells.find_column(rows.columns, "class_counts")}
    usual = shared(rows, USUAL_LABELS[:2]) or shared(rows, USUAL_LABELS)[:1]
    if not usual:
        return next(filter(None, (_other_labels(rows, name) for name in (*USUAL_LABELS, *OTHER_LABELS))), {})
    if len(usual) > 1 and not _alike(rows, usual):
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
    kind = schema.field(name).type if name in schema.names else first.column(name).type  # masks are dear to read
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
        named = [
            cells.numbers_or_none(head[name]) for name in head.column_names if name.strip().lower().startswith(prefix)
        ]
        if named and all(numbers is not None and cells.are_whole(numbers) for numbers in named):
            return f"{prefix}*"
    return None


def crop_note(ids: pa.Array) -> str | None:
    """A warning where names such as scene7_0_512.png suggest that several items were cut from one."""
    pattern = r"^(.+?)(?:[_-](?:frame|crop|tile|patch|[xyrc])?_?\d+)+(?:\.\w+)?$"
    some = pa.concat_arrays([ids[:2000], ids[max(2000, len(ids) - 2000) :]])
    scenes = pc.extract_regex(some, pattern.replace("(.+?)", "(?P<scene>.+?)")).flatten()[0].drop_null()
    paths = (scene.split("/") for scene in scenes.unique().to_pylist())
    distinct = {tuple(part for part in path if not split_of_folder(part)) for path in paths}  # a split is no scene
    if len(scenes) * 2 <= len(some) or not 1 < len(distinct) <= len(scenes) // 2:
        return None
    return (
        f"Ids such as {some.filter(pc.match_substring_regex(some, pattern))[0].as_py()!r} look like crops or frames of "
        f"one scene, which may now be in several splits. To keep them together, add {option('group_pattern', pattern)}"
    )
