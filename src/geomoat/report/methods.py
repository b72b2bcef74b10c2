"""The report's methods paragraph, for a paper. Every sentence comes from what the run did and measured."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, cast

from geomoat.geometry.variogram import Curve
from geomoat.model.diagnostics import counted, joined, spell, variable_name
from geomoat.model.figures import Figures
from geomoat.model.options import is_unset
from geomoat.model.outcome import Outcome
from geomoat.model.stages import GoalOptions, RestrictionOptions, SeparationOptions
from geomoat.problem.goal import SIZE_TOLERANCE
from geomoat.report.histograms import Histograms
from geomoat.report.reasons import DROPPED_ITEMS
from geomoat.report.style import Headline, percent
from geomoat.tiling.options import TileOptions
from geomoat.verify.balance import absences
from geomoat.version import __version__

TOOL = f"geomoat {__version__}"
MOST_PERIODS = 12
RESTRICTION_SENTENCES = {
    "extend": "Assignments of an earlier split were kept.",
    "pin": "Some items were fixed to a split in advance.",
    "keep": "Part of the input's own split was kept as it was.",
    "only": "Some splits were limited to items with given attribute values.",
}


class ReportKind(NamedTuple):
    """What differs between the reports of the commands. The rest of the page shows whatever the outcome has."""

    title: str
    methods: Callable[[Outcome], Iterable[str]]
    """The sentences of the paragraph."""
    headlines: Callable[[Outcome], Iterable[Headline]] | None = None
    histograms: Callable[[Outcome], Iterable[Histograms]] | None = None


def _split_methods(outcome: Outcome) -> Iterator[str]:
    tally, errors = outcome.figures.tally, outcome.figures.balance
    assert tally and errors
    how = f", by {search_method(outcome)}" * (outcome.catalog.times is None)
    yield f"We divided {counted(len(outcome.catalog), 'item')} into {_sizes(outcome)} using {TOOL}{how}."
    yield from _proof(outcome)
    yield from _tiling(outcome)
    yield from _periods(outcome)
    yield from _constraints(outcome)
    yield from _buffer_choice(outcome)
    yield from _gap(outcome)
    yield from left_out(outcome)
    yield from _cut(outcome)
    yield from _unchecked(outcome)
    if errors.size_error > SIZE_TOLERANCE:
        yield f"The splits' sizes were up to {percent(errors.size_error)} from those intended."
    yield from _balance(outcome, errors.mix_error)
    yield from _caveat(outcome)


def _leave_one_out_methods(outcome: Outcome) -> Iterator[str]:
    spacing = outcome.figures.spacing
    assert spacing and outcome.partition
    items, folds = counted(len(outcome.catalog), "item"), len(outcome.partition.folds)
    yield f"We divided {items} into {folds:,} folds for leave-one-out cross-validation using {TOOL}."
    yield from _constraints(outcome)
    yield from _buffer_choice(outcome)
    yield from _unchecked(outcome)
    if spacing.buffer:
        yield f"Each model was trained without the items within {_distance(outcome, spacing.buffer)} of its fold."
    yield from _cut(outcome)
    yield from _caveat(outcome)


def _audit_methods(outcome: Outcome) -> Iterator[str]:
    repair = outcome.figures.repair
    before = repair.before if repair else outcome.figures
    found = before.audit
    assert found
    sizes = joined(f"{name} ({size:,})" for name, size in found.sizes.items())
    yield f"We audited a split of {counted(len(outcome.catalog), 'item')} into {sizes} using {TOOL}."
    yield f"We looked for {joined(_leaks_sought(outcome))}."
    if leaking := [
        f"{count:,} of the {found.sizes[name]:,} items of {name}" for name, count in found.leaking.items() if count
    ]:
        yield f"We found that {joined(leaking)} leaked against the training data."
    elif found.offending:
        yield f"We found {counted(found.offending, 'such item')}, all between held-out splits."
    else:
        yield "We found none."
    if found.unknown_ids:
        yield f"We could not check {counted(found.unknown_ids, 'listed id')} that the data did not have."
    yield from _autocorrelation(outcome, before)
    if repair and found.offending:
        counts = {"moving": repair.moved, "leaving out": repair.changes - repair.moved}
        changes = [f"{how} {counted(count, 'item')}" for how, count in counts.items() if count]
        yield f"We repaired it by {joined(changes or ['listing each item once'])}, which gave {_sizes(outcome)}."
    yield from _unchecked(outcome) if outcome.leaks else measured_separation(outcome)


def _leaks_sought(outcome: Outcome) -> list[str]:
    """The kinds of leak that were looked for, less any, such as overlap, that a wider kind's wording includes."""
    sought = [kind.sought for kind in outcome.conflicts]
    return [each for each in sought if not any(other != each and other.startswith(each) for other in sought)]


def _autocorrelation(outcome: Outcome, figures: Figures) -> Iterator[str]:
    if figures.range and figures.range.range_m and figures.range.within_range:
        reach = _distance(outcome, figures.range.range_m)
        near = [f"{counted(count, 'item')} of {name}" for name, count in figures.range.within_range.items() if count]
        if near:
            yield f"Within the estimated autocorrelation range ({reach}) of the training data lay {joined(near)}."
    if figures.audit and (scores := figures.audit.copy_nearest):
        name = "test" if "test" in scores else next(iter(scores))
        yield (
            f"Copying the nearest training item predicted {scores[name].of} in {name} with R² = "
            f"{scores[name].r2:z.2f}, against {scores[name].r2_of_training_mean:z.2f} for the training mean."
        )


def _range_methods(outcome: Outcome) -> Iterator[str]:
    what = "item" if outcome.catalog.sources else "sampled raster cell"
    yield f"We examined the spatial autocorrelation of {counted(len(outcome.catalog), what)} using {TOOL}."
    yield from _variogram(outcome)


def search_method(outcome: Outcome) -> str:
    """Completes 'by ...'."""
    method, seed, _ = outcome.origin
    assert method
    return f"{method.description}, with seed {seed}"


def _proof(outcome: Outcome) -> Iterator[str]:
    """What the exact method proved, since it may stop short of a proof."""
    figures, method = outcome.figures, outcome.origin.method
    if method and method.name == "exact" and outcome.catalog.times is None:
        assert figures.optimality and figures.balance and figures.tally
        # A balance with no error counts as optimal, which says nothing of the drops.
        is_proven = figures.optimality.optimal and (figures.balance.error or not figures.tally.dropped)
        if is_proven:
            yield "No split under the same constraints has a lower cost in imbalance and dropped items."
        elif not figures.optimality.optimal:
            yield "The result was not proven to be optimal."


def _tiling(outcome: Outcome) -> Iterator[str]:
    if not TileOptions.declared().keys() <= outcome.request.command.options.keys():
        return
    tiles = outcome.request.options(TileOptions)
    overlap = f" that overlapped by {percent(tiles.overlap)}" * bool(tiles.overlap)
    yield f"The items were tiles of {tiles.size}{overlap}."
    if tiles.overlap and tiles.overlap_train_only:
        yield "Overlapping tiles were added to training only, after the others had been divided and balanced."


def left_out(outcome: Outcome) -> Iterator[str]:
    """A sentence on the dropped items, with the count for each reason."""
    tally = outcome.figures.tally
    if not (tally and tally.dropped):
        return
    lead = f"We left out {counted(tally.dropped, 'item')} ({percent(tally.dropped_share)})"
    causes = {DROPPED_ITEMS.get(code, f"the manifest marks as {code}"): n for code, n in tally.drop_reasons.items()}
    if len(causes) == 1 and tally.dropped > 1:
        yield f"{lead} that {next(iter(causes))}."
    else:
        counts = (f"those that {cause} ({causes[cause]:,})" for cause in sorted(causes, key=lambda each: -causes[each]))
        yield f"{lead}: {'; '.join(counts)}."


def _cut(outcome: Outcome) -> Iterator[str]:
    if (tally := outcome.figures.tally) and tally.cut_share:
        later = ", including all that were later than the fold" * _is_forward(outcome)
        yield (
            f"On average, {percent(tally.cut_share)} of all items were cut from a fold's training side "
            f"to keep the two apart{later}."
        )


def _is_forward(outcome: Outcome) -> bool:
    return outcome.catalog.times is not None and outcome.request.options(SeparationOptions).time_order != "any"


def _sizes(outcome: Outcome) -> str:
    assert outcome.partition is not None
    sizes, folds = outcome.partition.sizes, outcome.partition.folds
    parts = [f"{name} ({size:,})" for name, size in sizes.items() if name not in folds]
    if folds:
        least, most = min(sizes[name] for name in folds), max(sizes[name] for name in folds)
        each = f"{least:,} to {most:,}" if most > least else f"{least:,}"
        parts.insert(0, f"{len(folds)} folds ({each} items each)")
    return joined(parts)


def _periods(outcome: Outcome) -> Iterator[str]:
    times, timing, partition = outcome.catalog.times, outcome.figures.timing, outcome.partition
    if times is None or timing is None or partition is None:
        return
    column, shown = outcome.catalog.options.time, timing.periods
    if _is_forward(outcome):
        order = "each model was trained only on items earlier than those that it was scored on"
    else:  # training may then lie on both sides of a period
        order, shown = "whole periods were held out", {name: shown[name] for name in partition.held_out}
    periods = joined((f"{name} from {first} to {last}" for name, (first, last) in shown.items()), most=MOST_PERIODS)
    yield f"The items were divided by the column {column!r}, so that {order}: {periods}."
    yield "The bounds of the periods were chosen to come near the intended sizes."
    if any(kind.reason != "time_gap" for kind in outcome.conflicts):
        yield f"Any division of places or groups among the splits was made by {search_method(outcome)}."
    unit = f"day{'s' * (timing.time_gap != 1)}" if times.are_dates else "in that column's unit"
    yield f"The least time between items in {_sides(outcome)} was {timing.time_gap:,.6g} {unit}."


def _sides(outcome: Outcome) -> str:
    return "a fold and its training side" if outcome.partition and outcome.partition.folds else "different splits"


def _constraints(outcome: Outcome) -> Iterator[str]:
    catalog, link_within = outcome.catalog, outcome.request.options(SeparationOptions).link_within
    links = [f"the same {name}" for name in catalog.options.group]
    if catalog.options.group_pattern is not None:
        links.append("the same part of their names")
    if link_within is not None and catalog.footprints is not None:
        links.append(f"footprints within {_distance(outcome, catalog.footprints.measure(link_within))}")
    # Folds in time are periods, which a group may outlast.
    is_cut = catalog.times is not None and outcome.partition and outcome.partition.folds
    together = "were never in both a fold and its training side" if is_cut else "were kept in one split"
    if links:
        yield f"Items with {joined(links, 'or')} {together}."
    elif catalog.links is not None:
        yield f"Linked items, such as copies of one image, {together}."
    if catalog.features is not None:
        yield "No object seen in several items appeared on both sides of a split."
    if catalog.scenes:
        bases = joined(sorted({each.basis for each in catalog.scenes}))
        sides = _sides(outcome)
        yield f"We compared the items' {bases}; no two that were found to show the same ground lay in {sides}."
    goal = outcome.request.options(GoalOptions)
    if goal.background is not None:
        role = "joined the split of their nearest presence"
        if goal.leave_one_out:
            role = "were used only for training" + ", unless linked to a presence" * (
                catalog.links is not None or bool(links)
            )
        yield f"Background points were not balanced, and {role}."
    if (goal.repeats or 1) > 1:
        yield f"We made {goal.repeats} sets of folds with different seeds; these figures are of the first."
    yield from fixed_in_advance(outcome)


def fixed_in_advance(outcome: Outcome) -> list[str]:
    """A sentence for each kind of restriction that the user gave."""
    given = vars(outcome.request.options(RestrictionOptions))
    return [text for name, text in RESTRICTION_SENTENCES.items() if not is_unset(given[name])]


def _buffer_choice(outcome: Outcome) -> Iterator[str]:
    match, spacing, found = outcome.figures.area, outcome.figures.spacing, outcome.range
    if match:
        held_out, area, w = (
            _distance(outcome, each) for each in (match.held_out_distance, match.area_distance, match.W)
        )
        yield (
            "The separation was chosen so that distances from held-out to training items resemble those from the "
            f"target area to the data: their means were {held_out} and {area}, and their Wasserstein distance {w}."
        )
        if match.area_fit != "matched":
            bias = "optimistic" if match.area_fit == "too_near" else "pessimistic"
            yield f"Scores may therefore be {bias} for that area."
    yield from _variogram(outcome)
    buffer = spacing.buffer if spacing and spacing.buffer else 0.0
    local = found and (found.about_trend or found)
    if found and found.about_trend:
        yield "No buffer removes a trend, so the split does not test for new places at the scale of the whole area."
    if local and local.leader and (local.range is None or buffer < local.range):
        what = "the spatial correlation" if local is found else "the spatial correlation about the trend"
        yield (
            f"The buffer, {_distance(outcome, buffer)}, was shorter than the reach of that correlation; by the fitted "
            f"model, {local.correlation_at(buffer):.0%} of {what} remains across it."
        )
    elif local and local.range:
        shown = _distance(outcome, buffer)
        yield f"The buffer was this range{f', rounded up to {shown}' * (shown != _distance(outcome, local.range))}."


def _variogram(outcome: Outcome) -> Iterator[str]:
    found, catalog = outcome.range, outcome.catalog
    if found is None:
        return
    variables = ["square-root label counts"] if catalog.classes else []
    variables += [f"the ranks of {name}" for name in found.ranked]
    places = counted(found.places, "place") + " (means of their items)" * (found.places < len(catalog))
    yield f"We fitted variograms with a nugget to {joined(variables)}, on pairs among {places}."
    ranked = found.ranked

    def name(curve: Curve) -> str:
        return variable_name(curve.name, ranked, curve.project)

    if found.leader and found.about_trend:
        yield f"That of {name(found.leader)} showed a linear trend, so we fitted them again with such trends removed."
        found = found.about_trend
    if found.leader is None:
        yield "They showed no spatial structure."
    elif found.interval is None:
        yield (
            f"That of {name(found.leader)} did not level off within {_distance(outcome, found.longest_lag)}, "
            "so no range could be estimated."
        )
    else:
        low, high = (_distance(outcome, end) for end in found.interval)
        pooled, alone = _distance(outcome, found.supported), _distance(outcome, found.leader.fitted_range)
        source = f"the {found.leader.model.replace('gaussian', 'Gaussian')} model fitted to {name(found.leader)}"
        yield (
            f"The range, at which the spatial correlation falls to 5%, was {pooled} "
            f"(approximate 95% interval {low} to {high})."
        )
        if found.agreeing:
            yield (
                f"It was the precision-weighted geometric mean of the ranges of {found.agreeing} variograms, "
                "which agreed within their errors."
            )
        elif pooled == alone:
            yield f"It came from {source}."
        else:
            yield (
                "It was the longest after the variograms' ranges had been shrunk towards their mean by empirical "
                f"Bayes, and came from {source}, which alone gave {alone}."
            )


def measured_separation(outcome: Outcome) -> Iterator[str]:
    """The sentences on the least gap between splits, and on what it does not prove."""
    yield from _gap(outcome)
    yield from _unchecked(outcome)
    yield from _caveat(outcome)


def _unchecked(outcome: Outcome) -> Iterator[str]:
    catalog = outcome.catalog
    yield from (spell(miss.cause, outcome.request.command.spelling) for miss in catalog.misses)
    if catalog.options.independent:
        yield "The items were declared unrelated, so their names and pixels were not searched for shared ground."
    if catalog.times is not None and not catalog.options.needs.separation:
        yield "The same places could recur in different splits, so spatial separation was not checked."
    elif catalog.footprints is None and catalog.scenes:
        yield "Locations were not used, so items of different splits may still be neighbours, or overlap undetected."
    elif catalog.footprints is None:
        yield "Locations were not used, so spatial separation was not checked."


def _gap(outcome: Outcome) -> Iterator[str]:
    assert outcome.partition and outcome.figures.spacing
    gap, buffer = outcome.figures.spacing.gap, outcome.figures.spacing.buffer
    sides = _sides(outcome)
    if outcome.catalog.footprints is None or outcome.figures.spacing.unit is None:
        return
    if gap is None and outcome.catalog.footprints.frames is not None:
        yield "No scene was in two splits; distances between scenes were not known."
    elif gap and gap > 0:
        required = f" (the buffer required was {_distance(outcome, buffer)})" if buffer else ""
        where = "The" if outcome.catalog.footprints.frames is None else "Within a scene, the"
        yield f"{where} least distance between items in {sides}, edge to edge, was {_distance(outcome, gap)}{required}."
    elif gap is not None:
        yield f"Footprints in {sides} did not overlap, but some touched."


def _balance(outcome: Outcome, mix_error: float) -> Iterator[str]:
    balance, catalog = outcome.balance, outcome.catalog
    if balance is None or len(balance.measures) == 1:
        return
    present = int(balance.target[:, 1 : 1 + len(catalog.classes)].any(axis=0).sum())
    measured = [counted(present, "class", "classes")] if present else []
    measured += [*catalog.values, *catalog.options.balance, *catalog.options.size_by]
    (miss,) = (cast(float, note.values["mean"]) for note in outcome.notes if note.code == "balance")  # as it is printed
    found = f"differed from their targets by {percent(miss)} on average" if miss else "met their targets"
    if miss and ((balance.target > 0) & (balance.target < 1))[:, : 1 + len(catalog.classes)].any():
        found += " (with a target below 1 taken as 1 in the divisor)"
    if abs(mix_error - miss) > 0.001:  # a rare class cannot be divided in the exact ratios
        found += f", and were {percent(mix_error)} on average from exact shares of the whole dataset"
    yield f"Over {joined(['the item count', *measured])}, the splits' totals {found}."
    if absent := absences(outcome):
        lacking = joined(f"{len(classes):,} from {name}" for name, classes in absent.items())
        yield f"Some classes were absent from a split: {lacking}."


def _caveat(outcome: Outcome) -> Iterator[str]:
    if outcome.catalog.footprints_to_separate is not None:
        yield "Separation on the ground does not by itself make the splits independent, or scores unbiased."


def _distance(outcome: Outcome, distance: float) -> str:
    assert outcome.catalog.footprints is not None
    return outcome.catalog.footprints.show(distance)


SPLIT_REPORT = ReportKind("Split", _split_methods)
LEAVE_ONE_OUT_REPORT = ReportKind("Leave-one-out", _leave_one_out_methods)
AUDIT_REPORT = ReportKind("Audit", _audit_methods)
REPAIR_REPORT = ReportKind("Repair", _audit_methods)
RANGE_REPORT = ReportKind("Autocorrelation range", _range_methods)
