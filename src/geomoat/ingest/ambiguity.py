"""Checks that stop a run whose input is ambiguous in a way that could leak, and the options to suggest instead."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.geometry.variogram import FEWEST_PLACES
from geomoat.ingest import columns, coordinates, response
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
"""Options that settle an ambiguity, for `UnclearInputError`."""

MOST_PIXELS = 100_000
MOST_OFFERED = 3
LARGEST_GROUP = 0.2
"""A group with more than this share of the rows does not fit in one of five folds."""
_SCENE = re.compile(r"scene|source|mosaic|ortho|raster|frame|image|img|file", re.IGNORECASE)


def refuse_missing_header(rows: Rows) -> None:
    """Stop if a table's header looks like data, which would go uncounted and be copied into every split's file."""
    for part in rows.parts:
        if not part.source.layout.known:
            images = [name for name in part.source.columns if re.search(columns.IMAGE_FILE, name.strip())]
            numbers = [name for name in part.source.columns if re.fullmatch(r"-?\d+[.,]\d{3,}", name.strip())]
            if numbers and (columns.in_every_input(rows, columns.USUAL_IDS) or coordinates.candidate_columns(part)):
                numbers = []  # beside the usual names, these are headers such as wavelengths
            if images or numbers:
                raise InputError(
                    f"{part.source} starts with {listing(images or numbers, 2)}, which looks like data. "
                    "Add a header that names every column."
                )


def refuse_missing_frame(rows: Rows, items: Items, options: ReadOptions) -> None:
    """Stop if the coordinates look like pixels within scenes. Read on one plane, they would hide overlaps."""
    names = options.xy or options.bbox
    if names and not (options.crs or options.frame or coordinates.named_as_degrees(names[0])):
        reading = _coordinate_choice(rows, items, options, names)
        if scene := reading.get("frame", reading.get("group")):
            missing = {name: value for name, value in reading.items() if name not in ("xy", "bbox")}
            cause = f"{listing(names)} in {rows} look like pixels within each {scene}."
            raise UnclearInputError(cause, missing, {"crs": "none"})


def refuse_unused_locations(rows: Rows, items: Items, options: ReadOptions) -> None:
    """Stop if there are no locations although some columns look like them."""
    parts = [part for part in rows.parts if not part.source.layout.known]
    if not parts or options.independent:
        return
    if shapes := coordinates.columns_like(parts[0], f"{coordinates.GEOJSON}|{WKT}"):
        raise _unused_locations_error(rows, items, options, shapes, [_geometry_choice(rows, options, shapes[0])])
    if tiles := _tile_column(rows):
        raise _unused_locations_error(rows, items, options, [tiles], [{"tile_id": tiles}])
    if pairs := coordinates.columns_like(parts[0], coordinates.PAIR):
        cause = f"{pairs[0]} in {rows} looks like a place. Divide it into columns lon and lat, or split without it."
        raise UnclearInputError(cause, {"no_locations": True})
    found = list(dict.fromkeys(names for part in parts for names in coordinates.candidate_columns(part)))
    if not found and options.needs.scenes:
        found = coordinates.pairs_by_value(parts[0])
        found = [
            names
            for names in found
            if not columns.in_every_input(rows, set(names) & {*options.value, *options.balance})
        ]
    candidates = [names for names in found if not _are_pixels(rows, items, options, names)]
    for names in candidates:
        if len(columns.in_every_input(rows, names)) < len(names):
            cause = f"{listing(names)} look like a place, but only some inputs have them. Give all the same columns."
            raise UnclearInputError(cause, {"no_locations": True})
    # Coordinates that are equal in all the rows of an item locate the item. Others locate only its objects.
    candidates = [names for names in candidates if items.agree(rows.numbers(names[0]))] or candidates
    readings = [_coordinate_choice(rows, items, options, names) for names in candidates[:2]]
    grouped = columns.in_every_input(rows, options.group)
    if candidates and not all(reading.get("frame", reading.get("group")) in grouped for reading in readings):
        raise _unused_locations_error(rows, items, options, list(candidates[0]), readings)


def _geometry_choice(rows: Rows, options: ReadOptions, name: str) -> Choice:
    """The options under which a column of geometries would be used, with a CRS if it needs one."""
    try:
        row_footprints(rows, options.adopting({"geometry": name}))
    except UnclearInputError as error:
        return {"geometry": name, **error.choices[0]}
    return {"geometry": name}


def _tile_column(rows: Rows) -> str | None:
    """The column that holds XYZ tile ids or quadkeys, if there is one."""
    for name in columns.in_every_input(rows, ["tile_id", "tile", "quadkey"]):
        texts = rows.text(name)
        try:
            if pc.min(pc.binary_length(texts)).as_py() >= 8 and tile_bounds(texts) is not None:
                return name
        except (InputError, TypeError):
            continue
    return None


def _are_pixels(rows: Rows, items: Items, options: ReadOptions, names: tuple[str, ...]) -> bool:
    """Whether the columns locate objects within their image, rather than on the ground."""
    has_own_id = "id" in options.given and not columns.is_none(options.id)
    if coordinates.named_as_degrees(names[0]) or not (has_own_id or _names_images(rows)):
        return False
    x, y = (rows.numbers(name, optional=True) for name in names[:2])
    if any((np.abs(axis) > MOST_PIXELS).any() for axis in (x, y)):
        return False
    boxes_in_images = _is_pixel_box(names) and _names_images(rows)
    if boxes_in_images and options.label:
        return True
    x, y = np.nan_to_num([x, y])
    # Objects scatter over their image about as widely as over all images. Places on the ground lie near their item.
    scatter = all(np.var(axis - items.mean(axis)[items.of_row]) > 0.1 * np.var(axis) for axis in (x, y))
    are_shares = bool(np.min([x, y]) >= 0 and np.max([x, y]) <= 1)
    if _is_pixel_box(names):
        return scatter or (boxes_in_images and not coordinates.look_like_degrees(x, y))
    return scatter and (are_shares or not coordinates.look_like_degrees(x, y))


def _is_pixel_box(names: Sequence[str]) -> bool:
    return tuple(map(cells.header_key, names)) == PIXEL_BOX


def _names_images(rows: Rows) -> bool:
    return bool(
        columns.in_every_input(rows, [*columns.USUAL_IDS, *columns.OTHER_IMAGE_IDS]) or columns.image_columns(rows)
    )


def _coordinate_choice(rows: Rows, items: Items, options: ReadOptions, names: tuple[str, ...]) -> Choice:
    """The options under which these columns would be used as points or boxes."""
    choice: Choice = {"bbox" if len(names) == 4 else "xy": ",".join(names)}
    x, y = rows.numbers(names[0]), rows.numbers(names[1])
    if options.crs or options.frame:
        return choice
    if crs := coordinates.crs_column(rows.parts[0]):
        return choice | {"crs": crs}
    if coordinates.look_like_degrees(x, y) or (
        coordinates.named_as_degrees(names[0]) and coordinates.fit_degrees(x, y)
    ):
        return choice
    scene = _scene_column(rows, items) if not (np.abs([x, y]) > MOST_PIXELS).any() else None
    if scene is None:
        return choice | {"crs": "none"}
    if len(names) == 4 or options.size:
        return choice | {"frame": scene}
    side = _tile_side(rows, options)
    return choice | {"frame": scene, "size": f"{side}px"} if side else {"group": scene, "no_locations": True}


def _scene_column(rows: Rows, items: Items) -> str | None:
    """The column that names the scene that each item was cut from, if there is one."""
    for name in columns.in_every_input(rows, filter(_SCENE.search, rows.columns)):
        scenes, codes = encode(rows.text(name))
        if 1 < len(scenes) < len(items) and codes.min() >= 0 and items.agree(codes):
            return name
    return None


def _tile_side(rows: Rows, options: ReadOptions) -> int | None:
    """The width of square tiles, where their pixel counts all add up to the same square."""
    glob = options.counts[0] if options.counts else columns.count_glob(rows)
    if not glob:
        return None
    head = rows.parts[0].head
    counts = [cells.numbers_or_none(head[name]) for name in matching(rows, glob) if name in head.column_names]
    totals = np.unique(np.nansum([column for column in counts if column is not None], axis=0))
    side = math.isqrt(int(max(0, totals[0])))
    return side if len(totals) == 1 and side > 1 and side * side == totals[0] else None


def _unused_locations_error(
    rows: Rows, items: Items, options: ReadOptions, names: list[str], readings: list[Choice]
) -> InputError:
    """The error for columns that look like locations, with each of `readings` completed so that it runs."""
    unspecified = _id_is_unspecified(rows, options)
    repeated = columns.repeated_ids(rows, options)[:1] if unspecified else []
    each_row = {"id": options.id or "none"} if repeated else {}
    variables = [_variable_choices(rows, options, reading) for reading in readings]
    choices = [reading | each_row | each for reading, own in zip(readings, variables, strict=True) for each in own]
    plots = [name for name in repeated if _makes_small_groups(rows, name) and "group" not in readings[0]]
    choices[:0] = [choices[0] | {"group": name} for name in plots]
    choices += [readings[0] | {"id": name} | variables[0][0] for name in repeated]
    if unspecified and _is_pixel_box(names):
        choices[:0] = [{"id": name} for name in (repeated or _repeated_texts(rows, options))[:1]]
    cause = f"{listing(names)} in {rows} look like a place, and a split that ignored them could leak."
    for name in repeated:
        grouping = f"{option('group')} keeps them in one split, " * bool(plots)
        cause += f" Several rows have the same {name}: {grouping}{option('id', name)} makes them one item, "
        cause += f"and {option('id', 'none')}{' alone' * bool(plots)} lets them part."
    if any(choice.get("crs") == "none" for choice in choices):
        cause += f" If they have a CRS, give its code in place of 'none', as in {option('crs', 'EPSG:32633')}."
    if "buffer" in variables[0][0]:
        cause += " The buffer here is only an example."
    if variables[0][0].keys() == {"buffer"} or len(variables[0]) > 1:
        cause += f" {response.ask_for_response(response.measurements(*_columns_beside(rows, readings[0])))}"
    return UnclearInputError(cause, *choices, {"no_locations": True} | each_row)


def _makes_small_groups(rows: Rows, name: str) -> bool:
    codes = rows.encoded(name)[1]
    return bool(np.bincount(codes[codes >= 0]).max() <= LARGEST_GROUP * len(rows))


def _repeated_texts(rows: Rows, options: ReadOptions) -> list[str]:
    """The columns that could name the image of each box, the finest first."""
    head = rows.parts[0].head
    texts = [
        name for name in columns.in_every_input(rows, head.column_names) if cells.numbers_or_none(head[name]) is None
    ]
    sizes = {name: columns.distinct_count(rows, name) for name in texts if name != options.label}
    return sorted((name for name in sizes if 1 < sizes[name] < len(rows)), key=lambda name: -sizes[name])


def _variable_choices(rows: Rows, options: ReadOptions, reading: Choice) -> list[Choice]:
    """Options that give the automatic buffer a variable, or else set a buffer, so that the run does not stop again.

    A column is offered as what the model predicts only if its name says so. A range can be measured on any.
    """
    subject = options.needs.subject
    if columns.has_variable(options) or options.sample or subject == "unused":
        return [{}]
    if glob := columns.count_glob(rows):
        return [{"counts": glob}]
    if subject == "optional":
        return [{}]
    head, used = _columns_beside(rows, reading)
    species = [name for name in head.column_names if re.search("(?i)species|class|label", name)]
    named = response.named_response(head, used) or ({"label": species[0]} if species else {})
    if subject == "required":
        others = response.measurements(head, used)[:MOST_OFFERED]
        return [named] if named or not others else [{"value": name} for name in others]
    if "no_locations" in reading or (named and len(rows) >= FEWEST_PLACES):
        return [named]
    return [named | _example_buffer(rows, options, reading)]


def _columns_beside(rows: Rows, reading: Choice) -> tuple[pa.Table, set[str]]:
    """The first rows of the columns that every input has, and the names of those that locate the items."""
    part = rows.parts[0]
    used = {name for names in coordinates.candidate_columns(part) for name in names}
    used |= {name for value in reading.values() for name in str(value).split(",")}
    return part.head.select(columns.in_every_input(rows, part.head.column_names)), used


def _example_buffer(rows: Rows, options: ReadOptions, reading: Choice) -> Choice:
    """A buffer of a hundredth of the data's width, or none if the reading leaves another question open."""
    try:
        placed = row_footprints(rows, options.adopting(reading))
    except InputError:
        return {}
    return {"buffer": placed[0].as_option(float(f"{placed[0].extent / 100:.1g}"))} if placed else {}


def _id_is_unspecified(rows: Rows, options: ReadOptions) -> bool:
    """Whether each row is an item only because no option, format or column says otherwise."""
    given = {"id", "group", "group_pattern"} & options.given
    return not given and not any(part.source.layout.known for part in rows.parts) and not _names_images(rows)


def refuse_unused_groups(rows: Rows, options: ReadOptions) -> None:
    """Stop if an id-like column repeats. Without locations, nothing else keeps the rows of one plot together."""
    if _id_is_unspecified(rows, options) and (repeated := columns.repeated_ids(rows, options)):
        raise UnclearInputError(
            f"Several rows of {rows} have the same {repeated[0]}, so either it or each row could be the item.",
            {"id": repeated[0]},
            {"id": options.id or "none"},
        )
