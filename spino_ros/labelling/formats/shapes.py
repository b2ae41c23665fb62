"""What every tool's export comes down to: the shapes of each picture."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from spino_ros.core.resize import Size
from spino_ros.labelling.class_list import ClassSpec

UNLABELLED = ""
"""The label of a shape that makes pixels void."""
ONLY_BOX = "annotations have a box but no mask, and are left out"


class CroppedMask(NamedTuple):
    """A mask, cut down to its box. It may reach over the picture's edge."""

    top: int
    left: int
    mask: np.ndarray

    def within(self, size: Size) -> tuple[tuple[slice, slice], np.ndarray]:
        """The box in the picture, and the part of the mask that lies there."""
        top, left = max(0, self.top), max(0, self.left)
        mask = self.mask[top - self.top :, left - self.left :]
        mask = mask[: max(0, size[0] - top), : max(0, size[1] - left)]
        return (slice(top, top + mask.shape[0]), slice(left, left + mask.shape[1])), mask


class Shape(NamedTuple):
    label: str
    cropped: CroppedMask
    group: Hashable = None
    """Shapes of one label and group are one object. None stands alone."""
    layer: int = 0
    crowd: bool = False


def parse_shape(
    kind: str, label: str | None, cropped: CroppedMask | None, **more: Any
) -> Iterator[Shape | str]:
    """A tool's shape as a `Shape`, and a warning unless it is a named outline or mask."""
    if not cropped:
        yield f"shapes of the type {kind!r} are left out, since they are no regions"
    elif label is None:
        yield "shapes without a class are left out"
    else:
        if kind in ("box", "rectangle"):
            yield "rectangles are taken as filled regions"
        yield Shape(label, cropped, **more)


@dataclass(frozen=True, eq=False)
class ImageAnnotation:
    image: str
    """The picture's name, as the tool wrote it."""
    size: Size | None
    shapes: Callable[[Size], Iterable[Shape | str]]
    """Draws them for a picture of that size."""
    embedded: bytes | None = None
    """The picture's file, where the export holds it."""
    masks: tuple[Path, ...] = ()
    """Files that hold labels, and so are not the picture, whatever their name."""
    prefilled: bool = False
    """Whether it has our pre-filled shapes, and no sign that anyone has worked on them."""
    finished: bool | None = None
    """Whether a person has saved or submitted it. Most tools do not say."""
    picture: Path | None = None
    """The picture's file, where it need not be looked for by its name."""


@dataclass(frozen=True, eq=False)
class AnnotationFile:
    tool: str
    file: Path
    annotations: Sequence[ImageAnnotation]
    classes: Sequence[ClassSpec] = ()
    videos: Sequence[str] = ()
    """The names of the videos that it labels, where it gives them."""


@dataclass
class Raster:
    """A picture's shapes, laid over each other."""

    ids: np.ndarray
    """0 is void, and `i` is `objects[i - 1]`."""
    objects: list[tuple[str, bool]] = field(default_factory=list)
    """Label, and whether it is a crowd."""
    warnings: Counter[str] = field(default_factory=Counter)
    voided: bool = False
    """Whether a shape says that pixels are not labelled."""


def flatten(shapes: Iterable[Shape | str], size: Size) -> Raster:
    """The higher layer wins a pixel; in one layer, the smaller shape; and then the later one."""
    raster = Raster(np.zeros(size, np.int32))
    ranks = np.full(size, np.iinfo(np.int64).min)
    numbers: dict[Hashable, int] = {}
    for shape in shapes:
        if isinstance(shape, str):
            raster.warnings[shape] += 1
            continue
        raster.voided |= shape.label == UNLABELLED
        box, mask = shape.cropped.within(size)
        key = shape.label, object() if shape.group is None else shape.group
        if shape.label != UNLABELLED and key not in numbers:
            raster.objects.append((shape.label, shape.crowd))
            numbers[key] = len(raster.objects)
        rank = (shape.layer << 32) - int(np.count_nonzero(mask))
        wins = mask & (ranks[box] <= rank)
        ranks[box][wins], raster.ids[box][wins] = rank, numbers.get(key, 0)
    return raster


def cropped_masks(values: np.ndarray) -> Iterator[tuple[int, CroppedMask]]:
    """Each value of an (h, w) map, and where it is."""
    flat = values.ravel()  # its runs are far fewer to sort than its pixels
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    found, runs = np.unique(flat[starts], return_inverse=True)
    lengths = np.diff(starts, append=flat.size)
    numbers = np.repeat(runs.astype(np.int32) + 1, lengths).reshape(values.shape)
    boxes = ndimage.find_objects(numbers)
    for number, (value, box) in enumerate(zip(found, boxes, strict=True), 1):
        yield int(value), CroppedMask(box[0].start, box[1].start, numbers[box] == number)
