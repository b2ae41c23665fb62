"""COCO: polygons, run lengths and panoptic PNGs, as CVAT, Roboflow and labelme write them too."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from spino_ros.core.resize import Size
from spino_ros.data.datasets.coco import FORMAT_KEY, require_unique
from spino_ros.labelling.class_list import ClassSpec
from spino_ros.labelling.formats.folder import Folder, read_label_map
from spino_ros.labelling.formats.geometry import from_coco_runs, polygon
from spino_ros.labelling.formats.shapes import (
    ONLY_BOX,
    AnnotationFile,
    CroppedMask,
    ImageAnnotation,
    Shape,
    cropped_masks,
)

OURS = "spino"


def read(document: Any, file: Path, folder: Folder) -> AnnotationFile | None:
    if not (
        isinstance(document, dict) and {"images", "annotations", "categories"} <= set(document)
    ):
        return None
    names = {category["id"]: str(category["name"]) for category in document["categories"]}
    if not all(category["name"] for category in document["categories"]):
        raise ValueError("a category has no name")
    require_unique(file, "image", (image["id"] for image in document["images"]))
    listed = {(category["id"], category["name"]) for category in document["categories"]}
    require_unique(file, "category", (number for number, _ in listed))
    by_image = defaultdict(list)
    for annotation in document["annotations"]:
        by_image[str(annotation["image_id"])].append(annotation)
        for segment in annotation.get("segments_info", [annotation]):
            if segment["category_id"] not in names:
                raise ValueError(f"it uses category {segment['category_id']} but lacks it")
    if unlisted := set(by_image) - {str(image["id"]) for image in document["images"]}:
        raise ValueError(f"it labels the image {min(unlisted)} but does not list it")

    frames = []
    for image in document["images"]:
        name, height, width = image["file_name"], image.get("height"), image.get("width")
        size = (int(height), int(width)) if height and width else None
        annotations = by_image[str(image["id"])]
        if annotations and "segments_info" in annotations[0]:
            mask = _find_mask(annotations[0]["file_name"], file, folder)
            shapes = partial(_panoptic, mask, annotations[0]["segments_info"], names)
            frames.append(ImageAnnotation(name, size, shapes, masks=(mask,), finished=True))
        else:
            frames.append(ImageAnnotation(name, size, partial(_instances, annotations, names)))
    ours = isinstance(info := document.get("info"), dict) and FORMAT_KEY in info
    return AnnotationFile(
        OURS if ours else "COCO", file, frames, [*map(_spec, document["categories"])]
    )


def _spec(category: dict[str, Any]) -> ClassSpec:
    is_thing, color = category.get("isthing"), category.get("color")
    rgb = (color[0], color[1], color[2]) if isinstance(color, list) else None
    return ClassSpec(str(category["name"]), None if is_thing is None else bool(is_thing), rgb)


def _find_mask(name: str, file: Path, folder: Folder) -> Path:
    """COCO keeps them in a folder that is named as the file is."""
    mask = folder.find_image(f"{file.stem}/{name}", file)
    if not mask or mask.suffix.lower() != ".png" or mask.parent.name == "images":
        raise ValueError(f"its mask {name} is missing")
    return mask


def _panoptic(mask: Path, listed: list[Any], names: dict[Any, str], size: Size) -> Iterator[Shape]:
    found = dict(cropped_masks(read_label_map(mask, size, colors=True)))
    if unlisted := set(found) - {0, *(segment["id"] for segment in listed)}:
        raise ValueError(f"{mask.name} has a segment {min(unlisted)} that it does not list")
    for segment in listed:
        if cropped := found.get(segment["id"]):
            yield Shape(names[segment["category_id"]], cropped, crowd=bool(segment.get("iscrowd")))


def _instances(annotations: list[Any], names: dict[Any, str], size: Size) -> Iterator[Shape | str]:
    crowds = Counter(a["category_id"] for a in annotations if a.get("iscrowd"))
    for number, annotation in enumerate(annotations):
        category, outline = annotation["category_id"], annotation.get("segmentation")
        # CVAT calls every brush mask a crowd. It adds `attributes`, and only it has several
        # crowds of one class in a frame.
        from_cvat = "attributes" in annotation or crowds[category] > 1
        crowd = bool(annotation.get("iscrowd")) and not from_cvat
        if not outline:
            yield ONLY_BOX
        elif isinstance(outline, dict):
            if tuple(outline["size"]) != size:
                raise ValueError(f"a mask has the size {outline['size']}, unlike its picture")
            cropped = CroppedMask(0, 0, from_coco_runs(outline["counts"], size))
            yield Shape(names[category], cropped, crowd=crowd)
        else:
            for part in outline if isinstance(outline[0], list) else [outline]:
                yield Shape(names[category], polygon(part, size), number, crowd=crowd)
