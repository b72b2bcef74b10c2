"""Random fields whose range is known."""

import numpy as np

CORRELATIONS = {
    "exponential": lambda lag: np.exp(-3 * lag),
    "spherical": lambda lag: np.where(lag < 1.232, 1 - 1.5 * lag / 1.232 + 0.5 * (lag / 1.232) ** 3, 0),
    "gaussian": lambda lag: np.exp(-3 * lag**2),
}


def field_at(rng, points, model, practical_range, side=10_000, cells=500):
    """A field of unit variance on a square that wraps around, read at points inside it."""
    axis = np.minimum(np.arange(cells), cells - np.arange(cells)) * side / cells
    spectrum = np.fft.rfft2(CORRELATIONS[model](np.hypot(axis, axis[:, None]) / practical_range)).real
    grid = np.fft.irfft2(np.sqrt(spectrum.clip(0)) * np.fft.rfft2(rng.normal(size=(cells, cells))))
    return grid[tuple((points * cells / side).astype(int).T % cells)]


def clustered(rng, count, sites, radius, side=10_000):
    centres = rng.uniform(radius, side - radius, (sites, 2))
    return centres[rng.integers(sites, size=count)] + rng.uniform(-radius, radius, (count, 2))
