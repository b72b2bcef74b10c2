"""What to say when a request cannot be met in full: the cause, and a setting that would work."""

from collections.abc import Iterator, Mapping

import numpy as np

from geomoat.arrays import Floats
from geomoat.catalog import Catalog
from geomoat.commands.attempts import POOR_BALANCE, Attempt, Trial, widest_below
from geomoat.errors import InfeasibleError, counted, needs_locations
from geomoat.problem import ITEMS, Problem
from geomoat.settings import Settings
from geomoat.settings.options import flag
from geomoat.solve.exactly import places_among

MOST_CLASSES_NAMED = 5


def refuse_hopeless(problem: Problem, settings: Settings) -> None:
    if problem.regions > 1 and problem.separation.footprints is None:
        raise needs_locations("--regions")
    splits, groups = len(problem.splits), int(problem.separation.groups.max()) + 1
    if len(problem) < splits:
        raise InfeasibleError(
            f"Too few items for {splits} splits: {len(problem)}. Check --id, or ask for fewer splits."
        )
    if groups < splits:
        raise InfeasibleError(
            f"{_links(settings)} {counted(groups, 'group')}, too few for {splits} splits. "
            "Link by something finer, or ask for fewer splits with --ratios."
        )


def idle_options(catalog: Catalog, settings: Settings) -> Iterator[str]:
    """Options that the user gave in vain."""
    recipe = "--method regions", settings.method == "regions"
    needs = dict.fromkeys(("regions_per_project", "validation_regions", "test_regions"), recipe)
    needs |= {"labels_id": ("--labels", bool(settings.labels)), "datetime": ("--to stac", "stac" in settings.to)}
    for name, (other, is_given) in needs.items():
        if not is_given and getattr(settings, name) != getattr(Settings(), name):
            yield f"{flag(name)} has no effect without {other}."
    columns = {f"--within {settings.within}": catalog.projects}
    columns |= {f"--size-by {name}": catalog.attributes.get(name) for name in settings.size_by}
    columns |= {f"--balance {name}": catalog.attributes.get(name) for name in settings.balance}
    empty = [option for option, column in columns.items() if column is not None and column.null_count == len(column)]
    if "feature_id" in settings.given and catalog.features is not None and not catalog.features.nnz:
        empty.append(f"--feature-id {settings.feature_id}")
    for option in empty:
        yield f"{option} has no effect, as it is empty for every item."


def narrower_buffer(problem: Problem, trial: Trial) -> str:
    """A sentence with the widest buffer that works, or nothing if the buffer is not to blame."""
    footprints, buffer = problem.separation.footprints, problem.separation.buffer
    if footprints is None or not buffer:
        return ""
    try:
        widest = widest_below(trial, buffer, problem.max_drop)
    except InfeasibleError:
        return ""
    if not widest.affords(problem.max_drop):
        return ""
    setting = footprints.as_option(widest.buffer)
    return f" The widest buffer that works is about --buffer {setting}, which drops {widest.lost:.0%}."


def too_many_drops(found: Attempt, settings: Settings, most: float, remedy: str = "") -> str:
    """An error if the user set the limit, and otherwise a line for the summary."""
    message = f"Keeping the splits apart drops {found.lost:.1%} of the items, more than {most * 100:.3g}%."
    if settings.max_drop is None or settings.as_published:
        return message
    raise InfeasibleError(f"{message} Allow it with --max-drop {np.ceil(found.lost * 100 + 0.5):.0f}%.{remedy}")


def off_size(found: Attempt, settings: Settings, trial: Trial) -> tuple[str, ...]:
    problem = found.problem
    largest = int(np.bincount(problem.separation.groups).max())
    if problem.pinned is not None or problem.allowed is not None:
        return ("The items that are fixed or restricted leave too little choice to hold the sizes.",)
    if remedy := narrower_buffer(problem, trial):
        return (f"The buffer is too wide for the sizes and places that were asked for.{remedy}",)
    if largest > 0.05 * problem.goal.target[:, ITEMS].min() and largest > 1:
        return (
            f"{_links(settings)} groups of up to {largest:,} items, too coarse to hold the sizes. "
            "Link by something finer, or give the --ratios that came out.",
        )
    if problem.projects is not None:
        return ("Small projects go whole, which can spoil the sizes. Leave out --within to let them be divided.",)
    return ()


def rare_classes(problem: Problem, names: tuple[str, ...], actual: Floats) -> list[str]:
    """Why classes are missing from a split, where the reason is that they lie in too few places."""
    wanted = (problem.goal.needed > 0) & (problem.goal.target > 0)
    absent = np.flatnonzero((wanted & (actual == 0)).any(axis=0))[:MOST_CLASSES_NAMED]
    few = []
    for measure in absent:
        splits = int(wanted[:, measure].sum())
        if (places := places_among(problem.separation, problem.measures[:, [measure]].nonzero()[0], splits)) < splits:
            few.append(f"{names[measure]!r} in {places}")
    if not few:
        return []
    return [
        f"Classes that occur in too few separate places cannot reach every split, as {', '.join(few)}. "
        "Merge them with others, or use finer groups or a narrower buffer."
    ]


def poor_balance(found: Attempt) -> list[str]:
    if found.imbalance <= 1.25 * POOR_BALANCE:
        return []
    remedy = " A narrower --buffer would balance better." if found.buffer else ""
    return [f"The splits are unlike each other: the worst misses its targets by {found.imbalance:.0%}.{remedy}"]


def few_places(problem: Problem, places: Mapping[str, int]) -> list[str]:
    return [
        f"{name} lies in {counted(count, 'separate place')}, not {problem.regions}. Use a narrower --buffer."
        for name, count in places.items()
        if count < problem.regions
    ]


def _links(settings: Settings) -> str:
    flags = [f"--group {column}" for column in settings.group]
    flags += ["--group-pattern"] * bool(settings.group_pattern) + ["--link-within"] * (settings.link_within is not None)
    return f"{' with '.join(flags) or 'Linking copies'} makes"
