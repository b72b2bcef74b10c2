"""Sparse matrices: sums of rows without the widened copy that a product makes, and connected components."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, csr_array, hstack

from geomoat.compute.compiled import kernel
from geomoat.compute.workers import on_threads
from geomoat.model.arrays import Floats, Ints

ROWS_AT_ONCE = 1 << 19
"""In one piece of a sum."""
ROWS_A_STEP = 1 << 15
"""In one piece of `side_by_side`, which copies them."""
MANY_ENTRIES = 1 << 22
"""From here on, a kernel saves more time than it takes to load."""


def sum_rows(matrix: csr_array, owners: Ints, count: int) -> csr_array:
    """The sum of each owner's rows. A row whose owner is negative counts for nobody."""
    if matrix.nnz > max(MANY_ENTRIES, 4 * count * matrix.shape[1]):
        return csr_array(split_totals(matrix, owners, count))
    total = csr_array((count, matrix.shape[1]))
    for start in range(0, len(owners), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        rows = matrix[part] if len(owners) > ROWS_AT_ONCE else matrix
        total += one_hot(owners[part], count).T.tocsr() @ rows
    return total


def split_totals(matrix: csr_array, assignment: Ints, splits: int) -> Floats:
    """The sum of each split's rows, as a dense array. For so few sums this is ten times faster than `sum_rows`."""
    assignment = assignment.astype(np.int32, copy=False)

    def add(start: int) -> Floats:
        totals, rows = np.zeros((splits, matrix.shape[1])), slice(start, start + step)
        _add_rows(matrix.indptr[start:], matrix.indices, matrix.data, assignment[rows], totals)
        return totals

    step = max(ROWS_AT_ONCE, len(assignment) // 4 + 1)
    return np.asarray(sum(on_threads(add, range(0, max(1, len(assignment)), step))))


@kernel
def _add_rows(starts: Ints, columns: Ints, values: Floats, assignment: Ints, totals: Floats) -> None:
    for row in range(len(assignment)):
        if assignment[row] >= 0:
            for entry in range(starts[row], starts[row + 1]):
                totals[assignment[row], columns[entry]] += values[entry]


def side_by_side(blocks: Sequence[csr_array]) -> csr_array:
    """SciPy's `hstack`, some rows at a time, since it would hold a second copy of the whole result."""
    count, filled = blocks[0].shape[0], sum(block.nnz for block in blocks)
    # Counts are mostly small, and a byte for each saves a third of the matrix.
    types = (np.min_scalar_type(each.data.max(initial=0)) if each.dtype.kind == "i" else each.dtype for each in blocks)
    data = np.empty(filled, np.result_type(*types))
    indices = np.empty(filled, np.int32 if filled < 2**31 else np.int64)
    starts = np.zeros(count + 1, indices.dtype)
    for block in blocks:
        starts += block.indptr

    def fill(first: int) -> None:
        rows = hstack([_rows_from(block, first) for block in blocks], "csr")
        entries = slice(starts[first], starts[first] + rows.nnz)
        data[entries], indices[entries] = rows.data, rows.indices

    on_threads(fill, range(0, count, ROWS_A_STEP))
    return csr_array((data, indices, starts), shape=(count, sum(block.shape[1] for block in blocks)))


def _rows_from(matrix: csr_array, first: int) -> csr_array:
    """One step's rows. SciPy's slice would test the column of every entry."""
    starts = matrix.indptr[first : first + ROWS_A_STEP + 1]
    entries = slice(starts[0], starts[-1])
    return csr_array(
        (matrix.data[entries], matrix.indices[entries], starts - starts[0]), shape=(len(starts) - 1, matrix.shape[1])
    )


def largest_columns(matrix: csr_array) -> Ints:
    """Each row's first column with its largest value, or -1 if none is above 0. SciPy's `argmax` loops in Python."""
    rows, found = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr)), np.full(matrix.shape[0], matrix.shape[1])
    is_largest = (matrix.data == matrix.max(axis=1).toarray().ravel()[rows]) & (matrix.data > 0)
    np.minimum.at(found, rows[is_largest], matrix.indices[is_largest].astype(found.dtype))
    return np.where(found < matrix.shape[1], found, -1)


def one_hot(codes: Ints, count: int, dtype: type = float) -> csr_array:
    """A row for each code, with a 1 in its column; the row of a negative code is empty."""
    present = codes >= 0
    index = np.int32 if max(len(codes), count) < 2**31 else np.int64
    starts = np.concatenate([np.zeros(1, index), np.cumsum(present, dtype=index)])
    return csr_array((np.ones(starts[-1], dtype), codes[present].astype(index), starts), shape=(len(codes), count))


def join_groupings(*groupings: Ints) -> Ints:
    """The groups that several groupings make together, numbered in order of first item."""
    items = np.arange(len(groupings[0]))
    partners = [_first_with(np.asarray(grouping), items) for grouping in groupings]
    return _components(len(items), np.tile(items, len(partners)), np.concatenate(partners))


def components_of_keys(keys: csr_array) -> Ints:
    """Each item's connected component, where items that share a key are joined. `keys` is items by keys."""
    items, held = keys.nonzero()
    return _components(keys.shape[0], items, _first_with(held, items))


def _first_with(keys: Ints, items: Ints) -> Ints:
    """For each entry, the first item that has the same key."""
    first = np.full(int(keys.max(initial=0)) + 1, np.iinfo(np.int64).max)
    np.minimum.at(first, keys, items.astype(np.int64))
    return first[keys]


def _components(count: int, items: Ints, partners: Ints) -> Ints:
    from scipy.sparse.csgraph import connected_components

    edges = coo_array((np.ones(len(items), bool), (items, partners)), shape=(count, count))
    return np.asarray(connected_components(edges, directed=False)[1], np.int64)  # numbered as they are met
