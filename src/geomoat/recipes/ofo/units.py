"""Measurements that are unlike the unit they would be read in. The run stops and asks, unless a unit was given."""

import re

import numpy as np

from geomoat.model.arrays import Floats
from geomoat.model.diagnostics import option
from geomoat.model.errors import UnclearInputError
from geomoat.model.options import Request
from geomoat.model.values import METRES
from geomoat.recipes.ofo.options import CENTIMETRES, HECTARES, WithholdOptions

NAMED_UNITS = {
    "in": "in|inch|inches",
    "ft": "ft|feet",
    "m2": "m2|m²|sqm",
    "ac": "ac|acres?",
    **{unit: unit for unit in ("cm", "mm", "m", "ha")},
}
UNIT_WORDS = {
    **{"in": "inches", "mm": "millimetres", "cm": "centimetres", "m": "metres", "ft": "feet"},
    **{"m2": "square metres", "ac": "acres", "ha": "hectares"},
}
FIA_UNITS = {"DIA": "in", "HT": "ft", "ACTUALHT": "ft"}
THICKEST_USUAL, THINNEST_USUAL = 120, 1.5
"""In centimetres. The median tree of an inventory is thinner than the first, and the thickest exceed the second."""
LARGEST_PLOT = 100
"""In hectares. A larger area without a unit is likelier to be in square metres."""
FEW_COUNTED, FAR_MORE = 0.1, 4
"""Inches are likely if under this share of the trees pass the filter, and so many times more would in inches."""
MATURE = 20
"""In centimetres. A stricter filter than this is meant to leave few trees."""
TALLEST_USUAL = 50
"""In metres, of the median tree."""
SLENDER_IN_FEET = 1.4
"""Metres of height for each centimetre of DBH. The larger trees of a stand have about 0.6, or 2 if in feet."""


def refuse_doubtful_trees(
    dbh: tuple[str | None, Floats], height: tuple[str | None, Floats], options: WithholdOptions
) -> None:
    """Raise if the DBH is unlike centimetres, or if heights that stand in for it are unlike metres.

    Each is a column's name with its numbers, for the trees that the filter on size applies to.
    """
    (dbh_name, diameters), (height_name, heights) = dbh, height
    dbh_unit, causes, likely, usual = options.dbh_unit, [], {}, {}
    if dbh_name and "dbh_unit" not in options.given and (diameters > 0).any():
        dbh_unit = _named_unit(dbh_name, *CENTIMETRES) or _dbh_unit(diameters, heights, min(options.min_dbh, MATURE))
        if dbh_unit != "cm":
            kept, as_usual = (np.sum(diameters * CENTIMETRES[unit] > options.min_dbh) for unit in (dbh_unit, "cm"))
            causes.append(
                f"Column {dbh_name!r} looks like {UNIT_WORDS[dbh_unit]}, not centimetres (its median is "
                f"{np.nanmedian(diameters):.3g}). The count of trees over {options.min_dbh:g} cm would then be "
                f"{kept:,}, not {as_usual:,}."
            )
            likely["dbh_unit"], usual["dbh_unit"] = dbh_unit, "cm"
    if height_name and "height_unit" not in options.given and (np.isnan(diameters) & (heights > 0)).any():
        is_feet = np.nanmedian(heights) > TALLEST_USUAL
        is_feet |= _slenderness(diameters * CENTIMETRES[dbh_unit], heights) > SLENDER_IN_FEET
        if (_named_unit(height_name, "m", "ft") or ("ft" if is_feet else "m")) == "ft":
            causes.append(
                f"Column {height_name!r}, from which a missing DBH is estimated, looks like feet, not metres "
                f"(its median is {np.nanmedian(heights):.3g})."
            )
            likely["height_unit"], usual["height_unit"] = "ft", "m"
    if causes:
        raise UnclearInputError(" ".join(causes), likely, usual)


def refuse_doubtful_area(request: Request) -> None:
    """Raise if a large area was typed without its unit. An earlier run has already taken its own as hectares."""
    typed = "" if "plot_area" in request.stored else str(request.given.get("plot_area")).strip()
    if re.fullmatch(r"[\d.]+", typed) and float(typed) > LARGEST_PLOT:
        cause = f"{option('plot_area', typed)} has no unit, and could be square metres or hectares."
        raise UnclearInputError(cause, {"plot_area": f"{typed}m2"}, {"plot_area": f"{typed}ha"})


def hectares_in(name: str, areas: Floats, options: WithholdOptions) -> Floats:
    """A column of plot areas in hectares. Raises if it is unlike hectares and its unit was not given."""
    if options.plot_area_unit is None and (areas > 0).any():
        median = np.median(areas[areas > 0])
        if (unit := _named_unit(name, *HECTARES) or ("m2" if median > LARGEST_PLOT else "ha")) != "ha":
            cause = f"Column {name!r} looks like {UNIT_WORDS[unit]}, not hectares (its median is {median:.4g})."
            raise UnclearInputError(cause, {"plot_area_unit": unit}, {"plot_area_unit": "ha"})
    return areas * HECTARES[options.plot_area_unit or "ha"]


def refuse_altitudes_in_feet(name: str, altitudes: Floats, options: WithholdOptions) -> None:
    """Raise if most missions are too high for either kind of flight, and would fit one if they were in feet."""
    limits = {"nadir_altitude": options.nadir_altitude, "oblique_altitude": options.oblique_altitude}
    if options.given & limits.keys() or np.isnan(altitudes).all():
        return
    median, highest = np.nanmedian(altitudes), max(high for _, high in limits.values())
    lowest = min(low for low, _ in limits.values())
    if _named_unit(name, "m", "ft") != "m" and lowest <= median * METRES["ft"] <= highest < median:
        raise UnclearInputError(
            f"Column {name!r} looks like feet, not metres (its median is {median:.4g}). Give the limits in its unit.",
            *(
                {key: f"{low / METRES[unit]:.0f},{high / METRES[unit]:.0f}" for key, (low, high) in limits.items()}
                for unit in ("ft", "m")
            ),
        )


def _named_unit(column: str, *units: str) -> str | None:
    """The one of these units that a name ends in, as 'dbh_in' and 'Height (ft)' do, or that FIA gives such a column."""
    last_word = re.findall(r"[^\W_]+", f"column {column.lower()}")[-1]
    named = (unit for unit, words in NAMED_UNITS.items() if re.fullmatch(words, last_word))
    unit = next(named, FIA_UNITS.get(column))
    return unit if unit in units else None


def _dbh_unit(diameters: Floats, heights: Floats, least: float) -> str:
    """The likeliest unit, by the numbers alone."""
    measured = diameters[diameters > 0]
    if np.median(measured) > THICKEST_USUAL:
        return "mm"
    if np.quantile(measured, 0.9) < THINNEST_USUAL:
        return "m"
    counted, in_inches = (np.mean(measured * CENTIMETRES[unit] > least) for unit in ("cm", "in"))
    if counted < FEW_COUNTED and in_inches > FAR_MORE * counted:
        return "in"
    # No tree is so slender in centimetres, even with its height in feet.
    return "in" if _slenderness(diameters, heights) > SLENDER_IN_FEET * CENTIMETRES["in"] else "cm"


def _slenderness(diameters: Floats, heights: Floats) -> float:
    """The median ratio of height to diameter in the thicker half of the trees that have both, or 0."""
    both = (diameters > 0) & (heights > 0)
    if not both.any():
        return 0.0
    thicker = both & (diameters >= np.median(diameters[both]))
    return float(np.median(heights[thicker] / diameters[thicker]))
