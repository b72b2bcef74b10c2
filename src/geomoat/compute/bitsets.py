"""Sets of items as rows of 64-bit words, for compiled loops."""

import numpy as np
from numpy.typing import NDArray

from geomoat.compute.compiled import inner
from geomoat.model.arrays import Flags

Bits = NDArray[np.int64]
NO_MEMBER = -1


def packed(flags: Flags) -> Bits:
    """Each row of flags as a set."""
    padded = np.pad(flags, ((0, 0), (0, -flags.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view("<i8")


def unpacked(sets: Bits, count: int) -> Flags:
    """Each set as a row of `count` flags."""
    return np.unpackbits(sets.view(np.uint8), axis=1, count=count, bitorder="little").astype(bool)


@inner
def ones(word: int) -> int:
    """The number of set bits. The compiler knows this form, and makes it one instruction."""
    bits = np.uint64(word)
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@inner
def lowest(word: int, place: int) -> int:
    """The lowest member in a word that is at this place in its set."""
    return 64 * place + ones(~word & (word - 1))


@inner
def shared(one: Bits, other: Bits) -> int:
    """How many members two sets share."""
    count = 0
    for place in range(len(one)):
        count += ones(one[place] & other[place])
    return count


@inner
def first_shared(one: Bits, other: Bits) -> int:
    """The lowest member of both sets, or NO_MEMBER."""
    for place in range(len(one)):
        if one[place] & other[place]:
            return lowest(one[place] & other[place], place)
    return NO_MEMBER


@inner
def add(members: Bits, item: int) -> None:
    members[item >> 6] |= 1 << (item & 63)


@inner
def remove(members: Bits, item: int) -> None:
    members[item >> 6] &= ~(1 << (item & 63))
