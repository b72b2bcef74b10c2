"""The map of a run, ready for the page or for Matplotlib to draw."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import DROPPED, Flags, Ints
from geomoat.check.layout import Layout
from geomoat.outcome import Outcome
from geomoat.report.marks import Marks, marks_of
from geomoat.report.palette import DROPPED_GREY, LEAK_RED, SERIES, split_colours
from geomoat.report.projection import Projection, projection_for
from geomoat.report.sites import Site, sites_of


class Layer(NamedTuple):
    name: str
    colour: str
    size: int
    """In items, of which the map may show a sample."""
    marks: Ints
    cut: Ints | None = None
    """For a fold, the marks cut from its training side."""


@dataclass(frozen=True)
class Sheet:
    projection: Projection
    marks: Marks
    layers: list[Layer]
    sites: list[Site]

    @property
    def bottom_up(self) -> list[Layer]:
        """The order to draw in, so that nothing small is buried, and no leak."""
        return sorted(
            self.layers, key=lambda layer: (layer.colour != DROPPED_GREY, layer.colour == LEAK_RED, -layer.size)
        )


def sheet_of(outcome: Outcome) -> Sheet | None:
    footprints = outcome.catalog.footprints
    if footprints is None:
        return None
    positions, leaking = footprints.positions(), _leaking(outcome)
    projection = projection_for(footprints, positions)
    marks = marks_of(footprints, positions, projection, leaking)
    layers = _layers(outcome, marks.items, leaking)
    return Sheet(projection, marks, layers, sites_of(outcome.catalog, positions, projection, marks))


def _leaking(outcome: Outcome) -> Flags:
    """The items that an audit faults. Those in train are left out, or a random split would be red all over."""
    leaks = outcome.tables.get("leaks")
    if leaks is None or outcome.assignment is None or outcome.settings.repair:
        return np.zeros(len(outcome.catalog), bool)
    held_out = leaks["id"].filter(pc.is_in(leaks["split"], pa.array(Layout.of(outcome.assignment).held_out)))
    return np.asarray(pc.is_in(outcome.catalog.ids, held_out.combine_chunks()).to_numpy(zero_copy_only=False))


def _layers(outcome: Outcome, shown: Ints, leaking: Flags) -> list[Layer]:
    assignment = outcome.assignment
    if assignment is None:
        return [Layer("items", SERIES[2], len(outcome.catalog), np.arange(len(shown)))]
    count = len(assignment.names)
    labels = np.where(leaking, count + 1, np.where(assignment.labels == DROPPED, count, assignment.labels))
    sizes, order = np.bincount(labels, minlength=count + 2), np.argsort(labels[shown], kind="stable")
    members = np.split(order, np.cumsum(np.bincount(labels[shown], minlength=count + 2))[:-1])
    layers = []
    for split, (name, colour) in enumerate(split_colours(assignment.names).items()):
        title = f"{name}, no leak" if leaking[assignment.labels == split].any() else name
        cut = np.flatnonzero(np.isin(shown, assignment.exclusions[name])) if name in assignment.exclusions else None
        layers.append(Layer(title, colour, int(sizes[split]), members[split], cut))
    left_out = "in no split" if outcome.settings.command == "audit" and not outcome.settings.repair else "dropped"
    others = ((left_out, DROPPED_GREY, count), ("held out, but leaks", LEAK_RED, count + 1))
    return layers + [Layer(name, colour, int(sizes[at]), members[at]) for name, colour, at in others if sizes[at]]
