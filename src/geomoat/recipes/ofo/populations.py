"""What `withhold` compares and counts: OFO's three populations, their variables, and the sizes that have a band."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat.compute.clustering import k_means
from geomoat.compute.sparse import one_hot
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import listing, option, suggestion
from geomoat.model.errors import InputError
from geomoat.problem.histograms import histograms, interaction_columns, is_continuous, membership, quantile_histogram
from geomoat.recipes.ofo.inventory import PROJECT, Inventory
from geomoat.recipes.ofo.layer import MISSION, PLOT, InventoryLayer
from geomoat.recipes.ofo.options import WithholdOptions
from geomoat.recipes.ofo.problem import Population, Size, Variable, group_size
from geomoat.recipes.ofo.roles import ItemRoles
from geomoat.recipes.ofo.tiers import UNCOVERED, pairing_tiers
from geomoat.recipes.ofo.trees import Stands

DENSITY, BASAL_AREA, MEAN_BASAL_AREA = "density", "basal_area", "mean_basal_area"
COMPOSITION, TIER = "composition", "tier"
COMPOSITION_SEED = 0
"""Not the user's seed: every run on a catalogue is then measured against the same histograms."""

Attributes = Mapping[str, Mapping[str, pa.Array]]
"""By kind of item, then by name."""


def attributes_of(inventory: Inventory, stands: Stands | None, eligible: Flags, options: WithholdOptions) -> Attributes:
    """The items' attributes: those in the files, and those that the trees and the missions give each plot."""
    plots, missions, derived = inventory.layers.get(PLOT), inventory.layers.get(MISSION), {}
    if plots and stands:
        metrics = {DENSITY: stands.density, BASAL_AREA: stands.basal_area, MEAN_BASAL_AREA: stands.mean_basal_area}
        derived = {name: pa.array(values, from_pandas=True) for name, values in metrics.items()}
        known = eligible[plots.span] & (stands.trees > 0) & (stands.abundance.shape[1] > 0)
        clusters = np.zeros(len(plots), np.int64)
        clusters[known] = k_means(stands.abundance[known], options.composition_clusters, COMPOSITION_SEED) + 1
        derived[COMPOSITION] = pa.array(clusters, mask=~known)
    if plots and missions and inventory.catalog.footprints:
        derived[TIER] = pa.array(pairing_tiers(plots, missions, inventory.pairs, options))
    return {kind: {**own, **(derived if kind == PLOT else {})} for kind, own in inventory.attributes.items()}


def populations_of(
    inventory: Inventory, attributes: Attributes, roles: ItemRoles, groups: Ints, options: WithholdOptions
) -> list[Population]:
    """The populations that have members, in the order of the published search."""
    specs = {kind: _variable_names(attributes[kind], options) for kind in inventory.layers}
    for spec in options.balance:
        if not any(spec in own for own in specs.values()):
            known = {
                name for kind, layer in inventory.layers.items() for name in (*attributes[kind], *layer.rows.columns)
            }
            unknown = next((side for side in interaction_columns(spec) if side not in known), spec)
            raise InputError(
                f"{option('balance', spec)}: no input has {unknown!r}.{suggestion(unknown, known)} "
                f"They have {listing(sorted(known), 20)}."
            )
    return [
        Population(name, members, _variables(layer, attributes[layer.kind], specs[layer.kind], members))
        for name, layer, members in _memberships(inventory, attributes, roles, groups)
        if members.any()
    ]


def _memberships(
    inventory: Inventory, attributes: Attributes, roles: ItemRoles, groups: Ints
) -> Iterator[tuple[str, InventoryLayer, Flags]]:
    """Each population's name, layer and members."""
    plots, missions = inventory.layers.get(PLOT), inventory.layers.get(MISSION)
    is_plot = _spread(inventory, plots, np.ones(len(plots))) > 0 if plots else np.zeros(len(inventory), bool)
    if plots and missions and inventory.catalog.footprints:
        covered = _spread(inventory, plots, np.asarray(attributes[PLOT][TIER]) != UNCOVERED) > 0
        yield "plots with drone coverage", plots, roles.eligible & covered
        yield "plots without drone coverage", plots, roles.eligible & is_plot & ~covered
    elif plots:
        yield "plots", plots, roles.eligible & is_plot
    if missions:
        with_plot = np.isin(groups, groups[is_plot & ~roles.thinned])
        yield "missions over no plot" if plots else "missions", missions, roles.eligible & ~is_plot & ~with_plot


def _variable_names(attributes: Mapping[str, pa.Array], options: WithholdOptions) -> list[str]:
    """The variables of `balance` that this file can give; without `balance`, OFO's variables and interactions."""
    if options.balance:
        return [
            spec
            for spec in options.balance
            if spec in attributes or set(interaction_columns(spec)) <= attributes.keys()
        ]
    sampled = [name for name, _ in options.sample]
    abiotic = [name for name in dict.fromkeys([*sampled, "precipitation", "ecoregion"]) if name in attributes]
    amounts = [name for name in abiotic if is_continuous(attributes[name])]
    categories = [name for name in abiotic if name not in amounts]
    singles = [DENSITY, BASAL_AREA, MEAN_BASAL_AREA, COMPOSITION, TIER, *abiotic, PROJECT]
    if DENSITY in attributes:
        pairs = [*product([MEAN_BASAL_AREA, DENSITY, *amounts], [COMPOSITION, *categories])]
        pairs += [(DENSITY, MEAN_BASAL_AREA), (TIER, COMPOSITION)]
    else:
        pairs = [*combinations([*abiotic, PROJECT], 2)]
    return ["*".join(sides) for sides in (*zip(singles), *pairs) if set(sides) <= attributes.keys()]


def _variables(
    layer: InventoryLayer, attributes: Mapping[str, pa.Array], specs: Sequence[str], members: Flags
) -> tuple[Variable, ...]:
    """A population's histograms.

    Bins are cut from the population's own rows. Interactions together weigh as much as the other variables.
    """
    rows, catalog = np.flatnonzero(members[layer.span]), layer.catalog
    found = histograms({name: values.take(rows) for name, values in attributes.items()}, specs)
    found += [quantile_histogram(name, values[rows]) for name, values in catalog.values.items()]
    tables = [(each.name, each.bins, membership([each])) for each in found if each.bins]
    if (counts := catalog.counts[rows]).count_nonzero():
        tables.append(("class", catalog.classes, counts))
    crossed = ["*" in name and name not in attributes for name, _, _ in tables]
    to_all = one_hot(rows + layer.start, len(members)).T
    return tuple(
        Variable(name, bins, csr_array(to_all @ counts), 1 / len(set(crossed)) / crossed.count(kind) / len(bins))
        for (name, bins, counts), kind in zip(tables, crossed, strict=True)
    )


def sizes_of(
    inventory: Inventory, trees: Ints | None, roles: ItemRoles, groups: Ints, options: WithholdOptions
) -> list[Size]:
    """The amounts whose withheld share has a band. Only eligible items count, in the withheld set and in the whole."""
    layers = inventory.layers
    amounts = {f"{kind}s": _spread(inventory, layer, np.ones(len(layer))) for kind, layer in layers.items()}
    if trees is not None:
        amounts["trees"] = _spread(inventory, layers[PLOT], trees)
    for name in options.size_by:
        amounts[f"total {name}" if name in amounts else name] = _size_column(inventory, name)
    sizes = [Size(name, each * roles.eligible) for name, each in amounts.items()]
    if PLOT in layers:
        sizes.append(group_size(groups, sizes[0].amounts > 0))
    return [size for size in sizes if size.amounts.any()]


def _size_column(inventory: Inventory, name: str) -> Floats:
    """Each item's amount in a `size_by` column: from the plots if they have it, and otherwise from the missions."""
    for kind, layer in inventory.layers.items():
        if layer.rows.has(name):
            amounts = np.nan_to_num(inventory.attributes[kind][name].to_numpy(zero_copy_only=False), posinf=-1)
            if (amounts < 0).any() or not amounts.any():
                raise InputError(
                    f"{option('size_by', name)} must be finite, not negative, and above 0 somewhere in {layer.rows}."
                )
            return _spread(inventory, layer, amounts)
    known = [column for layer in inventory.layers.values() for column in layer.rows.columns]
    raise InputError(f"{option('size_by', name)}: no input has such a column.{suggestion(name, known)}")


def _spread(inventory: Inventory, layer: InventoryLayer, values: Floats | Ints) -> Floats:
    """A layer's values among all the items, with 0 for the rest."""
    spread = np.zeros(len(inventory))
    spread[layer.span] = values
    return spread
