"""What the page holds of very many items."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from support.made_outcomes import outcome_of, report_of

from geomoat.geometry import Footprints
from geomoat.report import items, marks


def leaky(count, ids=None):
    """Points in train, val and test by turns. Each of the last two leaks against the first."""
    x, y = np.random.default_rng(0).uniform(-60, 60, (2, count))
    outcome = outcome_of(Footprints.from_points(x, y, None), np.arange(count) % 3, ids=ids)
    leaking, ids = np.r_[1:count:3, 2:count:3], outcome.catalog.ids
    leaks = {
        "id": ids.take(leaking),
        "split": pa.array(["train", "val", "test"]).take(leaking % 3),
        "leak": pa.repeat("overlap", len(leaking)),
        "counterpart": ids.take(leaking - leaking % 3),
        "counterpart_split": pa.repeat("train", len(leaking)),
    }
    return replace(outcome, tables={"leaks": pa.table(leaks)})


@pytest.mark.parametrize("count", [items.MOST_LISTED, marks.MOST_SQUARES, 1_000_000])
def test_the_page_stays_small_however_many_items_leak(tmp_path, count):
    assert report_of(leaky(count), tmp_path).stat().st_size < 4_000_000


def test_a_sample_of_the_leaks_is_of_every_held_out_split_and_fits_however_long_the_ids():
    listing = items.Listing(leaky(3000, [f"{number:01000}" for number in range(3000)]))
    assert not listing.is_complete
    assert listing.leaks["split"].to_pylist()[:4] == ["val", "test", "val", "test"]
    ids = listing.as_json()["ids"]
    assert set(ids) == {*listing.leaks["id"].to_pylist(), *listing.leaks["counterpart"].to_pylist()}
    assert items.MOST_ID_CHARACTERS / 3 < len("".join(ids)) <= items.MOST_ID_CHARACTERS
