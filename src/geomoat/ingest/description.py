"""What a run tells the user about how it read the input."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.geometry import Footprints
from geomoat.ingest.columns import USUAL_LABELS, count_glob, has_variable, is_none
from geomoat.ingest.items import Items
from geomoat.ingest.locations import PLACE_OPTIONS
from geomoat.ingest.objects import MatchedObjects
from geomoat.ingest.rows import Rows
from geomoat.io.tree import split_of_folder
from geomoat.model.diagnostics import Diagnostic, counted, option, tell
from geomoat.model.stages import ReadOptions

_CROP_ID = r"^(.+?)(?:[_-](?:frame|crop|tile|patch|[xyrc])?_?\d+)+(?:\.\w+)?$"


def describe(rows: Rows, items: Items, classes: int, footprints: Footprints | None, options: ReadOptions) -> str:
    """One line, as in '10,128 rows, 4,438 items by filename, 4 classes, no locations'."""
    by_id = options.id and not is_none(options.id)
    what = f"{counted(len(items), 'item')} by {options.id}" if by_id else "each an item"
    labelled = counted(classes, "class", "classes") if classes else "no classes"
    column = ", ".join(options.counts) or options.label
    if classes and column and column.strip().lower() not in (*USUAL_LABELS[:2], "none"):
        labelled += f" by {column}"
    where = "no locations" if footprints is None else _describe_locations(rows, footprints, options)
    return f"{counted(len(rows), 'row')}, {what}, {labelled}, {where}"


def _describe_locations(rows: Rows, footprints: Footprints, options: ReadOptions) -> str:
    columns = next(filter(None, (getattr(options, name) for name in PLACE_OPTIONS)), None)
    if columns is None:
        return "located by their images or names"
    crs = f"the CRS of column {options.crs}" if options.crs and rows.has(options.crs) else options.crs or "degrees"
    unit = {"px": " in pixels", "": " on a plane", "m": f" in {crs}" if len(crs) < 50 else ""}[footprints.unit]
    return f"located by {'/'.join(columns) if isinstance(columns, tuple) else columns}{unit}"


def offer_counts(rows: Rows, options: ReadOptions) -> None:
    """Point out unused columns that look like counts. This is no note, as the run may stop before its summary."""
    if not has_variable(options) and options.needs.subject != "unused" and (glob := count_glob(rows)):
        tell(f"Columns named {glob} look like counts of classes. To use them, add {option('counts', glob)}")


def notes(
    items: Items, objects: Sequence[MatchedObjects], footprints: Footprints | None, options: ReadOptions
) -> Iterator[Diagnostic]:
    """Notes on the input, for the summary and the report."""
    for each in objects:
        if each.unmatched:
            yield Diagnostic(
                "unmatched_objects",
                "{count:,} of the {total:,} objects in {file} belong to no item.",
                count=each.unmatched,
                total=len(each.rows),
                file=str(each.rows),
            )
    is_grouped = options.group or options.group_pattern
    if footprints is None and not is_grouped and options.needs.separation and (example := _crop_id(items.ids)):
        yield Diagnostic(
            "ids_like_crops",
            "Ids such as {example!r} look like crops or frames of one scene, which may now be in several splits.",
            f"To keep them together, add {option('group_pattern', _CROP_ID)}",
            example=example,
        )
    if options.frame and options.xy and not options.size and items.are_rows:
        yield Diagnostic(
            "points_in_frames",
            "The items are taken to be points.",
            f"If they are tiles, which may overlap, give {option('size')}.",
        )


def _crop_id(ids: pa.Array) -> str | None:
    """An id such as scene7_0_512.png, if the ids suggest that several items were cut from each scene."""
    some = pa.concat_arrays([ids[:2000], ids[max(2000, len(ids) - 2000) :]])
    scenes = pc.extract_regex(some, _CROP_ID.replace("(.+?)", "(?P<scene>.+?)")).flatten()[0].drop_null()
    paths = (scene.split("/") for scene in scenes.unique().to_pylist())
    distinct = {tuple(part for part in path if not split_of_folder(part)) for path in paths}  # a split is no scene
    if len(scenes) * 2 <= len(some) or not 1 < len(distinct) <= len(scenes) // 2:
        return None
    return str(some.filter(pc.match_substring_regex(some, _CROP_ID))[0].as_py())
