"""Arrays as compact JSON, which `unpack` in items.js turns back into arrays."""

from base64 import b64encode
from typing import Any

import numpy as np
import pyarrow as pa

from geomoat.model.arrays import Flags, Floats, Ints

INTEGERS = {"Int8Array": "<i1", "Int16Array": "<i2", "Int32Array": "<i4"}


def packed(numbers: Ints | Floats) -> list[str]:
    """The name of the narrowest JavaScript array that holds the numbers, rounded, and its bytes in base 64."""
    largest = np.abs(numbers).max(initial=0)
    name = next((name for name, kind in INTEGERS.items() if largest < np.iinfo(kind).max), "Int32Array")
    return [name, b64encode(np.rint(numbers).astype(INTEGERS[name]).tobytes()).decode()]


def packed_flags(flags: Flags) -> list[str]:
    """Eight flags to a byte, the first in the lowest bit."""
    return ["Uint8Array", b64encode(np.packbits(flags, bitorder="little").tobytes()).decode()]


def packed_categories(values: pa.Array | pa.ChunkedArray) -> dict[str, Any]:
    """The distinct values, and the position of each value among them; -1 for null."""
    encoded = (values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values).dictionary_encode()
    return {"names": encoded.dictionary.to_pylist(), "codes": packed(encoded.indices.fill_null(-1).to_numpy())}
