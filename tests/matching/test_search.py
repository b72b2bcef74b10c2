"""Which pairs the matcher finds, against the ground that each image was cut from."""

import io
import os

import numpy as np
import pytest
import rasterio
from PIL import Image, ImageEnhance
from support.aerial import SIDE, flight, ground, orchard, saved_nameless, with_overlay

from geomoat.matching.decoding import UndecodableError, decode
from geomoat.matching.features import Features
from geomoat.matching.search import find_overlaps


def encoded(image, kind="PNG", **how):
    stream = io.BytesIO()
    image.save(stream, kind, **how)
    return stream.getvalue()


def overlaps(images):
    contents = [each if isinstance(each, bytes | str) else encoded(each) for each in images]
    return find_overlaps(contents, np.arange(len(images)))


def related(found):
    """Images by images: whether they share a track."""
    return (found.tracks @ found.tracks.T).toarray() & ~np.eye(found.tracks.shape[0], dtype=bool)


@pytest.mark.parametrize("seed", range(2))
def test_disguised_crops_are_paired_and_mapped_onto_each_other(seed):
    rng, images, centres = np.random.default_rng(seed), [], []
    for number, symmetry in enumerate([None, *Image.Transpose] * 2):
        whole = ground(100 * seed + number, 256, 256)
        other = whole.rotate(rng.uniform(0, 360) if number > 7 else 0, Image.BICUBIC).crop((48, 48, 208, 208))
        other = other.resize((round(160 * rng.uniform(0.8, 1.4)),) * 2)
        other = ImageEnhance.Brightness(other if symmetry is None else other.transpose(symmetry)).enhance(0.7)
        left, top = rng.integers(10, 40, 2).tolist()
        images += [whole.crop((left, top, left + 160, top + 160)), encoded(other, "JPEG", quality=60)]
        centres.append([(128 - left) / 160, (128 - top) / 160, 1])
    found = overlaps(images)
    assert found.pairs.tolist() == np.arange(32).reshape(16, 2).tolist()
    mapped = np.einsum("pij,pj->pi", found.transforms, centres)
    assert mapped[:, :2] / mapped[:, 2:] == pytest.approx(0.5, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("symmetry", [None, *Image.Transpose])
def test_a_place_that_changed_too_much_for_keypoints_is_found_as_a_whole(symmetry):
    first, noise = ground(0), np.asarray(ground(1), float)
    later = Image.fromarray((0.55 * np.asarray(first) + 0.45 * noise).astype(np.uint8))
    later = later if symmetry is None else later.transpose(symmetry)
    for pair in ([first, later], [later, first]):
        assert overlaps([*pair, *map(ground, range(2, 6))]).pairs.tolist() == [[0, 1]]


@pytest.mark.slow
def test_frames_that_were_never_compared_are_related_as_their_ground_is():
    steps = np.abs(np.subtract.outer(*[np.arange(90)] * 2)) * 3
    found = overlaps(flight(0, 90, 3))
    assert len(found.pairs) < np.count_nonzero(np.triu(steps < SIDE * 0.75, 1)) / 2
    assert related(found)[(steps > 0) & (steps < SIDE * 0.75)].all()
    assert not related(found)[steps > SIDE * 1.05].any()


@pytest.mark.slow
def test_bursts_of_one_view_do_not_hide_each_other():
    rng, views = np.random.default_rng(0), flight(0, 2, 40)
    burst = [(view + rng.normal(0, 1, (SIDE, SIDE))).clip(0, 255) for view in map(np.asarray, views) for _ in range(20)]
    found = overlaps([Image.fromarray(each.astype(np.uint8)) for each in burst])
    assert related(found)[~np.eye(40, dtype=bool)].all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda seed: with_overlay(ground(seed), seed),
        lambda seed: with_overlay(ground(seed, 160, 160), seed).transpose(seed % 7),
        lambda seed: ground(seed).rotate(30),
        orchard,
        lambda seed: Image.fromarray(np.random.default_rng(seed).normal(80, 2, (SIDE, SIDE)).astype(np.uint8)),
        lambda seed: Image.new("L", (SIDE, SIDE), seed),
        lambda seed: ground(seed, *[(1, 1), (300, 2), (12, 12), (24, 24)][seed % 4]),
    ],
    ids=["overlay", "turned overlay", "black corners", "orchard", "water", "blank", "tiny"],
)
def test_what_repeats_without_being_one_place_pairs_nothing(make):
    assert overlaps([make(seed) for seed in range(40)]).pairs.tolist() == []


def test_an_overlay_does_not_hide_an_overlap():
    frames = [with_overlay(frame, number) for seed in range(6) for number, frame in enumerate(flight(seed, 2, 20))]
    assert overlaps(frames).pairs.tolist() == np.arange(12).reshape(6, 2).tolist()


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_deep_and_many_banded_images_match_their_picture(tmp_path):
    first, *others = (np.asarray(frame, float) for frame in flight(0, 4, 10))
    Image.fromarray((others[0] * 9).astype(np.uint16)).save(tmp_path / "0.png")
    with rasterio.open(tmp_path / "1.tif", "w", "GTiff", SIDE, SIDE, 8, dtype="uint16") as raster:
        raster.write(np.array([others[1] * band + 1000 for band in range(1, 9)], np.uint16))
    with rasterio.open(tmp_path / "2.tif", "w", "GTiff", SIDE, SIDE, 1, dtype="float32", nodata=-9999) as raster:
        raster.write(np.where(np.arange(SIDE) < 15, -9999, others[2] / 255 - 0.5), 1)
    files = sorted(tmp_path.iterdir())
    found = overlaps([Image.fromarray(first.astype(np.uint8)), *map(str, files), files[1].read_bytes(), ground(1)])
    assert related(found)[0].tolist() == [False, True, True, True, True, False]


@pytest.mark.slow
def test_the_result_does_not_depend_on_the_cores_or_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GEOMOAT_CACHE", str(tmp_path / "cache"))
    files = [str(tmp_path / name) for name in saved_nameless([*flight(0, 40, 30), *flight(1, 40, 30)], tmp_path)]
    first = overlaps(files)
    monkeypatch.setattr(os, "cpu_count", lambda: 7)
    warm = overlaps(files)
    monkeypatch.setenv("GEOMOAT_CACHE", files[0])  # not a folder
    for again in (warm, overlaps(files)):
        assert np.array_equal(first.transforms, again.transforms) and not (first.tracks != again.tracks).nnz


def test_the_same_images_of_the_same_items_are_not_compared_again(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("GEOMOAT_CACHE", str(tmp_path / "cache"))
    files = [str(tmp_path / name) for name in saved_nameless(flight(0, 4, 30), tmp_path)]
    first = overlaps(files)
    with caplog.at_level("DEBUG", "geomoat"):
        assert overlaps(files).pairs.tolist() == first.pairs.tolist() != []
    assert "Reading images" in caplog.text and "overlaps" not in caplog.text
    assert not len(find_overlaps(files, np.zeros(4, int)).pairs)


def test_only_new_and_changed_images_are_decoded_again(tmp_path, monkeypatch):
    monkeypatch.setenv("GEOMOAT_CACHE", str(tmp_path / "cache"))
    files = [tmp_path / name for name in saved_nameless(flight(0, 4, 30), tmp_path)]
    overlaps(list(map(str, files[:3])))
    ground(1).save(files[0])
    files[1] = files[1].rename(tmp_path / "moved.png")
    decoded, of_image = [], Features.of_image
    monkeypatch.setattr(Features, "of_image", lambda image: decoded.append(image) or of_image(image))
    assert not related(overlaps(list(map(str, files))))[0].any()
    assert decoded == [str(files[0]), str(files[3])]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "GIF", "AVIF"])
def test_a_damaged_image_is_decoded_or_called_undecodable(kind):
    whole, rng = np.frombuffer(encoded(ground(0, 32, 32), kind), np.uint8), np.random.default_rng(0)
    refused = 0
    for _ in range(100):
        damaged = whole.copy()
        damaged[rng.integers(4, min(300, len(whole)), 3)] = rng.integers(0, 4, 3)
        try:
            assert decode(damaged.tobytes(), 32)[0].ndim == 2
        except UndecodableError:
            refused += 1
    assert refused
