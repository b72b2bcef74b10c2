"""The search of `withhold`, against trying every withheld set."""

import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

import geomoat
from geomoat.compute.sparse import one_hot
from geomoat.problem.cost import cost_of
from geomoat.recipes.ofo import search
from geomoat.recipes.ofo.options import Band
from geomoat.recipes.ofo.problem import TRAIN, WITHHELD, Population, Size, Variable, group_size, pose
from geomoat.solve.solver import Solver


def problem_of(seed, count, held=0.03):
    """Groups of unequal size in two populations, with a missing value now and then, and some groups forced."""
    random = np.random.default_rng(seed)
    groups = np.arange(count).repeat(random.geometric(0.4, count))
    items = len(groups)
    is_first = (np.arange(count) % 3 > 0)[groups] ^ (random.random(items) < 0.1)

    def variable(members, bins, missing):
        values = np.where(members & (random.random(items) >= missing), random.integers(bins, size=items), -1)
        values[members.argmax()] = 0
        return Variable("v", tuple(map(str, range(bins))), csr_array(one_hot(values, bins)), 1 / bins / 2)

    populations = [
        Population("p", each, (variable(each, 4, 0), variable(each, 7, 0.2))) for each in (is_first, ~is_first)
    ]
    sizes = [
        Size("plots", np.ones(items)),
        Size("area", random.lognormal(12, 1, items)),
        group_size(groups, groups >= 0),
    ]
    forced = random.choice([-1, TRAIN, WITHHELD], count, p=[0.88 - held, 0.12, held])
    return pose(groups, forced[groups], sizes, populations, Band(share=0.25, low=0.2, high=0.3))


@pytest.mark.parametrize("seed", range(8))
def test_the_best_set_is_found_whether_or_not_the_bands_can_be_met(seed):
    problem = problem_of(seed, 11)
    groups, pins = problem.separation.groups, problem.restrictions.pinned
    assignments = (np.array(sides)[groups] for sides in product((TRAIN, WITHHELD), repeat=11))
    best = min(cost_of(problem.goal, problem.totals(each)) for each in assignments if (each == pins)[pins >= 0].all())
    found = Solver(search.search, seed).solve(problem)
    assert (found.assignment == pins)[pins >= 0].all()
    assert found.cost == pytest.approx(best, abs=1e-7)


def test_groups_beyond_the_table_stay_where_they_fell_and_the_others_make_up_for_them(monkeypatch):
    problem = problem_of(0, 1000, held=0.2)
    solver = Solver(search.search, effort=0.1)
    whole = solver.solve(problem).cost
    monkeypatch.setattr(search, "MOST_CELLS", 400 * problem.measures.shape[1])
    part = solver.solve(problem).cost
    assert part.breach == 0
    assert part.error < 2 * whole.error


def test_the_result_does_not_depend_on_the_number_of_threads(monkeypatch):
    problem, solver = problem_of(1, 100), Solver(search.search, effort=0.02)
    found = []
    for cores in (1, 5):
        monkeypatch.setattr("os.cpu_count", lambda cores=cores: cores)
        found.append(solver.solve(problem).assignment)
    assert np.array_equal(*found)


def test_a_generated_catalogue_is_matched_twice_as_well_as_by_the_greedy_search():
    tables = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "withholding.py")["catalogue"](1)
    found, greedy = geomoat.withhold(**tables, effort=0.3), geomoat.withhold(**tables, method="greedy")
    assert not found.outcome.misses
    assert found.figures["mismatch"] < greedy.figures["mismatch"] / 2
