from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from pyproj import Geod

import geomoat
from geomoat.ingest.cameras import ground_seen
from geomoat.ingest.photo_tags import read_cameras

pytestmark = pytest.mark.usefixtures("short_searches")

GEOD = Geod(ellps="WGS84")
HOME = (-70.5, -33.5)
# A 3:2 sensor behind an 18 mm lens: from 100 m, it sees 200 m from side to side and 133 m from top to bottom.
LENS = {Base.FocalLengthIn35mmFilm: 18, Base.ExifImageWidth: 6000, Base.ExifImageHeight: 4000}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dji(height=100, yaw=0, pitch=-90, roll=0):
    angles = {"Yaw": yaw, "Pitch": pitch, "Roll": roll}
    stated = (f'drone-dji:Gimbal{axis}Degree="{angle:+}"' for axis, angle in angles.items() if angle is not None)
    return f'<rdf:Description drone-dji:RelativeAltitude="{height:+}" {" ".join(stated)}/>'


def elements(prefix, **values):
    return "".join(f"<{prefix}:{name}>{value}</{prefix}:{name}>" for name, value in values.items())


def photo(name, xmp="", east=0, *, at=HOME, lens=LENS, size=(60, 40), orientation=1):
    """A JPEG of noise, taken some metres east of a place."""
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    exif[IFD.Exif] = dict(lens)
    if at:
        lon, lat, _ = GEOD.fwd(*at, 90, east) if east else (*at, 0)
        exif[IFD.GPSInfo] = {
            GPS.GPSLatitudeRef: "NS"[lat < 0],
            GPS.GPSLatitude: (int(abs(lat)), 0, abs(lat) % 1 * 3600),
            GPS.GPSLongitudeRef: "EW"[lon < 0],
            GPS.GPSLongitude: (int(abs(lon)), abs(lon) % 1 * 60, 0),
        }
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(list(name.encode())).integers(0, 256, size[::-1], np.uint8)
    Image.fromarray(noise).save(name, exif=exif, xmp=xmp.encode())
    return name


def seen(xmp, at=HOME, **options):
    """A photo's footprint, in metres east and north of its camera."""
    (shape,) = ground_seen(read_cameras([photo("one.jpg", xmp, at=at, **options)])).geometries()

    def in_metres(points):
        bearing, _, distance = GEOD.inv(*np.broadcast_to(at, points.shape).T, *points.T)
        return np.column_stack([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]) * distance[:, None]

    return shapely.transform(shape, in_metres)


def has_margin(footprint, view):
    return footprint.contains(view.buffer(2.5)) and view.buffer(3.5).contains(footprint)


def flight(count=30, step=150, xmp=None, folder="photos"):
    """Photos in a line, each at its place in the list. Their names and pixels say nothing of the order."""
    names = [f"{folder}/{np.random.default_rng(k).bytes(6).hex()}.jpg" for k in range(count)]
    return [photo(name, dji() if xmp is None else xmp, step * k) for k, name in enumerate(names)]


def notes(result):
    return {note.code: note for note in result.outcome.notes + result.outcome.catalog.notes}


def splits_along(result, files):
    found = {Path(row["id"]).stem: row["split"] for row in result.manifest.to_pylist()}
    return [found[Path(file).stem] for file in files]


def least_steps_between_splits(splits):
    kept = [(k, split) for k, split in enumerate(splits) if split != "dropped"]
    return min(j - i for i, one in kept for j, other in kept if j > i and one != other)


@pytest.mark.parametrize(
    "xmp",
    [
        dji(yaw=90),
        dji(yaw=-90, roll=180),
        elements("drone", RelativeAltitude=100, GimbalYawDegree=90, GimbalPitchDegree=-90, GimbalRollDegree=0),
        elements("drone-parrot", CameraYawDegree=90, CameraPitchDegree=-90, CameraRollDegree=0)
        + elements("Camera", AboveGroundAltitude="204800/2048"),
        elements("Camera", AboveGroundAltitude=100, Yaw=90, Pitch=0, Roll=0),
        elements("sensefly", Height=100, Heading=90, PitchAngle=0, RollAngle=0),
    ],
)
def test_every_makers_tags_give_the_same_view(xmp):
    assert has_margin(seen(xmp), shapely.box(-200 / 3, -100, 200 / 3, 100))


def test_a_resized_photo_keeps_its_sensors_view():
    lens = {**LENS, Base.FocalLengthIn35mmFilm: 0, Base.FocalLength: 3}
    lens |= {Base.FocalPlaneXResolution: 10_000, Base.FocalPlaneResolutionUnit: 3}
    assert has_margin(seen(dji(), lens=lens, size=(32, 32)), shapely.box(-100, -200 / 3, 100, 200 / 3))


@pytest.mark.parametrize("options", [{"orientation": 6}, {"size": (40, 60)}])
def test_a_turned_photo_may_lie_either_way(options):
    assert has_margin(seen(dji(), **options), shapely.box(-100, -100, 100, 100))


def test_without_a_heading_the_footprint_is_a_disc():
    assert has_margin(seen(dji(yaw=None)), shapely.Point(0, 0).buffer(np.hypot(100, 200 / 3)))


@pytest.mark.parametrize("at", [(179.9999, 10), (20, 89.9999)])
def test_the_antimeridian_and_the_pole(at):
    footprints = ground_seen(read_cameras([photo("one.jpg", dji(), at=at)]))
    assert 120 < footprints.reach[0] < 150


@pytest.mark.parametrize(
    "xmp",
    [
        dji(yaw=90, pitch=-60),
        elements("Camera", AboveGroundAltitude=100, Yaw=90, Pitch=30, Roll=0),
        elements("Camera", AboveGroundAltitude=100, Yaw=180, Pitch=0, Roll=30),  # the right wing dips: it looks left
    ],
)
def test_a_tilted_camera_sees_the_ground_that_it_looks_at(xmp):
    footprint = seen(xmp, lens={**LENS, Base.FocalLengthIn35mmFilm: 100})
    assert footprint.contains(shapely.box(45, -10, 70, 10))
    assert footprint.bounds[0] > 20


@pytest.mark.parametrize(
    ("xmp", "lens"),
    [
        (dji(pitch=-30), LENS),
        (dji(pitch=0), LENS),
        (dji(height=-20), LENS),
        (dji(height=0), LENS),
        (elements("Camera", Yaw=0, Pitch=0, Roll=0), LENS),
        (elements("Camera", AboveGroundAltitude="1/0"), LENS),
        (elements("Camera", AboveGroundAltitude="1e30"), LENS),
        (dji(), {}),
    ],
)
def test_a_view_that_cannot_be_told_is_a_point(xmp, lens):
    footprint = seen(xmp, lens=lens)
    assert footprint.geom_type == "Point"
    assert footprint.distance(shapely.Point(0, 0)) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_folder_without_labels_keeps_overlap_apart(seed):
    files = flight()
    result = geomoat.split("photos", seed=seed)
    assert least_steps_between_splits(splits_along(result, files)) == 2
    assert {"cameras", "overlap_only"} <= notes(result).keys()


def test_labels_give_the_automatic_buffer():
    files = flight(120, 300, folder="data/images")
    Path("data/labels").mkdir()
    for k, file in enumerate(files):
        Path("data/labels", Path(file).stem + ".txt").write_text("0 .5 .5 .1 .1\n" * round(11 + 10 * np.sin(k / 2)))
    assert least_steps_between_splits(splits_along(geomoat.split("data"), files)) > 1


def test_the_audit_finds_photos_that_overlap():
    photo("data/train/a.jpg", dji())
    photo("data/test/b.jpg", dji(), 150)
    assert geomoat.audit("data").outcome.exit_status == 1


@pytest.mark.parametrize("flag", ["independent", "no_locations"])
def test_cameras_can_be_turned_off(flag):
    files = flight()
    assert "dropped" not in splits_along(geomoat.split("photos", **{flag: True}), files)


@pytest.mark.parametrize("at", [None, (0, 0)])
def test_one_photo_without_a_position_leaves_it_to_the_pixels(at):
    flight()
    photo("photos/lost.jpg", dji(), at=at)
    result = geomoat.split("photos")
    assert result.outcome.catalog.footprints is None
    assert "lost" in notes(result)["cameras_unused"].cause


def test_crops_with_their_parents_tags_leave_it_to_the_pixels():
    flight(step=0)
    assert "crops" in notes(geomoat.split("photos"))["cameras_unused"].cause


def test_photos_from_the_ground_are_located_only_for_a_distance():
    files = flight(step=10, xmp="")
    result = geomoat.split("photos")
    assert "dropped" not in splits_along(result, files)
    assert "cameras_unused" in notes(result)
    assert least_steps_between_splits(splits_along(geomoat.split("photos", buffer="25m"), files)) == 3


@pytest.mark.parametrize("below", [4, 256])  # small bytes make empty tags, and tags of other types
def test_damaged_tags_never_raise(below):
    whole, rng = np.fromfile(photo("one.jpg", dji()), np.uint8), np.random.default_rng(0)
    for k in range(300):
        damaged = whole.copy()
        damaged[rng.integers(20, 450, 3)] = rng.integers(0, below, 3)
        damaged.tofile(f"{k}.jpg")
    cameras = list(filter(None, read_cameras([f"{k}.jpg" for k in range(300)])))
    assert 0 < len(ground_seen(cameras)) < 300


def test_pixels_are_compared_too_as_the_ground_may_lie_below_the_take_off_point():
    flight()
    catalog = geomoat.split("photos").outcome.catalog
    assert catalog.by_cameras
    assert "pixels" in [scenes.basis for scenes in catalog.scenes]
