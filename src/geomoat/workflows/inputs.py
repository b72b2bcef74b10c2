"""The first steps of every command: reading its inputs, and what an earlier run left."""

from collections.abc import Sequence
from dataclasses import replace

from geomoat.ingest import read_catalog
from geomoat.ingest.cameras import with_cameras
from geomoat.model.catalog import Catalog
from geomoat.model.options import Request
from geomoat.model.stages import Needs, ReadOptions, RestrictionOptions, SeparationOptions
from geomoat.recipes.hot import formats as hot_formats
from geomoat.store.record import StoredSplit, read_stored_split
from geomoat.store.writing import check_destination
from geomoat.workflows.result import Result


def read_inputs(inputs: Sequence[object], request: Request, needs: Needs, *, writes_manifest: bool = True) -> Catalog:
    """The catalogue. A folder that could not be written is refused before the reading, or else right after it."""
    check_destination(request, writes_manifest=writes_manifest)
    catalog = read_catalog(inputs, replace(request.options(ReadOptions), needs=needs), hot_formats.open_source)
    check_destination(request, catalog, writes_manifest=writes_manifest)
    return with_cameras(catalog, _needs_positions(request, needs)) if needs.locations else catalog


def _needs_positions(request: Request, needs: Needs) -> bool:
    """Whether the run cannot do without locations: it measures a range, exports them, or was given a distance."""
    apart = request.options(SeparationOptions)
    has_distance = (apart.buffer and apart.buffer.amount) or apart.link_within or apart.target_area is not None
    return needs.subject == "required" or not needs.separation or bool(has_distance)


def split_to_extend(request: Request) -> StoredSplit | None:
    options = request.options(RestrictionOptions)
    if isinstance(options.extend, Result):
        return options.extend.as_stored()
    return None if options.extend is None else read_stored_split(options.extend, options.encoding)
