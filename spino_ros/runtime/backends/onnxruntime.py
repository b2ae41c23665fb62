"""ONNX Runtime, on CUDA or the CPU."""

import os
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the library loads

import numpy as np
import onnxruntime as ort
from onnxruntime.datasets import get_example

from spino_ros.core.errors import SpinoError
from spino_ros.core.hardware import devices, precisions
from spino_ros.core.resize import Size
from spino_ros.runtime.backends import INPUT, SUMMARIES, Runner, outputs_of
from spino_ros.runtime.model import GRAPHS, Model

PROVIDERS = {"cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}


class Backend:
    def __init__(self, model: Model, device: str) -> None:
        built_for_cuda = PROVIDERS["cuda"] in ort.get_available_providers()
        self.model, self.device = model, device or (devices()[0] if built_for_cuda else "cpu")
        self.precisions = tuple(name for name in precisions(self.device) if name in GRAPHS)
        if self.device == "cuda":
            if not built_for_cuda:
                raise SpinoError("This onnxruntime has no CUDA: replace it with onnxruntime-gpu.")
            if hasattr(ort, "preload_dlls"):
                ort.preload_dlls()  # CUDA and cuDNN from pip, which it does not find by itself
            self._session(get_example("sigmoid.onnx"))

    def _session(self, graph: Path | str) -> Any:
        options, provider = ort.SessionOptions(), PROVIDERS[self.device]
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = ort.InferenceSession(graph, options, [provider])
        # It takes the CPU without a word when CUDA fails to start, or fails later.
        session.disable_fallback()
        if session.get_providers()[0] != provider:
            raise SpinoError("onnxruntime could not start CUDA: check the driver, CUDA and cuDNN.")
        return session

    def compile(self, size: Size, precision: str) -> Runner:
        session = self._session(self.model.graph(precision))
        summaries, names = self.model.padded(session.get_inputs()[1].shape), outputs_of(self.model)
        resident = ort.OrtValue.ortvalue_from_numpy(summaries, self.device)

        def run(pixels: np.ndarray) -> dict[str, np.ndarray]:
            found = session.run(names, {INPUT: pixels, SUMMARIES: resident})
            return dict(zip(names, found, strict=True))

        return run
