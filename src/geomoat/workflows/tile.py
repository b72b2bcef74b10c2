"""`geomoat tile`: lay tiles over rasters, split them as any catalogue, and only then cut them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.model.arrays import DROPPED
from geomoat.model.diagnostics import Diagnostic, option, working
from geomoat.model.errors import InfeasibleError, InputError
from geomoat.model.figures import Tally
from geomoat.model.options import Request
from geomoat.model.outcome import Outcome
from geomoat.model.stages import GoalOptions, ReadOptions, SeparationOptions
from geomoat.problem import Restrictions
from geomoat.problem.separation import Links, separation_of
from geomoat.store.inheritance import extension_request
from geomoat.store.writing import check_destination, write_splits
from geomoat.tiling.catalog import Tiling, catalog_of, tiling_of
from geomoat.tiling.dataset import write_dataset
from geomoat.tiling.grid import FEWEST_TILES, grid_of, size_for_enough_tiles
from geomoat.tiling.images import ImageFormat
from geomoat.tiling.options import TileOptions
from geomoat.tiling.overlap import overlapping_in_training
from geomoat.tiling.rasters import Raster, open_rasters, using_rasters
from geomoat.verify.check import check
from geomoat.workflows import split, split_notes
from geomoat.workflows.inputs import split_to_extend
from geomoat.workflows.result import Result


def run(inputs: Sequence[object], request: Request) -> Result:
    earlier = split_to_extend(request)
    if earlier:
        request = extension_request(request, earlier)
    check_destination(request)
    options, read = request.options(TileOptions), request.options(ReadOptions)
    if options.overlap_train_only and request.options(GoalOptions).folds:
        raise InputError(f"Every fold is held out once, so leave out {option('overlap_train_only', True)}.")
    working("Reading the input")
    with using_rasters():
        rasters = open_rasters(inputs, options.crs, options.masks)
        ImageFormat.of(rasters, options)
        tiling = tiling_of(grid_of(rasters, options), options, read.encoding)
    request, catalog = _with_ground_distances(request, rasters), catalog_of(tiling, options, read)
    check_destination(request, catalog)
    try:
        planned = split.plan(catalog, request, earlier)
    except InfeasibleError as error:
        smaller = size_for_enough_tiles(rasters, options.size)
        remedies = [f"Smaller tiles give more to choose from: try {option('size', str(smaller))}."] if smaller else []
        if earlier:
            remedies = [f"For a new split, leave out {option('extend')}."]
        if catalog.features is not None and len(catalog) >= FEWEST_TILES:
            remedies.append(f"If long or large objects may be in several splits, add {option('feature_id', 'none')}.")
        raise InfeasibleError(error.cause, *remedies, *error.args[1:]) from error
    outcome = _with_reasons(planned.outcome, tiling)
    _refuse_unlabelled_tiles(outcome, tiling, options)
    if options.overlap_train_only:
        outcome = _with_training_overlap(outcome, tiling)
    others = (writer for writer in planned.contents.writers if writer is not write_splits)
    contents = replace(planned.contents, writers=(partial(write_dataset, tiling), *others))
    return Result(_recounted(outcome), contents).write_if_requested()


def _with_ground_distances(request: Request, rasters: Sequence[Raster]) -> Request:
    """Distances that were given in pixels, as so many of the largest pixels on the ground."""
    sides = [float(metres.max()) for raster in rasters if (metres := raster.pixel_metres()) is not None]
    given = {name: getattr(request.options(SeparationOptions), name) for name in ("buffer", "link_within")}
    pixels = {name: each.amount for name, each in given.items() if sides and each and each.unit == "px"}
    return request.changed(**{name: f"{amount * max(sides):.3f}m" for name, amount in pixels.items()})


def _with_reasons(outcome: Outcome, tiling: Tiling) -> Outcome:
    """Say why each tile that was offered to no split was left out."""
    partition = outcome.partition
    assert partition is not None and partition.reasons is not None
    is_left_out = pc.and_(tiling.left_out.is_valid(), pc.equal(partition.reasons, "unlabelled").fill_null(False))
    reasons = pc.if_else(is_left_out, tiling.left_out, partition.reasons.cast(pa.string()))
    return replace(outcome, partition=replace(partition, reasons=reasons))


def _refuse_unlabelled_tiles(outcome: Outcome, tiling: Tiling, options: TileOptions) -> None:
    """Pins and an earlier split can keep a tile outside the layer of labelled areas, which only masks can mark."""
    assert outcome.partition is not None
    if not options.lists_objects or isinstance(options.labelled_area, str):
        return
    is_unlabelled = np.asarray(pc.equal(tiling.left_out, "unlabelled").fill_null(False))
    if len(kept := np.flatnonzero(is_unlabelled & (outcome.partition.assignment != DROPPED))):
        raise InputError(
            f"{tiling.grid.ids[kept[0]]} reaches outside {option('labelled_area')}, where it would pass for "
            f"background, but {option('extend')} or {option('pin')} keeps it. Widen the area, or make a new split."
        )


def _with_training_overlap(outcome: Outcome, tiling: Tiling) -> Outcome:
    """Add the overlapping tiles to training, and check the whole again."""
    partition, catalog, figures = outcome.partition, outcome.catalog, outcome.figures
    assert partition is not None and partition.reasons is not None and figures.spacing is not None
    is_free = ~np.asarray(pc.is_in(partition.reasons, pa.array(["pinned", "earlier"])))
    assignment = overlapping_in_training(tiling, partition, is_free)
    changed = pc.if_else(assignment == DROPPED, "overlap", pa.scalar(None, pa.string()))
    reasons = pc.if_else(assignment == partition.assignment, partition.reasons, changed)
    partition = replace(partition, assignment=assignment, reasons=reasons)
    apart = outcome.request.options(SeparationOptions)
    separation = separation_of(catalog, apart).with_buffer(figures.spacing.buffer or 0.0)
    unrestricted = Restrictions(ids=catalog.ids, splits=partition.splits)
    checked = check(separation, partition, unrestricted, Links.of(catalog, apart), allow_needless_drops=True)
    note = Diagnostic(
        "training_overlap", "Sizes are shares of the ground: overlapping tiles joined training afterwards."
    )
    return replace(
        outcome,
        partition=partition,
        verdict=(checked.verdict, *outcome.verdict[1:]),
        figures=replace(figures, spacing=checked.spacing),
        notes=(*outcome.notes, note),
    )


def _recounted(outcome: Outcome) -> Outcome:
    assert outcome.partition is not None
    tally = Tally.of(outcome.partition)
    notes = [note for note in outcome.notes if note.code not in ("dropped", "unlabelled")]
    notes += split_notes.on_drops(tally, outcome.conflicts, "tile")
    return replace(outcome, figures=replace(outcome.figures, tally=tally), notes=tuple(notes))
