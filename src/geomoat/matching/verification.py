"""Whether two candidate images do show the same ground, and how the one maps onto the other."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from geomoat.matching.features import THUMBNAIL, Features
from geomoat.matching.retrieval import symmetric
from geomoat.model.arrays import Flags, Floats, Ints

RATIO = 0.85
"""Lowe's test: a match must be this much nearer than the next best."""
UNIQUE_RATIO, FEWEST_UNIQUE = 0.65, 3
"""Matches so much nearer than the next best are of things that occur once, and not of an orchard's like crowns."""
STILL = 0.004
"""A keypoint that moves by less than this share of the image may be burnt into the frame, and counts for nothing."""
TOLERANCE = 0.015
FEWEST_INLIERS = 7
LEAST_COMMON_AREA, LEAST_CORRELATION, RIVAL_PEAK = 0.01, 0.22, 0.75
LONGEST_SHIFT = 32
LOWEST_FREQUENCY, HIGHEST_FREQUENCY = 0.03, 0.3
"""In cycles per pixel of the thumbnail."""
LEAST_PHASE_CORRELATION = 0.15
"""Over that band, unrelated images peak at about 0.08, and rarely above 0.12."""
_TO_PIXELS = np.array([[THUMBNAIL, 0, -0.5], [0, THUMBNAIL, -0.5], [0, 0, 1]])
_PADDED = THUMBNAIL + LONGEST_SHIFT
_SHIFTS = np.hypot(*np.meshgrid(*[np.fft.fftfreq(_PADDED, 1 / _PADDED)] * 2))
_WINDOW = cv2.createHanningWindow((THUMBNAIL, THUMBNAIL), cv2.CV_32F) ** 0.5
_FREQUENCIES = np.hypot(np.fft.fftfreq(THUMBNAIL)[:, None], np.fft.rfftfreq(THUMBNAIL))


class Match(NamedTuple):
    transform: Floats
    """3 x 3, from the first image to the second, with each in shares of its width and its height."""
    inliers: int
    """The keypoints that agree on it; 0 for images that are aligned as a whole."""


def by_keypoints(first: Features, second: Features) -> Match | None:
    """The match that enough keypoints agree on, if the rest of the common area bears it out."""
    if min(len(first.keypoints), len(second.keypoints)) < FEWEST_INLIERS:
        return None
    ours, theirs, is_mirrored, ratios = _mutual_matches(first, second)
    our_keypoints, their_keypoints = first.keypoints[ours], second.keypoints[theirs]
    has_moved = np.abs(our_keypoints["xy"] - their_keypoints["xy"]).max(axis=1) > STILL
    is_unique = (ratios < UNIQUE_RATIO) & _is_clear_of_edges(our_keypoints, first.extent)
    for mirrored in sorted((False, True), key=lambda each: -np.count_nonzero(is_mirrored == each)):
        chosen = has_moved & (is_mirrored == mirrored)
        if fit := _fit(our_keypoints[chosen], their_keypoints[chosen], mirrored):
            transform = np.diag([*1 / second.extent, 1]) @ fit[0] @ np.diag([*first.extent, 1])
            inliers = np.flatnonzero(chosen)[fit[1]]
            unique = _count_distinct(our_keypoints["xy"][inliers[is_unique[inliers]]])
            if _look_alike(first, second, transform, may_repeat=unique < FEWEST_UNIQUE):
                return Match(transform, _count_distinct(our_keypoints["xy"][inliers]))
    return None


def _is_clear_of_edges(keypoints: NDArray[np.void], extent: Floats) -> Flags:
    """A descriptor that the frame cuts off is unlike the others, even in a repeating texture."""
    margins = np.minimum(keypoints["xy"], extent - keypoints["xy"]).min(axis=1)
    return np.asarray(margins > 4 * 2 ** (keypoints["scale"] / -16))


def _mutual_matches(first: Features, second: Features) -> tuple[Ints, Ints, Flags, Floats]:
    """The keypoints of each image that are each other's nearest, whether mirrored, and their Lowe's ratios."""
    (our_fixed, our_changing), (their_fixed, their_changing) = first.descriptors, second.descriptors
    our_squares, their_squares = (np.square(np.hstack(each.descriptors)).sum(axis=1) for each in (first, second))
    handed = our_changing @ their_changing.T
    squares = our_fixed @ their_fixed.T
    squares += np.abs(handed)
    squares *= -2
    squares += our_squares[:, None]
    squares += their_squares
    ours, theirs = np.arange(len(squares)), squares.argmin(axis=1)
    best = squares[ours, theirs]
    is_mutual = best <= squares.min(axis=0)[theirs]
    squares[ours, theirs] = np.inf
    ratios = np.sqrt((best + 1) / (squares.min(axis=1) + 1))
    ours = np.flatnonzero(is_mutual & (ratios < RATIO))
    return ours, theirs[ours], handed[ours, theirs[ours]] < 0, ratios[ours]


def _fit(ours: NDArray[np.void], theirs: NDArray[np.void], mirrored: bool) -> tuple[Floats, Flags] | None:
    """A transform of the keypoints' places by RANSAC, and its inliers, which agree with it in angle and scale too."""
    if len(ours) < FEWEST_INLIERS:
        return None
    flip = np.array([1, -1 if mirrored else 1], np.float32)
    start, end = ours["xy"] * flip, np.ascontiguousarray(theirs["xy"])
    fit, fits = cv2.estimateAffinePartial2D(start, end, ransacReprojThreshold=TOLERANCE, maxIters=500)
    if fit is None or not (zoom := np.hypot(*fit[:, 0])) > 0:
        return None
    turns = (theirs["angle"] - flip[1] * ours["angle"].astype(float)) / 256 - np.arctan2(fit[1, 0], fit[0, 0]) / (
        2 * np.pi
    )
    octaves = (ours["scale"].astype(float) - theirs["scale"]) / 16 - np.log2(zoom)
    agrees = (fits[:, 0] > 0) & (np.abs(turns - turns.round()) < 1 / 12) & (np.abs(octaves) < 0.7)
    if _count_distinct(ours["xy"][agrees]) < FEWEST_INLIERS:
        return None
    # A tilted camera needs a homography, which has to earn its freedom with more inliers.
    enough = max(12, 1.2 * fits.sum())
    if len(start) >= enough:
        tilted, fits_tilted = cv2.findHomography(ours["xy"].copy(), end, cv2.RANSAC, TOLERANCE, maxIters=500)
        if tilted is not None and fits_tilted.sum() >= enough:
            depths = tilted[2] @ [[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]]
            if 0 < depths.max() < 4 * depths.min() and abs(np.linalg.det(tilted)) > 1e-4:
                return tilted.astype(float), fits_tilted[:, 0] > 0
    return np.vstack([fit * [*flip, 1], [0, 0, 1]]), agrees


def _count_distinct(places: Floats) -> int:
    """SIFT gives one place several keypoints, which are no more evidence than one."""
    return len(np.unique(np.rint(places * 64) @ [1, 128]))


def _look_alike(first: Features, second: Features, transform: Floats, *, may_repeat: bool = True) -> bool:
    """Whether the common area correlates under the transform; if it may repeat, clearly better than when shifted.

    Each pixel counts once, by the sign of its detail, so that a bright logo weighs no more than its area.
    """
    warp, size = _TO_PIXELS @ transform @ np.linalg.inv(_TO_PIXELS), (THUMBNAIL, THUMBNAIL)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    is_common = cv2.warpPerspective(np.ones(size, np.float32), warp, size, flags=flags) > 0.99
    ours = first.thumbnail
    theirs = cv2.warpPerspective(second.thumbnail, warp, size, flags=flags, borderMode=cv2.BORDER_REFLECT)
    counts = is_common & ~_is_overlay(ours, theirs, is_common)
    if counts.mean() < LEAST_COMMON_AREA:
        return False
    our_spectrum, their_spectrum, area_spectrum = (
        cv2.dft(np.pad(each, (0, LONGEST_SHIFT)))
        for each in (_detail_signs(ours) * counts, _detail_signs(theirs) * counts, counts.astype(np.float32))
    )
    products, areas = _correlated(our_spectrum, their_spectrum), _correlated(area_spectrum, area_spectrum)
    correlation = np.where(areas > counts.sum() / 4, products / areas.clip(1), 0)
    peak, rival = correlation[_SHIFTS <= 1].max(), correlation[(_SHIFTS > 4) & (_SHIFTS <= LONGEST_SHIFT)].max()
    return bool(peak >= LEAST_CORRELATION and (rival < RIVAL_PEAK * peak or not may_repeat))


def _correlated(first_spectrum: NDArray[Any], second_spectrum: NDArray[Any]) -> NDArray[Any]:
    """The sum of two images' products at each shift."""
    product = cv2.mulSpectrums(first_spectrum, second_spectrum, 0, conjB=True)
    return cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)


def _is_overlay(ours: NDArray[Any], theirs: NDArray[Any], is_common: Flags) -> Flags:
    """The pixels at or near what is blank in both, such as a border, or is identical while much else is not."""
    square = np.ones((3, 3), np.uint8)
    contrasts = [cv2.morphologyEx(each, cv2.MORPH_GRADIENT, square) for each in (ours, theirs)]
    is_blank, is_identical = np.maximum(*contrasts) <= 1, cv2.dilate(cv2.absdiff(ours, theirs), square) <= 3
    shown = is_common & ~is_blank
    is_same_view = np.count_nonzero(is_identical & shown) >= 0.5 * np.count_nonzero(shown)
    overlay = is_blank if is_same_view else is_blank | is_identical
    return np.asarray(cv2.dilate(overlay.astype(np.uint8), square, iterations=3) > 0)


def _detail_signs(pixels: NDArray[Any]) -> NDArray[np.float32]:
    values = pixels.astype(np.float32)
    return np.asarray(np.sign(cv2.GaussianBlur(values, (0, 0), 0.8) - cv2.GaussianBlur(values, (0, 0), 3)))


def as_a_whole(first: Features, second: Features, symmetry: int) -> Match | None:
    """The match of images that nearly coincide, by phase correlation.

    That outlasts years and seasons, where keypoints do not, and a repeating texture adds only a few frequencies to it.
    """
    highest = min(HIGHEST_FREQUENCY, 0.4 * min(*first.size, *second.size) / THUMBNAIL)  # a tiny image has no more
    if (least := LEAST_PHASE_CORRELATION * HIGHEST_FREQUENCY / highest) >= 1:
        return None
    thumbnails = symmetric(first.thumbnail, symmetry), second.thumbnail
    ours, theirs = (np.fft.rfft2((each - each.mean()) * _WINDOW) for each in thumbnails)
    cross, band = theirs * ours.conj(), (_FREQUENCIES > LOWEST_FREQUENCY) & (highest > _FREQUENCIES)
    surface = np.fft.irfft2(band * cross / np.abs(cross).clip(1e-3)) * THUMBNAIL**2 / (2 * band.sum())
    if surface.max() < least:
        return None
    down, across = (np.array(np.unravel_index(surface.argmax(), surface.shape)) / THUMBNAIL + 0.5) % 1 - 0.5
    x, y = bool(symmetry & 1), bool(symmetry & 2)
    transform = np.array([[1 - 2 * x, 0, x + across], [0, 1 - 2 * y, y + down], [0, 0, 1]])
    transform = transform[:, [1, 0, 2]] if symmetry & 4 else transform
    return Match(transform, 0) if _look_alike(first, second, transform) else None
