"""Items merged into the units that a search moves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from geomoat.compute.sparse import one_hot, sum_rows
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.problem import ITEMS, Problem


@dataclass(frozen=True)
class Units:
    measures: csr_array
    allowed: Flags
    """Units by splits: open to every item of the unit."""
    staying: Floats | None
    """Units by splits: the cost of change that a unit saves by being in that split."""

    def __len__(self) -> int:
        return len(self.allowed)

    @classmethod
    def of_items(cls, problem: Problem) -> Units:
        shape = len(problem), len(problem.splits)
        allowed = np.broadcast_to(True, shape) if problem.restrictions.allowed is None else problem.restrictions.allowed
        staying = None
        if problem.restrictions.previous is not None:
            staying = one_hot(problem.restrictions.previous, shape[1]).toarray() * problem.change_cost
        return cls(problem.measures, allowed, staying)

    def merged(self, owners: Ints, count: int) -> Units:
        """One unit for each owner. A negative owner leaves its unit out."""
        allowed, staying = np.ones((count, self.allowed.shape[1]), bool), None
        if not self.allowed.all():
            allowed = sum_rows(csr_array(~self.allowed), owners, count).toarray() == 0
        if self.staying is not None:
            staying = one_hot(owners, count).T @ self.staying
        return Units(sum_rows(self.measures, owners, count), allowed, staying)

    def sizes(self) -> Floats:
        return np.asarray(self.measures[:, [ITEMS]].toarray().ravel(), float)

    def savings(self) -> Floats:
        """`staying` for a kernel: no rows if there is nothing to save."""
        return np.zeros((0, self.allowed.shape[1])) if self.staying is None else np.ascontiguousarray(self.staying)
