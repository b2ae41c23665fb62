"""The one way from pixels to a `Panoptic`: the node, `segment` and `evaluate` all take it."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from spino_ros.core.ego import NO_MASK, hide
from spino_ros.core.errors import SpinoError, describe, first_line
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.process import release_memory
from spino_ros.core.resize import Size, resize_image, same_shape
from spino_ros.core.taught import with_taught
from spino_ros.runtime.backends import Backend, Runner, candidates, open_backend
from spino_ros.runtime.model import Model
from spino_ros.runtime.probe import Probe

T = TypeVar("T")
log = logging.getLogger(__name__)

KEPT_SHAPES = 8
ON_REQUEST = "int8"  # never automatic, since it moves over 1% of the pixels


class Segmenter:
    """A model on a backend. Call it from one thread at a time."""

    def __init__(
        self,
        model: Model,
        backend: str = "auto",
        precision: str = "auto",
        tokens: int | None = None,
    ) -> None:
        self.model, self.precision, self.tokens = model, precision, model.card.budget(tokens)
        self._wanted_precision = precision
        self._candidates = candidates(backend, model)
        self._ego = model.ego()
        self._faults: list[str] = []
        self._backend: Backend | None = None
        self._probe: Probe | None = None
        self._runners: dict[Size, Runner] = {}
        self.device = self._on_first_that_works(lambda opened: opened.device)

    @staticmethod
    def load(
        model: str | Path = "street",
        backend: str = "auto",
        precision: str = "auto",
        tokens: int | None = None,
    ) -> "Segmenter":
        """`model` is a folder or a bundled name. A backend asked for by name never falls back.

        More `tokens` than the model's own are slower and more accurate, and fewer the reverse.
        """
        return Segmenter(Model.open(model), backend, precision, tokens)

    @property
    def labels(self) -> LabelSpace:
        return self.model.card.classes

    @property
    def backend(self) -> str:
        return self._candidates[0].partition(":")[0]

    def __call__(self, rgb: np.ndarray, mask: np.ndarray | None = None) -> Panoptic:
        """Segments a (height, width, 3) uint8 RGB picture of any size.

        `mask` is uint8, and not 0 on the robot's own body. It replaces the model's mask, which
        holds for frames of the shape that it was labelled in.
        """
        pixels, size = self.shrink(rgb), (rgb.shape[0], rgb.shape[1])
        return self.read(self.prepare(size)(pixels), size, mask)

    def shrink(self, rgb: np.ndarray) -> np.ndarray:
        """The network's input."""
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise SpinoError(
                f"Got {rgb.dtype} of shape {rgb.shape}: give (height, width, 3) uint8."
            )
        size = self.model.card.input_size((rgb.shape[0], rgb.shape[1]), self.tokens)
        return np.ascontiguousarray(resize_image(rgb, size))[None]

    def read(
        self, outputs: dict[str, np.ndarray], size: Size, mask: np.ndarray | None = None
    ) -> Panoptic:
        """The network's outputs for a frame of `size`."""
        label, instance, confidence = with_taught(outputs, self.model.card)
        certainty, embedding = confidence.astype(np.uint8), outputs["embedding"].copy()
        panoptic = Panoptic.from_maps(label, instance, certainty, size, embedding)
        if mask is None:
            mask = self._ego if same_shape(self._ego.shape, size) else NO_MASK
        return panoptic if mask is NO_MASK else hide(panoptic, mask, self.labels)

    def prepare(self, frame: Size) -> Runner:
        """Readies the backend for frames of this size, as the first such frame would."""
        size = self.model.card.input_size(frame, self.tokens)
        runner = self._runners.pop(size, None)
        runner = runner or self._on_first_that_works(lambda opened: self._compile(opened, size))
        self._runners = dict([*self._runners.items(), (size, runner)][-KEPT_SHAPES:])
        return runner

    def _inspect(self, backend: Backend) -> None:
        """Checks the precision, and the files that the backend will read."""
        if self._wanted_precision not in ("auto", *backend.precisions):
            raise SpinoError(
                f"{self.backend} has no precision {self._wanted_precision!r} here: "
                f"use one of auto, {', '.join(backend.precisions)}."
            )
        self._probe = Probe(backend.model) if backend.model.probe.is_file() else None
        if self._probe and self.backend != "torch":
            self._probe.check_graphs()

    def _compile(self, backend: Backend, size: Size) -> Runner:
        """The fastest precision that answers the model's probe rightly."""
        wanted = self._wanted_precision
        precisions = [
            p for p in backend.precisions if p == wanted or (wanted == "auto" and p != ON_REQUEST)
        ]
        for precision in precisions:
            name = f"{self.backend} on {backend.device} in {precision}"
            log.info("Preparing %s for an input of %dx%d", name, size[1], size[0])
            try:
                runner = backend.compile(size, precision)
            except Exception as error:  # each runtime raises types of its own
                if precision == precisions[-1]:
                    raise
                log.warning("%s cannot be prepared: %s", name, describe(error))
                continue
            release_memory()  # compiling takes twice what running does
            if not (fault := self._probe and self._probe.fault(runner, size)):
                self.device, self.precision = backend.device, precision
                return runner
            log.warning("%s answers the model's probe wrongly: %s", name, fault)
        raise SpinoError(f"{name} computes wrong results ({fault}): use another backend.")

    def _on_first_that_works(self, action: Callable[[Backend], T]) -> T:
        while True:
            name = self._candidates[0]
            try:
                if not self._backend:
                    self._backend = open_backend(name, self.model)
                    self._inspect(self._backend)
                return action(self._backend)
            except Exception as error:  # each runtime raises types of its own
                fault = (
                    str(error)
                    if isinstance(error, SpinoError)
                    else (
                        f"{name} cannot run {self.model.folder} ({first_line(error)}): "
                        "export the model again, or use another backend."
                    )
                )
                if len(self._candidates) == 1:
                    raise SpinoError(" ".join(dict.fromkeys([*self._faults, fault]))) from error
                log.info("Passing over %s: %s", name, fault)
                self._faults.append(fault)
                self._candidates, self._backend, self._runners = self._candidates[1:], None, {}
