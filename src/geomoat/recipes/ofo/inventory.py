"""Reads the plots and the missions into one catalogue."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import block_diag, csr_array, hstack

from geomoat.geometry import Footprints
from geomoat.ingest import properties, spelling
from geomoat.ingest.items import tally
from geomoat.ingest.links import tally_keys
from geomoat.ingest.rows import Rows, open_inputs
from geomoat.ingest.sample import sample_layer
from geomoat.io.cells import find_column
from geomoat.io.formats import open_source
from geomoat.io.source import Source
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog, Keys
from geomoat.model.diagnostics import Diagnostic, listing, option
from geomoat.model.errors import InputError
from geomoat.model.stages import ReadOptions
from geomoat.recipes.ofo import fia
from geomoat.recipes.ofo.layer import MISSION, PLOT, InventoryLayer, chosen_column, mission_options, read_layer
from geomoat.recipes.ofo.options import WithholdOptions

PROJECT = "project"


@dataclass(frozen=True)
class Inventory:
    """The plots and the missions: as one catalogue, and each as a layer of its own."""

    catalog: Catalog
    """The plots and then the missions, each in id order. Their ids can collide, so here they read '0052 (plot)'."""
    layers: Mapping[str, InventoryLayer]
    """By kind. There may be one only."""
    attributes: Mapping[str, Mapping[str, pa.Array]]
    """By kind: the project, the samples, and those columns of `balance` and `size_by` that the file has."""
    pairs: Ints | None
    """Two missions a row, counted within their layer."""

    def __len__(self) -> int:
        return len(self.catalog)


def read_inventory(inputs: Sequence[object], options: WithholdOptions) -> Inventory:
    layers = _read_layers(inputs, options)
    footprints = _footprints(list(layers.values()))
    if options.sample and footprints is None:
        raise InputError(
            f"{option('sample')} needs the items' locations, and there are none. "
            f"Give {option('xy')} or {option('bbox')}."
        )
    samples = {
        name: sample_layer(footprints, name, path, options.encoding) for name, path in options.sample if footprints
    }
    attributes = {kind: _attributes(layer, samples, options) for kind, layer in layers.items()}
    pairs, notes = _read_pairs(layers.get(MISSION), options) if options.pairs is not None else (None, [])
    catalog = _joined(list(layers.values()))
    restricted = {
        name: properties.as_restricted(
            pa.concat_arrays([attributes[kind][name].cast(pa.string()) for kind in layers]), name, options
        )
        for name in (each.column for each in options.only)
    }
    groups = {spec: _group_keys(list(layers.values()), spec) for spec in options.group}
    links = [*(keys.items for keys in groups.values()), *_links(layers, pairs)]
    catalog = replace(
        catalog,
        attributes={**restricted, **catalog.attributes},
        footprints=footprints,
        links=csr_array(hstack(links)) if links else None,
        keys=groups,
        notes=(*catalog.notes, *notes),
    )
    return Inventory(catalog, layers, attributes, pairs)


def _read_layers(inputs: Sequence[object], options: WithholdOptions) -> dict[str, InventoryLayer]:
    """The layers by kind. Options for ids and locations describe the plots, or the missions if those are alone."""
    given = list(inputs) or ([] if options.plots is None else [options.plots])
    plots: list[Source] = open_inputs(given, options.encoding)[0] if given else []
    missions = [] if options.missions is None else [open_source(options.missions, options.encoding)]
    if plots and not missions and _are_missions(plots[0], options):
        plots, missions = [], plots
    if not plots and not missions:
        raise InputError(f"There is no input. Give a file of plots, {option('missions', 'FILE')}, or both.")
    if not plots:
        alone = replace(options, id=options.mission_id or options.id)
        return {MISSION: read_layer(MISSION, missions, alone, 0)}
    layers = {PLOT: read_layer(PLOT, plots, options, 0)}
    if missions:
        layers[MISSION] = read_layer(MISSION, missions, mission_options(missions[0], options), len(layers[PLOT]))
    return layers


def _are_missions(source: Source, options: WithholdOptions) -> bool:
    """Whether the only input holds missions, to judge by its id column."""
    named = options.mission_id or "mission_id"
    by_mission = find_column([named], options.id) if options.id else not find_column(source.columns, "plot_id")
    return bool(by_mission and find_column(source.columns, named)) and options.trees is None


def _footprints(layers: Sequence[InventoryLayer]) -> Footprints | None:
    located = [layer.catalog.footprints for layer in layers if layer.catalog.footprints is not None]
    if 0 < len(located) < len(layers):
        unplaced = next(layer for layer in layers if layer.catalog.footprints is None)
        raise InputError(
            f"{unplaced.rows} has no locations, so overlaps of plots and missions cannot be found. "
            f"Give it a geometry, or pass {option('no_locations', True)} and link the two files with {option('group')}."
        )
    return Footprints.concatenate(located) if located else None


def _attributes(
    layer: InventoryLayer, samples: Mapping[str, pa.Array], options: WithholdOptions
) -> dict[str, pa.Array]:
    """A layer's values to balance, count or restrict by, under their names."""
    rows = layer.rows
    found = {name: values[layer.span] for name, values in samples.items()}
    given = options.project if layer.kind == PLOT else options.mission_project
    if project := chosen_column(rows, given, "project_name", "project", "project_id"):
        names = spelling.unified(rows.names(project), spelling.same_group, project, options.thin or ())
        found[PROJECT] = layer.items.commonest(names)
    wanted = [factor for spec in options.balance for factor in rows.factors(spec)]
    if not options.balance:
        wanted += ["precipitation", "ecoregion"]
    own = ReadOptions(
        size_by=tuple(filter(rows.has, options.size_by)),
        only=tuple(each for each in options.only if each.column not in found),
    )
    more = [name for name in wanted if name not in found and rows.has(name)]
    return properties.attributes(rows, layer.items, None, own, more) | found


def _read_pairs(missions: InventoryLayer | None, options: WithholdOptions) -> tuple[Ints, list[Diagnostic]]:
    """The pairs of missions, and a note on any rows that name unknown ones."""
    if missions is None:
        raise InputError(f"{option('pairs')} lists missions, and there are none. Give {option('missions', 'FILE')}.")
    rows = Rows([open_source(options.pairs, options.encoding)])
    names = options.pair_columns or [name for name in rows.columns if "mission" in name.lower()] or rows.columns
    if len(names) != 2:
        raise InputError(
            f"Which of {listing(rows.columns, 12)} in {rows} name the missions? Give {option('pair_columns', 'A,B')}."
        )
    pairs = missions.items_named(rows, names)
    known = (pairs >= 0).all(axis=1)
    if len(pairs) and not known.any():
        raise InputError(
            f"No row of {rows} names two missions of {missions.rows}. Check {option('pair_columns')} and the ids."
        )
    template = "Rows of {option} that do not name two missions of the catalogue, and are ignored: {count:,}."
    unknown = Diagnostic("unknown_pairs", template, count=np.count_nonzero(~known), option=option("pairs"))
    return pairs[known], [] if known.all() else [unknown]


def _group_keys(layers: Sequence[InventoryLayer], spec: str) -> Keys:
    """The keys of one `group` column. If both files have it, it links plots with missions."""
    having = [layer for layer in layers if all(map(layer.rows.has, layer.rows.factors(spec)))]
    having = having or list(layers)  # reading the column then says what is wrong
    factors = [pa.concat_arrays(each) for each in zip(*(layer.rows.keys(spec) for layer in having), strict=True)]
    owners = np.concatenate([layer.items.of_row + layer.start for layer in having])
    return tally_keys(owners, sum(map(len, layers)), factors, spelling.same_group, spec)


def _links(layers: Mapping[str, InventoryLayer], pairs: Ints | None) -> Iterator[csr_array]:
    """Blocks of items by keys, other than those of `group`."""
    count = sum(map(len, layers.values()))
    own = [layer.catalog.links for layer in layers.values()]
    if any(links is not None for links in own):
        yield _stacked(own, list(layers.values()))
    if plots := layers.get(PLOT):
        for rows, keys, codes in fia.visits(plots.rows, plots.items):
            yield tally(plots.items.of_row[rows] + plots.start, codes, (count, keys))
    if pairs is not None and len(pairs):
        yield tally(pairs.ravel() + layers[MISSION].start, np.arange(len(pairs)).repeat(2), (count, len(pairs)))


def _stacked(matrices: Sequence[csr_array | None], layers: Sequence[InventoryLayer]) -> csr_array:
    """Each layer's matrix in its own rows and its own columns."""
    blocks = [csr_array((len(layer), 0)) if own is None else own for own, layer in zip(matrices, layers, strict=True)]
    return csr_array(block_diag(blocks))


def _joined(layers: Sequence[InventoryLayer]) -> Catalog:
    """The layers' catalogues as one, still without footprints and links."""
    catalogs = [layer.catalog for layer in layers]
    ids = pa.concat_arrays([catalog.ids.cast(pa.string()) for catalog in catalogs])
    kinds = pa.concat_arrays([pa.repeat(layer.kind, len(layer)) for layer in layers])
    all_names = [name for catalog in catalogs for name in catalog.split_names]
    split_names = sorted(set(all_names))
    merge = np.array(all_names, object)[:, None] == np.array(split_names, object)
    return Catalog(
        ids=pc.binary_join_element_wise(ids, " (", kinds, ")", ""),
        classes=catalogs[0].classes,
        counts=_stacked([catalogs[0].counts, None][: len(layers)], layers),
        attributes={"id": ids, "kind": kinds},
        splits=_stacked([catalog.splits for catalog in catalogs], layers) @ csr_array(merge) if all_names else None,
        split_names=tuple(split_names),
        sources=tuple(source for catalog in catalogs for source in catalog.sources),
        row_items=tuple(
            np.where(items < 0, -1, items + layer.start) for layer in layers for items in layer.catalog.row_items
        ),
        inferred=catalogs[0].inferred,
        description=", ".join(f"{len(layer):,} {layer.kind}s" for layer in layers),
        notes=tuple(note for catalog in catalogs for note in catalog.notes),
    )
