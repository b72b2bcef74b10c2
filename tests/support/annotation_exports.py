"""The same twenty images as each annotation tool exports them, and the classes in what is written back."""

import base64
import json
from collections import Counter
from xml.etree import ElementTree

from support.trainer_datasets import CLASSES, classes_of, picture, put, write_json

NUMBERS = range(20)
SHAPE_TYPES = ["polygon", "rectangle", "circle", "line", "point", "linestrip", "mask"]


def names_of(number):
    return [CLASSES[kind] for kind in classes_of(number)]


def labelme(root, numbers=NUMBERS, labels="", images="", image_path="img_{}.png", embedded=False):
    """Image 0 has no file of labels."""
    for n in numbers:
        image = picture(root / images / f"img_{n}.png", n)
        shapes = [
            {"label": name, "points": [[1, 2], [3, 4]], "group_id": None, "shape_type": SHAPE_TYPES[(n + k) % 7]}
            for k, name in enumerate(names_of(n))
        ]
        data = base64.b64encode(image.read_bytes()).decode() if embedded else None
        document = {"flags": {}, "shapes": shapes, "imagePath": image_path.format(n), "imageData": data, "pilot": [n]}
        if n:
            write_json(root / labels / f"img_{n}.json", document)
    return root


def cvat(root, numbers=NUMBERS, subset=None):
    """With `subset`, a function of the number, it is a project."""
    shapes = [
        '<box label="{}" xtl="1" ytl="2" xbr="3" ybr="4"><attribute name="state">old</attribute></box>',
        '<polygon label="{}" points="1,2;3,4;5,1"/>',
        '<polyline label="{}" points="1,2;3,4"/>',
        '<points label="{}" points="1,2;3,4"/>',
        '<mask label="{}" rle="1, 3" left="0" top="0" width="2" height="2"/>',
        '<ellipse label="{}" cx="4" cy="4" rx="1" ry="2"/>',
        '<tag label="{}" source="manual"/>',
        '<skeleton label="{}"><points label="tip" points="1,2"/></skeleton>',
    ]
    images = []
    for n in numbers:
        picture(root / "images" / (subset(n) if subset else "") / f"img_{n}.png", n)
        own = "".join(shapes[(n + k) % 8].format(name) for k, name in enumerate(names_of(n)))
        place = f'subset="{subset(n)}"' if subset else ""
        images.append(f'<image id="{n}" name="img_{n}.png" {place} width="16" height="16" pilot="{n}">{own}</image>\n')
    labels = "".join(f"<label><name>{name}</name></label>" for name in [*CLASSES, "unused"])
    labels = f"<labels>{labels}<label><name>tip</name><parent>car</parent></label></labels>"
    subsets = "\n".join(sorted(set(map(subset, numbers)))) if subset else ""
    meta = f"<project>{labels}<subsets>{subsets}</subsets></project>" if subset else f"<task>{labels}</task>"
    start = '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>'
    put(root / "annotations.xml", f"{start}<meta>{meta}</meta>\n{''.join(images)}</annotations>")
    return root


def result(name, at):
    kind, value = [
        ("rectanglelabels", {"x": 1, "y": 2, "width": 3, "height": 4}),
        ("polygonlabels", {"points": [[1, 2], [3, 4], [5, 1]]}),
        ("brushlabels", {"format": "rle", "rle": [0, 1]}),
        ("keypointlabels", {"x": 1, "y": 2}),
        ("choices", {}),
    ][at % 5]
    return {"id": f"r{at}", "type": kind, "from_name": kind[:4], "to_name": "image", "value": value | {kind: [name]}}


def label_studio(root, numbers=NUMBERS, address="/data/upload/3/0a1b2c3d-img_{}.png", minimal=False):
    tasks = []
    for n in numbers:
        picture(root / "images" / f"img_{n}.png", n)
        results = [result(name, n + k) for k, name in enumerate(names_of(n))]
        data = {"image": address.format(n), "site": f"s{n // 2}"}
        if minimal:
            task = data | {"id": n}
            for each in results:
                task[each["from_name"]] = each["value"]["choices"][0] if each["type"] == "choices" else [each["value"]]
            tasks.append(task | {"annotator": 1, "annotation_id": n})
        else:
            annotations = [{"result": [result("cancelled", 0)], "was_cancelled": True}, {"result": results}]
            predictions = [{"result": [result("predicted", 0)]}]
            tasks.append({"id": n, "annotations": annotations if n else [], "predictions": predictions, "data": data})
    write_json(root / "project-3.json", tasks)
    return root


def written_classes(folder):
    """Counted without geomoat."""
    found = Counter()
    for file in folder.rglob("*.xml"):
        found.update(shape.get("label") for shape in ElementTree.parse(file).iterfind("image/*"))
    for file in folder.rglob("*.json"):
        document = json.loads(file.read_bytes())
        text = json.dumps(document, ensure_ascii=False)
        found.update({name: text.count(f'"{name}"') for name in CLASSES})
    return +found
