"""Cityscapes folders: `gtFine` beside `leftImg8bit`."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from spino_ros.core.resize import Size
from spino_ros.labelling.class_list import IGNORE, ClassSpec, read_classes
from spino_ros.labelling.formats.folder import read_label_map
from spino_ros.labelling.formats.shapes import AnnotationFile, ImageAnnotation, Shape, cropped_masks
from spino_ros.system.documents import read_text

ENDING = "_instanceIds.png"
INSTANCES = 1000  # a thing's value is its class's id times this, and its number
OWN_CLASSES = "label_colors.txt"


def read(files: Sequence[Path]) -> AnnotationFile | None:
    if not (masks := [file for file in files if file.name.endswith(ENDING)]):
        return None
    if own := next((file for file in files if file.name == OWN_CLASSES), None):
        classes = _own_classes(own)
    else:
        classes = read_classes(Path(__file__).with_name("cityscapes.csv"))
    annotations = []
    for mask in masks:
        picture = f"{mask.parent.as_posix()}/{mask.name.rsplit('_', 2)[0]}_leftImg8bit.png"
        annotations.append(ImageAnnotation(picture, None, partial(_shapes, mask, classes)))
    return AnnotationFile("Cityscapes", masks[0], annotations, classes)


def _own_classes(file: Path) -> list[ClassSpec]:
    """CVAT exports any classes in this layout, and lists them as `red green blue name`."""
    rows = [line.split(maxsplit=3) for line in read_text(file).splitlines() if line.strip()]
    specs = [ClassSpec(name, color=(int(r), int(g), int(b))) for r, g, b, name in rows]
    return [spec._replace(into=IGNORE) if spec.name == "background" else spec for spec in specs]


def _shapes(mask: Path, classes: list[ClassSpec], size: Size) -> Iterator[Shape]:
    for value, cropped in cropped_masks(read_label_map(mask, size)):
        if (number := value // INSTANCES or value) >= len(classes):
            raise ValueError(f"{mask.name} has the class id {number}, which Cityscapes lacks")
        if classes[number].into != IGNORE:
            yield Shape(classes[number].name, cropped, crowd=value < INSTANCES)
