"""Tables that are read, counted and written in several blocks give what one block would."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

import geomoat
from geomoat.compute import sparse
from geomoat.ingest import counts, items
from geomoat.io import cells
from geomoat.io.tables import delimited, parquet
from geomoat.model.errors import InputError
from geomoat.store import history


@pytest.mark.parametrize("order", [sorted, list, lambda names: sorted(names * 2)])
@pytest.mark.parametrize("pattern", ["t{:05}", "t{}", "é-{:x}.png"])
def test_ids_are_sorted_as_python_sorts_them(monkeypatch, order, pattern):
    monkeypatch.setattr(items, "_BLOCK_ROWS", 700)
    names = order([pattern.format(number) for number in np.random.default_rng(0).permutation(3000)])
    distinct, codes = items.encode(pa.array(["left out", *names])[1:])
    assert distinct.to_pylist() == sorted(set(names))
    assert distinct.take(codes).to_pylist() == names


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("space", [" ", "\t", "\x1f", "\u00a0", "\u3000"])
def test_a_slice_of_text_is_trimmed_and_searched_by_itself(kind, space):
    texts = pa.array(["a.b", "c", f"{space}d{space}", "", None], kind)
    assert cells.as_text(texts[1:]).to_pylist() == ["c", "d", None, None]
    assert cells.may_contain(texts, ".")
    assert not cells.may_contain(texts[1:], ".")


@pytest.fixture
def long_csv(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 256)

    def write(lines, encoding="utf-8"):
        (path := tmp_path / "long.csv").write_bytes("\n".join(["id,note", *lines, ""]).encode(encoding))
        source = delimited.DelimitedSource(path, encoding)
        return source.read(source.columns)

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("filler", [[], ["id,note", ","], ["  "]])
@pytest.mark.parametrize("length", [1, 1000])
def test_a_csv_of_many_blocks_keeps_its_rows_in_order(long_csv, encoding, filler, length):
    notes = [f"forêt,\n{'x' * (length if number == 300 else 1)}{number}" for number in range(500)]
    lines = [f'{number},"{note}"' for number, note in enumerate(notes)]
    table = long_csv(lines[:200] + filler + lines[200:], encoding)
    assert table.to_pydict() == {"id": list(map(str, range(500))), "note": notes}


def test_a_ragged_row_in_a_late_block_is_named(long_csv):
    with pytest.raises(InputError, match="row 402: 'a,b,c' has 3 cells"):
        long_csv([*(f"{number},x" for number in range(400)), "a,b,c", "400,x"])


def test_small_blocks_write_the_same_folder(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    table = {"id": rng.permutation(200), "lon": rng.uniform(5, 6, 200), "lat": rng.uniform(5, 6, 200)}
    table |= {"mass": rng.uniform(0, 9, 200)} | {f"n_{name}": rng.poisson(0.5, 200) for name in "abc"}
    pq.write_table(pa.table(table), tmp_path / "plots.parquet", row_group_size=30)

    def written(folder):
        options = {"counts": "n_*", "value": "mass", "buffer": 0, "effort": 0.01, "no_report": True}
        geomoat.split(tmp_path / "plots.parquet", output_dir=folder, **options)
        texts = [(folder / name).read_text() for name in ("split_manifest.csv", "split_summary.csv")]
        return texts, history.read_history(folder), pq.read_table(folder / "train.parquet")

    whole = written(tmp_path / "whole")
    monkeypatch.setattr(counts, "_CELLS_A_STEP", 1)
    monkeypatch.setattr(counts, "_FEWEST_ITEMS_A_STEP", 7)
    monkeypatch.setattr(sparse, "ROWS_A_STEP", 11)
    monkeypatch.setattr(history, "_BATCH_ROWS", 13)
    monkeypatch.setattr(parquet, "BUFFER_BYTES", 1)
    assert written(tmp_path / "parts") == whole


@pytest.mark.parametrize(("size", "kind"), [(0, "Point"), (0.001, "Polygon")])
def test_exported_boxes_and_points_are_those_of_shapely(tmp_path, size, kind):
    west, south = np.linspace(5, 6, 30), np.linspace(-41, -40, 30)
    sides = {"bbox_west": west, "bbox_south": south, "bbox_east": west + size, "bbox_north": south + size}
    options = {"buffer": 0, "effort": 0.01, "no_report": True, "to": "geoparquet"}
    geomoat.split(pa.table({"id": np.arange(10, 40), **sides}), output_dir=tmp_path / "out", **options)
    layer = pq.read_table(tmp_path / "out/footprints.parquet")
    shapes = shapely.box(*sides.values()) if size else shapely.points(west, south)
    assert layer["geometry"].to_pylist() == shapely.to_wkb(shapes).tolist()
    assert json.loads(layer.schema.metadata[b"geo"])["columns"]["geometry"]["geometry_types"] == [kind]
