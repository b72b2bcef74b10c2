"""Pairs of leaking images as small pictures, each with the outline of what the other shows too."""

from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.model.arrays import Floats, Ints
from geomoat.model.catalog import ImagePairs
from geomoat.model.outcome import Outcome
from geomoat.problem.conflicts import describe_match

# Even pictures of pure noise then take under 4 MB.
MOST_PAIRS = 24
LONGEST_SIDE = 320
JPEG_QUALITY = 70


class Picture(NamedTuple):
    id: str
    split: str
    url: str | None
    """None if the image can no longer be read."""
    outline: Floats
    """Corners by 2, as shares of the width and height. Both pictures of a pair list the corners in the same order."""


class LeakingPair(NamedTuple):
    pictures: tuple[Picture, Picture]
    evidence: str


def leaking_pairs(outcome: Outcome) -> Iterator[LeakingPair]:
    """Held-out items that match their counterpart, at even steps from the strongest match to the weakest."""
    leaks, ids = outcome.tables.get("leaks"), outcome.catalog.ids
    pairs = next((each.pairs for each in outcome.catalog.scenes if each.pairs is not None), None)
    if leaks is None or pairs is None or outcome.partition is None:
        return
    leaks = leaks.filter(pc.field("split").isin(outcome.partition.held_out))
    items = np.c_[pc.index_in(leaks["id"], ids), pc.index_in(leaks["counterpart"], ids)]
    strongest = np.argsort(-pairs.inliers, kind="stable")
    # Of a pair of items that is listed several times, this finds the first: the strongest.
    _, rows, ranks = np.intersect1d(_codes(items), _codes(pairs.items[strongest]), return_indices=True)
    steps = np.linspace(0, len(rows) - 1, min(len(rows), MOST_PAIRS)).round().astype(int)
    for chosen in np.argsort(ranks)[steps]:
        row, pair = rows[chosen], strongest[ranks[chosen]]
        yield _pair(leaks.slice(row, 1), pairs, pair, is_reversed=pairs.items[pair, 0] != items[row, 0])


def _codes(items: Ints) -> Ints:
    """One number for each pair of items, in whichever order."""
    return np.asarray(items.min(axis=1).astype(np.int64) << 32 | items.max(axis=1))


def _pair(row: pa.Table, pairs: ImagePairs, pair: int, *, is_reversed: bool) -> LeakingPair:
    (leak,), outlines = row.to_pylist(), _shared_outlines(pairs.transforms[pair])
    sides = [(_url(pairs.load(image)), outline) for image, outline in zip(pairs.images[pair], outlines, strict=True)]
    own, other = reversed(sides) if is_reversed else sides
    pictures = Picture(leak["id"], leak["split"], *own), Picture(leak["counterpart"], leak["counterpart_split"], *other)
    return LeakingPair(pictures, describe_match(int(pairs.inliers[pair])))


def _shared_outlines(transform: Floats) -> tuple[Floats, Floats]:
    """The part that both images show, in the first and in the second."""
    import shapely

    whole = shapely.box(0, 0, 1, 1)
    first = shapely.multipoints(_mapped(transform, shapely.get_coordinates(whole))).convex_hull
    corners = shapely.get_coordinates(first & whole)
    return _mapped(np.linalg.inv(transform), corners), corners


def _mapped(transform: Floats, points: Floats) -> Floats:
    moved = np.c_[points, np.ones(len(points))] @ transform.T
    return np.asarray(moved[:, :2] / moved[:, 2:])


def _url(image: str | bytes) -> str | None:
    from PIL import Image

    from geomoat.matching.decoding import UndecodableError, decode

    try:
        pixels, _ = decode(image, LONGEST_SIDE, colour=True)
    except UndecodableError:
        return None
    Image.fromarray(pixels).save(jpeg := BytesIO(), "JPEG", quality=JPEG_QUALITY, optimize=True)
    return f"data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}"
