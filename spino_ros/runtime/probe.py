"""A drawn scene and a model's FP32 answers to it, against which a backend is checked before use.

TensorRT has built vision transformers that run and are wrong, and half precision can overflow.
"""

import numpy as np

from spino_ros.core.errors import DamagedModel, first_line
from spino_ros.core.resize import Size, resize_image, token_grids
from spino_ros.core.synthetic_frame import synthetic_frame
from spino_ros.runtime.backends import Runner
from spino_ros.runtime.migration import format_1_digest, graph_digest
from spino_ros.runtime.model import GRAPHS, NPZ_FAULTS, Model
from spino_ros.system.files import atomic, checksum

LIMITS, INT8_LIMITS = (0.95, 0.995, 8.0), (0.88, 0.99, 12.0)
"""The least share of classes alike, the least cosine, and the most error in the confidence."""
ROUGH_COSINE = 0.6


def write_probe(model: Model, reference: Runner) -> None:
    """Stores an answer for every input size, since an engine is built for one size alone."""
    card = model.card
    scene, cell = synthetic_frame(), card.architecture.cell
    arrays = {"scene": scene, "card": np.array(graph_digest(card))}
    graphs = (graph for name in GRAPHS.values() for graph in model.folder.glob(name))
    arrays |= {graph.name: np.array(checksum(graph)) for graph in graphs}
    for rows, columns in token_grids(card.tokens):
        size = rows * cell, columns * cell
        outputs = _summary(reference(resize_image(scene, size)[None]))
        arrays |= {_key(size, name): values for name, values in outputs.items()}
    with atomic(model.probe) as draft:
        np.savez_compressed(draft, **arrays)  # type: ignore[arg-type]


class Probe:
    def __init__(self, model: Model) -> None:
        self._folder, self._card = model.folder, model.card
        remedy = f"run `spino export {model.folder}`"
        try:
            with np.load(model.probe) as stored:
                self._arrays = dict(stored)
        except NPZ_FAULTS as error:
            raise DamagedModel(
                f"{model.probe} is damaged ({first_line(error)}): {remedy}."
            ) from error
        if str(self._arrays.get("card")) not in (
            graph_digest(model.card),
            format_1_digest(model.card),
        ):
            raise DamagedModel(
                f"The card of {model.folder} has changed since its export: {remedy}."
            )

    def check_graphs(self) -> None:
        """Finds a damaged graph at once, where a backend would only with the first frame."""
        for name in GRAPHS.values():
            graph = self._folder / name
            if graph.is_file() and checksum(graph) != self._arrays.get(name):
                raise DamagedModel(f"{graph} is damaged: copy or export the model again.")

    def fault(self, runner: Runner, precision: str, size: Size) -> str | None:
        """How the runner's answer differs from the stored one, if by more than rounding."""
        found = _summary(runner(resize_image(self._arrays["scene"], size)[None]))
        if _key(size, "label") not in self._arrays:
            return self._gross_fault(found, size)
        stored = {name: self._arrays[_key(size, name)] for name in found}
        alike = (found["label"] == stored["label"]).mean()
        cosine = found["embedding"] @ stored["embedding"]
        error = np.abs(found["confidence"].astype(float) - stored["confidence"]).mean()
        least_alike, least_cosine, most_error = INT8_LIMITS if precision == "int8" else LIMITS
        if alike >= least_alike and cosine >= least_cosine and error <= most_error:
            return None
        return f"{alike:.1%} of classes alike, cosine {cosine:.3f}, confidence off by {error:.1f}"

    def _gross_fault(self, found: dict[str, np.ndarray], size: Size) -> str | None:
        """At another token budget, only the embedding is still like the stored one."""
        nearest = self._card.input_size(size)
        cosine = found["embedding"] @ self._arrays[_key(nearest, "embedding")]
        most = found["confidence"].max()
        sound = cosine >= ROUGH_COSINE and most
        return None if sound else f"cosine {cosine:.3f}, confidence up to {most}"


def _summary(outputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Instance ids are left out: they follow the centres' ranks, which rounding may swap."""
    maps = {name: outputs[name][::2, ::2].copy() for name in ("label", "confidence")}
    return maps | {"embedding": outputs["embedding"].copy()}


def _key(size: Size, name: str) -> str:
    return f"{size[0]}x{size[1]}_{name}"
