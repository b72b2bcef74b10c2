"""Keys that keep apart the items which names or columns place in one scene: whole scenes, or windows within them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from geomoat.ingest import columns, names, scene_columns
from geomoat.ingest.items import Items, tally
from geomoat.ingest.likeness import Arrangement, Likeness
from geomoat.ingest.rows import Rows
from geomoat.model.arrays import Flags, Ints
from geomoat.model.catalog import Catalog, Scenes
from geomoat.model.diagnostics import Diagnostic, counted, option, tell

LEAST_FRAMES = 10
MOST_FRAMES = 200
MOST_TILES = 5


def with_named_scenes(catalog: Catalog, rows: Rows, items: Items) -> Catalog:
    """The catalogue with what names and columns say of items without footprints, or a miss if that cannot be used."""
    options = catalog.options
    if (catalog.footprints is not None and not catalog.by_cameras) or options.independent or not options.needs.scenes:
        return catalog
    matches = next((each.keys for each in catalog.scenes if each.basis == "pixels"), None)
    likeness = Likeness(catalog.counts, tuple(catalog.values.values()), matches)
    found = []
    if not columns.rows_are_named_by_hash(options):
        are_images = likeness.matches is not None or columns.ids_are_images(rows, options)
        for each in names.arrangements(items.ids, catalog.classes, likeness, are_images):
            found.append((each, f"Names such as {items.name(each.items[0])} show"))
    has_targets = options.needs.goal is not None and options.needs.goal.targets is not None
    is_settled = has_targets or 2 * sum(len(each.items) for each, _ in found) > len(items)
    found += scene_columns.arrangements(rows, items, likeness, options, may_stop=not is_settled)
    if has_targets:
        template = "{origin} related items, which {targets} does not keep apart: exact counts leave no room for a gap."
        remedy = f"To keep them apart, give {option('ratios')} in its place."
        misses = (
            Diagnostic("related_items", template, remedy, origin=origin, targets=option("targets"))
            for _, origin in found
        )
        return replace(catalog, misses=(*catalog.misses, *misses))
    scenes = list(catalog.scenes)
    for each, origin in found:
        ways = list(_kept_apart(each, likeness, len(items)))
        seen = f"{counted(len(each.items), each.what[:-1])} of {counted(len(np.unique(each.scenes)), 'scene')}"
        tell(
            f"{origin} {seen}{each.reason}. "
            f"These must not be in different splits: {'; '.join(way.evidence for way in ways)}. "
            f"If they are unrelated, add {option('independent', True)}"
        )
        scenes += ways
    return replace(catalog, scenes=tuple(scenes))


def _kept_apart(found: Arrangement, likeness: Likeness, count: int) -> Iterator[Scenes]:
    """A key for each scene that can be held out whole, and windows within the others."""
    what = found.what
    is_whole = _are_whole(found, likeness, count)
    if is_whole.any():
        keys = tally(found.items[is_whole], found.scenes[is_whole], (count, int(found.scenes.max()) + 1))
        yield Scenes(keys.astype(bool), "names", f"{what} of one scene")
    if not is_whole.all():
        cut = found.take(np.flatnonzero(~is_whole))
        gap = _gap(cut, likeness)
        evidence = f"{what} {'' if cut.spans is None else 'that overlap or are '}at most {gap} apart"
        yield Scenes(_windows(cut, gap, count), "names", evidence)


def _are_whole(found: Arrangement, likeness: Likeness, count: int) -> Flags:
    """For each item, whether its scene is held out whole. A scene whose items have no order always is."""
    sizes = np.bincount(found.scenes)[found.scenes]
    if not found.cells.any():
        return sizes > 0
    return sizes * (4 if scene_columns.are_enough(found, likeness, count) else 50) <= count


def _gap(found: Arrangement, likeness: Likeness) -> int:
    """In cells: as far as labels stay alike, above a floor, but never so far that little would be left."""
    size = len(np.unique(np.column_stack([found.scenes, found.cells]), axis=0))
    if found.is_grid:
        return max(1, likeness.reach(found, min(MOST_TILES, math.isqrt(size) // 10)))
    most = min(MOST_FRAMES, size // 20)
    along = min(most, max(LEAST_FRAMES, 2 * likeness.reach(found, most)))
    row = likeness.row_length(found, min(MOST_FRAMES, size // 10)) if found.what == "images" else 0
    return max(along, row + 1)


def _windows(found: Arrangement, gap: int, count: int) -> csr_array:
    """Items by the cells that they span, so that two share a key if they overlap or are at most `gap` apart."""
    spans = np.zeros_like(found.cells) if found.spans is None else found.spans
    heights, widths = np.maximum(spans, [gap * found.is_grid, gap]).T + 1
    areas = heights * widths
    owners: Ints = np.repeat(np.arange(len(areas)), areas)
    down, across = np.divmod(np.arange(len(owners)) - (np.cumsum(areas) - areas)[owners], widths[owners])
    keys = names.combined(found.scenes[owners], found.cells[owners, 0] + down, found.cells[owners, 1] + across)
    return tally(found.items[owners], keys, (count, int(keys.max()) + 1)).astype(bool)
