"""The headlines, the histograms and the methods paragraph in the report of `withhold`."""

from collections.abc import Iterator
from typing import Any

from geomoat.model.diagnostics import counted, joined
from geomoat.model.outcome import Outcome
from geomoat.recipes.ofo.representation import WithholdFigures
from geomoat.report.histograms import Bin, Histograms
from geomoat.report.methods import TOOL, ReportKind, fixed_in_advance, left_out, measured_separation
from geomoat.report.style import Headline, percent

MOST_HEADLINES = 4
MOST_PANELS, MOST_BINS = 12, 10
FEWEST_WITHHELD = 5
"""With fewer, the histograms of a population show only chance."""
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
    for forced in (each.values for each in outcome.verdict if each.code == "forced_by_flags"):
        yield f"Those flags decided {forced['forced']:,} of the {forced['total']}."
    yield from left_out(outcome)
    if outcome.misses:
        yield "Not every aim was met. " + " ".join(outcome.sentences(outcome.misses))
    yield from fixed_in_advance(outcome)
    yield from measured_separation(outcome)


def _headlines(outcome: Outcome) -> list[Headline]:
    assert isinstance(outcome.figures.own, WithholdFigures)
    shares = list(outcome.figures.own.shares.items())[:MOST_HEADLINES]
    return [Headline(percent(share), f"of {name} withheld") for name, share in shares]


def _histograms(outcome: Outcome) -> Iterator[Histograms]:
    """The populations, the largest first. The others have panels only if enough of them is withheld."""
    figures = outcome.figures.own
    assert isinstance(figures, WithholdFigures)
    rows = outcome.tables["histograms"].to_pylist() if "histograms" in outcome.tables else []
    compared = {name: each for name, each in figures.populations.items() if each.mismatch is not None}
    for rank, name in enumerate(sorted(compared, key=lambda name: -compared[name].items)):
        population, variables = compared[name], dict[str, list[dict[str, Any]]]()
        title = f"{name.capitalize()}: {population.withheld:,} of {population.items:,} withheld"
        remark = "That is too few to show whether they stand for the rest." * (population.withheld < FEWEST_WITHHELD)
        for row in rows if rank == 0 or not remark else ():
            if row["population"] == name:
                variables.setdefault(row["variable"], []).append(row)
        # An interaction only where nothing plainer is there; a single bin always matches.
        varied = [bins for bins in variables.values() if len(bins) > 1]
        shown = [bins for bins in varied if "*" not in bins[0]["variable"]] or varied
        yield Histograms(title, remark, {_title(bins[0]): _bins(bins) for bins in shown[:MOST_PANELS]})


def _title(row: dict[str, Any]) -> str:
    return f"{row['variable'].replace('_', ' ')} ({row['unit']})" if row["unit"] else str(row["variable"])


def _bins(rows: list[dict[str, Any]]) -> list[Bin]:
    """The bins in their order, or else the fullest, and then the others as one."""
    if len(rows) <= MOST_BINS:
        return [_bin([row]) for row in rows]
    fullest = sorted(rows, key=lambda row: -row["catalogue_share"] - row["withheld_share"])
    return [*(_bin([row]) for row in fullest[: MOST_BINS - 1]), _bin(fullest[MOST_BINS - 1 :])]


def _bin(rows: list[dict[str, Any]]) -> Bin:
    name = f"{len(rows):,} others" if len(rows) > 1 else ": ".join(filter(None, (rows[0]["bin"], rows[0]["meaning"])))
    columns = "catalogue", "withheld", "catalogue_share", "withheld_share"
    whole, held, whole_share, held_share = (sum(row[column] for row in rows) for column in columns)
    return Bin(name, (whole, held), (whole_share, held_share))


WITHHOLD_REPORT = ReportKind("Withheld part", _methods, _headlines, _histograms)
