"""An export's files: a folder, a zip, or one file and what lies around it."""

import logging
import os
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath
from re import split, sub
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

import numpy as np

from spino_ros.core.errors import SpinoError, first_line, short_list
from spino_ros.core.resize import Size
from spino_ros.data.folders import VIDEO_SUFFIXES
from spino_ros.data.images import IMAGE_SUFFIXES, is_image, opened_picture
from spino_ros.labelling.formats import unread

log = logging.getLogger(__name__)

MAX_FILES, MAX_DEPTH = 200_000, 12
MAX_FILE_BYTES, MAX_ARCHIVE_BYTES = 1 << 30, 16 << 30
MAX_PACKING = 200  # times, past 256 MiB: pictures do not shrink, and label files far less
TEXT_SUFFIXES = {".json", ".xml", ".txt", ".csv", ".yaml", ".yml", ".names"}
SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | TEXT_SUFFIXES | unread.SUFFIXES


class Folder:
    """Only these files are ever opened, so nothing that a label file says can lead outside."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[Path]:
        return sorted(_walk(self.root))

    @cached_property
    def _pictures(self) -> dict[tuple[str, bool], list[Path]]:
        """By stem, and by whether a prefix was taken off it."""
        pictures = defaultdict(list)
        for file in filter(is_image, self.files):
            whole, bare = _stems(file.name)
            pictures[whole, False].append(file)
            pictures[bare, True] += [file] * (bare != whole)
        return pictures

    def holds(self, file: Path) -> bool:
        return file.is_file() and file.resolve().is_relative_to(self.root.resolve())

    def find_image(self, name: str, near: Path, but: Collection[Path] = ()) -> Path | None:
        """The picture that the label file `near` means, though a tool has moved or renamed it."""
        wanted = PurePosixPath(name.replace("\\", "/"))
        words = set(split(r"[\W_]+", near.stem.casefold()))

        def likeness(file: Path) -> tuple[int, ...]:
            folders = [part.casefold() for part in file.parent.parts]
            return (
                file.stem.casefold() == wanted.stem.casefold(),
                _shared(folders[::-1], [part.casefold() for part in wanted.parent.parts[::-1]]),
                _shared(file.parent.parts, near.parent.parts),
                len(words.intersection(folders)),  # instances_val.json, and images/val
                file.name.casefold() == wanted.name.casefold(),
                file.name == wanted.name,
                "images" in folders[-1:],  # and not `previews`
                -len(folders),
            )

        whole, bare = _stems(wanted.name)
        keys = {(whole, False), (whole, True), (bare, False)}
        found = [file for key in keys for file in self._pictures.get(key, []) if file not in but]
        found.sort(key=lambda file: (likeness(file), file), reverse=True)
        alike = len(found) > 1 and likeness(found[0]) == likeness(found[1])
        if alike and found[0].read_bytes() != found[1].read_bytes():
            raise SpinoError(
                f"{name} in {near} may be {found[0]} or {found[1]}: move one of them away."
            )
        return found[0] if found else None


def read_label_map(file: Path, size: Size, colors: bool = False) -> np.ndarray:
    """A picture of labels as (h, w) numbers. With `colors`, these are R + 256 G + 65536 B."""
    with opened_picture(file.read_bytes(), file) as picture:
        if colors or len(picture.getbands()) > 1:
            values = np.asarray(picture.convert("RGBA")).view("<u4")[..., 0] & 0xFFFFFF
        else:
            values = np.asarray(picture)
    return require_size(values, size, file).astype(np.int64)


def require_size(values: np.ndarray, size: Size, file: Path) -> np.ndarray:
    if values.shape != size:
        raise SpinoError(
            f"{file} is {values.shape[1]}x{values.shape[0]} but its picture is "
            f"{size[1]}x{size[0]}: export the labels at the picture's size."
        )
    return values


def report_missing(export: Path, pictures: Sequence[str], has_others: bool) -> None:
    if pictures and not has_others:
        raise SpinoError(
            f"{export} has labels but not their pictures ({short_list(pictures)}): put them "
            "beside the labels, or give their folder or video with `spino import --images`."
        )
    if pictures:
        log.warning("Left out, since their pictures are missing: %s.", ", ".join(pictures))


@contextmanager
def open_export(path: Path) -> Iterator[tuple[Folder, list[Path]]]:
    """The folder, and the files in it that may hold labels."""
    if not path.exists():
        raise SpinoError(f"{path} does not exist: give a labelling tool's export, or a dataset.")
    if path.is_dir():
        yield (folder := Folder(path)), folder.files
    elif path.suffix.lower() == ".zip":
        with TemporaryDirectory() as scratch:
            _unzip(path, root := Path(scratch) / path.name)
            try:
                yield (folder := Folder(root)), folder.files
            except SpinoError as error:
                raise SpinoError(str(error).replace(str(root), str(path))) from error
    else:
        path = path.absolute()
        in_coco_layout = path.parent.name.lower() == "annotations"
        yield Folder(path.parents[in_coco_layout]), [path]


def _walk(root: Path) -> Iterator[Path]:
    inside, count, closed = root.resolve(), 0, []
    for place, folders, names in os.walk(root):
        if len(Path(place).relative_to(root).parts) > MAX_DEPTH:
            raise SpinoError(
                f"{place} is more than {MAX_DEPTH} folders deep in {root}: "
                "give the export its own folder."
            )
        folders[:] = [f for f in folders if not (f.startswith(".") or f == "__MACOSX")]
        if (count := count + len(names)) > MAX_FILES:
            raise SpinoError(f"{root} has over {MAX_FILES} files: give the export its own folder.")
        for path in (Path(place, name) for name in folders + names if not name.startswith(".")):
            leaves = path.is_symlink() and not path.resolve().is_relative_to(inside)
            if leaves or path.suffix.lower() == ".zip":
                closed.append(str(path.relative_to(root)))
            elif path.suffix.lower() in SUFFIXES and path.is_file():
                yield path
    if closed:
        log.warning("Left out of %s, as zips or links to elsewhere: %s.", root, short_list(closed))


def _unzip(archive: Path, root: Path) -> None:
    try:
        with ZipFile(archive) as packed:
            members = packed.infolist()
            total = sum(member.file_size for member in members)
            most = min(MAX_ARCHIVE_BYTES, max(256 << 20, MAX_PACKING * archive.stat().st_size))
            if len(members) > MAX_FILES or total > most:
                raise SpinoError(
                    f"{archive} unpacks to {len(members)} files of {total >> 20} MiB, where the "
                    f"limits are {MAX_FILES} and {most >> 20} MiB: export fewer frames."
                )
            root.mkdir()
            for member in members:
                name = PurePosixPath(member.filename.replace("\\", "/"))
                if name.is_absolute() or ".." in name.parts or len(name.parts) > MAX_DEPTH:
                    raise SpinoError(
                        f"{archive} has {member.filename!r}, which is outside it or more than "
                        f"{MAX_DEPTH} folders deep: export the labels again."
                    )
                if name.suffix.lower() in SUFFIXES and not member.is_dir():
                    member.filename = str(name)
                    packed.extract(member, root)
    except (BadZipFile, RuntimeError, EOFError, zlib.error) as error:
        raise SpinoError(
            f"{archive} cannot be unpacked ({first_line(error)}): download it again, or unpack it."
        ) from error


def _stems(name: str) -> tuple[str, str]:
    """With and without the prefix that Label Studio adds. It also drops most punctuation."""
    stem = sub(r"[^-\w.]", "", Path(name).stem.casefold().replace(" ", "_"))
    return stem, sub(r"^[0-9a-f]{8}-(?=.)", "", stem)


def _shared(one: Collection[str], other: Collection[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
