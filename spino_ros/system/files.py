"""Writing that a kill cannot leave half done, and that never replaces a user's files."""

import hashlib
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from secrets import token_hex

from spino_ros.core.errors import SpinoError

JOB_FILE = ".spino-job"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which becomes `path` only once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{token_hex(4)}.{path.name}")
    try:
        yield draft
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: Path, data: bytes | str) -> None:
    with atomic(path) as draft:
        draft.write_bytes(data.encode() if isinstance(data, str) else data)


def sync(path: Path) -> None:
    """Returns once a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Names:
    """Hands out file stems, numbering those that are taken."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def take(self, name: str) -> str:
        self._uses[name] += 1
        return name if self._uses[name] == 1 else self.take(f"{name}-{self._uses[name]}")


def digest(*parts: object) -> str:
    """A short hash of the contents of paths, and of the `repr` of anything else."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part.read_bytes() if isinstance(part, Path) else repr(part).encode())
    return state.hexdigest()[:16]


def checksum(path: Path) -> int:
    """The CRC-32 of a large file, which is read again only once it has changed."""
    state = path.stat()
    return _checksum(path, (state.st_ino, state.st_size, state.st_ctime_ns))


@lru_cache
def _checksum(path: Path, version: object) -> int:
    return zlib.crc32(path.read_bytes())


def require_not_inside(output: Path, inputs: Iterable[Path]) -> None:
    for given in inputs:
        if given.expanduser().resolve().is_relative_to(output.resolve()):
            raise SpinoError(f"{output} holds the input {given}: choose another output.")


def require_empty(folder: Path, job: str | None = None) -> None:
    """A folder that was taken for `job` counts as empty."""
    # Listed before the marker is read, since another process may be claiming it for the same job.
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    if (marker := folder / JOB_FILE).is_file():
        holds = "" if marker.read_text() == job else "the results of other inputs or settings"
    else:
        holds = "other files" * (folder.is_file() or any(JOB_FILE not in name for name in names))
    if holds:
        raise SpinoError(f"{folder} already holds {holds}: choose another output.")


def claim_output(folder: Path, job: str) -> None:
    """Takes a folder that is new, empty, or was taken for the same `job`, which then resumes."""
    require_empty(folder, job)
    if not (folder / JOB_FILE).is_file():
        write_file(folder / JOB_FILE, job)
