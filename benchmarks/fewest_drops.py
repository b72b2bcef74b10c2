"""How few tiles any 80/10/10 split of a city can drop, beside HOT's recipe and the search.

python -m benchmarks fewest_drops [SEED...]

The cities have 48,490 tiles of 38 m and a buffer of 900 m. A round one has a bound from its isoperimetric profile.
Ragged ones are also scaled down, with the same ratio of buffer to city, until their fewest drops can be proven.
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
from optimality import cells_of, field, problem_of, proof_for

from geomoat.problem.goal import SIZE_TOLERANCE
from geomoat.recipes.hot.options import RegionOptions
from geomoat.recipes.hot.regions import hold_out_regions
from geomoat.solve.solver import Solver

TILES, BUFFER = 48_490, 23.8
SHARES = np.array([0.8, 0.1, 0.1])
SCALED_DOWN = (84, 1), (337, 1.2)
"""Tiles, and a buffer that drops a band one or two tiles wide, where the large city's is 24."""
STEPS = 50_000_000


def city(seed, tiles=TILES, buffer=BUFFER, is_round=False):
    rng = np.random.default_rng(seed)
    side, rows, columns = cells_of("city", tiles, rng)
    if is_round:
        distances = np.hypot(*np.mgrid[:side, :side] - side / 2)
        rows, columns = np.divmod(np.sort(np.argsort(distances, axis=None)[:tiles]), side)
    counts = [rng.poisson(3 * np.exp(0.7 * field(rng, side, 7)[rows, columns]) / rank**2.5) for rank in range(1, 5)]
    return problem_of(rows, columns, counts, buffer, "80/10/10")


def for_drops_alone(problem):
    """The problem in which the sizes must hold, and then only drops count."""
    goal = problem.goal
    return replace(problem, goal=goal._replace(weight=0 * goal.weight, needed=0 * goal.needed))


def scores(found):
    """The number of drops, and the mean relative miss of each split's share of the whole dataset's mix."""
    target = np.outer(SHARES, found.problem.measures.sum(axis=0)) * (1 - found.lost_share)
    return np.array([found.dropped, np.abs(found.totals / target - 1).mean()])


def recipe(problem):
    """Its median scores over many seeds, since it matters much which regions it holds out."""
    runs = (hold_out_regions(problem, np.random.SeedSequence(seed), 1, RegionOptions()) for seed in range(15))
    return np.median([scores(each) for each in runs], axis=0)


def round_city_bound(tiles, buffer):
    """The fewest drops in a disc of this area.

    The ground within half the buffer of a split holds no other split, and no two such rims meet. So the drops are at
    least the sum of the rims. A rim grows at the rate of its border's length, and no border within a disc is shorter
    than the arc that meets the edge at right angles and cuts off as much.
    """
    angles = np.linspace(1e-4, np.pi / 2 - 1e-4, 2000)  # half of what the arc spans, seen from the centre
    radii, rest = np.tan(angles), np.pi / 2 - angles
    areas, lengths = (angles + radii**2 * rest - radii) * tiles / np.pi, 2 * radii * rest * np.sqrt(tiles / np.pi)
    held_out = np.array([*product(*(np.linspace(-1, 1, 5) * SIZE_TOLERANCE * each + each for each in SHARES[1:]))])
    shares = np.column_stack([1 - held_out.sum(axis=1), held_out])
    drops = np.arange(tiles // 2, step=10)
    grown = (tiles - drops)[:, None, None] * shares
    for _ in range(100):
        grown += np.interp(np.minimum(grown, tiles - grown), areas, lengths, left=0) * buffer / 2 / 100
    return drops[(grown.sum(axis=2) <= tiles).any(axis=1).argmax()]


def compare(title, problem):
    theirs = recipe(problem)
    print(f"{title}: the recipe drops {theirs[0]:,.0f}, with a mix error of {theirs[1]:.3f}. As shares of those:")
    variants = {
        "a third of the drop cost": replace(problem, drop_cost=problem.drop_cost / 3),
        "as it is": problem,
        "drops alone": for_drops_alone(problem),
    }
    for name, each in variants.items():
        found = Solver().solve(each)
        drops, error = scores(found) / theirs
        figures = f"drops {drops:.3f} ({found.dropped:,}), mix error {error:.3f}"
        print(f"  search, {name:<25} {figures}{', sizes missed' * bool(found.breach)}", flush=True)
    return theirs[0]


def compare_exactly(title, problem):
    theirs, found = recipe(problem)[0], Solver().solve(for_drops_alone(problem))
    proof = proof_for(found, STEPS)
    fewest = round(proof.bound / problem.drop_cost)
    print(
        f"  {title}: the recipe drops {theirs:.0f}, the search for drops alone {found.dropped}, the best known "
        f"{proof.best.dropped}, and no split fewer than {fewest}, which is {fewest / theirs:.2f} of the recipe's",
        flush=True,
    )


if __name__ == "__main__":
    theirs = compare("Round city", city(0, is_round=True))
    print(f"  no split drops less than {round_city_bound(TILES, BUFFER) / theirs:.3f}", flush=True)
    for seed in map(int, sys.argv[1:] or range(3)):
        compare(f"City {seed}", city(seed))
        for tiles, buffer in SCALED_DOWN:
            compare_exactly(f"scaled down to {tiles} tiles", city(seed, tiles, buffer))
