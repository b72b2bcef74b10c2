"""What file names say about which items show the same ground."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_array, hstack
from support.table_builders import read

import geomoat
from geomoat.ingest import names
from geomoat.ingest.likeness import Likeness

pytestmark = pytest.mark.usefixtures("short_searches")

CLASSES = np.array(["car", "van", "bus"])


def places(*shape):
    return list(itertools.product(*map(range, shape)))


def smooth_counts(shape, sigma, seed=0):
    rng = np.random.default_rng(seed)
    fields = gaussian_filter(rng.normal(size=(3, *shape)), (0, 0, *[sigma] * (len(shape) - 1)))
    return rng.poisson(2 * np.exp(0.8 * fields / fields.std())).reshape(3, -1).T + (CLASSES == "car")


def boxes(files, counts):
    item, label = np.nonzero(counts)
    repeats = counts[item, label]
    return {"filename": np.array(files)[item].repeat(repeats), "class": CLASSES[label].repeat(repeats)}


def conflicts(files, counts=None, **options):
    """Files by files, in the order given: which may not be in different splits."""
    catalog = read({"filename": files} if counts is None else boxes(files, counts), **options)
    if not catalog.scenes:
        return np.eye(len(files), dtype=bool)
    keys = hstack([each.keys for each in catalog.scenes], "csr")[np.searchsorted(catalog.ids.to_pylist(), files)]
    return (keys @ keys.T).toarray() | np.eye(len(files), dtype=bool)


def steps_apart(where):
    """The most steps along any axis between each two places; infinite across scenes."""
    apart = np.abs(np.array(where)[:, None] - np.array(where)[None])
    return np.where(apart[..., 0] == 0, apart[..., 1:].max(axis=2), np.inf)


def roboflow(file):
    stem, suffix = file.rsplit(".", 1)
    return f"{stem}_{suffix}.rf.{np.random.default_rng(list(file.encode())).bytes(16).hex()}.jpg"


TILES = {
    "sahi": lambda s, x, y: f"DJI_00{s}_{s}_{410 * x}_{410 * y}_{410 * x + 512}_{410 * y + 512}.png",
    "counted corners": lambda s, x, y: (
        f"{'ab'[s]} RGB_{9 * x + y}_{380 * x}_{380 * y}_{380 * x + 400}_{380 * y + 400}.png"
    ),
    "ranges": lambda s, x, y: f"P000{s}_{600 * x}_{600 * x + 800}_{600 * y}_{600 * y + 800}.png",
    "offsets": lambda s, x, y: f"3fa{s}c_{256 * x}_{256 * y}.tif",
    "offsets and size": lambda s, x, y: f"s{s}-{200 * x}-{200 * y}-256-256.tif",
    "metres": lambda s, x, y: f"2018_{'AB'[s]}_{252000 + 1000 * x}_{4107000 + 1000 * y}_image.tif",
    "gdal_retile": lambda s, x, y: f"{'ab'[s]}_{x + 1:02}_{y + 1:02}.tif",
    "marked": lambda s, x, y: f"field{s}_r{x}c{y}.png",
    "folders": lambda s, x, y: f"{('train', 'val')[(x + y) % 2]}/s{s}_x{64 * x}_y{64 * y}/rgb.png",
}
FRAMES = {
    "ffmpeg": lambda s, n: f"rec{s}_frame_{5 * n:06}.jpg",
    "uploaded video": lambda s, n: f"DJI_{s}_MP4-{n}.jpg",
    "folders": lambda s, n: f"seq{s:02}/img1/{n:06}.jpg",
    "with a time": lambda s, n: f"cam{s}/frame{n}_{n * 40}ms.jpg",
}


@pytest.mark.parametrize("wrap", [str, roboflow])
@pytest.mark.parametrize("name", TILES.values(), ids=TILES)
def test_tiles_of_a_few_scenes_conflict_with_their_neighbours(name, wrap):
    where = places(2, 9, 9)
    files = [wrap(name(*each)) for each in where]
    if wrap is roboflow and "/" in files[0]:
        files = [name(*each) for each in where]  # all would be copies of rgb.png
    assert np.array_equal(conflicts(files), steps_apart(where) <= 1)


@pytest.mark.parametrize("wrap", [str, roboflow])
@pytest.mark.parametrize("name", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize(("shape", "gap"), [((2, 150), 10), ((12, 30), 30)])
def test_a_few_videos_are_cut_and_many_are_whole(name, wrap, shape, gap):
    where = places(*shape)
    assert np.array_equal(conflicts([wrap(name(*each)) for each in where]), steps_apart(where) <= gap)


def test_corners_give_the_reach_of_tiles_that_overlap_far():
    where = places(1, 12, 12)
    files = [f"a_{150 * x}_{150 * y}_{150 * x + 512}_{150 * y + 512}.png" for _, x, y in where]
    assert np.array_equal(conflicts(files), steps_apart(where) <= 3)


def test_schemes_are_read_among_other_names():
    tiles, frames = places(1, 8, 8), places(1, 200)
    files = [TILES["offsets"](*each) for each in tiles] + [FRAMES["ffmpeg"](*each) for each in frames]
    found = conflicts(files + [f"img_{n}.jpg" for n in range(300)])
    assert found[:64, :64].all()  # few enough to hold out whole
    assert np.array_equal(found[64:264, 64:264], steps_apart(frames) <= 10)
    assert found[264:].sum() == 300


@pytest.mark.parametrize(
    "name",
    [
        lambda s, n: f"crops/OSBS_{7 * s:03}_{n}.png",
        lambda s, n: f"{37 * s:07}_{200 * n + s:05}_d_{8 * s + n:07}.jpg",
        lambda s, n: f"{37 * s:07}_{200 * n * (s % 2):05}_d_{8 * s + n:07}.jpg",
    ],
    ids=["deepforest", "visdrone", "visdrone with stills"],
)
def test_many_small_sets_with_a_stem_each_are_scenes(name):
    where = places(30, 8)
    found = conflicts([name(*each) for each in where], smooth_counts((30, 8), 0))
    assert np.array_equal(found, steps_apart(where) < np.inf)


def test_a_stem_that_recurs_much_later_is_another_scene():
    where = places(40, 5)
    files = [f"height{s % 20}_{100 * s + 10 * n:05}.jpg" for s, n in where]
    assert np.array_equal(conflicts(files, smooth_counts((40, 5), 0)), steps_apart(where) < np.inf)


def test_the_gap_grows_as_far_as_labels_stay_alike():
    files = [f"frame_{n}.jpg" for n in range(2000)]
    assert conflicts(files, smooth_counts((1, 2000), 0))[0].sum() == 11
    assert 30 < conflicts(files, smooth_counts((1, 2000), 12))[0].sum() <= 101


@pytest.mark.parametrize("seed", range(5))
def test_plain_numbers_are_a_sequence_only_if_neighbours_are_alike(seed):
    files, rng = [f"img_{n:04}.jpg" for n in range(800)], np.random.default_rng(seed)
    counts = smooth_counts((1, 800), 2.5, seed)
    assert conflicts(files, counts)[0, :11].all()
    assert conflicts(files, rng.permutation(counts)).sum() == 800
    by_class = np.eye(3, dtype=int)[np.sort(rng.integers(0, 3, 800))]
    assert conflicts(files, by_class).sum() == 800
    assert conflicts(files, by_class * rng.integers(1, 6, (800, 1)) + rng.poisson(0.3, (800, 3))).sum() == 800


def test_sorting_by_the_commonest_of_many_classes_makes_no_sequence():
    rng = np.random.default_rng(0)
    item = np.arange(3000).repeat(3)
    counts = np.zeros((3000, 40), int)
    np.add.at(counts, (item, rng.zipf(1.4, len(item)) % 40), rng.integers(1, 9, len(item)))
    files = pa.array([f"img_{n:04}.jpg" for n in range(3000)])
    likeness = Likeness(csr_array(counts[np.argsort(counts.argmax(axis=1))]))
    assert not list(names.arrangements(files, (), likeness, True))


def test_a_grid_that_is_numbered_row_by_row_is_kept_apart_across_rows():
    found = conflicts([f"ortho_{n}.png" for n in range(900)], smooth_counts((1, 30, 30), 1))
    assert found[steps_apart(places(1, 30, 30)) <= 1].all()
    assert found[0].sum() < 70


def test_stems_that_are_classes_are_no_scenes():
    table = {"filename": [f"kind{k}_{n}.jpg" for k, n in places(20, 15)], "class": [k for k, _ in places(20, 15)]}
    assert not read(table).scenes


def test_two_counters_are_a_grid_or_videos_by_which_neighbours_are_alike():
    grid, films = places(1, 20, 20), places(20, 20)
    files = [f"a_{row:02}_{column:02}.jpg" for row, column in films]
    found = conflicts(files, smooth_counts((1, 20, 20), 1))
    assert found[steps_apart(grid) <= 1].all()
    assert not found[steps_apart(grid) > 2].any()
    assert np.array_equal(conflicts(files, smooth_counts((20, 20), 2)), steps_apart(films) < np.inf)


@pytest.mark.parametrize("are_neighbours", [True, False])
def test_pixels_decide_where_they_were_compared(are_neighbours):
    catalog = read(boxes([f"img_{n:04}.jpg" for n in range(400)], smooth_counts((1, 400), 0 if are_neighbours else 3)))
    order = np.arange(400) if are_neighbours else np.random.default_rng(0).permutation(400)
    matches = csr_array((np.ones(400, bool), (order, np.arange(400) // 2)))
    found = names.arrangements(catalog.ids, catalog.classes, Likeness(catalog.counts, matches=matches), True)
    assert len(list(found)) == are_neighbours


@pytest.mark.parametrize(
    "name",
    [
        lambda rng: rng.bytes(5).hex(),
        lambda rng: "-".join(rng.bytes(size).hex() for size in (4, 2, 2, 2, 6)),
        lambda rng: f"{rng.integers(10**10)}_{rng.bytes(5).hex()}_z",
        lambda rng: f"{rng.integers(10**18)}{rng.integers(10**18)}_{rng.integers(10**15)}",
    ],
)
def test_random_names_say_nothing(name):
    rng = np.random.default_rng(0)
    assert not read(boxes([f"{name(rng)}.jpg" for _ in range(3000)], smooth_counts((1, 3000), 0))).scenes


def test_a_split_keeps_the_gap_in_any_row_order_and_says_so(caplog):
    where = places(1, 16, 16)
    files = [TILES["offsets"](*each) for each in where]
    table = boxes(files, smooth_counts((1, 16, 16), 1))
    with caplog.at_level("INFO", "geomoat"):
        forward = geomoat.split(table, effort=0.1)
    assert "256 tiles of 1 scene" in caplog.text
    assert (
        forward.manifest == geomoat.split({name: column[::-1] for name, column in table.items()}, effort=0.1).manifest
    )
    split = dict(zip(*(forward.manifest[name].to_pylist() for name in ("id", "split")), strict=True))
    for first, second in np.argwhere(steps_apart(where) == 1):
        assert len({split[files[first]], split[files[second]]} - {"dropped"}) < 2


def test_names_are_left_alone_on_request_and_under_exact_targets():
    table = {"filename": [TILES["offsets"](*each) for each in places(1, 5, 4)]}
    assert not read(table, independent=True).scenes
    exact = read(table, targets={"split": ["train", "test"], "items": [15, 5]})
    assert (exact.scenes, [miss.code for miss in exact.misses]) == ((), ["related_items"])
