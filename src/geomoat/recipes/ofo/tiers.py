"""Pairing tiers: how well the drone missions cover each plot."""

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from geomoat.geometry import Footprints, intersecting
from geomoat.ingest.items import tally
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.formats import open_source
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import option, tell
from geomoat.model.errors import InputError
from geomoat.recipes.ofo.layer import InventoryLayer, chosen_column
from geomoat.recipes.ofo.options import WithholdOptions
from geomoat.recipes.ofo.units import refuse_altitudes_in_feet

COREGISTERED, PAIRED, COVERED, UNCOVERED = 1, 2, 3, 4


def pairing_tiers(
    plots: InventoryLayer, missions: InventoryLayer, pairs: Ints | None, options: WithholdOptions
) -> Ints:
    """Each plot's tier.

    Without a table of pairs, any high-nadir and any low-oblique mission over a plot make a pair.
    """
    assert plots.catalog.footprints is not None and missions.catalog.footprints is not None
    containing = _containing(plots.catalog.footprints, missions.catalog.footprints)
    nadir, oblique = _flight_kinds(missions, pairs is not None, options)
    if pairs is None:
        paired = (containing @ nadir > 0) & (containing @ oblique > 0)
    else:
        first, second = pairs[(nadir[pairs] & oblique[pairs[:, ::-1]]).any(axis=1)].T
        paired = containing[:, first].multiply(containing[:, second]).sum(axis=1) > 0
    kinds = [paired & _coregistered(plots, options), paired, containing.sum(axis=1) > 0]
    return np.select(kinds, [COREGISTERED, PAIRED, COVERED], UNCOVERED)


def _containing(plots: Footprints, missions: Footprints) -> csr_array:
    """Plots by missions: 1 where the mission contains the whole plot."""
    import shapely

    inner, outer = intersecting(plots, missions)
    shapes = plots.geometries()[inner]
    if plots.on_earth:  # the two may lie on either side of the antimeridian
        turns = np.round((missions.bounds[outer, 0] - plots.bounds[inner, 0]) / 360)
        points, owners = shapely.get_coordinates(shapes, return_index=True)
        points[:, 0] += 360 * turns[owners]
        shapes = shapely.set_coordinates(shapes, points)
    is_inside = shapely.covers(shapely.make_valid(missions.geometries())[outer], shapely.make_valid(shapes))
    return tally(inner[is_inside], outer[is_inside], (len(plots), len(missions)))


def _flight_kinds(missions: InventoryLayer, has_pairs: bool, options: WithholdOptions) -> tuple[Flags, Flags]:
    """Which missions are high-nadir, and which low-oblique."""
    altitude = chosen_column(missions.rows, options.altitude, "altitude_nominal", "altitude")
    pitch = chosen_column(missions.rows, options.pitch, "camera_pitch", "pitch")
    if altitude is None or pitch is None:
        outcome = f"every row of {option('pairs')} is taken for" if has_pairs else "no plot is known to be under"
        tell(
            f"The missions show no {option('altitude')} or no {option('pitch')}, "
            f"so {outcome} a high-nadir and low-oblique pair"
        )
        return np.full(len(missions), has_pairs), np.full(len(missions), has_pairs)
    metres, degrees = (
        np.abs(missions.items.mean(np.concatenate(missions.rows.each(name, _single_numbers))))
        for name in (altitude, pitch)
    )
    refuse_altitudes_in_feet(altitude, metres, options)
    return (
        _within(metres, options.nadir_altitude) & _within(degrees, options.nadir_pitch),
        _within(metres, options.oblique_altitude) & _within(degrees, options.oblique_pitch),
    )


def _single_numbers(values: cells.Column) -> Floats:
    """A column as numbers, with NaN for a mission that was flown in parts and lists several, as in '80, 70'."""
    texts = cells.as_text(values)
    return cells.as_numbers(pc.if_else(pc.match_substring_regex(texts, r"\d[,;] +\d"), None, texts))


def _within(values: Floats, limits: tuple[float, float]) -> Flags:
    return (values >= limits[0]) & (values <= limits[1])


def _coregistered(plots: InventoryLayer, options: WithholdOptions) -> Flags:
    """Which plots are co-registered, from a table with the plots' id column or from a bare list of ids."""
    chosen = np.zeros(len(plots), bool)
    if options.coregistered is None:
        return chosen
    rows = Rows([open_source(options.coregistered, options.encoding)])
    names = rows.columns if len(rows.columns) == 1 else [chosen_column(rows, None, plots.id_column) or "plot_id"]
    found = plots.items_named(rows, names).ravel()
    if len(found) and not (found >= 0).any():
        raise InputError(f"{rows} names no plot of {plots.rows}. Give it a column {plots.id_column} with their ids.")
    chosen[found[found >= 0]] = True
    tell(f"Co-registered plots: {np.count_nonzero(chosen):,}")
    return chosen
