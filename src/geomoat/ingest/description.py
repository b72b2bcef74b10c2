"""What a run tells the user about how it read the input."""

from collections.abc import Iterator, Sequence

from geomoat.geometry import Footprints
from geomoat.ingest.columns import USUAL_LABELS, count_glob, has_variable, is_none
from geomoat.ingest.items import Items
from geomoat.ingest.locations import PLACE_OPTIONS
from geomoat.ingest.objects import MatchedObjects
from geomoat.ingest.rows import Rows
from geomoat.model.diagnostics import Diagnostic, counted, joined, option, tell
from geomoat.model.stages import ReadOptions


def describe(
    rows: Rows, items: Items, classes: int, footprints: Footprints | None, by_cameras: bool, options: ReadOptions
) -> str:
    """One line, as in '10,128 rows, 4,438 items by filename, 4 classes, no locations'."""
    by_id = options.id and not is_none(options.id)
    what = f"{counted(len(items), 'item')} by {options.id}" if by_id else "each an item"
    labelled = counted(classes, "class", "classes") if classes else "no classes"
    column = ", ".join(options.counts) or options.label
    if classes and column and column.strip().lower() not in (*USUAL_LABELS[:2], "none"):
        labelled += f" by {column}"
    if options.value and not classes:
        labelled = f"values of {joined(options.value)}"
    where = "no locations" if footprints is None else _describe_locations(rows, footprints, options)
    return f"{counted(len(rows), 'row')}, {what}, {labelled}, {'located by their cameras' if by_cameras else where}"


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


def notes(items: Items, objects: Sequence[MatchedObjects], options: ReadOptions) -> Iterator[Diagnostic]:
    """Notes on the input, for the summary and the report."""
    for each in objects:
        if each.unmatched:
            yield Diagnostic(
                "unmatched_objects",
                "No item holds {count:,} of the {total:,} objects in {file}.",
                count=each.unmatched,
                total=len(each.rows),
                file=str(each.rows),
            )
    if options.frame and options.xy and not options.size and items.are_rows:
        yield Diagnostic(
            "points_in_frames",
            "The items are taken to be points.",
            f"If they are tiles, which may overlap, give {option('size')}.",
        )
