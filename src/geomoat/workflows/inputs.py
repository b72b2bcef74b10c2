"""The first steps of every command: reading its inputs, and what an earlier run left."""

from collections.abc import Sequence
from dataclasses import replace

from geomoat.ingest import read_catalog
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
    apart = request.options(SeparationOptions)
    if (apart.buffer and apart.buffer.amount) or apart.link_within or apart.target_area is not None:
        needs = needs._replace(positions=True)
    if request.options(ReadOptions).time and not ("buffer" in request.given or needs.subject == "required"):
        needs = needs._replace(subject="optional", separation=False, scenes=False)  # places may recur
    catalog = read_catalog(inputs, replace(request.options(ReadOptions), needs=needs), hot_formats.open_source)
    check_destination(request, catalog, writes_manifest=writes_manifest)
    return catalog


def split_to_extend(request: Request) -> StoredSplit | None:
    options = request.options(RestrictionOptions)
    if isinstance(options.extend, Result):
        return options.extend.as_stored()
    return None if options.extend is None else read_stored_split(options.extend, options.encoding)
