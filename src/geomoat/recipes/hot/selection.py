"""The tiles of a build that are published: those with a split, less the empty ones beyond `negative_ratio`."""

import hashlib
from collections import Counter
from fractions import Fraction

import numpy as np
import pyarrow as pa

from geomoat.model.diagnostics import joined, option
from geomoat.model.errors import InfeasibleError
from geomoat.recipes.hot.build import HotBuild
from geomoat.recipes.hot.splits_file import Splits


def published_splits(build: HotBuild, splits: Splits, negative_ratio: float | None) -> pa.Array:
    """The split of each of the build's rows, or null for a row that is not published."""
    names = [splits.tiles.get(tile.id) for tile in build.tiles]
    if negative_ratio is not None:
        for row in _surplus(build, names, Fraction(str(negative_ratio))):
            names[row] = None
        if emptied := sorted(set(splits.tiles.values()).difference(names)):
            raise InfeasibleError(
                f"negative_ratio: {negative_ratio:g} leaves no tile in {joined(emptied)}, where none has a label. "
                f"Raise it or remove it from the config, or split again with another {option('seed')}."
            )
    return pa.array(names, pa.string())


def _surplus(build: HotBuild, names: list[str | None], ratio: Fraction) -> list[int]:
    """Each project's empty tiles beyond its limit. Every split keeps the same share of its own, chosen by hash."""
    labelled, empty = Counter[int](), dict[int, list[int]]()
    for row, features in enumerate(build.read(["num_features"])[0].to_pylist()):
        project = build.tiles[row].project.id
        if names[row] and features:
            labelled[project] += 1
        elif names[row]:
            empty.setdefault(project, []).append(row)
    surplus = []
    for project, rows in empty.items():
        rows.sort(key=lambda row: (names[row], hashlib.sha256(build.tiles[row].id.encode()).digest()))
        kept = min(len(rows), int(ratio * labelled[project]))
        evenly_spaced = (2 * np.arange(kept) + 1) * len(rows) // max(1, 2 * kept)
        surplus += np.delete(rows, evenly_spaced).tolist()
    return surplus
