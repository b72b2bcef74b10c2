"""Reasons to stop before a split that might leak, each with options that settle it."""

import math
import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from geomoat.ingest import columns as guessing
from geomoat.ingest import coordinates
from geomoat.ingest.counts import PIXEL_BOX, matching
from geomoat.ingest.items import Items, encode
from geomoat.ingest.locations import row_footprints
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.geometries import WKT
from geomoat.io.tile_ids import tile_bounds
from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.model.stages import ReadOptions

Choice = dict[str, Any]

MOST_PIXELS = 100_000
_SCENE = re.compile(r"scene|source|mosaic|ortho|raster|frame|image|img|file", re.IGNORECASE)


def refuse_missing_header(rows: Rows) -> None:
    """Its first row would be lost to the counts, and copied to the top of every split's file."""
    for part in rows.parts:
        if not part.source.layout.known:
            images = [name for name in part.source.columns if re.search(guessing.IMAGE_FILE, name.strip())]
            numbers = [name for name in part.source.columns if re.fullmatch(r"-?\d+[.,]\d{3,}", name.strip())]
            if images or (
                numbers and not guessing.shared(rows, guessing.USUAL_IDS) and not coordinates.lookalikes(part)
            ):
                raise InputError(
                    f"{part.source} starts with {listing(images or numbers, 2)}, which looks like data. "
                    "Add a header that names every column."
                )


def refuse_missing_frame(rows: Rows, items: Items, settings: ReadOptions) -> None:
    """Offsets within scenes, read as points on one plane, would let overlapping tiles part."""
    names = settings.xy or settings.bbox
    if names and not (settings.crs or settings.frame or coordinates.says_degrees(names[0])):
        reading = _reading(rows, items, settings, names)
        if scene := reading.get("frame", reading.get("group")):
            missing = {option: value for option, value in reading.items() if option not in ("xy", "bbox")}
            cause = f"{listing(names)} in {rows} look like pixels within each {scene}."
            raise UnclearInputError(cause, missing, {"crs": "none"})


def refuse_unused_places(rows: Rows, items: Items, settings: ReadOptions) -> None:
    """Stop if there are no locations although some columns look like them."""
    parts = [part for part in rows.parts if not part.source.layout.known]
    if not parts:
        return
    if shapes := coordinates.columns_like(parts[0], f"{coordinates.GEOJSON}|{WKT}"):
        raise _unused(rows, items, settings, shapes, [_geometry_reading(rows, settings, shapes[0])])
    if tiles := _tile_column(rows):
        raise _unused(rows, items, settings, [tiles], [{"tile_id": tiles}])
    if pairs := coordinates.columns_like(parts[0], coordinates.PAIR):
        cause = f"{pairs[0]} in {rows} looks like a place. Divide it into columns lon and lat, or split without it."
        raise UnclearInputError(cause, {"no_locations": True})
    found = list(dict.fromkeys(names for part in parts for names in coordinates.lookalikes(part)))
    suspects = [names for names in found if not _are_pixels(rows, items, settings, names)]
    for names in suspects:
        if len(guessing.shared(rows, names)) < len(names):
            cause = f"{listing(names)} look like a place, but only some inputs have them. Give all the same columns."
            raise UnclearInputError(cause, {"no_locations": True})
    # Those that are the same in all the rows of an item are its own place. The others are only its objects'.
    suspects = [names for names in suspects if items.agree(rows.numbers(names[0]))] or suspects
    readings = [_reading(rows, items, settings, names) for names in suspects[:2]]
    grouped = guessing.shared(rows, settings.group)
    if suspects and not all(reading.get("frame", reading.get("group")) in grouped for reading in readings):
        raise _unused(rows, items, settings, list(suspects[0]), readings)


def _geometry_reading(rows: Rows, settings: ReadOptions, name: str) -> Choice:
    try:
        row_footprints(rows, settings.adopting({"geometry": name}))
    except UnclearInputError as error:
        return {"geometry": name, **error.choices[0]}
    return {"geometry": name}


def _tile_column(rows: Rows) -> str | None:
    for name in guessing.shared(rows, ["tile_id", "tile", "quadkey"]):
        texts = rows.text(name)
        try:
            if pc.min(pc.binary_length(texts)).as_py() >= 8 and tile_bounds(texts) is not None:
                return name
        except (InputError, TypeError):
            continue
    return None


def _are_pixels(rows: Rows, items: Items, settings: ReadOptions, names: tuple[str, ...]) -> bool:
    """Whether the columns place objects within their image."""
    has_own_id = "id" in settings.given and not guessing.is_none(settings.id)
    if coordinates.says_degrees(names[0]) or not (has_own_id or _names_images(rows)):
        return False
    x, y = (rows.numbers(name, optional=True) for name in names[:2])
    if any((np.abs(axis) > MOST_PIXELS).any() for axis in (x, y)):
        return False
    boxes_in_images = tuple(map(cells.header_key, names)) == PIXEL_BOX and _names_images(rows)
    if boxes_in_images and settings.label:
        return True
    x, y = np.nan_to_num([x, y])
    # Objects scatter over their image about as widely as over all images. Places on the ground lie near their item.
    scatter = all(np.var(axis - items.mean(axis)[items.of_row]) > 0.1 * np.var(axis) for axis in (x, y))
    are_shares = bool(np.min([x, y]) >= 0 and np.max([x, y]) <= 1)
    if tuple(map(cells.header_key, names)) == PIXEL_BOX:
        return scatter or (boxes_in_images and not coordinates.look_like_degrees(x, y))
    return scatter and (are_shares or not coordinates.look_like_degrees(x, y))


def _names_images(rows: Rows) -> bool:
    return bool(guessing.shared(rows, [*guessing.USUAL_IDS, *guessing.OTHER_IMAGE_IDS]) or guessing.image_columns(rows))


def _reading(rows: Rows, items: Items, settings: ReadOptions, names: tuple[str, ...]) -> Choice:
    """The options under which these columns would be used."""
    choice: Choice = {"bbox" if len(names) == 4 else "xy": ",".join(names)}
    x, y = rows.numbers(names[0]), rows.numbers(names[1])
    if settings.crs or settings.frame:
        return choice
    if crs := coordinates.crs_column(rows.parts[0]):
        return choice | {"crs": crs}
    if coordinates.look_like_degrees(x, y) or (coordinates.says_degrees(names[0]) and coordinates.fit_degrees(x, y)):
        return choice
    scene = _scene_column(rows, items) if not (np.abs([x, y]) > MOST_PIXELS).any() else None
    if scene is None:
        return choice | {"crs": "none"}
    if len(names) == 4 or settings.size:
        return choice | {"frame": scene}
    side = _tile_side(rows, settings)
    return choice | {"frame": scene, "size": f"{side}px"} if side else {"group": scene, "no_locations": True}


def _scene_column(rows: Rows, items: Items) -> str | None:
    for name in guessing.shared(rows, filter(_SCENE.search, rows.columns)):
        scenes, codes = encode(rows.text(name))
        if 1 < len(scenes) < len(items) and codes.min() >= 0 and items.agree(codes):
            return name
    return None


def _tile_side(rows: Rows, settings: ReadOptions) -> int | None:
    """The width of square tiles, where their pixel counts all add up to the same square."""
    glob = settings.counts[0] if settings.counts else guessing.count_glob(rows)
    head = rows.parts[0].head
    counts = (
        [cells.numbers_or_none(head[name]) for name in matching(rows, glob) if name in head.column_names]
        if glob
        else []
    )
    totals = np.unique(np.nansum([column for column in counts if column is not None], axis=0))
    side = math.isqrt(int(max(0, totals[0])))
    return side if len(totals) == 1 and side > 1 and side * side == totals[0] else None


def _unused(rows: Rows, items: Items, settings: ReadOptions, names: list[str], readings: list[Choice]) -> InputError:
    is_open = _id_is_open(rows, settings)
    repeated = guessing.repeated_ids(rows, settings)[:1] if is_open else []
    each_row = {"id": settings.id or "none"} if repeated else {}
    choices = [reading | each_row | _subject(rows, settings, reading) for reading in readings]
    choices += [readings[0] | {"id": name} | _subject(rows, settings, readings[0]) for name in repeated]
    if is_open and tuple(map(cells.header_key, names)) == PIXEL_BOX:
        choices[:0] = [{"id": name} for name in (repeated or _repeated_texts(rows, settings))[:1]]
    cause = f"{listing(names)} in {rows} look like a place, and a split that ignored them could leak."
    if any(choice.get("crs") == "none" for choice in choices):
        cause += f" If they have a CRS, give its code in place of 'none', as in {option('crs', 'EPSG:32633')}."
    return UnclearInputError(cause, *choices, {"no_locations": True} | each_row)


def _repeated_texts(rows: Rows, settings: ReadOptions) -> list[str]:
    """The columns that could name the image of each box, the finest first."""
    head = rows.parts[0].head
    texts = [name for name in guessing.shared(rows, head.column_names) if cells.numbers_or_none(head[name]) is None]
    sizes = {name: guessing.distinct(rows, name) for name in texts if name != settings.label}
    return sorted((name for name in sizes if 1 < sizes[name] < len(rows)), key=lambda name: -sizes[name])


def _subject(rows: Rows, settings: ReadOptions, reading: Choice) -> Choice:
    """Something for the default buffer to measure, or else a buffer, so that the command does not stop again."""
    has_one = settings.label or settings.counts or settings.value or settings.labels or settings.masks
    if has_one or settings.needs.subject == "unused":
        return {}
    if glob := guessing.count_glob(rows):
        return {"counts": glob}
    if settings.needs.subject == "optional":
        return {}
    if species := guessing.shared(rows, [name for name in rows.columns if re.search("(?i)species|class|label", name)]):
        return {"label": species[0]}
    if "xy" in reading or settings.needs.subject == "required":
        head, places = rows.parts[0].head, {name for names in coordinates.lookalikes(rows.parts[0]) for name in names}
        for name in guessing.shared(rows, (name for name in head.column_names if name not in places)):
            numbers = cells.numbers_or_none(head[name])
            if numbers is not None and not cells.are_whole(numbers):
                return {"value": name}
    return {"buffer": "0"} if settings.needs.subject == "or_buffer" else {}


def _id_is_open(rows: Rows, settings: ReadOptions) -> bool:
    """Whether each row is an item only because nothing says otherwise."""
    said = {"id", "group", "group_pattern"} & settings.given
    return not said and not any(part.source.layout.known for part in rows.parts) and not _names_images(rows)


def refuse_unused_groups(rows: Rows, settings: ReadOptions) -> None:
    """Without locations, nothing else would keep the rows of one plot or one scene together."""
    if _id_is_open(rows, settings) and (repeated := guessing.repeated_ids(rows, settings)):
        raise UnclearInputError(
            f"Several rows of {rows} have the same {repeated[0]}, so either it or each row could be the item.",
            {"id": repeated[0]},
            {"id": settings.id or "none"},
        )
