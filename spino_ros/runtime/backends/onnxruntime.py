"""ONNX Runtime, on CUDA or the CPU."""

import os
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the library loads

import numpy as np
import onnxruntime as ort
from onnxruntime.datasets import get_example

from spino_ros.core.errors import SpinoError
from spino_ros.core.resize import Size
from spino_ros.runtime.backends import INPUT, SUMMARIES, Runner, outputs_of
from spino_ros.runtime.model import GRAPHS, Model
from spino_ros.system.hardware import devices, precisions

PROVIDERS = {"cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}


def start(device: str) -> str:
    built_for_cuda = PROVIDERS["cuda"] in ort.get_available_providers()
    if (device := device or (devices()[0] if built_for_cuda else "cpu")) == "cuda":
        if not built_for_cuda:
            raise SpinoError("This onnxruntime has no CUDA: replace it with onnxruntime-gpu.")
        if hasattr(ort, "preload_dlls"):
            ort.preload_dlls()  # CUDA and cuDNN from pip, which it does not find by itself
        _session(get_example("sigmoid.onnx"), device)
    return device


def _session(graph: Path | str, device: str) -> Any:
    options = ort.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(graph, options, [PROVIDERS[device]])
    # It takes the CPU without a word when CUDA fails to start, or fails later.
    session.disable_fallback()
    if session.get_providers()[0] != PROVIDERS[device]:
        raise SpinoError("onnxruntime could not start CUDA: check the driver, CUDA and cuDNN.")
    return session


class Backend:
    def __init__(self, model: Model, device: str) -> None:
        self.model, self.device = model, device
        self.precisions = tuple(name for name in precisions(device) if name in GRAPHS)

    def compile(self, size: Size, precision: str) -> Runner:
        session = _session(self.model.graph(precision), self.device)
        summaries, names = self.model.padded(session.get_inputs()[1].shape), outputs_of(self.model)
        resident = ort.OrtValue.ortvalue_from_numpy(summaries, self.device)

        def run(pixels: np.ndarray) -> dict[str, np.ndarray]:
            found = session.run(names, {INPUT: pixels, SUMMARIES: resident})
            return dict(zip(names, found, strict=True))

        return run
