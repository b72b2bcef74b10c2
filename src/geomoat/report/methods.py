"""The report's methods paragraph, for a paper. Every sentence comes from what the run did and measured."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from geomoat.model.diagnostics import counted, joined, spell
from geomoat.model.figures import Figures
from geomoat.model.options import is_unset
from geomoat.model.outcome import Outcome
from geomoat.model.stages import GoalOptions, RestrictionOptions, SeparationOptions
from geomoat.problem.goal import SIZE_TOLERANCE
from geomoat.report.style import Headline, percent
from geomoat.version import __version__

TOOL = f"geomoat {__version__}"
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


def _split_methods(outcome: Outcome) -> Iterator[str]:
    (method, seed, _), tally, errors = outcome.origin, outcome.figures.tally, outcome.figures.balance
    assert method and tally and errors
    how = f"by {method.description}, with seed {seed}"
    yield f"We divided {counted(len(outcome.catalog), 'item')} into {_sizes(outcome)} using {TOOL}, {how}."
    yield from _periods(outcome)
    yield from _constraints(outcome)
    yield from _buffer_choice(outcome)
    yield from _gap(outcome)
    if tally.dropped:
        yield f"This meant leaving out {counted(tally.dropped, 'item')} ({percent(tally.dropped_share)})."
    if tally.cut_share:
        yield f"For this, {percent(tally.cut_share)} of the items on average were cut from each fold's training side."
    if errors.size_error > SIZE_TOLERANCE:
        yield f"The splits' sizes were up to {percent(errors.size_error)} from those intended."
    yield from _balance(outcome, errors.mix_error)
    yield from _caveat(outcome)


def _leave_one_out_methods(outcome: Outcome) -> Iterator[str]:
    tally, spacing = outcome.figures.tally, outcome.figures.spacing
    assert tally and spacing and outcome.partition
    items, folds = counted(len(outcome.catalog), "item"), len(outcome.partition.folds)
    yield f"We made {folds:,} folds of {items} for leave-one-out cross-validation using {TOOL}."
    yield from _constraints(outcome)
    yield from _buffer_choice(outcome)
    yield from _unchecked(outcome)
    if spacing.buffer:
        yield f"Each model was trained without the items within {_distance(outcome, spacing.buffer)} of its fold."
    yield f"On average, {percent(tally.cut_share or 0)} of the items were cut from a fold's training side."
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
    if outcome.request.options(SeparationOptions).time_order == "any":
        order = "whole periods were held out"
    else:
        order = "each model trains only on items earlier than those that it is scored on"
    periods = joined(f"{name} from {first} to {last}" for name, (first, last) in timing.periods.items())
    yield f"The items were divided by {outcome.catalog.options.time}, so that {order}: {periods}."
    unit = " days" if times.are_dates else ""
    yield f"The least time between a held-out item and those that it was kept from was {timing.time_gap:,.4g}{unit}."


def _constraints(outcome: Outcome) -> Iterator[str]:
    catalog, link_within = outcome.catalog, outcome.request.options(SeparationOptions).link_within
    links = [f"the same {name}" for name in catalog.options.group]
    if catalog.options.group_pattern is not None:
        links.append("the same part of their names")
    if link_within is not None and catalog.footprints is not None:
        links.append(f"footprints within {_distance(outcome, catalog.footprints.measure(link_within))}")
    if links:
        yield f"Items with {joined(links, 'or')} were kept in one split."
    elif catalog.links is not None:
        yield "Linked items, such as copies of one image, were kept in one split."
    if catalog.features is not None:
        yield "No object seen in several items appeared on both sides of a split."
    if catalog.scenes:
        bases = joined(sorted({each.basis for each in catalog.scenes}))
        sides = "a fold and its training side" if outcome.partition and outcome.partition.folds else "different splits"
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
        yield f"The folds were made {goal.repeats} times with different seeds; these figures are of the first set."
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
            "The buffer is shorter than the reach of that correlation; by the fitted model, "
            f"{local.correlation_at(buffer):.0%} of {what} remains across it."
        )
    elif local and local.range:
        yield "The buffer was set from this range."


def _variogram(outcome: Outcome) -> Iterator[str]:
    found, catalog = outcome.range, outcome.catalog
    if found is None:
        return
    variables = ["square-root label counts"] if catalog.classes else []
    variables += [f"the ranks of {name}" for name in found.ranked]
    places = counted(found.places, "place") + " (means of their items)" * (found.places < len(catalog))
    yield f"We fitted variograms with a nugget to {joined(variables)}, on pairs among {places}."
    if found.leader and found.about_trend:
        yield f"That of {found.leader.title} showed a linear trend, so we fitted them again with such trends removed."
        found = found.about_trend
    if found.leader is None:
        yield "They showed no spatial structure."
    elif found.interval is None:
        yield (
            f"That of {found.leader.title} did not level off within {_distance(outcome, found.longest_lag)}, "
            "so no range could be estimated."
        )
    else:
        low, high = (_distance(outcome, end) for end in found.interval)
        yield (
            f"The longest supported range, at which the spatial correlation falls to 5%, was "
            f"{_distance(outcome, found.supported)} (approximate 95% interval {low} to {high}; "
            f"{found.leader.model.replace('gaussian', 'Gaussian')} model, for {found.leader.title})."
        )


def measured_separation(outcome: Outcome) -> Iterator[str]:
    """The sentences on the least gap between splits, and on what it does not prove."""
    yield from _gap(outcome)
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
    sides = "a fold and its training side" if outcome.partition.folds else "different splits"
    yield from _unchecked(outcome)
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
    measured = [counted(len(catalog.classes), "class", "classes")] if catalog.classes else []
    measured += [*catalog.values, *catalog.options.balance, *catalog.options.size_by]
    aimed = balance.target != 0
    miss = float(np.mean(np.abs(balance.actual - balance.target)[aimed] / np.abs(balance.target[aimed])))
    found = f"differed from their targets by {percent(miss)} on average" if miss else "met their targets"
    if abs(mix_error - miss) > 0.001:  # a rare class cannot be divided in the exact ratios
        found += f", and were {percent(mix_error)} on average from exact shares of the whole dataset"
    yield f"Over the item count and {joined(measured)}, the splits' totals {found}."
    absent = ((balance.actual == 0) & aimed)[:, 1 : 1 + len(catalog.classes)].any(axis=0).sum()
    if absent:
        yield f"{counted(absent, 'class was', 'classes were')} missing from a split that had a target above 0."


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
