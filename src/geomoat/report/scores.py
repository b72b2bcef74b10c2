"""The report of `score`: its tables, its charts and its methods paragraph."""

from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from geomoat.model.diagnostics import counted, joined
from geomoat.model.outcome import Outcome
from geomoat.report.charts import Axis, Chart, Line, distance_axis
from geomoat.report.methods import TOOL, ReportKind
from geomoat.report.style import SERIES, Headline
from geomoat.report.tables import Table
from geomoat.report.ticks import round_ticks
from geomoat.verify.scoring import summary
from geomoat.verify.scoring.scores import BASELINE, ScoredSet, ScoreFigures

BASELINE_GREY = "#7B8794"


class Section(NamedTuple):
    """What the page shows of one scored set."""

    title: str
    scores: Table
    chart: Chart | None
    by_distance: Table | None


def score_sections(outcome: Outcome) -> list[Section]:
    figures = outcome.figures.own
    if not isinstance(figures, ScoreFigures):
        return []
    sections = []
    for name in figures.sets:
        header, *rows = summary.score_rows(figures, name)
        scores, chart, by_distance = Table(["", *header[1:]], rows), None, None
        if bins := summary.distance_rows(figures, outcome.catalog, name):
            chart, by_distance = _chart(outcome, figures, name), Table(bins[0], bins[1:])
        sections.append(Section(summary.set_title(name), scores, chart, by_distance))
    return sections


def _chart(outcome: Outcome, figures: ScoreFigures, name: str) -> Chart:
    assert outcome.catalog.footprints is not None
    scores, lines, colours = [each for each in figures.by_distance if each.set == name], [], cycle(SERIES[2:])
    for model in dict.fromkeys(each.model for each in scores):
        x, y = np.array([(each.median, each.value) for each in scores if each.model == model]).T
        lines.append(
            Line(model, BASELINE_GREY, x, y, dashes="8 6") if model == BASELINE else Line(model, next(colours), x, y)
        )
    values, title = [0, *(each.value for each in scores)], summary.title_of(scores[0].metric, figures)
    ticks = round_ticks(min(values), max(values) if any(values) else 1)
    across = distance_axis("Distance from training", lines[0].x, outcome.catalog.footprints.show, span=50)
    up = Axis(title, {tick: f"{tick:zg}" for tick in ticks})
    return Chart(f"{title} on {summary.set_title(name)} by distance from training", across, up, lines)


def _headlines(outcome: Outcome) -> Iterator[Headline]:
    figures = outcome.figures.own
    assert isinstance(figures, ScoreFigures)
    for name in figures.sets:
        for each in summary.leading_scores(figures, name):
            meaning = f"{summary.title_of(each.metric, figures)} of {each.model} on {summary.set_title(name)}"
            yield Headline(summary.shown(each.value), meaning)


def _methods(outcome: Outcome) -> Iterator[str]:
    figures = outcome.figures.own
    assert isinstance(figures, ScoreFigures)
    sets = joined(_described(name, scored) for name, scored in figures.sets.items())
    if figures.kind == "item_score":
        yield f"We averaged each held-out item's {figures.target} over {sets}, using {TOOL}."
    else:
        yield f"We scored predictions of {figures.target} on {sets}, using {TOOL}."
    for name, scored in figures.sets.items():
        yield _resampling(outcome, name, scored)
    if any(each.low is not None for each in figures.scores):
        scales = {
            "value": "those of RMSE, MAE and R² were skewed towards larger errors",
            "class": "those of the scores were formed on a logit scale",
            "item_score": "those of scores that lie between 0 and 1 were formed on a logit scale",
        }
        yield f"Intervals used Student's t, and {scales[figures.kind]}."
        yield "They allow for which items were tested, but not for fitting the model again."
    if any(each.low is not None for each in figures.differences):
        yield "Differences were paired on the same items and blocks, with no correction for multiple comparisons."
    if copied := [each for each in figures.scores if each.model == BASELINE]:
        is_sampled = any(each.items < figures.sets[each.set].items for each in copied)
        whom = "each of a subset of the held-out items" if is_sampled else "each held-out item"
        what = "commonest class" if figures.kind == "class" else "mean value"
        yield f"A baseline gave {whom} the {what} of the training item or items nearest to it."
    yield from (each.cause for each in outcome.verdict)


def _described(name: str, scored: ScoredSet) -> str:
    what = f"{counted(scored.folds, 'fold')} pooled" if scored.folds else f"the {name} split"
    repeats = f", averaged over {scored.repeats} repeats" * (scored.repeats > 1)
    return f"{what} ({counted(scored.items, 'item')}{repeats})"


def _resampling(outcome: Outcome, name: str, scored: ScoredSet) -> str:
    lead, ways = f"For {summary.set_title(name)},", []
    if scored.blocks and outcome.catalog.footprints is not None:
        ways.append(f"each of {scored.blocks} spatial clusters (by Ward's method, with no place or group divided)")
    elif scored.blocks:
        ways.append(f"each of {scored.blocks} blocks of items (with no known group divided)")
    if scored.periods:
        ways.append(f"each of {scored.periods} consecutive periods")
    if not ways:
        return f"{lead} there were too few separate places for an interval."
    added = ", and added the two variances" * (len(ways) > 1)
    return f"{lead} 95% intervals came from a jackknife that left out {' and then '.join(ways)} in turn{added}."


SCORE_REPORT = ReportKind("Score", _methods, _headlines)
