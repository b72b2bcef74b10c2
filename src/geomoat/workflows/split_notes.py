"""What the summary of a split says beside its verdict: idle options, what it lost, and what its score will mean."""

from collections.abc import Iterator, Sequence

import numpy as np

from geomoat.model.arrays import DROPPED, Flags
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, counted, joined, option, titled
from geomoat.model.figures import Figures, Tally
from geomoat.model.options import Request
from geomoat.model.outcome import ConflictKind
from geomoat.model.stages import GoalOptions, OutputOptions, ReadOptions, RestrictionOptions
from geomoat.problem import Problem
from geomoat.report.reasons import reason_in_words
from geomoat.solve.buffer import Choice
from geomoat.workflows.commands import EXACT, SEARCH, method_of

FEWEST_TESTED, FEWEST_PLACES = 200, 5
"""With fewer items or groups than the first, or separate places than the second, a test score swings with the seed."""
FEWEST_TO_DIVIDE = 10
"""With fewer items or groups than this, more folds or places are more than the data can give."""


def idle_options(catalog: Catalog, request: Request) -> Iterator[Diagnostic]:
    """Options that the user gave in vain."""
    read, output, known = catalog.options, request.options(OutputOptions), request.command.options
    needs = {
        "labels_id": (option("labels"), bool(read.labels)),
        "datetime": (option("to", "stac"), "stac" in output.to),
    }
    for method in request.command.methods:
        own = method.options.declared() if method.options else ()
        needs = dict.fromkeys(own, (option("method", method.name), method == method_of(request))) | needs
    for name, (other, is_given) in needs.items():
        if not is_given and name in request.parsed and request.parsed[name] != known[name].default:
            yield Diagnostic("idle_option", "{idle} has no effect without {other}.", idle=option(name), other=other)
    columns = {option("within", read.within): catalog.projects}
    columns |= {option("size_by", name): catalog.attributes.get(name) for name in read.size_by}
    columns |= {option("balance", name): catalog.attributes.get(name) for name in read.balance}
    empty = [name for name, column in columns.items() if column is not None and column.null_count == len(column)]
    if "feature_id" in read.given and catalog.features is not None and not catalog.features.nnz:
        empty.append(option("feature_id", read.feature_id))
    for name in empty:
        yield Diagnostic("empty_column", "{idle} has no effect, as it is empty for every item.", idle=name)


def on_figures(catalog: Catalog, problem: Problem, figures: Figures, fixed: RestrictionOptions) -> Iterator[Diagnostic]:
    """The balance, the losses, the periods and the places."""
    tally, spacing, errors = figures.tally, figures.spacing, figures.balance
    assert tally and spacing and errors
    mean = errors.error / np.count_nonzero(problem.goal.target)
    template = "Totals miss their targets by {mean:.1%} on average." if mean else "Every total meets its target."
    yield Diagnostic("balance", template, mean=mean)
    yield from on_drops(tally, problem.separation.kinds, "item")
    if figures.timing:
        periods = "; ".join(f"{name} {first} to {last}" for name, (first, last) in figures.timing.periods.items())
        may_buffer = catalog.footprints is not None and spacing.unit is None
        remedies = [f"For new places as well, add {option('buffer', 'auto')}."] * may_buffer
        yield Diagnostic("periods", "Periods: {periods}.", *remedies, periods=periods)
    if tally.cut_share:
        template = "Each fold's training side loses {share:.1%} of the items on average{later}."
        later = ", all later ones included" if problem.separation.time and problem.separation.time.is_forward else ""
        yield Diagnostic("excluded", template, share=tally.cut_share, later=later)
    if count := tally.drop_reasons.get("unlabelled"):
        template = "Left out, and not taken for background: {items} published without labels."
        remedy = f"If they are the input's test set, {option('keep', 'test')} keeps them as that."
        yield Diagnostic(
            "unlabelled", template, *[remedy] * (not fixed.keep), count=count, items=counted(count, "item")
        )
    if spacing.places and not problem.folds:
        places = joined(f"{count:,} in {titled('split', name)}" for name, count in spacing.places.items())
        yield Diagnostic("places", "Separate places on the ground: {places}.", places=places)


def on_drops(tally: Tally, kinds: Sequence[ConflictKind], noun: str) -> Iterator[Diagnostic]:
    """How many items were dropped, and why, the commonest reason first."""
    counts = sorted(tally.drop_reasons.items(), key=lambda entry: -entry[1])
    if tally.dropped:
        reasons = "; ".join(
            reason_in_words(kinds, reason).lower() + f" ({count:,})" * (len(counts) > 1) for reason, count in counts
        )
        values = {"count": tally.dropped, "items": counted(tally.dropped, noun), "share": tally.dropped_share}
        yield Diagnostic("dropped", "Dropped {items} ({share:.1%}). Why: {reasons}.", reasons=reasons, **values)


def on_background(is_background: Flags) -> Iterator[Diagnostic]:
    if count := int(is_background.sum()):
        template = "Only the {presences:,} presences are balanced. Each background point follows the nearest of them."
        yield Diagnostic("background", template, presences=len(is_background) - count, count=count)


def on_proof(is_proven: bool, request: Request) -> Iterator[Diagnostic]:
    """Whether the exact method did what it was chosen for."""
    if method_of(request) == EXACT:
        outcome = "is proven" if is_proven else "could not be proven"
        yield Diagnostic("proof", "This split {outcome} the best.", outcome=outcome)


def on_score(choice: Choice, figures: Figures, request: Request) -> Iterator[Diagnostic]:
    """Which question a score on this split answers, and whether the test set is enough to answer it."""
    yield from _question(choice, request)
    problem, goal, fixed = choice.candidate.problem, request.options(GoalOptions), request.options(RestrictionOptions)
    held_out = [split for split in range(problem.folds, len(problem.splits)) if split != problem.training]
    if not held_out:
        return
    split = next((each for each in held_out if problem.splits[each] == "test"), held_out[-1])
    name, groups = problem.splits[split], problem.separation.groups[choice.candidate.assignment == split]
    places = (figures.spacing.places if figures.spacing else None) or {}
    is_free = goal.targets is None and fixed.extend is None and fixed.pin is None and not (fixed.keep or fixed.only)
    may_fold = is_free and not problem.folds and method_of(request) == SEARCH
    kept = problem.separation.groups[choice.candidate.assignment != DROPPED]
    is_divisible = bool(np.count_nonzero(np.bincount(kept)) >= FEWEST_TO_DIVIDE)
    remedies = [f"{option('folds', 5)} gives a steadier score."] * (may_fold and is_divisible)
    if places.get(name) == 1 and problem.regions == 1:
        may_scatter = is_divisible and len(groups) >= 3 and not (problem.separation.time or choice.area)
        remedies += [f"{option('regions', 3)} asks for more places."] * may_scatter
        template = "The {name} set is a single place, so its score may be peculiar to it."
        yield Diagnostic("one_place", template, *remedies, name=name)
    elif may_fold:
        count, size = int(np.count_nonzero(np.bincount(groups))), ""
        if places.get(name, FEWEST_PLACES) < FEWEST_PLACES:
            size = counted(places[name], "separate place")
        elif count < FEWEST_TESTED:
            size = counted(count, "group" if count < len(groups) else "item")
        if size:
            template = "The {name} set has only {size}, so its score depends much on which were chosen."
            yield Diagnostic("small_test", template, *remedies, name=name, size=size)


def _question(choice: Choice, request: Request) -> Iterator[Diagnostic]:
    problem = choice.candidate.problem
    footprints = problem.separation.footprints
    if footprints is None or problem.separation.time:
        return
    if choice.area:
        yield Diagnostic("question", "A score on this split shows how well a model maps the target area.")
        return
    remedy = f"For a map of a given area, use {option('target_area', 'FILE')}"
    remedy += f" in place of {option('buffer')}." if "buffer" in request.given else "."
    is_possible = footprints.frames is None and problem.projects is None and problem.regions == 1
    remedies = [remedy] * (is_possible and method_of(request) == SEARCH)
    if choice.candidate.buffer and choice.is_apart:
        template = "A score on this split shows how well a model does in new places, away from its training data."
    elif request.options(ReadOptions).group:
        template = (
            "A score on this split shows how well a model does on new groups, which may lie beside its training data."
        )
    else:
        template = "A score on this split shows how well a model does among the sampled places."
    yield Diagnostic("question", template, *remedies)
