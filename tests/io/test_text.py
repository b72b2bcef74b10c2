"""Tables and shapefiles in a legacy encoding are read right, and go back as the bytes that they were."""

import csv
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pytest
import shapely
from support.table_builders import as_csv, read, saved

from geomoat.io.formats import open_source
from geomoat.model.errors import InputError, UnclearInputError

CLASSES = {
    "cp1250": ("dąb", "łoza", "świerk"),
    "cp1251": ("дуб", "ель", "сосна"),
    "cp1252": ("chêne", "hêtre", "mélèze"),
    "cp1254": ("kayın", "meşe", "çam"),  # noqa: RUF001
    "cp932": ("スギ", "ヒノキ", "松"),
    "gbk": ("杉木", "松树", "橡树"),
}
POLISH = CLASSES["cp1250"]
SPLITS = ("train", "val", "test")
QUICK = ("--no-report", "--effort", 0.05)


def table(classes, count=30):
    return as_csv([["id", "class"], *([f"{classes[n % 3]}{n}", classes[n % 3]] for n in range(count))])


def manifest(folder):
    with Path(folder, "split_manifest.csv").open(encoding="utf-8") as file:
        return {row["id"]: row["split"] for row in csv.DictReader(file)}


def written_lines(folder):
    return {line for split in SPLITS for line in Path(folder, f"{split}.csv").read_bytes().splitlines()}


@pytest.mark.parametrize("encoding", CLASSES)
def test_a_code_page_is_guessed_told_and_kept(cli, tmp_path, encoding):
    path = saved(tmp_path / "a.csv", table(CLASSES[encoding]).encode(encoding))
    assert read(path).classes == CLASSES[encoding]
    run = cli("split", path, *QUICK)
    assert run.status == 0 and "--encoding" in run.err
    assert written_lines("splits") == set(path.read_bytes().splitlines())


def test_no_guess_changes_a_byte(tmp_path):
    """Random bytes are in no encoding, so every guess is wrong."""
    rng, written = np.random.default_rng(0), 0
    for number in range(40):
        cells = [bytes(rng.integers(rng.choice([0x80, 0xC0]), 0xFF, 4, np.uint8)) for _ in range(3)]
        path = saved(tmp_path / f"{number}.csv", b"id,class\n" + b"".join(b"1,%b\n" % cell for cell in cells))
        try:
            source = open_source(path)
        except InputError as error:
            assert "encoding" in str(error)
            continue
        source.write([(source, {f"all{number}": np.arange(3)})], tmp_path, copy=False)
        assert (tmp_path / f"all{number}.csv").read_bytes() == path.read_bytes()
        written += 1
    assert written > 30


def test_a_guess_that_would_respell_a_character_must_be_confirmed(tmp_path):
    path = saved(tmp_path / "a.csv", table(CLASSES["cp932"]).encode("cp932") + b"x,\xfb\xfc\n")
    with pytest.raises(UnclearInputError) as refusal:
        read(path)
    assert "髙" in read(path, **refusal.value.choices[0]).classes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_is_kept(tmp_path, encoding):
    source = open_source(saved(tmp_path / "a.csv", "\ufeffid,class\na,dąb\nb,łoza\n".encode(encoding)), "cp1251")
    source.write([(source, {"train": np.array([1])})], tmp_path, copy=False)
    source.write_with({"held": pa.array([True, False])}, tmp_path, "flagged")
    assert (tmp_path / "train.csv").read_bytes() == "\ufeffid,class\nb,łoza\n".encode(encoding)
    assert (tmp_path / "flagged.csv").read_bytes() == "\ufeffid,class,held\na,dąb,true\nb,łoza,false\n".encode(encoding)


def test_the_byte_order_mark_of_a_named_encoding_is_kept(tmp_path):
    path = saved(tmp_path / "a.csv", "\ufeffid,class\na,杉木\n".encode("gb18030"))
    source = open_source(path, "gb18030")
    source.write([(source, {"train": np.array([0])})], tmp_path, copy=False)
    assert source.columns == ("id", "class")
    assert (tmp_path / "train.csv").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("encoding", ["cp852", "utf-16-le"])
def test_a_named_encoding_leaves_the_manifest_in_utf_8(cli, tmp_path, encoding):
    saved(tmp_path / "a.csv", table(POLISH).encode(encoding))
    saved(tmp_path / "more.csv", table(POLISH, 40).encode(encoding))
    first = cli("split", "a.csv", "--encoding", encoding.upper(), *QUICK)
    assert first.status == 0 and "guessed" not in first.err and "dąb0" in manifest("splits")
    assert cli("split", "more.csv", "--extend", "splits", "-o", "grown", *QUICK).status == 0
    assert manifest("splits").items() < manifest("grown").items()
    assert cli("export", "a.csv", "--manifest", "splits").status == 0
    assert Path("export/test.csv").read_bytes() == Path("splits/test.csv").read_bytes()


@pytest.mark.parametrize(
    ("name", "message"), [("latin-99", "expected"), ("base64", "expected"), ("ascii", "not all in")]
)
def test_a_wrong_name_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path / "a.csv", table(POLISH).encode("cp1250")), encoding=name)


def test_the_first_accent_may_come_after_megabytes(tmp_path):
    text = "filename,class\n" + "a.jpg,oak\n" * 300_000 + "b.jpg,świerk\n"
    assert read(saved(tmp_path / "a.csv", text.encode("cp1250"))).classes == ("oak", "świerk")


def test_pooled_inputs(cli, tmp_path):
    legacy = saved(tmp_path / "legacy.csv", table(POLISH).encode("cp1250"))
    plain, modern = saved(tmp_path / "plain.csv", "id,class\nx,oak\n"), saved(tmp_path / "utf.csv", "id,class\ny,松\n")
    assert cli("split", plain, legacy, *QUICK).status == 0
    assert written_lines("splits") == {*legacy.read_bytes().splitlines(), b"x,oak"}
    run = cli("split", legacy, modern, "-o", "both", *QUICK)
    assert run.status == 2 and "--encoding cp1250" in run.err
    assert cli("split", legacy, modern, "-o", "both", "--encoding", "cp1250", *QUICK).status == 0
    assert written_lines("both") == {*table(POLISH).encode().splitlines(), "y,松".encode()}


@pytest.mark.parametrize(
    ("encoding", "cpg", "language", "named"),
    [
        ("cp1250", "1250", 0, None),
        ("cp1250", None, 200, None),
        ("cp1250", None, 0, None),
        ("cp1251", None, 87, None),
        ("cp932", "UTF-8", 0, None),
        ("cp1250", "no such page", 0, None),
        ("cp1250", "1252", 0, "cp1250"),
    ],
)
def test_the_code_page_of_a_shapefile(tmp_path, encoding, cpg, language, named):
    classes, path = CLASSES[encoding], tmp_path / "a.shp"
    frame = gpd.GeoDataFrame({"class": classes, classes[0]: 1}, geometry=shapely.points(np.eye(3, 2) + 9.5), crs=4326)
    frame.to_file(path, encoding=encoding)
    path.with_suffix(".cpg").write_text(cpg) if cpg else path.with_suffix(".cpg").unlink()
    content = path.with_suffix(".dbf").read_bytes()
    path.with_suffix(".dbf").write_bytes(content[:29] + bytes([language]) + content[30:])

    source = open_source(path, named)
    assert source.read(["class", classes[0]])["class"].to_pylist() == list(classes)
    source.write([(source, {"train": np.arange(3)})], tmp_path, copy=False)
    assert (tmp_path / "train.dbf").read_bytes()[32:] == content[32:]
    assert read(tmp_path / "train.shp").classes == classes
    if named or cpg == "1250" or language == 200:
        assert gpd.read_file(tmp_path / "train.shp")["class"].tolist() == list(classes)


def test_a_guess_is_handed_down_so_that_ids_stay_the_same(cli, tmp_path):
    first = table(("crème", "b", "c")).encode("cp1252")
    saved(tmp_path / "a.csv", first)
    saved(tmp_path / "more.csv", first + table(POLISH).encode("cp1250").partition(b"\n")[2].replace(b"\xb9", b"a"))
    assert cli("split", "a.csv", *QUICK).status == 0
    assert cli("split", "more.csv", "--extend", "splits", "-o", "grown", *QUICK).status == 0
    assert manifest("splits").items() < manifest("grown").items()
