"""`geomoat split --leave-one-out`: as many folds as groups, and no file for any of them."""

from dataclasses import replace

import numpy as np

from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, option, working
from geomoat.model.errors import InputError
from geomoat.model.figures import Figures, Tally
from geomoat.model.options import Request
from geomoat.model.outcome import Outcome
from geomoat.model.stages import GoalOptions, SeparationOptions
from geomoat.model.stored import EXCLUSIONS
from geomoat.problem.separation import Links, separation_of
from geomoat.report.methods import LEAVE_ONE_OUT_REPORT
from geomoat.solve.background import background_items, measured_on
from geomoat.solve.buffer import BufferSearch
from geomoat.solve.leave_one_out import as_pinned, leave_one_out_problem
from geomoat.solve.solver import Solver
from geomoat.store.writing import Contents
from geomoat.verify.leave_one_out import check_leave_one_out
from geomoat.workflows.choice import choose
from geomoat.workflows.result import Result, with_report


def plan(catalog: Catalog, request: Request) -> Result:
    goal, apart = request.options(GoalOptions), request.options(SeparationOptions)
    if catalog.unlabelled is not None:
        raise InputError(
            f"Some items have no labels to be tested on. Leave them out for {option('leave_one_out', True)}."
        )
    separation = separation_of(catalog, apart)
    is_background = background_items(catalog, goal.background)
    problem = leave_one_out_problem(separation, is_background)
    problem = replace(problem, max_drop=1.0 if goal.max_drop is None else goal.max_drop)
    search = BufferSearch(problem.with_buffer, Solver(as_pinned, prepares=False), problem.max_drop)
    presences = np.flatnonzero(~is_background) if is_background.any() else None
    choice = choose(*measured_on(catalog, separation.groups, presences, is_background), request, problem, search)

    working("Checking the folds")
    found = choice.candidate
    checked = check_leave_one_out(found.problem.separation, found.partition(), Links.of(catalog, apart))
    tally = Tally.of(checked.partition)
    template = "Each fold's training side loses {share:.1%} of the items on average, as {file} lists."
    excluded = Diagnostic("excluded", template, share=tally.cut_share, file=EXCLUSIONS)
    outcome = Outcome(
        request,
        catalog,
        (checked.verdict,),
        Figures(tally, spacing=checked.spacing, range=choice.range.figures_at(found.buffer) if choice.range else None),
        checked.partition,
        misses=(*catalog.misses, *choice.misses),
        notes=(*[excluded] * bool(tally.cut_share), *choice.notes),
        conflicts=found.problem.separation.kinds,
        range=choice.range,
    )
    return Result(outcome, with_report(Contents((), lists_folds=False), LEAVE_ONE_OUT_REPORT))
