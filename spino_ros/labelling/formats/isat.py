"""ISAT: a JSON file for each picture, of the picture's own name."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from spino_ros.core.resize import Size
from spino_ros.labelling.formats import labelme
from spino_ros.labelling.formats.folder import Folder
from spino_ros.labelling.formats.geometry import validate_points
from spino_ros.labelling.formats.shapes import AnnotationFile, ImageAnnotation, Shape, parse_shape


def read(document: Any, file: Path, folder: Folder) -> AnnotationFile | None:
    info = document.get("info") if isinstance(document, dict) else None
    if not (isinstance(info, dict) and info.get("description") == "ISAT" and "objects" in document):
        return None
    height, width = info.get("height"), info.get("width")
    size = (int(height), int(width)) if height and width else None
    name = file.stem + (Path(info.get("name") or "").suffix or ".png")
    frame = ImageAnnotation(name, size, partial(_shapes, document["objects"]), finished=True)
    return AnnotationFile("ISAT", file, [frame])


def _shapes(objects: list[Any], size: Size) -> Iterator[Shape | str]:
    for layer, one in enumerate(sorted(objects, key=lambda one: float(one.get("layer") or 0))):
        cropped = labelme.draw("polygon", validate_points(one["segmentation"], size), size)
        group, crowd = int(one.get("group") or 0) or None, bool(one.get("iscrowd"))
        label = labelme.label_of(one["category"])
        yield from parse_shape("line", label, cropped, group=group, layer=layer, crowd=crowd)
