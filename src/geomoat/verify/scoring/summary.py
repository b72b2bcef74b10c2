"""The scores in words."""

from collections.abc import Iterator

from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, counted, joined, option, titled
from geomoat.verify.scoring.blocks import FEWEST
from geomoat.verify.scoring.metrics import TITLES
from geomoat.verify.scoring.scores import BASELINE, FOLDS, Difference, Score, ScoreFigures

WIDTH = 80
UNSCORED = {
    "training": "Not scored: {predictions} for training items.",
    "dropped": "Not scored: {predictions} for items that the split dropped.",
    "unknown_ids": "Not scored: {predictions} for items that the input lacks.",
    "no_truth": "Not scored: {items} without a known {target}.",
}


def shown(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z#.3g}".removesuffix(".")


def with_interval(value: float | None, low: float | None, high: float | None, lead: str = "") -> str:
    return shown(value) + ("" if low is None else f" ({lead}{shown(low)} to {shown(high)})")


def title_of(metric: str, figures: ScoreFigures) -> str:
    return f"mean {figures.target}" if metric == "mean" else TITLES[metric]


def set_title(name: str) -> str:
    return "the folds" if name == FOLDS else titled("split", name)


def leading_scores(figures: ScoreFigures, name: str) -> list[Score]:
    """Each model's score on a set, in the first metric that all of them have."""
    scores = [each for each in figures.scores if each.set == name and each.model != BASELINE]
    models = {each.model for each in scores}
    alike = ([other for other in scores if other.metric == each.metric and other.value is not None] for each in scores)
    return next(each for each in alike if len(each) == len(models))


def leading_differences(figures: ScoreFigures, name: str) -> list[Difference]:
    metric = leading_scores(figures, name)[0].metric
    return [each for each in figures.differences if (each.set, each.metric) == (name, metric)]


def verdict(figures: ScoreFigures) -> Iterator[Diagnostic]:
    for name in figures.sets:
        scores = leading_scores(figures, name)
        values = [
            with_interval(each.value, each.low, each.high, "95% interval ") + f" for {each.model}" * (len(scores) > 1)
            for each in scores
        ]
        yield Diagnostic(
            "score",
            "On {set} ({items}), {metric} is {values}.",
            set=set_title(name),
            items=counted(scores[0].items, "item"),
            metric=title_of(scores[0].metric, figures),
            values=joined(values),
        )
        yield from (_comparison(each, figures) for each in leading_differences(figures, name) if each.other != BASELINE)


def _comparison(found: Difference, figures: ScoreFigures) -> Diagnostic:
    if found.low is None or found.high is None:
        template = "Whether {model} and {other} differ cannot be told: {metric} differs by {gap}, with no interval."
    elif found.low <= 0 <= found.high:
        template = "{model} and {other} do not clearly differ: the difference in {metric} is {gap}."
    else:
        is_higher = found.low > 0
        words = ("worse", "better") if found.metric != "rmse" else ("better", "worse")
        word = ("lower", "higher")[is_higher] if found.metric == "mean" else words[is_higher]
        template = f"{{model}} scores {word} than {{other}}: the difference in {{metric}} is {{gap}}."
    return Diagnostic(
        "comparison",
        f"On {{set}}, {template.replace('Whether', 'whether')}",
        set=set_title(found.set),
        model=found.model,
        other=f"copying the {BASELINE}" if found.other == BASELINE else found.other,
        metric=title_of(found.metric, figures),
        gap=with_interval(found.difference, found.low, found.high),
    )


def misses(figures: ScoreFigures, catalog: Catalog) -> Iterator[Diagnostic]:
    for name, scored in figures.sets.items():
        if not (scored.blocks or scored.periods):
            yield Diagnostic(
                "too_few_places",
                "There is no interval for {set}, whose items lie in too few separate places or groups: "
                "it takes {fewest} of similar size.",
                *["Folds test every place: make them with 'geomoat split --folds 5'."] * (not scored.folds),
                set=set_title(name),
                fewest=FEWEST,
            )
        elif any(each.low is None for each in leading_scores(figures, name)):
            template = (
                "A score on {set} has no interval, as it does not vary from place to place, or rests on one place."
            )
            yield Diagnostic("no_interval", template, set=set_title(name))
        elif catalog.footprints is None and not (
            catalog.scenes or catalog.links is not None or catalog.options.independent
        ):
            template = "Without locations or groups, the interval for {set} is too narrow if near items err alike."
            yield Diagnostic("no_places", template, f"Give {option('xy')} or {option('group')}.", set=set_title(name))


def notes(figures: ScoreFigures, catalog: Catalog) -> Iterator[Diagnostic]:
    for name, scored in figures.sets.items():
        yield from (_comparison(each, figures) for each in leading_differences(figures, name) if each.other == BASELINE)
        if catalog.times is not None and bool(scored.blocks) != bool(scored.periods):
            template = "The interval for {set} leaves out how the score varies between {what}, which are too few."
            yield Diagnostic("one_way", template, set=set_title(name), what="times" if scored.blocks else "places")
    if figures.sets_without_predictions:
        names = joined(map(set_title, figures.sets_without_predictions))
        yield Diagnostic("no_predictions", "There are no predictions for {sets}.", sets=names)
    for code, count in figures.unscored.items():
        if count:
            amounts = {"predictions": counted(count, "prediction"), "items": counted(count, "held-out item")}
            yield Diagnostic(f"unscored_{code}", UNSCORED[code], target=figures.target, **amounts)


def score_rows(figures: ScoreFigures, name: str) -> list[list[str]]:
    """A header, and a row for each metric with a column for each model."""
    scores = [each for each in figures.scores if each.set == name]
    cells = {(each.metric, each.model): with_interval(each.value, each.low, each.high) for each in scores}
    total = figures.sets[name].items
    models = {each.model: each.model + f" ({each.items:,} items)" * (each.items < total) for each in scores}
    metrics = dict.fromkeys(each.metric for each in scores if each.model != BASELINE)
    rows = [[title_of(metric, figures), *(cells.get((metric, model), "") for model in models)] for metric in metrics]
    return [[name, *models.values()], *rows]


def distance_rows(figures: ScoreFigures, catalog: Catalog, name: str) -> list[list[str]]:
    """A header, and a row for each bin of distance with a column for each model. None if there is only one bin."""
    scores = [each for each in figures.by_distance if each.set == name]
    bins = {each.least: each for each in scores}
    if len(bins) < 2 or catalog.footprints is None:
        return []
    show, models = catalog.footprints.show, dict.fromkeys(each.model for each in scores)
    rows = [
        [
            " to ".join(dict.fromkeys([show(least), show(one.most)])),
            f"{one.items:,}",
            *(shown(each.value) for each in scores if each.least == least),
        ]
        for least, one in bins.items()
    ]
    return [[f"{title_of(scores[0].metric, figures)} by distance from training", "items", *models], *rows]


def listings(figures: ScoreFigures, catalog: Catalog) -> Iterator[str]:
    for name in figures.sets:
        for rows in filter(None, (score_rows(figures, name), distance_rows(figures, catalog, name))):
            yield from _within_width(rows)


def _within_width(rows: list[list[str]]) -> Iterator[str]:
    """The table's lines. Columns that do not fit follow below, beside the first column again."""
    first, *others = ([cell.ljust(max(map(len, column))) for cell in column] for column in zip(*rows, strict=True))
    while others:
        lines = [f"  {cell}   {beside}" for cell, beside in zip(first, others.pop(0), strict=True)]
        while others and len(lines[0]) + 3 + len(others[0][0]) <= WIDTH:
            lines = [f"{line}   {cell}" for line, cell in zip(lines, others.pop(0), strict=True)]
        yield from ("", *map(str.rstrip, lines))
