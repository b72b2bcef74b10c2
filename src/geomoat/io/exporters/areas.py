"""Each split's ground as polygons, within which a sampler may cut any window."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from geomoat.geometry import intersecting
from geomoat.geometry.areas import covered_ground, have_area
from geomoat.io.exporters.layer import layer_of, write_with_gdal
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError
from geomoat.model.outcome import Outcome
from geomoat.model.stages import OutputOptions
from geomoat.model.stored import AREAS


def check(catalog: Catalog) -> None:
    """Refuse items from which no areas could be made, whatever their splits."""
    assert catalog.footprints
    if not (flags := have_area(catalog.footprints)).all():
        raise InputError(
            f"{option('to', 'areas')} needs items that cover ground, but {catalog.ids[int(flags.argmin())].as_py()!r} "
            f"is a point or a line. Give polygons, or make a square of each point, as with {option('size', '100m')}."
        )
    if catalog.times is not None and catalog.footprints_to_separate is None:
        raise InputError(
            f"With {option('time')} alone the splits share their ground, so they have no areas of their own. "
            f"Add {option('buffer')}, or leave out {option('to', 'areas')}."
        )


def write(outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    """Write one layer of all the areas, and on Earth a GeoJSON file of each split's, for clients that take a path."""
    catalog, partition, footprints = outcome.catalog, outcome.partition, outcome.catalog.footprints
    assert partition and footprints
    for name in partition.held_out:  # a manifest from elsewhere has not been checked
        own, others = partition.members[name], partition.opposite(name)
        if len(own) and len(others) and len(met := intersecting(footprints.take(own), footprints.take(others))[0]):
            raise InputError(
                f"{catalog.ids[own[met[0]]].as_py()!r} of {name} overlaps an item of another split, so the splits have "
                f"no areas of their own. Mend that with 'geomoat audit' and {option('repair', True)}."
            )
    subsets = partition.subsets()
    groups = [(name, items) for name, flags in subsets.items() for items in _by_frame(catalog, np.flatnonzero(flags))]
    polygons = [covered_ground(footprints.take(items)) for _, items in groups]
    owners = np.arange(len(groups)).repeat(list(map(len, polygons)))
    names = np.array([name for name, _ in groups])[owners]
    columns = {"split": pa.array(names, pa.string())}
    if catalog.frames is not None:
        columns["frame"] = catalog.frames.take([groups[owner][1][0] for owner in owners])
    layer = layer_of(pa.table(columns), polygons, on_earth=footprints.on_earth)
    write_with_gdal(layer, folder / f"{AREAS}.gpkg", "GPKG")
    if footprints.on_earth:
        (folder / AREAS).mkdir()
        for name in dict.fromkeys(names):  # to a client, an empty file would mean the whole raster
            write_with_gdal(layer.filter(names == name), folder / AREAS / f"{name}.geojson", "GeoJSON")


def _by_frame(catalog: Catalog, items: Ints) -> list[Ints]:
    assert catalog.footprints
    if (frames := catalog.footprints.frames) is None:
        return [items]
    items = items[np.argsort(frames[items], kind="stable")]
    return np.split(items, np.flatnonzero(np.diff(frames[items])) + 1)
