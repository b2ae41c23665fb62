"""Small exports, as the labelling tools write them."""

import json

import numpy as np

from spino_ros.labelling.formats import geometry
from spino_ros.labelling.importing.importer import open_labels

from kit import save, scene

RGB = scene(0, (40, 60)).frame.rgb
CUP, TABLE = [20, 10, 30, 10, 30, 20, 20, 20], [10, 5, 50, 5, 50, 35, 10, 35]


def box(top, bottom, left, right):
    mask = np.zeros((40, 60), bool)
    mask[top:bottom, left:right] = True
    return mask


def put(folder, name, content, picture="a.png"):
    if picture:
        save(folder / picture, RGB)
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def coco(folder, *annotations, categories=("cup", "table", "car"), name="a.png", **options):
    document = {
        "images": [{"id": 1, "file_name": name, "width": 60, "height": 40}],
        "categories": [{"id": i, "name": n} for i, n in enumerate(categories)],
        "annotations": [
            {"image_id": 1, "category_id": category, "segmentation": outline, "iscrowd": crowd}
            for category, outline, crowd in annotations
        ],
    }
    return put(folder, "labels.json", document, **options)


def runs(mask):
    return {"size": [40, 60], "counts": geometry.to_runs(mask.T)}


def labelme(folder, *shapes, name="a", **fields):
    listed = [{"label": n, "points": np.reshape(p, (-1, 2)).tolist()} for n, p in shapes]
    document = {"shapes": listed, "imagePath": f"..\\old\\{name}.png", **fields}
    return put(folder, f"{name}.json", document, f"{name}.png")


def cvat(folder, shapes):
    picture = f'<image id="0" name="a.png" width="60" height="40">{shapes}</image>'
    return put(folder, "annotations.xml", f"<annotations>{picture}</annotations>")


def masks(path):
    """The masks of each class in the first frame."""
    dataset, found = open_labels(path), {}
    truth = dataset.panoptic(0)
    for number, segment in enumerate(truth.segments, 1):
        found.setdefault(dataset.labels[segment.label].name, []).append(truth.ids == number)
    return found
