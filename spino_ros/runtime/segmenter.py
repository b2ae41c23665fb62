"""The one way from pixels to a `Panoptic`: the node, `segment` and `evaluate` all take it."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size, resize_image
from spino_ros.core.roi import WHOLE, Roi, placed, roi_size, roi_window
from spino_ros.core.static_mask import NO_MASK, apply_static_mask, mask_fault
from spino_ros.runtime.backends import Runner
from spino_ros.runtime.model import Model
from spino_ros.runtime.postprocessing.blindness import is_blind
from spino_ros.runtime.postprocessing.splitting import split_instances
from spino_ros.runtime.postprocessing.taught import merge_taught
from spino_ros.runtime.session import Session

log = logging.getLogger(__name__)

KEPT_SHAPES = 3
BLIND = (
    "The camera is blind: its frames are blank or mere noise, so all is void. "
    "Check the lens, the light and the exposure."
)


class Segmenter:
    """A model on a backend. Call it from one thread at a time."""

    def __init__(
        self,
        model: Model,
        backend: str = "auto",
        precision: str = "auto",
        tokens: int | None = None,
        shapes: int = KEPT_SHAPES,
    ) -> None:
        self.model, self.tokens, self.ego = model, model.card.budget(tokens), model.ego()
        self.seen = model.seen()
        self.session = Session(model, backend, precision, shapes)
        self._said: set[str] = set()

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
        return self.session.backend

    @property
    def device(self) -> str:
        return self.session.device

    @property
    def precision(self) -> str:
        return self.session.precision

    def __call__(
        self, rgb: np.ndarray, mask: np.ndarray | None = None, roi: Roi = WHOLE
    ) -> Panoptic:
        """Segments a (height, width, 3) uint8 RGB picture of any size, and logs each fault once.

        `mask` is uint8, and not 0 on the robot's own body. It replaces the model's mask, which
        holds for frames of the shape that it was labelled in. `roi` is the left, top, right and
        bottom, from 0 to 1, of the part that gets all the tokens. The rest is void.
        """
        found = self.segment(rgb, mask, roi)
        for fault in set(found.faults) - self._said:
            self._said.add(fault)
            log.warning("%s", fault)
        return found

    def segment(
        self, rgb: np.ndarray, mask: np.ndarray | None = None, roi: Roi = WHOLE
    ) -> Panoptic:
        """As a call, for a caller that reports the result's `faults` itself."""
        pixels = self.shrink(rgb, roi)
        runner = self.prepare(roi_size((rgb.shape[0], rgb.shape[1]), roi))
        return self.read(runner(pixels), rgb, mask, roi)

    def shrink(self, rgb: np.ndarray, roi: Roi = WHOLE) -> np.ndarray:
        """The network's input."""
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise SpinoError(
                f"Got {rgb.dtype} of shape {rgb.shape}: give (height, width, 3) uint8."
            )
        rgb = rgb[roi_window((rgb.shape[0], rgb.shape[1]), roi)]
        size = self.input_size((rgb.shape[0], rgb.shape[1]))
        return np.ascontiguousarray(resize_image(rgb, size))[None]

    def input_size(self, frame: Size) -> Size:
        return self.model.card.input_size(frame, self.tokens)

    def prepare(self, frame: Size) -> Runner:
        """Readies the backend for frames of this size, as the first such frame would."""
        return self.session.runner(self.input_size(frame))

    def read(
        self,
        outputs: dict[str, np.ndarray],
        rgb: np.ndarray,
        mask: np.ndarray | None = None,
        roi: Roi = WHOLE,
    ) -> Panoptic:
        """The network's outputs for the frame `rgb`."""
        card, size = self.model.card, (rgb.shape[0], rgb.shape[1])
        label, instance, embedding = outputs["label"], outputs["instance"], outputs["embedding"]
        if is_blind(rgb):
            ids, confidence_map = np.zeros(label.shape, np.int32), np.zeros(label.shape, np.uint8)
            return Panoptic(ids, (), size, confidence_map, embedding.copy(), (BLIND,))
        if card.kind == "student":
            label, instance = split_instances(label, instance, outputs["confidence"], card)
        label, instance, confidence = merge_taught(label, instance, outputs, card)
        confidence_map = confidence.astype(np.uint8)
        found = Panoptic.from_maps(label, instance, confidence_map, size, embedding.copy())
        return self._masked(placed(found, roi), mask)

    def _masked(self, found: Panoptic, given: np.ndarray | None) -> Panoptic:
        mask = self.ego if given is None else given
        if fault := mask_fault(mask, found.size):
            outcome = "left out" if given is None else "stretched"
            found = replace(found, faults=(f"{fault}, so it is {outcome}: give one that fits.",))
        left_out = mask is NO_MASK or (fault and given is None)
        return found if left_out else apply_static_mask(found, mask, self.labels)
