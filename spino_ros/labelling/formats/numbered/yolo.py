"""YOLO's polygons: a text file for each picture, and in it a line for each object."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.resize import Size
from spino_ros.data.images import is_image
from spino_ros.labelling.class_list import ClassSpec, placeholder
from spino_ros.labelling.formats.folder import Folder, report_missing
from spino_ros.labelling.formats.geometry import polygon
from spino_ros.labelling.formats.numbered import pairs, tables
from spino_ros.labelling.formats.shapes import ONLY_BOX, AnnotationFile, ImageAnnotation, Shape
from spino_ros.system.documents import read_text

LINE = re.compile(rb"^\W*\d+(\.0*)?([ \t]+-?[01]?[.,]?\d+(e-\d+)?){4}", re.MULTILINE)
BOX_NUMBERS = 4, 5  # the fifth is a prediction's confidence
FURTHEST = 1.5  # of the picture's side


def read(
    folder: Folder, files: Sequence[Path], elsewhere: Sequence[Folder]
) -> list[AnnotationFile]:
    texts = [file for file in files if file.suffix.lower() == ".txt" and not tables.is_table(file)]
    if not (homes := {file.parent for file in texts if _has_shapes(file)}):
        return []
    pictures = {
        one.file.resolve(): one
        for place in (folder, *elsewhere)
        for one in pairs.named(filter(is_image, place.files), place.root)
        if not one.in_mask_folder or one.file.with_suffix(".txt").exists()
    }
    labels = pairs.named((file for file in texts if file.parent in homes), folder.root)
    by_home, missing = defaultdict[Path, dict[Path, Path]](dict), []
    paired = pairs.pair(labels, pictures.values())
    any_paired = any(paired.values())
    for text, picture in paired.items():
        if picture:
            by_home[text.file.parent][text.file] = picture
        elif _has_shapes(text.file) and (any_paired or "labels" in text.file.resolve().parts[-3:]):
            missing.append(text.file.name)
    report_missing(folder.root, missing, any_paired)
    found = tables.read_tables(folder.files)
    return [_read(frames, tables.nearest(found, home)) for home, frames in by_home.items()]


def _read(pictures: Mapping[Path, Path], table: tables.Table | None) -> AnnotationFile:
    rows = enumerate(table.rows if table else [])
    names = {place if row.number is None else row.number: row.name for place, row in rows}
    annotations = [
        ImageAnnotation(picture.name, None, partial(_shapes, file, names), picture=picture)
        for file, picture in pictures.items()
    ]
    return AnnotationFile("YOLO", min(pictures), annotations, [*map(ClassSpec, names.values())])


def _has_shapes(file: Path) -> bool:
    with file.open("rb") as stream:
        return LINE.search(stream.read(4096).replace(b"\0", b"")) is not None


def _shapes(file: Path, names: Mapping[int, str], size: Size) -> Iterator[Shape | str]:
    for place, line in enumerate(read_text(file).splitlines(), 1):
        if not (cells := line.partition("#")[0].replace(",", ".").split()):
            continue
        try:
            number, *shares = map(float, cells)
        except ValueError:
            number, shares = -1, []
        sound = len(shares) >= 4 and (np.abs(shares) <= FURTHEST).all()
        if not (sound and number >= 0 and number.is_integer()):
            raise SpinoError(
                f"Line {place} of {file} is not a class's number and then x and y from 0 to 1, "
                "with spaces between: export YOLO segmentation again."
            )
        if len(shares) in BOX_NUMBERS:
            yield ONLY_BOX
        else:
            corners = np.reshape(shares[: len(shares) // 2 * 2], (-1, 2)) * size[::-1]
            name = names.get(int(number), placeholder(str(int(number))))
            yield Shape(name, polygon(corners, size))
