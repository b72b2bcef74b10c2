"""Which row of the places each row of X is: by its coordinates, its index, its values in an earlier X, or position."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from geomoat.cross_validation.columns import (
    MOST_REMEMBERED,
    Columns,
    columns_of,
    comparable,
    geometry_of,
    index_of,
    row_count,
)
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

MOST_TABLES = 4
REMEDY = (
    "Take the places from X itself, as in SpatialKFold(xy=('lon', 'lat')), "
    "or give X and the places one pandas index of unique ids."
)


class Match(NamedTuple):
    """A code for each row of two tables. Rows with the same code have the same values."""

    known: Ints
    given: Ints

    def agrees(self, rows: Ints | None) -> bool:
        return rows is not None and np.array_equal(self.known[rows], self.given)

    @property
    def has_ties(self) -> bool:
        return bool(np.bincount(self.known)[self.given].max() > 1)

    def rows(self) -> Ints:
        """The known row of each given row. Equal rows are paired in their order."""
        known, given = np.argsort(self.known, kind="stable"), np.argsort(self.given, kind="stable")
        codes, rows = self.given[given], np.empty(len(given), np.int64)
        repeat = (np.arange(len(codes)) - np.searchsorted(codes, codes)) % np.bincount(self.known)[codes]
        rows[given] = known[np.searchsorted(self.known[known], codes) + repeat]
        return rows


@dataclass
class Alignment:
    """What is known of the places' rows. It learns from each X that has them all."""

    count: int
    index: Any
    coordinates: Columns
    others: Columns
    """The other columns that decide the folds, such as times."""
    has_geometry: bool
    ties_are_alike: bool
    """Whether rows with the same coordinates can stand for each other."""
    earlier: deque[Columns] = field(default_factory=lambda: deque(maxlen=MOST_TABLES))

    def rows_of(self, X: Any) -> Ints:
        """The row of the places for each row of X. Raises InputError where that is in doubt."""
        columns, index, count = comparable(columns_of(X), geometry_of(X)), index_of(X), row_count(X)
        rows, doubt = self._by_index(index, count)
        located = _match(self.coordinates | self.others, columns, len(self.coordinates))
        if located is None and self.has_geometry and geometry_of(X) is not None:
            raise InputError(f"The geometries of X are not those of SpatialKFold's places. {REMEDY}")
        if located and located.agrees(rows):
            doubt = None
        elif located and (self.ties_are_alike or not located.has_ties):
            rows, doubt = located.rows(), None
        elif located:
            rows, doubt = None, "X is in another order than the places, and some of its rows share a place."
        if not located or (located.has_ties and not self.ties_are_alike):
            rows, doubt = self._by_earlier(columns, rows, doubt)
        if rows is None or doubt:
            raise InputError(f"{doubt} {REMEDY}")
        if not located and _are_unrelated(self.coordinates, columns, rows):
            raise InputError(f"The coordinates in X are not those of the places of its rows. {REMEDY}")
        if count == self.count == len(np.unique(rows)):
            self._remember(columns, index, np.argsort(rows))
        return rows

    def _by_index(self, index: Any, count: int) -> tuple[Ints | None, str | None]:
        """The rows that the index or else position suggests, and any reason to doubt them."""
        own, by_position = self.index, np.arange(count) if count == self.count else None
        if index is None or own is None:
            if by_position is None:
                return None, f"X has {count:,} rows, but SpatialKFold has {self.count:,} places."
            if index is not None and not _is_default(index) and _is_default(index.sort_values()):
                return by_position, "X was reordered, and the places have no index to show whether they were too."
            return by_position, None
        if index.equals(own):
            return by_position, None
        if not own.is_unique:
            return None, "The index of X differs from that of the places, in which labels repeat."
        rows = own.get_indexer(index)
        if rows.min() < 0:
            if by_position is not None and (_is_default(index) or _is_default(own)):
                return by_position, None
            return None, f"X has the index label {index[rows.argmin()]}, which the places lack."
        if _is_default(index):
            return rows, "The index of X only counts its rows, so it may have been reset, and the places' differs."
        return rows, None

    def _by_earlier(self, columns: Columns, rows: Ints | None, doubt: str | None) -> tuple[Ints | None, str | None]:
        """The rows and the doubt, once X is compared with each earlier X."""
        for match in filter(None, (_match(each, columns, len(each)) for each in tuple(self.earlier))):
            if match.agrees(rows):
                doubt = None
            elif not doubt or len(match.given) == self.count:  # either order may be the wrong one
                return None, "X has the rows of an earlier X in another order."
            elif match.has_ties:
                rows = None
            else:
                rows, doubt = match.rows(), None
        return rows, doubt

    def _remember(self, columns: Columns, index: Any, order: Ints) -> None:
        if index is not None and index.is_unique and _lacks_labels(self.index, index):
            self.index = index[order]
        kept = {name: column[order] for name, column in islice(columns.items(), MOST_REMEMBERED)}
        if kept and not any(_are_equal(kept, each) for each in tuple(self.earlier)):
            self.earlier.append(kept)


def _is_default(index: Any) -> bool:
    return bool(np.array_equal(index, np.arange(len(index))))


def _lacks_labels(own: Any, index: Any) -> bool:
    return own is None or (_is_default(own) and not index.isin(own).all())


def _are_unrelated(coordinates: Columns, columns: Columns, rows: Ints) -> bool:
    """Whether X has columns named as the coordinates, which even rounding or scaling cannot have made from them."""
    if not all(name in columns and columns[name].dtype == own.dtype == np.int64 for name, own in coordinates.items()):
        return False
    pairs = ((own[rows].view(float), columns[name].view(float)) for name, own in coordinates.items())
    return any(np.ptp(own) and np.ptp(given) and np.corrcoef(own, given)[0, 1] < 0.99 for own, given in pairs)


def _are_equal(first: Columns, second: Columns) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


def _match(known: Columns, given: Columns, enough: int) -> Match | None:
    """The rows of two tables by the columns that they share. None unless the given rows are among the known ones.

    Fewer than `enough` columns count only if they tell most rows apart.
    """
    shared = list(_shared_columns(known, given))
    if not shared:
        return None
    count, codes = len(shared[0][0]), np.zeros(sum(map(len, shared[0])), np.int64)
    for pair in shared:
        values = np.unique(np.concatenate(pair), return_inverse=True)[1]
        codes = np.unique(codes * len(codes) + values, return_inverse=True)[1]
    match = Match(codes[:count], codes[count:])
    have, need = (np.bincount(each, minlength=codes.max() + 1) for each in match)
    is_telling = np.count_nonzero(have) * 2 > count
    # Rows may be drawn twice, but not on a grid, where any small numbers would pass for a place.
    may_repeat = any(len(np.unique(own)) * 2 > count for own, _ in shared)
    fits = have[match.given].all() if may_repeat else (need <= have).all()
    return match if fits and (is_telling or len(shared) >= enough) else None


def _shared_columns(known: Columns, given: Columns) -> Iterator[tuple[Any, Any]]:
    """Each known column with a given one that holds only its values: that of its name or, if it is varied, any."""
    unused = dict(given)
    for name, own in known.items():
        distinct = np.unique(own)
        for other in (name, *unused) if 2 * len(distinct) ** 2 > len(own) else (name,):
            if other in unused and _holds(distinct, unused[other][:8]) and _holds(distinct, unused[other]):
                yield own, unused.pop(other)
                break


def _holds(distinct: Any, values: Any) -> bool:
    if distinct.dtype != values.dtype:
        return False
    return np.array_equal(distinct.take(np.searchsorted(distinct, values), mode="clip"), values)
