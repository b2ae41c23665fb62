"""The runtimes that can run a model. Each is imported only when it is chosen."""

import platform
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Protocol

import numpy as np

from spino_ros.core.card import ModelCard
from spino_ros.core.errors import SpinoError, first_line
from spino_ros.core.resize import Size
from spino_ros.runtime.first_use import ensure_exported
from spino_ros.runtime.model import Model
from spino_ros.system.hardware import devices

INPUT, OUTPUTS = "pixels", ("label", "instance", "confidence", "embedding")
SUMMARIES, TAUGHT_OUTPUTS = "summaries", ("taught", "taught_confidence", "taught_mask")

Runner = Callable[[np.ndarray], dict[str, np.ndarray]]
"""From (1, h, w, 3) uint8 pixels to the outputs by name. The next call may overwrite them."""

ON_CUDA = "tensorrt:cuda", "onnxruntime:cuda", "torch:cuda"
FASTEST_FIRST = *ON_CUDA, "openvino:cpu", "onnxruntime:cpu", "torch:cpu"
NAMES = ("auto", "tensorrt", "onnxruntime", "openvino", "torch", *FASTEST_FIRST)


class Backend(Protocol):
    model: Model
    device: str
    precisions: tuple[str, ...]
    """The best first."""

    def compile(self, size: Size, precision: str) -> Runner: ...


def graph_outputs(card: ModelCard) -> tuple[str, ...]:
    """Only a mask head gives the last."""
    return OUTPUTS + TAUGHT_OUTPUTS[: None if card.architecture.has_mask_head else -1]


def outputs_of(model: Model) -> tuple[str, ...]:
    """Those that are read."""
    return graph_outputs(model.card) if model.card.taught else OUTPUTS


def candidates(name: str, model: Model) -> list[str]:
    """What to try for `name`, in order. Only `auto` gives more than one."""
    if name not in NAMES:
        raise SpinoError(f"There is no backend {name!r}: use one of {', '.join(NAMES)}.")
    generator = model.card.kind == "generator"
    if generator and name != "auto" and not name.startswith("torch"):
        raise SpinoError(f"{model.folder} is a generator, which only torch runs: use that backend.")
    if name != "auto":
        return [name]
    usable = [n for n in FASTEST_FIRST if n.partition(":")[2] in devices()]
    usable = [n for n in usable if n != "openvino:cpu" or platform.machine() == "x86_64"]
    return [n for n in usable if n.startswith("torch") or not generator]


def start_runtime(name: str) -> tuple[ModuleType, str]:
    """Imports a runtime and starts its device, so that a driver that is too old shows here.

    `name` may end in `:cuda` or `:cpu`. Without, the runtime takes its best device.
    """
    runtime, _, device = name.partition(":")
    try:
        module = import_module(f"{__name__}.{runtime}")
    except ImportError as error:
        gpu = runtime == "tensorrt" or device == "cuda"
        extra = "export" if runtime == "torch" else "gpu" if gpu else "cpu"
        raise SpinoError(
            f"{runtime} cannot be imported ({first_line(error)}): "
            f"install spino_ros's `{extra}` extra."
        ) from error
    return module, module.start(device)


def open_backend(name: str, model: Model) -> Backend:
    module, device = start_runtime(name)
    return module.Backend(model if name.startswith("torch") else ensure_exported(model), device)
