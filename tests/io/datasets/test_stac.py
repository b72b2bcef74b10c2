import json
from pathlib import Path

import pytest
from support.trainer_datasets import audit, rows, split, write_json

from geomoat.io.formats import open_source
from geomoat.model.errors import InputError


def item(name, west, links=(), assets=None, **properties):
    ring = [[west, 0], [west + 0.01, 0], [west + 0.01, 0.01], [west, 0.01], [west, 0]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "stac_version": "1.1.0", "id": name, "geometry": geometry} | {
        "properties": properties,
        "links": links,
        "assets": assets,
    }


def catalogue(path, **targets):
    links = [{"rel": rel, "href": href} for rel, hrefs in targets.items() for href in hrefs]
    return write_json(path, {"type": "Catalog", "stac_version": "1.1.0", "id": "c", "links": links})


def test_label_items_stand_for_their_sources_and_cycles_do_no_harm(cli):
    for number in range(4):
        write_json(Path(f"set/i {number}.json"), item(f"scene{number}", number // 2))
        write_json(Path(f"set/{number}.geojson"), {"features": [{"properties": {"class": "car"}}] * number})
        properties = {
            "label:type": "vector",
            "label:properties": ["class"],
            "ml-aoi:split": ["train", "validate"][number % 2],
        }
        links, assets = [{"rel": "source", "href": f"i%20{number}.json"}], {"labels": {"href": f"{number}.geojson"}}
        write_json(Path(f"set/l{number}.json"), item(f"l{number}", number // 2, links, assets, **properties))
    files = [f"./{kind}{number}.json" for kind in ("i%20", "l") for number in range(4)]
    catalogue(Path("set/catalog.json"), child=["sub/catalog.json", "catalog.json"], item=files)
    catalogue(Path("set/sub/catalog.json"), child=["..\\catalog.json"], item=["../l0.json"])
    assert rows("set", "filename", "split", "counts") == {
        (f"l{n}", ["train", "val"][n % 2], json.dumps({"car": n} if n else {})): 1 for n in range(4)
    }
    assert audit(cli, "set").status == 1


@pytest.mark.parametrize("href", ["https://example.invalid/item.json", "missing.json", ".", "a\0b"])
def test_only_files_are_followed(tmp_path, href):
    with pytest.raises(InputError, match="Nothing is fetched"):
        open_source(catalogue(tmp_path / "catalog.json", item=[href]))


def test_an_item_of_another_type_is_not_passed_over(tmp_path):
    write_json(tmp_path / "a.json", item("a", 0) | {"type": "feature"})
    with pytest.raises(InputError, match=r"a\.json is not STAC"):
        open_source(catalogue(tmp_path / "catalog.json", item=["a.json"]))


def test_a_split_named_in_broken_unicode_is_refused(tmp_path):
    with pytest.raises(InputError, match="Unicode"):
        open_source(write_json(tmp_path / "a.json", item("a", 0, **{"ml-aoi:split": "\ud800"})))


@pytest.mark.slow
def test_open_cities(cli, data):
    folder = data / "stac-open-cities"
    assert sum(json.loads(counts)["building=yes"] for _, counts in rows(folder, "filename", "counts")) == 188_531
    splits = split(cli, folder / "catalog.json", "--buffer", "1km")
    assert sum(map(len, splits.values())) == 31
    splits.pop("dropped", None)
    assert {name: set(Path(f"splits/{name}.txt").read_text().split()) for name in splits} == splits
    lists = [word for name in splits for word in ("--list", f"{name}=splits/{name}.txt")]
    assert audit(cli, folder, *lists, "--buffer", "1km").status == 0
