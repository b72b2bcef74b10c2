"""Units for the amounts that `withhold` derives, and names for its numbered tiers and composition classes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from geomoat.recipes.ofo import tiers
from geomoat.recipes.ofo.layer import MISSION, PLOT
from geomoat.recipes.ofo.populations import BASAL_AREA, COMPOSITION, DENSITY, MEAN_BASAL_AREA, TIER, Attributes
from geomoat.recipes.ofo.trees import Stands

UNITS = {DENSITY: "trees per ha", BASAL_AREA: "m² per ha", MEAN_BASAL_AREA: "m² per tree"}
TIER_NAMES = {
    tiers.COREGISTERED: "under a pair of missions, co-registered",
    tiers.PAIRED: "under a pair of missions",
    tiers.COVERED: "under a mission, but no pair",
    tiers.UNCOVERED: "under no mission",
}
MOST_SPECIES = 2


class BinNames(NamedTuple):
    units: Mapping[str, str]
    """By variable."""
    meanings: Mapping[tuple[str, str], str]
    """By variable and bin."""


def bin_names(attributes: Attributes, stands: Stands | None) -> BinNames:
    """A column of the user's that has the name of a derived variable gets neither a unit nor names."""
    plots, meanings = attributes.get(PLOT, {}), dict[tuple[str, str], str]()
    if TIER in plots and MISSION in attributes and pa.types.is_integer(plots[TIER].type):
        meanings |= {(TIER, str(tier)): name for tier, name in TIER_NAMES.items()}
    if stands is None:
        return BinNames({}, meanings)
    classes = plots[COMPOSITION].fill_null(0).to_numpy()
    for number in np.unique(classes[classes > 0]):
        shares = stands.abundance[classes == number].mean(axis=0)
        commonest = np.argsort(-shares, kind="stable")[:MOST_SPECIES]
        parts = [f"{stands.species[each]} {shares[each]:.0%}" for each in commonest if shares[each] >= 0.005]
        meanings[COMPOSITION, str(number)] = ", ".join(parts) or "no common species"
    return BinNames(UNITS, meanings)
