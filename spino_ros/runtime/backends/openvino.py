"""OpenVINO, the fastest on x86 CPUs."""

import sys

# Importing openvino reports to Intel, unless its telemetry package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import numpy as np
import openvino as ov

from spino_ros.core.resize import Size
from spino_ros.runtime.backends import INPUT, OUTPUTS, Runner
from spino_ros.runtime.model import Model

TYPES = {"bf16": "bf16", "fp32": "f32"}


class Backend:
    def __init__(self, model: Model, device: str) -> None:
        self.model, self.device, self._core = model, "cpu", ov.Core()
        has_bf16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precisions: tuple[str, ...] = ("bf16", "fp32") if has_bf16 else ("fp32",)

    def compile(self, size: Size, precision: str) -> Runner:
        graph = self._core.read_model(self.model.graph("fp32"))
        graph.reshape({INPUT: [1, *size, 3]})
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": TYPES[precision]}
        request = self._core.compile_model(graph, "CPU", settings).create_infer_request()

        def run(pixels: np.ndarray) -> dict[str, np.ndarray]:
            found = request.infer({INPUT: pixels}, share_outputs=True)
            return {name: found[name] for name in OUTPUTS}

        return run
