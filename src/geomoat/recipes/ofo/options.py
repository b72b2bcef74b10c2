"""The options of `withhold` alone. The defaults are the Open Forest Observatory's values."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from geomoat.model import values
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError
from geomoat.model.options import Topic
from geomoat.model.stages import ReadOptions, RestrictionOptions

CATALOGUE = Topic("Catalogue")
CHOICE = Topic("What to withhold")
TREES = Topic("Trees")
TIERS = Topic("Pairing tiers")

CENTIMETRES = {"cm": 1.0, "mm": 0.1, "m": 100.0, "in": 2.54, "inches": 2.54}
HECTARES = {"ha": 1.0, "m2": 1e-4, "ac": 0.40468564224}


class Band(NamedTuple):
    """The share to withhold, and its lower and upper limits."""

    low: float
    share: float
    high: float


OFO_BAND = Band(0.15, 0.185, 0.22)


def names(value: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in (values.text(part).strip() for part in values.parts(value)) if name)


def two_numbers(value: str | Sequence[float], parse: Callable[[Any], float]) -> tuple[float, float]:
    if len(parts := values.parts(value)) != 2:
        raise ValueError("expected two values with a comma between them")
    return parse(parts[0]), parse(parts[1])


def span(value: str | Sequence[float], parse: Callable[[Any], float] = values.number) -> tuple[float, float]:
    low, high = two_numbers(value, parse)
    if low > high:
        raise ValueError("expected the lower limit first")
    return low, high


def allometry(value: str | Sequence[float]) -> tuple[float, float]:
    """The intercept and the slope of the formula that gives a DBH from a height."""
    intercept, slope = two_numbers(value, lambda part: float(values.text(part)))
    if not math.isfinite(intercept) or not 0 < slope < math.inf:
        raise ValueError("expected two numbers, the second above 0")
    return intercept, slope


def area(value: str | float) -> float | str:
    """Hectares, or the name of a column of them."""
    found = re.fullmatch(r"([\d.]+)\s*(ha|m2|ac|)", str(value).strip().lower())
    if found and not values.number(found[1]):
        raise ValueError("expected an area above 0, such as 0.04ha")
    return float(found[1]) * HECTARES[found[2] or "ha"] if found else str(value)


class WithholdOptions(ReadOptions):
    extend: Any = RestrictionOptions.shared("extend")

    plots: Any = CATALOGUE.option(
        "FILE", "the ground plots; the same as INPUT, for a config file", values.table, is_inherited=False
    )
    missions: Any = CATALOGUE.option("FILE", "the drone missions", values.table)
    trees: Any = CATALOGUE.option("FILE", "a row per tree, with its plot's id", values.table)
    pairs: Any = CATALOGUE.option("FILE", "a row per pair of missions", values.table)
    coregistered: Any = CATALOGUE.option("FILE", "the ids of the plots that are co-registered to a pair", values.table)
    mission_id: str | None = CATALOGUE.option("COL", "the column that names each mission (usually mission_id)")
    pair_columns: tuple[str, ...] | None = CATALOGUE.option(
        "A,B",
        f"the two columns of {option('pairs')} (usually the two with 'mission' in their names)",
        values.columns(2),
    )
    project: str | None = CATALOGUE.option("COL", "each plot's project (usually project_name or project_id), or 'none'")
    mission_project: str | None = CATALOGUE.option("COL", "the same for missions")

    share: float | None = CHOICE.option(
        "SHARE", f"how much to withhold (18.5%, or the middle of {option('between')})", values.share
    )
    between: tuple[float, float] | None = CHOICE.option(
        "LOW,HIGH",
        f"the limits on every share (15%,22%, or in proportion to {option('share')})",
        partial(span, parse=values.share),
    )
    thin: tuple[str, ...] | None = CHOICE.option(
        "PROJECTS", "projects of many small plots, to count only some of", names
    )
    thin_every: int = CHOICE.option("N", "of a thinned project's plots, count one in this many", values.whole(1), 4)
    never_plots: tuple[str, ...] | None = CHOICE.option("IDS", "plots never to withhold, as in 0081,0242..0269", names)
    never_missions: tuple[str, ...] | None = CHOICE.option("IDS", "missions never to withhold", names)
    require_plots: tuple[str, ...] | None = CHOICE.option("IDS", "plots that must be withheld", names)
    require_missions: tuple[str, ...] | None = CHOICE.option("IDS", "missions that must be withheld", names)
    fresh: bool = CHOICE.switch("ignore flags that are already true in the input", is_inherited=False)
    flag_name: str = CHOICE.option("COL", "the column to add to your files", default="withheld_from_training")

    tree_plot_id: str | None = TREES.option("COL", "each tree's plot (usually the plots' own id column, or plot_id)")
    species: str | None = TREES.option("COL", "the species (usually species_code or species), or 'none'")
    dbh: str | None = TREES.option("COL", "the diameter at breast height (usually dbh), or 'none'")
    height: str | None = TREES.option("COL", "the height (usually height), or 'none'")
    status: str | None = TREES.option("COL", "live or dead (usually live_dead or status), or 'none'")
    dbh_unit: str = TREES.option("cm|mm|m|in", "the unit of the DBH column", values.choice(*CENTIMETRES), "cm")
    height_unit: str = TREES.option("m|ft", "the unit of the height column", values.choice("m", "ft"), "m")
    live_codes: tuple[str, ...] = TREES.option(
        "CODES", "statuses that mean live; so does a blank", names, "L,live,alive"
    )
    min_dbh: float = TREES.option("CM", "count only trees thicker than this", values.number, 20)
    plantations: tuple[str, ...] | None = TREES.option("IDS", "plots in which every tree counts", names)
    dbh_from_height: tuple[float, float] = TREES.option(
        "A,B", "a missing DBH in cm is exp((ln(height in m - 1.3) + A) / B)", allometry, "0.3136489,0.84623571"
    )
    plot_area: float | str | None = TREES.option(
        "COL|AREA", "a column of areas, or 0.04ha for all (usually plot_area_ha, else the footprint's area)", area
    )
    plot_area_unit: str | None = TREES.option(
        "ha|m2|ac", "the unit of the column of areas (usually ha)", values.choice(*HECTARES)
    )
    common_species: int = TREES.option("N", "a species is common with more trees than this", values.whole(0), 20)
    composition_clusters: int = TREES.option("K", "the number of composition classes", values.whole(1, 100), 8)

    altitude: str | None = TIERS.option("COL", "each mission's altitude in metres (usually altitude_nominal)")
    pitch: str | None = TIERS.option("COL", "each mission's camera pitch in degrees from nadir (usually camera_pitch)")
    nadir_altitude: tuple[float, float] = TIERS.option("LOW,HIGH", "high-nadir metres", span, "100,160")
    nadir_pitch: tuple[float, float] = TIERS.option("LOW,HIGH", "high-nadir degrees", span, "0,10")
    oblique_altitude: tuple[float, float] = TIERS.option("LOW,HIGH", "low-oblique metres", span, "60,120")
    oblique_pitch: tuple[float, float] = TIERS.option("LOW,HIGH", "low-oblique degrees", span, "18,38")

    @property
    def band(self) -> Band:
        """The band from `share` and `between`. Where only one is given, the other follows it."""
        middle = sum(self.between) / 2 if self.between else OFO_BAND.share
        share = middle if self.share is None else self.share
        scale = share / OFO_BAND.share
        low, high = self.between or (OFO_BAND.low * scale, min(1.0, OFO_BAND.high * scale))
        if not 0 < share < 1 or not low <= share <= high:
            raise InputError(
                f"{option('share', f'{share * 100:.4g}%')} must be above 0, below 100% and within "
                f"{option('between', f'{low * 100:.4g}%,{high * 100:.4g}%')}."
            )
        return Band(low, share, high)
