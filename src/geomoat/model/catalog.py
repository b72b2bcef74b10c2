"""The items of a dataset, as arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import Diagnostic
from geomoat.model.stages import ReadOptions
from geomoat.model.times import Times

if TYPE_CHECKING:
    from geomoat.geometry import Footprints
    from geomoat.io.fingerprints import Fingerprints
    from geomoat.io.source import Source


class Keys(NamedTuple):
    """The distinct values of a column, and items by them."""

    names: pa.Array
    items: csr_array


class ImagePairs(NamedTuple):
    """Pairs of images that were found to show the same ground."""

    items: Ints
    """Pairs by 2."""
    images: Ints
    """Pairs by 2, as `load` numbers them. An item may have several."""
    transforms: Floats
    """Pairs by 3 by 3: from the first image to the second, with x and y as shares of each one's width and height."""
    inliers: Ints
    """How many keypoints agree on the transform; 0 where the images are alike as a whole."""
    load: Callable[[int], str | bytes]
    """An image's path, or its file's content."""


class Scenes(NamedTuple):
    """What one kind of evidence says about which items show the same ground. It may have found nothing."""

    keys: csr_array
    """Items by places in a scene. Items that share one conflict."""
    basis: Literal["names", "pixels"]
    evidence: str
    """Says why two items that share a key are taken to show the same ground, as in 'frames at most 10 apart'."""
    pairs: ImagePairs | None = None


class LabelFile(NamedTuple):
    """One file of --labels, and the pairs of an item and a row whose object belongs to it."""

    source: Source
    items: Ints
    rows: Ints
    footprints: Footprints | None = None
    """Those of the objects, if they were matched by place."""
    located: Ints = np.empty(0, np.int64)
    """The row of each footprint."""

    def positions(self, rows: Ints) -> Ints:
        """Where these rows are in `footprints`."""
        order = np.argsort(self.located)
        return order[np.searchsorted(self.located, rows, sorter=order)]


@dataclass(frozen=True)
class Catalog:
    """Items are sorted by id and classes by name, so that nothing downstream can depend on the order of rows."""

    ids: pa.Array
    classes: tuple[str, ...]
    counts: csr_array
    """Items by classes."""
    values: Mapping[str, Floats] = field(default_factory=dict)
    """Each --value column: the mean over the item's rows, NaN where it has none."""
    attributes: Mapping[str, pa.Array] = field(default_factory=dict)
    """One value per item, null where missing, for each column that the run asked for and under the name it used."""
    footprints: Footprints | None = None
    by_cameras: bool = False
    """Whether the footprints are estimated from the tags of photos."""
    frames: pa.Array | None = None
    """The name of each item's frame, where footprints are in pixels."""
    times: Times | None = None
    links: csr_array | None = None
    """Items by keys. Items that share a key are linked: --group, --group-pattern and copies of an image."""
    features: csr_array | None = None
    """Items by the objects of --feature-id."""
    scenes: tuple[Scenes, ...] = ()
    keys: Mapping[str, Keys] = field(default_factory=dict)
    """Each column of --group and --feature-id, for --extend to remember."""
    fingerprints: Fingerprints | None = None
    """Those of each item's image, where the input has images on disk."""
    projects: pa.Array | None = None
    """Each item's --within value."""
    splits: csr_array | None = None
    """Items by `split_names`: where the input itself puts each item, which may be in several splits or none."""
    split_names: tuple[str, ...] = ()
    unlabelled: Flags | None = None
    """The items of a split that was published without its labels, which are not background. None if there are none."""
    sources: tuple[Source, ...] = ()
    row_items: tuple[Ints, ...] = ()
    """For each source, the item of each row; -1 for a row that --where left out."""
    labels: tuple[LabelFile, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    """Those that it was read with, inferred ones included."""
    inferred: Mapping[str, object] = field(default_factory=dict)
    """The options that were found without flags, as a user would give them."""
    description: str = ""
    """As in '10,128 rows, 4,438 items by filename, 4 classes, no locations'."""
    notes: tuple[Diagnostic, ...] = ()
    misses: tuple[Diagnostic, ...] = ()
    """What should have been checked and could not be."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def footprints_to_separate(self) -> Footprints | None:
        """None where places may recur, as in a split by time alone."""
        return self.footprints if self.options.needs.separation else None

    def in_own_split(self, position: int) -> Flags:
        """The items that the input itself puts in one of `split_names`."""
        assert self.splits is not None
        return np.asarray(self.splits[:, [position]].toarray()[:, 0] > 0)

    def take(self, items: Ints) -> Catalog:
        """Some of the items, with all that a problem is made from. They are no longer tied to rows or files."""
        by_item = {name: getattr(self, name) for name in ("footprints", "frames", "times", "projects")}
        matrices = {name: getattr(self, name) for name in ("links", "features", "splits", "unlabelled")}
        return replace(
            self,
            ids=self.ids.take(items),
            counts=self.counts[items],
            values={name: values[items] for name, values in self.values.items()},
            attributes={name: values.take(items) for name, values in self.attributes.items()},
            scenes=tuple(each._replace(keys=each.keys[items], pairs=None) for each in self.scenes),
            keys={name: each._replace(items=each.items[items]) for name, each in self.keys.items()},
            fingerprints=None,
            sources=(),
            row_items=(),
            labels=(),
            description=f"{len(items):,} of {len(self):,} items",
            **{name: each.take(items) for name, each in by_item.items() if each is not None},
            **{name: each[items] for name, each in matrices.items() if each is not None},
        )
