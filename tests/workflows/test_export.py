import json
from pathlib import Path

import pyarrow as pa
import pyogrio
import pytest
from support.output_folders import boxes, contents, listing, rows_of, save, splits_in, town

import geomoat

THEIRS = {f"{n:04}.jpg": ("train", "valid", "dropped")[n % 3] for n in range(30)}


def test_any_two_columns_are_a_manifest(cli):
    save("theirs.csv", [{"subset": split, "image": id} for id, split in reversed(THEIRS.items())])
    assert cli("export", save("boxes.csv", boxes()), "--manifest", "theirs.csv").status == 0
    assert splits_in("export") == THEIRS
    assert rows_of("export/valid.csv") == [row for row in boxes() if THEIRS[row["filename"]] == "valid"]
    assert not Path("export/dropped.csv").exists()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (listing(THEIRS)[1:], "does not list 1 of the input's 30 items: '0000.jpg'"),
        ([*listing(THEIRS), {"id": "0000.jpg", "split": "valid"}], "'0000.jpg' in two splits"),
        (listing(THEIRS | {"0000.jpg": "../up"}), "'../up' cannot name a split"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(cli, rows, message):
    run = cli("export", save("boxes.csv", boxes()), "--manifest", save("theirs.csv", rows))
    assert (run.status, message in run.err, Path("export").exists()) == (2, True, False)


def test_a_part_of_the_dataset_can_be_exported():
    result = geomoat.export(pa.Table.from_pylist(boxes(3)), manifest=pa.Table.from_pylist(listing(THEIRS)))
    assert {name: rows.tolist() for name, rows in result.indices.items()} == {"train": [0, 1], "valid": [2, 3]}
    assert "lacks 27 of the manifest's ids" in str(result.outcome.notes[0])


def test_a_format_can_be_added_to_the_folder_of_the_split(cli):
    cli("split", save("town.csv", town()), "--counts", "n_*", "--buffer", "50m")
    before = contents("splits")
    assert cli("export", "town.csv", "--manifest", "splits", "--to", "gpkg", "-o", "splits").status == 0
    after = contents("splits")
    assert {name for name in after if after[name] != before.get(name)} == {"footprints.gpkg", ".geomoat/files.json"}
    layer = pyogrio.read_arrow("splits/footprints.gpkg")[1]
    assert dict(zip(layer["id"].to_pylist(), layer["split"].to_pylist(), strict=True)) == splits_in("splits")


def test_figures_of_other_labels_are_not_passed_on_but_the_buffer_is(cli):
    cli("split", save("town.csv", town()), "--counts", "n_*", "--buffer", "50m")
    assert cli("export", save("relabelled.csv", town(seed=1)), "--manifest", "splits").status == 0
    assert not Path("export/report.html").exists()
    assert "mix_error" not in json.loads(Path("export/split.json").read_text())["figures"]
    run = cli("split", "relabelled.csv", "--extend", "export", "-o", "grown", "--json", "--no-report")
    assert json.loads(run.out)["buffer"] == 50
