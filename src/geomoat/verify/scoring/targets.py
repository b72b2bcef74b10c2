"""What the predictions are compared with: each item's value or class."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat.compute.sparse import one_hot
from geomoat.io import cells
from geomoat.model.arrays import Floats
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import joined, listing, option
from geomoat.model.errors import InputError, UnclearInputError


class Target(NamedTuple):
    kind: Literal["value", "class", "item_score"]
    name: str
    truth: Floats
    """Each item's value, or its index into `classes`. NaN where it is not known."""
    classes: tuple[str, ...] = ()
    """In scikit-learn's order: numbers ascending, or else names."""

    def as_matrix(self) -> csr_array:
        """Items by classes, or by one column of values."""
        if self.classes:
            return one_hot(np.nan_to_num(self.truth, nan=-1).astype(int), len(self.classes))
        return csr_array(np.nan_to_num(self.truth)[:, None])


def item_scores(catalog: Catalog, name: str) -> Target:
    """Scores that were measured already, and so need no truth."""
    return Target("item_score", name, np.zeros(len(catalog)))


def value_target(catalog: Catalog) -> Target:
    if len(catalog.values) > 1:
        raise InputError(
            f"The predictions may be of {joined(catalog.values, 'or')}. "
            f"Name one, as in {option('value', next(iter(catalog.values)))}."
        )
    ((name, truth),) = catalog.values.items()
    return Target("value", name, truth)


def class_target(catalog: Catalog) -> Target | None:
    """Each item's one class; None if the items do not have one each. A value of only 0 and 1 is two classes."""
    options, present = catalog.options, np.flatnonzero(catalog.counts.sum(axis=0))
    if len(catalog.values) == 1 and not len(present):
        _, name, truth, _ = value_target(catalog)
        return Target("class", name, truth, ("0", "1")) if set(np.unique(truth[~np.isnan(truth)])) == {0, 1} else None
    # An empty cell is a class that is not known. An image without objects is background, which is no class.
    may_be_empty = options.label and not options.labels and not any(each.layout.known for each in catalog.sources)
    held = np.asarray((catalog.counts > 0).sum(axis=1))
    if len(present) < 2 or held.max() > 1 or not (held.all() or may_be_empty):
        return None
    numbers = cells.numbers_or_none(pa.array([catalog.classes[each] for each in present]))
    present = present if numbers is None else present[np.argsort(numbers, kind="stable")]
    truth = np.where(held, (catalog.counts[:, present] > 0) @ np.arange(len(present)), np.nan)
    return Target("class", options.label or "class", truth, tuple(catalog.classes[each] for each in present))


def choose_target(catalog: Catalog, given: frozenset[str], has_probability: bool, are_classes: bool) -> Target:
    """The value or the class. `given` has the options that the user set for this run, and not for the split."""
    classes = class_target(catalog)
    if classes and (has_probability or not catalog.values or given & {"label", "value"} == {"label"}):
        return classes
    if classes and are_classes and catalog.classes and given & {"label", "value"} != {"value"}:
        if cells.numbers_or_none(pa.array(classes.classes)) is None:
            return classes
        name = next(iter(catalog.values))
        raise UnclearInputError(
            f"The predictions may be of {classes.name} or of {name}.", {"label": classes.name}, {"value": name}
        )
    if catalog.values and not has_probability:
        return value_target(catalog)
    if catalog.classes:
        raise InputError(
            f"The items do not each have one of several classes ({listing(catalog.classes)}), so predictions cannot be "
            f"compared with them. Give a score for each item, such as IoU, with {option('item_score', 'COL')}, "
            f"or name the truth with {option('label')} or {option('value')}."
        )
    ways = option("label", "COL") + ("" if has_probability else f" or {option('value', 'COL')}")
    raise InputError(f"The predictions need a truth to be compared with. Name it with {ways}.")
