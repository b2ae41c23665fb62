"""A model on the fastest backend and precision that answer rightly, compiled for each shape."""

import logging
import time
from collections.abc import Callable, Sequence
from threading import Lock
from typing import TypeVar

from spino_ros.core.errors import DamagedModel, SpinoError, describe_error
from spino_ros.core.resize import Size
from spino_ros.runtime.backends import Backend, Runner, candidates, open_backend
from spino_ros.runtime.model import Model
from spino_ros.runtime.probe import Probe
from spino_ros.system.process import release_memory

T = TypeVar("T")
log = logging.getLogger(__name__)

RETRY_SECONDS = 60  # until a shape that did not compile is tried again


class ShapeError(SpinoError):
    """Frames of one shape cannot be segmented. Those of the known shapes still can."""


def first_sound_precision(
    precisions: Sequence[str],
    compile_in: Callable[[str], Runner],
    check: Callable[[Runner, str], str | None],
    warn: Callable[[str], None],
) -> tuple[str, Runner]:
    """The first that compiles, and in which `check` finds no fault."""
    precision, *slower = precisions
    try:
        if fault := check(runner := compile_in(precision), precision):
            raise SpinoError(
                f"The backend computes wrong results in {precision} ({fault}): use another."
            )
        return precision, runner
    except Exception as error:  # each runtime raises types of its own
        if not slower:
            raise
        fault = describe_error(error)
    found = first_sound_precision(slower, compile_in, check, warn)
    warn(f"Passing over {precision} for a slower precision: {fault}")
    return found


class Session:
    def __init__(self, model: Model, backend: str, precision: str, shapes: int) -> None:
        """It keeps the `shapes` that were used last, since each holds a copy of the weights."""
        self.precision = precision
        self.fallbacks: list[str] = []
        """Why it is slower than it could be on this machine."""
        self._model, self._wanted, self._shapes = model, precision, shapes
        self._candidates = candidates(backend, model)
        self._backend: Backend | None = None
        self._probe: Probe | None = None
        self._runners: dict[Size, Runner] = {}
        self._runners_lock = Lock()
        self._refused: dict[Size, tuple[float, str]] = {}
        self.device = self._on_first_that_works(lambda opened: opened.device)

    @property
    def backend(self) -> str:
        return self._candidates[0].partition(":")[0]

    def runner(self, size: Size) -> Runner:
        """For a network input of `size`. A backend that has run one shape is never given up.

        One thread may compile a new shape while another runs the known ones.
        """
        with self._runners_lock:
            if size in self._runners:
                self._runners[size] = runner = self._runners.pop(size)
                return runner
            backend = self._backend if self._runners else None
        if backend:
            runner = self._further_shape(backend, size)
        else:
            runner = self._on_first_that_works(lambda opened: self._compile(opened, size))
        with self._runners_lock:
            self._runners[size] = runner
            newest = [*self._runners][-self._shapes :]
        self.keep_only(newest)
        return runner

    def is_compiled(self, size: Size) -> bool:
        with self._runners_lock:
            return size in self._runners

    def is_stored(self, size: Size) -> bool:
        """Whether `spino export` has left an engine for this input in the model's folder."""
        stored = getattr(self._backend, "stored", None)
        return bool(stored and stored(size))

    def keep_only(self, sizes: Sequence[Size]) -> None:
        with self._runners_lock:
            before = len(self._runners)
            self._runners = {s: r for s, r in self._runners.items() if s in sizes}
        if len(self._runners) < before:
            release_memory()

    def _further_shape(self, backend: Backend, size: Size) -> Runner:
        if time.monotonic() >= self._refused.get(size, (0, ""))[0]:
            try:
                return self._compile(backend, size)
            except Exception as error:  # each runtime raises types of its own
                self._refused[size] = time.monotonic() + RETRY_SECONDS, self._explain(error)
        raise ShapeError(f"Frames of a new shape cannot be segmented. {self._refused[size][1]}")

    def _compile(self, backend: Backend, size: Size) -> Runner:
        def compile_in(precision: str) -> Runner:
            where = f"{self.backend} on {backend.device} in {precision}"
            log.info("Preparing %s for an input of %dx%d", where, size[1], size[0])
            runner = backend.compile(size, precision)
            release_memory()  # compiling takes twice what running does
            return runner

        def check(runner: Runner, precision: str) -> str | None:
            return self._probe.fault(runner, precision, size) if self._probe else None

        choices = self._precisions(backend, size)
        self.precision, runner = first_sound_precision(choices, compile_in, check, self._warn)
        self.device = backend.device
        return runner

    def _precisions(self, backend: Backend, size: Size) -> list[str]:
        if self._wanted != "auto":
            return [self._wanted]
        if hasattr(backend, "stored") and backend.stored(size) == ["fp32"]:
            self._warn("Passing over fp16, since `spino export` found only fp32 sound on this GPU.")
            return ["fp32"]
        return [*backend.precisions]

    def _open(self, name: str) -> Backend:
        """Checks the precision too, and the files that the backend will read."""
        backend = open_backend(name, self._model)
        if self._wanted not in ("auto", *backend.precisions):
            if (self.backend, self._wanted) == ("openvino", "int8"):
                raise SpinoError(
                    f"{self._model.folder} has no INT8 graph: leave the precision at auto, or run "
                    f"`spino export {self._model.folder} --calibrate FRAMES`."
                )
            raise SpinoError(
                f"{self.backend} has no precision {self._wanted!r} here: "
                f"use one of auto, {', '.join(backend.precisions)}."
            )
        self._probe = Probe(backend.model) if backend.model.probe.is_file() else None
        if self._probe and self.backend != "torch":
            self._probe.check_graphs()
        return backend

    def _on_first_that_works(self, action: Callable[[Backend], T]) -> T:
        faults = []
        while True:
            name = self._candidates[0]
            try:
                self._backend = self._backend or self._open(name)
                return action(self._backend)
            except DamagedModel:
                raise
            except Exception as error:  # each runtime raises types of its own
                faults.append(self._explain(error))
                if len(self._candidates) == 1:
                    raise SpinoError(" ".join(dict.fromkeys(faults))) from error
                self._warn(f"Passing over {name} for a slower backend: {faults[-1]}")
                self._candidates, self._backend = self._candidates[1:], None

    def _explain(self, error: Exception) -> str:
        if isinstance(error, SpinoError):
            return str(error)
        return (
            f"{self._candidates[0]} cannot run {self._model.folder} ({describe_error(error)}): "
            "export the model again, or use another backend."
        )

    def _warn(self, text: str) -> None:
        if text not in self.fallbacks:
            self.fallbacks.append(text)
            log.warning("%s", text)
