"""The score of a small detector on HIT-UAV, under the published split, random splits and geomoat's.

The model is the first three stages of a pretrained ResNet-18 with a trained head, which says for each cell of a
20 x 16 grid which classes have an object's centre in it. The score is the mean over classes of average precision.

python -m benchmarks detector ../shared/data/hit-uav    needs torch and transformers
"""

import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from PIL import Image
from sklearn.metrics import average_precision_score
from transformers import ResNetModel

import geomoat

CLASSES = ("Person", "Car", "Bicycle")
COLUMNS, ROWS, STRIDE = 20, 16, 16
SEEDS, EPOCHS = 5, 8


def features_of(files):
    network = ResNetModel.from_pretrained("microsoft/resnet-18")
    del network.encoder.stages[3]

    def of_image(file):
        pixels = np.asarray(Image.open(file).convert("RGB").resize((COLUMNS * STRIDE, ROWS * STRIDE)), np.float32)
        return network(torch.from_numpy((pixels / 255 - 0.449) / 0.226).permute(2, 0, 1)[None])[0][0].permute(1, 2, 0)

    with torch.no_grad():
        return torch.stack(list(map(of_image, files)))


def targets_of(annotation):
    root, targets = ElementTree.parse(annotation), torch.zeros(ROWS, COLUMNS, len(CLASSES))
    width, height = (float(root.findtext(f"size/{side}")) for side in ("width", "height"))
    for each in root.iter("object"):
        if (name := each.findtext("name")) in CLASSES:
            x, y = (sum(float(each.findtext(f"bndbox/{axis}{end}")) for end in ("min", "max")) / 2 for axis in "xy")
            targets[
                min(int(y / height * ROWS), ROWS - 1), min(int(x / width * COLUMNS), COLUMNS - 1), CLASSES.index(name)
            ] = 1
    return targets


def score(features, targets, splits, seed):
    torch.manual_seed(seed)
    head = torch.nn.Sequential(torch.nn.Linear(256, 128), torch.nn.ReLU(), torch.nn.Linear(128, len(CLASSES)))
    optimiser, train = torch.optim.Adam(head.parameters(), 3e-3), torch.from_numpy(np.flatnonzero(splits == "train"))
    for _ in range(EPOCHS):
        for batch in train[torch.randperm(len(train))].split(4):
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(head(features[batch]), targets[batch]).backward()
            optimiser.step()
    test = np.flatnonzero(splits == "test")
    return average_precision_score(targets[test].flatten(0, 2), head(features[test]).detach().flatten(0, 2))


def main(folder):
    def splits_of(result):
        return np.array(result.manifest["split"].to_pylist())

    published = geomoat.audit(folder, independent=True)
    files = [folder / name for name in published.manifest["id"].to_pylist()]
    features = features_of(files)
    targets = torch.stack([targets_of(folder / f"Annotations/{file.stem}.xml") for file in files])
    ways = {
        "Published": lambda seed: splits_of(published),
        "Random": lambda seed: np.random.default_rng(seed).permutation(splits_of(published)),
        "geomoat": lambda seed: splits_of(geomoat.split(folder, ratios=published.figures["sizes"], seed=seed)),
    }
    print("| Split | Mean average precision | Least to most |\n|---|--:|--:|")
    for name, way in ways.items():
        scores = [score(features, targets, way(seed), seed) for seed in range(SEEDS)]
        print(f"| {name} | {np.mean(scores):.3f} | {min(scores):.3f} to {max(scores):.3f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
