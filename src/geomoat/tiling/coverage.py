"""Which ground was labelled, so that the rest does not pass for background."""

import re
from collections.abc import Sequence

import numpy as np
import shapely

from geomoat.ingest.rows import Part
from geomoat.io.formats import open_source
from geomoat.model.arrays import Flags, Floats
from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.tiling.contents import Intersections, missing_error
from geomoat.tiling.grid import Grid
from geomoat.tiling.objects import Objects, as_areas, clipped, layer_of
from geomoat.tiling.options import TileOptions

LAND_COVER = re.compile(
    r"(?i)(?<![a-z])(forest|wood|water|urban|built|bare|barren|grass|herbaceous|crop|agri|wetland|shrub|pasture|snow)"
)
COARSE_METRES = 5
FEWEST_OBJECTS = 40
"""Fewer say nothing about the outline of the ground that was labelled."""


def labelled_areas(
    grid: Grid, seen: Intersections | None, options: TileOptions, encoding: str | None
) -> list[shapely.Geometry] | None:
    """For each raster, the labelled ground in its pixels. None unless a layer or the labels' extent bounds it."""
    given = options.labelled_area
    if isinstance(given, str) and given == "extent" and seen is not None:
        return [_extent(seen.centres[grid.sources[seen.tiles] == at]) for at in range(len(grid.rasters))]
    if given is None or isinstance(given, str):
        return None
    layer = layer_of(Part(open_source(given, encoding)), grid.rasters[0])
    placed = {crs: layer.shapes(crs) for crs in {raster.crs for raster in grid.rasters}}
    if not (shapely.area(layer.shapes(None)) > 0).any():
        raise InputError(f"{layer.name} has no polygons, which {option('labelled_area')} needs.")
    areas = []
    for raster in grid.rasters:
        whole = shapely.union_all(as_areas(placed[raster.crs], raster, 0))
        areas.append(shapely.intersection(whole, shapely.box(-1, -1, raster.width + 1, raster.height + 1)).buffer(0))
    if all(each.is_empty for each in areas):
        raise missing_error(layer.name, shapely.total_bounds(layer.shapes(None)), layer.crs, grid.rasters)
    return areas


def labelled_shares(grid: Grid, areas: Sequence[shapely.Geometry]) -> Floats:
    """The share of each tile that is labelled, leaving aside half a pixel along its edges."""
    shares = np.zeros(len(grid))
    for (_, tiles), area in zip(grid.by_raster(), areas, strict=True):
        windows = grid.windows[tiles] + np.array([0.49, 0.49, -0.49, -0.49])
        inside = shapely.area(clipped(np.full(len(tiles), area), windows))
        shares[tiles] = inside / (windows[:, 2:] - windows[:, :2]).prod(axis=1)
    return shares


def refuse_partial_labels(
    grid: Grid, objects: Objects, seen: Intersections, usable: Flags, options: TileOptions
) -> None:
    """Stop where the labels are samples of land cover, end at straight edges, or leave out a whole raster."""
    advice = f"The rest would pass for background. {option('labelled_area')} takes a layer of what was labelled."
    everywhere = {"labelled_area": "all"}
    ground = (grid.windows[:, 2:] - grid.windows[:, :2]).prod(axis=1)
    covered = seen.areas[usable[seen.tiles]].sum(dtype=float) / ground[usable].sum()
    if covered < 0.3 and _are_land_cover(grid, objects):
        cause = f"{listing(objects.classes)} are land cover, but lie on {covered:.1%} of the ground."
        cause += f" {advice}"
        if not {"yolo", "coco"}.intersection(options.to):
            raise UnclearInputError(cause, {"labelled_area": "labels"}, everywhere)
        remedy = f"Or use {option('labelled_area', 'labels')} with {option('to', 'masks')} alone, which can mark it."
        raise UnclearInputError(f"{cause} {remedy}", everywhere)
    seen = seen.take(
        np.unique(seen.objects * np.int64(len(grid.rasters)) + grid.sources[seen.tiles], return_index=True)[1]
    )
    has_labels = np.isin(grid.sources, grid.sources[seen.tiles])
    per_tile = max(1, len(seen.tiles) / max(1, int((usable & has_labels).sum())))
    for at, (raster, tiles) in enumerate(grid.by_raster()):
        centres, tiles = seen.centres[grid.sources[seen.tiles] == at], tiles[usable[tiles]]
        if not len(centres) and len(tiles) * per_tile >= FEWEST_OBJECTS:
            raise UnclearInputError(
                f"{raster.name} has no label at all. {advice}", {"labelled_area": "extent"}, everywhere
            )
        if len(centres) >= FEWEST_OBJECTS and len(tiles) and _fill(box := _extent(centres), centres):
            share = shapely.intersects(box, grid.boxes(tiles)).mean()
            if share < 0.7:
                cause = f"The labels fill a rectangle on {share:.0%} of {raster.name}, and end at its edges."
                raise UnclearInputError(f"{cause} {advice}", {"labelled_area": "extent"}, everywhere)


def _are_land_cover(grid: Grid, objects: Objects) -> bool:
    """Whether all ground has one of the classes, as their names or pixels too coarse for objects suggest."""
    metres = grid.rasters[0].pixel_metres()
    is_coarse = metres is not None and metres.min() >= COARSE_METRES
    named = sum(bool(LAND_COVER.search(name)) for name in objects.classes)
    are_codes = not any(re.search(r"[^\W\d]{3}", name) for name in objects.classes)
    return (named >= 2 and 2 * named >= len(objects.classes)) or (
        is_coarse and len(objects.classes) >= (3 if are_codes else 4)
    )


def _extent(centres: Floats) -> shapely.Geometry:
    """The smallest rectangle, at any angle, that holds the points."""
    return shapely.oriented_envelope(shapely.linestrings(centres)) if len(centres) > 2 else shapely.Polygon()


def _fill(box: shapely.Geometry, centres: Floats) -> bool:
    """Whether points fill a rectangle into its corners. A village thins out at its edge, and several leave gaps."""
    if not box.area:
        return False
    corners = shapely.get_coordinates(box)
    unit = np.linalg.solve((corners[[1, 3]] - corners[0]).T, (centres - corners[0]).T).T.clip(0, 1 - 1e-9)
    side = min(10, int((len(unit) / 4) ** 0.5))
    occupied = len(np.unique((unit * side).astype(int) @ [side, 1])) / side**2
    in_corners = unit[abs(unit - 0.5).sum(axis=1) > 0.75]  # an eighth of the rectangle
    return occupied >= 0.85 and len(in_corners) >= len(unit) / 16 and len(np.unique(in_corners.round() @ [2, 1])) >= 3
