"""The methods that solve a Problem: each gives every item a split, or drops it.

Start at `solver`. `Solver.solve` applies the pins, runs a method and returns a `Candidate`: an assignment with its
exact scores (`candidate`). The default method is in `search`. It merges items that are linked or in conflict into
connected components (`units`), and then uses one or both of two kinds of simulated annealing:

- `swap_search` moves whole components between splits, and drops nothing. It stops early if it reaches the lower
  bound from `bound`.
- `patch_search` cuts components that are too large to balance, and drops the items along the cuts. It works on
  `patches` of ground, from coarse to fine (`patch_levels`). `level_search` anneals one level, starting from `layouts`.

Each has its compiled inner loop in a file of its own, `swap_kernel` and `patch_kernel` (whose arrays are in
`patch_state`), and `annealing` holds what they share. Effort is counted in work, roughly array entries visited, and
never in seconds, so results repeat.

Two modules build on `search`: `projects` splits within each project, and `exact` starts from the search's answer and
proves the best: with `milp` for whole components, and with `cuts` (and its `cut_kernel`) where items may be dropped.

The rest call a `Solver`:

- `buffer` tries buffers to find the widest that the data can afford.
- `target_area` matches held-out distances to those of an area, with its own annealing loop in `area_kernel`.
- `repair` ends the leaks of a given split with the fewest changes.
- `shortfalls` explains a request that cannot be met.

The cost that the methods minimise is in `geomoat.problem.cost`. docs/explanation/method.md describes the algorithms.
"""
