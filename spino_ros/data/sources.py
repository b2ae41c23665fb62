"""Frames from bags, videos, images and folders of them, one at a time."""

import logging
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Frame
from spino_ros.data.bags.bag import Bag, NoImages, is_bag_file
from spino_ros.data.folders import contents
from spino_ros.data.images import is_image, read_image
from spino_ros.data.intensity import IntensityRange
from spino_ros.data.streams.decoder import Picture, StreamDecoder
from spino_ros.system.files import Names
from spino_ros.system.progress import progress

log = logging.getLogger(__name__)

Part = Bag | Path
STILL_SECONDS, LONGEST_PAUSE = 0.1, 1.0


class _LazyFrame(NamedTuple):
    """A frame that is not decoded yet."""

    name: str
    decode: Callable[[IntensityRange], np.ndarray]
    stream: object
    """Frames of one stream share their range of intensity."""
    seconds: float | None = None
    path: Path | None = None


class Source:
    """The frames of several paths in a row, each under a name of its own."""

    def __init__(self, paths: Sequence[Path], topics: Collection[str] = ()) -> None:
        """`topics` names the cameras to read from bags that have several."""
        self.parts = [part for path in paths for part in _parts(path.expanduser(), topics)]
        bags = [part for part in self.parts if isinstance(part, Bag)]
        for topic in topics:
            if bags and not any(bag.find(topic) for bag in bags):
                there = ", ".join(sorted({name for bag in bags for name in bag.image_topics()}))
                raise SpinoError(f"There are no images on {topic}: use one of {there}.")
        self._said: set[str] = set()

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    def frames(self, only: Container[str] | None = None) -> Iterator[Frame]:
        """With `only`, frames of other names are passed over."""
        names, ranges = Names(), defaultdict[object, IntensityRange](IntensityRange)
        for part in self.parts:
            good, fault = 0, None
            for lazy in _lazy_frames(part):
                name, intensity = names.take(lazy.name), ranges[lazy.stream]
                if only is not None and name not in only:
                    if not intensity.eight_bit:  # it bears on how the next frames look
                        with suppress(SpinoError):
                            lazy.decode(intensity)
                    continue
                try:
                    rgb = lazy.decode(intensity)
                except SpinoError as error:
                    if not isinstance(part, Bag):  # a file can be mended, but a bag's frame not
                        raise
                    self.pass_over(part, fault := error)
                else:
                    good += 1
                    yield Frame(rgb, name, lazy.seconds, lazy.path if intensity.eight_bit else None)
            if fault and not good and isinstance(part, Bag):
                raise SpinoError(f"{part.path} has no frame that can be read. {fault}")

    def count(self) -> int:
        """The number of frames, bad ones included, without decoding them."""
        return sum(map(_count, self.parts))

    def checksums(self, only: Collection[str] | None = None) -> dict[str, int]:
        """Reads every frame, so a fault in the last one shows before any long work."""
        total = self.count() if only is None else len(only)
        frames = progress(self.frames(only), "Checking the frames", total)
        return {frame.name: zlib.crc32(frame.rgb.data) for frame in frames}

    def pass_over(self, bag: Bag, error: SpinoError) -> None:
        if (text := f"Passing over bad frames in {bag.path}. {error}") not in self._said:
            self._said.add(text)
            log.warning("%s", text)


def as_source(sources: Source | Sequence[Path]) -> Source:
    return sources if isinstance(sources, Source) else Source(sources)


def playback_delay(before: float | None, after: float | None) -> float:
    """The seconds to play between two frames' times. Long gaps are cut short."""
    if before is None or after is None or after < before:
        return STILL_SECONDS
    return min(after - before, LONGEST_PAUSE)


def _parts(path: Path, topics: Collection[str]) -> list[Part]:
    if path.name == "metadata.yaml":
        path = path.parent
    if path.is_file():
        return [Bag(path, [path], topics) if not is_image(path) and is_bag_file(path) else path]
    if not path.is_dir():
        raise SpinoError(f"{path} does not exist: give a bag, a video, an image or a folder.")
    bags, others = contents(path)
    parts: list[Part] = [*_runs(bags, topics, alone=not others), *others]
    if not parts:
        raise SpinoError(f"{path} holds no images, videos or bags: give the folder that has them.")
    return parts


def _runs(files: list[Path], topics: Collection[str], alone: bool) -> list[Bag]:
    """A bag for each ROS 2 folder and ROS 1 file, since two runs may have different topics."""
    bags, faults = [], []
    for run, together in groupby(files, lambda f: f if f.suffix.lower() == ".bag" else f.parent):
        try:
            bags.append(Bag(run, list(together), topics))
        except NoImages as error:
            faults.append(error)
    if faults and alone and not bags:
        raise faults[0]
    for fault in faults:
        log.warning("Passing over a run. %s", fault)
    return bags


def _count(part: Part) -> int:
    if isinstance(part, Bag) or is_image(part):
        return len(part) if isinstance(part, Bag) else 1
    from spino_ros.data.video import count_video  # FFmpeg is large, and only videos need it

    return count_video(part)


def _lazy_frames(part: Part) -> Iterator[_LazyFrame]:
    if isinstance(part, Bag):
        for (name, topic, seconds), decode in _pictures(part):
            yield _LazyFrame(name, decode, topic, seconds)
    elif is_image(part):
        yield _LazyFrame(part.stem, partial(read_image, part), part.parent, path=part)
    else:
        from spino_ros.data.video import read_video

        for number, (decode, time) in enumerate(read_video(part)):
            yield _LazyFrame(f"{part.stem}-{number:06d}", decode, part, time)


def _pictures(bag: Bag) -> Iterator[Picture]:
    """Each is tagged with its name, its topic and its time."""
    numbers, start = Counter[Path](), None
    decoders = defaultdict[str, StreamDecoder](StreamDecoder)
    for file, entry in bag.entries(bag.cameras):
        start = entry.nanoseconds if start is None else start
        stem = Path(file.name.removesuffix(".zstd")).stem
        tag = f"{stem}-{numbers[file]:06d}", entry.topic, (entry.nanoseconds - start) / 1e9
        numbers[file] += 1
        try:
            yield from decoders[entry.topic].feed(entry.message(), tag)
        except SpinoError as error:
            yield Picture(tag, partial(_fail, error))
    for decoder in decoders.values():
        yield from decoder.finish()


def _fail(error: SpinoError, intensity: IntensityRange) -> np.ndarray:
    raise error
