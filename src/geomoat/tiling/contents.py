"""What each tile shows: nodata, objects, and the pixels of a mask's classes."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import shapely
from scipy.sparse import csr_array

from geomoat.compute.workers import on_all_workers
from geomoat.io.masks import check_values
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import option, tell, working
from geomoat.model.errors import InputError
from geomoat.tiling.grid import Grid
from geomoat.tiling.objects import Objects, as_areas, beside, clipped
from geomoat.tiling.options import TileOptions
from geomoat.tiling.pixels import NO_CLASS, border_colours, nodata_shares, read_classes
from geomoat.tiling.rasters import Raster, bounded_cache

OBJECTS_A_BATCH = 1 << 14
LEAST_AREA = 1e-4
"""In pixels. Less of an object than this is the rounding error of one that ends at a tile's edge."""

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")


class Intersections(NamedTuple):
    """Every pair of a tile and an object that it shows, however little of it. Sorted by tile."""

    tiles: Ints
    objects: Ints
    is_labelled: Flags
    """Whether enough is visible for a label."""
    centres: Floats
    """The middle of the object's bounds, in the raster's pixels."""
    areas: Floats
    """The visible area, in pixels."""

    def take(self, pairs: Ints | Flags) -> "Intersections":
        return Intersections(*(column[pairs] for column in self))  # type: ignore[arg-type]


def with_progress(
    step: str, work: Callable[[Piece], Answer], pieces: Iterator[Piece], total: int
) -> Generator[Answer, None, None]:
    working(step, 0, total)
    with closing(on_all_workers(work, pieces)) as answers:
        for done, answer in enumerate(answers, 1):
            working(step, done, total)
            yield answer


def nodata_of(grid: Grid) -> Floats:
    """Each tile's share of nodata. A raster that cannot have any is not read."""
    borders = {raster.name: border_colours(raster) for raster in grid.rasters}
    may_lack = np.array(
        [each.has_mask or each.nodata is not None or each.is_float or bool(borders[each.name]) for each in grid.rasters]
    )
    shares, pieces = np.zeros(len(grid)), grid.pieces(may_lack[grid.sources])
    work = ((raster, grid.windows[tiles], borders[raster.name]) for raster, tiles in pieces)
    for found, (_, tiles) in zip(
        with_progress("Looking for nodata", nodata_shares, work, len(pieces)), pieces, strict=True
    ):
        shares[tiles] = found
    return shares


def intersections_of(grid: Grid, objects: Objects, options: TileOptions) -> Intersections:
    starts = range(0, len(objects), OBJECTS_A_BATCH)
    batches = ((at, objects.take(np.arange(at, min(at + OBJECTS_A_BATCH, len(objects))))) for at in starts)
    trees = [shapely.STRtree(grid.boxes(tiles)) for _, tiles in grid.by_raster()]
    widths = [label_width(raster, options) for raster in grid.rasters]
    work = partial(_intersections, grid, trees, widths, options.min_visible)
    found = list(with_progress("Placing the labels", work, batches, len(starts)))
    if thin := sum(count for _, count in found):
        tell(
            f"Points and lines ({thin:,} of the labels) are drawn {options.label_width} wide ({option('label_width')})."
        )
    seen = Intersections(*map(np.concatenate, zip(*(each for parts, _ in found for each in parts), strict=True)))
    del found
    if not len(seen.tiles):
        bounds = np.concatenate([shapely.bounds(layer.shapes(None)) for layer in objects.layers])
        bounds = np.r_[np.fmin.reduce(bounds[:, :2]), np.fmax.reduce(bounds[:, 2:])]
        raise missing_error(objects.layers[0].name, bounds, objects.layers[0].crs, grid.rasters)
    return seen.take(np.argsort(seen.tiles, kind="stable"))


def label_width(raster: Raster, options: TileOptions) -> float:
    return float(raster.in_pixels(options.label_width).mean())


def _intersections(
    grid: Grid,
    trees: Sequence[shapely.STRtree],
    widths: Sequence[float],
    min_visible: float,
    batch: tuple[int, Objects],
) -> tuple[list[Intersections], int]:
    """The intersections of some objects in each raster, and how many of the objects have no area of their own."""
    (first, objects), found = batch, []
    placed = {crs: objects.shapes(crs) for crs in {raster.crs for raster in grid.rasters}}
    extents = {crs: shapely.bounds(shapes) for crs, shapes in placed.items()}
    for (raster, own), tree, width in zip(grid.by_raster(), trees, widths, strict=True):
        shapes, limits = beside(placed[raster.crs], raster), raster.bounds(width)
        extent = extents[raster.crs] if shapes is placed[raster.crs] else shapely.bounds(shapes)
        near = np.flatnonzero((extent[:, :2] <= limits[2:]).all(axis=1) & (extent[:, 2:] >= limits[:2]).all(axis=1))
        areas = as_areas(shapes[near], raster, width)
        pairs = tree.query(areas)
        members, tiles = pairs[:, np.argsort(pairs[1], kind="stable")]
        windows, bounds = grid.windows[own[tiles]], shapely.bounds(areas)[members]
        visible = shapely.area(clipped(areas[members], windows))
        # An object that is larger than a tile is measured against as much of it as a tile can hold.
        fitting = np.minimum(1, (windows[:, 2:] - windows[:, :2]) / (bounds[:, 2:] - bounds[:, :2])).prod(axis=1)
        is_labelled = visible >= min_visible * fitting * shapely.area(areas)[members] * (1 - 1e-9)
        numbers = own[tiles].astype(np.int32), (first + near[members]).astype(np.int32)
        centres = ((bounds[:, :2] + bounds[:, 2:]) / 2).astype(np.float32)
        found.append(
            Intersections(*numbers, is_labelled, centres, visible.astype(np.float32)).take(visible > LEAST_AREA)
        )
    return found, int(np.isin(shapely.get_dimensions(next(iter(placed.values()))), (0, 1)).sum())


def missing_error(name: str, bounds: Floats, crs: str | None, rasters: Sequence[Raster]) -> InputError:
    def extent(sides: Floats, system: str | None) -> str:
        return "x {0:.9g} to {2:.9g}, y {1:.9g} to {3:.9g} ".format(*sides) + f"({(system or 'no CRS')[:40]})"

    return InputError(
        f"Nothing of {name} lies on the raster. It spans {extent(bounds, crs)}, and "
        f"{rasters[0].name} spans {extent(rasters[0].bounds(), rasters[0].crs)}. Check the CRS of both."
    )


def open_mask(path: str, rasters: Sequence[Raster]) -> Raster:
    mask = Raster.at(path)
    if len(mask.colours) > 1:
        raise InputError(f"{path} has {len(mask.colours)} bands. A mask has one, of class codes.")
    grids = {(each.width, each.height, each.transform) for each in rasters}
    if mask.transform.is_identity and grids != {(mask.width, mask.height, rasters[0].transform)}:
        raise InputError(f"{path} has no georeference, and is not on the grid of the raster. Georeference it.")
    return mask


def mask_counts(grid: Grid, mask: Raster) -> tuple[Ints, csr_array, Flags, Flags]:
    """The mask's codes; tiles by codes, counting each pixel once; the tiles with any code, and with one above 0."""
    pieces = grid.pieces(np.ones(len(grid), bool))
    work = ((raster, grid.windows[tiles], grid.steps[tiles]) for raster, tiles in pieces)
    cells, highest = [], np.empty(len(grid), int)
    answers = with_progress("Reading the mask", partial(_count_classes, mask), work, len(pieces))
    for found, (_, tiles) in zip(answers, pieces, strict=True):
        highest[tiles] = [most for _, most in found]
        cells += [
            (tile, *each) for tile, (counts, _) in zip(tiles.tolist(), found, strict=True) for each in counts.items()
        ]
    if not cells:
        raise missing_error(mask.path, mask.bounds(), mask.crs, grid.rasters)
    rows, values, amounts = np.array(cells).T
    codes, columns = np.unique_inverse(values)
    check_values(len(codes), mask.path)
    return codes, csr_array((amounts, (rows, columns)), (len(grid), len(codes))), highest > NO_CLASS, highest > 0


@bounded_cache()
def _count_classes(mask: Raster, piece: tuple[Raster, Ints, Ints]) -> list[tuple[Counter[int], int]]:
    raster, windows, steps = piece
    found = []
    for classes, (width, height) in zip(read_classes(mask, raster, windows), steps.tolist(), strict=True):
        totals = np.bincount(classes[:height, :width].ravel() - NO_CLASS)[1:]
        check_values(len(codes := np.flatnonzero(totals)), mask.path)
        found.append((Counter(dict(zip(codes.tolist(), totals[codes].tolist(), strict=True))), int(classes.max())))
    return found
