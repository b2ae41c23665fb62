"""Loading, swapping and reloading the model, while frames keep flowing."""

import logging
import time
from concurrent.futures import Future
from threading import Thread, Timer
from typing import NamedTuple

from spino_ros.core.errors import SpinoError, describe_error
from spino_ros.core.resize import Size
from spino_ros.runtime.model import Model
from spino_ros.runtime.segmenter import KEPT_SHAPES, Segmenter
from spino_ros.system.process import release_memory

log = logging.getLogger(__name__)

RELEASE_DELAY = 1.0  # seconds
MAX_PAUSE = 30.0  # seconds between reloads of a backend that keeps failing


class ModelChoice(NamedTuple):
    model: str
    backend: str
    precision: str
    tokens: int
    reloads: int
    """Rises to read the folder again."""


class Loader:
    """Holds the running `Segmenter`. `poll` is for the executor's thread alone."""

    def __init__(self, cameras: int) -> None:
        self._cameras = cameras
        self.segmenter: Segmenter | None = None
        self.running: ModelChoice | None = None
        """The last choice that loaded."""
        self.loading: tuple[ModelChoice, Future[Segmenter]] | None = None
        self.failure, self.failures = "", 0
        self._pause, self._not_before = 0.5, 0.0

    def poll(self, wanted: ModelChoice, sizes: list[Size]) -> None:
        """Moves towards running `wanted`. Raises if that is new, and cannot be loaded."""
        if self.loading and self.loading[1].done():
            (choice, future), self.loading = self.loading, None
            if choice == wanted:
                self._adopt(choice, future)
        broken = self.segmenter is None and time.monotonic() >= self._not_before
        if not self.loading and (wanted != self.running or broken):
            self.loading = wanted, Future()
            log.info("Loading the model %s", wanted.model)
            Thread(target=_load, args=(*self.loading, sizes, self._cameras), daemon=True).start()

    def report(self, segmenter: Segmenter, error: BaseException | None) -> None:
        """Hears from the worker how a frame went. A failed segmenter is never used again."""
        if segmenter is not self.segmenter:
            return
        if error:
            self._fail(error)
            self.segmenter = None
        else:
            self.failure, self._pause = "", 0.5

    def _adopt(self, choice: ModelChoice, future: Future[Segmenter]) -> None:
        if not (error := future.exception()):
            self.segmenter, self.running = future.result(), choice
            # The worker lets go of the last model once its frame is done.
            Timer(RELEASE_DELAY, release_memory).start()
            log.info("%s is ready on %s", choice.model, self.segmenter.backend)
        elif choice == self.running:
            self._fail(error)
        else:
            raise SpinoError(describe_error(error)) from error

    def _fail(self, error: BaseException) -> None:
        self.failure, self.failures = describe_error(error), self.failures + 1
        self._not_before = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, MAX_PAUSE)
        log.error("The backend failed, and will be loaded again: %s", self.failure)


def _load(choice: ModelChoice, future: Future[Segmenter], sizes: list[Size], cameras: int) -> None:
    """Compiles for the cameras' sizes, so that a swap has no gap."""
    try:
        shapes, model = max(KEPT_SHAPES, cameras + 1), Model.open(choice.model)
        segmenter = Segmenter(model, choice.backend, choice.precision, choice.tokens, shapes)
        for size in sizes:
            segmenter.prepare(size)
        future.set_result(segmenter)
    except Exception as error:
        future.set_exception(error)
