"""A recording's files as one bag. Each file tells its own format, so metadata.yaml is not read."""

import logging
from collections.abc import Collection, Container, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from types import ModuleType

import zstandard

from spino_ros.core.errors import SpinoError, first_line
from spino_ros.data.bags import mcap_file, ros1_file, sqlite_file
from spino_ros.data.bags.messages import IMAGE_KINDS, ZSTD_MAGIC, BagMessage, MessageCounts
from spino_ros.data.topics import COMPRESSED_DEPTH, TRANSPORTS, find_cameras

log = logging.getLogger(__name__)

SUFFIXES = {".mcap", ".db3", ".zstd", ".bag", ".active"}
STORAGES = mcap_file, sqlite_file, ros1_file


def is_bag_file(file: Path) -> bool:
    return file.is_file() and (file.suffix.lower() in SUFFIXES or _storage(file) is not None)


class NoImages(SpinoError):
    """A folder of runs can do without this one."""


class Bag:
    def __init__(self, path: Path, files: Sequence[Path], topics: Collection[str] = ()) -> None:
        """`topics` may name cameras. If the bag has none of them, its only camera is read."""
        self.path, self._faults = path, dict[Path, str]()
        # Playing a compressed bag leaves an unpacked twin beside each file.
        self.files = [f for f in files if f.suffix != ".zstd" or f.with_suffix("") not in files]
        self.counts = sum(map(self._count, self.files), MessageCounts())
        self.cameras = self._choose(topics)

    def __len__(self) -> int:
        return sum(count for (topic, _), count in self.counts.items() if topic in self.cameras)

    def entries(self, topics: Container[str]) -> Iterator[tuple[Path, BagMessage]]:
        """The messages on `topics`, with their files, in the order of recording."""
        for file in self.files:
            with self._opened(file) as (storage, plain):
                for entry in storage.scan(plain, topics) if storage else ():
                    if entry.topic in topics:
                        yield file, entry

    def find(self, topic: str) -> str | None:
        """The image topic that a user means, with or without its slash and its transport."""
        spelled = {name.strip("/"): name for name in self.image_topics()}
        names = (topic.strip("/") + ending for ending in ("", *TRANSPORTS, COMPRESSED_DEPTH))
        found = [spelled[name] for name in names if name in spelled]
        # A transport that cannot carry the camera's encoding is recorded with no messages.
        filled = {topic for (topic, _), count in self.counts.items() if count}
        return min(found, key=lambda name: name not in filled, default=None)

    def image_topics(self) -> list[str]:
        return sorted({topic for topic, kind in self.counts if kind in IMAGE_KINDS})

    def _choose(self, topics: Collection[str]) -> list[str]:
        images = self.image_topics()
        if not images and self._faults:
            raise NoImages(f"{next(iter(self._faults.values()))}, before any image: copy it again.")
        if not images:
            others = ", ".join(sorted(topic for topic, _ in self.counts)[:8]) or "none"
            raise NoImages(f"{self.path} has no image topic (it has {others}): record a camera.")
        if named := list(dict.fromkeys(filter(None, map(self.find, topics)))):
            return named
        if not (cameras := find_cameras(images)):
            raise SpinoError(
                f"{self.path} has only depth, infrared or segmented images ({', '.join(images)}): "
                "record a colour camera, or name one of these with --topic."
            )
        if len(cameras) > 1:
            missed = f"no images on {', '.join(topics)}, and " if topics else ""
            raise SpinoError(
                f"{self.path} has {missed}several cameras ({', '.join(cameras)}): "
                "name one or more with --topic, or with `image` in a launch."
            )
        return cameras

    def _count(self, file: Path) -> MessageCounts:
        counts = MessageCounts()
        with self._opened(file) as (storage, plain):
            if storage and (indexed := storage.index(plain)):
                return indexed
            for entry in storage.scan(plain, ()) if storage else ():
                counts[entry.topic, entry.kind] += 1
        return counts

    @contextmanager
    def _opened(self, file: Path) -> Iterator[tuple[ModuleType | None, Path]]:
        """A fault in a file ends that file. What came before it stands."""
        with _unpacked(file) as plain:
            if not (storage := _storage(plain)):
                self._warn(file, "it is no MCAP, sqlite3 or ROS 1 file")
            faults: tuple[type[Exception], ...] = storage.FAULTS if storage else ()
            try:
                yield storage, plain
            except faults as error:
                self._warn(file, first_line(error))

    def _warn(self, file: Path, cause: str) -> None:
        if file not in self._faults:
            self._faults[file] = f"{file} is cut off or damaged ({cause})"
            log.warning("%s. It is read up to there.", self._faults[file])


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(16)


def _storage(file: Path) -> ModuleType | None:
    start = _start(file)
    return next((storage for storage in STORAGES if start.startswith(storage.MAGIC)), None)


@contextmanager
def _unpacked(file: Path) -> Iterator[Path]:
    if not _start(file).startswith(ZSTD_MAGIC):
        yield file
        return
    with file.open("rb") as packed, NamedTemporaryFile() as plain:
        try:
            zstandard.ZstdDecompressor().copy_stream(packed, plain)
        except zstandard.ZstdError as error:
            raise SpinoError(f"{file} cannot be unpacked ({error}): copy it again.") from error
        plain.flush()
        yield Path(plain.name)
