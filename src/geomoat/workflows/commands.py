"""The commands, the options that each takes, and the methods that it can use.

A command's work is `run(inputs, request)` in the module of its name. Nothing here imports NumPy.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from geomoat.io.documents import read_config
from geomoat.model import values
from geomoat.model.diagnostics import joined, option
from geomoat.model.errors import InputError
from geomoat.model.options import Command, Method, Option, OptionSet, Request
from geomoat.model.stages import (
    RUN,
    TOPICS,
    GivenSplitOptions,
    GoalOptions,
    OutputOptions,
    ReadOptions,
    RestrictionOptions,
    SearchOptions,
    SeparationOptions,
)
from geomoat.model.stored import RECORD
from geomoat.recipes.hot.options import RegionOptions, StepOptions, as_config_key
from geomoat.recipes.ofo.options import WithholdOptions
from geomoat.tiling.options import TileOptions
from geomoat.verify.scoring.options import ScoreOptions

SEARCH = Method("search", "geomoat.solve.solver:search", "", "heuristic search")
EXACT = Method("exact", "geomoat.solve.exact:solve_exactly", "with a proof", "branch and bound")
REGIONS = Method(
    "regions",
    "geomoat.recipes.hot.regions:hold_out_regions",
    "HOT's recipe",
    "the Humanitarian OpenStreetMap Team's recipe, which holds out k-means regions of each project",
    is_published=True,
    options=RegionOptions,
)
GREEDY = Method(
    "greedy",
    "geomoat.recipes.ofo.greedy:withhold_greedily",
    "OFO's",
    "the Open Forest Observatory's greedy search",
    is_published=True,
)
WITHHOLDING_SEARCH = SEARCH._replace(function="geomoat.recipes.ofo.search:search")
METHODS = {each.name: each for each in (SEARCH, EXACT, REGIONS, GREEDY)}


def method_help(methods: Iterable[Method]) -> str:
    return joined((f"{each.name} ({each.hint})" if each.hint else each.name for each in methods), "or")


class MethodOptions(OptionSet):
    method: str = RUN.option(
        "NAME",
        method_help(METHODS.values()),
        values.choice(*METHODS),
        SEARCH.name,
        is_inherited=False,
    )


def _by_topic(*parts: Mapping[str, Option]) -> dict[str, Option]:
    """A recipe's own topics come last."""
    options = {name: each for part in parts for name, each in part.items()}
    topics = [*TOPICS, *(each.topic for each in options.values())]
    return dict(sorted(options.items(), key=lambda entry: topics.index(entry[1].topic)))


_ITEMS = ReadOptions.declared(
    without="size_by group group_pattern feature_id time match_images balance sample within only split_column"
)
_FOLDER = OutputOptions.declared(only="output_dir no_report json overwrite config")

SPLIT = Command(
    "split",
    "make a split (default: 80/10/10 as train, val and test)",
    _by_topic(
        SeparationOptions.declared(),
        GoalOptions.declared(without="encoding"),
        RestrictionOptions.declared(without="encoding"),
        ReadOptions.declared(),
        MethodOptions.declared(),
        SearchOptions.declared(),
        RegionOptions.declared(),
        OutputOptions.declared(),
    ),
    folder="splits",
    methods=(SEARCH, EXACT, REGIONS),
)
TILE = Command(
    "tile",
    "cut large rasters and their labels into a split dataset",
    _by_topic(
        SeparationOptions.declared(without="time_gap time_order"),
        GoalOptions.declared(without="encoding size_by repeats leave_one_out background"),
        RestrictionOptions.declared(without="encoding keep"),
        ReadOptions.declared(only="encoding group group_pattern sample within"),
        MethodOptions.declared(),
        SearchOptions.declared(),
        OutputOptions.declared(without="to copy"),
        TileOptions.declared(),
    ),
    folder="tiles",
    methods=(SEARCH, EXACT),
)
WITHHOLD = Command(
    "withhold",
    "keep a representative part of a catalogue from training",
    _by_topic(
        SeparationOptions.declared(without="target_area time_gap time_order"),
        RestrictionOptions.declared(without="encoding"),
        MethodOptions.declared(),
        SearchOptions.declared(),
        _FOLDER,
        WithholdOptions.declared(without="feature_id time independent match_images within"),
    ),
    inputs="*",
    folder="splits",
    methods=(WITHHOLDING_SEARCH, GREEDY),
)
AUDIT = Command(
    "audit",
    "find the leaks in a split made elsewhere; --repair mends them",
    _by_topic(
        SeparationOptions.declared(without="target_area"),
        GoalOptions.declared(only="ratios"),
        ReadOptions.declared(without="size_by only within"),
        GivenSplitOptions.declared(),
        SearchOptions.declared(),
        _FOLDER,
        OutputOptions.declared(only="scheduler"),
    ),
    folder="audit",
)
RANGE = Command(
    "range",
    "estimate how far spatial correlation reaches, to choose a buffer",
    _by_topic(
        ReadOptions.declared(),
        SeparationOptions.declared(only="link_within"),
        GoalOptions.declared(only="ratios folds"),
        SearchOptions.declared(only="seed"),
        _FOLDER,
    ),
)
EXPORT = Command(
    "export",
    "write the files of a saved manifest again, or in another format",
    _by_topic(_ITEMS, GivenSplitOptions.declared(only="manifest"), OutputOptions.declared()),
    folder="export",
)
SCORE = Command(
    "score",
    "score a model's predictions for the held-out items, with intervals",
    _by_topic(
        ReadOptions.declared(without="size_by match_images balance sample within only"),
        SeparationOptions.declared(only="link_within"),
        GivenSplitOptions.declared(only="manifest"),
        ScoreOptions.declared(without="encoding"),
        _FOLDER,
    ),
    folder="score",
)
HOT = Command(
    "hot",
    "split, package and catalogue a build of HOT's hot-oam-dataset",
    _by_topic(
        MethodOptions.declared(),
        SearchOptions.declared(),
        OutputOptions.declared(only="output_dir json overwrite config"),
        StepOptions.declared(),
    ),
    inputs=None,
    methods=SPLIT.methods,
    spelling=as_config_key,
)
DEMO = Command(
    "demo",
    "generate a city, audit a random split of it, then split it properly",
    _by_topic(SearchOptions.declared(only="seed"), _FOLDER),
    inputs=None,
    folder="geomoat-demo",
)
COMMANDS = {each.name: each for each in (SPLIT, TILE, WITHHOLD, AUDIT, RANGE, SCORE, EXPORT, HOT, DEMO)}


def request_for(command: Command, given: Mapping[str, Any]) -> Request:
    """Keywords or flags override the options of a config file. HOT's config has keys of its own."""
    given = {name: value for name, value in given.items() if value is not None}
    if "config" in given and command is not HOT:
        path = values.path(given.pop("config"))
        settings = read_config(path)
        stored = frozenset(settings.keys() - given.keys() if path.name == RECORD else ())
        return replace(Request.parse(command, settings | given), stored=stored)
    return Request.parse(command, given)


def method_of(request: Request) -> Method:
    name = request.options(MethodOptions).method
    usable = {each.name: each for each in request.command.methods or (SEARCH,)}
    if name not in usable:
        names = joined(usable, "or")
        raise InputError(f"{option('method', name)} does not apply to {request.command.name}. Use {names}.")
    return usable[name]
