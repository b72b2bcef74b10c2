"""The options of `tile`. Nothing here imports NumPy."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from geomoat.model import values
from geomoat.model.diagnostics import joined, option
from geomoat.model.options import OptionSet, Topic
from geomoat.model.stages import EXPORTS
from geomoat.model.values import Distance

TILES = Topic("Tiles")
FORMATS = ("yolo", "coco", "masks")
AREAS = ("all", "extent", "labels")
"""The words that stand for a layer of labelled areas."""


def length(value: str | float) -> Distance:
    """Pixels or metres. A bare number is pixels."""
    found = values.distance(value)
    if not found.amount:
        raise ValueError("expected a length above 0, such as 512px or 100m")
    return Distance(found.amount, found.unit or "px")


def overlap_share(value: float | str) -> float:
    if (share := values.share(value)) > 0.9:
        raise ValueError("expected a share of at most 90%")
    return share


def band_numbers(value: str | Sequence[int]) -> tuple[int, ...]:
    return tuple(map(values.whole(1), values.parts(value)))


def value_range(value: str | Sequence[float]) -> tuple[float, ...]:
    ends = tuple(map(float, values.parts(value)))
    if len(ends) != 2 or not -math.inf < ends[0] < ends[1] < math.inf:
        raise ValueError("expected a lower and a higher value, as in 0,3000")
    return ends


def area_layer(value: object) -> Any:
    return value if isinstance(value, str) and value in AREAS else values.table(value)


class TileOptions(OptionSet):
    """How rasters are cut. These describe the rasters and their labels, and not the table of tiles."""

    labels: tuple[Any, ...] = TILES.option(
        "FILE", "a layer of points, lines or polygons, in any CRS", values.table, repeats=True
    )
    label: str | None = TILES.option("COL", "the class of each object; 'none' makes them all one class")
    masks: Path | None = TILES.option("FILE", "a raster of class codes, on any grid", values.path)
    labelled_area: Any = TILES.option(
        "FILE|all|extent|labels",
        "the ground that was labelled: a layer, all of it, the rectangle around the labels, or only their polygons",
        area_layer,
    )
    feature_id: str | None = TILES.option(
        "COL", "labels with the same value are one object; 'none' lets an object be in several splits"
    )
    crs: str | None = TILES.option("CODE", "the CRS of rasters that state none")
    size: Distance = TILES.option("LENGTH", "the side of a tile, as in 512px or 100m", length, "512px")
    overlap: float = TILES.option("SHARE", "how much of a tile's side its neighbour shows too", overlap_share, 0)
    overlap_train_only: bool = TILES.switch("held-out tiles of a raster do not overlap each other")
    min_visible: float = TILES.option("SHARE", "the least part of a cut object that gets a label", values.share, "25%")
    label_width: Distance = TILES.option("LENGTH", "the width that points and lines are given", length, "10px")
    max_nodata: float = TILES.option("SHARE", "leave out tiles with more nodata than this", values.share, "50%")
    max_empty: float | None = TILES.option("SHARE", "the most tiles without labels, of those used", values.share)
    to: tuple[str, ...] = TILES.option(
        "FORMAT",
        f"write {joined(FORMATS, 'or')} (by default yolo, or masks for {option('masks')}); "
        f"also {joined(EXPORTS, 'or')}",
        values.choice(*FORMATS, *EXPORTS),
        repeats=True,
    )
    yolo_shape: str = TILES.option(
        "box|polygon|oriented", "what a line of YOLO holds", values.choice("box", "polygon", "oriented"), "box"
    )
    image_format: str = TILES.option(
        "tif|png|jpg", "tif is georeferenced, with unchanged values", values.choice("tif", "png", "jpg"), "tif"
    )
    bands: tuple[int, ...] | None = TILES.option("N,N,N", "the bands to write, counted from 1", band_numbers)
    stretch: tuple[float, ...] | None = TILES.option(
        "LOW,HIGH", "the values that become 0 and 255 in png and jpg; by default from training tiles", value_range
    )

    @property
    def formats(self) -> frozenset[str]:
        """The forms in which labels are written."""
        if asked := frozenset(self.to).intersection(FORMATS):
            return asked
        if self.masks or self.labels_only:
            return frozenset({"masks"})
        return frozenset({"yolo"} if self.labels else ())

    @property
    def lists_objects(self) -> bool:
        """Whether a format is written that has no way to mark ground as unlabelled."""
        return bool(self.formats - {"masks"})

    @property
    def labels_only(self) -> bool:
        return isinstance(self.labelled_area, str) and self.labelled_area == "labels"
