"""The options of each stage. `workflows/commands.py` says which command takes which."""

import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from geomoat.model import values
from geomoat.model.diagnostics import joined, option
from geomoat.model.options import OptionSet, Topic
from geomoat.model.values import Condition, Distance, Duration

TOPICS = WHAT, WHERE, HOW_MUCH, APART, ALIKE, FIXED, RUN, OUTPUT = (
    *map(Topic, ("Items and labels", "Locations", "Sizes", "Separation", "Balance", "Existing splits", "Search")),
    Topic("Output", is_recorded=False),
)


class Needs(NamedTuple):
    """What a command needs of its input, and so what the reader stops for or offers."""

    subject: Literal["unused", "optional", "required", "or_buffer"] = "unused"
    """Classes or values, to measure the spatial correlation on."""
    separation: bool = True
    """Whether the splits must be apart on the ground, so that columns that could reveal a leak must be used."""
    locations: bool = True
    positions: bool = False
    """Whether the run cannot do without locations, so that even a camera's doubtful position is used."""
    goal: "GoalOptions | None" = None
    """The sizes that were asked for, if the run chooses the splits. Offered options must agree with them."""
    scenes: bool = False
    """Whether to look in names and pixels for items that show the same ground."""


class ReadOptions(OptionSet):
    """What the input's columns mean: for `ingest`."""

    needs: Needs = Needs()
    is_second_file: bool = False
    """Labels, a target area or missions: the user's options describe another file, and do not reach this one."""

    id: str | None = WHAT.option("COL", "the column that names each item; 'none' makes each row an item")
    label: str | None = WHAT.option("COL", "the class of the object in each row; 'none' to use no labels")
    counts: tuple[str, ...] = WHAT.option(
        "GLOB", "columns that count one class each, or one JSON column of counts", repeats=True
    )
    value: tuple[str, ...] = WHAT.option(
        "COL", "a regression target: binned for balance, and used for the range", repeats=True
    )
    labels: tuple[Any, ...] = WHAT.option(
        "FILE", f"objects in a second file, matched by place or by {option('labels_id')}", values.table, repeats=True
    )
    labels_id: str | None = WHAT.option("COL", f"the column of {option('labels')} that holds the item's id")
    masks: Path | None = WHAT.option("DIR", "mask rasters, named like the items, to count class pixels in", values.path)
    where: str | None = WHAT.option("CONDITION", 'use only the rows that meet an SQL condition, as in "year > 2018"')
    encoding: str | None = WHAT.option(
        "NAME", "the encoding of text tables and shapefiles that are not in UTF-8, as in cp1250", values.encoding
    )

    xy: tuple[str, ...] | None = WHERE.option("X,Y", "the columns of a point", values.columns(2))
    bbox: tuple[str, ...] | None = WHERE.option("W,S,E,N", "the columns of a box", values.columns(4))
    geometry: str | None = WHERE.option("COL", "a column of geometries, WKT or WKB")
    tile_id: str | None = WHERE.option("COL", "a column of XYZ tile ids or quadkeys")
    crs: str | None = WHERE.option("CODE|COL|none", "the CRS, a column that holds it, or 'none' for a plane")
    size: Distance | None = WHERE.option("DISTANCE", "the side of a square around each point", values.distance)
    frame: str | None = WHERE.option("COL", "the scene that each row's pixel coordinates belong to")
    images: Path | None = WHERE.option(
        "DIR", "the items' images: GeoTIFFs give footprints, and others are compared", values.path
    )
    no_locations: bool = WHERE.switch("ignore coordinates, and so do not check separation")

    size_by: tuple[str, ...] = HOW_MUCH.option("COL", "a second size to hold beside the item count", repeats=True)
    group: tuple[str, ...] = APART.option("COL|A*B", "items with the same value share a split", repeats=True)
    group_pattern: re.Pattern[str] | None = APART.option(
        "REGEX", "ids with the same first capture share a split", values.pattern
    )
    feature_id: str | None = APART.option(
        "COL|A*B", "an object seen in several items, which may appear in one split only"
    )
    time: str | None = APART.option(
        "COL", f"split by this date or number; places may then recur, unless {option('buffer')} is given"
    )
    independent: bool = APART.switch("the items are unrelated: infer nothing from names, columns, cameras or pixels")
    match_images: bool = APART.switch("compare pixels even though the items have footprints")
    balance: tuple[str, ...] = ALIKE.option("COL|A*B", "a column to distribute alike in every split", repeats=True)
    sample: tuple[tuple[str, Path], ...] = ALIKE.option(
        "NAME=FILE",
        "add a raster's value or a polygon layer's attribute at each item as a column",
        values.named_file,
        repeats=True,
    )
    within: str | None = ALIKE.option("COL", "the project: each one that is large enough gives to every split")
    only: tuple[Condition, ...] = FIXED.option(
        "SPLIT:COL=VALUE",
        "what a split may hold, as in test:year=2020 or 'test:year>=2020'",
        values.condition,
        repeats=True,
    )
    split_column: str | None = FIXED.option("COL", "the column that holds the input's own split")


class GoalOptions(OptionSet):
    """What each split should hold: for `problem`."""

    ratios: dict[str, float] | None = HOW_MUCH.option(
        "RATIOS", "80/10/10 (the default), or train=60,val=20,test=20", values.ratios
    )
    targets: Any = HOW_MUCH.option(
        "FILE", "exact counts: columns split, items, then one per class", values.table, is_inherited=False
    )
    folds: int | None = HOW_MUCH.option(
        "K", f"make K folds; with {option('ratios')} they divide the train share", values.whole(2, values.MOST_SPLITS)
    )
    repeats: int | None = HOW_MUCH.option("N", f"make N different sets of {option('folds')}", values.whole(1, 100))
    leave_one_out: bool = HOW_MUCH.switch("make a fold of each item or group")
    background: str | None = ALIKE.option(
        "CLASS", "the class of background points, which follow the presences and are not balanced"
    )
    max_drop: float | None = APART.option(
        "SHARE",
        f"the most items to drop (for {option('buffer', 'auto')} the default is 30%)",
        values.share,
        is_inherited=False,
    )
    regions: int = ALIKE.option(
        "N", "the fewest separate places in each held-out split", values.whole(1, 100), 1, is_inherited=False
    )
    size_by: tuple[str, ...] = ReadOptions.shared("size_by")
    balance: tuple[str, ...] = ReadOptions.shared("balance")
    encoding: str | None = ReadOptions.shared("encoding")


class SeparationOptions(OptionSet):
    """How far apart the splits must be: for `problem`, and for the choice of a buffer."""

    buffer: Distance | None = APART.option(
        "DISTANCE", "the least gap between splits: auto, 900m, 2km, 512px or 0", values.distance_or_auto
    )
    link_within: Distance | None = APART.option("DISTANCE", "items this near share a split", values.distance)
    time_gap: Duration | None = APART.option(
        "DURATION", "the least time between splits: 12h, 30d, 6mo or 1y", values.duration
    )
    time_order: str | None = APART.option(
        "forward|any", "whether training must come before testing (the default) or not", values.choice("forward", "any")
    )
    target_area: Any = ALIKE.option(
        "FILE",
        "where the model will be used; chooses the separation in place of a buffer",
        values.table,
        is_inherited=False,
    )


class RestrictionOptions(OptionSet):
    """What is decided before the search: for `problem`."""

    pin: Any = FIXED.option("FILE", "ids with the split that each must be in", values.table, is_inherited=False)
    keep: tuple[str, ...] = FIXED.option("SPLIT", "keep this split as the input has it", repeats=True)
    only: tuple[Condition, ...] = ReadOptions.shared("only")
    extend: Any = FIXED.option(
        "MANIFEST", "keep an earlier split and place only new items", values.table, is_inherited=False
    )
    allow_vanished: bool = FIXED.switch(
        f"let {option('extend')} go on though many ids vanish while many new ones appear", is_inherited=False
    )
    encoding: str | None = ReadOptions.shared("encoding")


class GivenSplitOptions(OptionSet):
    """A split that already exists: for `audit` and `export`."""

    manifest: Any = FIXED.option("FILE", "ids with their splits", values.table, is_inherited=False)
    list: tuple[tuple[str, Path], ...] = FIXED.option(
        "SPLIT=FILE", "a text file of one split's ids", values.named_file, repeats=True, is_inherited=False
    )
    repair: bool = FIXED.switch("mend the leaks with as few changes as possible", is_inherited=False)
    repair_test: bool = FIXED.switch(f"let {option('repair', True)} change the test set too", is_inherited=False)
    encoding: str | None = ReadOptions.shared("encoding")


class SearchOptions(OptionSet):
    """For `solve`."""

    seed: int = RUN.option("N", "another seed gives another good split", values.whole(0), 0)
    effort: float = RUN.option("X", "multiplies the steps of the search", values.number, 1)


EXPORTS = {"parquet": False, "geoparquet": True, "gpkg": True, "stac": True, "areas": True}
"""The choices of the option `to`, each a module of `io/exporters`, and whether it needs locations."""


class OutputOptions(OptionSet):
    """Where the result goes, and where the work runs."""

    output_dir: Path | None = OUTPUT.option("DIR", "the folder to write", values.path)
    to: tuple[str, ...] = OUTPUT.option(
        "FORMAT", f"also write {joined(EXPORTS, 'or')}", values.choice(*EXPORTS), repeats=True
    )
    datetime: str | None = OUTPUT.option(
        "COL|DATE", f"for {option('to', 'stac')}: when the data is from, as 2021-06-30, 2019/2021 or a column"
    )
    copy: bool = OUTPUT.switch("copy images in place of referring to them")
    no_report: bool = OUTPUT.switch("do not write report.html")
    json: bool = OUTPUT.switch("print the figures as JSON on standard output")
    overwrite: bool = OUTPUT.switch("replace a different split in the folder")
    config: Path | None = OUTPUT.option("FILE", "a YAML file of these options, or an earlier split.json", values.path)
    scheduler: str | None = OUTPUT.option("ADDRESS", "run on this Dask cluster")
