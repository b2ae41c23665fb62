"""The user's cache of exports and engines, all of which can be made again."""

import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from spino_ros.system.files import digest

PACKAGE = Path(__file__).parents[1]
BUDGET = 2e9  # bytes, for the exports and again for the engines


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spino_ros"


@cache
def code_digest(*patterns: str) -> str:
    """Of our source files that make an entry, so that no change to them finds a stale one."""
    return digest(*(file for pattern in patterns for file in sorted(PACKAGE.glob(pattern))))


def mark_used(entry: Path) -> None:
    """Marks a file or folder in the cache as used, and removes its stalest neighbours."""
    with suppress(OSError):  # the cache is read-only, or another process is at it too
        os.utime(entry)
        total = 0
        for other in sorted(entry.parent.iterdir(), key=os.path.getmtime, reverse=True):
            total += sum(file.stat().st_size for file in (other, *other.glob("*")))
            if total > BUDGET and other != entry:
                (shutil.rmtree if other.is_dir() else os.unlink)(other)
