"""How far the search is from the proven optimum, on 30 generated problems of 100 to 300 tiles.

python -m benchmarks optimality [--seeds N] [--steps MILLIONS] [--draw] [NUMBER...]

The cost is the one that ranks candidates: the error of the totals combined with the cost of the drops. Proofs take some
minutes in all, so they are kept, and later runs only search. The gap is to the best assignment known, which is the
optimum where that is proven.
"""

import argparse
import hashlib
import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.ndimage import gaussian_filter
from speed.measuring import CACHE

from geomoat.model.stages import GoalOptions, SeparationOptions
from geomoat.problem.build import build_problem
from geomoat.problem.separation import separation_of
from geomoat.solve.candidate import Candidate
from geomoat.solve.cuts import Proof, best_cut
from geomoat.solve.exact import STEPS
from geomoat.solve.solver import Solver
from geomoat.workflows import commands, split

PROOFS = CACHE.parent / "proofs"
GOAL = 0.02


class Case(NamedTuple):
    shape: str
    tiles: int
    buffer: float
    """In tiles."""
    classes: int
    ratios: str


CASES = [
    Case(*each)
    for each in [
        ("grid", 100, 1, 2, "80/10/10"),
        ("grid", 108, 1, 1, "70/15/15"),
        ("grid", 120, 2, 2, "80/10/10"),
        ("grid", 130, 1, 4, "80/20"),
        ("grid", 168, 1.2, 3, "70/30"),
        ("grid", 208, 1, 2, "80/20"),
        ("grid", 300, 2, 1, "80/20"),
        ("city", 100, 1, 3, "80/10/10"),
        ("city", 110, 1, 2, "70/15/15"),
        ("city", 120, 1, 1, "80/10/10"),
        ("city", 120, 2, 3, "80/10/10"),
        ("city", 140, 2, 1, "70/15/15"),
        ("city", 150, 1, 4, "80/20"),
        ("city", 200, 1.2, 3, "80/20"),
        ("city", 250, 1, 2, "80/20"),
        ("city", 300, 2, 2, "80/20"),
        ("towns", 100, 1, 4, "80/10/10"),
        ("towns", 120, 2, 2, "70/15/15"),
        ("towns", 140, 1, 2, "80/10/10"),
        ("towns", 160, 2, 3, "80/10/10"),
        ("towns", 200, 1, 3, "80/20"),
        ("towns", 240, 2, 4, "70/30"),
        ("towns", 300, 1.2, 2, "80/20"),
        ("overlapping", 100, 1, 4, "80/10/10"),
        ("overlapping", 120, 1, 2, "60/20/20"),
        ("overlapping", 150, 1, 1, "80/10/10"),
        ("overlapping", 180, 1, 4, "80/20"),
        ("overlapping", 220, 1, 3, "70/30"),
        ("overlapping", 260, 2, 2, "80/20"),
        ("overlapping", 300, 1, 1, "90/10"),
    ]
]


def field(rng, side, sigma):
    values = gaussian_filter(rng.normal(size=(side, side)), sigma, mode="wrap")
    return (values - values.mean()) / values.std()


def cells_of(shape, tiles, rng):
    """The side of a square, and the rows and columns of the tiles in it."""
    side = int(np.sqrt(tiles * (5 if shape == "towns" else 2.6)))
    if shape == "grid":
        return side, *np.divmod(
            np.arange(tiles), max(each for each in range(1, int(tiles**0.5) + 1) if not tiles % each)
        )
    y, x = np.mgrid[:side, :side] / side - 0.5
    if shape == "towns":
        towns = zip((-0.2, 0.2, 0), (-0.2, -0.15, 0.22), rng.uniform(0.7, 1.3, 3), strict=True)
        remoteness = 6 * np.min([((x - a) ** 2 + (y - b) ** 2) / size**2 for a, b, size in towns], axis=0)
    else:
        remoteness = x**2 + y**2
    land = field(rng, side, side / 14) - 18 * remoteness
    return side, *np.divmod(np.sort(np.argsort(-land.ravel())[:tiles]), side)


def problem_of(rows, columns, counts, buffer, ratios, size=1.0):
    """The problem that `geomoat split` poses for tiles of this size at these cells. The buffer is in tiles."""
    table = {"id": [f"{number:06}" for number in range(len(rows))]}
    table |= {"west": 10.0 * columns, "south": 10.0 * rows, "east": 10 * (columns + size), "north": 10 * (rows + size)}
    table |= {f"n_{number}": each for number, each in enumerate(counts)}
    options = {"id": "id", "bbox": "west,south,east,north", "crs": "none", "counts": "n_*", "ratios": ratios}
    request = commands.request_for(commands.SPLIT, options | {"buffer": 10 * size * buffer})
    catalog = split.read([pa.table(table)], request)
    separation = separation_of(catalog, request.options(SeparationOptions))
    return build_problem(catalog, request.options(GoalOptions), separation)


def generated(case, seed):
    """The problem, and its tiles' rows and columns. Classes are patchy, and each is rarer than the last."""
    rng = np.random.default_rng(seed)
    side, rows, columns = cells_of(case.shape, case.tiles, rng)
    side = max(side, rows.max() + 1)
    densities = (np.exp(0.5 * field(rng, side, 1.5)[rows, columns]) / rank**1.5 for rank in range(1, case.classes + 1))
    counts, size = [rng.poisson(12 * each) for each in densities], 1.25 if case.shape == "overlapping" else 1.0
    return problem_of(rows, columns, counts, case.buffer, case.ratios, size), rows, columns


def proof_for(start, steps):
    """The kept proof for the start's problem, or a new one if none that was complete or had as many steps is kept."""
    problem = start.problem
    arrays = problem.measures.toarray(), problem.separation.footprints.bounds, *problem.goal
    key = hashlib.sha256(repr([*(each.tolist() for each in arrays), start.buffer, problem.drop_cost]).encode())
    file = PROOFS / f"{key.hexdigest()[:16]}.json"
    if file.exists():
        assignment, *rest = json.loads(file.read_text())
        start = min(Candidate(problem, np.array(assignment)), start, key=lambda each: each.cost)
        kept = Proof(start, *rest)
        if start.cost.error < kept.bound - 1e-9 or (kept.is_complete and start.cost.error > kept.bound + 1e-9):
            raise SystemExit(f"The proof in {file} does not hold. If the cost has changed, delete its folder.")
        if kept.is_complete or kept.steps >= steps:
            return kept
    proof = best_cut(start, steps)
    PROOFS.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps([proof.best.assignment.tolist(), *proof[1:]]))
    return proof


def gap(found, best):
    """Infinite if it is worse in the sizes or the coverage of classes."""
    return found.cost.error / best.cost.error - 1 if found.cost[:2] == best.cost[:2] else np.inf


def draw(rows, columns, *candidates):
    """Maps side by side, with each split's number, and # for a dropped tile."""
    maps = np.full((np.ptp(rows) + 1, len(candidates), np.ptp(columns) + 4), " ")
    for number, each in enumerate(candidates):
        maps[rows - rows.min(), number, columns - columns.min()] = np.array(list(".12#"))[each.assignment]
    print("\n".join("".join(line.ravel()) for line in maps))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("numbers", nargs="*", type=int, default=range(1, len(CASES) + 1), metavar="NUMBER")
    parser.add_argument("--seeds", type=int, default=1, help="the search's figures are means over so many seeds")
    parser.add_argument("--steps", type=float, default=STEPS / 1e6, help="millions of steps for each proof")
    parser.add_argument("--draw", action="store_true", help="print the search's map and the best one")
    chosen, gaps, proven = parser.parse_args(), [], []
    print("| No. | Shape | Tiles | Buffer | Classes | Ratios | Search (drops) | Best (drops) | Bound | Gap |")
    print("|--:|---|--:|--:|--:|---|--:|--:|--:|--:|")
    for number in chosen.numbers:
        problem, rows, columns = generated(CASES[number - 1], number)
        found = [Solver(seed=seed).solve(problem) for seed in range(chosen.seeds)]
        proof = proof_for(min(found, key=lambda each: each.cost), int(chosen.steps * 1e6))
        gaps.append(np.mean([gap(each, proof.best) for each in found]))
        proven.append(proof.is_complete)
        cost, drops = np.mean([(each.cost.error, each.dropped) for each in found], axis=0)
        scores = f"{cost:.4f} ({drops:.3g})", f"{proof.best.cost.error:.4f} ({proof.best.dropped})"
        bound = "proven" if proof.is_complete else f"{proof.bound:.4f}"
        print(
            "|", " | ".join(map(str, (number, *CASES[number - 1], *scores, bound))), f"| {gaps[-1]:.1%} |", flush=True
        )
        if chosen.draw:
            draw(rows, columns, found[0], proof.best)
    gaps = np.array(gaps)
    print(
        f"\n{sum(proven)} of {len(gaps)} are proven. The gap is {gaps.mean():.1%} on average and {gaps.max():.1%} at "
        f"most. {np.sum(gaps < 1e-9)} have none, and {np.sum(gaps <= GOAL)} are within {GOAL:.0%}."
    )


if __name__ == "__main__":
    main()
