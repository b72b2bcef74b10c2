"""The tiles as a catalogue, with all that cutting them needs."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from scipy.sparse import csr_array

from geomoat.geometry import Footprints, earth
from geomoat.geometry.outlines import inset_of
from geomoat.geometry.paths import Geometries
from geomoat.ingest import columns, links, properties
from geomoat.ingest.items import Items, encode, tally
from geomoat.ingest.rows import Rows
from geomoat.io.formats import is_address
from geomoat.io.tables.dataframes import DataFrameSource
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import counted, option, tell
from geomoat.model.errors import InputError
from geomoat.model.stages import ReadOptions
from geomoat.tiling import contents, coverage
from geomoat.tiling.contents import Intersections
from geomoat.tiling.grid import Grid
from geomoat.tiling.objects import Objects, read_objects
from geomoat.tiling.options import TileOptions
from geomoat.tiling.rasters import Raster


@dataclass(frozen=True)
class Tiling:
    grid: Grid
    classes: tuple[str, ...]
    """In the order in which the dataset numbers them."""
    counts: csr_array
    """Tiles by classes. Each object, or each pixel of a raster, is counted in one tile."""
    left_out: pa.Array
    """Why a tile is offered to no split; otherwise null."""
    objects: Objects | None
    seen: Intersections | None
    mask: Raster | None
    areas: Sequence[shapely.Geometry] | None
    """For each raster, the labelled ground in its pixels, unless all of it is."""


class TileTable(DataFrameSource):
    """The tiles' own columns, which options such as `group` can name."""

    format = "tiles"

    def __init__(self, grid: Grid) -> None:
        left, top, right, bottom = grid.windows.T
        names = pa.array([raster.name for raster in grid.rasters]).take(grid.sources)
        window = {"col_off": left, "row_off": top, "width": right - left, "height": bottom - top}
        super().__init__(pa.table({"id": grid.ids, "source": names, **window}))
        self.rasters = grid.rasters

    def __str__(self) -> str:
        return "the table of tiles"

    def files(self) -> Sequence[Path]:
        return [Path(raster.path) for raster in self.rasters if not is_address(raster.path)]

    def checksums(self) -> list[str]:
        return []  # they would take as long as the cutting


def tiling_of(grid: Grid, options: TileOptions, encoding: str | None) -> Tiling:
    _refuse_contradictions(grid, options)
    objects = read_objects(options, encoding, grid.rasters[0]) if options.labels else None
    mask = contents.open_mask(str(options.masks), grid.rasters) if options.masks else None
    seen = None if objects is None else contents.intersections_of(grid, objects, options)
    areas = coverage.labelled_areas(grid, seen, options, encoding)
    nodata = contents.nodata_of(grid)
    reasons = {"nodata": (nodata > options.max_nodata) | (nodata == 1), "unlabelled": np.zeros(len(grid), bool)}
    if reasons["nodata"].all():
        raise InputError(
            f"Every tile is mostly nodata. Give a smaller {option('size')} or a larger {option('max_nodata')}."
        )
    if areas is not None:
        shares = coverage.labelled_shares(grid, areas)
        reasons["unlabelled"] |= shares < (1 - 1e-9 if options.lists_objects else 1e-9)
    classes: tuple[str, ...] = ()
    counts, has_labels = csr_array((len(grid), 0), dtype=np.int32), np.ones(len(grid), bool)
    if mask is not None:
        codes, counts, is_known, has_labels = contents.mask_counts(grid, mask)
        classes = tuple(map(str, codes))
        reasons["unlabelled"] |= ~is_known
    if objects is not None and seen is not None:
        if options.labelled_area is None:
            coverage.refuse_partial_labels(grid, objects, seen, ~reasons["nodata"], options)
        shown = seen.take(seen.is_labelled) if options.lists_objects else seen
        has_labels = np.bincount(shown.tiles, minlength=len(grid)) > 0
        reasons["unlabelled"] |= options.labels_only & ~has_labels
    usable = ~(reasons["nodata"] | reasons["unlabelled"])
    if not usable.any():
        raise InputError(f"No tile lies within the labelled ground. Give a smaller {option('size')}.")
    reasons["empty"] = _surplus(grid, usable & ~has_labels, int((usable & has_labels).sum()), options.max_empty)
    reasons["overlap"] = grid.is_extra
    flags = np.array(list(reasons.values()))
    left_out = pa.array(list(reasons)).take(pa.array(flags.argmax(axis=0), mask=~flags.any(axis=0)))
    if objects is not None:
        shown = shown.take(np.asarray(left_out.is_null())[shown.tiles])
        classes, counts = objects.classes, _counted_once(grid, objects, shown)
        if unused := np.count_nonzero(np.bincount(shown.objects, minlength=len(objects)) == 0):
            tell(
                f"No tile holds {unused:,} of the {len(objects):,} labels. Such labels are empty, "
                "or lie off the rasters, on nodata or on unlabelled ground."
            )
    return Tiling(grid, classes, counts, left_out, objects, seen, mask, areas)


def _refuse_contradictions(grid: Grid, options: TileOptions) -> None:
    labels, masks = option("labels"), option("masks")
    if options.labels and options.masks:
        raise InputError(f"Give {labels} or {masks}, not both.")
    if options.labels_only and options.lists_objects:
        raise InputError(
            f"Only {option('to', 'masks')} can mark the ground between labels as unlabelled. Write it alone."
        )
    if options.lists_objects and not options.labels:
        raise InputError(f"YOLO and COCO list objects, and so need {labels}. Give it, or leave {option('to')} out.")
    if options.formats and not (options.labels or options.masks):
        raise InputError(f"{option('to', 'masks')} needs {labels} or {masks}.")
    if isinstance(options.labelled_area, str) and options.labelled_area != "all" and not options.labels:
        raise InputError(f"{option('labelled_area', options.labelled_area)} needs {labels}.")
    if options.formats and len(grid.rasters) > 1 and grid.rasters[0].transform.is_identity:
        raise InputError(
            "The rasters have no georeference, so nothing says which one a label is on. Give one at a time."
        )


def _surplus(grid: Grid, is_empty: Flags, others: int, most: float | None) -> Flags:
    """The empty tiles beyond the largest share, drawn by their ids so that each run draws the same."""
    surplus = np.zeros(len(grid), bool)
    if most is not None and most < 1:
        empty = np.flatnonzero(is_empty)
        draws = _mixed(np.array([zlib.crc32(name.encode()) for name in grid.ids.take(empty).to_pylist()], int))
        surplus[empty[np.argsort(draws, kind="stable")[int(others * most / (1 - most) + 1e-9) :]]] = True
    return surplus


def _mixed(numbers: Ints) -> Ints:
    """A 64-bit hash of each number."""
    mixed = numbers.astype(np.uint64) + np.uint64(1)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


def _counted_once(grid: Grid, objects: Objects, seen: Intersections) -> csr_array:
    """Each object in the tile whose middle is nearest. Of several rasters that show it, one is drawn by its place."""
    offsets = seen.centres - ((grid.windows[:, :2] + grid.windows[:, 2:]) / 2).astype(np.float32)[seen.tiles]
    draws = _mixed((seen.centres.astype(np.int64) << np.array([20, 40])).sum(axis=1) + grid.sources[seen.tiles])
    owners = seen.objects if objects.features is None else objects.features[seen.objects]
    order = np.lexsort((seen.tiles, (offsets**2).sum(axis=1), draws, owners))
    homes = order[np.flatnonzero(np.diff(owners[order], prepend=-1))]
    return tally(seen.tiles[homes], objects.codes[seen.objects[homes]], (len(grid), len(objects.classes)))


def _shared_objects(grid: Grid, objects: Objects, seen: Intersections) -> csr_array | None:
    """Tiles by the sets of them that show one object. A set of tiles that all overlap is left to the footprints."""
    owners = seen.objects if objects.features is None else objects.features[seen.objects]
    shown = tally(owners, seen.tiles, (int(owners.max()) + 1, len(grid)))
    shown = shown[np.diff(shown.indptr) > 1]
    if not shown.shape[0]:
        return None
    shown = shown[np.unique(np.add.reduceat(_mixed(shown.indices), shown.indptr[:-1]), return_index=True)[1]]
    starts, sources, windows = shown.indptr[:-1], grid.sources[shown.indices], grid.windows[shown.indices]
    common = np.minimum.reduceat(windows[:, 2:], starts) - np.maximum.reduceat(windows[:, :2], starts)
    needed = (common.min(axis=1) <= 0) | (np.minimum.reduceat(sources, starts) < np.maximum.reduceat(sources, starts))
    return csr_array(shown[needed].T, dtype=bool) if needed.any() else None


def outlines(grid: Grid) -> tuple[Geometries, str | None]:
    """The tiles as polygons, and their CRS: that of the rasters, or longitude and latitude if they have several."""
    shapes, systems = np.empty(len(grid), object), {raster.crs for raster in grid.rasters}
    for raster, tiles in grid.by_raster():
        boxes = grid.boxes(tiles)
        if len(systems) > 1 and raster.on_earth:
            shapes[tiles] = _footprints_in(raster, boxes).geometries()
        else:
            shapes[tiles] = shapely.transform(boxes, raster.to_ground)
    return shapes, earth.LON_LAT if len(systems) > 1 and grid.rasters[0].on_earth else grid.rasters[0].crs


def _footprints_in(raster: Raster, boxes: Geometries) -> Footprints:
    """Rasters without a georeference share one frame, since they may be dates of one scene."""
    frames = np.zeros(len(boxes), int) if raster.transform.is_identity else None
    return Footprints.from_geometries(shapely.transform(boxes, raster.to_ground), raster.crs, frames)


def footprints_of(grid: Grid, *, with_margin: bool = False) -> Footprints:
    """The tiles' ground. With the margin, two that share a single pixel count as overlapping, however small it is."""
    parts = [
        _footprints_in(raster, grid.boxes(tiles, _margin(raster, grid.windows[tiles[0]]) if with_margin else 0.0))
        for raster, tiles in grid.by_raster()
    ]
    return Footprints.concatenate(parts).take(np.argsort(np.argsort(grid.sources, kind="stable")))


def _margin(raster: Raster, window: Ints) -> Floats:
    """Columns and rows that nearly cancel the tolerance by which footprints may overlap, if it could hide a pixel."""
    if (pixel := raster.pixel_metres()) is None:
        pixel = np.hypot(raster.transform[:2], raster.transform[3:5])
    reach = float(np.hypot(*(window[2:] - window[:2]) * pixel)) / 2
    inset = inset_of.py_func(reach, raster.on_earth) / pixel  # type: ignore[attr-defined]
    return np.where(inset > 0.4, inset - 0.1, 0)


def catalog_of(tiling: Tiling, options: TileOptions, read: ReadOptions) -> Catalog:
    """Tiles that are left out are marked as unlabelled, which closes every split to them."""
    grid, read = tiling.grid, replace(read, labels=(), masks=None, size=None, crs=None, feature_id=None)
    footprints, order = footprints_of(grid, with_margin=True), np.argsort(tiling.classes)
    source = TileTable(grid)
    rows, items = Rows([source]), Items(*encode(grid.ids))
    groups, features = links.groups(rows, items, read), None
    if tiling.objects is not None and tiling.seen is not None and not columns.is_none(options.feature_id):
        features = _shared_objects(grid, tiling.objects, tiling.seen)
    is_left_out = np.asarray(tiling.left_out.is_valid())
    rasters, classes = counted(len(grid.rasters), "raster"), counted(len(tiling.classes), "class", "classes")
    description = (
        f"{counted(len(grid), 'tile')} of {options.size} from {rasters}, {classes if tiling.classes else 'no classes'}"
    )
    tell(description)
    return Catalog(
        grid.ids,
        tuple(sorted(tiling.classes)),
        tiling.counts[:, order].sorted_indices(),
        attributes=properties.attributes(rows, items, footprints, read, ()),
        footprints=footprints,
        frames=None if footprints.frames is None else pa.repeat("raster", len(grid)),
        links=links.link_matrix(rows, items, groups.values(), None, True, read),
        features=features,
        keys=groups,
        projects=properties.projects(rows, items, read.within),
        unlabelled=is_left_out if is_left_out.any() else None,
        sources=(source,),
        row_items=(np.arange(len(grid)),),
        options=read,
        description=description,
    )
