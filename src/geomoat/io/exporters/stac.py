"""A STAC collection with an item for each split, whose asset holds that split's footprints and label counts."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from geomoat.io.cells import as_text, find_column
from geomoat.io.exporters import card, stac_documents
from geomoat.io.exporters.layer import item_layer, write_with_gdal
from geomoat.io.exporters.stac_documents import Document, Period
from geomoat.io.tree import split_of_folder
from geomoat.model.arrays import Flags
from geomoat.model.diagnostics import option, tell
from geomoat.model.errors import InputError
from geomoat.model.outcome import Outcome
from geomoat.model.stages import OutputOptions

ML_AOI = "https://stac-extensions.github.io/ml-aoi/v0.2.0/schema.json"
DATE_COLUMNS = ("datetime", "start_datetime", "end_datetime", "date", "acquisition_date", "acquired", "year", "created")


def write(outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    folder /= "stac"
    assert outcome.partition
    layer = item_layer(outcome)
    if not layer.on_earth:
        raise InputError(
            f"{option('to', 'stac')} needs places on Earth, and these are in pixels or have no CRS. "
            f"Use {option('to', 'gpkg')}."
        )
    parts = {name: chosen for name, chosen in outcome.partition.subsets().items() if chosen.any()}
    periods = _periods(outcome, parts, options.datetime)
    items, assets = [], {}
    for name, chosen in parts.items():
        (folder / name).mkdir(parents=True)
        members, fields = layer.filter(chosen), _split_fields(outcome, name, chosen)
        write_with_gdal(members, folder / name / "labels.geojson", "GeoJSON")
        asset = {"type": stac_documents.GEOJSON, "roles": ["labels", "labels-vector"], "ml-aoi:role": "label"}
        assets[name] = {"href": f"./{name}/labels.geojson", **asset, **fields}
        if periods:
            own = {"labels": {"href": "./labels.geojson", **asset}}
            items.append(stac_documents.item(name, members, periods[name], fields, own))
    collection = {
        "id": "splits",
        "description": card.escape(
            " ".join([card.made_by(outcome.origin), *outcome.sentences(outcome.misses), outcome.verdict_text])
        ),
        "stac_extensions": [stac_documents.LABEL, ML_AOI],
        "assets": assets,
    }
    if roles := sorted({asset["ml-aoi:split"] for asset in assets.values() if "ml-aoi:split" in asset}):
        collection["summaries"] = {"ml-aoi:split": roles}
    period = Period.over(periods.values()) if periods else None
    stac_documents.write_collection(collection, items, layer.bounds, period, folder)


def _split_fields(outcome: Outcome, name: str, chosen: Flags) -> Document:
    """The STAC fields of a split. ml-aoi knows only train, validate and test; `geomoat:split` names any split."""
    catalog = outcome.catalog
    counts = dict(zip(catalog.classes, (catalog.counts.T @ chosen.astype(float)).tolist(), strict=True))
    properties = ["class_counts", *catalog.values] if counts else list(catalog.values)
    description = card.escape(f"The footprints and labels of {name}.")
    fields = stac_documents.label_fields(description, properties or ["split"], counts)
    if role := split_of_folder(name.rpartition("_")[2]):  # a fold's sides end with _train and _test
        fields["ml-aoi:split"] = "validate" if role == "val" else role
    return fields | {"geomoat:split": name, "geomoat:items": int(chosen.sum())}


def _periods(outcome: Outcome, parts: Mapping[str, Flags], given: str | None) -> dict[str, Period]:
    """The period that each split's data is from. Empty if that is unknown, since no date is made up."""
    try:
        found = _periods_from_columns(outcome, parts, (given,) if given else DATE_COLUMNS)
        if given and not found:
            found = dict.fromkeys(parts, Period.parse(given))
    except (ValueError, OverflowError) as error:
        if given:
            cause = error.cause if isinstance(error, InputError) else error
            raise InputError(
                f"{option('datetime', given)}: expected 2021, 2021-06-30, 2021-06-30T10:00:00Z, two of those with "
                f"a slash between them, or a column of them with a value in every split ({cause})."
            ) from error
        found = {}
    if not found:
        tell(
            "The input has no ISO dates, so the STAC collection has each split as an asset. "
            f"{option('datetime')} adds items."
        )
    return found


def _periods_from_columns(outcome: Outcome, parts: Mapping[str, Flags], names: tuple[str, ...]) -> dict[str, Period]:
    catalog = outcome.catalog
    texts: dict[str, set[str]] = {}
    for source, items in zip(catalog.sources, catalog.row_items, strict=True):
        columns = [column for name in names if (column := find_column(source.columns, name))]
        # The first name that is present wins, but STAC's own three belong together.
        for column in [each for each in columns if each.endswith("datetime")] or columns[:1]:
            values = as_text(source.read([column])[column])
            for part, chosen in parts.items():
                distinct = values.filter(np.append(chosen, False)[items]).drop_null().unique()
                texts.setdefault(part, set()).update(distinct.to_pylist())
    return {part: Period.over(map(Period.parse, each)) for part, each in texts.items()}
