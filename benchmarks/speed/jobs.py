"""geomoat through Python. Each function takes the input and a folder to write, which does not exist yet."""

import numpy as np
import pyarrow.parquet as pq

import geomoat
from benchmarks.speed.child import start_clock
from geomoat.formats import open_source


def api(source, folder, command, **options):
    function = geomoat.estimate_range if command == "range" else getattr(geomoat, command)
    return function(source, output_dir=folder, **options).figures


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
    from geomoat.output import targets

    options = {"counts": "n_*", "buffer": "0", "effort": 0.01, "datetime": "2024-01-01"}
    outcome = geomoat.split(source, **options).outcome
    folder.mkdir()
    start_clock()
    targets.write_target(name, outcome, folder)


def write_report(source, folder, **options):
    from geomoat import report

    outcome = geomoat.split(source, **options).outcome
    folder.mkdir()
    start_clock()
    report.write_report(outcome, folder / "report.html")


def geotiff_bounds(source, _):
    from geomoat.reading.images import image_footprints

    image_footprints(list(source.iterdir()))
