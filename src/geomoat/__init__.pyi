# Written by docs/write_reference.py, so that editors can complete the keywords. Edit the options, not this file.
import collections.abc
import os
import re
from typing import Any

from geomoat import cross_validation
from geomoat.api import optimize_split as optimize_split
from geomoat.model.errors import GeomoatError as GeomoatError
from geomoat.model.errors import InfeasibleError as InfeasibleError
from geomoat.model.errors import InputError as InputError
from geomoat.version import __version__ as __version__
from geomoat.workflows.result import Result as Result

def split(
    *inputs: object,
    id: str | None = None,
    label: str | None = None,
    counts: str | collections.abc.Sequence[str] | None = None,
    value: str | collections.abc.Sequence[str] | None = None,
    labels: object = None,
    labels_id: str | None = None,
    masks: str | os.PathLike[str] | None = None,
    where: str | None = None,
    encoding: str | None = None,
    xy: str | collections.abc.Sequence[str] | None = None,
    bbox: str | collections.abc.Sequence[str] | None = None,
    geometry: str | None = None,
    tile_id: str | None = None,
    crs: str | None = None,
    size: str | float | None = None,
    frame: str | None = None,
    images: str | os.PathLike[str] | None = None,
    no_locations: bool | None = False,
    ratios: str | collections.abc.Sequence[float] | collections.abc.Mapping[str, float] | None = None,
    targets: object = None,
    folds: int | str | None = None,
    repeats: int | str | None = None,
    leave_one_out: bool | None = False,
    size_by: str | collections.abc.Sequence[str] | None = None,
    buffer: str | float | None = None,
    link_within: str | float | None = None,
    time_gap: str | float | None = None,
    time_order: str | None = None,
    max_drop: float | str | None = None,
    group: str | collections.abc.Sequence[str] | None = None,
    group_pattern: str | re.Pattern[str] | None = None,
    feature_id: str | None = None,
    time: str | None = None,
    independent: bool | None = False,
    match_images: bool | None = False,
    target_area: object = None,
    background: str | None = None,
    regions: int | str | None = 1,
    balance: str | collections.abc.Sequence[str] | None = None,
    sample: str | collections.abc.Mapping[str, object] | collections.abc.Sequence[str] | None = None,
    within: str | None = None,
    pin: object = None,
    keep: str | collections.abc.Sequence[str] | None = None,
    only: str | collections.abc.Sequence[str] | None = None,
    extend: object = None,
    allow_vanished: bool | None = False,
    split_column: str | None = None,
    method: str | None = "search",
    seed: int | str | None = 0,
    effort: float | str | None = 1,
    regions_per_project: int | str | None = 10,
    validation_regions: int | str | None = None,
    test_regions: int | str | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    to: str | collections.abc.Sequence[str] | None = None,
    datetime: str | None = None,
    copy: bool | None = False,
    no_report: bool | None = False,
    json: bool | None = False,
    overwrite: bool | None = False,
    config: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
) -> Result:
    """Divide items into splits that are apart on the ground, balanced in classes and checked.

    Nothing is written unless `output_dir` is given.

    Parameters
    ----------
    *inputs : path or table
        Files or folders, or pandas, GeoPandas, Polars, Arrow or Hugging Face tables.
    id : str, optional
        The column that names each item; 'none' makes each row an item.
    label : str, optional
        The class of the object in each row; 'none' to use no labels.
    counts : str | Sequence[str], optional
        Columns that count one class each, or one JSON column of counts.
    value : str | Sequence[str], optional
        A regression target: binned for balance, and used for the range.
    labels : path or table, optional
        Objects in a second file, matched by place or by labels_id=.
    labels_id : str, optional
        The column of labels= that holds the item's id.
    masks : str | PathLike[str], optional
        Mask rasters, named like the items, to count class pixels in.
    where : str, optional
        Use only the rows that meet an SQL condition, as in "year > 2018".
    encoding : str, optional
        The encoding of text tables and shapefiles that are not in UTF-8, as in cp1250.
    xy : str | Sequence[str], optional
        The columns of a point (X,Y).
    bbox : str | Sequence[str], optional
        The columns of a box (W,S,E,N).
    geometry : str, optional
        A column of geometries, WKT or WKB.
    tile_id : str, optional
        A column of XYZ tile ids or quadkeys.
    crs : str, optional
        The CRS, a column that holds it, or 'none' for a plane (CODE|COL|none).
    size : str | float, optional
        The side of a square around each point.
    frame : str, optional
        The scene that each row's pixel coordinates belong to.
    images : str | PathLike[str], optional
        The items' images: GeoTIFFs give footprints, and others are compared.
    no_locations : bool, default False
        Ignore coordinates, and so do not check separation.
    ratios : str | Sequence[float] | Mapping[str, float], optional
        80/10/10 (the default), or train=60,val=20,test=20.
    targets : path or table, optional
        Exact counts: columns split, items, then one per class.
    folds : int | str, optional
        Make K folds; with ratios= they divide the train share.
    repeats : int | str, optional
        Make N different sets of folds=.
    leave_one_out : bool, default False
        Make a fold of each item or group.
    size_by : str | Sequence[str], optional
        A second size to hold beside the item count.
    buffer : str | float, optional
        The least gap between splits: auto, 900m, 2km, 512px or 0.
    link_within : str | float, optional
        Items this near share a split.
    time_gap : str | float, optional
        The least time between splits: 12h, 30d, 6mo or 1y.
    time_order : str, optional
        Whether training must come before testing (the default) or not (forward|any).
    max_drop : float | str, optional
        The most items to drop (for buffer='auto' the default is 30%).
    group : str | Sequence[str], optional
        Items with the same value share a split (COL|A*B).
    group_pattern : str | re.Pattern[str], optional
        Ids with the same first capture share a split.
    feature_id : str, optional
        An object seen in several items, which may appear in one split only (COL|A*B).
    time : str, optional
        Split by this date or number; places may then recur, unless buffer= is given.
    independent : bool, default False
        The items are unrelated: infer nothing from names, columns, cameras or pixels.
    match_images : bool, default False
        Compare pixels even though the items have footprints.
    target_area : path or table, optional
        Where the model will be used; chooses the separation in place of a buffer.
    background : str, optional
        The class of background points, which follow the presences and are not balanced.
    regions : int | str, default 1
        The fewest separate places in each held-out split.
    balance : str | Sequence[str], optional
        A column to distribute alike in every split (COL|A*B).
    sample : str | Mapping[str, object] | Sequence[str], optional
        Add a raster's value or a polygon layer's attribute at each item as a column (NAME=FILE).
    within : str, optional
        The project: each one that is large enough gives to every split.
    pin : path or table, optional
        Ids with the split that each must be in.
    keep : str | Sequence[str], optional
        Keep this split as the input has it.
    only : str | Sequence[str], optional
        What a split may hold, as in test:year=2020 or 'test:year>=2020' (SPLIT:COL=VALUE).
    extend : path or table, optional
        Keep an earlier split and place only new items.
    allow_vanished : bool, default False
        Let extend= go on though many ids vanish while many new ones appear.
    split_column : str, optional
        The column that holds the input's own split.
    method : str, default 'search'
        Search, exact (with a proof), regions (HOT's recipe) or greedy (OFO's).
    seed : int | str, default 0
        Another seed gives another good split.
    effort : float | str, default 1
        Multiplies the steps of the search.
    regions_per_project : int | str, default 10
        For method='regions': clusters in each project.
    validation_regions : int | str, optional
        For method='regions': clusters for validation (by default from the ratios).
    test_regions : int | str, optional
        For method='regions': clusters for test (by default from the ratios).
    output_dir : str | PathLike[str], optional
        The folder to write.
    to : str | Sequence[str], optional
        Also write parquet, geoparquet, gpkg, stac or areas.
    datetime : str, optional
        For to='stac': when the data is from, as 2021-06-30, 2019/2021 or a column (COL|DATE).
    copy : bool, default False
        Copy images in place of referring to them.
    no_report : bool, default False
        Do not write report.html.
    json : bool, default False
        Print the figures as JSON on standard output.
    overwrite : bool, default False
        Replace a different split in the folder.
    config : str | PathLike[str], optional
        A YAML file of these options, or an earlier split.json.
    scheduler : str, optional
        Run on this Dask cluster.

    Returns
    -------
    Result
        With the `manifest`, and each split's rows as `indices`.

    Raises
    ------
    InputError
        If the input or an option is wrong, or the input can be read in more than one way.
    InfeasibleError
        If the request cannot be met.

    Examples
    --------
    >>> import geomoat, pyarrow
    >>> plots = pyarrow.table({"lon": [10 + step / 100 for step in range(10)], "lat": [50.0] * 10})
    >>> geomoat.split(plots, ratios="80/20", buffer="500m").figures["sizes"]
    {'train': 8, 'test': 2}
    """

def tile(
    *rasters: object,
    encoding: str | None = None,
    ratios: str | collections.abc.Sequence[float] | collections.abc.Mapping[str, float] | None = None,
    targets: object = None,
    folds: int | str | None = None,
    buffer: str | float | None = None,
    link_within: str | float | None = None,
    max_drop: float | str | None = None,
    group: str | collections.abc.Sequence[str] | None = None,
    group_pattern: str | re.Pattern[str] | None = None,
    target_area: object = None,
    regions: int | str | None = 1,
    balance: str | collections.abc.Sequence[str] | None = None,
    sample: str | collections.abc.Mapping[str, object] | collections.abc.Sequence[str] | None = None,
    within: str | None = None,
    pin: object = None,
    only: str | collections.abc.Sequence[str] | None = None,
    extend: object = None,
    allow_vanished: bool | None = False,
    method: str | None = "search",
    seed: int | str | None = 0,
    effort: float | str | None = 1,
    output_dir: str | os.PathLike[str] | None = None,
    datetime: str | None = None,
    no_report: bool | None = False,
    json: bool | None = False,
    overwrite: bool | None = False,
    config: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    labels: object = None,
    label: str | None = None,
    masks: str | os.PathLike[str] | None = None,
    labelled_area: object = None,
    feature_id: str | None = None,
    crs: str | None = None,
    size: str | float | None = "512px",
    overlap: float | str | None = 0,
    overlap_train_only: bool | None = False,
    min_visible: float | str | None = "25%",
    label_width: str | float | None = "10px",
    max_nodata: float | str | None = "50%",
    max_empty: float | str | None = None,
    to: str | collections.abc.Sequence[str] | None = None,
    yolo_shape: str | None = "box",
    image_format: str | None = "tif",
    bands: str | collections.abc.Sequence[int] | None = None,
    stretch: str | collections.abc.Sequence[float] | None = None,
) -> Result:
    """Cut large rasters and their labels into tiles, in splits that share no pixel and no object.

    Nothing is cut unless `output_dir` is given, or until the result's `write` is called.

    Parameters
    ----------
    *rasters : path
        Rasters that GDAL reads, or folders of them. 'NAME=FILE' gives one a name for its tiles.
    encoding : str, optional
        The encoding of text tables and shapefiles that are not in UTF-8, as in cp1250.
    ratios : str | Sequence[float] | Mapping[str, float], optional
        80/10/10 (the default), or train=60,val=20,test=20.
    targets : path or table, optional
        Exact counts: columns split, items, then one per class.
    folds : int | str, optional
        Make K folds; with ratios= they divide the train share.
    buffer : str | float, optional
        The least gap between splits: auto, 900m, 2km, 512px or 0.
    link_within : str | float, optional
        Items this near share a split.
    max_drop : float | str, optional
        The most items to drop (for buffer='auto' the default is 30%).
    group : str | Sequence[str], optional
        Items with the same value share a split (COL|A*B).
    group_pattern : str | re.Pattern[str], optional
        Ids with the same first capture share a split.
    target_area : path or table, optional
        Where the model will be used; chooses the separation in place of a buffer.
    regions : int | str, default 1
        The fewest separate places in each held-out split.
    balance : str | Sequence[str], optional
        A column to distribute alike in every split (COL|A*B).
    sample : str | Mapping[str, object] | Sequence[str], optional
        Add a raster's value or a polygon layer's attribute at each item as a column (NAME=FILE).
    within : str, optional
        The project: each one that is large enough gives to every split.
    pin : path or table, optional
        Ids with the split that each must be in.
    only : str | Sequence[str], optional
        What a split may hold, as in test:year=2020 or 'test:year>=2020' (SPLIT:COL=VALUE).
    extend : path or table, optional
        Keep an earlier split and place only new items.
    allow_vanished : bool, default False
        Let extend= go on though many ids vanish while many new ones appear.
    method : str, default 'search'
        Search, exact (with a proof), regions (HOT's recipe) or greedy (OFO's).
    seed : int | str, default 0
        Another seed gives another good split.
    effort : float | str, default 1
        Multiplies the steps of the search.
    output_dir : str | PathLike[str], optional
        The folder to write.
    datetime : str, optional
        For to='stac': when the data is from, as 2021-06-30, 2019/2021 or a column (COL|DATE).
    no_report : bool, default False
        Do not write report.html.
    json : bool, default False
        Print the figures as JSON on standard output.
    overwrite : bool, default False
        Replace a different split in the folder.
    config : str | PathLike[str], optional
        A YAML file of these options, or an earlier split.json.
    scheduler : str, optional
        Run on this Dask cluster.
    labels : path or table, optional
        A layer of points, lines or polygons, in any CRS.
    label : str, optional
        The class of each object; 'none' makes them all one class.
    masks : str | PathLike[str], optional
        A raster of class codes, on any grid.
    labelled_area : path or table, optional
        The ground that was labelled: a layer, all of it, the rectangle around the labels, or only their polygons (FILE|all|extent|labels).
    feature_id : str, optional
        Labels with the same value are one object; 'none' lets an object be in several splits.
    crs : str, optional
        The CRS of rasters that state none.
    size : str | float, default '512px'
        The side of a tile, as in 512px or 100m.
    overlap : float | str, default 0
        How much of a tile's side its neighbour shows too.
    overlap_train_only : bool, default False
        Held-out tiles of a raster do not overlap each other.
    min_visible : float | str, default '25%'
        The least part of a cut object that gets a label.
    label_width : str | float, default '10px'
        The width that points and lines are given.
    max_nodata : float | str, default '50%'
        Leave out tiles with more nodata than this.
    max_empty : float | str, optional
        The most tiles without labels, of those used.
    to : str | Sequence[str], optional
        Write yolo, coco or masks (by default yolo, or masks for masks=); also parquet, geoparquet, gpkg, stac or areas.
    yolo_shape : str, default 'box'
        What a line of YOLO holds (box|polygon|oriented).
    image_format : str, default 'tif'
        Tif is georeferenced, with unchanged values (tif|png|jpg).
    bands : str | Sequence[int], optional
        The bands to write, counted from 1 (N,N,N).
    stretch : str | Sequence[float], optional
        The values that become 0 and 255 in png and jpg; by default from training tiles (LOW,HIGH).

    Returns
    -------
    Result
        With the `manifest` of the tiles.

    Raises
    ------
    InputError
        If the input or an option is wrong, or the labels seem to cover only part of the ground.
    InfeasibleError
        If the request cannot be met.
    """

def audit(
    *inputs: object,
    id: str | None = None,
    label: str | None = None,
    counts: str | collections.abc.Sequence[str] | None = None,
    value: str | collections.abc.Sequence[str] | None = None,
    labels: object = None,
    labels_id: str | None = None,
    masks: str | os.PathLike[str] | None = None,
    where: str | None = None,
    encoding: str | None = None,
    xy: str | collections.abc.Sequence[str] | None = None,
    bbox: str | collections.abc.Sequence[str] | None = None,
    geometry: str | None = None,
    tile_id: str | None = None,
    crs: str | None = None,
    size: str | float | None = None,
    frame: str | None = None,
    images: str | os.PathLike[str] | None = None,
    no_locations: bool | None = False,
    ratios: str | collections.abc.Sequence[float] | collections.abc.Mapping[str, float] | None = None,
    buffer: str | float | None = None,
    link_within: str | float | None = None,
    time_gap: str | float | None = None,
    time_order: str | None = None,
    group: str | collections.abc.Sequence[str] | None = None,
    group_pattern: str | re.Pattern[str] | None = None,
    feature_id: str | None = None,
    time: str | None = None,
    independent: bool | None = False,
    match_images: bool | None = False,
    balance: str | collections.abc.Sequence[str] | None = None,
    sample: str | collections.abc.Mapping[str, object] | collections.abc.Sequence[str] | None = None,
    split_column: str | None = None,
    manifest: object = None,
    list: str | collections.abc.Mapping[str, object] | collections.abc.Sequence[str] | None = None,
    repair: bool | None = False,
    repair_test: bool | None = False,
    seed: int | str | None = 0,
    effort: float | str | None = 1,
    output_dir: str | os.PathLike[str] | None = None,
    no_report: bool | None = False,
    json: bool | None = False,
    overwrite: bool | None = False,
    config: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
) -> Result:
    """Measure the leaks and the balance of a split made elsewhere, and with `repair` mend it.

    Parameters
    ----------
    *inputs : path or table
        Files or folders, or pandas, GeoPandas, Polars, Arrow or Hugging Face tables.
    id : str, optional
        The column that names each item; 'none' makes each row an item.
    label : str, optional
        The class of the object in each row; 'none' to use no labels.
    counts : str | Sequence[str], optional
        Columns that count one class each, or one JSON column of counts.
    value : str | Sequence[str], optional
        A regression target: binned for balance, and used for the range.
    labels : path or table, optional
        Objects in a second file, matched by place or by labels_id=.
    labels_id : str, optional
        The column of labels= that holds the item's id.
    masks : str | PathLike[str], optional
        Mask rasters, named like the items, to count class pixels in.
    where : str, optional
        Use only the rows that meet an SQL condition, as in "year > 2018".
    encoding : str, optional
        The encoding of text tables and shapefiles that are not in UTF-8, as in cp1250.
    xy : str | Sequence[str], optional
        The columns of a point (X,Y).
    bbox : str | Sequence[str], optional
        The columns of a box (W,S,E,N).
    geometry : str, optional
        A column of geometries, WKT or WKB.
    tile_id : str, optional
        A column of XYZ tile ids or quadkeys.
    crs : str, optional
        The CRS, a column that holds it, or 'none' for a plane (CODE|COL|none).
    size : str | float, optional
        The side of a square around each point.
    frame : str, optional
        The scene that each row's pixel coordinates belong to.
    images : str | PathLike[str], optional
        The items' images: GeoTIFFs give footprints, and others are compared.
    no_locations : bool, default False
        Ignore coordinates, and so do not check separation.
    ratios : str | Sequence[float] | Mapping[str, float], optional
        80/10/10 (the default), or train=60,val=20,test=20.
    buffer : str | float, optional
        The least gap between splits: auto, 900m, 2km, 512px or 0.
    link_within : str | float, optional
        Items this near share a split.
    time_gap : str | float, optional
        The least time between splits: 12h, 30d, 6mo or 1y.
    time_order : str, optional
        Whether training must come before testing (the default) or not (forward|any).
    group : str | Sequence[str], optional
        Items with the same value share a split (COL|A*B).
    group_pattern : str | re.Pattern[str], optional
        Ids with the same first capture share a split.
    feature_id : str, optional
        An object seen in several items, which may appear in one split only (COL|A*B).
    time : str, optional
        Split by this date or number; places may then recur, unless buffer= is given.
    independent : bool, default False
        The items are unrelated: infer nothing from names, columns, cameras or pixels.
    match_images : bool, default False
        Compare pixels even though the items have footprints.
    balance : str | Sequence[str], optional
        A column to distribute alike in every split (COL|A*B).
    sample : str | Mapping[str, object] | Sequence[str], optional
        Add a raster's value or a polygon layer's attribute at each item as a column (NAME=FILE).
    split_column : str, optional
        The column that holds the input's own split.
    manifest : path or table, optional
        Ids with their splits.
    list : str | Mapping[str, object] | Sequence[str], optional
        A text file of one split's ids (SPLIT=FILE).
    repair : bool, default False
        Mend the leaks with as few changes as possible.
    repair_test : bool, default False
        Let repair=True change the test set too.
    seed : int | str, default 0
        Another seed gives another good split.
    effort : float | str, default 1
        Multiplies the steps of the search.
    output_dir : str | PathLike[str], optional
        The folder to write.
    no_report : bool, default False
        Do not write report.html.
    json : bool, default False
        Print the figures as JSON on standard output.
    overwrite : bool, default False
        Replace a different split in the folder.
    config : str | PathLike[str], optional
        A YAML file of these options, or an earlier split.json.
    scheduler : str, optional
        Run on this Dask cluster.

    Returns
    -------
    Result
        A leak raises nothing: see `figures["offending"]` and `tables["leaks"]`.

    Examples
    --------
    >>> import geomoat, pyarrow
    >>> plots = pyarrow.table({"lon": [10.0, 10.001, 11.0], "lat": [50.0] * 3, "split": ["train", "test", "test"]})
    >>> geomoat.audit(plots, split_column="split", buffer="500m").figures["leaking"]
    {'test': 1}
    """

def score(
    *inputs: object,
    id: str | None = None,
    label: str | None = None,
    counts: str | collections.abc.Sequence[str] | None = None,
    value: str | collections.abc.Sequence[str] | None = None,
    labels: object = None,
    labels_id: str | None = None,
    masks: str | os.PathLike[str] | None = None,
    where: str | None = None,
    encoding: str | None = None,
    xy: str | collections.abc.Sequence[str] | None = None,
    bbox: str | collections.abc.Sequence[str] | None = None,
    geometry: str | None = None,
    tile_id: str | None = None,
    crs: str | None = None,
    size: str | float | None = None,
    frame: str | None = None,
    images: str | os.PathLike[str] | None = None,
    no_locations: bool | None = False,
    group: str | collections.abc.Sequence[str] | None = None,
    group_pattern: str | re.Pattern[str] | None = None,
    feature_id: str | None = None,
    time: str | None = None,
    independent: bool | None = False,
    link_within: str | float | None = None,
    split_column: str | None = None,
    manifest: object = None,
    output_dir: str | os.PathLike[str] | None = None,
    no_report: bool | None = False,
    json: bool | None = False,
    overwrite: bool | None = False,
    config: str | os.PathLike[str] | None = None,
    predictions: object = None,
    predictions_id: str | None = None,
    predicted: str | collections.abc.Sequence[str] | None = None,
    probability: str | collections.abc.Sequence[str] | None = None,
    positive: str | None = None,
    item_score: str | collections.abc.Sequence[str] | None = None,
) -> Result:
    """Score one or more models on the held-out items, with 95% intervals that allow for spatial correlation.

    `manifest` may be a `Result`. `predictions` may be an array in the input's row order, or a dict of models.

    Parameters
    ----------
    *inputs : path or table
        What was split.
    id : str, optional
        The column that names each item; 'none' makes each row an item.
    label : str, optional
        The class of the object in each row; 'none' to use no labels.
    counts : str | Sequence[str], optional
        Columns that count one class each, or one JSON column of counts.
    value : str | Sequence[str], optional
        A regression target: binned for balance, and used for the range.
    labels : path or table, optional
        Objects in a second file, matched by place or by labels_id=.
    labels_id : str, optional
        The column of labels= that holds the item's id.
    masks : str | PathLike[str], optional
        Mask rasters, named like the items, to count class pixels in.
    where : str, optional
        Use only the rows that meet an SQL condition, as in "year > 2018".
    encoding : str, optional
        The encoding of text tables and shapefiles that are not in UTF-8, as in cp1250.
    xy : str | Sequence[str], optional
        The columns of a point (X,Y).
    bbox : str | Sequence[str], optional
        The columns of a box (W,S,E,N).
    geometry : str, optional
        A column of geometries, WKT or WKB.
    tile_id : str, optional
        A column of XYZ tile ids or quadkeys.
    crs : str, optional
        The CRS, a column that holds it, or 'none' for a plane (CODE|COL|none).
    size : str | float, optional
        The side of a square around each point.
    frame : str, optional
        The scene that each row's pixel coordinates belong to.
    images : str | PathLike[str], optional
        The items' images: GeoTIFFs give footprints, and others are compared.
    no_locations : bool, default False
        Ignore coordinates, and so do not check separation.
    group : str | Sequence[str], optional
        Items with the same value share a split (COL|A*B).
    group_pattern : str | re.Pattern[str], optional
        Ids with the same first capture share a split.
    feature_id : str, optional
        An object seen in several items, which may appear in one split only (COL|A*B).
    time : str, optional
        Split by this date or number; places may then recur, unless buffer= is given.
    independent : bool, default False
        The items are unrelated: infer nothing from names, columns, cameras or pixels.
    link_within : str | float, optional
        Items this near share a split.
    split_column : str, optional
        The column that holds the input's own split.
    manifest : path or table, optional
        Ids with their splits.
    output_dir : str | PathLike[str], optional
        The folder to write.
    no_report : bool, default False
        Do not write report.html.
    json : bool, default False
        Print the figures as JSON on standard output.
    overwrite : bool, default False
        Replace a different split in the folder.
    config : str | PathLike[str], optional
        A YAML file of these options, or an earlier split.json.
    predictions : path or table, optional
        Ids with a model's predictions; give several to compare models.
    predictions_id : str, optional
        The column of their ids; 'none' if they are in the order of the input's rows.
    predicted : str | Sequence[str], optional
        A column of predicted values or classes.
    probability : str | Sequence[str], optional
        The probability of one of two classes, or of each class, as in 'p_*'.
    positive : str, optional
        The class that a single probability is of.
    item_score : str | Sequence[str], optional
        A score for each item, such as IoU, to average.

    Returns
    -------
    Result
        With the `tables` 'scores', 'differences' and 'by_distance'.

    Examples
    --------
    >>> import geomoat, pyarrow
    >>> plots = pyarrow.table({"lon": range(10), "lat": [50.0] * 10, "height": range(10)})
    >>> folds = geomoat.split(plots, value="height", folds=2, buffer="1km")
    >>> first = geomoat.score(plots, manifest=folds, predictions=[h + 2.0 for h in range(10)]).figures["scores"][0]
    >>> first["metric"], first["value"]
    ('rmse', 2.0)
    """

def estimate_range(
    *inputs: object,
    id: str | None = None,
    label: str | None = None,
    counts: str | collections.abc.Sequence[str] | None = None,
    value: str | collections.abc.Sequence[str] | None = None,
    labels: object = None,
    labels_id: str | None = None,
    masks: str | os.PathLike[str] | None = None,
    where: str | None = None,
    encoding: str | None = None,
    xy: str | collections.abc.Sequence[str] | None = None,
    bbox: str | collections.abc.Sequence[str] | None = None,
    geometry: str | None = None,
    tile_id: str | None = None,
    crs: str | None = None,
    size: str | float | None = None,
    frame: str | None = None,
    images: str | os.PathLike[str] | None = None,
    no_locations: bool | None = False,
    size_by: str | collections.abc.Sequence[str] | None = None,
    ratios: str | collections.abc.Sequence[float] | collections.abc.Mapping[str, float] | None = None,
    folds: int | str | None = None,
    group: str | collections.abc.Sequence[str] | None = None,
    group_pattern: str | re.Pattern[str] | None = None,
    feature_id: str | None = None,
    time: str | None = None,
    independent: bool | None = False,
    match_images: bool | None = False,
    link_within: str | float | None = None,
    balance: str | collections.abc.Sequence[str] | None = None,
    sample: str | collections.abc.Mapping[str, object] | collections.abc.Sequence[str] | None = None,
    within: str | None = None,
    only: str | collections.abc.Sequence[str] | None = None,
    split_column: str | None = None,
    seed: int | str | None = 0,
    output_dir: str | os.PathLike[str] | None = None,
    no_report: bool | None = False,
    json: bool | None = False,
    overwrite: bool | None = False,
    config: str | os.PathLike[str] | None = None,
) -> Result:
    """Estimate how far the spatial correlation of the labels or values reaches, and what a buffer would cost.

    Parameters
    ----------
    *inputs : path or table
        Files or folders, or pandas, GeoPandas, Polars, Arrow or Hugging Face tables.
    id : str, optional
        The column that names each item; 'none' makes each row an item.
    label : str, optional
        The class of the object in each row; 'none' to use no labels.
    counts : str | Sequence[str], optional
        Columns that count one class each, or one JSON column of counts.
    value : str | Sequence[str], optional
        A regression target: binned for balance, and used for the range.
    labels : path or table, optional
        Objects in a second file, matched by place or by labels_id=.
    labels_id : str, optional
        The column of labels= that holds the item's id.
    masks : str | PathLike[str], optional
        Mask rasters, named like the items, to count class pixels in.
    where : str, optional
        Use only the rows that meet an SQL condition, as in "year > 2018".
    encoding : str, optional
        The encoding of text tables and shapefiles that are not in UTF-8, as in cp1250.
    xy : str | Sequence[str], optional
        The columns of a point (X,Y).
    bbox : str | Sequence[str], optional
        The columns of a box (W,S,E,N).
    geometry : str, optional
        A column of geometries, WKT or WKB.
    tile_id : str, optional
        A column of XYZ tile ids or quadkeys.
    crs : str, optional
        The CRS, a column that holds it, or 'none' for a plane (CODE|COL|none).
    size : str | float, optional
        The side of a square around each point.
    frame : str, optional
        The scene that each row's pixel coordinates belong to.
    images : str | PathLike[str], optional
        The items' images: GeoTIFFs give footprints, and others are compared.
    no_locations : bool, default False
        Ignore coordinates, and so do not check separation.
    size_by : str | Sequence[str], optional
        A second size to hold beside the item count.
    ratios : str | Sequence[float] | Mapping[str, float], optional
        80/10/10 (the default), or train=60,val=20,test=20.
    folds : int | str, optional
        Make K folds; with ratios= they divide the train share.
    group : str | Sequence[str], optional
        Items with the same value share a split (COL|A*B).
    group_pattern : str | re.Pattern[str], optional
        Ids with the same first capture share a split.
    feature_id : str, optional
        An object seen in several items, which may appear in one split only (COL|A*B).
    time : str, optional
        Split by this date or number; places may then recur, unless buffer= is given.
    independent : bool, default False
        The items are unrelated: infer nothing from names, columns, cameras or pixels.
    match_images : bool, default False
        Compare pixels even though the items have footprints.
    link_within : str | float, optional
        Items this near share a split.
    balance : str | Sequence[str], optional
        A column to distribute alike in every split (COL|A*B).
    sample : str | Mapping[str, object] | Sequence[str], optional
        Add a raster's value or a polygon layer's attribute at each item as a column (NAME=FILE).
    within : str, optional
        The project: each one that is large enough gives to every split.
    only : str | Sequence[str], optional
        What a split may hold, as in test:year=2020 or 'test:year>=2020' (SPLIT:COL=VALUE).
    split_column : str, optional
        The column that holds the input's own split.
    seed : int | str, default 0
        Another seed gives another good split.
    output_dir : str | PathLike[str], optional
        The folder to write.
    no_report : bool, default False
        Do not write report.html.
    json : bool, default False
        Print the figures as JSON on standard output.
    overwrite : bool, default False
        Replace a different split in the folder.
    config : str | PathLike[str], optional
        A YAML file of these options, or an earlier split.json.

    Returns
    -------
    Result
        With `figures["range_m"]`, which is None where no range is supported.

    Examples
    --------
    >>> import geomoat, numpy, pyarrow
    >>> lon, lat, noise = numpy.random.default_rng(0).random((3, 500))
    >>> plots = pyarrow.table({"lon": lon, "lat": lat, "noise": noise})
    >>> geomoat.estimate_range(plots, value="noise").figures["range_status"]
    'no_structure'
    """

def export(
    *inputs: object,
    id: str | None = None,
    label: str | None = None,
    counts: str | collections.abc.Sequence[str] | None = None,
    value: str | collections.abc.Sequence[str] | None = None,
    labels: object = None,
    labels_id: str | None = None,
    masks: str | os.PathLike[str] | None = None,
    where: str | None = None,
    encoding: str | None = None,
    xy: str | collections.abc.Sequence[str] | None = None,
    bbox: str | collections.abc.Sequence[str] | None = None,
    geometry: str | None = None,
    tile_id: str | None = None,
    crs: str | None = None,
    size: str | float | None = None,
    frame: str | None = None,
    images: str | os.PathLike[str] | None = None,
    no_locations: bool | None = False,
    independent: bool | None = False,
    manifest: object = None,
    output_dir: str | os.PathLike[str] | None = None,
    to: str | collections.abc.Sequence[str] | None = None,
    datetime: str | None = None,
    copy: bool | None = False,
    no_report: bool | None = False,
    json: bool | None = False,
    overwrite: bool | None = False,
    config: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
) -> Result:
    """Divide the inputs as a saved `manifest` says, to write their files again or in another format.

    Parameters
    ----------
    *inputs : path or table
        Files or folders, or pandas, GeoPandas, Polars, Arrow or Hugging Face tables.
    id : str, optional
        The column that names each item; 'none' makes each row an item.
    label : str, optional
        The class of the object in each row; 'none' to use no labels.
    counts : str | Sequence[str], optional
        Columns that count one class each, or one JSON column of counts.
    value : str | Sequence[str], optional
        A regression target: binned for balance, and used for the range.
    labels : path or table, optional
        Objects in a second file, matched by place or by labels_id=.
    labels_id : str, optional
        The column of labels= that holds the item's id.
    masks : str | PathLike[str], optional
        Mask rasters, named like the items, to count class pixels in.
    where : str, optional
        Use only the rows that meet an SQL condition, as in "year > 2018".
    encoding : str, optional
        The encoding of text tables and shapefiles that are not in UTF-8, as in cp1250.
    xy : str | Sequence[str], optional
        The columns of a point (X,Y).
    bbox : str | Sequence[str], optional
        The columns of a box (W,S,E,N).
    geometry : str, optional
        A column of geometries, WKT or WKB.
    tile_id : str, optional
        A column of XYZ tile ids or quadkeys.
    crs : str, optional
        The CRS, a column that holds it, or 'none' for a plane (CODE|COL|none).
    size : str | float, optional
        The side of a square around each point.
    frame : str, optional
        The scene that each row's pixel coordinates belong to.
    images : str | PathLike[str], optional
        The items' images: GeoTIFFs give footprints, and others are compared.
    no_locations : bool, default False
        Ignore coordinates, and so do not check separation.
    independent : bool, default False
        The items are unrelated: infer nothing from names, columns, cameras or pixels.
    manifest : path or table, optional
        Ids with their splits.
    output_dir : str | PathLike[str], optional
        The folder to write.
    to : str | Sequence[str], optional
        Also write parquet, geoparquet, gpkg, stac or areas.
    datetime : str, optional
        For to='stac': when the data is from, as 2021-06-30, 2019/2021 or a column (COL|DATE).
    copy : bool, default False
        Copy images in place of referring to them.
    no_report : bool, default False
        Do not write report.html.
    json : bool, default False
        Print the figures as JSON on standard output.
    overwrite : bool, default False
        Replace a different split in the folder.
    config : str | PathLike[str], optional
        A YAML file of these options, or an earlier split.json.
    scheduler : str, optional
        Run on this Dask cluster.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geomoat, pyarrow
    >>> manifest = pyarrow.table({"id": ["a", "b", "c"], "split": ["train", "test", "train"]})
    >>> geomoat.export(pyarrow.table({"id": ["c", "b", "a"]}), manifest=manifest).indices["test"].tolist()
    [1]
    """

def withhold(
    *inputs: object,
    id: str | None = None,
    label: str | None = None,
    counts: str | collections.abc.Sequence[str] | None = None,
    value: str | collections.abc.Sequence[str] | None = None,
    labels: object = None,
    labels_id: str | None = None,
    masks: str | os.PathLike[str] | None = None,
    where: str | None = None,
    encoding: str | None = None,
    xy: str | collections.abc.Sequence[str] | None = None,
    bbox: str | collections.abc.Sequence[str] | None = None,
    geometry: str | None = None,
    tile_id: str | None = None,
    crs: str | None = None,
    size: str | float | None = None,
    frame: str | None = None,
    images: str | os.PathLike[str] | None = None,
    no_locations: bool | None = False,
    size_by: str | collections.abc.Sequence[str] | None = None,
    buffer: str | float | None = None,
    link_within: str | float | None = None,
    group: str | collections.abc.Sequence[str] | None = None,
    group_pattern: str | re.Pattern[str] | None = None,
    balance: str | collections.abc.Sequence[str] | None = None,
    sample: str | collections.abc.Mapping[str, object] | collections.abc.Sequence[str] | None = None,
    pin: object = None,
    keep: str | collections.abc.Sequence[str] | None = None,
    only: str | collections.abc.Sequence[str] | None = None,
    extend: object = None,
    allow_vanished: bool | None = False,
    split_column: str | None = None,
    method: str | None = "search",
    seed: int | str | None = 0,
    effort: float | str | None = 1,
    output_dir: str | os.PathLike[str] | None = None,
    no_report: bool | None = False,
    json: bool | None = False,
    overwrite: bool | None = False,
    config: str | os.PathLike[str] | None = None,
    plots: object = None,
    missions: object = None,
    trees: object = None,
    pairs: object = None,
    coregistered: object = None,
    mission_id: str | None = None,
    pair_columns: str | collections.abc.Sequence[str] | None = None,
    project: str | None = None,
    mission_project: str | None = None,
    share: float | str | None = None,
    between: str | collections.abc.Sequence[float] | None = None,
    thin: str | collections.abc.Sequence[str] | None = None,
    thin_every: int | str | None = 4,
    never_plots: str | collections.abc.Sequence[str] | None = None,
    never_missions: str | collections.abc.Sequence[str] | None = None,
    require_plots: str | collections.abc.Sequence[str] | None = None,
    require_missions: str | collections.abc.Sequence[str] | None = None,
    fresh: bool | None = False,
    flag_name: str | None = "withheld_from_training",
    tree_plot_id: str | None = None,
    species: str | None = None,
    dbh: str | None = None,
    height: str | None = None,
    status: str | None = None,
    dbh_unit: str | None = "cm",
    height_unit: str | None = "m",
    live_codes: str | collections.abc.Sequence[str] | None = "L,live,alive",
    min_dbh: float | str | None = 20,
    plantations: str | collections.abc.Sequence[str] | None = None,
    dbh_from_height: str | collections.abc.Sequence[float] | None = "0.3136489,0.84623571",
    plot_area: str | float | None = None,
    plot_area_unit: str | None = None,
    common_species: int | str | None = 20,
    composition_clusters: int | str | None = 8,
    altitude: str | None = None,
    pitch: str | None = None,
    nadir_altitude: str | collections.abc.Sequence[float] | None = "100,160",
    nadir_pitch: str | collections.abc.Sequence[float] | None = "0,10",
    oblique_altitude: str | collections.abc.Sequence[float] | None = "60,120",
    oblique_pitch: str | collections.abc.Sequence[float] | None = "18,38",
) -> Result:
    """Choose a representative part of a catalogue of ground plots and drone missions to keep from training.

    Parameters
    ----------
    *inputs : path or table
        The plots. They can be left out where there are only `missions`.
    id : str, optional
        The column that names each item; 'none' makes each row an item.
    label : str, optional
        The class of the object in each row; 'none' to use no labels.
    counts : str | Sequence[str], optional
        Columns that count one class each, or one JSON column of counts.
    value : str | Sequence[str], optional
        A regression target: binned for balance, and used for the range.
    labels : path or table, optional
        Objects in a second file, matched by place or by labels_id=.
    labels_id : str, optional
        The column of labels= that holds the item's id.
    masks : str | PathLike[str], optional
        Mask rasters, named like the items, to count class pixels in.
    where : str, optional
        Use only the rows that meet an SQL condition, as in "year > 2018".
    encoding : str, optional
        The encoding of text tables and shapefiles that are not in UTF-8, as in cp1250.
    xy : str | Sequence[str], optional
        The columns of a point (X,Y).
    bbox : str | Sequence[str], optional
        The columns of a box (W,S,E,N).
    geometry : str, optional
        A column of geometries, WKT or WKB.
    tile_id : str, optional
        A column of XYZ tile ids or quadkeys.
    crs : str, optional
        The CRS, a column that holds it, or 'none' for a plane (CODE|COL|none).
    size : str | float, optional
        The side of a square around each point.
    frame : str, optional
        The scene that each row's pixel coordinates belong to.
    images : str | PathLike[str], optional
        The items' images: GeoTIFFs give footprints, and others are compared.
    no_locations : bool, default False
        Ignore coordinates, and so do not check separation.
    size_by : str | Sequence[str], optional
        A second size to hold beside the item count.
    buffer : str | float, optional
        The least gap between splits: auto, 900m, 2km, 512px or 0.
    link_within : str | float, optional
        Items this near share a split.
    group : str | Sequence[str], optional
        Items with the same value share a split (COL|A*B).
    group_pattern : str | re.Pattern[str], optional
        Ids with the same first capture share a split.
    balance : str | Sequence[str], optional
        A column to distribute alike in every split (COL|A*B).
    sample : str | Mapping[str, object] | Sequence[str], optional
        Add a raster's value or a polygon layer's attribute at each item as a column (NAME=FILE).
    pin : path or table, optional
        Ids with the split that each must be in.
    keep : str | Sequence[str], optional
        Keep this split as the input has it.
    only : str | Sequence[str], optional
        What a split may hold, as in test:year=2020 or 'test:year>=2020' (SPLIT:COL=VALUE).
    extend : path or table, optional
        Keep an earlier split and place only new items.
    allow_vanished : bool, default False
        Let extend= go on though many ids vanish while many new ones appear.
    split_column : str, optional
        The column that holds the input's own split.
    method : str, default 'search'
        Search, exact (with a proof), regions (HOT's recipe) or greedy (OFO's).
    seed : int | str, default 0
        Another seed gives another good split.
    effort : float | str, default 1
        Multiplies the steps of the search.
    output_dir : str | PathLike[str], optional
        The folder to write.
    no_report : bool, default False
        Do not write report.html.
    json : bool, default False
        Print the figures as JSON on standard output.
    overwrite : bool, default False
        Replace a different split in the folder.
    config : str | PathLike[str], optional
        A YAML file of these options, or an earlier split.json.
    plots : path or table, optional
        The ground plots; the same as INPUT, for a config file.
    missions : path or table, optional
        The drone missions.
    trees : path or table, optional
        A row per tree, with its plot's id.
    pairs : path or table, optional
        A row per pair of missions.
    coregistered : path or table, optional
        The ids of the plots that are co-registered to a pair.
    mission_id : str, optional
        The column that names each mission (usually mission_id).
    pair_columns : str | Sequence[str], optional
        The two columns of pairs= (usually the two with 'mission' in their names) (A,B).
    project : str, optional
        Each plot's project (usually project_name or project_id), or 'none'.
    mission_project : str, optional
        The same for missions.
    share : float | str, optional
        How much to withhold (18.5%, or the middle of between=).
    between : str | Sequence[float], optional
        The limits on every share (15%,22%, or in proportion to share=) (LOW,HIGH).
    thin : str | Sequence[str], optional
        Projects of many small plots, to count only some of.
    thin_every : int | str, default 4
        Of a thinned project's plots, count one in this many.
    never_plots : str | Sequence[str], optional
        Plots never to withhold, as in 0081,0242..0269.
    never_missions : str | Sequence[str], optional
        Missions never to withhold.
    require_plots : str | Sequence[str], optional
        Plots that must be withheld.
    require_missions : str | Sequence[str], optional
        Missions that must be withheld.
    fresh : bool, default False
        Ignore flags that are already true in the input.
    flag_name : str, default 'withheld_from_training'
        The column to add to your files.
    tree_plot_id : str, optional
        Each tree's plot (usually the plots' own id column, or plot_id).
    species : str, optional
        The species (usually species_code or species), or 'none'.
    dbh : str, optional
        The diameter at breast height (usually dbh), or 'none'.
    height : str, optional
        The height (usually height), or 'none'.
    status : str, optional
        Live or dead (usually live_dead or status), or 'none'.
    dbh_unit : str, default 'cm'
        The unit of the DBH column (cm|mm|m|in).
    height_unit : str, default 'm'
        The unit of the height column (m|ft).
    live_codes : str | Sequence[str], default 'L,live,alive'
        Statuses that mean live; so does a blank.
    min_dbh : float | str, default 20
        Count only trees thicker than this.
    plantations : str | Sequence[str], optional
        Plots in which every tree counts.
    dbh_from_height : str | Sequence[float], default '0.3136489,0.84623571'
        A missing DBH in cm is exp((ln(height in m - 1.3) + A) / B) (A,B).
    plot_area : str | float, optional
        A column of areas, or 0.04ha for all (usually plot_area_ha, else the footprint's area) (COL|AREA).
    plot_area_unit : str, optional
        The unit of the column of areas (usually ha) (ha|m2|ac).
    common_species : int | str, default 20
        A species is common with more trees than this.
    composition_clusters : int | str, default 8
        The number of composition classes.
    altitude : str, optional
        Each mission's altitude in metres (usually altitude_nominal).
    pitch : str, optional
        Each mission's camera pitch in degrees from nadir (usually camera_pitch).
    nadir_altitude : str | Sequence[float], default '100,160'
        High-nadir metres (LOW,HIGH).
    nadir_pitch : str | Sequence[float], default '0,10'
        High-nadir degrees (LOW,HIGH).
    oblique_altitude : str | Sequence[float], default '60,120'
        Low-oblique metres (LOW,HIGH).
    oblique_pitch : str | Sequence[float], default '18,38'
        Low-oblique degrees (LOW,HIGH).

    Returns
    -------
    Result
        Its splits are 'train' and 'withheld'.

    Examples
    --------
    >>> import geomoat, pyarrow
    >>> plots = pyarrow.table({"plot_id": range(20), "lon": range(20), "lat": [50.0] * 20, "rain": range(20)})
    >>> geomoat.withhold(plots, balance="rain", share="20%").figures["sizes"]
    {'train': 16, 'withheld': 4}
    """

class SpatialKFold(cross_validation.SpatialKFold):
    def __init__(
        self,
        places: Any = None,
        n_splits: int = 5,
        *,
        random_state: Any = 0,
        id: str | None = None,
        label: str | None = None,
        counts: str | collections.abc.Sequence[str] | None = None,
        value: str | collections.abc.Sequence[str] | None = None,
        labels: object = None,
        labels_id: str | None = None,
        masks: str | os.PathLike[str] | None = None,
        encoding: str | None = None,
        xy: str | collections.abc.Sequence[str] | None = None,
        bbox: str | collections.abc.Sequence[str] | None = None,
        geometry: str | None = None,
        tile_id: str | None = None,
        crs: str | None = None,
        size: str | float | None = None,
        frame: str | None = None,
        images: str | os.PathLike[str] | None = None,
        no_locations: bool | None = False,
        repeats: int | str | None = None,
        leave_one_out: bool | None = False,
        size_by: str | collections.abc.Sequence[str] | None = None,
        buffer: str | float | None = None,
        link_within: str | float | None = None,
        time_gap: str | float | None = None,
        time_order: str | None = None,
        max_drop: float | str | None = None,
        group: str | collections.abc.Sequence[str] | None = None,
        group_pattern: str | re.Pattern[str] | None = None,
        feature_id: str | None = None,
        time: str | None = None,
        independent: bool | None = False,
        match_images: bool | None = False,
        target_area: object = None,
        background: str | None = None,
        regions: int | str | None = 1,
        balance: str | collections.abc.Sequence[str] | None = None,
        sample: str | collections.abc.Mapping[str, object] | collections.abc.Sequence[str] | None = None,
        within: str | None = None,
        pin: object = None,
        keep: str | collections.abc.Sequence[str] | None = None,
        only: str | collections.abc.Sequence[str] | None = None,
        extend: object = None,
        allow_vanished: bool | None = False,
        split_column: str | None = None,
        method: str | None = "search",
        seed: int | str | None = 0,
        effort: float | str | None = 1,
        regions_per_project: int | str | None = 10,
        validation_regions: int | str | None = None,
        test_regions: int | str | None = None,
        to: str | collections.abc.Sequence[str] | None = None,
        datetime: str | None = None,
        copy: bool | None = False,
        no_report: bool | None = False,
        json: bool | None = False,
        overwrite: bool | None = False,
        config: str | os.PathLike[str] | None = None,
        scheduler: str | None = None,
    ) -> None:
        """Read the places. The folds are made by `split`.

        Parameters
        ----------
        places : path, table, GeoSeries or array_like, optional
            One row for each row of X. An array holds points (x, y), boxes (west, south, east, north) or geometries.
            By default they are in X: its geometry, or the columns that `xy` names or numbers.
        n_splits : int, default 5
            The number of folds.
        random_state : int, RandomState or None, default 0
            The seed, or a generator to draw it from once. None draws it from NumPy's global generator.
        id : str, optional
            The column that names each item; 'none' makes each row an item.
        label : str, optional
            The class of the object in each row; 'none' to use no labels.
        counts : str | Sequence[str], optional
            Columns that count one class each, or one JSON column of counts.
        value : str | Sequence[str], optional
            A regression target: binned for balance, and used for the range.
        labels : path or table, optional
            Objects in a second file, matched by place or by labels_id=.
        labels_id : str, optional
            The column of labels= that holds the item's id.
        masks : str | PathLike[str], optional
            Mask rasters, named like the items, to count class pixels in.
        encoding : str, optional
            The encoding of text tables and shapefiles that are not in UTF-8, as in cp1250.
        xy : str | Sequence[str], optional
            The columns of a point (X,Y).
        bbox : str | Sequence[str], optional
            The columns of a box (W,S,E,N).
        geometry : str, optional
            A column of geometries, WKT or WKB.
        tile_id : str, optional
            A column of XYZ tile ids or quadkeys.
        crs : str, optional
            The CRS, a column that holds it, or 'none' for a plane (CODE|COL|none).
        size : str | float, optional
            The side of a square around each point.
        frame : str, optional
            The scene that each row's pixel coordinates belong to.
        images : str | PathLike[str], optional
            The items' images: GeoTIFFs give footprints, and others are compared.
        no_locations : bool, default False
            Ignore coordinates, and so do not check separation.
        repeats : int | str, optional
            Make N different sets of folds=.
        leave_one_out : bool, default False
            Make a fold of each item or group.
        size_by : str | Sequence[str], optional
            A second size to hold beside the item count.
        buffer : str | float, optional
            The least gap between splits: auto, 900m, 2km, 512px or 0.
        link_within : str | float, optional
            Items this near share a split.
        time_gap : str | float, optional
            The least time between splits: 12h, 30d, 6mo or 1y.
        time_order : str, optional
            Whether training must come before testing (the default) or not (forward|any).
        max_drop : float | str, optional
            The most items to drop (for buffer='auto' the default is 30%).
        group : str | Sequence[str], optional
            Items with the same value share a split (COL|A*B).
        group_pattern : str | re.Pattern[str], optional
            Ids with the same first capture share a split.
        feature_id : str, optional
            An object seen in several items, which may appear in one split only (COL|A*B).
        time : str, optional
            Split by this date or number; places may then recur, unless buffer= is given.
        independent : bool, default False
            The items are unrelated: infer nothing from names, columns, cameras or pixels.
        match_images : bool, default False
            Compare pixels even though the items have footprints.
        target_area : path or table, optional
            Where the model will be used; chooses the separation in place of a buffer.
        background : str, optional
            The class of background points, which follow the presences and are not balanced.
        regions : int | str, default 1
            The fewest separate places in each held-out split.
        balance : str | Sequence[str], optional
            A column to distribute alike in every split (COL|A*B).
        sample : str | Mapping[str, object] | Sequence[str], optional
            Add a raster's value or a polygon layer's attribute at each item as a column (NAME=FILE).
        within : str, optional
            The project: each one that is large enough gives to every split.
        pin : path or table, optional
            Ids with the split that each must be in.
        keep : str | Sequence[str], optional
            Keep this split as the input has it.
        only : str | Sequence[str], optional
            What a split may hold, as in test:year=2020 or 'test:year>=2020' (SPLIT:COL=VALUE).
        extend : path or table, optional
            Keep an earlier split and place only new items.
        allow_vanished : bool, default False
            Let extend= go on though many ids vanish while many new ones appear.
        split_column : str, optional
            The column that holds the input's own split.
        method : str, default 'search'
            Search, exact (with a proof), regions (HOT's recipe) or greedy (OFO's).
        seed : int | str, default 0
            Another seed gives another good split.
        effort : float | str, default 1
            Multiplies the steps of the search.
        regions_per_project : int | str, default 10
            For method='regions': clusters in each project.
        validation_regions : int | str, optional
            For method='regions': clusters for validation (by default from the ratios).
        test_regions : int | str, optional
            For method='regions': clusters for test (by default from the ratios).
        to : str | Sequence[str], optional
            Also write parquet, geoparquet, gpkg, stac or areas.
        datetime : str, optional
            For to='stac': when the data is from, as 2021-06-30, 2019/2021 or a column (COL|DATE).
        copy : bool, default False
            Copy images in place of referring to them.
        no_report : bool, default False
            Do not write report.html.
        json : bool, default False
            Print the figures as JSON on standard output.
        overwrite : bool, default False
            Replace a different split in the folder.
        config : str | PathLike[str], optional
            A YAML file of these options, or an earlier split.json.
        scheduler : str, optional
            Run on this Dask cluster.

        Raises
        ------
        InputError
            If the places or an option are wrong.
        """
