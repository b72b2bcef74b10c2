import io
from collections import Counter
from pathlib import Path

import datasets
import pytest
import yaml
from PIL import Image
from support.trainer_datasets import CLASSES, audit, classes_of, expected_rows, put, rows, split

from geomoat.io.formats import open_source
from geomoat.model.errors import InputError

LABEL = datasets.ClassLabel(names=CLASSES)


def png(number):
    file = io.BytesIO()
    Image.new("L", (4, 4), number).save(file, "PNG")
    return {"bytes": file.getvalue(), "path": f"{number}.png"}


def hub(root, **columns):
    features = datasets.Features(image=datasets.Image(), note=datasets.Value("string"))
    features |= {name: feature for name, (feature, _) in columns.items()}
    shards = {
        "train-00000-of-00002": range(8),
        "train-00001-of-00002": range(8, 16),
        "validation-00000-of-00001": range(16, 20),
    }
    for name, numbers in shards.items():
        values = {"image": list(map(png, numbers)), "note": ["é"] * len(numbers)}
        values |= {name: list(map(value, numbers)) for name, (_, value) in columns.items()}
        datasets.Dataset.from_dict(values, features).to_parquet(root / f"data/{name}.parquet")
    card = {
        "license": "mit",
        "dataset_info": {"features": features._to_yaml_list(), "splits": [{"name": "train", "num_examples": 16}]},
        "configs": [
            {
                "config_name": "default",
                "data_files": [{"split": s, "path": f"data/{s}-*"} for s in ("train", "validation")],
            }
        ],
    }
    put(root / "README.md", f"\ufeff---\n{yaml.safe_dump(card)}---\nMade by a test.\n".replace("\n", "\r\n"))
    return root


def load():
    return datasets.load_dataset(str(Path("splits").absolute()), cache_dir="cache")


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


def test_datasets_loads_each_split_with_its_images(cli):
    root = hub(Path("set"), label=(LABEL, lambda number: number % 3))
    assert rows(root, "label", "split")["car", "val"] == 1
    splits = split(cli, root)
    loaded = load()
    assert set(loaded) == {"train", "validation", "test"}
    for name, part in loaded.items():
        assert part.features == {"image": datasets.Image(), "note": datasets.Value("string"), "label": LABEL}
        numbers = {row["image"].getpixel((0, 0)): row["label"] for row in part}
        assert numbers == {n: n % 3 for n in range(20) if f"{n}.png" in splits[name.replace("validation", "val")]}
    assert "license: mit" in Path("splits/README.md").read_text()
    assert "Made by a test." in Path("splits/README.md").read_text()
    assert audit(cli, root).status == 0


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        (["--folds", "2"], {f"fold_{k}_{side}": 10 for k in (1, 2) for side in ("train", "test")}),
        (["--ratios", "all=50,held-out=25,held_out=25"], {"all_": 10, "held_out": 5, "2_held_out": 5}),
    ],
)
def test_any_split_names_load(cli, options, sizes):
    split(cli, hub(Path("set")), *options)
    assert load().num_rows == sizes


def test_the_objects_of_a_detection_dataset_are_counted(cli):
    objects = {"category": datasets.List(LABEL)}, lambda number: {"category": classes_of(number)}
    root = hub(Path("set"), objects=objects)
    table = open_source(root).read(["filename", *(f"objects.{name}" for name in CLASSES)])
    found = Counter({(row["filename"], name): row[f"objects.{name}"] for row in table.to_pylist() for name in CLASSES})
    assert +found == {key: count for key, count in expected_rows("{}.png".format).items() if key[1]}
    split(cli, root)
    assert "tree" in Path("splits/split_summary.csv").read_text("utf-8")
    assert sorted(row["objects"]["category"] for part in load().values() for row in part) == sorted(
        map(classes_of, range(20))
    )


def test_without_a_card_the_shards_names_give_the_splits(tmp_path):
    with_card = rows(hub(tmp_path), "filename", "split")
    (tmp_path / "README.md").unlink()
    assert rows(tmp_path, "filename", "split") == with_card
    put(tmp_path / "data/everything.parquet", "")
    with pytest.raises(InputError, match="everything"):
        open_source(tmp_path)
