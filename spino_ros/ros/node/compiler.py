"""Compiling for a new frame shape, while the known shapes keep flowing."""

import time
from collections.abc import Callable
from threading import Thread
from weakref import WeakKeyDictionary

from spino_ros.core.resize import Size
from spino_ros.runtime.segmenter import Segmenter


def is_compiled(segmenter: Segmenter, size: Size) -> bool:
    return segmenter.session.is_compiled(segmenter.input_size(size))


class Compiler:
    """One shape at a time, since each takes as much memory as a model."""

    def __init__(self, done: Callable[[], None]) -> None:
        self.since = 0.0
        """When the running compilation began, or 0."""
        self._done = done
        self._errors: WeakKeyDictionary[Segmenter, dict[Size, Exception]] = WeakKeyDictionary()

    def is_ready(self, segmenter: Segmenter, size: Size) -> bool:
        """If not, it starts on the size when it can. Raises what the last try at it raised."""
        idle = not self.since
        if is_compiled(segmenter, size):
            return True
        errors = self._errors.setdefault(segmenter, {})
        if size in errors:
            raise errors.pop(size)
        if idle:
            self.since = time.monotonic()
            Thread(target=self._compile, args=(segmenter, size, errors), daemon=True).start()
        return False

    def _compile(self, segmenter: Segmenter, size: Size, errors: dict[Size, Exception]) -> None:
        try:
            segmenter.prepare(size)
        except Exception as error:  # each runtime raises types of its own
            errors[size] = error.with_traceback(None)
        self.since = 0.0
        self._done()
