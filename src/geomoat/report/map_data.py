"""The map as JSON for map.js. Coordinates are 32-bit integers, in base 64."""

import json
from base64 import b64encode
from typing import Any

import numpy as np
import pyarrow as pa

from geomoat.geometry.earth import MEAN_RADIUS
from geomoat.model.arrays import Floats, Ints
from geomoat.report.item_map import ItemMap
from geomoat.report.style import DROPPED_GREY

MOST_ID_CHARACTERS = 500_000
MOST_EXCLUDED = 100_000


def map_data(item_map: ItemMap, ids: pa.Array, unit: str) -> dict[str, Any]:
    marks = item_map.marks
    middle, width = marks.extent.mean(axis=0), float(np.ptp(marks.extent, axis=0).max()) or 1.0
    step = max(width, float(marks.sides.max())) / 2**30

    def steps(lengths: Floats) -> str:
        return _packed(np.rint(lengths / step).astype(np.int32))

    def points(places: Floats) -> Any:
        return np.rint((places - middle) / step).tolist()

    with_excluded = sum(len(layer.excluded) for layer in item_map.layers if layer.excluded is not None) <= MOST_EXCLUDED
    order = [layer.name for layer in item_map.bottom_up]
    return {
        "projection": {
            "kind": item_map.projection.kind,
            "radius": MEAN_RADIUS,
            "middle": middle.tolist(),
            "step": step,
        },
        "unit": unit,
        "extent": points(marks.extent),
        "centres": steps(marks.centres - middle),
        "sides": steps(marks.sides),
        "vertices": steps(marks.outlines.vertices - middle) if marks.outlines else None,
        "ends": _packed(marks.outlines.ends) if marks.outlines else None,
        "ids": None if marks.merged else _ids_if_few(ids.take(marks.items)),
        "grey": DROPPED_GREY,
        "layers": [
            {
                "name": layer.name,
                "colour": layer.colour,
                "height": order.index(layer.name),
                "marks": _packed(layer.marks),
                "cut": _packed(layer.excluded) if with_excluded and layer.excluded is not None else "",
            }
            for layer in item_map.layers
        ],
        "sites": [points(site.extent) for site in item_map.sites],
        "guides": [
            guide._asdict() | {"line": points(guide.line), "at": points(guide.at)}
            for guide in item_map.projection.guides()
        ],
    }


def _packed(numbers: Ints) -> str:
    return b64encode(numbers.astype("<i4").tobytes()).decode()


def _ids_if_few(ids: pa.Array) -> list[str] | None:
    """The ids, or None if they would take too much room as JSON, where one character can take twelve."""
    names = ids.to_pylist() if ids.nbytes <= MOST_ID_CHARACTERS else None
    return names if len(json.dumps(names)) <= MOST_ID_CHARACTERS else None
