"""Columns that no option names, but that tell of places."""

import numpy as np
import pytest
from support.table_builders import read

import geomoat
from geomoat.model.errors import UnclearInputError

pytestmark = pytest.mark.usefixtures("short_searches")

COUNT = 240
NUMBERS = np.arange(COUNT)


def table(**columns):
    rng = np.random.default_rng(0)
    files = [f"{rng.bytes(6).hex()}.jpg" for _ in NUMBERS]
    return {"filename": sorted(files), "class": rng.choice(["oak", "fir"], COUNT), **columns}


def conflicts(given, **options):
    (scenes,) = read(given, **options).scenes
    return (scenes.keys @ scenes.keys.T).toarray()


@pytest.mark.parametrize("name", ["location", "Site", "video_id", "flightName", "sequence", "scene"])
def test_many_places_are_held_out_whole(name):
    given = table(**{name: NUMBERS % 20})
    assert np.array_equal(conflicts(given), NUMBERS[:, None] % 20 == NUMBERS % 20)
    for options in ({"independent": True}, {"balance": name}, {"group": name}):
        assert not read(given, **options).scenes


def test_rows_with_columns_and_frames_are_cut():
    row, column = np.divmod(NUMBERS, 16)
    near = (abs(row[:, None] - row) <= 1) & (abs(column[:, None] - column) <= 1)
    assert np.array_equal(conflicts(table(row=row, col=column)), near)
    video, frame = np.divmod(NUMBERS, 120)
    near = (video[:, None] == video) & (abs(frame[:, None] - frame) <= 10)
    assert np.array_equal(conflicts(table(video=video, frame=frame)), near)


@pytest.mark.parametrize(("sites", "options"), [(2, {}), (3, {}), (7, {}), (3, {"folds": 5})])
def test_few_places_stop_the_run_with_options_that_work(sites, options):
    given = table(site=NUMBERS % sites)
    with pytest.raises(UnclearInputError) as refusal:
        geomoat.split(given, **options)
    assert refusal.value.choices[0]["group"] == "site"
    for choice in refusal.value.choices:
        geomoat.split(given, effort=0.1, **options | choice)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("y", "x", "origin", "spread"),
    [
        ("纬度", "经度", (30, 114), 0.1),
        ("szerokość", "długość", (52, 19), 0.1),
        ("Hochwert", "Rechtswert", (5_400_000, 3_500_000), 5000),
        ("pohjoinen", "itä", (6_700_000, 380_000), 5000),
    ],
)
def test_coordinates_in_any_language_stop_the_run_with_options_that_work(y, x, origin, spread):
    north, east = np.random.default_rng(0).uniform(0, spread, (2, COUNT)) + np.array(origin)[:, None]
    given = table(**{y: north, x: east})
    with pytest.raises(UnclearInputError) as refusal:
        read(given)
    assert refusal.value.choices[0]["xy"] == f"{x},{y}"
    for choice in refusal.value.choices:
        geomoat.split(given, effort=0.1, **choice)
    assert read(given, independent=True).footprints is None


def test_an_audit_of_two_sites_is_offered_options_that_work():
    given = table(site=NUMBERS % 2, split=np.resize(["train", "val", "test"], COUNT))
    with pytest.raises(UnclearInputError) as refusal:
        geomoat.audit(given)
    assert [geomoat.audit(given, **choice).outcome.exit_status for choice in refusal.value.choices] == [1, 0]


def test_measurements_are_no_coordinates():
    rng = np.random.default_rng(0)
    assert not read(
        table(height=rng.normal(20, 3, COUNT), width=rng.normal(30, 4, COUNT), ndvi=rng.random(COUNT))
    ).scenes
