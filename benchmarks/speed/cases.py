"""What is timed. A case runs each of its jobs on one input, at each of its sizes."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.speed.measuring import Call, Command, Startup

GB = 1e9
QUIET = {"no_report": True}
TILES = {"counts": "n_*", "buffer": "900m"}
NEAR = TILES | {"buffer": "100m"}


class Case(NamedTuple):
    input: str | None
    """A function of `inputs`, then the file's extension if it makes a file."""
    sizes: dict[str, int]
    jobs: dict[str, Call | Command | Startup]
    goal: Callable[..., tuple[bool, str]] | None = None
    """From the jobs' measurements in order: whether the goal holds, and the figures."""
    slow: bool = False
    spared: tuple[str, ...] = ()
    """Sizes that run only when they are asked for."""


def around(usual, small=None):
    return {"small": small or max(300, usual // 10), "usual": usual, "large": 10 * usual}


def both_ways(command, options):
    return {"command": Command(command, options), "Python": Call("jobs.api", {"command": command} | options)}


def command(name, input, usual, options, **rivals):
    return Case(input, around(usual), both_ways(name, options | QUIET) | rivals, spared=("small",))


def shape(input, usual, options):
    return Case(input, around(usual), {"command": Command("split", options | QUIET)}, spared=("small",))


def within_three_times(*runs):
    """The first runs are pairs: geomoat's, then the library's."""
    ratios = [ours.wall / bare.wall for ours, bare in zip(runs[::2], runs[1::2], strict=False)]
    return max(ratios) <= 3, " and ".join(f"{ratio:.1f}" for ratio in ratios) + " times the library (goal: 3)"


def beside_library(input, usual, jobs):
    return Case(input, around(usual), jobs, within_three_times, spared=("small", "usual"))


def pair(title, function, options=None):
    ours, bare = (Call(f"{module}.{function}", options, times=2) for module in ("jobs", "libraries"))
    return {title: ours, f"library's {title}": bare}


def file_format(input, usual, options=None, writes=True):
    jobs = pair("read", "read") | (pair("write", "write") if writes else {})
    return beside_library(input, usual, jobs | {"command": Command("split", (options or {}) | QUIET | {"effort": 0.1})})


def target(name, **instead):
    return beside_library("city.parquet", 4850, pair("write", "write_target", {"name": name}) | instead)


def ten_million(ours, bare):
    ratio = ours.wall / bare.wall
    figures = f"{ours.peak / GB:.2f} GB (goal: 4), {ratio:.1f} times reading and writing (goal: 5)"
    return ours.peak < 4 * GB and ratio <= 5, figures


def million_images(ours, rival, _):
    error = ours.answer["error"]
    figures = f"error {error:.3g}, {ours.peak / GB:.2f} GB (goal: 2), {ours.wall:.1f} s against {rival.wall:.1f} s"
    return error == 0 and ours.peak < 2 * GB and ours.wall < rival.wall, figures


def ten_times_faster(ours, rival, held_out_only):
    same, ratio = ours.answer == rival.answer, rival.wall / ours.wall
    figures = f"{ratio:.1f} times as fast (goal: 10), with {'the same' if same else 'another'} answer"
    return same and ratio >= 10, f"{figures}; {held_out_only.wall / ours.wall:.1f} times against the held-out side only"


def quick_help(ours, numpy):
    return ours.wall <= 2 * numpy.wall, f"{ours.wall / numpy.wall:.1f} times the import of NumPy (goal: 2)"


def cheap_report(without, both):
    added = both.wall - without.wall
    return added <= without.wall, f"the report adds {added:.1f} s to a split of {without.wall:.1f} s"


def audit_goal(input):
    jobs = {"Python": Call("jobs.audit", {"buffer": 900}), "GeoPandas": Call("rivals.sjoin_nearest", {"buffer": 900})}
    jobs["GeoPandas, held-out side only"] = Call("rivals.sjoin_nearest", {"buffer": 900, "held_out_only": True})
    return Case(input, {"large": 1_000_000}, jobs, ten_times_faster, slow=True)


HOT = {"config": "./config.yaml", "generate_splits": True, "generate_parquet": True, "generate_stac": True}
SPLITKIT = Call("rivals.splitkit", slow=True, most_items=50_000)

COMMANDS = {
    "split-boxes": command(
        "split", "four_classes.csv", 4438, {}, MILP=Call("rivals.plain_milp", slow=True), splitkit=SPLITKIT
    ),
    "split-long-tail": command("split", "eighty_classes.parquet", 100_000, {}),
    "split-tiles": command(
        "split", "city.parquet", 48_500, TILES, recipe=Call("rivals.hot_recipe", {"buffer": 900}, slow=True)
    ),
    "split-auto": command("split", "city.parquet", 48_500, {"counts": "n_*"}),
    "split-folds": command("split", "city.parquet", 10_000, NEAR | {"folds": 5}),
    "split-area": command("split", "survey.parquet", 3000, {"counts": "n_*", "target_area": "./area.csv"}),
    "audit": command("audit", "city.parquet", 48_500, TILES | {"manifest": "./manifest.csv"}),
    "repair": command("audit", "block_split.parquet", 10_000, {"buffer": "100m", "repair": True}),
    "range": command("range", "city.parquet", 48_500, {"counts": "n_*"}),
    "export": command("export", "city.parquet", 48_500, {"manifest": "./manifest.csv"}),
    "withhold": command("withhold", "forest.csv", 300, {"missions": "./missions.csv", "trees": "./trees.csv"}),
    "hot": Case("hot_build", around(1000), {"command": Command("hot", HOT | {"output_dir": "./hot_build"})}),
    "demo": Case(None, {"usual": 12_000}, {"command": Command("demo", {})}),
    "report": Case("city.parquet", around(10_000), {"Python": Call("jobs.write_report", NEAR | {"effort": 0.1})}),
    "first-run": Case(
        "city.parquet",
        {"small": 4850},
        {"no locations": Command("split", {"counts": "n_*", "no_locations": True} | QUIET, cold=True)}
        | {"with a buffer": Command("split", NEAR | QUIET, cold=True)},
        slow=True,
    ),
}
SHAPES = {
    "corridor": shape("corridor.parquet", 20_000, TILES),
    "scattered-sites": shape("sites.parquet", 50_000, TILES),
    "polygons": shape("polygons.parquet", 500, NEAR),
    "mixed-sizes": shape("mixed_sizes.parquet", 20_000, TILES),
    "one-spot": shape("one_spot.parquet", 20_000, TILES),
    "thousand-classes": shape("thousand_classes.parquet", 20_000, {}),
    "giant-group": shape("giant_group.parquet", 20_000, NEAR | {"group": "site"}),
    "fifty-splits": shape("city.parquet", 10_000, NEAR | {"ratios": ",".join(f"part{n}=2" for n in range(50))}),
}
FORMATS = {
    "csv": file_format("city.csv", 50_000, NEAR),
    "parquet": file_format("city.parquet", 48_500, NEAR),
    "geoparquet": file_format("city.geoparquet", 20_000, NEAR),
    "geojson": file_format("city.geojson", 5000, NEAR),
    "gpkg": file_format("city.gpkg", 10_000, NEAR),
    "shapefile": file_format("city.shp", 10_000, NEAR),
    "xlsx": file_format("city.xlsx", 2000, NEAR, writes=False),
    "coco": file_format("coco.json", 2000),
    "yolo": file_format("yolo", 1000),
    "voc": file_format("voc", 1000),
    "class-folders": file_format("class_folders", 1000),
    "hugging-face": file_format("hub", 2000),
    "dota": file_format("dota", 1000, writes=False),
    "stac": file_format("stac", 1000, {"buffer": "100m"}, writes=False),
    "hot-build": file_format("hot_build", 1000, {"buffer": "100m"}, writes=False),
    "geotiffs": beside_library("geotiffs", 300, pair("read", "geotiff_bounds")),
    "to-parquet": target("parquet", **{"library's write": Call("libraries.write", times=2)}),
    **{f"to-{name}": target(name) for name in ("geoparquet", "gpkg", "stac")},
}
GOALS = {
    "ten-million": Case(
        "twenty_classes.parquet",
        {"usual": 1_000_000, "large": 10_000_000},
        {"command": Command("split", TILES | QUIET), "reading and writing": Call("libraries.read_and_write")},
        ten_million,
        slow=True,
    ),
    "million-images": Case(
        "eighty_counts.parquet",
        {"large": 1_000_000},
        {
            "Python, in memory": Call("jobs.split_counts"),
            "splitkit on 50,000": SPLITKIT._replace(slow=False),
            "command": Command("split", {"counts": "n_*"} | QUIET),
        },
        million_images,
        slow=True,
    ),
    "million-audit-random": audit_goal("random_split.parquet"),
    "million-audit-blocks": audit_goal("block_split.parquet"),
    "help": Case(
        None,
        {"small": 0},
        {"--help": Startup(("-m", "geomoat", "--help")), "import numpy": Startup(("-c", "import numpy"))},
        quick_help,
    ),
    "million-report": Case(
        "city.parquet",
        {"large": 1_000_000},
        {"without": Command("split", TILES | QUIET), "with the report": Command("split", TILES)},
        cheap_report,
    ),
}
GROUPS = {"commands": COMMANDS, "shapes": SHAPES, "formats": FORMATS, "goals": GOALS}
