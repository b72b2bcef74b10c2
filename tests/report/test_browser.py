"""The report as a reader meets it, in Chromium and in Firefox."""

import base64
import csv
import re
import subprocess
from functools import cache
from shutil import which
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from support import aerial, browsers, forests, orthomosaics
from support.made_outcomes import outcome_of, report_of, towns
from support.output_folders import save

import geomoat
from geomoat.city import generate_city
from geomoat.geometry import Footprints
from geomoat.report import items

pytestmark = pytest.mark.slow

NAMES = ["<img src=x onerror=alert(1)>", "</script><b>&amp;", '"><svg onload=alert(2)>', "{{ 7 * 7 }} $x^$ <!--"]
ID = "</script><img src=x>"
CITY, QUICK = generate_city(600), {"effort": 0.02}
TOWNS = {"Spain": (-3.7, 40.4, 90), "Kenya": (37.9, 0.5, 60), "Nepal": (84.0, 28.2, 30)}
RED, INDIGO, ORANGE, CUT_GREY, LAND = "b2182b", "332288", "e69f00", "8a9099", "f4f1e8"

# The patch of a colour that is nearest to the map's centre, as an offset from there; or null.
PLACE_OF_COLOUR = """
const canvas = document.querySelector("#map canvas"), [width, height] = [canvas.clientWidth, canvas.clientHeight];
const copy = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
copy.drawImage(canvas, 0, 0, width, height);
const { data } = copy.getImageData(0, 0, width, height);
const wanted = arguments[0].match(/../g).map((hex) => parseInt(hex, 16));
const fits = (at) => wanted.every((value, band) => Math.abs(data[4 * at + band] - value) < 3);
let best = null;
for (let at = 0; at < width * height; at++) {
    if (!(data[4 * at + 3] && fits(at) && [-1, 1, -width, width].every((step) => fits(at + step)))) continue;
    const place = [(at % width) - (width >> 1), Math.floor(at / width) - (height >> 1)];
    if (!best || Math.hypot(...place) < Math.hypot(...best)) best = place;
}
return best;
"""
FAULTS_OF_LAYOUT = """
const faults = [], body = document.body.getBoundingClientRect();
const name = (each) => `${each.closest("section")?.id} ${each.tagName} ${each.textContent.slice(0, 30)}`;
if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
for (const each of document.querySelectorAll("body *:not(#map *)")) {
    const { left, right, width } = each.getBoundingClientRect();
    if (width && (left < body.left - 1 || right > body.right + 1)) faults.push(`outside: ${name(each)}`);
    if (each.matches("td, th, .wide") && each.scrollWidth > each.clientWidth + 1) faults.push(`cut: ${name(each)}`);
}
for (const chart of document.querySelectorAll("svg[role=img]")) {
    const labels = [...chart.querySelectorAll("text")].map((each) => [each, each.getBoundingClientRect()]);
    for (const [text, a] of labels.filter(([, box]) => box.width)) {
        if (parseFloat(getComputedStyle(text).fontSize) * text.getCTM().a < 11) faults.push(`tiny: ${name(text)}`);
        const meets = (b) => b !== a && b.left < a.right && a.left < b.right && Math.abs(a.top - b.top) < 9;
        if (labels.some(([, box]) => meets(box))) faults.push(`overprinted: ${name(text)}`);
    }
}
return faults.slice(0, 5);
"""


def rare_classes():
    """Class k has k + 1 objects, each in an item of its own, so that test cannot have the rarest."""
    labels = np.repeat([f"kind {number:02}" for number in range(24)], np.arange(1, 25))
    return pa.table({"id": [f"photo-{number}" for number in range(len(labels))], "label": labels})


def plots_in_three_countries():
    centres = np.repeat([town[:2] for town in TOWNS.values()], [town[2] for town in TOWNS.values()], axis=0)
    x, y = (centres + np.random.default_rng(0).uniform(-0.2, 0.2, centres.shape)).round(4).T
    return [{"lon": lon, "lat": lat} for lon, lat in zip(x.tolist(), y.tolist(), strict=True)]


def audit_of_markup(folder):
    with (folder / "a<b>.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "split", "bbox_west", "bbox_south", "bbox_east", "bbox_north", *NAMES])
        for index, (name, *row) in enumerate(map(dict.values, CITY.to_pylist())):
            writer.writerow([ID + name, ["train", "train", NAMES[0]][index % 3], *row[:8]])
    return geomoat.audit(folder / "a<b>.csv", counts=NAMES, split_column="split")


def audit_of_images(folder):
    first, *others = aerial.flight(0, 3, 40)
    aerial.saved_nameless([first], folder / "photos" / "test")
    aerial.saved_nameless(others, folder / "photos" / "train")
    return geomoat.audit(folder / "photos")


def withheld(folder):
    """Of 60 plots, 57 have no drone coverage, and the first ten are flagged already."""
    plots = [plot | {"withheld_from_training": number < 10} for number, plot in enumerate(forests.plots())]
    tables = {"missions": forests.missions()[:6] + forests.missions()[30:], "trees": forests.trees()}
    files = {name: save(folder / f"{name}.csv", rows) for name, rows in tables.items()}
    return geomoat.withhold(save(folder / "plots.csv", plots), **files, **QUICK)


def tiled(folder):
    labels = orthomosaics.write_labels(folder / "labels.gpkg", orthomosaics.discs(30))
    raster = orthomosaics.write_raster(folder / "ortho.tif")
    return geomoat.tile(raster, labels=labels, size="64px", buffer=0, feature_id="none", **QUICK)


def scored(_):
    folds = geomoat.split(CITY, value="n_house", folds=3, buffer=0, **QUICK)
    guesses = pa.table({"id": CITY["id"], "guess": np.asarray(CITY["n_house"]) + np.arange(len(CITY)) % 3})
    return geomoat.score(CITY, value="n_house", manifest=folds, predictions=guesses, predicted="guess")


DAYS = pa.array((np.datetime64("2020-01-01") + np.arange(len(CITY)) % 200).astype(str))
BY_TURNS = pa.array(np.resize(["train"] * 8 + ["val", "test"], len(CITY)))
RUNS = {
    "split": lambda _: geomoat.split(generate_city(1500), counts="n_*", max_drop="60%", **QUICK),
    "classes": lambda _: geomoat.split(rare_classes(), label="label", independent=True, **QUICK),
    "world": lambda folder: geomoat.split(
        save(folder / "plots.csv", plots_in_three_countries()), id="none", buffer="2km", **QUICK
    ),
    "folds": lambda _: geomoat.split(CITY, counts="n_*", folds=5, buffer="60m", **QUICK),
    "repeats": lambda _: geomoat.split(CITY, counts="n_*", folds=10, repeats=2, buffer=0, **QUICK),
    "leave one out": lambda _: geomoat.split(CITY[::20], leave_one_out=True, buffer="200m"),
    "time": lambda _: geomoat.split(CITY.append_column("day", DAYS), time="day", time_gap="5d", **QUICK),
    "audit": lambda _: geomoat.audit(CITY.append_column("split", BY_TURNS), split_column="split"),
    "markup": audit_of_markup,
    "images": audit_of_images,
    "withhold": withheld,
    "range": lambda _: geomoat.estimate_range(CITY, counts="n_*"),
    "tile": tiled,
    "score": scored,
}


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """Gives a kind of run and its report, each made once."""

    @cache
    def make(kind):
        result = RUNS[kind](folder := tmp_path_factory.mktemp("report"))
        return SimpleNamespace(result=result, path=result.write(folder / "out") / "report.html")

    return make


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request):
    with browsers.start(request.param) as driver:
        yield browsers.Page(driver)


@pytest.fixture
def page(browser):
    """Fails the test on any script error, warning, dialog or attempt at a request."""
    yield browser
    assert browser.run("return window.trouble") == []


def click_colour(page, colour):
    page.click("#map", *page.run(PLACE_OF_COLOUR, colour))
    return page.text(".leaflet-popup-content")


def cells(page, table):
    return [
        page.texts(f"{table} tbody td:nth-child({column})") for column in range(1, 1 + len(page.texts(f"{table} th")))
    ]


def choose(page, menu, value):
    page.find(f'{menu} option[value="{value}"]').click()


@pytest.mark.parametrize("kind", RUNS)
def test_nothing_overflows_and_charts_are_legible_on_a_phone_a_desktop_and_a4(page, made, kind):
    page.open(made(kind).path, browsers.PHONE, height=120)  # which leaves little to paint
    assert page.run(FAULTS_OF_LAYOUT) == []
    page.resize(browsers.DESKTOP)
    assert page.run(FAULTS_OF_LAYOUT) == []
    page.lay_out_for_a4()
    assert page.run(FAULTS_OF_LAYOUT) == []


def test_long_names_and_large_counts_do_not_overflow(page, tmp_path):
    splits, classes = [f"{'long' * 9}{number}" for number in range(4)], ["w" * 90, "a few short words"]
    outcome = outcome_of(towns([(100, -12), (180, 60)], 9), None, splits, classes)
    outcome.balance.actual[:] *= 123_456
    for width in (browsers.PHONE, browsers.DESKTOP):
        assert page.open(report_of(outcome, tmp_path), width).run(FAULTS_OF_LAYOUT) == []


@pytest.mark.skipif(not which("pdftotext"), reason="no pdftotext on PATH")
def test_paper_has_every_cell_of_ten_folds(page, made):
    from selenium.webdriver.common.print_page_options import PrintOptions

    run, a4 = made("repeats"), PrintOptions()
    a4.page_width, a4.page_height, a4.shrink_to_fit = 21, 29.7, False
    pdf = base64.b64decode(page.open(run.path).driver.print_page(a4))
    text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()
    balance = text[text.index("50%.") : text.index("Distances between splits")]
    assert balance.count("/") == run.result.outcome.balance.actual.size


def test_classes_that_cannot_be_scored_are_named_and_all_can_be_seen_and_sorted(page, made):
    run = made("classes")
    page.open(run.path)
    in_test = next(row for row in run.result.summary.to_pylist() if row["split"] == "test")
    counts = {name: in_test[name] for name in run.result.outcome.catalog.classes}
    absent = {name for name, count in counts.items() if not count}
    assert f"{len(absent)} of 24 classes cannot be scored in test" in page.text(".verdict.qualified")
    assert set(re.findall(r"kind \d+", page.texts(".lacking")[-1])) == absent

    assert len(page.texts("#balance tbody tr")) == 16
    page.click("#balance .more")
    for _ in range(2):
        page.click("#balance th:last-child button")
    names, *_, in_test = cells(page, "#balance")
    assert [counts[name] for name in names[:-1]] == sorted(counts.values())
    assert {name for name, cell in zip(names, in_test, strict=True) if cell.startswith("none")} == absent
    page.click("#balance th:first-child button")
    assert cells(page, "#balance")[0] == ["items", *sorted(counts)]


def test_no_leak_a_leak_and_not_checked_have_three_colours(page, made):
    colours = {}
    for kind, words in {"world": "No leak", "audit": "leaks", "classes": "not checked", "time": "not checked"}.items():
        position = [words in text for text in page.open(made(kind).path).texts(".verdict")].index(True)
        colours[kind] = page.find(f".verdict:nth-child({position + 1})").value_of_css_property("background-color")
    assert len(set(colours.values())) == 3 and colours["time"] == colours["classes"]


def test_a_leak_leads_from_the_map_to_the_table_and_back(page, made):
    run = made("audit")
    leaks = {row["id"]: row for row in run.result.tables["leaks"].to_pylist()}
    page.open(run.path)
    assert cells(page, "#items")[1] == ["val", "test"] * 5

    popup = click_colour(page, RED)
    leak = leaks[popup.split()[0]]
    assert popup.startswith(f"{leak['id']} ({leak['split']}) Leaks against {leak['counterpart']} (train): they overlap")
    assert page.text("#items .chosen td:first-child") == leak["id"]

    page.click("#items .chosen td:nth-child(3) button")
    assert page.text(".leaflet-popup-content").startswith(f"{leak['counterpart']} (train)")
    assert page.text("#items .chosen td:first-child") == leak["counterpart"]
    assert page.text(".scale-bar") == "100 m"


def test_leaks_are_paged_and_filtered_and_any_item_is_found_by_its_id(page, made):
    run = made("audit")
    leaks = run.result.tables["leaks"].to_pylist()
    page.open(run.path)
    page.find("#only option:nth-child(3)").click()
    page.click("#next")
    in_test = [row["id"] for row in leaks if row["split"] == "test"]
    assert cells(page, "#items")[0] == in_test[10:20]
    assert page.text("#found") == f"11 to 20 of {len(in_test)}"

    choose(page, "#only", "")
    clean = min(set(CITY["id"].to_pylist()) - {row["id"] for row in leaks})
    page.find("#search").send_keys(clean.upper(), browsers.ENTER)
    assert page.text("#items tbody tr") == f"{clean} train nothing"
    assert page.text(".leaflet-popup-content").startswith(clean)
    page.find("#search").send_keys("?")
    assert page.text("#found") == "No item has such an id."


def test_a_mark_whose_id_the_page_has_no_room_for_gives_its_row(page, made, tmp_path, monkeypatch):
    monkeypatch.setattr(items, "MOST_LISTED", 10)
    page.open(report_of(made("world").result.outcome, tmp_path))
    assert "too many ids to search" in page.text("#where") and not page.texts("#search")
    choose(page, "#sites", 1)
    popup = click_colour(page, "88ccee")
    plot = plots_in_three_countries()[int(re.match(r"train Data row (\d+) of plots.csv", popup)[1]) - 1]
    assert f"Latitude {plot['lat']:.5f}" in popup


def test_an_item_without_a_location_is_found_too(page, made):
    run = made("classes")
    page.open(run.path).find("#search").send_keys("photo-29")
    splits = {row["id"]: row["split"] for row in run.result.manifest.to_pylist()}
    ids, found, _ = cells(page, "#items")
    assert ids[:2] == ["photo-29", "photo-290"] and found == [splits[each] for each in ids]


def test_a_world_map_has_land_countries_and_each_sites_counts(page, made):
    run, plots = made("world"), plots_in_three_countries()
    assert page.open(run.path).run(PLACE_OF_COLOUR, LAND)
    assert "Natural Earth" in page.text("footer")
    record = "window.names = []; CanvasRenderingContext2D.prototype.fillText = (text) => names.push(text)"
    page.run(record)
    page.resize(browsers.DESKTOP - 500)
    assert {"Algeria", "India"} <= set(page.run("return names"))

    names, totals, *by_split = cells(page, "#by-site")
    assert [name.split()[1] for name in names] == list(TOWNS) and totals == ["90", "60", "30"]
    for split, shown in zip(("train", "val", "test"), by_split, strict=False):
        assert list(map(int, shown)) == np.histogram(run.result.indices[split], [0, 90, 150, 180])[0].tolist()

    page.click("#by-site tbody tr:nth-child(2) button")
    assert page.text(".scale-bar") == "20 km"
    popup = click_colour(page, "88ccee")
    plot = plots[int(re.search(r"Data row (\d+) of plots.csv", popup)[1]) - 1]
    assert f"Latitude {plot['lat']:.5f}, longitude {plot['lon']:.5f}" in popup and plot["lon"] > 37


def test_a_withheld_set_shows_its_largest_population_first_with_counts_units_and_names(page, made):
    run = made("withhold")
    page.open(run.path)
    assert re.search(r"forced 10 of the \d+ withheld plots.*--fresh", " ".join(page.texts(".verdict.qualified")))
    held = run.result.figures["populations"]["plots without drone coverage"]["withheld"]
    titles = page.texts("#histograms h3")
    assert titles[0] == f"Plots without drone coverage: {held} of 57 withheld"
    assert titles[-1] == "Plots with drone coverage: 3 of 3 withheld"
    assert "too few" in page.text("#histograms h3:last-of-type + p") and not page.texts(".panels:last-child figure")

    panels = dict(zip(page.texts(".histogram figcaption"), page.texts(".histogram"), strict=True))
    bins = np.array(re.findall(r"(\d+) \d+% (\d+) \d+%", panels["density (trees per ha)"]), int)
    assert bins.sum(axis=0).tolist() == [57, held]
    assert re.search(r"1: (ABCO|PIPO|QUKE) \d+%", panels["composition"])
    assert "4: under no mission" not in page.text("#histograms")  # one bin always matches
    assert "under a pair of missions" in run.result.tables["histograms"]["meaning"].to_pylist()


def test_a_folds_cut_items_have_a_key_and_a_popup(page, made):
    run = made("folds")
    outcome = run.result.outcome
    cut = outcome.catalog.ids.take(outcome.partition.folds["fold_2"].excluded).to_pylist()
    assert not page.open(run.path).texts("#fold-keys")
    page.click("#legend button:nth-child(2)")
    assert f"cut from the training side of fold_2 ({len(cut)})" in page.text("#fold-keys")
    popup = click_colour(page, CUT_GREY)
    assert popup.split()[0] in cut and re.search("Cut from the training side of .*fold_2", popup)


def test_the_range_is_the_same_in_the_headline_the_table_the_methods_and_the_terminal(page, made):
    run = made("split")
    found, show = run.result.outcome.range, run.result.outcome.catalog.footprints.show
    pooled, alone, buffer = show(found.range), show(found.leader.fitted_range), show(run.result.figures["buffer"])
    assert len({pooled, alone, buffer}) == 3
    page.open(run.path)
    assert f"autocorrelation range {pooled}" in page.texts(".headlines div")
    names, ranges, *_ = cells(page, "#variogram")
    assert [*names[:2], *ranges[:2]] == ["All pooled", f"{found.leader.name} alone", pooled, alone]
    (note,) = (each for each in run.result.outcome.notes if each.code == "range")
    for text in (page.text("#methods"), note.cause):
        assert re.search(f"{pooled}.*weighted.* mean of.* {len(found.curves)} variograms.*{buffer}", text)
        assert alone not in text


def test_names_that_look_like_markup_stay_text(page, made):
    page.open(made("markup").path)
    assert page.text("h1") == "Audit of a<b>.csv"
    assert all(name in page.text("#balance") and name in page.text("#variogram") for name in NAMES)
    assert all(NAMES[0] in page.text(section) for section in ("#verdict", "#methods", "#items"))
    assert ID in page.text("#items")
    assert click_colour(page, RED).count(ID) == 2
    assert page.run("return [document.querySelectorAll('img, [onload]').length, document.scripts.length]") == [0, 5]


def test_the_map_jumps_to_a_site_pans_zooms_and_shows_one_split(page, tmp_path):
    outcome = outcome_of(towns([(100, -12), (180, 60)]), np.repeat([0, 1, 2], [400, 200, 200]))
    page.open(report_of(outcome, tmp_path))
    assert re.fullmatch(r"[\d,]+ km", page.text(".scale-bar"))

    choose(page, "#sites", 2)
    assert page.text(".scale-bar") == "200 m"
    frame, bar = page.find("#map").rect, page.find(".scale-bar").rect
    assert (frame["height"] - 66) / bar["width"] * 200 == pytest.approx(1000, rel=0.05)  # the town is 1 km wide
    assert page.run(PLACE_OF_COLOUR, INDIGO) and page.run(PLACE_OF_COLOUR, ORANGE)
    page.click("#legend button:nth-child(3)")
    assert page.run(PLACE_OF_COLOUR, INDIGO) and not page.run(PLACE_OF_COLOUR, ORANGE)
    page.click(".leaflet-control-zoom-in")
    assert page.text(".scale-bar") == "100 m"

    page.click("#map")
    before = page.text(".leaflet-popup-content")
    page.mouse("#map", -200, 100).click_and_hold().move_by_offset(60, 0).move_by_offset(60, 0).pause(
        0.2
    ).release().perform()
    page.click("#map", 0, 10)
    assert page.text(".leaflet-popup-content") != before


@pytest.mark.parametrize(
    ("footprints", "unit", "place"),
    [
        (
            lambda: Footprints.from_points([0, 90, 170], [-90, -89, -88], "EPSG:4326"),
            "km",
            "-88.00000, longitude 170.00000",
        ),
        (lambda: Footprints.from_points([5, 5, 5], [6, 6, 6], "EPSG:4326"), "m", "6.00000, longitude 5.00000"),
        (lambda: Footprints.from_points([0, 9, 2.5], [0, 7, 40], None), "", "x 2.5, y 40"),
        (lambda: Footprints.from_points([0, 900, 0], [0, 700, 0], None, 256, np.array([0, 0, 1])), "px", "2 (test)"),
    ],
    ids=["pole", "one spot", "plane", "frames"],
)
def test_unusual_ground_is_drawn_with_a_scale_and_coordinates(page, tmp_path, footprints, unit, place):
    page.open(report_of(outcome_of(footprints(), [0, 1, 2]), tmp_path))
    assert re.fullmatch(rf"[\d,.]+ {unit}".strip(), page.text(".scale-bar"))
    page.find("#search").send_keys("2", browsers.ENTER)
    assert page.text(".leaflet-popup-content").endswith(place)
