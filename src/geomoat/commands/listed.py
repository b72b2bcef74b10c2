"""A file of ids and splits, matched to a catalogue: a pin file, or the manifest of --extend or export."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import DROPPED, Ints
from geomoat.catalog import Catalog
from geomoat.errors import InputError, listing
from geomoat.formats import read_table
from geomoat.formats.tree import split_of_folder
from geomoat.output.record import Stored
from geomoat.output.tables import qualified_ids
from geomoat.reading import match_ids
from geomoat.settings.stored import EXCLUSIONS

UNLISTED = -2


def catalog_ids(table: pa.Table, catalog: Catalog, source: str) -> pa.Array:
    """The file's ids in the catalogue's form. Those of `withhold` name their kind, as in '0052 (plot)'."""
    ids = table["id"].combine_chunks().cast(pa.string())
    if not {"id", "kind"} <= catalog.attributes.keys():
        return ids
    if "kind" in table.column_names and not table["kind"].null_count:
        return qualified_ids(table)
    bare = pc.value_counts(catalog.attributes["id"])
    if shared := ids.filter(
        pc.is_in(ids, bare.field("values").filter(pc.greater(bare.field("counts"), 1)))
    ).to_pylist():
        raise InputError(
            f"{source}: {listing(shared)} is both a plot and a mission. Add a column 'kind' that says which."
        )
    items = match_ids(catalog.attributes["id"], ids)
    return pc.coalesce(catalog.ids.take(pa.array(items, mask=items < 0)).cast(pa.string()), ids)


def find_label(name: str, splits: Sequence[str]) -> int | None:
    """Letter case does not matter, and 'valid' or 'validation' finds 'val'."""
    for form in (str, str.lower, lambda each: split_of_folder(each) or each):
        if len(found := [label for label, split in enumerate(splits) if form(split) == form(name)]) == 1:
            return found[0]
    return None


def label_of(name: str, splits: Sequence[str], source: str) -> int:
    label = DROPPED if name.lower() == "dropped" else find_label(name, splits)
    if label is None:
        raise InputError(
            f"{source} names the split {name!r}, but the splits are {listing(splits, 12)}. "
            "Correct it, or name the splits with --ratios or --folds."
        )
    return label


def labels_of(names: pa.ChunkedArray, splits: Sequence[str], source: str) -> Ints:
    encoded = names.combine_chunks().dictionary_encode()
    labels = np.array([label_of(name, splits, source) for name in encoded.dictionary.to_pylist()], np.int64)
    return labels.take(np.asarray(encoded.indices, np.int64))


def by_item(catalog: Catalog, items: Ints, labels: Ints, source: str) -> Ints:
    """Each item's label, or UNLISTED, from those of the file's rows."""
    items, labels = items[items >= 0], labels[items >= 0]
    found = np.full(len(catalog), UNLISTED)
    found[items] = labels
    if len(twice := np.unique(items[found[items] != labels])):
        raise InputError(
            f"{source} puts {listing(catalog.ids.take(twice[:6]).to_pylist())} in two splits. Give each id one, "
            "or mend the split with 'geomoat audit --repair'."
        )
    return found


def exclusions(catalog: Catalog, stored: Stored | None) -> dict[str, Ints]:
    """For each fold of one of geomoat's own splits, the items that were cut from its training side."""
    if not stored or not stored.folds:
        return {}
    if not (path := stored.folder / EXCLUSIONS).is_file():
        raise InputError(f"{path} is missing. Without it the folds' training sides would leak; restore it.")
    cuts = read_table(path, ["fold", "id"])
    items, folds = match_ids(catalog.ids, cuts["id"]), labels_of(cuts["fold"], stored.folds, str(path))
    return {name: items[(folds == fold) & (items >= 0)] for fold, name in enumerate(stored.folds)}
