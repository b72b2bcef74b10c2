"""The sheet as JSON for map.js. Coordinates travel as 32-bit steps across the sheet, in base 64."""

import json
from base64 import b64encode
from typing import Any

import numpy as np
import pyarrow as pa

from geomoat.geometry.earth import MEAN_RADIUS
from geomoat.model.arrays import Floats, Ints
from geomoat.report.palette import DROPPED_GREY
from geomoat.report.sheet import Sheet

MOST_ID_CHARACTERS = 500_000
MOST_CUTS = 100_000


def map_data(sheet: Sheet, ids: pa.Array, unit: str) -> dict[str, Any]:
    marks = sheet.marks
    middle, width = marks.extent.mean(axis=0), float(np.ptp(marks.extent, axis=0).max()) or 1.0
    step = max(width, float(marks.sides.max())) / 2**30

    def steps(lengths: Floats) -> str:
        return _packed(np.rint(lengths / step).astype(np.int32))

    def points(places: Floats) -> Any:
        return np.rint((places - middle) / step).tolist()

    with_cuts = sum(len(layer.cut) for layer in sheet.layers if layer.cut is not None) <= MOST_CUTS
    order = [layer.name for layer in sheet.bottom_up]
    return {
        "projection": {"kind": sheet.projection.kind, "radius": MEAN_RADIUS, "middle": middle.tolist(), "step": step},
        "unit": unit,
        "extent": points(marks.extent),
        "centres": steps(marks.centres - middle),
        "sides": steps(marks.sides),
        "vertices": marks.outlines and steps(marks.outlines[0] - middle),
        "ends": marks.outlines and _packed(marks.outlines[1]),
        "ids": None if marks.merged else _few_ids(ids.take(marks.items)),
        "grey": DROPPED_GREY,
        "layers": [
            {
                "name": layer.name,
                "colour": layer.colour,
                "height": order.index(layer.name),
                "marks": _packed(layer.marks),
                "cut": _packed(layer.cut) if with_cuts and layer.cut is not None else "",
            }
            for layer in sheet.layers
        ],
        "sites": [points(site.extent) for site in sheet.sites],
        "guides": [
            guide._asdict() | {"line": points(guide.line), "at": points(guide.at)}
            for guide in sheet.projection.guides()
        ],
    }


def _packed(numbers: Ints) -> str:
    return b64encode(numbers.astype("<i4").tobytes()).decode()


def _few_ids(ids: pa.Array) -> list[str] | None:
    """Judged as JSON writes them, where one character can take twelve."""
    listed = ids.to_pylist() if ids.nbytes <= MOST_ID_CHARACTERS else None
    return listed if len(json.dumps(listed)) <= MOST_ID_CHARACTERS else None
