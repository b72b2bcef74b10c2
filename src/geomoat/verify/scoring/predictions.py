"""Read the models' predictions from tables and arrays, and find out what their columns hold."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest import columns
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.cells import header_key
from geomoat.io.formats import open_source
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import joined, listing, option
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.verify.scoring import row_matching, targets
from geomoat.verify.scoring.options import ScoreOptions
from geomoat.verify.scoring.targets import Target

PREDICTED = r"\.?(y_?)?(pred|predicted|predictions?|hat)(_(class|label|value|y))?"
PROBABILITY = r"(y_|pred_|predicted_)?(prob|proba|probability)"
ITEM_SCORE = r"m?iou|dice|f1|ap|ap50|jaccard"
PER_CLASS = ("p_*", "prob_*", "proba_*", "probability_*", "pred_*", ".pred_*", "*")
POSITIVE = {("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("absence", "presence"), ("absent", "present")}
"""Pairs of classes, of which a single probability is that of the second."""
ROUNDING = 0.05
"""How far the probabilities of the classes may be from adding up to 1."""


class Model(NamedTuple):
    """One model's predictions, row by row. Rows without a prediction are left out."""

    name: str
    items: Ints
    """Each row's item, or -1."""
    repeats: Ints
    """The set of folds that each row belongs to, from 1."""
    values: Floats
    """Rows by columns: the value, the score or the index of the class, and then any probability of each class."""


class Columns(NamedTuple):
    """The columns of one model in a table."""

    predicted: str | None = None
    probabilities: tuple[str, ...] = ()
    item_score: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.predicted, *self.probabilities, self.item_score) if name]


class Table(NamedTuple):
    name: str
    rows: Rows
    is_array: bool = False


def read_predictions(
    catalog: Catalog, options: ScoreOptions, supplied: object, given: frozenset[str]
) -> tuple[Target, list[Model]]:
    """What was predicted, and every model. `supplied` is the option `predictions` as the user gave it."""
    classes = targets.class_target(catalog)
    names = classes.classes if classes else ()
    tables = [_table(name, thing, catalog, options, classes) for name, thing in _named(supplied, catalog)]
    if not tables:
        raise InputError(f"{option('predictions')} is empty. Give a table or an array for each model.")
    found = [(table, _columns(table, catalog, options, names)) for table in tables]
    for name in (*options.predicted, *options.probability, *options.item_score):
        if not any(_expanded(table.rows, name, names) for table in tables):
            raise InputError(
                f"The predictions have no column {name!r}. They have {listing(tables[0].rows.columns, 12)}."
            )
    every = [(table.rows, each) for table, own in found for each in own]
    if scores := [each.item_score for _, each in every if each.item_score]:
        if len(scores) < len(every):
            raise InputError("Some models have a score for each item and some have predictions. Give all one kind.")
        target = targets.item_scores(catalog, scores[0] if len(set(scores)) == 1 else "score")
    else:
        has_probability = any(each.probabilities for _, each in every)
        predicted = (rows.names(each.predicted) for rows, each in every if each.predicted)
        are_classes = bool(names) and all((_class_indices(each, names) != -1).all() for each in predicted)
        target = targets.choose_target(catalog, given, has_probability, are_classes)
    models = [model for table, own in found for model in _models(table, own, catalog, options, target, len(tables))]
    if twice := [name for name, count in Counter(model.name for model in models).items() if count > 1]:
        raise InputError(f"The predictions {listing(twice)} are given twice. Give each once.")
    return target, models


def _named(supplied: Any, catalog: Catalog) -> list[tuple[str, object]]:
    """Each table or array with the name of its model, which is its file's or its key in a dict."""
    if isinstance(supplied, Mapping):
        is_table = any(cells.find_column(list(map(str, supplied)), name) for name in ("id", str(catalog.options.id)))
        return [("model", supplied)] if is_table else [(str(name), thing) for name, thing in supplied.items()]
    count = sum(map(len, catalog.row_items))
    is_list = isinstance(supplied, list | tuple) and not (
        len(supplied) == count or isinstance(supplied[0], float | int)
    )
    things = supplied if is_list else [supplied]
    stems = [Path(thing).stem if isinstance(thing, str | PathLike) else None for thing in things]
    unnamed = ["model"] if len(things) == 1 else [f"model {number + 1}" for number in range(len(things))]
    return [
        (other if stem is None else stem if stems.count(stem) == 1 else str(thing), thing)
        for thing, stem, other in zip(things, stems, unnamed, strict=True)
    ]


def _table(name: str, thing: Any, catalog: Catalog, options: ScoreOptions, classes: Target | None) -> Table:
    """An array becomes a table, with the column that the options name or else the usual ones."""
    if isinstance(thing, str | PathLike | Mapping) or hasattr(thing, "columns") or hasattr(thing, "column_names"):
        rows = Rows([open_source(thing, options.encoding)])
        if not len(rows):
            raise InputError(f"{rows} has no rows.")
        return Table(name, rows)
    try:
        array = np.atleast_1d(np.asarray(thing))
        parts = [pa.array(each, from_pandas=True) for each in array.reshape(len(array), -1).T]
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"The predictions of {name} cannot be read as an array ({error}).") from error
    row_matching.by_position(len(array), catalog, f"The array of {name}")
    if hasattr(thing, "iloc") and not _follows_input(thing.index):
        raise InputError(
            f"The index of {name} is not in ascending order, so its rows may not be in the input's. "
            "Pass its .to_numpy() if they are, or else a table with ids."
        )
    if len(parts) > 1 and (classes is None or len(parts) != len(classes.classes)):
        raise InputError(f"The array of {name} has {len(parts)} columns. Give one, or one for each class.")
    if classes and len(parts) > 1:
        names = [f"p_{each}" for each in classes.classes]
    elif named := options.item_score or options.probability:
        names = [named[0]]
    elif classes and not catalog.values and array.dtype.kind == "f" and not cells.are_whole(array):
        names = ["probability"]
    else:
        names = ["predicted"]
    return Table(name, Rows([open_source(pa.table(parts, names))]), is_array=True)


def _follows_input(index: Any) -> bool:
    """Whether a pandas index is only a count of rows, and so says nothing of another order."""
    return index.name is None and index.dtype.kind in "iu" and bool(index.is_monotonic_increasing)


def _expanded(rows: Rows, name: str, classes: Sequence[str]) -> tuple[str, ...]:
    """The column of this name, or for a name with * the column of each class; empty unless all are there."""
    wanted = [name.replace("*", each) for each in classes] if "*" in name and not rows.has(name) else [name]
    found = columns.in_every_input(rows, wanted)
    return tuple(found) if len(found) == len(wanted) else ()


def _columns(table: Table, catalog: Catalog, options: ScoreOptions, classes: Sequence[str]) -> list[Columns]:
    """The columns of each model in a table: those that the options name, or else those with the usual names."""
    rows = table.rows
    predicted, scores = (columns.in_every_input(rows, names) for names in (options.predicted, options.item_score))
    probabilities = [found for name in options.probability if (found := _expanded(rows, name, classes))]
    if not (predicted or probabilities or scores):
        own = Rows(catalog.sources)
        new = [name for name in rows.parts[0].plain if table.is_array or not own.has(name)]
        truths = "|".join(re.escape(header_key(name)) for name in (*catalog.values, catalog.options.label or "y"))
        patterns = (rf"{PREDICTED}|{PREDICTED}_({truths})|({truths})_{PREDICTED}", PROBABILITY, ITEM_SCORE)
        predicted, single, scores = (
            [name for name in rows.parts[0].plain if re.fullmatch(pattern, header_key(name))] for pattern in patterns
        )
        per_class = [_expanded(rows, pattern, classes) for pattern in PER_CLASS]
        probabilities = [each for each in per_class if each and set(each) <= set(new)][:1]
        if not probabilities and len(classes) == 2:
            single += columns.in_every_input(
                rows, [each.replace("*", name) for each in PER_CLASS[:4] for name in classes]
            )
        if not probabilities and (len(classes) == 2 or not predicted):
            probabilities = [(name,) for name in single if not (predicted and _is_confidence(rows, name, predicted[0]))]
        if max(len(predicted), len(probabilities)) + len(scores) != 1:
            raise _unclear(rows, predicted, probabilities, scores, catalog)
    if len(predicted) == len(probabilities) == 1 and not scores:
        return [Columns(predicted[0], probabilities[0])]
    return [
        *(Columns(predicted=name) for name in predicted),
        *(Columns(probabilities=names) for names in probabilities),
        *(Columns(item_score=name) for name in scores),
    ]


def _is_confidence(rows: Rows, column: str, predicted: str) -> bool:
    """Whether a probability is that of whichever of two classes was predicted, and so never below a half."""
    return not (rows.numbers(column) < 0.5).any() and columns.distinct_count(rows, predicted) > 1


def _unclear(
    rows: Rows, predicted: list[str], probabilities: list[tuple[str, ...]], scores: list[str], catalog: Catalog
) -> InputError:
    choices: list[Mapping[str, object]] = [{"predicted": name} for name in predicted]
    choices += [{"probability": names[0]} for names in probabilities if len(names) == 1]
    choices += [{"item_score": name} for name in scores]
    if not choices:
        naming = columns.in_every_input(rows, ["id", str(catalog.options.id), "repeat", "fold", *columns.USUAL_SPLITS])
        left, own = [name for name in rows.parts[0].plain if name not in naming], Rows(catalog.sources)
        left = ([name for name in left if not own.has(name)] or left)[:4]
        choices = [{"predicted": name} for name in left] if catalog.values or catalog.classes else []
        choices += [{"item_score": name} for name in left if cells.numbers_or_none(rows.text(name)) is not None]
    cause = f"It is not clear what to score in {rows}, which has {listing(rows.columns, 12)}."
    if not choices:
        return InputError(f"{cause} Add a column 'predicted', 'probability' or 'iou'.")
    return UnclearInputError(f"{cause} To compare several columns, name each.", *choices)


def _models(
    table: Table, found: list[Columns], catalog: Catalog, options: ScoreOptions, target: Target, tables: int
) -> Iterator[Model]:
    rows, is_positional = table.rows, table.is_array or columns.is_none(options.predictions_id)
    repeats = np.ones(len(rows), np.int64)
    if rows.has("repeat") and not Rows(catalog.sources).has("repeat"):
        numbers = rows.numbers("repeat")
        _refuse(
            rows, ~((numbers >= 1) & (numbers < 1e6) & (np.floor(numbers) == numbers)), "repeat is not 1, 2, 3, ..."
        )
        repeats = numbers.astype(np.int64)
    if is_positional:
        items: Ints = np.empty(len(rows), np.int64)
        for repeat in np.unique(repeats):
            items[repeats == repeat] = row_matching.by_position(int(np.sum(repeats == repeat)), catalog, str(rows))
    else:
        used = [name for each in found for name in each.names]
        items = row_matching.items_of(rows, catalog, options.predictions_id, used, repeats)
    for each in found:
        values = _values(rows, each, target, options.positive)
        _refuse(rows, np.isinf(values).any(axis=1), "the prediction is infinite")
        kept = np.flatnonzero(~np.isnan(values).any(axis=1) & ((items >= 0) | (not is_positional)))
        if is_positional and len(catalog) < len(items):  # the rows of one item may agree on its prediction
            kept = kept[np.unique(np.c_[items, repeats, values][kept], axis=0, return_index=True)[1]]
        name = table.name if len(found) == 1 else each.names[0] if tables == 1 else f"{table.name} {each.names[0]}"
        yield Model(name, items[kept], repeats[kept], values[kept])


def _values(rows: Rows, found: Columns, target: Target, positive: str | None) -> Floats:
    if target.kind != "class":
        return rows.numbers(found.names[0])[:, None]
    shares = _probabilities(rows, found.probabilities, target.classes, positive)
    if found.predicted is None:
        return np.column_stack([shares.argmax(axis=1), shares])
    names = rows.names(found.predicted)
    indices = _class_indices(names, target.classes)
    if len(unknown := np.flatnonzero(indices == -1)):
        raise InputError(
            f"{rows.place(int(unknown[0]))}: {names[int(unknown[0])].as_py()!r} is not a class of {target.name}, which "
            f"has {listing(target.classes, 12)}. Give classes as the input names them, "
            f"or name a probability with {option('probability')}."
        )
    return np.column_stack([indices, shares])


def _class_indices(names: pa.Array, classes: Sequence[str]) -> Floats:
    """Each name's class, in any letter case; -1 if it is none, and NaN if it is missing."""
    known, lower = pa.array(classes, pa.string()), pc.utf8_lower(names)
    found = pc.coalesce(pc.index_in(names, known), pc.index_in(lower, pc.utf8_lower(known)))
    if tuple(classes) == ("0", "1"):
        found = pc.coalesce(found, pc.index_in(lower, pa.array(["false", "true"])))
    is_missing = pc.and_(found.is_null(), pc.is_in(lower, pa.array([*cells.NO_NUMBER[:4], None])))
    return np.where(np.asarray(is_missing), np.nan, found.fill_null(-1).to_numpy())


def _probabilities(rows: Rows, names: Sequence[str], classes: Sequence[str], positive: str | None) -> Floats:
    """Rows by classes, or by no columns."""
    if not names:
        return np.empty((len(rows), 0))
    shares = np.column_stack([rows.numbers(name) for name in names])
    _refuse(rows, ((shares < 0) | (shares > 1)).any(axis=1), "a probability is not between 0 and 1")
    if len(names) > 1:
        _refuse(rows, np.abs(shares.sum(axis=1) - 1) > ROUNDING, f"{joined(names)} do not add up to 1")
        return shares
    if len(classes) > 2:
        raise InputError(
            f"There are {len(classes)} classes, so {names[0]!r} is not enough. Give a column for each, as in "
            f"{listing(f'p_{name}' for name in classes[:2])}, or the class with {option('predicted')}."
        )
    return np.hstack([1 - shares, shares] if _positive(names[0], classes, positive) else [shares, 1 - shares])


def _positive(column: str, classes: Sequence[str], given: str | None) -> int:
    """Which of two classes a single probability is of."""
    if given is not None:
        if not (index := _class_indices(cells.as_names(pa.array([given])), classes)[0]) >= 0:
            raise InputError(f"{option('positive', given)} is neither {joined(map(repr, classes), 'nor')}.")
        return int(index)
    for index, name in enumerate(classes):
        if any(header_key(pattern.replace("*", name)) == header_key(column) for pattern in PER_CLASS):
            return index
    for index in (1, 0):
        if (classes[1 - index].lower(), classes[index].lower()) in POSITIVE:
            return index
    raise UnclearInputError(f"Of which class is {column!r} the probability?", *({"positive": name} for name in classes))


def _refuse(rows: Rows, is_wrong: Flags | np.bool_, fault: str) -> None:
    if is_wrong.any():
        raise InputError(f"{rows.place(int(is_wrong.argmax()))}: {fault}. Correct it.")
