"""Units: the sets of items that a search moves as one, such as the components of the conflict graph."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from geomoat.compute.sparse import one_hot, sum_rows
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import working
from geomoat.problem import ITEMS, Problem


@dataclass(frozen=True)
class Units:
    """What a search needs to know of each unit."""

    measures: csr_array
    allowed: Flags
    """Units by splits: whether the split is open to every item of the unit."""
    staying: Floats | None
    """Units by splits: the cost of change that a unit saves by being in that split."""

    def __len__(self) -> int:
        return len(self.allowed)

    @classmethod
    def of_items(cls, problem: Problem) -> Units:
        """A unit for each item."""
        staying = None
        if problem.restrictions.previous is not None:
            staying = one_hot(problem.restrictions.previous, len(problem.splits)).toarray() * problem.change_cost
        return cls(problem.measures, problem.open_splits, staying)

    def merged(self, owners: Ints, count: int) -> Units:
        """One unit for each owner. A negative owner leaves its unit out."""
        allowed, staying = np.ones((count, self.allowed.shape[1]), bool), None
        if not self.allowed.all():
            allowed = sum_rows(csr_array(~self.allowed), owners, count).toarray() == 0
        if self.staying is not None:
            staying = one_hot(owners, count).T @ self.staying
        return Units(sum_rows(self.measures, owners, count), allowed, staying)

    def sizes(self) -> Floats:
        """The number of items in each unit."""
        return np.asarray(self.measures[:, [ITEMS]].toarray().ravel(), float)

    def totals(self, assignment: Ints) -> Floats:
        """Splits by measures: what each split holds under this assignment."""
        return np.asarray(sum_rows(self.measures, assignment, self.allowed.shape[1]).toarray())

    def savings(self) -> Floats:
        """`staying` for a kernel: no rows if there is nothing to save."""
        return np.zeros((0, self.allowed.shape[1])) if self.staying is None else np.ascontiguousarray(self.staying)


def components_of(problem: Problem) -> Ints:
    """Each item's connected component: the set that links and conflicts chain it to."""
    if problem.separation.footprints is not None:
        working("Finding what lies too near")
    return problem.separation.components()


def merged_units(problem: Problem, owners: Ints) -> Units:
    """One unit for each owner, where `owners` gives each item's, numbered from 0."""
    items = Units.of_items(problem)
    in_order = len(owners) == owners.max() + 1 and (np.diff(owners) == 1).all()
    return items if in_order else items.merged(owners, int(owners.max()) + 1)
