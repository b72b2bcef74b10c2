"""What to say when a request cannot be met in full: the cause, and an option that would work."""

from collections.abc import Iterator, Mapping

import numpy as np

from geomoat.geometry import Footprints, conflicting
from geomoat.geometry.variogram import FEWEST_PLACES
from geomoat.ingest import response
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, counted, joined, option, titled
from geomoat.model.errors import InfeasibleError, UnclearInputError, needs_locations
from geomoat.model.options import Command
from geomoat.model.stages import SeparationOptions
from geomoat.problem import ITEMS, Problem
from geomoat.solve.buffer import DEFAULT_MAX_DROP, POOR_BALANCE, BufferSearch, Choice, round_up
from geomoat.solve.buffer_costs import buffer_costs
from geomoat.solve.candidate import Candidate
from geomoat.solve.solver import fewer_splits

MOST_CLASSES_NAMED = 5
SHARES_OF_EXTENT = (0.003, 0.01, 0.03, 0.1)


def describe_links(catalog: Catalog, options: SeparationOptions) -> str:
    """What made the groups, as the subject of a sentence."""
    names = [option("group", column) for column in catalog.options.group]
    if catalog.options.group_pattern:
        names.append(option("group_pattern"))
    if options.link_within is not None:
        names.append(option("link_within"))
    return " with ".join(names) or "Keeping copies together"


def refuse_impossible(problem: Problem, links: str) -> None:
    """Raise if no search could succeed: too few items or groups, or `regions` without locations."""
    if problem.regions > 1 and problem.separation.footprints is None:
        raise needs_locations(option("regions"))
    splits, groups = len(problem.splits), int(problem.separation.groups.max(initial=-1)) + 1
    if len(problem) < splits:
        raise InfeasibleError(
            f"Too few items for {splits} splits: {len(problem)}.", f"Check {option('id')}.", *fewer_splits(problem)
        )
    if groups < splits:
        raise InfeasibleError(
            f"{links} makes {counted(groups, 'group')}, too few for {splits} splits.",
            f"Group the items more finely, or ask for fewer splits with {option('ratios')}.",
        )


def ask_for_buffer(catalog: Catalog, problem: Problem, footprints: Footprints, command: Command) -> UnclearInputError:
    """The error for data whose range cannot be measured.

    It offers a column that is named as a response, and then the buffers that work, the widest first.
    """
    costs = buffer_costs(problem, [0.0, *(round_up(footprints.extent * share) for share in SHARES_OF_EXTENT)])
    usable = [each for each in costs if each.feasible and (each.dropped_share or 0) <= DEFAULT_MAX_DROP]
    if len(usable) < 2:
        # The two cheapest costs, each at the widest buffer that has it.
        widest = {each.dropped_share: each for each in costs if each.dropped_share is not None}
        usable = list(widest.values())[:2]
    if not usable:
        raise InfeasibleError(
            f"The items overlap or are linked too much for {len(problem.splits)} splits, even with no buffer.",
            *fewer_splits(problem),
        )
    choices = [{"buffer": footprints.as_option(each.buffer)} for each in reversed(usable)]
    cause = "There are too few places or labels to measure the spatial correlation on. Choose a buffer"
    if not (catalog.classes or catalog.values) and "value" not in command.options:
        cause = "There are no labels to measure the spatial correlation on. "
        cause += f"Give them with {option('labels')} or {option('masks')}, or choose a buffer"
    elif not (catalog.classes or catalog.values):
        read, tables = catalog.options, [source.head() for source in catalog.sources[:1]]
        used = {*(read.xy or ()), *(read.bbox or ()), *read.group, str(read.id)}
        candidates = [name for head in tables for name in response.measurements(head, used)]
        cause = "There are no labels or values to measure the spatial correlation on. "
        cause += f"{response.ask_for_response(candidates)} Or choose a buffer"
        if len(catalog) >= FEWEST_PLACES and "label" not in read.given:
            choices[:0] = filter(None, (response.named_response(head, used) for head in tables))
    cause += " from what you know of the ground. These examples show what a buffer costs, not that it is enough:"
    return UnclearInputError("\n".join([cause, *(each.describe(footprints) for each in costs)]), *choices)


def at_given_buffer(problem: Problem, search: BufferSearch, links: str) -> Choice:
    """The split at the user's buffer, which is never narrowed. If it is to blame, the widest that works is named."""
    try:
        found = search.solve(problem.separation.buffer)
    except InfeasibleError as error:
        raise InfeasibleError(*error.args, *search.narrower_buffer(problem)) from error
    if search.solver.is_published:
        return Choice(found, tuple(too_many_drops(found, problem.max_drop, is_limit=False)))
    if found.lost_share > problem.max_drop:
        return Choice(found, tuple(too_many_drops(found, problem.max_drop, *search.narrower_buffer(problem))))
    return Choice(found, tuple(_explain_sizes(found, search, links)) if found.breach else ())


def too_many_drops(found: Candidate, most: float, *remedies: str, is_limit: bool = True) -> Iterator[Diagnostic]:
    """A miss if more than `most` of the items are lost. It is raised as an error if the user set that limit."""
    if found.lost_share > most:
        loss = (
            "takes {share:.1%} of the items out of training" if found.exclusions else "drops {share:.1%} of the items"
        )
        template = "Keeping the splits apart " + loss + ", more than {percent:.3g}%."
        miss = Diagnostic("too_many_drops", template, share=found.lost_share, percent=most * 100)
        if is_limit:
            enough = option("max_drop", f"{np.ceil(found.lost_share * 100 + 0.5):.0f}%")
            raise InfeasibleError(miss.cause, f"Allow it with {enough}.", *remedies)
        yield miss


def explain_misses(found: Candidate, places: Mapping[str, int]) -> Iterator[Diagnostic]:
    """Diagnostics for poor balance, biased drops, classes that miss a split, and splits in too few places."""
    problem = found.problem
    if found.imbalance > 1.25 * POOR_BALANCE:
        template = "The splits are unlike each other: the worst misses its targets by {imbalance:.0%} on average."
        remedies = [f"A narrower {option('buffer')} would balance better."] if found.buffer else []
        yield Diagnostic("poor_balance", template, *remedies, imbalance=found.imbalance)
    if depleted := sorted(found.depleted.items(), key=lambda each: -each[1]):
        losses = (
            f"{share:.0%} of {titled('class', repr(problem.measure_names[measure]))}" for measure, share in depleted
        )
        yield Diagnostic(
            "biased_drops",
            "Keeping the splits apart costs {side} {losses}, so the model will see little of that.",
            *([f"A narrower {option('buffer')} would keep more."] if found.buffer else []),
            side="some fold's training side" if found.exclusions else "training",
            losses=joined(losses, most=MOST_CLASSES_NAMED),
        )
    if few := list(_in_too_few_places(found)):
        ways = {
            "merge them with other classes": True,
            "group the items more finely": problem.separation.has_groups,
            "use a narrower buffer": found.buffer > 0,
        }
        yield Diagnostic(
            "rare_classes",
            "Some classes occur in too few separate places to reach every split, such as {classes}.",
            f"To have them in every split, {joined(filter(ways.get, ways), 'or')}.",
            classes=joined(few),
        )
    for name, count in places.items():
        if count < problem.regions:
            values = {"split": name, "places": counted(count, "separate place"), "wanted": problem.regions}
            remedy = f"Use a narrower {option('buffer')}."
            yield Diagnostic(
                "few_places", "{split} lies in {places}, not {wanted}.", *[remedy] * bool(found.buffer), **values
            )


def _in_too_few_places(found: Candidate) -> Iterator[str]:
    """Examples among the commonest classes that miss a split. Counting the places of them all would be slow."""
    problem = found.problem
    wanted = (problem.goal.needed > 0) & (problem.goal.target > 0)
    absent = np.flatnonzero((wanted & (found.totals == 0)).any(axis=0))
    for measure in sorted(absent, key=lambda each: -problem.goal.target[:, each].sum())[:MOST_CLASSES_NAMED]:
        splits = int(wanted[:, measure].sum())
        if (places := problem.separation.count_apart(problem.measures[:, [measure]].nonzero()[0], splits)) < splits:
            yield f"{titled('class', repr(problem.measure_names[measure]))} ({counted(places, 'place')})"


def _share_beside_pins(problem: Problem) -> float:
    """The share of the items without a pin that lie within the buffer of one with a pin. Folds may do so freely."""
    pinned, footprints = problem.restrictions.pinned, problem.separation.footprints
    if pinned is None or footprints is None or problem.folds or problem.separation.time or (pinned >= 0).all():
        return 0.0
    free, fixed = np.flatnonzero(pinned < 0), np.flatnonzero(pinned >= 0)
    return float(conflicting(footprints, free, fixed, problem.separation.buffer).mean())


def _explain_sizes(found: Candidate, search: BufferSearch, links: str) -> Iterator[Diagnostic]:
    """The likeliest cause of sizes that do not hold."""
    problem = found.problem
    largest = int(np.bincount(problem.separation.groups).max())
    if (share := _share_beside_pins(problem)) > 0.5:
        template = (
            "{share:.0%} of the items that are not fixed lie within the buffer of a fixed one, and can join no other "
            "split. That leaves too little choice to hold the sizes."
        )
        remedy = "Add ground in strips that are wider than twice the buffer, or make a new split."
        yield Diagnostic("beside_fixed_items", template, remedy, share=share)
    elif problem.restrictions.pinned is not None or problem.restrictions.allowed is not None:
        template = "The items that are fixed or restricted leave too little choice to hold the sizes."
        yield Diagnostic("too_restricted", template)
    elif remedies := search.narrower_buffer(problem):
        template = "The buffer is too wide for the sizes and places that were asked for."
        yield Diagnostic("buffer_too_wide", template, *remedies)
    elif largest > 0.05 * problem.goal.target[:, ITEMS].min() and largest > 1:
        template = "{links} makes groups of up to {largest:,} items, too coarse to hold the sizes."
        remedy = f"Group the items more finely, or accept these sizes by giving them as {option('ratios')}."
        yield Diagnostic("coarse_groups", template, remedy, links=links, largest=largest)
    elif problem.projects is not None:
        remedy = f"Leave out {option('within')} to let them be divided."
        yield Diagnostic("small_projects", "Small projects go whole, which can spoil the sizes.", remedy)
