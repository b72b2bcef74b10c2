"""Adding up rows of a sparse matrix, without the widened copy of it that a matrix product makes."""

import numpy as np
from scipy.sparse import csr_array

from geomoat.arrays import Floats, Ints
from geomoat.compiled import kernel

ROWS_AT_ONCE = 1 << 19


def sum_rows(matrix: csr_array, owners: Ints, count: int) -> csr_array:
    """The sum of each owner's rows. A row whose owner is negative counts for nobody."""
    total = csr_array((count, matrix.shape[1]))
    for start in range(0, len(owners), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        rows = matrix[part] if len(owners) > ROWS_AT_ONCE else matrix
        total += one_hot(owners[part], count).T.tocsr() @ rows
    return total


def split_totals(matrix: csr_array, labels: Ints, splits: int) -> Floats:
    """As `sum_rows`, for so few owners that the sums may be dense. This is ten times faster."""
    totals = np.zeros((splits, matrix.shape[1]))
    _add_rows(matrix.indptr, matrix.indices, matrix.data, labels.astype(np.int32, copy=False), totals)
    return totals


@kernel
def _add_rows(starts: Ints, columns: Ints, values: Floats, labels: Ints, totals: Floats) -> None:
    for row in range(len(labels)):
        if labels[row] >= 0:
            for entry in range(starts[row], starts[row + 1]):
                totals[labels[row], columns[entry]] += values[entry]


def one_hot(codes: Ints, count: int, dtype: type = float) -> csr_array:
    """A row for each code, with a 1 in its column; the row of a negative code is empty."""
    present = codes >= 0
    index = np.int32 if max(len(codes), count) < 2**31 else np.int64
    starts = np.concatenate([np.zeros(1, index), np.cumsum(present, dtype=index)])
    return csr_array((np.ones(starts[-1], dtype), codes[present].astype(index), starts), shape=(len(codes), count))
