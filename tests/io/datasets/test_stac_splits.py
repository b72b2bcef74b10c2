"""Where a STAC catalogue may say which split an item is in."""

from pathlib import Path

import pytest
from support.trainer_datasets import audit, rows, split, write_json

KEY = "ml-aoi:split"
LABELS = {"label:type": "vector"}


def item(number, **fields):
    geometry = {"type": "Point", "coordinates": [10 + number / 10, 45]}
    document = {"type": "Feature", "stac_version": "1.1.0", "id": f"i{number}", "geometry": geometry, "properties": {}}
    write_json(Path(f"set/i{number}.json"), document | fields)
    return {"rel": "item", "href": f"i{number}.json"}


def collection(name, links, **fields):
    write_json(Path(f"set/{name}.json"), {"type": "Collection", "stac_version": "1.1.0", "links": links} | fields)
    return {"rel": "child", "href": f"{name}.json"}


PLACES = {
    "field": lambda name, links: collection(name, links, **{KEY: name}),
    "properties": lambda name, links: collection(name, links, properties={KEY: name}),
    "summaries": lambda name, links: collection(name, links, summaries={KEY: [name]}),
    "item_assets": lambda name, links: collection(name, links, item_assets={"image": {KEY: name}}),
    "child link": lambda name, links: collection(name, links) | {KEY: name},
    "item links": lambda name, links: collection(name, [link | {KEY: name} for link in links]),
    "grandparent": lambda name, links: collection(name, [collection(f"{name}_part", links)], **{KEY: name}),
}


@pytest.mark.parametrize("place", PLACES)
def test_items_take_the_split_of_their_collection(cli, place):
    train = PLACES[place]("train", [item(0), item(1, properties={KEY: "test"})])
    val = PLACES[place]("validate", [item(2)])
    collection(
        "collection", [item(0), train, val, item(3) | {"rel": "Item"}], summaries={KEY: ["train", "validate", "test"]}
    )
    assert set(rows("set", "filename", "split")) == {("i0", "train"), ("i1", "test"), ("i2", "val"), ("i3", None)}


def test_an_item_may_link_to_its_collection(cli):
    collection("test", [], summaries={KEY: ["test"]})
    collection("collection", [item(0, links=[{"rel": "collection", "href": "test.json"}])])
    assert set(rows("set", "filename", "split")) == {("i0", "test")}


def test_an_item_in_two_splits_is_a_leak(cli):
    collection("collection", [PLACES["field"](name, [item(0), item(n)]) for n, name in ((1, "train"), (2, "test"))])
    assert audit(cli, "set", "--buffer", "0").status == 1


def test_a_collection_without_label_items_is_left_out(cli):
    train = PLACES["field"]("train", [item(number, properties=LABELS) for number in range(10)])
    collection("collection", [train, PLACES["field"]("test", [item(10), item(11)])])
    assert split(cli, "set", "--buffer", "0")["dropped"] == {"i10", "i11"}
