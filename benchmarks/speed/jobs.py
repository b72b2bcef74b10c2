"""geomoat through Python. Each function takes the input and a folder to write, which does not exist yet."""

import numpy as np
import pyarrow.parquet as pq

import geomoat
from benchmarks.speed.child import start_clock
from geomoat.io.formats import open_source
from geomoat.model.stages import OutputOptions


def api(source, folder, command, **options):
    function = geomoat.estimate_range if command == "range" else getattr(geomoat, command)
    return function(source, output_dir=folder, **options).figures


def nested_folds(source, _, **options):
    """Five folds that score a model, and five inside each that tune it."""
    import pandas as pd
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV, cross_val_score

    plots = pd.read_csv(source)
    start_clock()
    folds = geomoat.SpatialKFold(plots[["lon", "lat"]], **options)
    tuned = GridSearchCV(Ridge(), {"alpha": [0.1, 10]}, cv=folds)
    cross_val_score(tuned, plots[["elevation"]], plots["biomass"], cv=folds, error_score="raise")


def audit(source, _, buffer):
    figures = geomoat.audit(source, buffer=f"{buffer}m").figures
    return {name: figures[name] for name in ("leaking", "offending")}


def split_counts(source, _):
    """From counts in memory to splits in memory, as splitkit works."""
    counts = pq.read_table(source)
    start_clock()
    return geomoat.split(counts, counts="n_*").figures


def read(source, _):
    opened = open_source(source)
    return opened.read(opened.columns)


def write(source, folder):
    """Three runs of rows, as three splits."""
    opened = open_source(source)
    rows = np.array_split(np.arange(len(opened.read(opened.columns[:1]))), 3)
    folder.mkdir()
    start_clock()
    opened.write([(opened, dict(zip(("train", "val", "test"), rows, strict=True)))], folder, copy=False)


def write_target(source, folder, name):
    from geomoat.io import exporters

    options = {"counts": "n_*", "buffer": "0", "effort": 0.01, "datetime": "2024-01-01"}
    outcome = geomoat.split(source, **options).outcome
    folder.mkdir()
    start_clock()
    exporters.export(name, outcome, outcome.request.options(OutputOptions), folder)


def write_report(source, folder, **options):
    from geomoat.report import document, methods

    outcome = geomoat.split(source, **options).outcome
    folder.mkdir()
    start_clock()
    document.write_report(outcome, methods.SPLIT_REPORT, folder)


def geotiff_bounds(source, _):
    from geomoat.ingest.images import image_footprints

    image_footprints(list(source.iterdir()))
