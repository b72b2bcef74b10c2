"""The items that the curator has a say about: thinned out, never withheld, required, or published already."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.model.arrays import Flags
from geomoat.model.diagnostics import Diagnostic, listing, option, suggestion
from geomoat.model.errors import InputError
from geomoat.recipes.ofo.flags import flag_columns, flagged_items, result_column
from geomoat.recipes.ofo.inventory import PROJECT, Inventory
from geomoat.recipes.ofo.layer import PLOT, InventoryLayer
from geomoat.recipes.ofo.options import WithholdOptions


@dataclass(frozen=True)
class ItemRoles:
    """For each role, a flag per item of the inventory."""

    thinned: Flags
    never: Flags
    required: Flags
    published: Flags
    notes: tuple[Diagnostic, ...]

    @property
    def eligible(self) -> Flags:
        """The items that make up the reference histograms, and the base of every share."""
        return ~self.thinned & ~self.never


def read_roles(inventory: Inventory, options: WithholdOptions) -> ItemRoles:
    thinned, never, required = np.zeros((3, len(inventory)), bool)
    published = np.zeros(len(inventory), bool) if options.fresh else flagged_items(inventory, options.flag_name)
    notes = []
    for kind, layer in inventory.layers.items():
        never[layer.span], absent = named(layer, getattr(options, f"never_{kind}s"))
        if absent:
            template = "{option} names {ids}, which the catalogue does not have."
            notes.append(Diagnostic("unknown_ids", template, option=option(f"never_{kind}s"), ids=listing(absent)))
        required[layer.span] = all_named(layer, f"require_{kind}s", options)
        result = result_column(layer.catalog.sources[0], options.flag_name)
        if others := [name for name in flag_columns(layer.rows, options.flag_name) if name != result]:
            template = "The {kind}s' column {column} is left as it was. The result is in {result}."
            notes.append(Diagnostic("other_flag_column", template, kind=kind, column=others[0], result=result))
    if options.thin and PLOT in inventory.layers:
        plots = inventory.layers[PLOT]
        thinned[plots.span] = _thinned(plots, inventory.attributes[PLOT].get(PROJECT), options)
    return ItemRoles(thinned, never, required, published, tuple(notes))


def named(layer: InventoryLayer, names: Sequence[str] | None) -> tuple[Flags, list[str]]:
    """The items that ids and ranges such as 0242..0269 name, and the names that fit none."""
    chosen, absent, ids = np.zeros(len(layer), bool), [], layer.catalog.ids
    for name, item in zip(names or (), layer.find(pa.array(names or (), pa.string())), strict=True):
        first, _, last = map(str.strip, name.partition(".."))
        if item >= 0:
            chosen[item] = True
        elif last and (within := _between(ids, first, last)).any():
            chosen |= within
        else:
            absent.append(name)
    return chosen, absent


def all_named(layer: InventoryLayer, name: str, options: WithholdOptions) -> Flags:
    """The items that an option names. Every name must fit, except with `extend`, where items may have vanished."""
    chosen, absent = named(layer, getattr(options, name))
    if absent and options.extend is None:
        raise InputError(
            f"{option(name)} names {listing(absent)}, which {layer.rows} does not have. Correct or remove it."
        )
    return chosen


def _id_order(ids: pa.Array) -> pa.Array:
    """Text that sorts as people count: a number at the end is padded, so that P2 comes before P10."""
    stems, numbers = pc.extract_regex(ids.cast(pa.string()), r"(?s)^(?P<stem>.*?)(?P<number>\d*)$").flatten()
    return pc.binary_join_element_wise(stems, pc.ascii_lpad(numbers, 20, "0"), "")


def _between(ids: pa.Array, first: str, last: str) -> Flags:
    order, (low, high) = _id_order(ids), _id_order(pa.array([first, last]))
    return np.asarray(pc.and_(pc.greater_equal(order, low), pc.less_equal(order, high)))


def _thinned(plots: InventoryLayer, projects: pa.Array | None, options: WithholdOptions) -> Flags:
    """The plots that do not count: in each project of `thin`, all but one in every `thin_every`, in id order."""
    if projects is None:
        raise InputError(
            f"{option('thin')} names projects, and {plots.rows} shows none. Name their column with {option('project')}."
        )
    known = projects.drop_null().unique().to_pylist()
    in_order = pc.sort_indices(_id_order(plots.catalog.ids)).to_numpy()
    thinned = np.zeros(len(plots), bool)
    for project in options.thin or ():
        if project not in known and options.extend is None:
            raise InputError(
                f"{option('thin', project)}: {plots.rows} has no such project.{suggestion(project, known)}"
            )
        members = in_order[np.asarray(pc.equal(projects, project).fill_null(False))[in_order]]
        thinned[members] = np.arange(len(members)) % options.thin_every > 0
    return thinned
