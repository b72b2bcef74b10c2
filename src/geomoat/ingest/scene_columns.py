"""Columns that no option names, but that say which site, video or scene an item is from, and where within it."""

import re
from collections.abc import Iterator

import numpy as np

from geomoat.ingest import columns, names, spelling
from geomoat.ingest.items import Items
from geomoat.ingest.likeness import Arrangement, Likeness
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.model.arrays import Floats, Ints
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.model.stages import GoalOptions, ReadOptions

_SCENE = re.compile(
    r"((source|parent|camera|study|field)_?)?"
    r"(location|locality|site|station|transect|video|vid|clip|flight|mission|sequence|seq|scene|mosaic|ortho(mosaic|photo)?)"
    r"_?(id|name|no|nr|num|number|code|idx|index|file|path)?"
)
_FRAME = re.compile(r"frame_?(id|no|nr|num|number|idx|index)?")
_ROW = re.compile(r"((tile|grid|patch|chip)_?)?row_?(id|no|num|idx|index)?")


def arrangements(
    rows: Rows, items: Items, likeness: Likeness, options: ReadOptions, may_stop: bool
) -> Iterator[tuple[Arrangement, str]]:
    """What the unused columns show, each with the start of a sentence. Stop if scenes are too few to hold out."""
    if options.group or options.group_pattern or any(part.source.layout.known for part in rows.parts):
        return
    keys = {cells.header_key(name): name for name in _unused(rows, options)}
    scenes = {name: _scenes(rows, items, name) for key, name in keys.items() if _SCENE.fullmatch(key)}
    found = {name: each for name, each in scenes.items() if each is not None}
    usable = [name for name, each in found.items() if are_enough(each, likeness, len(items))]
    for name in usable:
        yield found[name], f"Column {name} shows"
    if not options.no_locations and (axes := _axes(rows, items, keys)):
        scene: Ints = np.zeros(len(items), np.int64)
        for each in found.values():
            codes = np.zeros(len(items), np.int64)
            codes[each.items] = each.scenes + 1
            scene = names.combined(scene, codes)
        placed = np.flatnonzero(np.isfinite(list(axes.values())).all(axis=0))
        numbers = (axis[placed].astype(np.int64) for axis in axes.values())
        if len(placed) > 1 and not usable:
            what = "tiles" if len(axes) == 2 else "frames"
            origin = (
                f"Columns {', '.join([*found, *axes])} show"
                if found or len(axes) > 1
                else f"Column {next(iter(axes))} shows"
            )
            yield names.arranged(placed, scene[placed], what, *numbers), origin
        return
    # A column of image names was asked about as an id, and --no-locations answers for all that looks like a place.
    unanswered = [name for name in found if not (options.no_locations or name in columns.image_columns(rows))]
    if unanswered and not usable and may_stop:
        name = max(unanswered, key=lambda name: found[name].scenes.max())
        count = int(found[name].scenes.max()) + 1
        raise UnclearInputError(
            f"{name} in {rows} looks like the place that each item is from. Holding out some of its {count:,} values "
            "whole would miss the sizes or the classes, and a split that ignored it could leak.",
            *_holding_out(name, count, options.needs.goal),
            {"independent": True},
        )


def _holding_out(name: str, count: int, goal: GoalOptions | None) -> list[dict[str, object]]:
    """The options that hold a column's few values out whole, with no more splits than there are values."""
    if goal and goal.folds:
        return [] if goal.ratios else [{"group": name, "folds": min(count, 5)}]
    if goal and count < (len(goal.ratios) if goal.ratios else 3):
        return [{"group": name, "ratios": "train=50,test=50"}]
    return [{"group": name}]


def are_enough(found: Arrangement, likeness: Likeness, count: int) -> bool:
    """Whether whole scenes, with the items outside any, can fill validation and test sets of the usual size."""
    sizes, others = np.bincount(found.scenes), count - len(found.items)
    are_many = np.count_nonzero(sizes) + others >= names.ENOUGH_SCENES
    return bool(
        are_many and sizes[sizes * 8 <= count].sum() + others >= 0.3 * count and not likeness.are_classes(found)
    )


def _unused(rows: Rows, options: ReadOptions) -> list[str]:
    named = [options.id, options.label, options.within, options.feature_id, options.split_column, *options.value]
    named += [*options.balance, *options.size_by, options.time, *(each.column for each in options.only)]
    used = columns.in_every_input(rows, (factor for name in named if name for factor in rows.factors(name)))
    return [name for name in columns.in_every_input(rows, rows.parts[0].plain) if name not in used]


def _scenes(rows: Rows, items: Items, name: str) -> Arrangement | None:
    """The items by a column, if it has one value for each item, several in all, and some that items share."""
    count, codes = spelling.encode_keys([rows.names(name)], spelling.same_group, None)
    known: Ints = np.flatnonzero(codes[items.some_row] >= 0)
    if not (1 < count < len(known) and items.agree(codes)):
        return None
    return Arrangement(known, codes[items.some_row][known], np.zeros((len(known), 2), np.int64), "items")


def _axes(rows: Rows, items: Items, keys: dict[str, str]) -> dict[str, Floats]:
    """Each item's row and column, or else its frame number, by the names of their columns."""
    grids = [(key, key.replace("row", word)) for key in keys if _ROW.fullmatch(key) for word in ("col", "column")]
    for candidate in (*grids, *((key,) for key in keys if _FRAME.fullmatch(key))):
        try:
            numbers = {keys[key]: rows.numbers(keys[key]) for key in candidate}
        except (KeyError, InputError):
            continue
        if all(cells.are_whole(each) and items.agree(each) for each in numbers.values()):
            return {name: each[items.some_row] for name, each in numbers.items()}
    return {}
