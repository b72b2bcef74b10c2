"""Links between copies of one image."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from geomoat.ingest.items import encode, tally
from geomoat.io.fingerprints import Fingerprints
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import tell, working

_ROBOFLOW = r"(?P<original>[^/\\]+)\.rf\.[0-9A-Za-z]{20,32}(?:\.\w+)?$"


def copy_links(ids: pa.Array, images: Fingerprints | None, located: bool) -> csr_array | None:
    """Items by the images that they are copies of, or None if nothing is a copy.

    Located items are not compared by their bytes: real copies overlap anyway, and blank tiles are not copies.
    """
    found = {"Roboflow's copies of another image": _repeated_keys(*originals(ids))}
    if images is not None and not located:
        working("Looking for identical images")
        digests = images.digests
        found["identical to another image file"] = _repeated_keys(
            np.flatnonzero(digests.is_valid()), digests.drop_null()
        )
    links = []
    for what, (items, codes) in found.items():
        if len(items):
            tell(f"{len(items):,} images are {what}. Copies share a split.")
            links.append(tally(items, codes, (len(ids), int(codes.max()) + 1)).astype(bool))
    return csr_array(hstack(links)) if links else None


def originals(ids: pa.Array) -> tuple[Ints, pa.Array]:
    """The items that Roboflow named, and the name of the image that each was made from."""
    items = pc.indices_nonzero(pc.match_substring(ids, ".rf."))
    names = pc.struct_field(pc.extract_regex(ids.take(items), _ROBOFLOW), "original")
    return items.filter(names.is_valid()).to_numpy().astype(np.int64), names.drop_null()


def _repeated_keys(items: Ints, keys: pa.Array) -> tuple[Ints, Ints]:
    """The items whose key another has too, with those keys numbered."""
    codes = encode(keys.cast(pa.string()))[1]
    is_shared = np.bincount(codes)[codes] > 1
    return items[is_shared], np.unique_inverse(codes[is_shared]).inverse_indices
