"""An invented city, cut into overlapping tiles with object counts, for the demo, the tests and the benchmarks."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.model.arrays import Floats, Ints

TILE = 64
STRIDE = 56
"""Metres from one tile to the next, so that neighbours overlap as training chips often do."""
NEIGHBOURHOOD = 420
"""Metres at which the correlation of each class's density has fallen to 5%."""
CLASSES = {"house": (9.0, 0.6), "tree": (6.0, 0.8), "shop": (0.8, 1.0), "warehouse": (0.15, 1.3), "pool": (0.03, 1.5)}
"""Each class's mean count in a tile, and how patchy it is."""
METRES_PER_DEGREE = 111_195


def generate_city(tiles: int = 12_000, seed: int = 0, centre: tuple[float, float] = (-24.0, 36.0)) -> pa.Table:
    """A row for each tile: `id`, `bbox_west` to `bbox_north` in degrees, and a count `n_<class>` for each class."""
    rng = np.random.default_rng(seed)
    side = int(np.sqrt(2.2 * tiles)) + 4
    rows, columns = _built_up(side, tiles, rng)
    north = centre[1] + (side / 2 - rows) * STRIDE / METRES_PER_DEGREE
    degrees_east = 1 / (METRES_PER_DEGREE * np.cos(np.radians(centre[1])))
    west = centre[0] + (columns - side / 2) * STRIDE * degrees_east
    bounds = {
        "bbox_west": (west + 180) % 360 - 180,
        "bbox_south": north - TILE / METRES_PER_DEGREE,
        "bbox_east": (west + TILE * degrees_east + 180) % 360 - 180,
        "bbox_north": north,
    }
    numbers = pc.utf8_lpad(pa.array(np.arange(tiles)).cast(pa.string()), len(str(tiles)), "0")
    table = {"id": pc.binary_join_element_wise("tile", numbers, "-")}
    table |= {name: degrees.round(7) for name, degrees in bounds.items()}
    for name, (mean, patchiness) in CLASSES.items():
        density = np.exp(patchiness * _smooth_noise(side, NEIGHBOURHOOD / STRIDE, rng)[rows, columns])
        table[f"n_{name}"] = rng.poisson(mean * density / density.mean())
    return pa.table(table)


def _built_up(side: int, tiles: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The rows and columns of the cells nearest the centre, within a ragged edge and off a winding river."""
    y, x = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    remoteness = np.hypot(0.85 * x, y) + 0.07 * _smooth_noise(side, side / 5, rng)
    river = np.abs(y - 0.35 * x - 0.14 * np.sin(5 * x + rng.uniform(0, 6)) - 0.1) < 0.025
    cells = np.sort(np.argpartition(np.where(river, np.inf, remoteness), tiles, axis=None)[:tiles])
    return cells // side, cells % side


def _smooth_noise(side: int, reach: float, rng: np.random.Generator) -> Floats:
    """A Gaussian field of unit variance, whose correlation falls to 5% at `reach` cells."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    spectrum = np.fft.rfft2(rng.standard_normal((side, side))) * np.exp(-((np.pi * reach * frequency) ** 2) / 6)
    field = np.fft.irfft2(spectrum, (side, side))
    return np.asarray((field - field.mean()) / field.std())
