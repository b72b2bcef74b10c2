"""Countries as Natural Earth draws them at 1:110 million. The data is in the public domain, and ships with pyogrio."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geomoat.model.arrays import Floats

SHAPEFILE = "tests/fixtures/naturalearth_lowres/naturalearth_lowres.shp"
NEAR_DEGREES = 0.3
"""About how far the outlines may be from the true coasts and borders."""


class Country(NamedTuple):
    name: str
    shape: Any

    @property
    def rings(self) -> list[Floats]:
        """Longitudes and latitudes of its outlines and holes. Each ring ends where it starts."""
        import shapely

        return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(self.shape))]


@cache
def countries() -> list[Country]:
    """Every country, or none if pyogrio was packaged without its test data."""
    import pyogrio.raw
    import shapely

    path = Path(pyogrio.__file__).parent / SHAPEFILE
    if not path.exists():
        return []
    *_, shapes, (names,) = pyogrio.raw.read(path, columns=["name"])
    return list(map(Country, names, shapely.from_wkb(shapes)))


def countries_near(positions: Floats) -> list[str]:
    """The countries that these longitudes and latitudes lie in, or else beside, starting with the one that has most."""
    offsets = np.reshape(np.mgrid[-1:2, -1:2], (2, -1)).T * NEAR_DEGREES
    return _holding(positions) or _holding((positions[:, None] + offsets).reshape(-1, 2))[:1]


def _holding(probes: Floats) -> list[str]:
    import shapely

    tree = shapely.STRtree([each.shape for each in countries()])
    holders, hits = np.unique_counts(tree.query(shapely.points(probes), "within")[1])
    return [countries()[each].name for each in holders[np.lexsort((holders, -hits))]]
