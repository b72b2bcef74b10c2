"""Footprints of drone photos, from where each camera was and where it looked.

Tags give the height above the take-off point, and the ground may lie far below that. So these footprints are added to
what names and pixels show, and never take their place.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from geomoat.geometry import Footprints, earth
from geomoat.ingest.photo_tags import Camera, read_cameras
from geomoat.io.tree import TIFF_SUFFIXES, suffix_of
from geomoat.model.arrays import Floats
from geomoat.model.diagnostics import Diagnostic, counted, listing, option
from geomoat.model.stages import ReadOptions

MARGIN = 3.0
"""Metres: the usual error of a position without RTK. Errors of height and attitude are left to the pixels to find,
since margins for them all would claim far more overlaps than there are."""

LOWEST = 2.0
"""Below this height, the drone has not taken off, or flies over ground that is lower than where it did."""
HIGHEST = 10_000.0
MOST_OBLIQUE = 80.0
"""Beyond this angle from straight down, a small error moves the far edge of a view almost without limit."""
MOST_REPEATED = 0.1
"""The share of the photos that may repeat another's tags. More are taken to be crops."""
_SUFFIXES = ("jpg", "jpeg", *TIFF_SUFFIXES)
_FILES_SAMPLED = 100
_POINTS_PER_CORNER = 12


class CameraFootprints(NamedTuple):
    footprints: Footprints | None = None
    notes: tuple[Diagnostic, ...] = ()


def camera_footprints(ids: pa.Array, image_files: pa.Array | None, options: ReadOptions) -> CameraFootprints:
    """The items' footprints from their photos' tags, if every photo states its position.

    Crops and photos from the ground are located only if the run needs positions, as to keep a buffer that was given.
    """
    if image_files is None or not options.needs.locations or options.independent or options.no_locations:
        return CameraFootprints()
    files = image_files.to_pylist()
    photos = [file for file in files if file and suffix_of(file) in _SUFFIXES]
    if not photos or not any(read_cameras(photos[:: len(photos) // _FILES_SAMPLED + 1])):
        return CameraFootprints()
    by_file = dict(zip(photos, read_cameras(photos), strict=True))
    cameras = [camera for file in files if (camera := by_file.get(file))]
    if missing := [item for item, file in enumerate(files) if not by_file.get(file)]:
        names = listing(ids.take(missing), 3)
        return _unlocated(f"they are missing from {len(missing):,} of the {len(files):,} images ({names})")
    if not options.needs.positions:
        remedy = f"A distance, such as {option('buffer', '100m')}, keeps the cameras apart too."
        if sum(camera.is_airborne for camera in cameras) * 2 < len(cameras):
            return _unlocated("nothing shows that the photos were taken from the air", remedy)
        if len(np.unique(np.nan_to_num(cameras), axis=0)) < (1 - MOST_REPEATED) * len(cameras):
            return _unlocated("many images repeat another's tags, as crops of one photo do", remedy)
    footprints = ground_seen(cameras)
    points = int((footprints.bounds[:, 1] == footprints.bounds[:, 3]).sum())
    template = "The camera's tags give a footprint, with a margin for error, to {photos}."
    if points:
        template += (
            " They give only a position to {points:,}, for lack of a height or a focal length, or as the horizon shows."
        )
    count = len(cameras) - points
    return CameraFootprints(
        footprints, (Diagnostic("cameras", template, count=count, photos=counted(count, "photo"), points=points),)
    )


def _unlocated(reason: str, *remedies: str) -> CameraFootprints:
    template = "The cameras' positions are not used, as {reason}. The pixels decide what is kept apart."
    return CameraFootprints(notes=(Diagnostic("cameras_unused", template, *remedies, reason=reason),))


def ground_seen(cameras: Sequence[Camera]) -> Footprints:
    """The ground that each camera may have seen, or its position alone where that cannot be told."""
    import shapely
    from pyproj import Geod

    lon, lat, height, half_width, half_length, yaw, pitch, roll, has_gimbal, _ = np.array(cameras, float).T
    corners = _corners(half_width, half_length, np.nan_to_num(np.column_stack([yaw, pitch, roll])), has_gimbal)
    border = ((corners * height[:, None])[..., None] + MARGIN * _circle(_POINTS_PER_CORNER)).reshape(len(corners), -1)
    disc = np.abs(border).max(axis=1, keepdims=True) * _circle(border.shape[1])
    border = np.where(np.isnan(yaw)[:, None], disc, border)
    border[~(np.isfinite(border).all(axis=1) & (height >= LOWEST) & (height <= HIGHEST))] = 0
    shapes = shapely.convex_hull(shapely.linestrings(border.real, border.imag))
    metres, owners = shapely.get_coordinates(shapes, return_index=True)
    placed = Geod(ellps="WGS84").fwd(lon[owners], lat[owners], np.degrees(np.arctan2(*metres.T)), np.hypot(*metres.T))
    return Footprints.from_geometries(shapely.set_coordinates(shapes, np.column_stack(placed[:2])), earth.LON_LAT)


def _corners(half_width: Floats, half_length: Floats, yaw_pitch_roll: Floats, has_gimbal: Floats) -> Any:
    """Cameras by corners: where each meets the ground from a height of 1, as east + i north. NaN near the horizon."""
    from scipy.spatial.transform import Rotation

    up, right = half_length[:, None] * [1, 1, -1, -1], half_width[:, None] * [1, -1, -1, 1]
    # An aircraft's axes point forward, right and down. At a pitch of 0, a gimbal looks forward, and any other down.
    ahead = np.ones_like(up)
    rays = np.where(has_gimbal[:, None], [ahead, right, -up], [up, right, ahead])
    attitudes = Rotation.from_euler("ZYX", yaw_pitch_roll, degrees=True).as_matrix()
    north, east, down = np.einsum("cij,jck->ick", attitudes, rays)
    meets_ground = down > np.hypot(north, east) / np.tan(np.radians(MOST_OBLIQUE))
    return (east + 1j * north) * (1 / np.where(meets_ground, down, np.nan))


def _circle(points: int) -> Any:
    return np.exp(2j * np.pi * np.arange(points) / points)
