"""Score each model on each held-out set, beside the others and beside a copy of the nearest training item."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from geomoat import geometry
from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import counted, listing, option, working
from geomoat.model.errors import InputError
from geomoat.model.partition import Partition
from geomoat.verify.baseline import nearest_training
from geomoat.verify.scoring import metrics
from geomoat.verify.scoring.blocks import Blocks, are_enough, blocks_of
from geomoat.verify.scoring.interval import ends, half_width
from geomoat.verify.scoring.predictions import Model
from geomoat.verify.scoring.targets import Target
from geomoat.verify.spacing import sample

FOLDS = "folds"
"""The name of the set that pools all the folds."""
BASELINE = "nearest training item"
MOST_FOLDS_SEARCHED = 500
"""Each fold has its own training items to search. Of more folds than this, a sample is searched."""
DISTANCE_BINS = 5
FEWEST_IN_BIN = 10


@dataclass(frozen=True)
class Score:
    set: str
    model: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    items: int


@dataclass(frozen=True)
class Difference:
    """One model's score less another's, on the same items."""

    set: str
    model: str
    other: str
    metric: str
    difference: float | None
    low: float | None
    high: float | None
    items: int


@dataclass(frozen=True)
class ScoreAtDistance:
    """The score of the items that lie between two distances from their nearest training item."""

    set: str
    model: str
    least: float
    median: float
    most: float
    metric: str
    value: float
    items: int


@dataclass(frozen=True)
class ScoredSet:
    items: int
    folds: int
    repeats: int
    blocks: int | None
    """The number of blocks of places or groups; None if there are too few for an interval."""
    periods: int | None


@dataclass(frozen=True)
class ScoreFigures:
    target: str
    kind: str
    unit: str | None
    sets: dict[str, ScoredSet] = field(default_factory=dict)
    scores: list[Score] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    by_distance: list[ScoreAtDistance] = field(default_factory=list)
    unscored: dict[str, int] = field(default_factory=dict)
    """Counts of predictions for training items, dropped items and unknown ids, and of items without a truth."""
    sets_without_predictions: list[str] = field(default_factory=list)


class Split(NamedTuple):
    """The split that the models were trained and tested by."""

    partitions: Mapping[int, Partition]
    """By the number of the repeat."""
    groups: Ints
    buffer: float | None
    """None if the split did not keep places apart, or is not known to have."""


class Cases(NamedTuple):
    """A row for each scored item in each repeat."""

    items: Ints
    repeats: Ints
    predictions: dict[str, Floats]

    def take(self, rows: Ints | Flags) -> "Cases":
        return Cases(
            self.items[rows], self.repeats[rows], {name: each[rows] for name, each in self.predictions.items()}
        )


def score_models(catalog: Catalog, split: Split, target: Target, models: Sequence[Model]) -> ScoreFigures:
    figures = ScoreFigures(target.name, target.kind, None if catalog.footprints is None else catalog.footprints.unit)
    first = next(iter(split.partitions.values()))
    names = [FOLDS] * bool(first.folds) + [name for name in reversed(first.held_out) if name not in first.folds]
    if not names:
        raise InputError(f"The manifest holds no split out: it has only {listing(first.splits)}.")
    for name in names:
        working(f"Scoring {name}")
        if cases := _cases(catalog, split, target, models, name):
            _score_set(figures, catalog, split, target, cases, name)
        else:
            figures.sets_without_predictions.append(name)
    if not figures.sets:
        example = catalog.ids.take(_tested(first, names[0])[:3])
        raise InputError(
            f"No held-out item has both a prediction and a truth. Those held out are like {listing(example)}."
        )
    figures.unscored.update(_unscored(split, target, models, list(figures.sets)))
    return figures


def _splits_in(partition: Partition, name: str) -> list[str]:
    return list(partition.folds) if name == FOLDS and partition.folds else [name] * (name in partition.held_out)


def _tested(partition: Partition, name: str) -> Ints:
    return np.sort(np.concatenate([np.empty(0, int), *map(partition.members.__getitem__, _splits_in(partition, name))]))


def _cases(catalog: Catalog, split: Split, target: Target, models: Sequence[Model], name: str) -> Cases | None:
    """A set's items with every model's prediction, in each repeat for which it has any."""
    parts = []
    for repeat, partition in split.partitions.items():
        items = _tested(partition, name)
        items = items[~np.isnan(target.truth[items])]
        own = [(model.repeats == repeat) & (model.items >= 0) for model in models]
        counts = [
            np.bincount(model.items[rows], minlength=len(catalog))[items]
            for model, rows in zip(models, own, strict=True)
        ]
        if not any(each.any() for each in counts):
            continue
        where = ("the folds" if name == FOLDS else name) + f" in repeat {repeat}" * (list(split.partitions) != [1])
        predictions = {}
        for model, rows, count in zip(models, own, counts, strict=True):
            _refuse_incomplete(catalog, model.name, where, items, count)
            row_of = np.zeros(len(catalog), np.int64)
            row_of[model.items[rows]] = np.flatnonzero(rows)
            predictions[model.name] = model.values[row_of[items]]
        parts.append(Cases(items, np.full(len(items), repeat), predictions))
    if not parts:
        return None
    pooled = {model.name: np.concatenate([part.predictions[model.name] for part in parts]) for model in models}
    return Cases(
        np.concatenate([part.items for part in parts]), np.concatenate([part.repeats for part in parts]), pooled
    )


def _refuse_incomplete(catalog: Catalog, model: str, where: str, items: Ints, counts: Ints) -> None:
    faults = (
        (counts > 1, "more than one prediction", "Give each item one, from the model that did not train on it."),
        (counts == 0, "no prediction", f"Predict them, or leave them out with {option('where')}."),
    )
    for is_wrong, fault, remedy in faults:
        if len(wrong := items[is_wrong]):
            raise InputError(
                f"{model} has {fault} for {len(wrong):,} of the {counted(len(items), 'item')} of {where}: "
                f"{listing(catalog.ids.take(wrong))}{_rows_of(catalog, wrong)}. {remedy}"
            )


def _rows_of(catalog: Catalog, items: Ints) -> str:
    """Where to find the first of the items, since an id that is a hash says nothing."""
    return f" (the first is row {np.argmax(np.concatenate(catalog.row_items) == items[0]) + 1:,} of the input)"


def _unscored(split: Split, target: Target, models: Sequence[Model], names: list[str]) -> dict[str, int]:
    """The most that any model or repeat has of each."""
    found = dict.fromkeys(("training", "dropped", "unknown_ids", "no_truth"), 0)
    for repeat, partition in split.partitions.items():
        is_held_out = np.array([name in partition.held_out for name in partition.splits])
        no_truth = sum(np.isnan(target.truth[_tested(partition, name)]).sum() for name in names)
        for model in models:
            items = model.items[model.repeats == repeat]
            splits = partition.assignment[items[items >= 0]]
            counts = np.sum(~is_held_out[splits[splits >= 0]]), np.sum(splits == DROPPED), np.sum(items < 0), no_truth
            found = {key: max(most, int(count)) for (key, most), count in zip(found.items(), counts, strict=True)}
    return found


def _score_set(figures: ScoreFigures, catalog: Catalog, split: Split, target: Target, cases: Cases, name: str) -> None:
    """Add one set's rows to the figures."""
    items, inverse = np.unique(cases.items, return_inverse=True)
    blocks = blocks_of(catalog, items, split.groups, split.buffer)
    repeats = np.unique(cases.repeats).tolist()
    folds = len(split.partitions[repeats[0]].folds) * (name == FOLDS)
    places, periods = (None if way is None else int(way.max()) + 1 for way in blocks)
    figures.sets[name] = ScoredSet(len(items), folds, len(repeats), places, periods)
    blocks = Blocks(*(None if way is None else way[inverse] for way in blocks))
    whole = Jackknife(target, cases, blocks.ways)
    for model in cases.predictions:
        figures.scores.extend(whole.scores(name, model))
    for model, other in combinations(cases.predictions, 2):
        figures.differences.extend(whole.differences(name, model, other))
    rows, distances, copied = _nearest(catalog, split, target, cases, name)
    if not len(rows):
        return
    near = cases.take(rows)
    if target.kind != "item_score":
        near.predictions[BASELINE] = copied
        part = Jackknife(target, near, [way[rows] for way in blocks.ways])
        if len(rows) == len(cases.items):
            part.known.update(whole.known)
        figures.scores.extend(part.scores(name, BASELINE))
        for model in cases.predictions:
            figures.differences.extend(part.differences(name, model, BASELINE))
    figures.by_distance.extend(_by_distance(target, near, distances, name))


class Jackknife:
    """The metrics of each model on all the cases, and without each block. Repeats are averaged."""

    def __init__(self, target: Target, cases: Cases, ways: Sequence[Ints]) -> None:
        self.target, self.cases, self.items = target, cases, len(np.unique(cases.items))
        ways = [np.unique(way, return_inverse=True)[1] for way in ways]
        self.ways = ways if all(are_enough(np.bincount(way)) for way in ways) else []
        self.sizes = [np.bincount(way) for way in self.ways]
        self.known: dict[str, dict[str, Floats]] = {}

    def estimates(self, model: str) -> dict[str, Floats]:
        if model not in self.known:
            left = (way != block for way in self.ways for block in range(way.max() + 1))
            found = [self._measure(model, rows) for rows in (np.ones(len(self.cases.items), bool), *left)]
            self.known[model] = {metric: np.array([each[metric] for each in found]) for metric in found[0]}
        return self.known[model]

    def _measure(self, model: str, kept: Flags) -> dict[str, float]:
        items, repeats, predictions = self.cases
        parts = (kept & (repeats == repeat) for repeat in np.unique(repeats[kept]))
        found = [
            metrics.measure(self.target, self.target.truth[items[rows]], predictions[model][rows]) for rows in parts
        ]
        return {metric: float(np.mean([each[metric] for each in found])) for metric in found[0]}

    def scores(self, name: str, model: str) -> Iterator[Score]:
        for metric, estimates in self.estimates(model).items():
            scale = metrics.scale_of(metric, self.cases.predictions[model])
            low, high = ends(estimates[0], half_width(estimates, self.sizes), scale)
            yield Score(name, model, metric, _finite(estimates[0]), _finite(low), _finite(high), self.items)

    def differences(self, name: str, model: str, other: str) -> Iterator[Difference]:
        ours, theirs = self.estimates(model), self.estimates(other)
        for metric in filter(theirs.__contains__, ours):
            gaps = ours[metric] - theirs[metric]
            low, high = ends(gaps[0], half_width(gaps, self.sizes), "linear")
            yield Difference(name, model, other, metric, _finite(gaps[0]), _finite(low), _finite(high), self.items)


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _nearest(catalog: Catalog, split: Split, target: Target, cases: Cases, name: str) -> tuple[Ints, Floats, Floats]:
    """Rows of the cases, a sample if they are many, with each one's distance from training and the baseline's guess."""
    footprints, is_known, truths = catalog.footprints, ~np.isnan(target.truth), target.as_matrix()
    rows, distances, copies = [np.empty(0, int)], [np.empty(0)], [np.empty((0, truths.shape[1]))]
    for repeat in np.unique(cases.repeats).tolist():
        partition, own = split.partitions[repeat], np.flatnonzero(cases.repeats == repeat)
        splits, own_items = _splits_in(partition, name), cases.items[own]
        for index in sample(np.arange(len(splits)), MOST_FOLDS_SEARCHED):
            both = partition.members[splits[index]], partition.trained_on(splits[index])
            tested, training = (items[is_known[items]] for items in both)
            if footprints is not None and len(tested) and len(training):
                placed, weights = nearest_training(footprints, tested, training)
                rows.append(own[np.searchsorted(own_items, placed)])
                distances.append(geometry.nearest(footprints, placed, training)[0].clip(0))
                copies.append((weights @ truths).toarray())
    order = np.argsort(np.concatenate(rows))
    copied = np.concatenate(copies)[order]
    if target.classes:
        copied = np.column_stack([copied.argmax(axis=1), copied.clip(max=1)])
    return np.concatenate(rows)[order], np.concatenate(distances)[order], copied


def _by_distance(target: Target, cases: Cases, distances: Floats, name: str) -> Iterator[ScoreAtDistance]:
    """Bins with about equal numbers of items. Equal distances share a bin."""
    count, metric = int(np.clip(len(distances) // FEWEST_IN_BIN, 1, DISTANCE_BINS)), metrics.MAIN[target.kind]
    bins = np.searchsorted(np.quantile(distances, np.arange(1, count) / count), distances)
    for model, predicted in cases.predictions.items():
        for rows in (bins == each for each in np.unique(bins)):
            value = metrics.measure(target, target.truth[cases.items[rows]], predicted[rows])[metric]
            least, median, most = np.quantile(distances[rows], [0, 0.5, 1]).tolist()
            yield ScoreAtDistance(name, model, least, median, most, metric, value, len(np.unique(cases.items[rows])))
