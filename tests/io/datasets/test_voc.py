from pathlib import Path

import pytest
import supervision
from support.trainer_datasets import CLASSES, audit, classes_of, expected_rows, picture, put, rows, split, voc, voc_xml

from geomoat.io.formats import open_source
from geomoat.model.errors import InputError

pytestmark = pytest.mark.usefixtures("short_searches")


def test_supervision_loads_each_split_whole(cli):
    root = voc(Path("set"))
    mask = picture(root / "SegmentationClass/img_3.png")
    splits = split(cli, root)
    for name, ids in splits.items():
        loaded = supervision.DetectionDataset.from_pascal_voc(f"splits/{name}/JPEGImages", f"splits/{name}/Annotations")
        found = {Path(path).stem: [loaded.classes[at] for at in each.class_id] for path, _, each in loaded}
        assert found == {
            f"img_{n}": [CLASSES[kind] for kind in classes_of(n)] for n in range(20) if f"JPEGImages/img_{n}.png" in ids
        }
        assert set(Path(f"splits/{name}/ImageSets/Main/{name}.txt").read_text().split()) == found.keys()
    written = {path.name: path.read_bytes() for path in Path("splits").rglob("*.xml")}
    assert written == {path.name: path.read_bytes() for path in root.rglob("*.xml")}
    assert [path.read_bytes() for path in Path("splits").glob("*/SegmentationClass/img_3.png")] == [mask.read_bytes()]


def test_trainval_is_not_a_split(cli):
    root = voc(Path("VOCdevkit/VOC2007")).parent
    assert rows(root) == expected_rows("VOC2007/JPEGImages/img_{}.png".format)
    assert audit(cli, root).status == 0
    put(root / "VOC2007/ImageSets/Main/test.txt", "\ufeffimg_0\r\nimg_19\r\n")
    assert audit(cli, root, "--overwrite").status == 1


@pytest.mark.parametrize(
    ("declared", "encoding"), [("UTF-8", "utf-8-sig"), ("UTF-16", "utf-16"), ("windows-1252", "cp1252")]
)
def test_annotations_alone_in_any_encoding(tmp_path, declared, encoding):
    for number in range(20):
        text = f'<?xml version="1.0" encoding="{declared}"?>\n{voc_xml(number)}'.replace("\n", "\r\n")
        put(tmp_path / f"{number}.xml", text.encode(encoding))
    assert rows(tmp_path) == expected_rows("{}.xml".format)


def test_where_leaves_objects_out_and_keeps_other_fields(cli):
    split(cli, voc(Path("set")), "--where", "difficult = 1")
    assert rows("splits", "difficult") == {("1",): rows("set", "difficult")["1",]}
    assert all("<pilot>é</pilot>" in path.read_text("utf-8") for path in Path("splits").rglob("*.xml"))


LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'<!DOCTYPE annotation [<!ENTITY e0 "ha">{LAUGHS}]><annotation>&e12;</annotation>', "DOCTYPE"),
        ('<!DOCTYPE annotation [<!ENTITY e SYSTEM "img_1.xml">]><annotation>&e;</annotation>', "DOCTYPE"),
        ("<annotation>" + "<a>" * 50_000 + "</a>" * 50_000 + "</annotation>", "nested"),
        ("<annotation><object></object></annotation>", "without a <name>"),
        ("<annotation><object>", "line 1"),
        ('<?xml version="1.0" encoding="nothing"?><annotation/>', "UTF-8"),
    ],
    ids=range(6),
)
def test_faults_name_the_file(tmp_path, content, message):
    put(voc(tmp_path) / "Annotations/img_7.xml", content)
    with pytest.raises(InputError, match=f"img_7.xml.*{message}"):
        open_source(tmp_path)
