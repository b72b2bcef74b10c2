"""`geomoat withhold`: choose a representative part of a catalogue of plots and missions to keep from training."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from geomoat.model.arrays import DROPPED
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import option, working
from geomoat.model.errors import InputError
from geomoat.model.figures import Figures, Tally
from geomoat.model.options import Request
from geomoat.model.outcome import Origin, Outcome
from geomoat.model.partition import Partition, rounds_of
from geomoat.model.stages import GivenSplitOptions, RestrictionOptions, SearchOptions, SeparationOptions
from geomoat.problem.pins import restrictions_of
from geomoat.problem.separation import Links
from geomoat.recipes.ofo import populations, representation
from geomoat.recipes.ofo.bin_names import bin_names
from geomoat.recipes.ofo.constraints import ConflictLinks, constrain, forced_by_flags
from geomoat.recipes.ofo.flags import with_flags_as_split, write_flagged
from geomoat.recipes.ofo.inventory import Inventory, read_inventory
from geomoat.recipes.ofo.options import WithholdOptions
from geomoat.recipes.ofo.problem import SPLITS, TRAIN, WITHHELD, pose, refuse_empty_split
from geomoat.recipes.ofo.report import WITHHOLD_REPORT
from geomoat.recipes.ofo.roles import read_roles
from geomoat.recipes.ofo.trees import read_stands
from geomoat.recipes.ofo.units import refuse_doubtful_area
from geomoat.solve.solver import Solver
from geomoat.store.extension import Extension
from geomoat.store.inheritance import audit_request, extension_request, inherited_options
from geomoat.store.record import Record, StoredSplit
from geomoat.store.writing import Contents, check_destination, write_tables
from geomoat.verify.check import check
from geomoat.workflows.commands import WITHHOLD, method_of
from geomoat.workflows.inputs import refuse_doubtful_distances, split_to_extend
from geomoat.workflows.result import Result, with_report


def run(inputs: Sequence[object], request: Request) -> Result:
    method_of(request)  # a wrong one is refused before the reading
    earlier = split_to_extend(request)
    if earlier:
        request = extension_request(request, earlier)
    refuse_doubtful_area(request)
    check_destination(request)
    inventory = read_inventory(inputs, request.options(WithholdOptions))
    check_destination(request, inventory.catalog)
    refuse_doubtful_distances(request, inventory.catalog)
    return plan(inventory, request, earlier).write_if_requested()


def plan(inventory: Inventory, request: Request, earlier: StoredSplit | None = None) -> Result:
    options, restriction_options, search = (
        request.options(WithholdOptions),
        request.options(RestrictionOptions),
        request.options(SearchOptions),
    )
    catalog = with_flags_as_split(inventory, options.flag_name) if restriction_options.keep else inventory.catalog
    band, roles, stands = options.band, read_roles(inventory, options), read_stands(inventory, options)

    working("Finding the groups")
    separation_options = request.options(SeparationOptions)
    links = ConflictLinks.of(catalog, separation_options)
    # What is dropped is flagged, and so it was published as withheld.
    extension = Extension.read(catalog, earlier, SPLITS, restriction_options, dropped_as=WITHHELD) if earlier else None
    ungrouped, asked = (
        links.separation(np.arange(len(catalog))),
        restrictions_of(catalog, restriction_options, SPLITS, 0, extension.items if extension else None),
    )
    if extension:
        ungrouped, asked = extension.reserve(ungrouped, asked, Links.of(catalog, separation_options))
    asked.refuse_conflicting_pins(ungrouped)
    constrained = constrain(links, roles, asked, extension is not None)
    groups, limits, is_dropped = constrained.groups, constrained.for_solver, constrained.dropped
    roles = replace(roles, never=roles.never | is_dropped)

    attributes = populations.attributes_of(inventory, stands, roles.eligible, options)
    compared = populations.populations_of(inventory, attributes, roles, groups, options)
    sizes = populations.sizes_of(inventory, stands.trees if stands else None, roles, groups, options)
    refuse_empty_split(groups, limits.pins(), sizes)
    problem = pose(groups, limits.pins(), sizes, compared, band)
    working("Choosing the groups to withhold")
    assignment = np.where(is_dropped, DROPPED, Solver.of(method_of(request), search).solve(problem).assignment)

    columns = {name: catalog.attributes[name] for name in ("id", "kind")}
    partition = Partition(SPLITS, assignment, rounds_of(SPLITS, SPLITS[TRAIN], {}), limits.reasons, groups, columns)
    separation = links.separation(groups)
    checked = check(separation, partition, constrained.for_checker, links)
    found = representation.measure(problem, assignment, catalog, bin_names(attributes, stands))
    outcome = Outcome(
        request,
        catalog,
        (found.verdict, *forced_by_flags(catalog, groups, roles, assignment == WITHHELD), checked.verdict),
        Figures(Tally.of(partition), spacing=checked.spacing, own=found.figures),
        partition,
        found.balance,
        misses=(*constrained.misses, *found.misses),
        notes=(
            *found.notes,
            *roles.notes,
            *(stands.notes if stands else ()),
            *(extension.notes() if extension else ()),
        ),
        tables=found.tables,
        distances=checked.distances,
        conflicts=separation.kinds,
        origin=Origin(method_of(request), search.seed),
    )
    writers = partial(write_flagged, inventory, options.flag_name), write_tables
    contents = Contents(writers, vanished=extension and extension.vanished, dropped_as=SPLITS[WITHHELD])
    return Result(outcome, with_report(contents, WITHHOLD_REPORT))


def read_for_audit(inputs: Sequence[object], audit: Request, record: Record) -> tuple[Catalog, Request]:
    """Plots and missions as the recorded run read them, and the audit's request less what applied to that run alone.

    The missions are a second input, or else the file that the record names.
    """
    if audit.options(GivenSplitOptions).repair:
        raise InputError(f"To mend a split of plots and missions, run geomoat withhold again with {option('extend')}.")
    audit = audit_request(audit, record, without=["link_within"])  # which was a buffer there, and is stored as that
    check_destination(audit, writes_manifest=False)
    options = inherited_options(record, Request.parse(WITHHOLD, {}))
    options |= {name: value for name, value in audit.given.items() if name in WITHHOLD.options}
    if len(inputs) == 2 and "missions" in record.options:
        inputs, options["missions"] = inputs[:1], inputs[1]
    elif [str(each) for each in inputs] == [options.get("missions")]:
        inputs = []
    options |= dict.fromkeys(("balance", "sample", "only", "size_by", "trees"))  # unset: no audit needs them
    catalog = read_inventory(inputs, Request.parse(WITHHOLD, options).options(WithholdOptions)).catalog
    check_destination(audit, catalog, writes_manifest=False)
    return catalog, audit.changed(balance=None)
