"""The options that commands share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geomoat.errors import joined
from geomoat.settings import values
from geomoat.settings.methods import METHODS
from geomoat.settings.options import Options, Topic
from geomoat.settings.targets import TARGETS
from geomoat.settings.values import Distance

WHAT = Topic("What", "split withhold audit range export")
WHERE = Topic("Where", "split withhold audit range export")
HOW_MUCH = Topic("How much", "split")
APART = Topic("Apart", "split withhold audit")
ALIKE = Topic("Alike", "split")
FIXED = Topic("Fixed", "split withhold")
RUN = Topic("Run", "split withhold hot")
OUTPUT = Topic("Output", "split withhold audit range export demo")


@dataclass(frozen=True)
class Settings(Options):
    id: str | None = WHAT.option("COL", "the column that names each item; 'none' makes each row an item")
    label: str | None = WHAT.option("COL", "the class of the object in each row; 'none' to use no labels")
    counts: tuple[str, ...] = WHAT.option(
        "GLOB", "columns that count one class each, or one JSON column of counts", repeats=True
    )
    value: tuple[str, ...] = WHAT.option(
        "COL", "a regression target: binned for balance, and used for the range", repeats=True
    )
    labels: tuple[Any, ...] = WHAT.option(
        "FILE", "objects in a second file, matched by place or by --labels-id", values.table, repeats=True
    )
    labels_id: str | None = WHAT.option("COL", "the column of --labels that holds the item's id")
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
    images: Path | None = WHERE.option("DIR", "take footprints from the headers of these GeoTIFFs", values.path)
    no_locations: bool = WHERE.switch("ignore coordinates, and so do not check separation")

    ratios: dict[str, float] | None = HOW_MUCH.option(
        "RATIOS", "80/10/10 (the default), or train=60,val=20,test=20", values.ratios, commands="split audit range"
    )
    targets: Any = HOW_MUCH.option("FILE", "exact counts: columns split, items, then one per class", values.table)
    folds: int | None = HOW_MUCH.option(
        "K", "make K folds; with --ratios they divide the train share", values.whole(2, values.MOST_SPLITS)
    )
    size_by: tuple[str, ...] = HOW_MUCH.option(
        "COL", "a second size to hold beside the item count", repeats=True, commands="split withhold"
    )

    buffer: Distance | None = APART.option(
        "DISTANCE", "the least gap between splits: auto, 900m, 2km, 512px or 0", values.distance_or_auto
    )
    group: tuple[str, ...] = APART.option("COL|A*B", "items with the same value share a split", repeats=True)
    group_pattern: re.Pattern[str] | None = APART.option(
        "REGEX", "ids with the same first capture share a split", values.pattern
    )
    link_within: Distance | None = APART.option("DISTANCE", "items this near share a split", values.distance)
    feature_id: str | None = APART.option(
        "COL|A*B", "an object seen in several items, which may appear in one split only", commands="split audit"
    )
    max_drop: float | None = APART.option(
        "SHARE", "the most items to drop (for --buffer auto the default is 30%)", values.share, commands="split"
    )

    balance: tuple[str, ...] = ALIKE.option(
        "COL|A*B", "a column to distribute alike in every split", repeats=True, commands="split withhold audit"
    )
    sample: tuple[tuple[str, Path], ...] = ALIKE.option(
        "NAME=FILE",
        "add a raster's value or a polygon layer's attribute at each item as a column",
        values.named_file,
        repeats=True,
        commands="split withhold audit",
    )
    within: str | None = ALIKE.option(
        "COL", "the project: each one that is large enough gives to every split", commands="split range"
    )
    regions: int = ALIKE.option("N", "the fewest separate places in each held-out split", values.whole(1, 100), 1)
    target_area: Any = ALIKE.option(
        "FILE", "where the model will be used; chooses the separation in place of a buffer", values.table
    )

    pin: Any = FIXED.option("FILE", "ids with the split that each must be in", values.table)
    keep: tuple[str, ...] = FIXED.option("SPLIT", "keep this split as the input has it", repeats=True)
    only: tuple[tuple[str, str, tuple[str, ...]], ...] = FIXED.option(
        "SPLIT:COL=VALUE", "what a split may hold, as in test:year=2020", values.restriction, repeats=True
    )
    extend: Any = FIXED.option("MANIFEST", "keep an earlier split and place only new items", values.table)
    allow_vanished: bool = FIXED.switch("let --extend go on though many ids vanish while many new ones appear")
    split_column: str | None = FIXED.option(
        "COL", "the column that holds the input's own split", commands="split withhold audit"
    )
    manifest: Any = FIXED.option("FILE", "ids with their splits", values.table, commands="audit export")
    list: tuple[tuple[str, Path], ...] = FIXED.option(
        "SPLIT=FILE", "a text file of one split's ids", values.named_file, repeats=True, commands="audit"
    )
    repair: bool = FIXED.switch("mend the leaks with as few changes as possible", commands="audit")
    repair_test: bool = FIXED.switch("let --repair change the test set too", commands="audit")

    method: str = RUN.option(
        "NAME",
        joined((f"{name} ({each.hint})" if each.hint else name for name, each in METHODS.items()), "or"),
        values.choice(*METHODS),
        "search",
    )
    seed: int = RUN.option(
        "N", "another seed gives another good split", values.whole(0), 0, commands="split withhold audit range hot demo"
    )
    effort: float = RUN.option(
        "X", "multiplies the steps of the search", values.number, 1, commands="split withhold audit hot"
    )
    regions_per_project: int = RUN.option(
        "N", "for --method regions: clusters in each project", values.whole(3), 10, commands="split"
    )
    validation_regions: int | None = RUN.option(
        "N",
        "for --method regions: clusters for validation (by default from the ratios)",
        values.whole(1),
        commands="split",
    )
    test_regions: int | None = RUN.option(
        "N", "for --method regions: clusters for test (by default from the ratios)", values.whole(1), commands="split"
    )

    output_dir: Path | None = OUTPUT.option(
        "DIR", "the folder to write", values.path, commands=f"{OUTPUT.commands} hot"
    )
    to: tuple[str, ...] = OUTPUT.option(
        "FORMAT", f"also write {joined(TARGETS, 'or')}", repeats=True, commands="split export"
    )
    datetime: str | None = OUTPUT.option(
        "COL|DATE",
        "for --to stac: when the data is from, as 2021-06-30, 2019/2021 or a column",
        commands="split export",
    )
    copy: bool = OUTPUT.switch("copy images in place of referring to them", commands="split export")
    no_report: bool = OUTPUT.switch("do not write report.html")
    json: bool = OUTPUT.switch("print the figures as JSON on standard output", commands=f"{OUTPUT.commands} hot")
    overwrite: bool = OUTPUT.switch("replace a different split in the folder", commands=f"{OUTPUT.commands} hot")
    config: Path | None = OUTPUT.option(
        "FILE", "a YAML file of these options, or an earlier split.json", values.path, commands=f"{OUTPUT.commands} hot"
    )
    scheduler: str | None = OUTPUT.option("ADDRESS", "run on this Dask cluster", commands="split audit export")

    generate_splits: bool = OUTPUT.switch("write splits.json", commands="hot")
    generate_parquet: bool = OUTPUT.switch("write the Hugging Face dataset and its card", commands="hot")
    generate_stac: bool = OUTPUT.switch("write the STAC collection", commands="hot")

    @property
    def as_published(self) -> bool:
        """Whether the method is somebody else's procedure, whose misses are told but not mended."""
        return METHODS[self.method].solver is None
