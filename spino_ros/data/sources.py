"""Frames from images, folders of images and videos, one at a time."""

import re
import zlib
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from spino_ros.core.errors import SpinoError, first_line
from spino_ros.core.frame import Frame
from spino_ros.core.progress import progress
from spino_ros.data.files import digest
from spino_ros.data.images import IMAGE_SUFFIXES, read_image


class Source:
    """The frames of several paths in a row, each under a name of its own."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.files = [file for path in paths for file in _files_in(path.expanduser())]

    def __iter__(self) -> Iterator[Frame]:
        taken: set[str] = set()
        for file in self.files:
            for frame in _frames_in(file):
                name = _unique(frame.name, taken)
                taken.add(name)
                yield replace(frame, name=name)

    def count(self) -> int:
        """The number of frames, without decoding them."""
        return sum(1 if _is_image(file) else _count_video(file) for file in self.files)

    def fingerprint(self) -> str:
        """Reads every frame, so a fault in the last one shows before any long work."""
        frames = progress(self, "Checking the frames", self.count())
        return digest([(frame.name, zlib.crc32(frame.rgb.data)) for frame in frames])


def _is_image(file: Path) -> bool:
    return file.suffix.lower() in IMAGE_SUFFIXES


def _files_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise SpinoError(f"{path} does not exist: give a video, an image or a folder of images.")
    images = [file for file in path.iterdir() if _is_image(file) and not file.name.startswith(".")]
    if not images and (path / "images").is_dir():
        return _files_in(path / "images")
    if not images:
        raise SpinoError(f"{path} holds no images: give the folder that they are in, or a video.")
    return sorted(images, key=_counting_order)


def _counting_order(file: Path) -> tuple[str, str]:
    """Puts frame 9 before frame 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(24), file.name), file.name


def _unique(name: str, taken: Container[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}-{number}"
    return candidate


def _frames_in(file: Path) -> Iterator[Frame]:
    if _is_image(file):
        yield Frame(read_image(file), file.stem, path=file)
        return
    with _video(file) as video:
        for number, picture in enumerate(video.decode(video=0)):
            # Phones store a portrait video on its side.
            rgb = np.rot90(picture.to_ndarray(format="rgb24"), round(picture.rotation / 90))
            yield Frame(np.ascontiguousarray(rgb), f"{file.stem}-{number:06d}", picture.time)


def _count_video(file: Path) -> int:
    with _video(file) as video:
        return video.streams.video[0].frames or sum(p.size > 0 for p in video.demux(video=0))


@contextmanager
def _video(file: Path) -> Iterator[av.container.InputContainer]:
    try:
        with av.open(str(file.resolve())) as video:
            if not video.streams.video:
                raise SpinoError(f"{file} has no pictures: give a video or images.")
            yield video
    except av.FFmpegError as error:
        raise SpinoError(
            f"{file} is damaged or is not a video ({first_line(error)}): give a video or images."
        ) from error
