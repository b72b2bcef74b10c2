"""Presence and background data: the presences are split, and each background point follows the nearest."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat import geometry
from geomoat.io.cells import as_names
from geomoat.model.arrays import DROPPED, Flags, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError, needs_locations
from geomoat.problem import Goal, Problem, Restrictions, Separation
from geomoat.solve.candidate import Candidate, resolve_conflicts
from geomoat.solve.solver import Solver


def background_items(catalog: Catalog, name: str | None) -> Flags:
    """The items that have this class and no other."""
    if name is None:
        return np.zeros(len(catalog), bool)
    if catalog.footprints is None:
        raise needs_locations(option("background"))
    wanted, *classes = as_names(pa.array([name, *catalog.classes])).to_pylist()
    if wanted not in classes:
        known = f"The classes are {listing(classes, 12)}." if classes else f"Name their column with {option('label')}."
        raise InputError(f"{option('background', name)} is not a class. {known}")
    own = catalog.counts[:, [classes.index(wanted)]].toarray()[:, 0]
    flags: Flags = (own > 0) & (own == catalog.counts.sum(axis=1))
    if flags.all():
        raise InputError(f"{option('background', name)} leaves no presence.")
    return flags


def measured_on(catalog: Catalog, groups: Ints, items: Ints | None, is_background: Flags) -> tuple[Catalog, Ints]:
    """The catalogue and the groups that a range is measured on: those of the balanced `items`, if not all are.

    Presences that differ in nothing can be measured only against the background, so then it is all the items.
    """
    if items is None:
        return catalog, groups
    own = catalog.take(items)
    if is_background.any() and not (own.values or own.options.sample or len(np.unique(own.counts.indices)) > 1):
        return catalog, groups
    return own, np.unique(groups[items], return_inverse=True)[1]


def with_background(presences: Candidate, items: Ints, separation: Separation, restrictions: Restrictions) -> Candidate:
    """The split of the presences, which are `items`, as one of all the items.

    Only its nearest presence's split is open to any other item, so it is dropped if it would leak there.
    """
    problem, count, groups = presences.problem, len(separation.groups), separation.groups
    assert separation.footprints is not None
    pinned = restrictions.pins()
    pinned[items] = presences.assignment
    placed, free = np.flatnonzero(pinned >= 0), np.setdiff1d(np.flatnonzero(pinned < 0), items)
    nearest = geometry.nearest(separation.footprints, free, items[presences.assignment != DROPPED])[1]
    of_group = np.empty(count, int)
    of_group[groups[free]] = np.where(nearest < 0, problem.training, pinned[nearest])
    of_group[groups[placed]] = pinned[placed]
    allowed = restrictions.open_splits() & (of_group[groups, None] == np.arange(len(problem.splits)))
    allowed[items[presences.assignment == DROPPED]] = False
    goal = Goal.of_totals(problem.goal.target[:, :1])
    closed = replace(restrictions, allowed=allowed, pinned=pinned)
    whole = Problem(problem.splits, csr_array(np.ones((count, 1))), goal, separation, closed, folds=problem.folds)
    return Solver(_in_open_splits).solve(whole)


def _in_open_splits(problem: Problem, _seed: object, _effort: float) -> Candidate:
    assert problem.restrictions.allowed is not None
    assignment = problem.restrictions.allowed.argmax(axis=1)
    return Candidate(problem, assignment if problem.folds else resolve_conflicts(problem, assignment))
