"""How many leaks the pixels reveal, beside a perceptual hash and beside the embeddings of a pretrained network.

python -m benchmarks matching ../shared/data/urban-trees    needs torch, transformers and imagehash
python -m benchmarks matching IMAGES SIDE                   time and memory on so many generated images, SIDE across
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance

import geomoat

SYMMETRIES = (None, *Image.Transpose)
FALSE_ALARMS = 0.01


def turned(image, symmetry):
    return image if symmetry is None else image.transpose(symmetry)


def lone_places(folder):
    """For each place that touches no other and was photographed more than once: its pictures."""
    tiles = pd.read_csv(folder / "tiles.csv")
    tiles = tiles[[(folder / f"pictures/{name}.jpg").exists() for name in tiles.name]]
    corners = tiles[["minx", "miny"]].to_numpy()
    apart = np.abs(corners[:, None] - corners).max(axis=2)
    is_alone = ~((apart > 20) & (apart < 160)).any(axis=1)
    places = tiles.name[is_alone].groupby((apart <= 20).argmax(axis=1)[is_alone])
    return [[Image.open(folder / f"pictures/{name}.jpg") for name in names] for _, names in places if len(names) > 1]


def crop(image, rng):
    """Turned by any angle, shifted, perhaps mirrored, resized and relit."""
    left, top = rng.integers(38, 59, 2).tolist()
    image = image.rotate(rng.uniform(0, 360), Image.BICUBIC).crop((left, top, left + 160, top + 160))
    image = turned(image, SYMMETRIES[rng.integers(8)]).resize([int(rng.integers(140, 240))] * 2)
    return ImageEnhance.Contrast(image).enhance(rng.uniform(0.7, 1.3))


def plant(places, views, folder, rng):
    """A test picture of every place, and a training picture of every other one."""
    rows = []
    for number, place in enumerate(places):
        for split, image in zip(("test", "train")[: 1 + number % 2], views(place), strict=False):
            image.save(folder / (name := f"{rng.bytes(8).hex()}.jpg"), quality=85)
            rows.append((name, split, number % 2 == 1))
    return pd.DataFrame(rows, columns=["id", "split", "leaks"])


def hash_likeness(test, train):
    from imagehash import phash

    ours = np.array([[phash(turned(Image.open(file), each)).hash.ravel() for each in SYMMETRIES] for file in test])
    return (ours[:, :, None] == np.array([phash(Image.open(file)).hash.ravel() for file in train])).sum(3).max((1, 2))


def embedding_likeness(network, test, train):
    import torch

    def embed(file):
        pixels = (np.asarray(Image.open(file).resize((224, 224)), np.float32) / 255 - 0.449) / 0.226
        with torch.inference_mode():
            vector = network(torch.from_numpy(pixels).permute(2, 0, 1)[None]).pooler_output.ravel().numpy()
        return vector / np.linalg.norm(vector)

    return (np.array(list(map(embed, test))) @ np.array(list(map(embed, train))).T).max(axis=1)


def compare(name, items, folder, network):
    """A rival gets the threshold that hindsight shows to be best at 1% of false alarms. geomoat gets its own."""
    test, train = (items[items.split == split] for split in ("test", "train"))
    files, leaks = [[folder / name for name in each.id] for each in (test, train)], test.leaks.to_numpy()

    def flagged(likeness):
        return likeness > np.sort(likeness[~leaks])[::-1][round(FALSE_ALARMS * np.sum(~leaks))]

    def audited():
        found = geomoat.audit(folder, manifest=items[["id", "split"]]).tables["leaks"]
        return test.id.isin(found["id"].to_pylist()).to_numpy()

    for rival, run in {
        "pHash": lambda: flagged(hash_likeness(*files)),
        "ResNet-18": lambda: flagged(embedding_likeness(network, *files)),
        "geomoat": audited,
    }.items():
        start, found = time.perf_counter(), run()
        counts = f"{np.sum(~found & leaks)} of {leaks.sum()} | {np.sum(found & ~leaks)} of {np.sum(~leaks)}"
        print(f"| {name} | {rival} | {counts} | {time.perf_counter() - start:.1f} |", flush=True)


def beside_rivals(data, scratch):
    from transformers import ResNetModel

    network = ResNetModel.from_pretrained("microsoft/resnet-18")
    places, rng = lone_places(data), np.random.default_rng(0)
    print("| Leak | Method | Missed | False alarms | Seconds |\n|---|---|--:|--:|--:|")
    for name, views in {
        "Another crop": lambda place: [crop(place[0], rng) for _ in range(2)],
        "Another year": lambda place: [place[year] for year in rng.permutation(len(place))],
    }.items():
        (folder := scratch / name).mkdir()
        compare(name, plant(places, views, folder, rng), folder, network)


def at_scale(count, side, scratch):
    """Generated grounds, each shown by two crops."""
    rng, names = np.random.default_rng(0), []
    (folder := scratch / "images").mkdir()
    for _ in range(count // 2):
        coarse = Image.fromarray(rng.integers(256, size=(side // 4, side // 3), dtype=np.uint8))
        ground = coarse.resize((side * 4 // 3, side), Image.BICUBIC)
        for left in (0, side // 3):
            names.append(f"{rng.bytes(8).hex()}.jpg")
            ground.crop((left, 0, left + side, side)).save(folder / names[-1])
    start = time.perf_counter()
    result = geomoat.split(folder)
    seconds, megabytes = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    splits = result.manifest.to_pandas().set_index("id").split[names].to_numpy()
    torn = np.count_nonzero(splits[::2] != splits[1::2])
    grounds = np.argsort(names)[result.outcome.catalog.scenes[0].pairs.items] // 2
    right = np.count_nonzero(grounds[:, 0] == grounds[:, 1])
    print(f"{right:,} of {count // 2:,} pairs found, and {len(grounds) - right:,} false ones")
    print(f"{count:,} images of {side} px: {seconds:.0f} s, {megabytes:,.0f} MB, {torn} grounds in two splits")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GEOMOAT_CACHE"] = scratch  # every run starts with an empty cache
        if sys.argv[1].isdigit():
            at_scale(int(sys.argv[1]), int(sys.argv[2]), Path(scratch))
        else:
            beside_rivals(Path(sys.argv[1]), Path(scratch))
