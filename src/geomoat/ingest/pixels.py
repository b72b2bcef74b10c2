"""Finds the items' images, and has their pixels compared where footprints cannot say what they show."""

from bisect import bisect_right
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import accumulate, chain

import numpy as np
import pyarrow as pa

from geomoat.compute.sparse import sum_rows
from geomoat.geometry import Footprints
from geomoat.ingest.items import Items
from geomoat.ingest.rows import Part, Rows
from geomoat.io.source import images_beside
from geomoat.io.tree import find_rasters
from geomoat.model.arrays import Ints
from geomoat.model.catalog import ImagePairs, Scenes
from geomoat.model.diagnostics import Diagnostic, counted, listing, option, tell
from geomoat.model.errors import InputError
from geomoat.model.stages import ReadOptions

Images = Sequence[str | bytes]
"""Paths, or the contents of files."""
LIBRARIES = ("cv2", "diskcache", "faiss", "PIL", "platformdirs", "rasterio", "threadpoolctl")


def pixel_scenes(
    rows: Rows, items: Items, footprints: Footprints | None, options: ReadOptions
) -> tuple[tuple[Scenes, ...], tuple[Diagnostic, ...]]:
    """What the pixels show, if they were compared; and what could not be compared."""
    if options.independent and options.match_images:
        raise InputError(f"Give {option('independent', True)} or {option('match_images', True)}, not both.")
    # Points have no extent, and two frames may show one place.
    is_mapped = footprints is not None and footprints.frames is None and bool(footprints.reach.all())
    if not options.needs.scenes or options.independent or (is_mapped and not options.match_images):
        return (), ()
    owners, images = _images(rows, items, options)
    if not len(owners) and options.match_images:
        raise InputError(
            f"No image of {rows} was found, so none can be compared. Name their folder with {option('images')}."
        )
    if not len(owners):
        return (), ()
    _require_libraries()
    from geomoat.matching.search import find_overlaps

    found = find_overlaps(chain.from_iterable(images), owners)
    is_checked = np.bincount(owners[found.is_decoded], minlength=len(items)) > 0
    is_checked[owners[~found.is_decoded]] = False
    misses = () if is_checked.all() else (_not_compared(items.ids.filter(~is_checked)),)
    if not found.is_decoded.any():
        return (), misses
    matched = len(np.unique(owners[found.pairs]))
    tell(
        f"Compared the pixels of {counted(int(found.is_decoded.sum()), 'image')}: "
        f"found {counted(matched, 'item')} showing the same ground as another."
    )
    pairs = ImagePairs(owners[found.pairs], found.pairs, found.transforms, found.inliers, _Pooled(images))
    keys = sum_rows(found.tracks, owners, len(items)).astype(bool)
    return (Scenes(keys, "pixels", "share ground through other images", pairs),), misses


def _images(rows: Rows, items: Items, options: ReadOptions) -> tuple[Ints, list[Images]]:
    """The item of each image, and each input's images."""
    if options.images:
        files = find_rasters(items.ids.to_pylist(), options.images)
        return np.flatnonzero(list(map(bool, files))), [[str(file) for file in files if file]]
    found = [
        _images_of(part, of_row, items) for part, of_row in zip(rows.parts, rows.divided(items.of_row), strict=True)
    ]
    return np.concatenate([owners for owners, _ in found]), [images for _, images in found]


def _images_of(part: Part, of_row: Ints, items: Items) -> tuple[Ints, Images]:
    """The format's own images, or else the files that the ids name, beside the table."""
    source = part.source
    if not source.has_photographs:
        return images_beside(source.path, items.ids, of_row)
    own, first = np.unique(of_row, return_index=True)
    rows: Ints = first if part.kept is None else part.kept[first]
    item_of_row = np.zeros(part.total, np.int64)
    item_of_row[rows] = own
    rows, images = source.photographs(rows)
    return item_of_row[rows], images


class _Pooled:
    """Gives an image by its number among those of all the inputs."""

    def __init__(self, images: Sequence[Images]) -> None:
        self.images, self.starts = images, [0, *accumulate(map(len, images))]

    def __call__(self, image: int) -> str | bytes:
        part = bisect_right(self.starts, image) - 1
        return self.images[part][image - self.starts[part]]


def _require_libraries() -> None:
    if not all(map(find_spec, LIBRARIES)):
        extra = "images-without-opencv" if find_spec("cv2") else "images"
        raise InputError(
            "Only their pixels can show which of these images overlap, and comparing them needs an extra. "
            f"In geomoat's folder run: pip install '.[{extra}]'",
            f"\nIf no two images show the same ground, pass {option('independent', True)}.",
        )


def _not_compared(ids: pa.Array) -> Diagnostic:
    return Diagnostic(
        "not_compared",
        "Not checked for overlap, since an image is missing or cannot be decoded: {ids}.",
        ids=listing(ids),
        count=len(ids),
    )
