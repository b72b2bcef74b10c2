"""The top of the page: the verdict, with a colour for each part, and the headline figures."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from geomoat.model.outcome import Outcome
from geomoat.model.stages import SeparationOptions
from geomoat.report.style import Headline, percent

TONES = {
    "no_leak": "clean",
    "leak": "failed",
    "checked": "failed",
    "not_checked": "unchecked",
    "apart_in_time": "unchecked",
    "ids_only": "qualified",
    "unscored_classes": "qualified",
    "forced_by_flags": "qualified",
}
"""The style of a diagnostic, by its code. Any other in a verdict is neither good nor bad."""


class Statement(NamedTuple):
    tone: str
    sentences: list[str]


def statements(outcome: Outcome) -> Iterator[Statement]:
    """What was asked for and not met, and then the verdict."""
    if outcome.misses:
        yield Statement("qualified", outcome.sentences(outcome.misses))
    for tone, parts in groupby(outcome.verdict, lambda part: TONES.get(part.code, "neutral")):
        yield Statement(tone, [" ".join(outcome.sentences(parts))])


def leak_definition(outcome: Outcome) -> str:
    parts = [
        "an item, a linked group or a tracked object in two splits",
        "items of two splits that show the same ground or lie within the buffer",
    ]
    if outcome.catalog.times is not None:
        parts = parts if outcome.catalog.options.needs.separation else parts[:1]
        parts.append("items of two splits that are of the same time or lie within the time gap")
        if outcome.request.options(SeparationOptions).time_order != "any":
            parts.append("a held-out item that is not later than all that its model trains on")
    return f"A leak is {'; or '.join(parts)}."


def common_headlines(outcome: Outcome) -> Iterator[Headline]:
    figures, footprints = outcome.figures, outcome.catalog.footprints
    if figures.audit and figures.audit.offending:
        held_out = sum(figures.audit.sizes[name] for name in figures.audit.leaking)
        leaking = sum(figures.audit.leaking.values()) / max(1, held_out)
        yield Headline(percent(leaking), "of held-out items leak into training")
    sides = "a fold and its training" if outcome.partition and outcome.partition.folds else "splits"
    distances = {
        f"least gap between {sides}": figures.spacing.gap if figures.spacing else None,
        "autocorrelation range": (figures.range.range_m or None) if figures.range else None,
        "from the target area's distances (W)": figures.area.W if figures.area else None,
    }
    for meaning, distance in distances.items():
        if footprints is not None and distance is not None and distance >= 0:
            yield Headline(footprints.show(distance), meaning)
    if figures.tally and figures.tally.cut_share:
        yield Headline(percent(figures.tally.cut_share), "of items cut from a fold's training, on average")
    if figures.tally and figures.tally.dropped:
        yield Headline(percent(figures.tally.dropped_share), "of items dropped")
