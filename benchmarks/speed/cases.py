"""What is timed. A case runs each of its jobs on one input, at each of its sizes."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.speed.measuring import Call, Command, Script, Startup

GB = 1e9
QUIET = {"no_report": True}
TILES = {"counts": "n_*", "buffer": "900m"}
NEAR = TILES | {"buffer": "100m"}


class Case(NamedTuple):
    input: str | None
    """A function of `inputs`, then the file's extension if it makes a file."""
    sizes: dict[str, int]
    jobs: dict[str, Call | Command | Script | Startup]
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
    figures = f"{ours.peak / GB:.2f} GB (goal: 3), {ratio:.1f} times reading and writing (goal: 3)"
    return ours.peak < 3 * GB and ratio <= 3, figures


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


def no_more_error(ours, rival):
    errors, ratio = (ours.answer["error"], rival.answer["error"]), rival.wall / ours.wall
    figures = "error {:.3g} against {:.3g}, ".format(*errors) + f"and {ratio:.1f} times as fast"
    return errors[0] <= errors[1] + 1e-9 and ratio > 1, figures


def shares_of_rival(**goals):
    """The goal that these figures are at most these shares of the rival's."""

    def goal(ours, rival):
        shares = {key: ours.answer[key] / rival.answer[key] for key in goals}
        figures = (f"{share:.2f} of its {key.replace('_', ' ')} (goal: {goals[key]})" for key, share in shares.items())
        return all(shares[key] <= goals[key] for key in goals), ", ".join(figures)

    return goal


def faster(times):
    return lambda ours, rival: (
        rival.wall >= times * ours.wall,
        f"{rival.wall / ours.wall:.1f} times as fast (goal: {times})",
    )


def procedure(input, small, usual, goal, ours, **rival):
    """The whole command at its default settings, with its report, beside a published procedure."""
    return Case(input, {"small": small, "usual": usual}, {"command": ours} | rival, goal, spared=("small",))


def study(number):
    options = {"targets": f"./targets{number}.csv"}
    rival = Call("rivals.plain_milp", options)
    return procedure("study.csv", 100, 4438, no_more_error, Command("split", options), MILP=rival)


def twice(jobs):
    """Each job, and then the same with the features of its images in the cache."""
    return jobs | {f"{title}, cached": job._replace(times=2) for title, job in jobs.items()}


HOT = {"config": "./config.yaml", "generate_splits": True, "generate_parquet": True, "generate_stac": True}
SPLITKIT = Call("rivals.splitkit", slow=True, most_items=50_000)

FOREST = {"missions": "./missions.csv", "trees": "./trees.csv"}
PLOTS = {"value": "biomass"}
DATED = {"value": "moisture", "time": "date", "time_gap": "30d"}
CUT = {"labels": "./labels.gpkg", "size": "512px", "overlap": "25%", "buffer": "0", "to": "yolo", "image_format": "jpg"}

PROCEDURES = {
    **{f"study-{number}": study(number) for number in (1, 2, 3)},
    "many-classes": procedure(
        "eighty_counts.parquet",
        10,
        5000,
        no_more_error,
        Command("split", {"counts": "n_*"}),
        MILP=Call("rivals.plain_milp"),
    ),
    "city": procedure(
        "city.parquet",
        4850,
        48_500,
        shares_of_rival(dropped_share=0.6, mix_error=0.25),
        Command("split", TILES),
        **{"recipe, mean of every choice": Call("rivals.hot_recipe", {"buffer": 900, "every_choice": True})},
    ),
    "metropolis": procedure(
        "city.parquet",
        4850,
        485_000,
        faster(10),
        Command("split", TILES),
        recipe=Call("rivals.hot_recipe", {"buffer": 900}),
    ),
    "catalogue": procedure(
        "forest.csv",
        100,
        300,
        shares_of_rival(mismatch=0.5),
        Command("withhold", FOREST),
        greedy=Command("withhold", FOREST | {"method": "greedy"}),
    ),
    "few-plots": procedure(
        "plots.csv",
        100,
        700,
        faster(2),
        Command("split", PLOTS | {"folds": 5}, times=4),
        **{"script that clusters": Script("cluster_plots.py", times=4)},
    ),
}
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
    "split-images": Case("crops", around(100, 20), twice(both_ways("split", QUIET)), spared=("small",)),
    "split-frames": command("split", "video_frames.csv", 50_000, {}),
    "split-slices": command("split", "sliced_scenes.csv", 50_000, {}),
    "split-to-areas": command("split", "city.parquet", 10_000, NEAR | {"to": "areas"}),
    "split-time": command("split", "visits.csv", 100_000, DATED),
    "split-time-folds": command("split", "visits.csv", 20_000, DATED | {"folds": 4, "buffer": "5km"}),
    "split-repeats": command("split", "plots.csv", 700, PLOTS | {"folds": 5, "repeats": 5}),
    "split-leave-one-out": command("split", "plots.csv", 2000, PLOTS | {"leave_one_out": True}),
    "nested-folds": Case("plots.csv", around(700), {"Python": Call("jobs.nested_folds")}, spared=("small",)),
    "audit": command("audit", "city.parquet", 48_500, TILES | {"manifest": "./manifest.csv"}),
    "repair": Case(
        "block_split.parquet",
        around(10_000, 5000),
        both_ways("audit", {"buffer": "100m", "repair": True} | QUIET),
        spared=("small",),
    ),
    "range": command("range", "city.parquet", 48_500, {"counts": "n_*"}),
    "export": command("export", "city.parquet", 48_500, {"manifest": "./manifest.csv"}),
    "withhold": command("withhold", "forest.csv", 300, FOREST),
    "tile": Case("ortho.tif", around(200, 50), both_ways("tile", CUT | QUIET), spared=("small",)),
    "tile-nodata": Case("ortho_with_nodata.tif", around(200, 50), both_ways("tile", CUT | QUIET), spared=("small",)),
    "score": command(
        "score", "scored_plots.csv", 10_000, PLOTS | {"manifest": "./manifest.csv", "predictions": "./predictions.csv"}
    ),
    # It writes into its input, so it has a build of its own.
    "hot": Case("hot_build.own", around(1000), {"command": Command("hot", HOT | {"output_dir": "./hot_build.own"})}),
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
    "near-pairs": shape("pairs.parquet", 20_000, TILES | {"group": "near"}),
    "far-pairs": shape("pairs.parquet", 20_000, TILES | {"group": "far"}),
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
GROUPS = {"procedures": PROCEDURES, "commands": COMMANDS, "shapes": SHAPES, "formats": FORMATS, "goals": GOALS}
