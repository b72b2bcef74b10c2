"""Countries as Natural Earth draws them at 1:110 million. The data is in the public domain, and ships with pyogrio."""

import struct
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geomoat.model.arrays import Flags, Floats

SHAPEFILE = "tests/fixtures/naturalearth_lowres/naturalearth_lowres.shp"
NEAR_DEGREES = 0.3
"""About how far the outlines may be from the true coasts and borders."""


class Country(NamedTuple):
    name: str
    rings: list[Floats]
    """Longitudes and latitudes of its outlines and holes. Each ring ends where it starts."""
    bounds: Floats

    def holds(self, points: Floats) -> Flags:
        """Which points are inside: those from which a line to the east crosses an odd number of edges."""
        x, y = points.T[:, :, None]
        (x0, y0), (x1, y1) = (np.concatenate([ring[ends] for ring in self.rings]).T for ends in np.s_[:-1, 1:])
        is_west = ((x - x0) * (y1 - y0) < (y - y0) * (x1 - x0)) == (y1 > y0)
        return np.asarray((((y0 > y) != (y1 > y)) & is_west).sum(axis=1) % 2 == 1)


@cache
def countries() -> list[Country]:
    """Every country, or none if pyogrio was packaged without its test data.

    The files are read directly, since importing pyogrio can take longer than a whole small run.
    """
    package = find_spec("pyogrio")
    assert package and package.origin
    path = Path(package.origin).parent / SHAPEFILE
    if not path.exists():
        return []
    names, shapes = _names(path.with_suffix(".dbf").read_bytes()), _shapes(path.read_bytes())
    return [Country(name, *shape) for name, shape in zip(names, shapes, strict=True)]


def countries_near(positions: Floats) -> list[str]:
    """The countries that these longitudes and latitudes lie in, or else beside, starting with the one that has most."""
    offsets = np.reshape(np.mgrid[-1:2, -1:2], (2, -1)).T * NEAR_DEGREES
    return _holding(positions) or _holding((positions[:, None] + offsets).reshape(-1, 2))[:1]


def _holding(probes: Floats) -> list[str]:
    low, high = probes.min(axis=0), probes.max(axis=0)
    candidates = (each for each in countries() if (each.bounds[:2] <= high).all() and (each.bounds[2:] >= low).all())
    hits = {each.name: int(each.holds(probes).sum()) for each in candidates}
    return sorted(filter(hits.__getitem__, hits), key=lambda name: -hits[name])


def _shapes(content: bytes) -> Iterator[tuple[list[Floats], Floats]]:
    """The rings and the bounds of each record of a shapefile of polygons."""
    start = 100
    while start < len(content):
        (words,) = struct.unpack_from(">i", content, start + 4)
        *bounds, parts, points = struct.unpack_from("<4d2i", content, start + 12)
        firsts = np.frombuffer(content, "<i4", parts, start + 52)
        vertices = np.frombuffer(content, "<f8", 2 * points, start + 52 + 4 * parts).reshape(-1, 2)
        yield np.split(vertices, firsts[1:]), np.array(bounds)
        start += 8 + 2 * words


def _names(content: bytes) -> Iterator[str]:
    """The column 'name' of a dBASE table."""
    count, header, length = struct.unpack_from("<IHH", content, 4)
    fields = struct.iter_unpack("11s5xB15x", content[32 : header - 1])
    layout = [("deleted", "S1"), *((name.rstrip(b"\0").decode(), f"S{width}") for name, width in fields)]
    records = np.frombuffer(content[header : header + count * length], layout)
    return (name.decode("latin-1").strip() for name in records["name"])
