"""Splits and audits of images that have nothing but their pixels to tell where they are."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.aerial import SIDE, flight, ground, saved_nameless

import geomoat

pytestmark = pytest.mark.usefixtures("short_searches")

FRAMES, STEP = 80, 40


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("flight")


@pytest.fixture(scope="module")
def names(folder):
    """In the order of one long flight."""
    return saved_nameless(flight(0, FRAMES, STEP), folder / "images")


def splits_along(result, names):
    manifest = result.manifest.to_pandas()
    return manifest.set_index(manifest["id"].map(lambda name: Path(name).name))["split"][names].to_numpy()


def assert_apart(splits):
    for steps in range(1, int(0.75 * SIDE / STEP) + 1):
        here, there = splits[:-steps], splits[steps:]
        assert ((here == there) | (here == "dropped") | (there == "dropped")).all()
    assert np.count_nonzero(splits == "dropped") <= 9 and {"train", "val", "test"} <= set(splits)


@pytest.mark.slow
def test_a_long_flight_is_cut_with_a_few_drops(folder, names):
    result = geomoat.split(folder / "images", effort=0.2)
    assert_apart(splits_along(result, names))
    assert list(result.figures["drop_reasons"]) == ["same_scene"]
    assert geomoat.audit(folder / "images", manifest=result.manifest).figures["offending"] == 0


def test_independent_items_are_not_compared_and_the_audit_finds_what_that_cost(folder, names):
    result = geomoat.split(folder / "images", independent=True)
    assert result.figures["sizes"] == {"train": 64, "val": 8, "test": 8}
    audited = geomoat.audit(folder / "images", manifest=result.manifest)
    assert audited.figures["leaking_by_kind"] == {"val": {"same_scene": 8}, "test": {"same_scene": 8}}


def test_the_images_that_a_table_names_are_found_beside_it_in_any_row_order(folder, names):
    found = []
    for order in (names, names[::-1]):
        pd.DataFrame({"filename": order}).to_csv(folder / "list.csv", index=False)
        found.append(splits_along(geomoat.split(folder / "list.csv", effort=0.2), names))
    assert_apart(found[0])
    assert (found[0] == found[1]).all()
    elsewhere = geomoat.split(pd.DataFrame({"filename": names}), images=folder / "images", effort=0.2)
    assert (splits_along(elsewhere, names) == found[0]).all()


@pytest.mark.parametrize("in_memory", [False, True])
@pytest.mark.slow
def test_images_inside_a_table_are_compared_but_not_its_masks(folder, names, tmp_path, in_memory):
    images = [{"bytes": (folder / "images" / name).read_bytes(), "path": name} for name in names]
    table = pa.table({"id": names, "image": images, "mask": images[:1] * FRAMES})
    pq.write_table(table[:50], tmp_path / "a.parquet", row_group_size=7)
    pq.write_table(table[50:], tmp_path / "b.parquet", row_group_size=7)
    result = geomoat.split(table if in_memory else tmp_path, effort=0.2)
    assert_apart(splits_along(result, names))
    pairs, ids = result.outcome.catalog.scenes[0].pairs, result.outcome.catalog.ids
    for item, image in zip(pairs.items.ravel()[::9], pairs.images.ravel()[::9], strict=True):
        assert pairs.load(image) == (folder / "images" / str(ids[item])).read_bytes()


def test_footprints_are_trusted_unless_the_pixels_are_asked_for(folder, names):
    far_apart = pd.DataFrame({"filename": names, "lon": np.arange(FRAMES) / 10, "lat": 50})
    far_apart.to_csv(folder / "located.csv", index=False)
    options = {"buffer": 0, "effort": 0.2, "size": "50m"}
    assert geomoat.split(folder / "located.csv", **options).figures["dropped"] == 0
    assert_apart(splits_along(geomoat.split(folder / "located.csv", match_images=True, **options), names))
    assert_apart(splits_along(geomoat.split(folder / "located.csv", buffer=0, effort=0.2), names))  # mere points


def test_an_image_that_cannot_be_decoded_is_named(cli, tmp_path):
    first, *_ = saved_nameless(list(map(ground, range(12))), tmp_path / "images")
    (tmp_path / "images" / first).write_bytes((tmp_path / "images" / first).read_bytes()[:500])
    run = cli("split", "images", "--no-report")
    assert run.status == 0 and f"cannot be decoded: {first!r}." in run.out.splitlines()[0]


@pytest.mark.slow
@pytest.mark.parametrize(("missing", "extra"), [("cv2", "'.[images]'"), ("faiss", "'.[images-without-opencv]'")])
def test_without_the_extra_the_run_stops_with_the_install_command(folder, names, tmp_path, missing, extra):
    program = f"import sys; sys.modules[{missing!r}] = None; from geomoat.cli import launch; launch()"
    command = [sys.executable, "-c", program, "split", folder / "images", "-o", tmp_path / "out"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, f"pip install {extra}" in run.stderr) == (2, True)
