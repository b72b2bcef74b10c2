"""The first steps of every command: reading its inputs, and what an earlier run left."""

from collections.abc import Sequence
from dataclasses import replace

from geomoat.ingest import read_catalog
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import option
from geomoat.model.errors import UnclearInputError
from geomoat.model.options import Request
from geomoat.model.stages import Needs, ReadOptions, RestrictionOptions, SeparationOptions
from geomoat.model.values import Distance
from geomoat.recipes.hot import formats as hot_formats
from geomoat.store.record import StoredSplit, read_stored_split
from geomoat.store.writing import check_destination
from geomoat.workflows.result import Result

DEGREE = 111_320
"""In metres, along the equator."""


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
    refuse_doubtful_distances(request, catalog)
    return catalog


def refuse_doubtful_distances(request: Request, catalog: Catalog) -> None:
    """On Earth a bare number is metres, but one below 1 is likelier to be meant as degrees or kilometres.

    An earlier run has already taken its own as metres.
    """
    for name in ("buffer", "link_within", "size") if catalog.footprints and catalog.footprints.on_earth else ():
        if (
            (given := request.parsed.get(name))
            and not given.unit
            and 0 < given.amount < 1
            and name not in request.stored
        ):
            readings = (
                Distance(metres, "m") for metres in (round(given.amount * DEGREE, 1), given.amount * 1000, given.amount)
            )
            raise UnclearInputError(
                f"{option(name, request.given[name])} has no unit, and could be degrees, kilometres or metres.",
                *({name: str(each)} for each in readings),
            )


def split_to_extend(request: Request) -> StoredSplit | None:
    options = request.options(RestrictionOptions)
    if isinstance(options.extend, Result):
        return options.extend.as_stored()
    return None if options.extend is None else read_stored_split(options.extend, options.encoding)
