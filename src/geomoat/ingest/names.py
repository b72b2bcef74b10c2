"""Footprints that file names spell out: XYZ tiles and DOTA's crops."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.geometry import Footprints
from geomoat.ingest.items import encode
from geomoat.io.tile_ids import HOT_TILE, NAME_END, all_match, captures, tile_bounds
from geomoat.model.diagnostics import tell

USUAL_CROP_WIDTH = 1024

CROP = r"(?P<scene>[^/\\]+?)__(?P<scale>\d{1,6}(?:\.\d{1,20})?)__(?P<left>\d{1,9})___(?P<top>\d{1,9})" + NAME_END + "$"


def hot_tile_footprints(ids: pa.Array) -> Footprints | None:
    """The tiles' boxes, or None unless every name is like 'OAM-x-y-z'. Other triples of numbers could be dates."""
    bounds = tile_bounds(ids) if all_match(ids, HOT_TILE) else None
    return None if bounds is None else Footprints.from_boxes(*bounds, "EPSG:4326")


def crop_footprints(ids: pa.Array) -> Footprints | None:
    """Boxes in each scene's pixels, or None unless every name is like 'P0001__1024__824___0'."""
    parts = captures(ids, CROP)
    if parts is None:
        return None
    scale, left, top = (pc.cast(part, pa.float64()).to_numpy() for part in parts[1:])
    if not scale.all():
        return None
    # Ultralytics and MMRotate name the crop's width. DOTA's own kit names the rate at which it resized the scene.
    is_rate = scale < 16
    if is_rate.any():
        tell(f"Crop names give no width, so it is taken to be {USUAL_CROP_WIDTH} px, as DOTA's kit cuts them.")
    rate, width = np.where(is_rate, scale, 1), np.where(is_rate, USUAL_CROP_WIDTH, scale)
    frames = encode(parts[0])[1].astype(np.int64)
    return Footprints.from_boxes(left / rate, top / rate, (left + width) / rate, (top + width) / rate, None, frames)
