"""Reasons to stop before a split that might leak, each with options that settle it."""

import math
import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from geomoat.errors import InputError, UnclearInputError, listing
from geomoat.formats import cells
from geomoat.formats.tile_ids import tile_bounds
from geomoat.reading import coordinates, guessing
from geomoat.reading.counts import PIXEL_BOX, matching
from geomoat.reading.items import Items, encode
from geomoat.reading.locations import row_footprints
from geomoat.reading.rows import Rows
from geomoat.settings import Settings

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


def refuse_unused_places(rows: Rows, items: Items, settings: Settings) -> None:
    """Stop if there are no locations although some columns look like them."""
    part = next((part for part in rows.parts if not part.source.layout.known), None)
    if part is None:
        return
    if shapes := coordinates.geometry_lookalikes(part):
        raise _unused(rows, items, settings, shapes, [_geometry_reading(rows, settings, shapes[0])])
    if tiles := _tile_column(rows):
        raise _unused(rows, items, settings, [tiles], [{"tile_id": tiles}])
    found = [
        names for names in coordinates.lookalikes(part) if all(each.find(name) for each in rows.parts for name in names)
    ]
    suspects = [names for names in found if not _are_pixels(rows, items, settings, names)]
    # Those that are the same in all the rows of an item are its own place. The others are only its objects'.
    suspects = [names for names in suspects if items.agree(rows.numbers(names[0]))] or suspects
    readings = [_reading(rows, items, settings, names) for names in suspects[:2]]
    grouped = guessing.shared(rows, settings.group)
    if suspects and not all(reading.get("frame", reading.get("group")) in grouped for reading in readings):
        raise _unused(rows, items, settings, list(suspects[0]), readings)


def _geometry_reading(rows: Rows, settings: Settings, name: str) -> Choice:
    try:
        row_footprints(rows, guessing.adopting(settings, {"geometry": name}))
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


def _are_pixels(rows: Rows, items: Items, settings: Settings, names: tuple[str, ...]) -> bool:
    """Whether the columns place objects within their image."""
    if coordinates.says_degrees(names[0]) or not _names_images(rows, settings):
        return False
    x, y = rows.numbers(names[0]), rows.numbers(names[1])
    size = np.abs(np.nan_to_num([x, y]))
    if size.max() > MOST_PIXELS:
        return False
    are_whole, vary = not (size % 1).any(), not (items.agree(x) and items.agree(y))
    if tuple(map(cells.header_key, names)) == PIXEL_BOX:
        return vary or are_whole or bool(settings.label)
    return vary and (
        are_whole or size.max() <= 1 or not coordinates.look_like_degrees(x, y) or np.nanmin(x) < 0.2 * np.nanmax(x) > 0
    )


def _names_images(rows: Rows, settings: Settings) -> bool:
    return bool(guessing.shared(rows, [*guessing.USUAL_IDS, *guessing.OTHER_IMAGE_IDS]) or guessing.image_columns(rows))


def _reading(rows: Rows, items: Items, settings: Settings, names: tuple[str, ...]) -> Choice:
    """The options under which these columns would be used."""
    choice: Choice = {"bbox" if len(names) == 4 else "xy": ",".join(names)}
    x, y = rows.numbers(names[0]), rows.numbers(names[1])
    if settings.crs or settings.frame:
        return choice
    if crs := coordinates.crs_column(rows.parts[0]):
        return choice | {"crs": crs}
    if coordinates.look_like_degrees(x, y) or (coordinates.says_degrees(names[0]) and coordinates.fit_degrees(x, y)):
        return choice
    scene = _scene_column(rows, items) if np.nanmax(np.abs([x, y])) <= MOST_PIXELS else None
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


def _tile_side(rows: Rows, settings: Settings) -> int | None:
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


def _unused(rows: Rows, items: Items, settings: Settings, names: list[str], readings: list[Choice]) -> InputError:
    repeated = guessing.repeated_ids(rows, settings)[:1] if _id_is_open(rows, settings) else []
    each_row = {"id": settings.id or "none"} if repeated else {}
    choices = [reading | each_row | _subject(rows, settings, reading) for reading in readings]
    choices += [readings[0] | {"id": name} | _subject(rows, settings, readings[0]) for name in repeated]
    cause = f"{listing(names)} in {rows} look like a place, and a split that ignored them could leak."
    if any(choice.get("crs") == "none" for choice in choices):
        cause += " If they have a CRS, give its code in place of 'none', as in --crs EPSG:32633."
    return UnclearInputError(cause, *choices, {"no_locations": True} | each_row)


def _subject(rows: Rows, settings: Settings, reading: Choice) -> Choice:
    """Something for the default buffer to measure, or else a buffer, so that the command does not stop again."""
    has_one = settings.label or settings.counts or settings.value or settings.labels or settings.masks
    if has_one or "buffer" in settings.given or settings.command not in ("split", "range"):
        return {}
    if glob := guessing.count_glob(rows):
        return {"counts": glob}
    if species := guessing.shared(rows, [name for name in rows.columns if re.search("(?i)species|class|label", name)]):
        return {"label": species[0]}
    if "xy" in reading or settings.command == "range":
        head, places = rows.parts[0].head, {name for names in coordinates.lookalikes(rows.parts[0]) for name in names}
        for name in guessing.shared(rows, (name for name in head.column_names if name not in places)):
            numbers = cells.numbers_or_none(head[name])
            if numbers is not None and np.nansum(numbers % 1):
                return {"value": name}
    return {"buffer": "0"} if settings.command == "split" else {}


def _id_is_open(rows: Rows, settings: Settings) -> bool:
    """Whether each row is an item only because nothing says otherwise."""
    said = {"id", "group", "group_pattern"} & settings.given.keys()
    return not said and not any(part.source.layout.known for part in rows.parts) and not _names_images(rows, settings)


def refuse_unused_groups(rows: Rows, items: Items, settings: Settings) -> None:
    """Without locations, nothing else would keep the rows of one plot or one scene together."""
    if _id_is_open(rows, settings) and (repeated := guessing.repeated_ids(rows, settings)):
        raise UnclearInputError(
            f"Several rows of {rows} have the same {repeated[0]}, so either it or each row could be the item.",
            {"id": repeated[0]},
            {"id": settings.id or "none"},
        )
