"""What a variogram is taken of: class counts and values, on scales where no few items outweigh the rest."""

from collections.abc import Iterator, Sequence

import numpy as np

from geomoat.model.arrays import Floats, Ints
from geomoat.model.catalog import Catalog


def commonest_classes(catalog: Catalog, most: int) -> list[int]:
    """The classes that occur in the most items, in the catalogue's order."""
    holders = np.bincount(catalog.counts.indices, minlength=len(catalog.classes))
    return sorted(np.argsort(-holders, kind="stable")[:most].tolist())


def variables(catalog: Catalog, classes: Sequence[int], items: Ints) -> Iterator[tuple[str, Floats]]:
    """At these items, the square root of each class's count and the rank of each value."""
    counts = catalog.counts[items][:, classes].tocsc()
    for column, index in enumerate(classes):
        yield catalog.classes[index], np.sqrt(counts[:, [column]].toarray().ravel().astype(float))
    for name, values in catalog.values.items():
        yield name, _ranks(values[items])


def deviations(values: Floats, strata: Ints) -> Floats:
    """From the mean of each item's stratum, in standard deviations. All zero if nothing varies."""
    known = ~np.isnan(values)
    means = np.bincount(strata, np.where(known, values, 0)) / np.maximum(1, np.bincount(strata, known))
    centred = values - means[strata]
    spread = np.sqrt(np.nansum(centred**2) / max(1, known.sum()))
    return np.asarray(centred / spread if spread > 1e-9 else centred * 0)


def _ranks(values: Floats) -> Floats:
    _, codes, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.where(np.isnan(values), np.nan, (np.cumsum(ties) - ties / 2)[codes])
