"""The map as JSON for map.js. Coordinates are whole steps from the middle of a sheet that is 2^30 steps wide."""

from typing import Any

import numpy as np

from geomoat.geometry.earth import MEAN_RADIUS
from geomoat.model.arrays import Floats
from geomoat.report.item_map import ItemMap
from geomoat.report.items import Listing
from geomoat.report.packing import packed, packed_flags
from geomoat.report.projection import Globe
from geomoat.report.style import DROPPED_GREY, LAND, LAND_EDGE

MOST_EXCLUSION_FLAGS = 4_000_000
LAND_STEP = 2000
"""Map units, or about metres. Nothing finer shows in the outlines of countries."""


def map_data(item_map: ItemMap, listing: Listing, unit: str) -> dict[str, Any]:
    marks, projection = item_map.marks, item_map.projection
    middle, width = marks.extent.mean(axis=0), float(np.ptp(marks.extent, axis=0).max()) or 1.0
    step = max(width, float(marks.sides.max())) / 2**30

    def points(places: Floats) -> Any:
        return np.rint((places - middle) / step).tolist()

    with_excluded = len(item_map.layers) * len(marks.items) <= MOST_EXCLUSION_FLAGS
    order, layer_of = [layer.name for layer in item_map.bottom_up], np.zeros(len(marks.items), np.int64)
    for position, layer in enumerate(item_map.layers):
        layer_of[layer.marks] = position
    listed_marks = np.flatnonzero(np.isin(marks.items, listing.items))
    places = item_map.positions[listing.items]
    return {
        "projection": {
            "kind": projection.kind,
            "radius": MEAN_RADIUS,
            "middle": middle.tolist(),
            "step": step,
            "meridian": projection.meridian if isinstance(projection, Globe) else None,
            "pole": projection.pole if isinstance(projection, Globe) else None,
        },
        "unit": unit,
        "extent": points(marks.extent),
        "centres": packed((marks.centres - middle) / step),
        "sides": packed(marks.sides / step),
        "vertices": packed((marks.outlines.vertices - middle) / step) if marks.outlines else None,
        "ends": packed(marks.outlines.ends) if marks.outlines else None,
        "isMerged": marks.merged,
        "rows": None if marks.merged or listing.is_complete else listing.rows_of(marks.items),
        "places": packed((projection.project(places, listing.items, places) - middle) / step),
        "listedMarks": packed(listed_marks),
        "listedItems": packed(np.searchsorted(listing.items, marks.items[listed_marks])),
        "grey": DROPPED_GREY,
        "layerOf": packed(layer_of),
        "layers": [
            {
                "name": layer.name,
                "colour": layer.colour,
                "height": order.index(layer.name),
                "cut": packed_flags(layer.excluded) if with_excluded and layer.excluded is not None else None,
                "cutSize": layer.excluded_size,
            }
            for layer in item_map.layers
        ],
        "sites": [points(site.extent) for site in item_map.sites],
        "guides": [
            guide._asdict() | {"line": points(guide.line), "at": points(guide.at)} for guide in projection.guides()
        ],
        "land": {
            "fill": LAND,
            "edge": LAND_EDGE,
            "step": LAND_STEP,
            "countries": [
                {"name": name, "rings": [packed(ring / LAND_STEP) for ring in rings]}
                for name, rings in item_map.land.items()
            ],
        },
    }
