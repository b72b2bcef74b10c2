"""What is kept of an image in order to compare it: SIFT keypoints with their descriptors, and a thumbnail."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from geomoat.matching.decoding import Pixels, decode

VERSION = f"1 {cv2.__version__}"
"""Part of the cache's keys. Raise the number with any change to what is computed here."""
SMALL_SIDE, LONGEST_DECODED = 256, 1024
KEYPOINTS_IN_SMALL = 400
THUMBNAIL = 96
LEVELS = 50
"""A RootSIFT value times this fits in four bits."""

# In a mirrored image, a descriptor's rows of cells come in reverse, and each gradient's angle changes its sign.
_MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
_HALF = np.flatnonzero(np.arange(128) < _MIRRORED)
KEYPOINT = np.dtype([("xy", np.float32, 2), ("angle", np.uint8), ("scale", np.uint8), ("descriptor", np.uint8, 64)])
"""Places are in shares of the longer side, angles in 256ths of a turn, and scales in 16ths of an octave."""


@dataclass(frozen=True)
class Features:
    size: NDArray[np.float32]
    """The image's own width and height."""
    thumbnail: Pixels
    """Square, whatever the image's shape."""
    keypoints: NDArray[np.void]
    """The strongest first."""

    @classmethod
    def of_image(cls, image: str | bytes) -> Features:
        pixels, size = decode(image, LONGEST_DECODED)
        # SIFT's time grows with the pixels, so a larger image is reduced more, but not to the same size.
        factor = min(1, (SMALL_SIDE**2 / pixels.size) ** 0.25)
        reduced = cv2.resize(
            pixels, [max(1, round(side * factor)) for side in pixels.shape[::-1]], interpolation=cv2.INTER_AREA
        )
        thumbnail = cv2.resize(reduced, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
        return cls(
            np.array(size, np.float32), np.asarray(thumbnail, np.uint8), _keypoints(np.asarray(reduced, np.uint8))
        )

    @classmethod
    def from_bytes(cls, stored: bytes) -> Features:
        thumbnail = np.frombuffer(stored, np.uint8, THUMBNAIL**2, 8).reshape(THUMBNAIL, THUMBNAIL)
        return cls(
            np.frombuffer(stored, np.float32, 2), thumbnail, np.frombuffer(stored, KEYPOINT, offset=8 + THUMBNAIL**2)
        )

    def __bytes__(self) -> bytes:
        return self.size.tobytes() + self.thumbnail.tobytes() + self.keypoints.tobytes()

    @property
    def extent(self) -> NDArray[np.float32]:
        """The width and the height, as shares of the longer."""
        return np.asarray(self.size / self.size.max())

    @cached_property
    def descriptors(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each in two halves: one that mirroring leaves as it is, and one whose sign it changes.

        The values are small whole numbers, so that their products are exact in any order of summing.
        """
        packed = self.keypoints["descriptor"]
        own, mirrored = (packed >> 4).astype(np.float32), (packed & 15).astype(np.float32)
        return own + mirrored, own - mirrored


def _keypoints(pixels: Pixels) -> NDArray[np.void]:
    # Equalising spreads the keypoints over dull ground too, where an overlap may lie.
    equalised = cv2.createCLAHE(2, (4, 4)).apply(pixels)
    most = round(KEYPOINTS_IN_SMALL * max(1, np.sqrt(pixels.size) / SMALL_SIDE))
    found, descriptors = cv2.SIFT.create(most, contrastThreshold=0.02).detectAndCompute(equalised, None)
    keypoints = np.zeros(len(found), KEYPOINT)
    if not found:
        return keypoints
    x, y, angle, size, response = np.array([(*each.pt, each.angle, each.size, each.response) for each in found]).T
    # SIFT works at twice the size, which puts its places a quarter of a pixel off.
    keypoints["xy"] = (np.column_stack([x, y]) + 0.25) / max(pixels.shape)
    keypoints["angle"], keypoints["scale"] = (
        angle * 256 / 360 % 256,
        np.clip(-16 * np.log2(size / max(pixels.shape)), 0, 255),
    )
    roots = np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1))
    levels = np.rint(roots * LEVELS).clip(0, 15).astype(np.uint8)
    keypoints["descriptor"] = levels[:, _HALF] << 4 | levels[:, _MIRRORED[_HALF]]
    return keypoints[np.lexsort((angle, y, x, -response))[:most]]
