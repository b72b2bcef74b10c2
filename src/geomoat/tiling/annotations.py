"""Clipped objects as the text of YOLO and COCO, formatted by Arrow for many tiles at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geomoat.geometry.paths import Geometries
from geomoat.model.arrays import Floats, Ints

YOLO_DECIMALS, COCO_DECIMALS = 6, 2


def yolo_lines(parts: Geometries, windows: Ints, classes: Ints, shape: str) -> pa.Array:
    """A line for each part, which is in the raster's pixels and lies in its window."""
    origins, sizes = windows[:, :2], windows[:, 2:] - windows[:, :2]
    owners: Ints
    if shape == "box":
        bounds = shapely.bounds(parts)
        boxes = np.hstack(
            [((bounds[:, :2] + bounds[:, 2:]) / 2 - origins) / sizes, (bounds[:, 2:] - bounds[:, :2]) / sizes]
        )
        numbers, owners = boxes.ravel(), np.arange(len(parts)).repeat(4)
    else:
        if shape == "oriented":
            xy = shapely.get_coordinates(shapely.oriented_envelope(parts)).reshape(-1, 5, 2)[:, :4].reshape(-1, 2)
            owners = np.arange(len(parts)).repeat(4)
        else:
            xy, owners = _paths(*shapely.get_parts(parts, return_index=True))
        numbers, owners = ((xy - origins[owners]) / sizes[owners]).clip(0, 1).ravel(), owners.repeat(2)
    return _concatenated(_text(classes), " ", joined_by(owners, len(parts), _text(numbers, YOLO_DECIMALS), " "), "\n")


def coco_annotations(parts: Geometries, windows: Ints, classes: Ints, ids: Ints, images: Ints) -> pa.Array:
    """A JSON object for each part."""
    polygons, owners = shapely.get_parts(parts, return_index=True)
    xy, of_polygon = _paths(polygons, np.arange(len(polygons)))
    numbers = _text((xy - windows[owners[of_polygon], :2]).ravel(), COCO_DECIMALS)
    outlines = joined_by(owners, len(parts), joined_by(of_polygon.repeat(2), len(polygons), numbers, ","), "],[")
    bounds = shapely.bounds(parts)
    boxes = _text(np.hstack([bounds[:, :2] - windows[:, :2], bounds[:, 2:] - bounds[:, :2]]).ravel(), COCO_DECIMALS)
    return _concatenated(
        *('{"id":', _text(ids), ',"image_id":', _text(images), ',"category_id":', _text(classes + 1)),
        *(',"bbox":[', joined_by(np.arange(len(parts)).repeat(4), len(parts), boxes, ",")),
        *('],"area":', _text(shapely.area(parts), COCO_DECIMALS), ',"iscrowd":0,"segmentation":[[', outlines, "]]}"),
    )


def joined_by(owners: Ints, count: int, texts: pa.Array, separator: str) -> pa.Array:
    """The texts of each of `count` owners as one. `owners` ascend."""
    lists = pa.LargeListArray.from_arrays(np.searchsorted(owners, np.arange(count + 1)), texts)
    return pc.binary_join(lists, pa.scalar(separator, pa.large_string()))


def _paths(polygons: Geometries, owners: Ints) -> tuple[Floats, Ints]:
    """One closed path for each owner's polygons, and the owner of each vertex.

    Neither format has holes, so each further ring is reached from the first vertex by a line that is walked both ways.
    """
    rings, of_ring = shapely.get_rings(polygons, return_index=True)
    xy, of_vertex = shapely.get_coordinates(rings, return_index=True)
    ring_owners, ends = owners[of_ring], np.searchsorted(of_vertex, np.arange(len(rings)), "right")
    vertex_owners = ring_owners[of_vertex]
    further = np.flatnonzero(np.diff(ring_owners, prepend=-1) == 0)
    firsts = np.searchsorted(vertex_owners, ring_owners[further])
    order = np.insert(np.arange(len(xy)), ends[further], firsts)
    order = order[np.diff(vertex_owners[order], append=-1) == 0]  # the last vertex repeats the first
    return xy[order], vertex_owners[order]


def _text(numbers: Floats | Ints, decimals: int = 0) -> pa.Array:
    return pa.array(numbers.round(decimals) + 0).cast(pa.large_string())


def _concatenated(*texts: pa.Array | str) -> pa.Array:
    columns = (pa.scalar(each, pa.large_string()) if isinstance(each, str) else each for each in (*texts, ""))
    return pc.binary_join_element_wise(*columns)
