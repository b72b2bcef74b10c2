"""What a photo's EXIF and XMP say about the camera that took it."""

import re
import warnings
from collections.abc import Mapping, Sequence
from math import hypot, isfinite, nan
from typing import Any, NamedTuple

from geomoat.compute.workers import on_threads
from geomoat.model.diagnostics import working

HEIGHTS = ("camera:abovegroundaltitude", "drone-dji:relativealtitude", "drone:relativealtitude", "sensefly:height")
"""In metres. Whatever the name, it is as a rule measured from the take-off point."""
GIMBALS = ("drone-dji:gimbal{}degree", "drone:gimbal{}degree", "drone-parrot:camera{}degree")
"""DJI, Autel and Parrot. A pitch of -90 looks straight down."""
MOUNTS = (
    ("camera:yaw", "camera:pitch", "camera:roll"),
    ("sensefly:heading", "sensefly:pitchangle", "sensefly:rollangle"),
)
"""Pix4D's tags, which many makers write, and early senseFly. A pitch of 0 looks straight down."""
DRONE_MAKERS = re.compile("dji|autel|parrot|sensefly|skydio|yuneec|wingtra|micasense", re.IGNORECASE)
FILM_DIAGONAL = hypot(36, 24)
MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
"""In each of EXIF's units of resolution."""
_PROPERTY = re.compile(r"""[<\s]([\w-]+:\w+)(?:\s*=\s*["']|>)\s*([-+]?\d[\d.eE+-]*)(?:/(\d+))?\s*["'<]""")
_FILES_PER_BATCH = 64


class Camera(NamedTuple):
    """One exposure, in degrees and metres. What the tags leave out is NaN."""

    lon: float
    lat: float
    height: float
    half_width: float
    """The tangent of half the angle of view, from side to side."""
    half_length: float
    yaw: float
    pitch: float
    roll: float
    has_gimbal: bool
    is_airborne: bool


def read_cameras(files: Sequence[str]) -> list[Camera | None]:
    """Each photo's camera, or None if it states no position. Only headers are read."""
    from PIL import Image

    working(f"Reading the tags of {len(files):,} photos")

    def read_one(file: str) -> Camera | None:
        try:
            with Image.open(file, formats=("JPEG", "TIFF")) as photo:
                return _camera(photo)
        except Exception:  # on damaged tags, Pillow raises whatever its parser runs into
            return None  # if the image is damaged too, the comparison of pixels names it

    def read_batch(start: int) -> list[Camera | None]:
        return [read_one(file) for file in files[start : start + _FILES_PER_BATCH]]

    with warnings.catch_warnings(action="ignore"):  # of odd tags and large images
        return [each for batch in on_threads(read_batch, range(0, len(files), _FILES_PER_BATCH)) for each in batch]


def _camera(photo: Any) -> Camera | None:
    from PIL.ExifTags import GPSTAGS, IFD, TAGS

    exif = photo.getexif()
    tags = {TAGS.get(code, ""): value for code, value in (*exif.items(), *exif.get_ifd(IFD.Exif).items())}
    tags |= {GPSTAGS.get(code, ""): value for code, value in exif.get_ifd(IFD.GPSInfo).items()}
    lon, lat = _degrees(tags, "GPSLongitude", "EW"), _degrees(tags, "GPSLatitude", "NS")
    if not (abs(lon) <= 180 and abs(lat) <= 90) or lon == lat == 0 or tags.get("GPSStatus") == "V":  # no fix
        return None
    xmp = _numbers(photo.info.get("xmp", b""))
    height = next((xmp[name] for name in HEIGHTS if name in xmp), nan)
    gimbals = [tuple(name.format(axis) for axis in ("yaw", "pitch", "roll")) for name in GIMBALS]
    angles = next((names for names in (*gimbals, *MOUNTS) if names[1] in xmp), MOUNTS[0])
    yaw, pitch, roll = (xmp.get(name, nan) for name in angles)
    is_airborne = isfinite(height) or isfinite(pitch) or bool(DRONE_MAKERS.search(str(tags.get("Make"))))
    return Camera(lon, lat, height, *_view(tags, photo.size), yaw, pitch, roll, angles in gimbals, is_airborne)


def _degrees(tags: Mapping[str, Any], name: str, hemispheres: str) -> float:
    parts = tags.get(name, nan)
    size = sum(float(part) / 60**k for k, part in enumerate(parts if isinstance(parts, tuple) else [parts]))
    sign = {hemispheres[0]: 1, hemispheres[1]: -1}.get(str(tags.get(name + "Ref"))[:1].upper(), nan)
    return sign * abs(size)


def _numbers(xmp: bytes | str) -> dict[str, float]:
    """The numeric properties, by their names in lower case. They may be attributes or elements, and fractions."""
    found = _PROPERTY.findall(xmp if isinstance(xmp, str) else xmp.decode(errors="replace"))
    return {name.lower(): _number(value) / (_number(divisor or 1) or nan) for name, value, divisor in found}


def _number(value: Any) -> float:
    try:
        return float(value) if isfinite(float(value)) else nan
    except (TypeError, ValueError):
        return nan


def _view(tags: Mapping[str, Any], size: tuple[int, int]) -> tuple[float, float]:
    """The tangents of half the angles of view. EXIF keeps the sensor's size when a photo is resized or cropped."""

    def positive(name: str) -> float:
        return value if (value := _number(tags.get(name))) > 0 else nan

    stated = positive("ExifImageWidth"), positive("ExifImageHeight")
    width, length = stated if isfinite(sum(stated)) else size
    per_pixel = FILM_DIAGONAL / hypot(width, length) / positive("FocalLengthIn35mmFilm")
    if not isfinite(per_pixel):
        unit = MILLIMETRES.get(tags.get("FocalPlaneResolutionUnit", 2), nan)
        per_pixel = unit / positive("FocalPlaneXResolution") / positive("FocalLength")
    # Either the camera was turned or only the picture was, so the long side may lie either way.
    if length >= width or size[1] > size[0] or tags.get("Orientation") in (5, 6, 7, 8):
        width = length = max(width, length)
    return width * per_pixel / 2, length * per_pixel / 2
