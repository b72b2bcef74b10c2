"""A file as people really save it gives what the clean file gives."""

import pyarrow as pa
import pytest
import shapely
from support.table_builders import FORMS, counts_of, facts, read, saved

from geomoat.ingest import match_ids, read_id_list, read_manifest, read_targets
from geomoat.io import cells
from geomoat.io.formats import read_table
from geomoat.model.errors import InputError

IDS = ["0001", "NA", "091_197", "a/b.jpg", "1e5", "null"]
ANNOTATIONS = [
    ["filename", "class", "lon", "lat", "site", "height"],
    ["0001", "1", "8.125", "47.51", "Zürich", "1.5"],
    ["0001", "1", "8.125", "47.51", "Zürich", "2.5"],
    ["NA", "épicéa", "8.25", "47.52", "Zürich", "12"],
    ["091_197", "2", "-8.375", "-47.53", "Århus", ""],
    ["a/b.jpg", "1", "8.5", "47.54", "Århus", "NA"],
    ["1e5", "", "8.625", "47.55", "", "3.25"],
    ["null", "NA", "8.75", "47.56", "3", "4"],
]
TARGETS = [
    ["split", "items", "1", "épicéa"],
    ["train", "40", "1200", "7"],
    ["val", "5", "3", "0"],
    ["test", "6", "2", "1"],
]
MANIFEST = [["id", "split"], *([id, split] for id, split in zip(IDS, ["train", "val", "test"] * 2, strict=True))]
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def test_the_clean_annotations(tmp_path):
    catalog = read(saved(tmp_path / "a.csv", ANNOTATIONS), value="height")
    assert counts_of(catalog) == {
        "0001": {"1": 2}, "091_197": {"2": 1}, "1e5": {}, "NA": {"épicéa": 1}, "a/b.jpg": {"1": 1}, "null": {"NA": 1}
    }  # fmt: skip
    assert catalog.footprints.bounds[1].tolist() == [-8.375, -47.53, -8.375, -47.53]
    assert facts(catalog)[-1] == [[2, -1, 3.25, 12, -1, 4]]


@pytest.fixture(scope="module", params=[None, "none"])
def clean(request, tmp_path_factory):
    """Options, and what the clean annotations give with them."""
    options = {"id": request.param, "group": "site", "value": "height"}
    return options, facts(read(saved(tmp_path_factory.mktemp("clean") / "a.csv", ANNOTATIONS), **options))


@every_form
@pytest.mark.slow
def test_annotations(tmp_path, form, clean):
    options, expected = clean
    assert facts(read(saved(tmp_path / "b.csv", form(ANNOTATIONS)), **options)) == expected


@every_form
def test_targets(tmp_path, form):
    names, items, counts = read_targets(saved(tmp_path / "t.csv", form(TARGETS)), ["1", "épicéa"])
    assert (names, items.tolist(), counts.tolist()) == (
        ("train", "val", "test"),
        [40, 5, 6],
        [[1200, 7], [3, 0], [2, 1]],
    )


@every_form
def test_manifests_and_pins(tmp_path, form):
    manifest = read_manifest(saved(tmp_path / "m.csv", form(MANIFEST)))
    assert [list(row.values()) for row in manifest.to_pylist()] == MANIFEST[1:]


@every_form
def test_side_tables(tmp_path, form):
    assert (
        read_table(saved(tmp_path / "m.csv", form(MANIFEST)), ["id", "split"])["split"].to_pylist()[1::3] == ["val"] * 2
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_id_lists(tmp_path, encoding):
    path = saved(tmp_path / "ids.txt", "0001\r\n\r\n é, 1.jpg \r\na\\b.jpg".encode(encoding))
    assert read_id_list(path).to_pylist() == ["0001", "é, 1.jpg", "a/b.jpg"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_far_down_a_file(tmp_path, encoding):
    text = "filename,class\n" + "a.jpg,oak\n" * 120_000 + "b.jpg,chêne\n"
    assert read(saved(tmp_path / "a.csv", text.encode(encoding))).classes == ("chêne", "oak")


def test_a_semicolon_in_every_row_is_not_the_separator(tmp_path):
    assert len(read(saved(tmp_path / "a.csv", "filename,class,R&amp;D\na,1,x;y\nb,1,x;y\n")).classes) == 1


def test_cells_of_a_megabyte(tmp_path):
    outline = shapely.Point(8.5, 47.5).buffer(0.1, quad_segs=8000).wkt
    assert len(read(saved(tmp_path / "a.csv", [["name", "wkt"], ["a", outline], ["b", outline]]))) == 2


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1,5", "-2", "0,125"], [1.5, -2, 0.125]),
        (["371,623.8", "12.5"], [371623.8, 12.5]),
        (["4.135.992,6", "12,5", "1.200"], [4135992.6, 12.5, 1200]),
        (["4 135 992,6", "1'200", "\u22123"], [4135992.6, 1200, -3]),
        (["1,234,567", "1,200"], [1234567, 1200]),
        (["1e3", "+2", ".5"], [1000, 2, 0.5]),
    ],
)
def test_spellings_of_numbers(texts, numbers):
    assert cells.as_numbers(pa.array(texts)).tolist() == numbers


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('filename,n_a\na.jpg,"1,234"\nb.jpg,2\n', r"data row 1, column 'n_a'.*decimals or thousands"),
        ("filename;n_a\na.jpg;1.000\nb.jpg;2\n", r"data row 1, column 'n_a'.*decimals or thousands"),
        ("filename,n_a\na.jpg,1\nb.jpg,many\n", r"data row 2, column 'n_a': 'many' is not a number"),
        ("filename,n_a\na.jpg,1\nb.jpg,-1\n", r"data row 2.*not a count"),
        ("filename,n_a\na.jpg,0.5\n", r"not a count.*value="),
        ("filename,n_a\na.jpg,1\nb,c.jpg,2\nd.jpg,3\n", r"row 3: 'b,c.jpg,2' has 3 cells"),
        ("filename,n_a,x\na.jpg,1,1\nb.jpg\nd.jpg,3,1\n", r"row 3: 'b.jpg' has 1 cells"),
        ("filename,n_a\n0,a.jpg,1\n1,b.jpg,2\n2,c.jpg,3\n", r"has 3 cells, but the header has 2"),
        ('filename,n_a,note\na.jpg,1,"open\nb.jpg,2,x\nc.jpg,3,y\n', r"quote"),
        ("filename,n_a\n,1\nb.jpg,2\n", r"data row 1 has no filename"),
        ("filename,n_a,n_a\na.jpg,1,2\n", r"2 columns named 'n_a'"),
        ("a.jpg,1\nb.jpg,2\n", "Add a header"),
        ("8.5123,47.1234\n8.6123,47.2234\n", "Add a header"),
        ("filename,n_a\n", r"no rows"),
        ("filename,n_a", r"no rows"),
        ("", r"is empty"),
        ("\n\n", r"no table"),
        (b"PK\x03\x04\x00\x00\x81\x8d", r"UTF-8"),
    ],
)
def test_refusals_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(saved(tmp_path / "a.csv", content), counts="n_*")
    assert "a.csv" in str(refusal.value)


@pytest.mark.parametrize(
    "content",
    [
        "image,set\na.jpg,train\nb.jpg,test\nc.jpg,train\n",
        "part,name\ntrain,a.jpg\ntest,b.jpg\ntrain,c.jpg\n",
        "a.jpg,train\nb.jpg,test\nc.jpg,train\n",
        "id,split\na.jpg,Train\nb.jpg,test\nc.jpg,train\n",
        ",id,split\n0,a.jpg,train\n1,b.jpg,test\n2,c.jpg,train\n",
        "filename,class,split\na.jpg,1,train\nb.jpg,1,test\nc.jpg,1,train\n",
    ],
)
def test_manifests_made_elsewhere(tmp_path, content):
    manifest = read_manifest(saved(tmp_path / "m.csv", content))
    assert manifest.to_pydict() == {"id": ["a.jpg", "b.jpg", "c.jpg"], "split": ["train", "test", "train"]}


def test_our_manifest_is_found_in_its_folder(tmp_path):
    saved(tmp_path / "split_manifest.csv", "id,split,reason,group\n7,dropped,buffer,a.jpg\n8,val,,b.jpg\n")
    assert read_manifest(tmp_path).to_pylist()[0] == {
        "id": "7",
        "split": "dropped",
        "reason": "buffer",
        "group": "a.jpg",
    }


def test_targets_may_spell_a_class_as_a_float_and_have_a_total(tmp_path):
    path = saved(tmp_path / "t.csv", "split,images,2.0,1.0\ntrain,8,1,2\ntest,2,3,4\nTotal,10,4,6\n")
    assert read_targets(path, ["1", "2"])[2].tolist() == [[2, 1], [4, 3]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("split,items,oak,pien\ntrain,1,1,1\ntest,1,1,1\n", "'pien', which is not a class.*Did you mean 'pine'"),
        ("split,items,oak\ntrain,1,1\ntest,1,1\n", "no column for the class 'pine'"),
        ("split,items,oak,pine\ntrain,1,1,\ntest,1,1,1\n", "data row 1 has no pine"),
        ("split,items,oak,pine\n../x,1,1,1\ntest,1,1,1\n", "cannot name a split"),
        ("split,oak,pine\ntrain,1,1\ntest,1,1\n", "no column 'items'"),
    ],
)
def test_bad_targets(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_targets(saved(tmp_path / "t.csv", content), ["oak", "pine"])


@pytest.mark.parametrize(
    ("known", "listed", "expected"),
    [
        (["a/1.jpg", "a/2.jpg"], ["a\\2.jpg", "1", None, "1"], [1, 0, -1, 0]),
        (["1.jpg", "2.jpg"], ["/data/images/2.jpg", "labels/1.txt"], [1, 0]),
        (["a/1.jpg", "b/1.jpg"], ["1.jpg", "x/b/1.jpg"], [-1, 1]),
        (["a/1.jpg"], ["b/1.jpg"], [-1]),
        (["1.jpg"], ["a/1.jpg", "b/1.jpg"], [-1, -1]),
        (["1.jpg", "1.png"], ["1"], [-1]),
        (["1.jpg"], ["1.jpg", "1.png"], [0, -1]),
        (["0001", "2", "s_1.5"], ["1", "2.0", "s_1"], [-1, 1, -1]),
        (["e\u0301.jpg"], ["é.jpg"], [0]),
    ],
)
def test_listed_ids_find_their_items_only_where_that_is_clear(known, listed, expected):
    assert match_ids(pa.array(known), pa.array(listed)).tolist() == expected
