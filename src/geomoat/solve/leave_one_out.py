"""Buffered leave-one-out: a fold for each group, with the items that each may not train on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from geomoat import geometry
from geomoat.compute.sparse import one_hot
from geomoat.model.arrays import Flags, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InfeasibleError
from geomoat.model.partition import TRAIN
from geomoat.model.values import MOST_SPLITS
from geomoat.problem import Goal, Problem, Restrictions, Separation
from geomoat.problem.conflicts import ConflictRule, TooNear
from geomoat.solve.candidate import Candidate

MOST_FOLDS = 30_000
MOST_PAIRS = 10_000_000


def leave_one_out_problem(separation: Separation, is_background: Flags) -> Problem:
    """Each group is pinned to a fold of its own, but one of background alone, which only trains."""
    tested = np.unique(separation.groups[~is_background])
    if not 2 <= len(tested) <= MOST_FOLDS:
        raise InfeasibleError(
            f"{option('leave_one_out', True)} takes 2 to {MOST_FOLDS:,} items or groups, not {len(tested):,}.",
            f"For more, use {option('folds')}.",
        )
    fold_of_group = np.full(len(is_background), len(tested))
    fold_of_group[tested] = np.arange(len(tested))
    pinned = fold_of_group[separation.groups]
    sizes = np.bincount(pinned).astype(float)
    splits = (*(f"fold_{number}" for number in range(1, len(tested) + 1)), TRAIN)[: len(sizes)]
    measures, goal = csr_array(np.ones((len(pinned), 1))), Goal.of_totals(sizes[:, None])
    return Problem(splits, measures, goal, separation, Restrictions(pinned=pinned), folds=len(splits))


def as_pinned(problem: Problem, _seed: object, _effort: float) -> Candidate:
    """The method for such a problem."""
    assert problem.restrictions.pinned is not None
    return _ManyFolds(problem, problem.restrictions.pinned)


@dataclass(frozen=True)
class _ManyFolds(Candidate):
    @cached_property
    def exclusions(self) -> dict[str, Ints]:
        members = one_hot(self.assignment, len(self.problem.splits), bool).T.tocsr()
        reached = sum((_reached(rule, members) for rule in self.problem.separation.rules), members)
        cut = (reached != members).sorted_indices()
        by_split = zip(self.problem.splits, np.split(cut.indices, cut.indptr[1:-1]), strict=True)
        return {name: items for name, items in by_split if name != TRAIN}


def _reached(rule: ConflictRule, members: csr_array) -> csr_array:
    """Splits by the items that conflict with them."""
    if not isinstance(rule, TooNear):
        keys = rule.as_keys()
        assert keys is not None
        return (members @ keys.astype(bool)) @ keys.astype(bool).T
    if members.shape[0] <= MOST_SPLITS:  # large groups, such as the trees of a plot, have far too many pairs
        near = [_near(rule, items) for items in np.split(members.indices, members.indptr[1:-1])]
        starts = np.cumsum([0, *map(len, near)])
        return csr_array((np.ones(starts[-1], bool), np.concatenate(near), starts), shape=members.shape)
    if (pairs := geometry.conflict_pairs(rule.footprints, rule.buffer, MOST_PAIRS)) is None:
        raise InfeasibleError(
            f"Over {MOST_PAIRS:,} pairs of items lie within the buffer, too many for {option('leave_one_out', True)}.",
            f"Use {option('folds')}.",
        )
    return members @ pairs


def _near(rule: TooNear, items: Ints) -> Ints:
    """The other items that conflict with these. Only those in a ball around them are measured."""
    centres, reach = rule.footprints.centres, rule.footprints.reach
    distances = np.linalg.norm(centres - centres[items].mean(axis=0), axis=1)
    is_close = distances <= 1.01 * ((distances + reach)[items].max() + rule.buffer + reach) + 1
    is_close[items] = False
    close = np.flatnonzero(is_close)
    return close[rule.conflicts(close, items)] if len(close) else close
