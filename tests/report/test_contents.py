import html
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from support.made_outcomes import outcome_of, report_of

import geomoat
from geomoat.city import generate_city
from geomoat.model.diagnostics import Diagnostic
from geomoat.report.balance import balance_table
from geomoat.report.tables import FIRST_ROWS

CITY = generate_city(900)


def sections(result_or_outcome, folder):
    """The report's sections as text, by id and in order."""
    if isinstance(result_or_outcome, geomoat.Result):
        result_or_outcome.write(folder, overwrite=True)
    else:
        report_of(result_or_outcome, folder)
    found = re.findall(r'<section id="([\w-]+)".*?>(.*?)</section>', (folder / "report.html").read_text("utf-8"), re.S)
    return {
        name: " ".join(html.unescape(re.sub("<.*?>", " ", re.sub("</?code>", "", body))).split())
        for name, body in found
    }


@pytest.mark.slow
def test_a_split_is_told_in_order_with_its_own_figures(tmp_path):
    result = geomoat.split(generate_city(3000), counts="n_*", effort=0.05, max_drop="6%")
    page, figures = sections(result, tmp_path), result.figures
    assert list(page) == [
        "verdict",
        "where",
        "items",
        "balance",
        "distances",
        "variogram",
        "dropped",
        "settings",
        "methods",
    ]
    assert result.outcome.verdict_text in page["verdict"]
    assert all(f"{name} ({size:,})" in page["methods"] for name, size in figures["sizes"].items())
    assert f"We left out {figures['dropped']:,} items" in page["methods"]
    assert f"{figures['correlation_at_gap']:.0%} of the spatial correlation remains" in page["methods"]


def test_without_locations_there_is_no_map_and_no_claim_of_separation(tmp_path):
    page = sections(geomoat.split(CITY, counts="n_*", no_locations=True, effort=0.05), tmp_path)
    assert "where" not in page
    assert "separation was not checked" in page["methods"]
    assert "Leaflet" not in (tmp_path / "report.html").read_text("utf-8")


def test_folds_show_what_each_trains_on(tmp_path):
    result = geomoat.split(CITY, counts="n_*", folds=3, buffer="60m", effort=0.05)
    page = sections(result, tmp_path)
    tested, trained = (len(result.indices[f"fold_2_{side}"]) for side in ("test", "train"))
    assert f"fold_2 {tested} {trained} {len(CITY) - tested - trained} " in page["dropped"]
    assert "3 folds" in page["methods"]
    assert "fold_1 and fold_2" not in page["distances"]


def test_a_target_area_has_both_curves_and_its_w(tmp_path):
    points = pa.table({"lon": CITY["bbox_west"], "lat": CITY["bbox_south"]})
    page = sections(geomoat.split(points[::5], id="none", folds=2, target_area=points, effort=0.05), tmp_path)
    assert "target area to data" in page["distances"]
    assert "Wasserstein" in page["methods"]


@pytest.mark.parametrize("repair", [False, True])
def test_an_audit_shows_the_leaks_that_it_counts(tmp_path, repair):
    tiles = CITY.append_column("split", pa.array(np.where(np.arange(len(CITY)) < 200, "test", "train")))
    result = geomoat.audit(tiles, counts="n_*", split_column="split", repair=repair)
    page, leaking = sections(result, tmp_path), result.figures["leaking"]["test"]
    assert f"{leaking} of the 200 items of test leaked" in page["methods"]
    assert ("Leaking items, before the repair" in page["items"]) == repair
    assert (f"held out and leaking ({leaking})" in page["where"]) != repair
    assert ("We repaired" in page["methods"]) == ("least distance" in page["methods"]) == repair


def test_the_methods_name_the_variogram_that_set_the_range(tmp_path):
    result = geomoat.estimate_range(generate_city(1500, 2), counts="n_*")
    found, show = result.outcome.range, result.outcome.catalog.footprints.show
    source = f"class {found.leader.name!r}, which alone gave {show(found.leader.fitted_range)}"
    assert source in sections(result, tmp_path)["methods"]


def test_a_range_has_its_variogram_and_the_cost_of_buffers(tmp_path):
    result = geomoat.estimate_range(CITY, counts="n_*")
    page = sections(result, tmp_path)
    assert list(page) == ["verdict", "where", "variogram", "buffers", "settings", "methods"]
    assert f"was {result.figures['range_m']:.0f} m" in page["methods"]


def test_a_withheld_set_is_shown_beside_its_catalogue(tmp_path):
    result = geomoat.withhold(CITY[::37], balance="n_house", effort=0.05)
    page = sections(result, tmp_path)
    assert "n_house all withheld" in page["histograms"]
    assert f"was {result.figures['mismatch']:.3g}" in page["methods"]


@pytest.mark.parametrize(("splits", "rows"), [(3, 1000), (50, 159)])
def test_a_thousand_classes_are_listed_as_far_as_there_is_room_with_the_worst_on_view(splits, rows):
    outcome = outcome_of(None, None, [f"s{n}" for n in range(splits)], [f"c{n}" for n in range(1000)], items=5000)
    outcome.balance.actual[1, outcome.balance.measures.index("c777")] = 99
    names = [row[0] for row in balance_table(outcome).rows]
    assert "c777" in names[:FIRST_ROWS]
    assert len(names) == 1 + rows


def test_every_note_is_shown_and_no_line_of_the_terminal(tmp_path):
    outcome = geomoat.split(CITY, counts="n_*", no_locations=True, effort=0.05).outcome
    page = sections(replace(outcome, notes=(Diagnostic("made", "Ids end in:"),), listings=("Laid out",)), tmp_path)
    assert "Ids end in:" in page["verdict"]
    assert "Laid out" not in page["verdict"]
