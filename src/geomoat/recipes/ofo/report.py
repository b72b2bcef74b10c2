"""The headlines and the methods paragraph in the report of `withhold`."""

from collections.abc import Iterator

from geomoat.model.diagnostics import counted, joined
from geomoat.model.outcome import Outcome
from geomoat.recipes.ofo.representation import WithholdFigures
from geomoat.report.methods import TOOL, ReportKind, fixed_in_advance, measured_separation
from geomoat.report.style import Headline, percent

MOST_HEADLINES = 4
SPECIAL_CASES = {
    "published": "Items that were already flagged stayed withheld.",
    "required": "Some named items had to be withheld.",
    "never_withheld": "Some named items were never to be withheld, and are not counted in the shares.",
    "thinned": "Named projects of many small plots were thinned, and shares count only their remaining plots.",
}


def _methods(outcome: Outcome) -> Iterator[str]:
    figures, (method, seed, _), partition = outcome.figures.own, outcome.origin, outcome.partition
    assert isinstance(figures, WithholdFigures) and method and partition and partition.reasons
    shares = joined(f"{percent(share)} of {name}" for name, share in figures.shares.items())
    how = method.description + ("" if method.is_published else f", with seed {seed}")
    low, high = map(percent, figures.between)
    yield f"From a catalogue of {joined(outcome.catalog.description.split(', '))} we withheld {shares} from training."
    yield f"The set was chosen using {TOOL}, by {how}, aiming at {low} to {high}."
    if figures.groups < len(outcome.catalog):
        yield "Items that were linked, directly or through others, were withheld together or not at all."
    if figures.mismatch is not None:
        variables = outcome.tables["histograms"]["variable"].unique().to_pylist()
        single = [name.replace("_", " ") for name in variables if "*" not in name]
        interactions = len(variables) - len(single)
        crossed = [counted(interactions, "interaction")] if interactions else []
        yield (
            f"We compared the withheld set with the catalogue on histograms of {joined(single + crossed)}; the mean "
            f"absolute difference per bin, as a share of the number withheld, was {figures.mismatch:.3g}."
        )
    reasons = partition.reasons.unique().to_pylist()
    yield from (sentence for reason, sentence in SPECIAL_CASES.items() if reason in reasons)
    if outcome.misses:
        yield "Not every aim was met. " + " ".join(outcome.sentences(outcome.misses))
    yield from fixed_in_advance(outcome)
    yield from measured_separation(outcome)


def _headlines(outcome: Outcome) -> list[Headline]:
    assert isinstance(outcome.figures.own, WithholdFigures)
    shares = list(outcome.figures.own.shares.items())[:MOST_HEADLINES]
    return [Headline(percent(share), f"of {name} withheld") for name, share in shares]


WITHHOLD_REPORT = ReportKind("Withheld part", _methods, _headlines)
