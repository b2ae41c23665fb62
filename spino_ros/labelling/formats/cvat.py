"""CVAT: its XML for images and for videos, and its folders of masks."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.core.resize import Size
from spino_ros.data.encodings import MAX_PIXELS
from spino_ros.labelling.class_list import ClassSpec, from_hex, to_hex
from spino_ros.labelling.formats import geometry
from spino_ros.labelling.formats.folder import Folder, read_label_map
from spino_ros.labelling.formats.shapes import (
    AnnotationFile,
    CroppedMask,
    ImageAnnotation,
    Shape,
    cropped_masks,
    parse_shape,
)
from spino_ros.system.documents import read_text

LABEL_MAP, CLASS_MASKS = "labelmap.txt", "SegmentationClass"
BY_MACHINE = "auto", "file"  # a shape's `source`, until someone edits it
PREFILL_LAYER = -1  # below 0, which is CVAT's usual one
GROUPS, SEALS = 1 << 12, 1 << 18  # their product fits CVAT's 31 bits, with room for new groups

Fields = dict[str, str]


def read(root: Element, file: Path) -> AnnotationFile | None:
    if root.tag != "annotations":
        return None
    annotations = [
        ImageAnnotation(
            f"{image.get('subset', '')}/{image.attrib['name']}".lstrip("/"),
            (int(image.attrib["height"]), int(image.attrib["width"])),
            partial(_shapes, [(shape.tag, shape.attrib) for shape in image]),
            prefilled=_is_prefilled(image),
        )
        for image in root.findall("image")
    ]
    tracked, tasks = defaultdict(list), dict[tuple[str, int], str | None]()
    for track in root.findall("track"):
        for shape in track:
            if shape.get("outside") != "1":
                fields = track.attrib | shape.attrib
                key = fields.get("subset", ""), int(fields["frame"])  # each subset counts from 0
                if tasks.setdefault(key, task := fields.get("task_id")) != task:
                    raise SpinoError(
                        f"The tasks {tasks[key]} and {task} in {file} both have a frame {key[1]}: "
                        "export each task alone."
                    )
                tracked[key].append((shape.tag, fields))
    height, width = (root.findtext(f"meta//original_size/{side}") for side in ("height", "width"))
    one_task = len(root.findall("meta//task")) < 2
    size = (int(height), int(width)) if height and width and one_task else None
    for (subset, frame), shapes in sorted(tracked.items()):
        name = f"{subset}/frame_{frame:06d}.png".lstrip("/")
        annotations.append(ImageAnnotation(name, size, partial(_shapes, shapes)))
    classes = [
        ClassSpec(label.findtext("name", ""), color=from_hex(label.findtext("color", "")))
        for label in root.findall("meta/*/labels/label")
    ]
    videos = [source.text for source in root.findall("meta//source") if source.text]
    return AnnotationFile("CVAT", file, annotations, classes, videos)


def _is_prefilled(image: Element) -> bool:
    if not len(image) or not all(
        shape.get("source") in BY_MACHINE and shape.get("z_order") == str(PREFILL_LAYER)
        for shape in image
    ):
        return False
    shapes = sorted((int(shape.get("group_id", 0)), shape.get("label", "")) for shape in image)
    groups = [group for group, _ in shapes]  # which earlier releases did not give
    return not any(groups) or groups == _sealed_groups([label for _, label in shapes])


def _sealed_groups(labels: Sequence[str]) -> list[int]:
    """A group for each shape of a frame, with a checksum of all their labels in its number.

    CVAT marks a shape that was moved. That one was deleted or renamed shows only in this.
    """
    seal = zlib.crc32("\n".join(labels).encode()) % SEALS
    return [seal * GROUPS + number for number in range(1, len(labels) + 1)]


def _shapes(shapes: list[tuple[str, Fields]], size: Size) -> Iterator[Shape | str]:
    for kind, fields in shapes:
        label, group = fields.get("label", "").strip() or None, int(fields.get("group_id", 0))
        layer = 2 * int(fields.get("z_order", 0)) + (fields.get("source") not in BY_MACHINE)
        cropped = _draw(kind, fields, size)
        yield from parse_shape(kind, label, cropped, group=group or None, layer=layer)


def _draw(kind: str, fields: Fields, size: Size) -> CroppedMask | None:
    def numbers(*keys: str) -> list[float]:
        return [float(fields[key]) for key in keys]

    if kind == "mask":
        top, left, height, width = map(int, numbers("top", "left", "height", "width"))
        if height * width > MAX_PIXELS:
            raise ValueError("a mask is larger than any picture")
        runs = [int(run) for run in fields["rle"].split(",")]
        return CroppedMask(top, left, geometry.from_runs(runs, (height, width)))
    if kind == "polygon":
        return geometry.polygon([*map(float, fields["points"].replace(";", ",").split(","))], size)
    if kind == "box":
        outline = geometry.rectangle(numbers("xtl", "ytl"), numbers("xbr", "ybr"))
    elif kind == "ellipse":
        outline = geometry.ellipse(numbers("cx", "cy"), numbers("rx", "ry"))
    else:
        return None
    degrees = float(fields.get("rotation", 0))
    return geometry.polygon(geometry.rotate_points(outline, degrees, outline.mean(0)), size)


def read_masks(label_map: Path, folder: Folder) -> AnnotationFile:
    """`Segmentation mask 1.1`: a picture of classes, and perhaps one of objects, for each frame."""
    classes = []
    for line in map(str.strip, read_text(label_map).splitlines()):
        if line and not line.startswith("#"):
            name, color, *_ = line.rsplit(":", 3)
            red, green, blue = map(int, color.split(","))
            classes.append(ClassSpec(name, color=(red, green, blue)))
    files, annotations = set(folder.files), []
    for mask in folder.files:
        if mask.is_relative_to(by_class := label_map.with_name(CLASS_MASKS)):
            path = mask.relative_to(by_class)
            masks = tuple({mask, label_map.with_name("SegmentationObject") / path} & files)
            objects = next((other for other in masks if other != mask), None)
            shapes = partial(_from_masks, mask, objects, classes)
            annotations.append(ImageAnnotation(path.as_posix(), None, shapes, masks=masks))
    return AnnotationFile("CVAT masks", label_map, annotations, classes)


def _from_masks(
    mask: Path, objects: Path | None, classes: list[ClassSpec], size: Size
) -> Iterator[Shape]:
    names = defaultdict(list)
    for spec in classes:
        names[int(np.dot(spec.color or 0, [1, 1 << 8, 1 << 16]))].append(spec.name)
    numbers = read_label_map(objects, size, colors=True) if objects else 0
    for value, cropped in cropped_masks(read_label_map(mask, size, colors=True) | numbers << 24):
        if (color := value & 0xFFFFFF) not in names:
            raise ValueError(f"{mask.name} has a colour that it does not list")
        if len(set(names[color])) > 1:
            raise SpinoError(
                f"{' and '.join(names[color])} have one colour in {mask.name}: "
                "give each label its own in CVAT, or export as CVAT for images."
            )
        if names[color] != ["background"]:
            yield Shape(names[color][0], cropped, crowd=not objects)


def prefill(samples: Iterable[Sample], labels: LabelSpace) -> bytes:
    """In the format `CVAT 1.1`."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    for number, sample in enumerate(samples):
        (height, width), name = sample.frame.size, f"{sample.frame.name}.png"
        image = _child(root, "image", id=number, name=name, width=width, height=height)
        masks = {value: mask for value, mask in cropped_masks(sample.panoptic.id_map()) if value}
        names = [labels[sample.panoptic.segments[value - 1].label].name for value in masks]
        shapes = zip(masks.values(), names, _sealed_groups(names), strict=True)
        for (top, left, mask), name, group in shapes:
            box = {"left": left, "top": top, "width": mask.shape[1], "height": mask.shape[0]}
            fields = {"source": "auto", "occluded": 0, "z_order": PREFILL_LAYER, **box}
            runs = ", ".join(map(str, geometry.to_runs(mask)))
            _child(image, "mask", label=name, group_id=group, **fields, rle=runs)
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True)


def label_list(labels: LabelSpace) -> str:
    """For the `Raw` tab of a new task."""
    fields = {"type": "any", "attributes": []}
    return json.dumps(
        [{"name": c.name, "color": to_hex(c.color), **fields} for c in labels.classes]
    )


def _child(parent: Element, tag: str, **fields: object) -> Element:
    return SubElement(parent, tag, {key: str(value) for key, value in fields.items()})
