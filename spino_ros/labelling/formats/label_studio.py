"""Label Studio's JSON and JSON-MIN."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.core.resize import Size
from spino_ros.data.images import encode_picture, is_image
from spino_ros.labelling.class_list import to_hex
from spino_ros.labelling.formats import brush, geometry
from spino_ros.labelling.formats.folder import Folder
from spino_ros.labelling.formats.shapes import (
    AnnotationFile,
    CroppedMask,
    ImageAnnotation,
    Shape,
    parse_shape,
)

LAYERS = {"prediction": 0, "prediction-changed": 1}  # by origin. What is drawn anew lies on top


def read(document: Any, file: Path, folder: Folder) -> AnnotationFile | None:
    tasks = document if isinstance(document, list) else [document]
    if not (tasks and all(isinstance(task, dict) and _is_task(task) for task in tasks)):
        return None
    if "data" not in tasks[0]:  # JSON-MIN has a row for each annotation
        if any("brush" in task and "name" in task for task in tasks):  # as `prefill` sets it up
            raise SpinoError(
                f"{file} is JSON-MIN, which does not say which masks you drew over the "
                "pre-filled ones: export the project as JSON."
            )
        rows = sorted(enumerate(tasks), key=lambda row: row[1].get("updated_at") or "")
        tasks = list({task.get("id", -number): task for number, task in rows}.values())
    annotations = []
    for number, task in enumerate(tasks, 1):
        results, data = _results(task), task.get("data", task)
        sized = [result for result in results if "original_width" in result]
        sizes = {(int(r["original_height"]), int(r["original_width"])) for r in sized}
        name, embedded = _picture(data, f"{file.stem}-{task.get('id', number)}.png")
        size, shapes = min(sizes, default=None), partial(_shapes, results)
        unreviewed = "predictions" in task and "annotations" not in task
        submitted = any(not one.get("was_cancelled") for one in task.get("annotations", []))
        finished = submitted or bool(task.get("annotation_id"))
        annotations.append(
            ImageAnnotation(name, size, shapes, embedded, prefilled=unreviewed, finished=finished)
        )
    return AnnotationFile("Label Studio", file, annotations)


def _is_task(task: dict[str, Any]) -> bool:
    full = isinstance(task.get("data"), dict) and {"annotations", "predictions"} & set(task)
    return bool(full or "annotation_id" in task or set(task) == {"id", "image"})


def _results(task: dict[str, Any]) -> list[Any]:
    if "data" not in task:  # JSON-MIN has the values alone, under the names of their tools
        values = [v for field in task.values() if isinstance(field, list) for v in field]
        return [value | {"value": value} for value in values if isinstance(value, dict)]
    # An export always has `annotations`, so predictions that nobody has reviewed stay out.
    given = task["annotations"] if "annotations" in task else task["predictions"]
    kept = [one for one in given if not one.get("was_cancelled")]
    kept.sort(key=lambda one: (bool(one.get("ground_truth")), one.get("updated_at") or ""))
    return [result for result in kept[-1]["result"] if "value" in result] if kept else []


def _picture(data: dict[str, Any], nameless: str) -> tuple[str, bytes | None]:
    for link in (value for value in [data.get("image"), *data.values()] if isinstance(value, str)):
        if link.startswith("data:image"):
            return str(data.get("name", nameless)), b64decode(link.partition(",")[2])
        parts = urlsplit(link)
        if is_image(Path(name := parse_qs(parts.query).get("d", [unquote(parts.path)])[0])):
            return name, None
    raise ValueError("a task names no picture")


def _shapes(results: list[Any], size: Size) -> Iterator[Shape | str]:
    # A tool without labels of its own leaves them in a second result with the same id.
    regions: dict[Any, dict[str, Any]] = {}
    for number, result in enumerate(results):
        regions.setdefault(result.get("id") or number, {}).update(result | result["value"])
    for region in regions.values():
        names = [name for key in region if key.endswith("labels") for name in region[key]]
        kind = str(region.get("type", "keypoint")).removesuffix("labels")
        kind, label = "box" if "height" in region else kind, str(names[0]) if names else None
        layer = LAYERS.get(region.get("origin", ""), 2)
        yield from parse_shape(kind, label, _draw(region, size), layer=layer)


def _draw(region: dict[str, Any], size: Size) -> CroppedMask | None:
    if "rle" in region:
        return CroppedMask(0, 0, brush.decode(region["rle"], size))
    percent = np.array(size[::-1]) / 100
    if "points" in region:
        return geometry.polygon(np.asarray(region["points"], float) * percent, size)
    if "height" not in region and "radiusX" not in region:
        return None
    pivot = percent * [region["x"], region["y"]]
    if "height" in region:
        outline = geometry.rectangle(pivot, pivot + percent * [region["width"], region["height"]])
    else:
        outline = geometry.ellipse(pivot, percent * [region["radiusX"], region["radiusY"]])
    return geometry.polygon(geometry.rotate_points(outline, region.get("rotation", 0), pivot), size)


def prefill(samples: Iterable[Sample], labels: LabelSpace) -> str:
    """Tasks that hold their pictures, so that Label Studio needs no storage set up."""
    tasks = []
    for sample in samples:
        (height, width), ids = sample.frame.size, sample.panoptic.id_map()
        results = [
            {
                **{"id": f"segment{number}", "type": "brushlabels", "origin": "prediction"},
                **{"from_name": "brush", "to_name": "image", "image_rotation": 0},
                **{"original_width": width, "original_height": height},
                "value": {
                    "format": "rle",
                    "rle": brush.encode(ids == number),
                    "brushlabels": [labels[segment.label].name],
                },
            }
            for number, segment in enumerate(sample.panoptic.segments, 1)
        ]
        picture = b64encode(encode_picture(sample.frame.rgb, ".jpg")).decode()
        data = {"image": f"data:image/jpeg;base64,{picture}", "name": f"{sample.frame.name}.png"}
        tasks.append({"data": data, "predictions": [{"model_version": "spino", "result": results}]})
    return json.dumps(tasks)


def interface(labels: LabelSpace) -> bytes:
    """The project's labelling setup."""
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    for tag, name in (("BrushLabels", "brush"), ("PolygonLabels", "polygon")):
        tool = SubElement(view, tag, name=name, toName="image")
        for category in labels.classes:
            SubElement(tool, "Label", value=category.name, background=to_hex(category.color))
    indent(view)
    return tostring(view, "utf-8")
