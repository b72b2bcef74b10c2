"""Leaking images are shown side by side, with the part that they share."""

from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import numpy as np
import pyarrow as pa
from PIL import Image
from support.made_outcomes import outcome_of, report_of

from geomoat.model.catalog import ImagePairs, Scenes
from geomoat.report.image_pairs import MOST_PAIRS, leaking_pairs

SPLITS = ("train", "test")
TOP_RIGHT_QUARTER = np.array([[2.0, 0, -1], [0, 2, 0], [0, 0, 1]])


def png(pixels):
    Image.fromarray(pixels.astype(np.uint8)).save(file := BytesIO(), "PNG")
    return file.getvalue()


def leaky(images):
    """An audit in which each odd item is a test image cut from the train image before it."""
    ids = [f"<i>{item:03}" for item in range(len(images))]
    outcome = outcome_of(None, np.arange(len(ids)) % 2, SPLITS, items=len(ids), ids=ids)
    items = np.arange(len(ids)).reshape(-1, 2)
    inliers = 7 + np.arange(len(items))
    pairs = ImagePairs(items, items, np.tile(TOP_RIGHT_QUARTER, (len(items), 1, 1)), inliers, images.__getitem__)
    rows = [
        {"id": ids[pair[own]], "split": SPLITS[own], "counterpart": ids[pair[1 - own]]}
        | {"counterpart_split": SPLITS[1 - own], "leak": "overlap"}
        for own in (0, 1)
        for pair in items
    ]
    catalog = replace(outcome.catalog, scenes=(Scenes(None, "pixels", "", pairs),))
    return replace(outcome, catalog=catalog, tables={"leaks": pa.Table.from_pylist(rows)})


def test_each_picture_has_its_own_name_pixels_and_outline():
    (pair,) = leaking_pairs(leaky([png(np.zeros((40, 60))), png(np.zeros((20, 30)))]))
    assert [(each.id, each.split) for each in pair.pictures] == [("<i>001", "test"), ("<i>000", "train")]
    sizes = [Image.open(BytesIO(b64decode(each.url.partition(",")[2]))).size for each in pair.pictures]
    assert sizes == [(30, 20), (60, 40)]
    test, train = (each.outline for each in pair.pictures)
    assert set(map(tuple, test)) == {(0, 0), (0, 1), (1, 0), (1, 1)}
    np.testing.assert_allclose(train, test / 2 + [0.5, 0])


def test_many_pairs_of_noise_are_sampled_into_a_small_page(tmp_path):
    outcome = leaky([png(np.random.default_rng(0).integers(2, size=(320, 320, 3)) * 255)] * 200)
    counts = [int(pair.evidence.split()[0]) for pair in leaking_pairs(outcome)]
    assert (len(counts), counts[0], counts[-1]) == (MOST_PAIRS, 106, 7) and counts == sorted(set(counts))[::-1]
    page = report_of(outcome, tmp_path).read_text("utf-8")
    assert page.count("<img ") == 2 * MOST_PAIRS and len(page) < 5e6 and "<i>0" not in page


def test_an_image_that_has_gone_is_said_to_be(tmp_path):
    page = report_of(leaky([png(np.zeros((9, 9))), str(tmp_path / "gone.png")]), tmp_path).read_text("utf-8")
    assert page.count("<img ") == 1 and "can no longer be read" in page


def test_leaks_without_a_direct_match_have_no_pictures():
    outcome = leaky([b"", b""])
    assert not list(leaking_pairs(replace(outcome, tables={"leaks": outcome.tables["leaks"][:0]})))
