"""The map of a run, ready for the page or for Matplotlib to draw."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.model.outcome import Outcome
from geomoat.report.marks import Marks, marks_of
from geomoat.report.projection import Projection, projection_for
from geomoat.report.sites import Site, sites_of
from geomoat.report.style import DROPPED_GREY, LEAK_RED, SERIES, left_out_name, split_colours


class MapLayer(NamedTuple):
    """One entry of the legend: a split, the dropped items or the leaking ones."""

    name: str
    colour: str
    size: int
    """The number of items, of which the map may show a sample."""
    marks: Ints
    excluded: Flags | None = None
    """For a fold, which marks are excluded from its training side."""
    excluded_size: int = 0


@dataclass(frozen=True)
class ItemMap:
    projection: Projection
    marks: Marks
    layers: list[MapLayer]
    sites: list[Site]
    positions: Floats
    """Those of all items, before projection."""
    land: dict[str, list[Floats]]
    """The rings of each country that is drawn behind the items."""

    @property
    def bottom_up(self) -> list[MapLayer]:
        """The layers in drawing order: dropped items first, then larger before smaller, and leaks last."""
        return sorted(
            self.layers, key=lambda layer: (layer.colour != DROPPED_GREY, layer.colour == LEAK_RED, -layer.size)
        )


def map_of(outcome: Outcome) -> ItemMap | None:
    """The map of the outcome's items, or None if they have no locations."""
    footprints = outcome.catalog.footprints
    if footprints is None:
        return None
    positions, leaking = footprints.positions(), _leaking(outcome)
    projection = projection_for(footprints, positions)
    marks = marks_of(footprints, positions, projection, leaking)
    layers = _layers(outcome, marks.items, leaking)
    land = projection.land(marks.extent)
    sites = sites_of(outcome.catalog, positions, projection, marks, has_land=bool(land))
    return ItemMap(projection, marks, layers, sites, positions, land)


def _leaking(outcome: Outcome) -> Flags:
    """The items that an audit's verdict counts: those that leak against training, or else against each other."""
    leaks, partition, audit = outcome.tables.get("leaks"), outcome.partition, outcome.figures.audit
    if leaks is None or partition is None or audit is None:
        return np.zeros(len(outcome.catalog), bool)
    leaks = leaks.filter(pc.field("split").isin(list(partition.held_out)))
    if any(audit.leaking.values()):
        leaks = leaks.filter(pc.field("counterpart_split").isin(partition.training))
    return np.asarray(pc.is_in(outcome.catalog.ids, leaks["id"].combine_chunks()))


def _layers(outcome: Outcome, shown: Ints, leaking: Flags) -> list[MapLayer]:
    partition = outcome.partition
    if partition is None or partition.has_too_many_to_show:
        return [MapLayer("items", SERIES[2], len(outcome.catalog), np.arange(len(shown)))]
    count, assignment = len(partition.splits), partition.assignment
    layer_of = np.where(leaking, count + 1, np.where(assignment == DROPPED, count, assignment))
    sizes, order = np.bincount(layer_of, minlength=count + 2), np.argsort(layer_of[shown], kind="stable")
    members = np.split(order, np.cumsum(np.bincount(layer_of[shown], minlength=count + 2))[:-1])
    layers = []
    for split, (name, colour) in enumerate(split_colours(partition.splits).items()):
        title = f"the rest of {name}" if leaking[assignment == split].any() else name
        layer = MapLayer(title, colour, int(sizes[split]), members[split])
        if fold := partition.folds.get(name):
            layer = layer._replace(excluded=np.isin(shown, fold.excluded), excluded_size=len(fold.excluded))
        layers.append(layer)
    others = ((left_out_name(outcome), DROPPED_GREY, count), ("held out and leaking", LEAK_RED, count + 1))
    layers += [MapLayer(name, colour, int(sizes[at]), members[at]) for name, colour, at in others]
    return [layer for layer in layers if layer.size]
