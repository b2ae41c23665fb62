"""labelme and X-AnyLabeling: a JSON file beside each picture."""

import json
from base64 import b64decode
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.core.resize import Size
from spino_ros.data.images import decode_picture, has_picture
from spino_ros.labelling.formats.folder import Folder
from spino_ros.labelling.formats.geometry import validate_points
from spino_ros.labelling.formats.shapes import (
    UNLABELLED,
    AnnotationFile,
    CroppedMask,
    ImageAnnotation,
    Shape,
    cropped_masks,
    parse_shape,
)

IGNORE = "__ignore__"
VOID_LABELS = IGNORE, "_background_", "__background__"
LINE_WIDTH, POINT_RADIUS = 10, 5  # labelme's own
OUTLINES = "polygon", "rotation", "oriented_rectangle", "quadrilateral"
MIN_OUTLINE_IOU = 0.985  # with the exact border, after simplifying


def read(document: Any, file: Path, folder: Folder) -> AnnotationFile | None:
    if not (isinstance(document, dict) and {"shapes", "imagePath"} <= set(document)):
        return None
    name = PureWindowsPath(document["imagePath"]).as_posix()
    if Path(name).stem != file.stem:
        own = Path(name).with_name(file.name)  # if the picture was renamed with its labels
        if has_picture(file) or has_picture(file.parent / own) or not folder.find_image(name, file):
            name = (Path(file.name) if has_picture(file) else own).with_suffix(".png").as_posix()
    height, width, data = (document.get(f"image{key}") for key in ("Height", "Width", "Data"))
    size = (int(height), int(width)) if height and width else None
    shapes, embedded = partial(_shapes, document["shapes"]), b64decode(data) if data else None
    frame = ImageAnnotation(name, size, shapes, embedded, finished=True)
    return AnnotationFile("labelme", file, [frame])


def label_of(written: object) -> str | None:
    label = str(written or "").strip()
    return UNLABELLED if label in VOID_LABELS else label or None


def _shapes(shapes: list[Any], size: Size) -> Iterator[Shape | str]:
    for layer, shape in enumerate(shapes):
        kind, label = shape.get("shape_type") or "polygon", label_of(shape["label"])
        points = validate_points(shape["points"], size)
        if kind == "mask":
            mask = decode_picture(b64decode(shape["mask"]), "A mask in a labelme file").max(2) > 0
            cropped: CroppedMask | None = CroppedMask(int(points[0, 1]), int(points[0, 0]), mask)
        else:
            cropped = draw(kind, points, size)
        yield from parse_shape(kind, label, cropped, group=shape.get("group_id"), layer=layer)


def draw(kind: str, points: np.ndarray, size: Size) -> CroppedMask | None:
    """As labelme's converters draw it: with the pixels that the outline passes through."""
    if not len(points):
        return None
    if kind in ("circle", "point"):
        radius = np.hypot(*(points[1] - points[0])) if kind == "circle" else POINT_RADIUS
        points = points[:1] + np.array([[-radius], [radius]])
    start = (points.min(0) - LINE_WIDTH).clip(0, size[::-1]).astype(int)
    end = (points.max(0) + LINE_WIDTH).clip(0, size[::-1]).astype(int)
    pen = ImageDraw.Draw(canvas := Image.new("1", tuple(end - start + 1)))
    points = points - start
    box, path = [*points.min(0), *points.max(0)], points.ravel().tolist()
    if kind in ("circle", "point"):
        pen.ellipse(box, fill=1, outline=1)
    elif kind == "rectangle":
        pen.rectangle(box, fill=1, outline=1)
    elif kind in ("line", "linestrip"):
        pen.line(path, fill=1, width=LINE_WIDTH)
    elif kind in OUTLINES and len(points) > 2:
        pen.polygon(path, fill=1, outline=1)
    else:
        return None
    return CroppedMask(start[1], start[0], np.asarray(canvas, bool))


def prefill(sample: Sample, labels: LabelSpace) -> str:
    """Polygons alone, since X-AnyLabeling fails on masks. What lies in a hole is drawn later."""
    segments, (height, width) = sample.panoptic.segments, sample.frame.size
    outlines = []
    for number, cropped in cropped_masks(sample.panoptic.id_map()):
        segment = segments[number - 1] if number else None
        label = labels[segment.label].name if segment else IGNORE
        for area, points in _outlines(cropped):
            shape: dict[str, object] = {
                "label": label,
                "points": points,
                "group_id": number if segment and segment.instance else None,
                "description": "",
                "shape_type": "polygon",
                "flags": {},
            }
            outlines.append((area, shape))
    document: dict[str, object] = {
        "version": "5.0.0",
        "flags": {},
        "shapes": [shape for _, shape in sorted(outlines, key=lambda pair: -pair[0])],
        "imagePath": f"{sample.frame.name}.png",
        "imageData": None,
        "imageHeight": height,
        "imageWidth": width,
    }
    return json.dumps(document)


def _outlines(cropped: CroppedMask) -> Iterator[tuple[float, list[list[float]]]]:
    """The area inside each outer border, and as few points as follow that border faithfully."""
    borders, family = cv2.findContours(
        cropped.mask.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    for border, (*_, parent) in zip(borders, family[0], strict=True):
        if parent >= 0:
            continue
        left, top, width, height = cv2.boundingRect(border)
        border = border - [left, top]
        exact = _filled(border, (height, width))
        own = np.count_nonzero(exact & cropped.mask[top : top + height, left : left + width])
        for tolerance in (2, 1.4, 1, 0.7, 0):
            points = cv2.approxPolyDP(border, tolerance, True) if tolerance else border
            wrong = np.count_nonzero(_filled(points, exact.shape) ^ exact)
            if wrong <= (1 - MIN_OUTLINE_IOU) * own:
                break
        corners = np.add(_three_or_more(points), [cropped.left + left, cropped.top + top])
        yield int(exact.sum()), corners.tolist()


def _three_or_more(points: np.ndarray) -> np.ndarray:
    return np.resize(points, (max(3, len(points)), 2)).astype(float)


def _filled(points: np.ndarray, size: Any) -> np.ndarray:
    cropped, filled = draw("polygon", _three_or_more(points), size), np.zeros(size, bool)
    if cropped:
        box, mask = cropped.within(size)
        filled[box] = mask
    return filled
