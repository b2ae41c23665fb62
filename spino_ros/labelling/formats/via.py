"""VGG Image Annotator 1 and 2: a project, or its annotations as JSON or CSV."""

import csv
import json
from collections.abc import Iterator
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from spino_ros.core.errors import SpinoError, short_list
from spino_ros.core.labels import name_key
from spino_ros.core.resize import Size
from spino_ros.labelling.class_list import placeholder
from spino_ros.labelling.formats import geometry
from spino_ros.labelling.formats.folder import MAX_FILE_BYTES, Folder
from spino_ros.labelling.formats.shapes import (
    AnnotationFile,
    CroppedMask,
    ImageAnnotation,
    Shape,
    parse_shape,
)

SHAPE_TITLE = "region_shape_attributes"
CLASS_WORDS = "class", "label", "categor", "type", "object", "name"
"""What users call the attribute that holds the class, the surest first."""


def read(document: Any, file: Path, folder: Folder) -> AnnotationFile | None:
    if not isinstance(document, dict):
        return None
    entries = list(document.get("_via_img_metadata", document).values())
    if not entries or not all(
        isinstance(e, dict) and {"filename", "regions"} <= {*e} for e in entries
    ):
        return None
    frames = [
        (entry["filename"], [*regions.values()] if isinstance(regions, dict) else regions)
        for entry in entries
        for regions in [entry["regions"]]
    ]
    return _annotation_file(file, frames, document.get("_via_attributes", {}).get("region", {}))


def read_csv(text: str, file: Path) -> AnnotationFile:
    """A row for each region, whose shape and attributes are JSON."""
    csv.field_size_limit(MAX_FILE_BYTES)
    start = text.rfind("\n", 0, place := text.lower().index(SHAPE_TITLE)) + 1
    separator = max(",;\t|", key=text[start:place].count)
    rows = csv.reader(StringIO(text[start:], newline=""), delimiter=separator)
    titles = [title.strip("# ").lower() for title in next(rows)]
    frames: dict[str, list[Any]] = {}
    for row in (dict(zip(titles, map(str.strip, row), strict=False)) for row in rows if any(row)):
        if "".join(row.values()):
            regions = frames.setdefault(row["filename"], [])
            if shape := json.loads(row[SHAPE_TITLE]):
                attributes = json.loads(row["region_attributes"] or "{}")
                regions.append({"shape_attributes": shape, "region_attributes": attributes})
    return _annotation_file(file, [*frames.items()], {})


def _annotation_file(file: Path, frames: list[Any], attributes: dict[str, Any]) -> AnnotationFile:
    regions = [region for _, own in frames for region in own]
    filled = {k for r in regions for k, value in r.get("region_attributes", {}).items() if value}
    key = _class_attribute(sorted(filled), file)
    options = attributes.get(key or "", {}).get("options", {})
    annotations = [
        ImageAnnotation(name, None, partial(_shapes, own, key, options)) for name, own in frames
    ]
    return AnnotationFile("VIA", file, annotations)


def _class_attribute(keys: list[str], file: Path) -> str | None:
    for word in CLASS_WORDS if len(keys) > 1 else ():
        if len(likely := [key for key in keys if word in name_key(key)]) == 1:
            return likely[0]
        if exact := [key for key in likely if name_key(key) == word]:
            return exact[0]
    if len(keys) > 1:
        raise SpinoError(
            f"The regions in {file} have several attributes ({short_list(keys)}): "
            "in VIA, rename the one that holds the class to `class`."
        )
    return next(iter(keys), None)


def _shapes(
    regions: list[Any], key: str | None, options: dict[str, str], size: Size
) -> Iterator[Shape | str]:
    for region in regions:
        value = region.get("region_attributes", {}).get(key, "") if key else placeholder("1")
        if isinstance(value, dict):  # tick boxes
            value = " ".join(sorted(option for option, ticked in value.items() if ticked))
        if (label := str(value).strip()).isdigit():
            label = options.get(label) or label
        shape = region["shape_attributes"]
        kind = "rectangle" if shape["name"] == "rect" else shape["name"]
        yield from parse_shape(kind, label or None, _draw(kind, shape, size))


def _draw(kind: str, shape: dict[str, Any], size: Size) -> CroppedMask | None:
    def numbers(*keys: str) -> np.ndarray:
        return np.array([shape[key] for key in keys], float)

    if kind == "polygon":
        outline = numbers("all_points_x", "all_points_y").T
    elif kind == "rectangle":
        outline = geometry.rectangle(
            corner := numbers("x", "y"), corner + numbers("width", "height")
        )
    elif kind in ("circle", "ellipse"):
        centre, degrees = numbers("cx", "cy"), np.degrees(float(shape.get("theta") or 0))
        radii = numbers("r", "r") if kind == "circle" else numbers("rx", "ry")
        outline = geometry.rotate_points(geometry.ellipse(centre, radii), degrees, centre)
    else:
        return None
    return geometry.polygon(outline, size)
