"""What the run says about how it read the input."""

from collections.abc import Sequence

from geomoat.geometry import Footprints
from geomoat.ingest.columns import USUAL_LABELS, count_glob, crop_note, is_none
from geomoat.ingest.items import Items
from geomoat.ingest.locations import PLACE_OPTIONS
from geomoat.ingest.objects import Objects
from geomoat.ingest.rows import Rows
from geomoat.model.diagnostics import counted, option, tell
from geomoat.model.stages import ReadOptions


def description(rows: Rows, items: Items, classes: int, footprints: Footprints | None, settings: ReadOptions) -> str:
    by_id = settings.id and not is_none(settings.id)
    what = f"{counted(len(items), 'item')} by {settings.id}" if by_id else "each an item"
    labelled = counted(classes, "class", "classes") if classes else "no classes"
    column = ", ".join(settings.counts) or settings.label
    if classes and column and column.strip().lower() not in (*USUAL_LABELS[:2], "none"):
        labelled += f" by {column}"
    where = "no locations" if footprints is None else _located(rows, footprints, settings)
    return f"{counted(len(rows), 'row')}, {what}, {labelled}, {where}"


def _located(rows: Rows, footprints: Footprints, settings: ReadOptions) -> str:
    columns = next(filter(None, (getattr(settings, name) for name in PLACE_OPTIONS)), None)
    if columns is None:
        return "located by their images or names"
    crs = f"the CRS of column {settings.crs}" if settings.crs and rows.has(settings.crs) else settings.crs or "degrees"
    unit = {"px": " in pixels", "": " on a plane", "m": f" in {crs}" if len(crs) < 50 else ""}[footprints.unit]
    return f"located by {'/'.join(columns) if isinstance(columns, tuple) else columns}{unit}"


def offer_counts(rows: Rows, settings: ReadOptions) -> None:
    """Told at once, since a run with nothing to measure may stop before its summary."""
    has_subject = settings.label or settings.counts or settings.value or settings.labels or settings.masks
    if not has_subject and settings.needs.subject != "unused" and (glob := count_glob(rows)):
        tell(f"Columns named {glob} look like counts of classes. To use them, add {option('counts', glob)}")


def notes(items: Items, objects: Sequence[Objects], footprints: Footprints | None, settings: ReadOptions) -> list[str]:
    found = [
        f"{each.unmatched:,} of the {len(each.rows):,} objects in {each.rows} belong to no item."
        for each in objects
        if each.unmatched
    ]
    if footprints is None and not (settings.group or settings.group_pattern) and settings.needs.separation:
        found += filter(None, [crop_note(items.ids)])
    if settings.frame and settings.xy and not settings.size and items.are_rows:
        found.append(f"The items are taken to be points. If they are tiles, which may overlap, give {option('size')}.")
    return found
