"""Telling which tool wrote which file."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError, fromstring

from spino_ros.core.errors import SpinoError, first_line
from spino_ros.data.images import has_picture
from spino_ros.labelling.formats import cityscapes, coco, cvat, isat, label_studio, labelme, via
from spino_ros.labelling.formats.folder import MAX_FILE_BYTES, Folder
from spino_ros.labelling.formats.numbered import masks, tables, yolo
from spino_ros.labelling.formats.shapes import AnnotationFile
from spino_ros.system.documents import read_text

LABEL_FILE_WORDS = re.compile(
    rb"annotation|prediction|shapes|image|label|instances|panoptic|regions|ISAT"
)
FAULTS = ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError


@contextmanager
def reading_errors(file: Path) -> Iterator[None]:
    """A label file may lack any field, or hold anything in it."""
    try:
        yield
    except (*FAULTS, ParseError, csv.Error) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise SpinoError(f"{file} cannot be read ({cause}): export the labels again.") from error


def read_annotation_files(folder: Folder, files: list[Path]) -> list[AnnotationFile]:
    """Files that are no tool's labels are passed over."""
    with reading_errors(folder.root):
        found = [cityscapes.read(files)]
    for file in files:
        with reading_errors(file):
            found.append(_read(file, folder))
    return [label_file for label_file in found if label_file]


def read_numbered(
    folder: Folder, files: list[Path], elsewhere: Sequence[Folder]
) -> list[AnnotationFile]:
    """For an export without a tool's own files, since these are known by their names alone."""
    if len(files) == 1 and tables.is_table(files[0]):
        files = folder.files
    with reading_errors(folder.root):
        return yolo.read(folder, files, elsewhere) or masks.read(folder, files, elsewhere)


def _read(file: Path, folder: Folder) -> AnnotationFile | None:
    if file.name.lower() == cvat.LABEL_MAP and file.with_name(cvat.CLASS_MASKS).is_dir():
        return cvat.read_masks(file, folder)
    if (suffix := file.suffix.lower()) not in (".json", ".xml", ".csv"):
        return None
    if file.stat().st_size > MAX_FILE_BYTES:
        raise SpinoError(f"{file} is over {MAX_FILE_BYTES >> 20} MiB: export fewer frames.")
    if suffix == ".csv":
        is_via = via.SHAPE_TITLE.encode() in file.read_bytes().replace(b"\0", b"").lower()
        return via.read_csv(read_text(file), file) if is_via else None
    if not (
        has_picture(file)
        or LABEL_FILE_WORDS.search(file.name.encode() + file.read_bytes().replace(b"\0", b""))
    ):
        return None  # another program's file, which need not even be sound
    if suffix == ".xml":
        return cvat.read(fromstring(read_text(file).lstrip()), file)
    document = json.loads(read_text(file))
    readers = coco.read, labelme.read, label_studio.read, isat.read, via.read
    return next(filter(None, (read(document, file, folder) for read in readers)), None)
