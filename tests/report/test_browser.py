"""The report as a reader meets it, in a real browser."""

import csv
import re
import shutil

import numpy as np
import pytest
from support.made_outcomes import outcome_of, report_of, towns

import geomoat
from geomoat.city import generate_city
from geomoat.geometry import Footprints

NAMES = ["<img src=x onerror=alert(1)>", "</script><b>&amp;", '"><svg onload=alert(2)>', "{{ 7 * 7 }} $x^$ <!--"]
ID = "</script><img src=x>"
COLOURS = """() => {
    const canvas = document.querySelector("#map canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const hex = (pixel) => [0, 8, 16].map((at) => ((pixel >> at) & 255).toString(16).padStart(2, "0")).join("");
    return [...new Set(new Uint32Array(data.buffer))].map(hex);
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    """Opens a report, and fails the test on any console message, script error, dialog or request."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: "willReadFrequently" in message.text or trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def open_report(path):
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []


def click_centre(page):
    page.locator("#map").click()
    return page.inner_text(".leaflet-popup-content")


def test_names_that_look_like_markup_stay_text(opened, tmp_path):
    with (tmp_path / "a<b>.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "split", "bbox_west", "bbox_south", "bbox_east", "bbox_north", *NAMES])
        for index, (name, *row) in enumerate(map(dict.values, generate_city(600).to_pylist())):
            writer.writerow([ID + name, ["train", "train", NAMES[0]][index % 3], *row[:8]])
    geomoat.audit(tmp_path / "a<b>.csv", counts=NAMES, split_column="split", output_dir=tmp_path / "out")
    page = opened(tmp_path / "out" / "report.html")

    assert page.inner_text("h1") == "Audit of a<b>.csv"
    assert all(name in page.inner_text("#balance") and name in page.inner_text("#variogram") for name in NAMES)
    assert NAMES[0] in page.inner_text("#verdict")
    assert NAMES[0] in page.inner_text("#methods")
    assert ID in page.inner_text("#leaks")
    assert click_centre(page).startswith(ID)
    assert (page.locator("img, [onload]").count(), page.locator("script").count()) == (0, 3)
    assert "b2182b" in page.evaluate(COLOURS)


def test_the_map_jumps_to_a_site_pans_zooms_and_shows_one_split(opened, tmp_path):
    outcome = outcome_of(towns([(100, -12), (180, 60)]), np.repeat([0, 1, 2], [400, 200, 200]))
    page = opened(report_of(outcome, tmp_path))
    assert re.fullmatch(r"[\d,]+ km", page.inner_text(".scale-bar"))

    page.select_option("#sites", "2")
    assert page.inner_text(".scale-bar") == "200 m"
    frame, bar = (page.locator(part).bounding_box() for part in ("#map", ".scale-bar"))
    assert (frame["height"] - 66) / bar["width"] * 200 == pytest.approx(1000, rel=0.05)  # the town is 1 km wide
    assert {"e69f00", "332288"} <= set(page.evaluate(COLOURS))
    page.get_by_role("button", name="Zoom in").click()
    assert page.inner_text(".scale-bar") == "100 m"

    before = click_centre(page)
    page.locator("#map").drag_to(page.locator("#map"), source_position={"x": 200, "y": 300})
    assert click_centre(page) != before

    page.select_option("#sites", "2")
    page.get_by_role("button", name="test").click()
    assert {"e69f00", "332288"} & set(page.evaluate(COLOURS)) == {"332288"}


@pytest.mark.parametrize(
    ("footprints", "unit"),
    [
        (lambda: Footprints.from_points([0, 90, 180], [-90, -89, -88], "EPSG:4326"), "km"),
        (lambda: Footprints.from_points([5, 5, 5], [5, 5, 5], "EPSG:4326"), "m"),
        (lambda: Footprints.from_points([0, 900, 0], [0, 700, 0], None, 256, np.array([0, 0, 1])), "px"),
    ],
    ids=["pole", "one spot", "frames"],
)
def test_unusual_ground_is_drawn_with_a_scale(opened, tmp_path, footprints, unit):
    page = opened(report_of(outcome_of(footprints(), [0, 1, 2]), tmp_path))
    assert re.fullmatch(rf"[\d,.]+ {unit}", page.inner_text(".scale-bar"))
    assert "332288" in page.evaluate(COLOURS)
