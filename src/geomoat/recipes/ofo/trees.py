"""Computes each plot's stand structure and species composition from a table of trees."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.geometry import Footprints
from geomoat.ingest import spelling
from geomoat.ingest.items import Items, encode, tally
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.formats import open_source
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import Diagnostic, listing, option, tell
from geomoat.model.errors import InputError
from geomoat.model.values import METRES
from geomoat.recipes.ofo import fia, units
from geomoat.recipes.ofo.inventory import Inventory
from geomoat.recipes.ofo.layer import PLOT, InventoryLayer, chosen_column
from geomoat.recipes.ofo.options import CENTIMETRES, WithholdOptions
from geomoat.recipes.ofo.roles import all_named

BREAST_HEIGHT = 1.3
UNKNOWN_STATUS = ("unknown", "unk", "u", "?", *cells.NO_NUMBER)


@dataclass(frozen=True)
class Stands:
    """One value per plot, from the trees that pass the filter. A plot with no row in the tree table has NaN."""

    trees: Ints
    density: Floats
    """Trees per hectare."""
    basal_area: Floats
    """Square metres per hectare."""
    mean_basal_area: Floats
    """Square metres."""
    abundance: Floats
    """Plots by common species: the share of the plot's trees. It is 0 throughout where there are none."""
    species: list[str]
    """The common species, as the table spells them."""
    notes: tuple[Diagnostic, ...]


def read_stands(inventory: Inventory, options: WithholdOptions) -> Stands | None:
    """The stand of each plot, or None without a table of trees."""
    if options.trees is None:
        return None
    if (plots := inventory.layers.get(PLOT)) is None:
        raise InputError(f"{option('trees')} needs the plots that the trees stand in. Give their file as the input.")
    rows = Rows([open_source(options.trees, options.encoding)])
    plot_ids, owners = _plots_of(rows, plots, options)
    if not (owners >= 0).any():
        raise InputError(f"No tree of {rows} is in a plot of {plots.rows}. Check {option('tree_plot_id')} and the ids.")
    in_plantation = all_named(plots, "plantations", options)[owners] & (owners >= 0)
    is_filtered = (owners >= 0) & ~in_plantation & _are_live(rows, options)
    dbh = _diameters(rows, is_filtered, options)
    counted = in_plantation | (is_filtered & (dbh > options.min_dbh))
    if not counted.any():
        raise InputError(
            f"No live tree of {rows} has a DBH over {options.min_dbh:g} cm. "
            f"Check {option('dbh_unit')} and {option('min_dbh')}."
        )
    which = f"the live ones with a DBH over {options.min_dbh:g} cm"
    which += ", and all in plantations" * bool(options.plantations)
    tell(f"Counting {np.count_nonzero(counted):,} of {len(rows):,} trees: {which}")

    surveyed = np.bincount(owners[owners >= 0], minlength=len(plots)) > 0
    hectares = np.where(surveyed, _hectares(plots, options), np.nan)
    trees, by_plot = np.bincount(owners[counted], minlength=len(plots)), Items(plots.catalog.ids, owners[counted])
    basal_areas = np.pi * (dbh[counted] / 200) ** 2
    total = np.nan_to_num(by_plot.total(basal_areas))
    measured = np.bincount(owners[counted], ~np.isnan(basal_areas), len(plots))
    species, by_species = _common_species(rows, np.where(counted, owners, -1), len(plots), options)
    return Stands(
        trees,
        trees / hectares,
        total / hectares,
        total / np.where(measured, measured, np.nan),
        by_species / np.maximum(1, trees)[:, None],
        species,
        tuple(_notes(rows, plots, plot_ids.filter(owners < 0), surveyed, options)),
    )


def _plots_of(rows: Rows, plots: InventoryLayer, options: WithholdOptions) -> tuple[pa.Array, Ints]:
    """Each tree's plot, as written and as an item.

    Under the name of the plots' id column, such as `id` or `CN`, trees may have ids of their own. So the column is the
    one that finds the most plots, and of equals the one whose values repeat most.
    """
    usual = (plots.id_column, f"plot_{plots.id_column}", "plot_id", fia.PLOT_ID)
    names = dict.fromkeys(filter(None, (chosen_column(rows, options.tree_plot_id, name) for name in usual)))
    found = [(ids, plots.find(ids)) for ids in map(rows.text, names or [plots.id_column])]
    return max(found, key=lambda each: (np.count_nonzero(each[1] >= 0), -len(each[0].unique())))


def _diameters(rows: Rows, is_filtered: Flags, options: WithholdOptions) -> Floats:
    """Each tree's DBH in centimetres: measured, or else estimated from its height, or else NaN.

    The units are judged on the trees that the filter on size applies to.
    """
    dbh, height = chosen_column(rows, options.dbh or "dbh"), chosen_column(rows, options.height, "height")
    numbers = (rows.numbers(name) if name else np.full(len(rows), np.nan) for name in (dbh, height))
    diameters, heights = (np.where(each < 0, np.nan, each) for each in numbers)  # inventories write -999 for no value
    units.refuse_doubtful_trees((dbh, diameters[is_filtered]), (height, heights[is_filtered]), options)
    measured = diameters * CENTIMETRES[options.dbh_unit]
    intercept, slope = options.dbh_from_height
    above = heights * METRES[options.height_unit] - BREAST_HEIGHT
    estimated = np.exp((np.log(np.where(above > 0, above, np.nan)) + intercept) / slope)
    return np.where(np.isnan(measured), estimated, measured)


def _status_column(rows: Rows, options: WithholdOptions) -> str | None:
    return chosen_column(rows, options.status, "live_dead", "status")


def _species_column(rows: Rows, options: WithholdOptions) -> str | None:
    return chosen_column(rows, options.species, "species_code", "species")


def _as_codes(names: pa.Array) -> pa.Array:
    """The codes in one spelling, since field crews type each in several: PIPO, pipo, Pipo."""
    encoded = names.dictionary_encode()
    return spelling.keys(encoded.dictionary).take(encoded.indices)


def _are_live(rows: Rows, options: WithholdOptions) -> Flags:
    if (name := _status_column(rows, options)) is None:
        return np.ones(len(rows), bool)
    statuses = _as_codes(rows.names(name)).fill_null(UNKNOWN_STATUS[0])
    live = np.asarray(pc.is_in(statuses, _as_codes(cells.as_names(pa.array(options.live_codes, pa.string())))))
    unknown = np.asarray(pc.is_in(statuses, _as_codes(pa.array(UNKNOWN_STATUS))))
    dead_codes = listing(statuses.filter(~live & ~unknown).unique().sort().to_pylist())
    if dead_codes and not live.any():
        raise InputError(
            f"{name} in {rows} has {dead_codes}, and no live code. Name the live ones with {option('live_codes')}."
        )
    if dead_codes:
        tell(f"A tree is taken for dead where {name} is {dead_codes}")
    return np.asarray(live | unknown)


def _common_species(rows: Rows, owners: Ints, plots: int, options: WithholdOptions) -> tuple[list[str], Floats]:
    """The common species, and plots by them: the number of trees. A tree whose owner is -1 does not count."""
    if (name := _species_column(rows, options)) is None:
        return [], np.zeros((plots, 0))
    names = spelling.unified(rows.names(name), spelling.same_group, name)
    species, codes = encode(_as_codes(names))
    counts = tally(owners, np.where(owners < 0, -1, codes), (plots, len(species)))
    common = np.flatnonzero(counts.sum(axis=0) > options.common_species)
    spellings = [min(names.filter(codes == code).unique().to_pylist()) for code in common]
    return spellings, np.asarray(counts[:, common].toarray(), float)


def _hectares(plots: InventoryLayer, options: WithholdOptions) -> Floats:
    """Each plot's area: from `plot_area` or a column where that has a value, and otherwise from the footprint."""
    if isinstance(options.plot_area, float):
        return np.full(len(plots), options.plot_area)
    name, footprints = chosen_column(plots.rows, options.plot_area, "plot_area_ha", "area_ha"), plots.catalog.footprints
    hectares = (
        units.hectares_in(name, plots.items.mean(plots.rows.numbers(name)), options)
        if name
        else np.full(len(plots), np.nan)
    )
    if footprints is not None and footprints.on_earth:
        hectares = np.where(hectares > 0, hectares, _square_metres(footprints) / 1e4)
    if not (hectares > 0).all():
        raise InputError(
            f"Plot {plots.items.name(int(np.argmin(hectares > 0)))} of {plots.rows} has no area, so its trees per "
            f"hectare are unknown. Name a column of hectares with {option('plot_area', 'COL')}, or give one area: "
            f"{option('plot_area', '0.04ha')}."
        )
    return hectares


def _square_metres(footprints: Footprints) -> Floats:
    """Each footprint's ground area: its area in degrees, times the size of a square degree there."""
    import pyproj
    import shapely

    earth, latitude = pyproj.Geod(ellps="WGS84"), np.radians(footprints.positions()[:, 1])
    scale = np.radians(earth.b) ** 2 * np.cos(latitude) / (1 - earth.es * np.sin(latitude) ** 2) ** 2
    return np.asarray(shapely.area(footprints.geometries()) * scale)


def _notes(
    rows: Rows, plots: InventoryLayer, unknown_plots: pa.Array, surveyed: Flags, options: WithholdOptions
) -> Iterator[Diagnostic]:
    if len(unknown_plots):
        ids = listing(unknown_plots.fill_null("").unique().sort().to_pylist())
        template = "Trees that are ignored, since the catalogue does not have their plots ({ids}): {count:,}."
        yield Diagnostic("trees_without_plot", template, count=len(unknown_plots), ids=ids)
    if not surveyed.all():
        template = "Plots with no row in the tree table are left out when stands are compared: {ids}."
        yield Diagnostic("plots_without_trees", template, ids=listing(plots.catalog.ids.filter(~surveyed).to_pylist()))
    if not options.status and not _status_column(rows, options):
        template = "The tree table shows no status, so every tree counts as live."
        yield Diagnostic("no_status", template, f"Name a column with {option('status')}.")
    if not options.species and not _species_column(rows, options):
        template = "The tree table shows no species, so composition is not balanced."
        yield Diagnostic("no_species", template, f"Name a column with {option('species')}.")
