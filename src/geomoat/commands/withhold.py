"""`withhold`: choose a representative part of a catalogue of plots and missions to keep from training."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat import check, forest, output
from geomoat.arrays import DROPPED, Flags, Ints
from geomoat.catalog import Catalog
from geomoat.check import representation
from geomoat.commands import growth
from geomoat.errors import InfeasibleError, InputError
from geomoat.forest import MISSION, PLOT, Inventory, Stands
from geomoat.forest.flags import flagged_items
from geomoat.outcome import Assignment, Balance, Outcome
from geomoat.output.flagged import write_flagged
from geomoat.problem import populations as variables
from geomoat.problem.constraints import Constraints, constrain
from geomoat.problem.overlaps import ConflictLinks
from geomoat.problem.withholding import SPLITS, TRAIN, WITHHELD, Population, Size, pose, pose_stage
from geomoat.progress import working
from geomoat.result import Result, finish
from geomoat.settings.withhold import Band, WithholdSettings
from geomoat.solve import solve
from geomoat.solve.clusters import k_means
from geomoat.solve.greedy import greedy

COMPOSITION_SEED = 0
"""Not --seed: every run on a catalogue is then measured against the same histograms."""


def withhold(*plots: object, **options: Any) -> Result:
    """Choose the plots and missions to keep from training. The keywords are the flags of `geomoat withhold`.

    `plots`, `missions`, `trees`, `pairs` and `coregistered` are paths or tables in memory.
    """
    return run(plots, WithholdSettings.parse("withhold", options))


def run(inputs: Sequence[object], settings: WithholdSettings) -> Result:
    if settings.method not in ("search", "greedy"):
        raise InputError(f"withhold has --method search and --method greedy, not {settings.method}.")
    settings = growth.inherit(settings)
    output.check_destination(settings)
    inventory = forest.read_inventory(inputs, settings)
    output.check_destination(settings, inventory.catalog)
    outcome = plan(inventory, settings)
    assert outcome.assignment is not None
    return finish(outcome, partial(write_flagged, inventory, outcome.assignment.labels != TRAIN, settings.flag_name))


def plan(inventory: Inventory, settings: WithholdSettings) -> Outcome:
    band, catalog, roles = settings.band, _catalog(inventory, settings), forest.read_roles(inventory, settings)
    stands = _read_stands(inventory, settings)
    working("Finding the groups")
    links = ConflictLinks.of(catalog, settings)
    fixed = growth.fix(catalog, settings, SPLITS, links.separation(np.arange(len(catalog))))
    limits = constrain(links, roles, fixed, settings.extend is not None)
    roles, groups = replace(roles, never=roles.never | limits.dropped), limits.groups

    attributes = _attributes(inventory, stands, roles.eligible, settings)
    populations = variables.populations_of(inventory, attributes, roles, groups, settings)
    sizes = variables.sizes_of(inventory, stands.trees if stands else None, roles, groups, settings)
    labels = _choose(limits, sizes, populations, settings)

    withheld = labels == WITHHELD
    assignment = Assignment(SPLITS, labels, limits.reasons, groups, columns=_identity(catalog))
    allowed = _open_splits(fixed, roles, groups, limits.dropped)
    findings = check.guard(links.separation(groups), assignment, allowed, fixed.pinned, links)
    figures = check.tally(assignment) | {"groups": int(groups.max()) + 1}
    figures |= {**_figures(withheld, sizes, populations, band), **findings.figures}
    return Outcome(
        settings,
        catalog,
        f"{_verdict(figures)} {findings.verdict}",
        figures,
        assignment,
        _balance(catalog, labels, sizes, band),
        misses=(*limits.misses, *representation.band_misses(sizes, withheld, groups, limits.forced, band)),
        notes=(
            *representation.oversized_notes(sizes, groups, catalog.ids, band),
            *_dropped_notes(limits.dropped),
            *roles.notes,
            *(stands.notes if stands else ()),
            *fixed.notes,
        ),
        tables={"histograms": representation.bin_table(populations, withheld)} if "mismatch" in figures else {},
        distances=findings.distances,
        vanished=fixed.vanished,
    )


def _open_splits(fixed: growth.Fixed, roles: forest.Roles, groups: Ints, dropped: Flags) -> Flags:
    """What was asked for each item, for the checker. A group that must be withheld outranks 'never'."""
    allowed = np.repeat(~dropped[:, None], len(SPLITS), axis=1) & (True if fixed.allowed is None else fixed.allowed)
    allowed[roles.required | roles.published, TRAIN] = False
    allowed[roles.never & ~np.isin(groups, groups[~allowed[:, TRAIN]]), WITHHELD] = False
    return allowed


def _catalog(inventory: Inventory, settings: WithholdSettings) -> Catalog:
    """For --keep, the flags are the input's own split where no column names one."""
    if not settings.keep or inventory.catalog.splits is not None:
        return inventory.catalog
    false, true = (flagged_items(inventory, settings.flag_name, value) for value in (False, True))
    return replace(inventory.catalog, splits=csr_array(np.column_stack([false & ~true, true])), split_names=SPLITS)


def _read_stands(inventory: Inventory, settings: WithholdSettings) -> Stands | None:
    if settings.trees is None:
        return None
    if PLOT not in inventory.layers:
        raise InputError("--trees needs the plots that the trees stand in. Give their file as the input.")
    return forest.read_stands(inventory.layers[PLOT], settings)


def _attributes(
    inventory: Inventory, stands: Stands | None, eligible: Flags, settings: WithholdSettings
) -> variables.Attributes:
    """What the files hold, and what the trees and the missions say about each plot."""
    plots, missions, derived = inventory.layers.get(PLOT), inventory.layers.get(MISSION), {}
    if plots and stands:
        metrics = {
            variables.DENSITY: stands.density,
            variables.BASAL_AREA: stands.basal_area,
            variables.MEAN_BASAL_AREA: stands.mean_basal_area,
        }
        derived = {name: pa.array(values, from_pandas=True) for name, values in metrics.items()}
        known = eligible[plots.span] & (stands.trees > 0) & (stands.abundance.shape[1] > 0)
        clusters = np.zeros(len(plots), np.int64)
        clusters[known] = k_means(stands.abundance[known], settings.composition_clusters, COMPOSITION_SEED) + 1
        derived[variables.COMPOSITION] = pa.array(clusters, mask=~known)
    if plots and missions and inventory.catalog.footprints:
        derived[variables.TIER] = pa.array(forest.pairing_tiers(plots, missions, inventory.pairs, settings))
    return {kind: {**own, **(derived if kind == PLOT else {})} for kind, own in inventory.attributes.items()}


def _choose(
    limits: Constraints, sizes: Sequence[Size], populations: Sequence[Population], settings: WithholdSettings
) -> Ints:
    groups, forced, band = limits.groups, limits.forced, settings.band
    if (forced == TRAIN).all() or (forced == WITHHELD).all() or not groups.any() or not sizes:
        raise InfeasibleError(
            "One split would be empty: the items form a single group, or none of them is free to choose. Link fewer "
            "(--link-within, --buffer, --group), or fix fewer (--fresh, --never-plots, --never-missions, --pin)."
        )
    working("Choosing the groups to withhold")
    if settings.method == "greedy":
        for population in populations:
            stage = greedy(pose_stage(groups, forced, sizes, population, band)).labels
            forced = np.where(np.isin(groups, groups[population.members][stage == WITHHELD]), WITHHELD, forced)
        labels = np.where(forced == WITHHELD, WITHHELD, TRAIN)
    else:
        labels = solve(pose(groups, forced, sizes, populations, band), "search", settings.seed, settings.effort).labels
    return np.where(limits.dropped, DROPPED, labels)


def _identity(catalog: Catalog) -> dict[str, pa.Array]:
    return {name: catalog.attributes[name] for name in ("id", "kind")}


def _figures(withheld: Flags, sizes: Sequence[Size], populations: Sequence[Population], band: Band) -> dict[str, Any]:
    balanced = [population for population in populations if population.variables]
    return {
        "between": [band.low, band.high],
        "shares": {size.name: representation.share_of(size, withheld) for size in sizes},
        **({"mismatch": representation.mismatch(balanced, withheld)} if balanced else {}),
        "populations": {
            each.name: {
                "items": int(each.members.sum()),
                "withheld": int(each.members[withheld].sum()),
                "mismatch": representation.mismatch([each], withheld) if each.variables else None,
            }
            for each in populations
        },
    }


def _verdict(figures: dict[str, Any]) -> str:
    shares = ", ".join(f"{share:.1%} of {name}" for name, share in figures["shares"].items())
    if "mismatch" not in figures:
        return f"Withheld {shares}. Nothing was balanced: give --trees, --sample or --balance."
    return f"Withheld {shares}, with a mismatch of {figures['mismatch']:.3g} (0 is a perfect match to the catalogue)."


def _balance(catalog: Catalog, labels: Ints, sizes: Sequence[Size], band: Band) -> Balance:
    names = ("items", *catalog.classes, *(size.name for size in sizes))
    members = np.array([labels == TRAIN, labels == WITHHELD], float)
    actual = np.column_stack(
        [members.sum(axis=1), members @ catalog.counts, *(members @ size.amounts for size in sizes)]
    )
    return Balance(names, actual, np.outer([1 - band.share, band.share], actual.sum(axis=0)))


def _dropped_notes(dropped: Flags) -> list[str]:
    note = f"Dropped from both splits, and flagged true so that nothing trains on them: {dropped.sum():,} items."
    return [note] if dropped.any() else []
