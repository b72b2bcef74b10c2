"""The files of one sample, in the layouts of published datasets."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.trainer_datasets import audit, chip, coco, picture, put, raster, rows, split

from geomoat.io.formats import open_source

pytestmark = pytest.mark.usefixtures("short_searches")

SAMPLES = 12
CITIES = [
    "abudhabi",
    "beirut",
    "brasilia",
    "dubai",
    "hongkong",
    "lasvegas",
    "milano",
    "mumbai",
    "nantes",
    "norcia",
    "paris",
    "pisa",
]

# The files of sample n. '*' marks a mask of classes, and '+' one of other things. The first file gives the id.
LAYOUTS = {
    "LEVIR-CD": "{split}/A/{split}_{n}.png {split}/B/{split}_{n}.png *{split}/label/{split}_{n}.png",
    "SYSU-CD": "{split}/time1/{k:05}.png {split}/time2/{k:05}.png *{split}/label/{k:05}.png",
    "SECOND": "im1/{n:05}.png im2/{n:05}.png *label1/{n:05}.png *label2/{n:05}.png",
    "xBD": "{split}/images/fire_{n:08}_post_disaster.png {split}/images/fire_{n:08}_pre_disaster.png "
    "*{split}/targets/fire_{n:08}_pre_disaster_target.png *{split}/targets/fire_{n:08}_post_disaster_target.png "
    "{split}/labels/fire_{n:08}_pre_disaster.json {split}/labels/fire_{n:08}_post_disaster.json",
    "DeepGlobe": "{split}/{n}_sat.jpg *{split}/{n}_mask.png",
    "LoveDA": "{split}/{kind}/images_png/{n}.png *{split}/{kind}/masks_png/{n}.png",
    "iSAID": "{split}/images/P{n:04}.png *{split}/Semantic_masks/images/P{n:04}_instance_color_RGB.png "
    "+{split}/Instance_masks/images/P{n:04}_instance_id_RGB.png",
    "UAVid": "uavid_{split}/seq{third}/Images/{rest:04}00.png *uavid_{split}/seq{third}/Labels/{rest:04}00.png",
    "FloodNet": "{split}/{split}-org-img/{n}.jpg *{split}/{split}-label-img/{n}_lab.png",
    "SEN12MS": "ROIs1158_spring/s1_{third}/ROIs1158_spring_s1_{third}_p{rest}.tif "
    "ROIs1158_spring/s2_{third}/ROIs1158_spring_s2_{third}_p{rest}.tif "
    "*ROIs1158_spring/lc_{third}/ROIs1158_spring_lc_{third}_p{rest}.tif",
    "BigEarthNet": "S2A_MSIL2A_0_{n}/S2A_MSIL2A_0_{n}_B01.tif S2A_MSIL2A_0_{n}/S2A_MSIL2A_0_{n}_B8A.tif "
    "S2A_MSIL2A_0_{n}/S2A_MSIL2A_0_{n}_labels_metadata.json",
    "OSCD": "Onera-Images/{city}/imgs_1/S2A_{n}0150820_B01.tif Onera-Images/{city}/imgs_2/S2B_{n}0180328_B01.tif "
    "Onera-Images/{city}/imgs_1_rect/B01.tif Onera-Images/{city}/pair/img1.png Onera-Images/{city}/pair/img2.png "
    "Onera-Images/{city}/dates.txt *Onera-Labels/{city}/cm/cm.png *Onera-Labels/{city}/cm/{city}-cm.tif",
    "Inria": "train/images/{kind}{half}.tif *train/gt/{kind}{half}.tif",
    "Potsdam": "2_Ortho_RGB/top_potsdam_2_{n}_RGB.tif 3_Ortho_IRRG/top_potsdam_2_{n}_IRRG.tif "
    "+1_DSM/dsm_potsdam_02_{n:02}.tif +1_DSM_normalisation/dsm_potsdam_02_{n:02}_normalized_lastools.jpg "
    "*5_Labels_all/top_potsdam_2_{n}_label.tif",
    "Vaihingen": "top/top_mosaic_09cm_area{n}.tif +dsm/dsm_09cm_matching_area{n}.tif "
    "*gts_for_participants/top_mosaic_09cm_area{n}.tif",
    "SpaceNet": "MUL/MUL_AOI_2_Vegas_img{n}.tif RGB-PanSharpen/RGB-PanSharpen_AOI_2_Vegas_img{n}.tif "
    "PAN/PAN_AOI_2_Vegas_img{n}.tif geojson/buildings/buildings_AOI_2_Vegas_img{n}.geojson",
    "Sen1Floods11": "S1Hand/Bolivia_{n}_S1Hand.tif S2Hand/Bolivia_{n}_S2Hand.tif *LabelHand/Bolivia_{n}_LabelHand.tif",
    "FLAIR": "aerial/D{third}/img/IMG_{n:06}.tif *labels/D{third}/msk/MSK_{n:06}.tif",
    "Agriculture-Vision": "images/nir/F{n}.jpg images/rgb/F{n}.jpg *labels/drydown/F{n}.png *labels/water/F{n}.png",
    "unknown folders": "{split}/antes/{k}.png {split}/despues/{k}.png *{split}/verdad/{k}.png",
    "unknown endings": "{city}_antes.png {city}_despues.png *{city}_verdad.png",
    "unknown prefixes": "antes_{n}.png despues_{n}.png *verdad_{n}.png",
    "years as endings": "plot{n}_2016.png plot{n}_2020.png",
    "years as folders": "2016/{n}.png 2020/{n}.png *change/{n}.png",
    "numbers as endings": "{n}_1.png {n}_2.png *{n}_mask.png",
    "years as prefixes": "2016_{n}.png 2020_{n}.png *mask_{n}.png",
    "days as endings": "plot{n}_2020-05-01.png plot{n}_2020-06-11.png",
    "many dates": "{n}_t1.png {n}_t2.png {n}_t3.png",
    "endings with digits": "left/a_{n}_leftImg8bit.png *gtFine/a_{n}_gtFine_labelIds.png",
    "two formats": "images/{n}.tif pictures/{n}.jpg",
    "a folder of masks each": "images/{n}.png *masks/{n}/road.png *masks/{n}/roof.png",
    "numbers in sample folders": "{city}/1.png {city}/2.png",
    "no separator": "image{n}.png *mask{n}.png",
    "one stem": "{n}.jpg *{n}.png {n}.npy",
    "sample folders": "{split}/site{k}/after.png {split}/site{k}/before.png *{split}/site{k}/mask.png",
    "sample folders in unknown words": "{city}/antes.png {city}/despues.png *{city}/verdad.png {city}/notas.txt",
}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mask(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path)


def blocks(seed, values=(0, 1, 2)):
    return np.random.default_rng(seed).choice(values, (8, 4)).repeat(4, axis=0).repeat(8, axis=1)


def write(layout):
    """Each sample's files, with their marks."""
    samples = []
    for n in range(SAMPLES):
        words = {"n": n, "k": n % 6, "half": n // 2, "third": n // 3, "rest": n % 3, "city": CITIES[n]}
        words |= {"split": ("train", "val")[n // 6], "kind": ("Urban", "Rural")[n % 2]}
        samples.append(layout.format(**words).split())
        for at, name in enumerate(samples[-1]):
            path = Path("set", name.lstrip("*+"))
            if name[0] in "*+":
                mask(path, blocks([n, at]))
            elif path.suffix in (".png", ".jpg", ".tif"):
                picture(path)
            else:
                put(path, json.dumps({"name": name}))
    return samples


def pixels():
    found = rows("set", "mask_pixels")
    return sum((Counter(json.loads(each)) for (each,) in found.elements()), Counter())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_the_files_of_a_sample_are_one_item(cli, layout):
    samples = write(LAYOUTS[layout])
    source = open_source("set")
    ids = source.read(["filename"]).column(0).to_pylist()
    assert sorted(ids) == sorted(files[0] for files in samples)
    owners, photographs = source.photographs(np.arange(SAMPLES))
    assert {(ids[row], Path(file)) for row, file in zip(owners, photographs, strict=True)} == {
        (files[0], Path("set", name).absolute())
        for files in samples
        for name in files
        if name[0] not in "*+" and name.endswith((".png", ".jpg", ".tif"))
    }
    assert ("class" in source.columns) == (layout == "LoveDA")
    if masks := LAYOUTS[layout].count("*"):
        kinds = 1 if layout == "OSCD" else masks  # which has its one mask in two formats
        assert (pixels().total(), len(pixels())) == (SAMPLES * masks * 32 * 32, 3 * kinds)
    for name, chosen in split(cli, "set", "--independent", "--ratios", "50/25/25").items():
        written = [file for file in Path("splits", name).rglob("*") if file.is_file()]
        wanted = [Path("set", file.lstrip("*+")).resolve() for files in samples if files[0] in chosen for file in files]
        assert sorted(file.resolve() for file in written) == sorted(wanted)
    assert len(rows("splits", "filename")) == SAMPLES


@pytest.mark.parametrize("name", ["{kind}/{kind}_{n}.jpg", "{kind}/{kind}{n:02}.tif", "{kind}/{n}_{kind}.png"])
def test_class_folders_whose_numbers_line_up_stay_as_they_are(name):
    files = {(name.format(kind=kind, n=n), kind) for kind in ("Forest", "River", "SeaLake") for n in range(SAMPLES)}
    for file, _ in files:
        picture(Path("set", file))
    assert set(rows("set")) == files
    assert open_source("set").layout.copies is None


@pytest.mark.parametrize(
    "layout", ["{kind}_{half}.png", "ortho_{third}_{rest}.png", "a_r{third}_c{rest}.png", "seq{third}/{rest}.png"]
)
def test_tiles_and_frames_are_items_of_their_own(layout):
    samples = write(layout)
    assert sorted(rows("set", "filename")) == sorted(map(tuple, samples))
    assert open_source("set").layout.copies is None


def test_names_that_recur_in_class_folders_share_a_split_and_keep_their_classes(cli):
    write("summer/{n}.png winter/{n}.png")
    assert Counter(kind for _, kind in rows("set")) == {"summer": SAMPLES, "winter": SAMPLES}
    for ids in split(cli, "set", "--independent").values():
        assert ids == {f"{kind}/{Path(each).name}" for each in ids for kind in ("summer", "winter")}


@pytest.mark.parametrize("name", ["{n}_{side}.tif", "{side}/{n}.tif"])
def test_names_that_line_up_in_different_places_are_separate_items(name):
    for n in range(SAMPLES):
        chip(Path("set", name.format(n=n, side="west")), 100 * n)
        chip(Path("set", name.format(n=n, side="east")), 100 * n + 10)
    assert len(rows("set", "filename")) == 2 * SAMPLES
    assert open_source("set").layout.copies is None


def test_dates_that_overlap_in_part_keep_their_own_footprints_and_share_a_split(cli):
    for n in range(SAMPLES):
        chip(Path(f"set/pre/{n}.tif"), 100 * n)
        chip(Path(f"set/post/{n}.tif"), 100 * n + 4)
        mask(Path(f"set/masks/{n}.png"), blocks(n))
    assert len(rows("set", "filename")) == 2 * SAMPLES
    for name, ids in split(cli, "set", "--buffer", "0").items():
        numbers = [{file.stem for file in folder.iterdir()} for folder in Path("splits", name).iterdir()]
        assert numbers == 3 * [{Path(each).stem for each in ids}]


def test_an_audit_finds_a_torn_sample(cli):
    write("{split}/{n}_pre.png {split}/{n}_post.png")
    assert audit(cli, "set", "--independent").status == 0
    Path("set/train/0_post.png").rename("set/val/0_post.png")
    assert audit(cli, "set", "--independent").status == 1


def test_a_rare_class_of_the_masks_reaches_every_split(cli):
    for n in range(30):
        picture(Path(f"set/{n}_sat.jpg"))
        mask(Path(f"set/{n}_mask.png"), blocks(n, (0, 255) if n < 3 else (0,)))
    for ids in split(cli, "set", "--independent").values():
        assert len(ids & {"0_sat.jpg", "1_sat.jpg", "2_sat.jpg"}) == 1


def palette(path, codes):
    image = Image.fromarray(codes.astype(np.uint8))
    image.putpalette([0, 0, 0, 255, 0, 0])
    image.save(path)


def objects(path, codes):
    count = 2 + codes.sum() // 32 % 5
    mask(path, np.tile(np.minimum(np.arange(32) // 4, count), (32, 1)))


@pytest.mark.parametrize(
    ("suffix", "save", "classes"),
    [
        ("png", palette, {"0", "1"}),
        ("png", lambda path, codes: mask(path, 255 * codes), {"0", "255"}),
        ("jpg", lambda path, codes: mask(path, 255 * codes), {"0", "255"}),
        ("png", lambda path, codes: mask(path, codes[..., None] * [255, 0, 0]), {"#000000", "#ff0000"}),
        ("png", objects, set()),
        ("tif", lambda path, codes: raster(path, np.random.default_rng(0).random((1, 32, 32))), set()),
    ],
)
def test_only_masks_of_classes_are_counted(suffix, save, classes):
    write("images/{n}.png")
    Path("set/target").mkdir()
    for n in range(SAMPLES):
        save(Path(f"set/target/{n}.{suffix}"), blocks(n, (0, 1)))
    assert (len(rows("set", "filename")), set(pixels())) == (SAMPLES, classes)


def test_files_that_are_not_written_or_not_read_are_named(cli):
    write("images/{n}.png *masks/{n}.png")
    mask(Path("set/masks/99.png"), blocks(0))
    put(Path("set/masks/4.png"), "broken")
    put(Path("set/README.md"), "About")
    run = cli("split", "set", "--independent", "--no-report")
    said = " ".join(run.err.split())
    assert run.status == 0
    assert "'README.md', 'masks/99.png'" in said
    assert "1 mask: 'masks/4.png'" in said


def test_masks_beside_a_coco_file_are_said_to_be_left_out(cli):
    write("images/P{n}.png *Semantic_masks/P{n}_color.png")
    put(Path("set/annotations/all.json"), json.dumps(coco(range(SAMPLES), "P{}.png")))
    run = cli("split", "set", "--independent", "--no-report")
    assert "12 images that no COCO file lists: 'Semantic_masks/P0_color.png'" in " ".join(run.err.split())
