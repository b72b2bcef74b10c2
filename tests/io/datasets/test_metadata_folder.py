"""Hugging Face image folders with a metadata file."""

import json
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from support.annotation_exports import NUMBERS, names_of
from support.clients import load_dataset
from support.trainer_datasets import CLASSES, expected_rows, picture, put, rows, split

import geomoat
from geomoat.io.formats import open_source
from geomoat.model.errors import InputError

pytestmark = pytest.mark.usefixtures("short_searches")

FORMS = ["jsonl", "csv", "parquet"]


def folder(root, records, form="jsonl"):
    for record in records:
        for name in (name for key, name in record.items() if key.endswith("file_name")):
            picture(root / name)
    if form == "jsonl":
        put(root / "metadata.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    else:
        getattr(pd.DataFrame(records), f"to_{form}")(root / f"metadata.{form}", index=False)
    return root


def loaded():
    return {name.replace("validation", "val"): rows for name, rows in load_dataset(Path("splits").absolute()).items()}


def summary():
    return pd.read_csv("splits/split_summary.csv")


@pytest.mark.parametrize("form", FORMS)
def test_each_split_loads_with_its_labels_and_all_its_images(cli, form):
    for old in ("train", "test"):
        records = [
            {"file_name": f"{n}.png", "mask_file_name": f"m/{n}.png", "label": CLASSES[n % 2], "was": f"{old}/{n}.png"}
            for n in range(10)
        ]
        folder(Path("set", old), records, form)
    splits = split(cli, "set")
    assert summary()["car"].sum() == 10
    assert {file.name for file in Path("splits").rglob("metadata.*")} == {f"metadata.{form}"}
    assert loaded().keys() == splits.keys()
    for name, examples in loaded().items():
        assert set(examples["was"]) == splits[name]
        for example in examples:
            old = Path("set", example["was"])
            assert Path(example["image"].filename).read_bytes() == old.read_bytes()
            assert Path(example["mask"].filename).read_bytes() == (old.parent / "m" / old.name).read_bytes()


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
@pytest.mark.parametrize("as_lists", [True, False])
def test_objects_are_counted_and_filtered(cli, form, as_lists):
    def objects(names):
        boxes = [[1.5, len(name)] for name in names]
        if as_lists:
            return {"bbox": boxes, "category": names}
        return [{"bbox": box, "category": name} for box, name in zip(boxes, names, strict=True)]

    folder(Path("set"), [{"file_name": f"{n}.png", "objects": objects(names_of(n))} for n in NUMBERS], form)
    assert rows("set") == expected_rows("{}.png".format)
    found = geomoat.split("set", labels="set").summary.to_pydict()
    assert {name: sum(found[name]) for name in CLASSES} == Counter(name for n in NUMBERS for name in names_of(n))
    splits = split(cli, "set", "--where", "class = 'tree'")
    for name, examples in loaded().items():
        assert list(examples["objects"]) == [objects(["tree"])] * len(splits[name])


@pytest.mark.parametrize("form", FORMS)
def test_columns_serve_as_in_any_table(cli, form):
    records = [
        {"file_name": f"{n}.png", "lon": 19 + n // 4 / 10, "lat": 52.0, "site": n // 8, "height": n + 0.5}
        for n in range(48)
    ]
    folder(Path("set"), records, form)
    for size, flags in ((4, []), (8, ["--group", "site"])):
        splits = split(
            cli, "set", "--buffer", "1km", "--value", "height", "--where", "height < 40", *flags, "--overwrite"
        )
        assert sum(map(len, splits.values())) == 40
        assert sum(len({int(Path(each).stem) // size for each in ids}) for ids in splits.values()) == 40 // size


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_splits_load_although_a_column_is_empty_in_some(cli, form):
    records = [{"file_name": f"{n}.png", "note": None if n else "wet", "plot": f"p{n:03}", "n": n} for n in NUMBERS]
    folder(Path("set"), records, form)
    split(cli, "set")
    found = [(row["n"], row["plot"], row["note"]) for examples in loaded().values() for row in examples]
    assert sorted(found) == [(record["n"], record["plot"], record["note"]) for record in records]


@pytest.mark.parametrize("test_row", [None, {}, {"label": -1}])
def test_a_test_set_without_labels_is_left_out(cli, test_row):
    folder(Path("set/train"), [{"file_name": f"{n}.png", "label": n % 2} for n in NUMBERS])
    folder(Path("set/test"), [{"file_name": f"{n}.png", **(test_row or {})} for n in range(5)])
    if test_row is None:
        Path("set/test/metadata.jsonl").unlink()
    assert split(cli, "set")["dropped"] == {f"test/{n}.png" for n in range(5)}


def test_class_folders_and_masks_still_count_and_rows_of_one_image_stay_together(cli):
    records = [{"file_name": f"{CLASSES[n % 2]}/{n}.png", "text": text} for n in NUMBERS for text in "ab"]
    folder(Path("set"), records, "csv")
    picture(Path("set/car/0_mask.png"))
    splits = split(cli, "set")
    assert {"car", "tree"} <= set(summary())
    for name, ids in splits.items():
        assert Counter(pd.read_csv(f"splits/{name}/metadata.csv").file_name) == dict.fromkeys(ids, 2)
        assert Path("splits", name, "car/0_mask.png").exists() == ("car/0.png" in ids)


def test_a_new_split_is_not_loaded_from_the_cache(cli):
    folder(Path("set"), [{"file_name": f"{n}.png", "n": n} for n in NUMBERS])
    for seed in (1, 2):
        splits = split(cli, "set", "--seed", seed, "--overwrite")
        assert {f"{n}.png" for n in loaded()["train"]["n"]} == splits["train"]


def test_a_row_without_a_file_is_refused(tmp_path):
    folder(tmp_path, [{"file_name": "a.png"}, {"label": "oak"}])
    with pytest.raises(InputError, match="data row 2 has no file_name"):
        open_source(tmp_path)


def test_class_labels_have_their_names(cli):
    import datasets

    names = datasets.ClassLabel(names=CLASSES)
    features = {"file_name": datasets.Value("string"), "label": names, "objects": {"category": datasets.List(names)}}
    records = [{"file_name": f"{n}.png", "label": n % 2, "objects": {"category": [2]}} for n in NUMBERS]
    datasets.Dataset.from_list(records, datasets.Features(features)).to_parquet(
        folder(Path("set"), records, "parquet") / "metadata.parquet"
    )
    assert rows("set", "label", "class") == {("car", CLASSES[2]): 10, ("tree", CLASSES[2]): 10}
    split(cli, "set")
    assert summary()[CLASSES[2]].sum() == 20
    assert loaded()["train"].features["label"].names == CLASSES


def test_only_the_default_config_is_read(tmp_path):
    for config in ("small", "large"):
        folder(tmp_path / config, [{"file_name": "a.png"}])
    configs = "[{config_name: default, data_dir: small}, {config_name: large, data_dir: large}]"
    put(tmp_path / "README.md", f"---\nconfigs: {configs}\n---\n")
    assert rows(tmp_path, "filename") == {("small/a.png",): 1}


@pytest.mark.parametrize("header", ["File Name, Label", " FILE_NAME ,label", "filename,label"])
def test_a_table_typed_by_hand_keeps_its_labels(cli, header):
    put(Path("set/Metadata.CSV"), "\n".join([header, *(f"{n}.png,{CLASSES[n % 2]}" for n in NUMBERS)]))
    for number in NUMBERS:
        picture(Path(f"set/{number}.png"))
    split(cli, "set")
    assert summary()["car"].sum() == 10
