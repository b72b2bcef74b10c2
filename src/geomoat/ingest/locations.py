"""Read and check the footprint of each row, from columns of coordinates, geometries or tile ids.

Throughout, `sides` is a list of arrays with a value per row: x and y, or west, south, east and north.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from geomoat.compute.workers import on_threads
from geomoat.geometry import FootprintError, Footprints
from geomoat.geometry.earth import LON_LAT, in_degrees, is_local
from geomoat.ingest import coordinates, placeholders, spelling
from geomoat.ingest.columns import is_none
from geomoat.ingest.coordinates import crs_code
from geomoat.ingest.items import encode
from geomoat.ingest.rows import Part, Rows
from geomoat.io import cells
from geomoat.io.cells import CellError, Column
from geomoat.io.geometries import read_geometries
from geomoat.io.tile_ids import tile_bounds
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.model.stages import ReadOptions

MOST_CONDITIONS = 20
PLACE_OPTIONS = ("xy", "bbox", "geometry", "tile_id")


def place_options(part: Part, options: ReadOptions) -> dict[str, Any]:
    """The location options that a part's format or column names add to those that the user gave."""
    given = [name for name in (*PLACE_OPTIONS, "images") if getattr(options, name)]
    if len(given) > 1:
        raise InputError(f"{option(given[0])} and {option(given[1])} both say where the items are. Give one.")
    layout = part.source.layout
    own = {name: layout.options[name] for name in (*PLACE_OPTIONS, "crs", "frame", "size") if name in layout.options}
    if given and not (options.geometry and part.find(options.geometry) == own.get("geometry")):
        own = {}
    elif not own.keys() & PLACE_OPTIONS and not layout.known:
        # A second file only inherits the CRS, and its boxes may be pixels.
        own |= coordinates.usual_place(part, options.crs if "crs" in options.given else None)
    lacks_crs = not (options.frame or layout.known or "crs" in own)
    if (given or own) and lacks_crs and (crs := coordinates.crs_column(part)):
        own["crs"] = crs
    if options.frame:
        own.pop("crs", None)
    return {name: value for name, value in own.items() if not getattr(options, name)}


def row_footprints(rows: Rows, options: ReadOptions, order: Ints | None = None) -> tuple[Footprints, Ints] | None:
    """The footprints of the rows that have one, and the numbers of those rows. None if no input has locations.

    A single input's rows come in the `order` asked for, which saves a copy of all the footprints.
    """
    chosen = [options.adopting(place_options(part, options)) for part in rows.parts]
    located = [any(getattr(each, name) for name in PLACE_OPTIONS) for each in chosen]
    if not any(located):
        return None
    if not all(located):
        raise InputError(
            f"{rows.parts[located.index(False)].source} has no locations, but the other inputs do. "
            f"Give it the same columns, or pass {option('no_locations', True)}."
        )
    frames = rows.divided(_frame_codes(rows, chosen[0].frame)) if chosen[0].frame else [None] * len(chosen)
    pieces, numbers, start = [], [], 0
    for part, own, codes in zip(rows.parts, chosen, frames, strict=True):
        for footprints, found in _footprints(part, own, codes, order if len(chosen) == 1 else None):
            pieces.append(footprints)
            numbers.append(found + start)
        start += len(part)
    if not pieces:
        raise InputError(f"No row of {rows} has a location. Fill them in, or pass {option('no_locations', True)}.")
    if len({piece.unit for piece in pieces}) > 1:
        raise InputError(
            f"Some inputs have a CRS and others have none. Save each with its CRS, or give {option('crs')}."
        )
    return (pieces[0], numbers[0]) if len(pieces) == 1 else (Footprints.concatenate(pieces), np.concatenate(numbers))


def _frame_codes(rows: Rows, column: str) -> Ints:
    codes = spelling.encode_keys([rows.text(column)], spelling.same_group, None)[1]
    if codes.min() < 0:
        raise InputError(f"{rows.place(int(codes.argmin()))} has no {column}. Every row needs its frame.")
    return codes


def _footprints(
    part: Part, options: ReadOptions, frames: Ints | None, order: Ints | None
) -> list[tuple[Footprints, Ints]]:
    """The footprints of a part's located rows and the numbers of those rows, in a piece for each CRS."""
    if options.tile_id:
        options = options.adopting({"crs": LON_LAT})
    sides, shapes = _read_sides(part, options)
    present = _located_rows(part, options, sides)
    groups = _by_crs(part, options, sides, present)
    pieces = []
    for crs, flags in groups:
        found = np.flatnonzero(flags) if order is None else order[flags[order]]
        taken = slice(None) if order is None and len(found) == len(flags) else found
        # With one CRS, each column is let go as soon as it is copied.
        some = [sides.pop(0)[taken] for _ in range(len(sides))] if len(groups) == 1 else [side[found] for side in sides]
        codes = None if frames is None else frames[found]
        if not options.tile_id:
            _refuse_placeholders(part, options, crs, some, found)
        _check_coordinates(part, options, crs, some, found)
        pa.default_memory_pool().release_unused()
        try:
            pieces.append((_from_sides(some, None if shapes is None else shapes[found], crs, codes, options), found))
        except FootprintError as error:
            raise InputError(f"{part.place(int(found[error.index]))}: the footprint {error.fault}") from error
        except InputError as error:
            raise error.at(part.source) from error
    return pieces


def _located_rows(part: Part, options: ReadOptions, sides: list[Floats]) -> Flags:
    """Which rows have a location. A row with only some of its coordinates is an error."""
    known = sum(np.isfinite(side).view(np.uint8) for side in sides)
    present, absent = np.equal(known, len(sides)), np.equal(known, 0)
    if not (present | absent).all():
        raise InputError(
            f"{part.place(int((present | absent).argmin()))} has only some of {listing(_location_columns(options))}. "
            f"Fill them in, or leave the row out with {option('where')}."
        )
    return np.asarray(present)


def _from_sides(
    sides: list[Floats], shapes: Any, crs: str | None, frames: Ints | None, options: ReadOptions
) -> Footprints:
    if len(sides) == 2:
        size = 0.0
        if options.size:
            first_frame = None if frames is None else frames[:1]
            size = Footprints.from_points(sides[0][:1], sides[1][:1], crs, frames=first_frame).measure(options.size)
        return Footprints.from_points(sides[0], sides[1], crs, size, frames)
    if options.size:
        raise InputError(f"{option('size')} is for points, and these items have outlines. Leave it out.")
    if shapes is None:
        return Footprints.from_boxes(sides[0], sides[1], sides[2], sides[3], crs, frames)
    return Footprints.from_geometries(shapes, crs, frames)


def _read_sides(part: Part, options: ReadOptions) -> tuple[list[Floats], Any]:
    """The sides of each row, NaN where it has none, and the geometries if they are not all points."""
    if options.geometry:
        import shapely

        shapes = part.converted(options.geometry, read_geometries)
        bounds = list(shapely.bounds(shapes).T)
        return (bounds[:2], None) if (shapely.get_type_id(shapes) <= 0).all() else (bounds, shapes)
    if options.tile_id:
        return part.converted(options.tile_id, _tile_sides), None
    sides = on_threads(part.numbers, options.xy or options.bbox or ())
    if options.bbox and (unknown := np.logical_and.reduce([side == 0 for side in sides])).any():
        # HOT writes four zeros where only the tile's id says where it is.
        tiles = tile_bounds(part.converted("tile_id", cells.as_text).filter(unknown)) if part.find("tile_id") else None
        sides = [side.copy() for side in sides]
        for side, known in zip(sides, tiles or np.full((4, 1), np.nan), strict=True):
            side[unknown] = known
    return sides, None


def _tile_sides(column: Column) -> list[Floats]:
    texts = cells.as_text(column)
    if (bounds := tile_bounds(texts)) is not None:
        return list(bounds)
    good, bad = 0, len(texts)
    while bad - good > 1:  # the first row at which they stop being tile ids
        middle = (good + bad) // 2
        good, bad = (good, middle) if tile_bounds(texts[:middle]) is None else (middle, bad)
    raise CellError(good, f"{texts[good].as_py()!r} is not a tile such as 20/485763/499546, OAM-x-y-z or a quadkey")


def _by_crs(part: Part, options: ReadOptions, sides: list[Floats], present: Flags) -> list[tuple[str | None, Flags]]:
    """Each CRS in use, None for a plane or pixels, with the rows that are in it."""
    if not present.any():
        return []
    if options.frame and options.crs and not is_none(options.crs):
        raise InputError(
            f"{option('frame')} is for pixels, which have no CRS. Give {option('frame')} or {option('crs')}, not both."
        )
    if options.frame or is_none(options.crs):
        return [(None, present)]
    if options.crs is None:
        return [(_implied_crs(part, options, sides), present)]
    if not part.find(options.crs):
        return [(crs_code(options.crs), present)]
    known, codes = encode(part.converted(options.crs, cells.as_names))
    if (codes[present] < 0).any():
        raise InputError(f"{part.place(int((present & (codes < 0)).argmax()))} has no {options.crs}. Fill in its CRS.")
    return [(crs_code(known[code].as_py()), present & (codes == code)) for code in np.unique(codes[present])]


def _location_columns(options: ReadOptions) -> tuple[str, ...]:
    return options.xy or options.bbox or (options.geometry or options.tile_id or "",)


def _implied_crs(part: Part, options: ReadOptions, sides: list[Floats]) -> str:
    """Longitude and latitude if the names or the numbers suggest them. Otherwise the user must give the CRS."""
    names = _location_columns(options)
    if coordinates.named_as_degrees(names[0]) or coordinates.look_like_degrees(sides[0], sides[1]):
        return LON_LAT
    degrees = [{"crs": LON_LAT}] if coordinates.fit_degrees(sides[0], sides[1]) else []
    raise UnclearInputError(
        f"Nothing says what {listing(names)} in {part.source} are measured in. Give their CRS, as in "
        f"{option('crs', 'EPSG:32633')}, or {option('frame', 'COL')} for pixels, or 'none' for a plane.",
        {"crs": "none"},
        *degrees,
    )


def _refuse_placeholders(part: Part, options: ReadOptions, crs: str | None, sides: list[Floats], rows: Ints) -> None:
    """Stop at coordinates such as 0, 0 or -9999, and suggest a condition that leaves their rows out."""
    on_earth = crs is not None and not is_local(crs)
    space = placeholders.CoordinateSpace(on_earth, crs is not None and in_degrees(crs), bool(options.frame))
    found = np.flatnonzero(placeholders.placeholder_rows(sides, space))
    if not len(found):
        return
    found = found[np.argsort(rows[found])]
    values = np.column_stack([side[found] for side in sides])
    cause = (
        f"{part.place(int(rows[found[0]]))}: {', '.join(f'{value:.10g}' for value in values[0])} in "
        f"{listing(_location_columns(options))} looks like a placeholder for a missing location "
        f"(such rows: {len(found):,}), and what has no location cannot be kept apart from the rest. "
        "Fill it in, or leave the row out. If the place is real, move it by a centimetre."
    )
    if not options.is_second_file and (condition := _condition_excluding(part, options, values, rows[found])):
        raise UnclearInputError(cause, {"where": f"({options.where}) AND {condition}" if options.where else condition})
    raise InputError(cause)


def _condition_excluding(part: Part, options: ReadOptions, values: Floats, rows: Ints) -> str | None:
    """A short SQL condition that these rows fail: by their placeholders, or else by their ids."""

    def quoted(name: str, mark: str = '"') -> str:
        return mark + name.strip().replace(mark, 2 * mark) + mark

    names = [part.find(name) for name in _location_columns(options)]
    is_usual = np.isin(values, placeholders.USUAL)
    if not options.geometry and is_usual.any(axis=1).all() and set(names) <= set(part.plain):
        patterns = np.unique(np.where(is_usual, values, np.inf), axis=0)[:MOST_CONDITIONS].tolist()
        tests = (
            [f"{quoted(str(name))} = {value:.17g}" for name, value in zip(names, each, strict=True) if value < np.inf]
            for each in patterns
        )
        return " AND ".join(f"NOT ({' AND '.join(each)})" for each in tests)
    column = cells.find_column(part.plain, options.id or "")
    if column is None or len(rows) > MOST_CONDITIONS:
        return None
    ids = part.converted(column, cells.as_text).take(rows).unique().drop_null().to_pylist()
    literals = (quoted(id, "'") for id in ids)
    return f"{quoted(column)} NOT IN ({', '.join(literals)})"


def _refuse_exchanged_sides(part: Part, names: tuple[str, ...], sides: list[Floats], rows: Ints) -> None:
    """Stop at boxes that run the long way round the Earth, as they do when west and east are exchanged."""
    west, south, east, north = sides
    across = east - west
    if across.min() >= 0 and across.max() <= 270:
        return
    is_thin_band = (across > 270) & (across < 360) & (north - south < 10) & (np.abs(south + north) < 160)
    exchanged = ((across < 0) & (across > -180)) | (across <= -360) | is_thin_band
    if not exchanged.any():
        return
    row = int(exchanged.argmax())
    cause = (
        f"{part.place(int(rows[row]))}: from {names[0]} {west[row]:.10g} to {names[2]} {east[row]:.10g} is "
        f"{across[row] % 360 or 360:.6g} degrees eastwards, so the two may be exchanged."
    )
    if exchanged.all():
        raise UnclearInputError(cause, {"bbox": ",".join(names[side] for side in (2, 1, 0, 3))})
    raise InputError(f"{cause} Correct it or, if the box is that wide, cut it into two rows.")


def _check_coordinates(part: Part, options: ReadOptions, crs: str | None, sides: list[Floats], rows: Ints) -> None:
    """Stop at coordinates that are out of order, swapped, or impossible in their CRS."""
    names, x, y = _location_columns(options), sides[0], sides[1]
    if len(sides) == 4 and (y > sides[3]).any():
        raise InputError(
            f"{part.place(int(rows[(y > sides[3]).argmax()]))}: {names[1]} is greater than {names[3]}. "
            f"Correct it, or give {option('bbox')} in the order west, south, east, north."
        )
    if crs is None:
        return
    if options.bbox and in_degrees(crs) and coordinates.fit_degrees(x, y) and coordinates.fit_degrees(*sides[2:]):
        _refuse_exchanged_sides(part, names, sides, rows)
    if crs.upper() not in (LON_LAT, "OGC:CRS84"):
        if coordinates.named_as_degrees(names[0]) and coordinates.fit_degrees(x, y) and not in_degrees(crs):
            raise UnclearInputError(f"{listing(names)} in {part.source} are degrees, not {crs}.", {"crs": LON_LAT})
        return
    swapped = [names[side ^ 1] for side in range(len(names))] if len(names) > 1 else []
    exchange = {"xy" if options.xy else "bbox": ",".join(swapped)}
    if swapped and coordinates.named_as_latitude(names[0]) and coordinates.fit_degrees(y, x):
        raise UnclearInputError(f"{names[0]} is given as the longitude, which comes first.", exchange)
    for east, north in zip(sides[::2], sides[1::2], strict=True):
        if not coordinates.fit_degrees(east, north):
            off_earth = (east < -180) | (east > 360) | (np.abs(north) > 90)
            row = int(off_earth.argmax())
            cause = (
                f"{part.place(int(rows[row]))}: longitude {east[row]:.10g}, latitude {north[row]:.10g} is not on Earth."
            )
            if swapped and off_earth.mean() > 0.25 and coordinates.fit_degrees(y, x):
                raise UnclearInputError(f"{cause} {names[0]} and {names[1]} may be swapped.", exchange)
            raise InputError(f"{cause} Correct it or, if these are not degrees, give their CRS with {option('crs')}.")
