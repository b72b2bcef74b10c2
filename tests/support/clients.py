"""Other people's readers, offline, for the files that geomoat publishes."""

import json
import os

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}


def load_dataset(folder):
    import datasets

    return datasets.load_dataset(str(folder), cache_dir=str(folder.parent.parent / f"cache-{folder.parent.name}"))


def valid_collection(folder, data):
    """The collection, once it and each of its items have passed the schemas and their assets are found."""
    import pystac
    from pystac.validation import JsonSchemaSTACValidator

    validator = JsonSchemaSTACValidator()
    for name in ("label/v1.0.1", "ml-aoi/v0.2.0"):
        schema = json.loads((data / "schemas" / name / "schema.json").read_text())
        validator.schema_cache[schema["$id"].rstrip("#")] = schema
    collection = pystac.Collection.from_file(folder / "collection.json")
    for each in (collection, *collection.get_items()):
        with open(each.get_self_href()) as file:  # noqa: PTH123
            document = json.load(file)  # as it is stored: pystac would mend it on the way
        assert document["stac_version"] == "1.1.0"
        pystac.validation.validate_dict(document, validator=validator)
        assert all(os.path.isfile(asset.get_absolute_href()) for asset in each.assets.values())  # noqa: PTH113
        west, south, east, north = document.get("bbox") or document["extent"]["spatial"]["bbox"][0]
        assert -180 <= west <= east <= 180 and -90 <= south <= north <= 90
    return collection


def valid_geoparquet(path, data):
    import geopandas
    import jsonschema
    import pyarrow.parquet as pq
    from referencing import Registry, Resource

    schema, projjson = (
        json.loads((data / "schemas" / name).read_text())
        for name in ("geoparquet/v1.1.0/schema.json", "projjson/v0.7/projjson.schema.json")
    )
    registry = Registry().with_resource(projjson["$id"], Resource.from_contents(projjson))
    jsonschema.validate(json.loads(pq.read_schema(path).metadata[b"geo"]), schema, registry=registry)
    return geopandas.read_parquet(path)
