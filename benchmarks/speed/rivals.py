"""What users run today. Reading the input is left out of their time, but for the audit's."""

from itertools import permutations

import numpy as np
import pandas as pd

from benchmarks.speed.child import start_clock
from benchmarks.speed.inputs import SIDES
from geomoat.problem.goal import largest_remainder

SHARES = np.array([0.8, 0.1, 0.1])
MILP_SECONDS = 30
REGIONS = 10


def _counts(source):
    """Images by classes, and the targets as splits by classes."""
    if source.suffix == ".csv":
        counts = pd.read_csv(source).groupby(["filename", "class"]).size().unstack(fill_value=0).to_numpy()
    else:
        counts = pd.read_parquet(source).drop(columns="filename").to_numpy()
    return counts, np.transpose([largest_remainder(total, SHARES) for total in counts.sum(axis=0)])


def _error(counts, targets, splits):
    actual = np.array([counts[splits == split].sum(axis=0) for split in range(len(targets))])
    return {"error": float((abs(actual - targets) / np.maximum(1, targets)).sum())}


def _layer(source):
    import geopandas
    import shapely

    frame = pd.read_parquet(source)
    layer = geopandas.GeoDataFrame(frame, geometry=shapely.box(*frame[SIDES].to_numpy().T), crs=4326)
    return layer.to_crs(layer.estimate_utm_crs())


def plain_milp(source, _, targets=None):
    """A binary for each image and split, as in the tree-species study. `targets` is a file as for geomoat."""
    from scipy import optimize, sparse

    counts, by_ratios = _counts(source)
    if targets is None:
        sizes, targets = largest_remainder(len(counts), SHARES), by_ratios
    else:
        table = pd.read_csv(targets, index_col="split")
        sizes, targets = table.pop("items").to_numpy(), table.to_numpy()
    start_clock()
    images, each_split, slack = len(counts), sparse.eye(len(SHARES)), sparse.eye(targets.size)
    rows = sparse.bmat(
        [
            [sparse.hstack([sparse.eye(images)] * len(SHARES)), None, None],
            [sparse.kron(each_split, np.ones((1, images))), None, None],
            [sparse.kron(each_split, counts.T), -slack, slack],
        ]
    )
    wanted = np.r_[np.ones(images), sizes, targets.ravel()]
    cost = np.r_[np.zeros(images * len(SHARES)), np.tile(1 / np.maximum(1, targets.ravel()), 2)]
    found = optimize.milp(
        cost,
        integrality=cost == 0,
        bounds=(0, np.where(cost == 0, 1, np.inf)),
        constraints=(rows, wanted, wanted),
        options={"time_limit": MILP_SECONDS},
    )
    if found.x is None:
        return {"error": np.inf}
    return _error(counts, targets, found.x[cost == 0].reshape(-1, images).argmax(axis=0))


def splitkit(source, _):
    import splitkit

    counts, targets = _counts(source)
    frame = pd.DataFrame(counts).add_prefix("class")
    start_clock()
    options = {"group_col": "image", "count_cols": list(frame), "unstratifiable": "keep", "seed": 0}
    found = splitkit.split(frame.assign(image=frame.index), tuple(SHARES), **options)
    splits = np.empty(len(counts), int)
    for split, rows in enumerate(found.indices.astuple()):
        splits[rows] = split
    return _error(counts, targets, splits)


def hot_recipe(source, _, buffer, every_choice=False):
    """Ten k-means regions, one for test and one for validation; then what lies too near them is dropped.

    Which two are taken is luck, so `every_choice` gives the means over all 90 choices, and takes longer.
    """
    from sklearn.cluster import KMeans

    layer = _layer(source)
    start_clock()
    tiles = layer.geometry
    regions = KMeans(REGIONS, n_init=10, random_state=0).fit_predict(tiles.centroid.get_coordinates())
    held_out = range(REGIONS if every_choice else 2)
    near = [tiles.distance(tiles[regions == region].union_all()).to_numpy() < buffer for region in held_out]
    measures, scores = np.c_[np.ones(len(layer)), layer.filter(regex="^n_")], []
    for test, val in permutations(held_out, 2) if every_choice else [(0, 1)]:
        splits = ~near[test] & ~near[val], (regions == val) & ~near[test], regions == test
        actual = np.array([measures[chosen].sum(axis=0) for chosen in splits])
        kept = actual[:, 0].sum() / len(layer)
        scores.append((1 - kept, np.abs(actual / np.outer(kept * SHARES, measures.sum(axis=0)) - 1).mean()))
    return dict(zip(("dropped_share", "mix_error"), np.mean(scores, axis=0).tolist(), strict=True))


def sjoin_nearest(source, _, buffer, held_out_only=False):
    """As the audit: the held-out tiles near train, and every tile near another split. It measures in a UTM zone."""
    layer = _layer(source)
    splits, train = layer["split"], layer["split"] == "train"

    def near(asked, others):
        found = layer[asked].sjoin_nearest(layer[others][["geometry"]], max_distance=buffer)
        return layer.index.isin(found.index)

    leaking = near(~train, train)
    answer = {"leaking": splits[leaking].value_counts().to_dict()}
    if held_out_only:
        return answer
    others = sum(near((splits == name) & ~leaking, ~train & (splits != name)).sum() for name in splits.unique())
    return answer | {"offending": int(leaking.sum() + others)}
