"""Loading, swapping and reloading the model, while frames keep flowing."""

import logging
import time
from concurrent.futures import Future
from threading import Lock, Thread, Timer
from typing import NamedTuple

from spino_ros.core.errors import SpinoError, describe_error
from spino_ros.core.resize import Size
from spino_ros.runtime.model import Model
from spino_ros.runtime.segmenter import KEPT_SHAPES, Segmenter
from spino_ros.runtime.token_budget import Demand, settle_tokens
from spino_ros.system.process import release_memory

log = logging.getLogger(__name__)

RELEASE_DELAY = 1.0  # seconds
MAX_PAUSE = 30.0  # seconds between reloads of a backend that keeps failing


class ModelChoice(NamedTuple):
    model: str
    backend: str
    precision: str
    tokens: int | str
    reloads: int
    """Rises to read the folder again."""


class Loaded(NamedTuple):
    segmenter: Segmenter
    settled: bool
    """Whether its tokens are final. It answers no frame before."""


class Loader:
    """Holds the running `Segmenter`. `poll` is for the executor's thread alone."""

    def __init__(self, cameras: int) -> None:
        self._cameras = cameras
        self.loaded: Loaded | None = None
        self.turn = Lock()
        """Held for each frame, so that a model that is being timed has the processor to itself."""
        self._budgets: dict[object, int] = {}
        self.running: ModelChoice | None = None
        """The last choice that loaded."""
        self.loading: tuple[ModelChoice, Future[Loaded]] | None = None
        self.failure, self.failures = "", 0
        self._pause, self._not_before = 0.5, 0.0

    @property
    def segmenter(self) -> Segmenter | None:
        return loaded.segmenter if (loaded := self.loaded) else None

    def poll(self, wanted: ModelChoice, sizes: list[Size], demand: Demand | None) -> None:
        """Moves towards running `wanted`. Raises if that is new, and cannot be loaded."""
        if self.loading and self.loading[1].done():
            (choice, future), self.loading = self.loading, None
            if choice == wanted:
                self._adopt(choice, future)
        loaded = self.loaded if wanted == self.running else None
        if loaded:
            due = not loaded.settled and demand is not None
        else:
            due = wanted != self.running or time.monotonic() >= self._not_before
        if due and not self.loading:
            self.loading = wanted, Future()
            arguments = *self.loading, loaded and loaded.segmenter, sizes, demand
            Thread(target=self._load, args=arguments, daemon=True).start()

    def report(self, segmenter: Segmenter, error: BaseException | None) -> None:
        """Hears from the worker how a frame went. A failed segmenter is never used again."""
        if segmenter is not self.segmenter:
            return
        if error:
            self._fail(error)
            self.loaded = None
        else:
            self.failure, self._pause = "", 0.5

    def _adopt(self, choice: ModelChoice, future: Future[Loaded]) -> None:
        if not (error := future.exception()):
            self.loaded, self.running = future.result(), choice
            # The worker lets go of the last model once its frame is done.
            Timer(RELEASE_DELAY, release_memory).start()
            segmenter, settled = future.result()
            state = f"ready with {segmenter.tokens} tokens" if settled else "waiting for frames"
            log.info("%s is %s on %s", choice.model, state, segmenter.backend)
        elif choice == self.running:
            self.loaded = None
            self._fail(error)
        else:
            raise SpinoError(describe_error(error)) from error

    def _fail(self, error: BaseException) -> None:
        self.failure, self.failures = describe_error(error), self.failures + 1
        self._not_before = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, MAX_PAUSE)
        log.error("The backend failed, and will be loaded again: %s", self.failure)

    def _load(
        self,
        choice: ModelChoice,
        future: Future[Loaded],
        segmenter: Segmenter | None,
        sizes: list[Size],
        demand: Demand | None,
    ) -> None:
        """Compiles for the cameras' sizes, so that a swap has no gap."""
        try:
            fixed = choice.tokens if isinstance(choice.tokens, int) else None
            if not segmenter:
                log.info("Loading the model %s", choice.model)
                shapes, model = max(KEPT_SHAPES, self._cameras + 1), Model.open(choice.model)
                segmenter = Segmenter(model, choice.backend, choice.precision, fixed, shapes)
            settled = fixed is not None or self._settle(segmenter, choice, demand)
            for size in sizes if settled else []:
                segmenter.prepare(size)
            future.set_result(Loaded(segmenter, settled))
        except Exception as error:
            future.set_exception(error)

    def _settle(self, segmenter: Segmenter, choice: ModelChoice, demand: Demand | None) -> bool:
        """A model that costs what an earlier one did gets its budget, as after a reload."""
        card = segmenter.model.card
        cost = card.tokens, card.architecture, choice.backend, choice.precision
        if cost not in self._budgets and demand is not None:
            self._budgets[cost] = settle_tokens(segmenter, demand, self.turn)
        segmenter.tokens = self._budgets.get(cost, card.tokens)
        return cost in self._budgets
