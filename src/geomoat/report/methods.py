"""A paragraph for a paper. Every sentence comes from what the run did and measured, and claims no more."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from geomoat.errors import counted, joined
from geomoat.outcome import Outcome
from geomoat.problem.goal import SIZE_TOLERANCE
from geomoat.report.wording import percent
from geomoat.settings.methods import METHODS
from geomoat.version import __version__

TOOL = f"geomoat {__version__}"
NOT_CHECKED = "Locations were not used, so spatial separation was not checked."
FIXING = {
    "extend": "Assignments of an earlier split were kept.",
    "pin": "Some items were fixed to a split in advance.",
    "keep": "Part of the input's own split was kept as it was.",
    "only": "Some splits were limited to items with given attribute values.",
}
SPECIAL_CASES = {
    "published": "Items that were already flagged stayed withheld.",
    "required": "Some named items had to be withheld.",
    "never_withheld": "Some named items were never to be withheld, and are not counted in the shares.",
    "thinned": "Named projects of many small plots were thinned, and shares count only their remaining plots.",
}


def methods_paragraph(outcome: Outcome) -> str:
    tell = {"audit": _audit, "withhold": _withhold, "range": _range}.get(outcome.settings.command, _split)
    return " ".join(tell(outcome))


def _split(outcome: Outcome) -> Iterator[str]:
    settings, figures = outcome.settings, outcome.figures
    how = f"by {METHODS[settings.method].description}, with seed {settings.seed}"
    yield f"We divided {counted(len(outcome.catalog), 'item')} into {_sizes(outcome)} using {TOOL}, {how}."
    yield from _constraints(outcome)
    yield from _buffer_choice(outcome)
    yield from _separation(outcome)
    if dropped := figures.get("dropped"):
        yield f"This meant leaving out {counted(dropped, 'item')} ({percent(figures['dropped_share'])})."
    if cut := figures.get("cut_share"):
        yield f"For this, {percent(cut)} of the items on average were cut from each fold's training side."
    if figures.get("size_error", 0) > SIZE_TOLERANCE:
        yield f"The splits' sizes were up to {percent(figures['size_error'])} from those intended."
    yield from _balance(outcome)
    yield from _closing(outcome)


def _withhold(outcome: Outcome) -> Iterator[str]:
    settings, figures = outcome.settings, outcome.figures
    shares = joined(f"{percent(share)} of {name}" for name, share in figures["shares"].items())
    method = METHODS[settings.method].description
    seed = "" if settings.method == "greedy" else f", with seed {settings.seed}"
    low, high = map(percent, figures["between"])
    yield f"From a catalogue of {joined(outcome.catalog.description.split(', '))} we withheld {shares} from training."
    yield f"The set was chosen using {TOOL}, by {method}{seed}, aiming at {low} to {high}."
    if figures["groups"] < figures["items"]:
        yield "Items that were linked, directly or through others, were withheld together or not at all."
    if "mismatch" in figures:
        variables = outcome.tables["histograms"]["variable"].unique().to_pylist()
        single = [name.replace("_", " ") for name in variables if "*" not in name]
        crossed = [counted(len(variables) - len(single), "interaction")] * (len(single) < len(variables))
        yield (
            f"We compared the withheld set with the catalogue on histograms of {joined(single + crossed)}; the mean "
            f"absolute difference per bin, as a share of the number withheld, was {figures['mismatch']:.3g}."
        )
    assert outcome.assignment is not None and outcome.assignment.reasons is not None
    reasons = outcome.assignment.reasons.unique().to_pylist()
    yield from (sentence for reason, sentence in SPECIAL_CASES.items() if reason in reasons)
    if outcome.misses:
        yield "Not every aim was met. " + " ".join(outcome.misses)
    yield from _fixed(outcome)
    yield from _separation(outcome)
    yield from _closing(outcome)


def _audit(outcome: Outcome) -> Iterator[str]:
    found = outcome.figures.get("before", outcome.figures)
    sizes = joined(f"{name} ({size:,})" for name, size in found["sizes"].items())
    yield f"We audited a split of {counted(len(outcome.catalog), 'item')} into {sizes} using {TOOL}."
    yield f"We looked for {joined(_leaks_sought(outcome))}."
    if leaking := [
        f"{count:,} of the {found['sizes'][name]:,} items of {name}"
        for name, count in found["leaking"].items()
        if count
    ]:
        yield f"We found that {joined(leaking)} leaked against the training data."
    elif found["offending"]:
        yield f"We found {counted(found['offending'], 'such item')}, all between held-out splits."
    else:
        yield "We found none."
    if found["unknown_ids"]:
        yield f"We could not check {counted(found['unknown_ids'], 'listed id')} that the data did not have."
    yield from _nearness(outcome, found)
    if outcome.settings.repair and found["offending"]:
        moved, left_out = outcome.figures["moved"], len(outcome.tables["changes"]) - outcome.figures["moved"]
        changes = [f"{how} {counted(n, 'item')}" for how, n in (("moving", moved), ("leaving out", left_out)) if n]
        yield f"We repaired it by {joined(changes or ['listing each item once'])}, which gave {_sizes(outcome)}."
    if not outcome.exit_status:
        yield from _separation(outcome)
        yield from _closing(outcome)
    elif outcome.catalog.footprints is None:
        yield NOT_CHECKED


def _leaks_sought(outcome: Outcome) -> Iterator[str]:
    catalog, buffer = outcome.catalog, outcome.figures.get("buffer")
    yield "items listed in two splits"
    if catalog.links is not None or outcome.settings.link_within is not None:
        yield "groups of linked items that span splits"
    if catalog.features is not None:
        yield "objects seen in two splits"
    if catalog.footprints is not None:
        near = f" or lie within {_shown(outcome, buffer)} of each other" if buffer else ""
        yield f"footprints of different splits that overlap{near}"


def _nearness(outcome: Outcome, found: Mapping[str, Any]) -> Iterator[str]:
    if near := [
        f"{counted(count, 'item')} of {name}" for name, count in found.get("within_range", {}).items() if count
    ]:
        reach = _shown(outcome, found["range_m"])
        yield f"Within the estimated autocorrelation range ({reach}) of the training data lay {joined(near)}."
    if scores := found["copy_nearest"]:
        name = "test" if "test" in scores else next(iter(scores))
        copied, mean = (round(scores[name][key], 2) + 0 for key in ("r2", "r2_of_training_mean"))
        yield (
            f"Copying the nearest training item predicted {scores[name]['of']} in {name} with R² = {copied:.2f}, "
            f"against {mean:.2f} for the training mean."
        )


def _range(outcome: Outcome) -> Iterator[str]:
    yield f"We examined the spatial autocorrelation of {counted(len(outcome.catalog), 'item')} using {TOOL}."
    yield from _variogram(outcome)


def _sizes(outcome: Outcome) -> str:
    assert outcome.assignment is not None
    sizes, folds = outcome.assignment.sizes, outcome.assignment.exclusions
    parts = [f"{name} ({size:,})" for name, size in sizes.items() if name not in folds]
    if folds:
        least, most = (pick(sizes[name] for name in folds) for pick in (min, max))
        parts.insert(0, f"{len(folds)} folds ({least:,}{f' to {most:,}' * int(most > least)} items each)")
    return joined(parts)


def _constraints(outcome: Outcome) -> Iterator[str]:
    settings, catalog = outcome.settings, outcome.catalog
    links = [f"the same {name}" for name in settings.group]
    links += ["the same part of their names"] * (settings.group_pattern is not None)
    if settings.link_within is not None and catalog.footprints is not None:
        links.append(f"footprints within {_shown(outcome, catalog.footprints.measure(settings.link_within))}")
    if links:
        yield f"Items with {joined(links, 'or')} were kept in one split."
    elif catalog.links is not None:
        yield "Linked items, such as copies of one image, were kept in one split."
    if catalog.features is not None:
        yield "No object seen in several items appeared on both sides of a split."
    yield from _fixed(outcome)


def _fixed(outcome: Outcome) -> Iterable[str]:
    given = {name: getattr(outcome.settings, name) for name in FIXING}
    return [FIXING[name] for name, value in given.items() if (value if isinstance(value, tuple) else value is not None)]


def _buffer_choice(outcome: Outcome) -> Iterator[str]:
    figures, found = outcome.figures, outcome.range
    if "W" in figures:
        held_out, area, w = (_shown(outcome, figures[key]) for key in ("held_out_distance", "area_distance", "W"))
        yield (
            "The separation was chosen so that distances from held-out to training items resemble those from the "
            f"target area to the data: their means were {held_out} and {area}, and their Wasserstein distance {w}."
        )
        if figures["area_fit"] != "matched":
            bias = "optimistic" if figures["area_fit"] == "too_near" else "pessimistic"
            yield f"Scores may therefore be {bias} for that area."
    yield from _variogram(outcome)
    if found and found.leader and (found.range is None or figures["buffer"] < found.range):
        yield (
            "The buffer is shorter than the reach of that correlation; by the fitted model, "
            f"{figures['correlation_at_gap']:.0%} of the spatial correlation remains across it."
        )
    elif found and found.range:
        yield "The buffer was set from this range."


def _variogram(outcome: Outcome) -> Iterator[str]:
    found, catalog = outcome.range, outcome.catalog
    if found is None:
        return
    of = ["square-root label counts"] * bool(catalog.classes) + [f"the ranks of {name}" for name in catalog.values]
    yield f"We fitted variograms with a nugget to {joined(of)}, on a sample of pairs of items."
    if found.leader is None:
        yield "They showed no spatial structure."
    elif found.interval is None:
        yield (
            f"That of {found.leader.title} did not level off within {_shown(outcome, found.reach)}, "
            "so no range could be estimated."
        )
    else:
        low, high = (_shown(outcome, end) for end in found.interval)
        yield (
            f"The longest supported range, at which the spatial correlation falls to 5%, was "
            f"{_shown(outcome, found.supported)} (approximate 95% interval {low} to {high}; "
            f"{found.leader.model.replace('gaussian', 'Gaussian')} model, for {found.leader.title})."
        )


def _separation(outcome: Outcome) -> Iterator[str]:
    assert outcome.assignment is not None
    gap, buffer = outcome.figures.get("gap"), outcome.figures.get("buffer")
    sides = "a fold and its training side" if outcome.assignment.exclusions else "different splits"
    if outcome.catalog.footprints is None:
        yield NOT_CHECKED
    elif gap is None and outcome.catalog.footprints.frames is not None:
        yield "No scene was in two splits; distances between scenes were not known."
    elif gap and gap > 0:
        required = f" (the buffer required was {_shown(outcome, buffer)})" if buffer else ""
        where = "The" if outcome.catalog.footprints.frames is None else "Within a scene, the"
        yield f"{where} least distance between items in {sides}, edge to edge, was {_shown(outcome, gap)}{required}."
    elif gap is not None:
        yield f"Footprints in {sides} did not overlap, but some touched."


def _balance(outcome: Outcome) -> Iterator[str]:
    balance, figures = outcome.balance, outcome.figures
    if balance is None or len(balance.measures) == 1:
        return
    settings, catalog = outcome.settings, outcome.catalog
    measured = [counted(len(catalog.classes), "class", "classes")] * bool(catalog.classes)
    measured += [*catalog.values, *settings.balance, *settings.size_by]
    aimed = balance.target != 0
    miss = float(np.mean(np.abs(balance.actual - balance.target)[aimed] / np.abs(balance.target[aimed])))
    found = f"differed from their targets by {percent(miss)} on average" if miss else "met their targets"
    if abs(figures.get("mix_error", miss) - miss) > 0.001:  # a rare class cannot be divided in the exact ratios
        found += f", and were {percent(figures['mix_error'])} on average from exact shares of the whole dataset"
    yield f"Over the item count and {joined(measured)}, the splits' totals {found}."
    absent = ((balance.actual == 0) & aimed)[:, 1 : 1 + len(catalog.classes)].any(axis=0).sum()
    if absent:
        yield f"{counted(absent, 'class was', 'classes were')} missing from a split that had a target above 0."


def _closing(outcome: Outcome) -> Iterator[str]:
    if outcome.catalog.footprints is not None:
        yield "Separation on the ground does not by itself make the splits independent, or scores unbiased."


def _shown(outcome: Outcome, distance: float) -> str:
    assert outcome.catalog.footprints is not None
    return outcome.catalog.footprints.show(distance)
