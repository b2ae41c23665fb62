"""Progress of long work, on stderr."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
log = logging.getLogger(__name__)

LOG_SECONDS = 30


def progress(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    """Shows a bar with the time left on a terminal, and a line now and then in a log."""
    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(items, title, total, console=console)
        return
    start = shown = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - shown > LOG_SECONDS and done < total:
            shown, left = now, (now - start) / done * (total - done)
            log.info("%s: %d of %d, %.1f min left", title, done, total, left / 60)
