"""Small datasets for the tests of `split`, and the promises checked by brute force."""

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter

import geomoat
from support.brute_force import Ground


def labels_of(result, ids):
    """Each id's split as an index, or -1, from the manifest alone."""
    manifest = result.manifest.to_pandas().set_index("id")["split"]
    assert sorted(manifest.index) == sorted(ids)
    codes = {name: index for index, name in enumerate(result.figures["sizes"])} | {"dropped": -1}
    return manifest.loc[list(ids)].map(codes).to_numpy()


def assert_sizes(labels, shares=(0.8, 0.1, 0.1)):
    sizes = np.bincount(labels[labels >= 0], minlength=len(shares))
    ideal = np.array(shares) * sizes.sum()
    assert (np.abs(sizes - ideal) <= np.maximum(1, 0.05 * ideal) + 1e-9).all(), (sizes, ideal)


def assert_sound(geometries, labels, buffer, groups=None, allowed=None, **ground):
    oracle = Ground(geometries, **ground)
    assert not oracle.leaks(labels, buffer)
    assert not oracle.needless_drops(labels, buffer, groups, allowed)
    if groups is not None:
        assert pd.Series(labels[labels >= 0]).groupby(np.asarray(groups)[labels >= 0]).nunique().max() == 1


def boxes_of(table):
    return shapely.box(*table[["minx", "miny", "maxx", "maxy"]].to_numpy(float).T)


def mosaic(side, seed=0, size=10, origin=(0, 0), sigma=2.0):
    """Tiles every 10 units on a plane, with two clustered classes."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side].reshape(2, -1) * 10 + np.array(origin[::-1])[:, None]
    table = pd.DataFrame({"id": [f"t{i}_{j}" for i, j in zip(x, y, strict=True)], "minx": x, "miny": y})
    table["maxx"], table["maxy"] = x + size, y + size
    for name, mean in (("a", 4), ("b", 1.5)):
        field = gaussian_filter(rng.normal(size=(side, side)), sigma, mode="wrap").ravel()
        table[f"n_{name}"] = rng.poisson(mean * np.exp(0.8 * (field - field.mean()) / field.std()))
    return table


def split_plane(table, **options):
    usual = {"id": "id", "bbox": "minx,miny,maxx,maxy", "crs": "none", "counts": "n_*", "effort": 0.2}
    return geomoat.split(table, **usual | options)


def box_rows(counts):
    """A row for each object, from images by classes."""
    image, label = np.nonzero(counts)
    repeats = np.asarray(counts)[image, label]
    names = [f"{index:05d}.tif" for index in np.repeat(image, repeats)]
    return pd.DataFrame({"filename": names, "class": np.repeat(label + 1, repeats)})
