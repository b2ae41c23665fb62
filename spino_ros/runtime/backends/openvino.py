"""OpenVINO, the fastest on x86 CPUs."""

from functools import partial
from typing import Any

import numpy as np

from spino_ros.core.resize import Size, resize_image
from spino_ros.core.synthetic_frame import synthetic_frame
from spino_ros.runtime.backends import INPUT, SUMMARIES, Runner, outputs_of
from spino_ros.runtime.backends.engines import EngineKey, cached_engine
from spino_ros.runtime.backends.int8 import SAMPLE_SIZE, quantized
from spino_ros.runtime.cache import cache_folder, code_digest
from spino_ros.runtime.model import Model
from spino_ros.system.files import digest
from spino_ros.system.hardware import precisions
from spino_ros.system.process import import_openvino

ov = import_openvino()
CODE = "runtime/backends/openvino.py", "runtime/backends/int8.py", "core/synthetic_frame.py"


def start(device: str) -> str:
    return "cpu"


class Backend:
    def __init__(self, model: Model, device: str) -> None:
        self.model, self.device, self._core = model, device, ov.Core()
        can = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precisions = (*precisions("cpu"), "int8")
        self._processor = f"{self._core.get_property('CPU', 'FULL_DEVICE_NAME')} {can}"

    def compile(self, size: Size, precision: str) -> Runner:
        taught = digest(self.model.summaries) if self.model.card.taught else ""
        graph, runtime = self.model.graph("fp32"), f"{ov.__version__} {code_digest(*CODE)} {taught}"
        name = EngineKey(self._processor, runtime, graph, precision, size).file_name
        build, load = partial(self._build, size, precision), partial(self._load, precision)
        return cached_engine(name, [cache_folder()], build, load)

    def _build(self, size: Size, precision: str) -> bytes:
        graph = self._read()
        if precision == "int8":
            graph = quantized(graph, resize_image(synthetic_frame(), SAMPLE_SIZE)[None])
        elif precision == "bf16":
            _halve_weights(graph)
        graph.reshape([1, *size, 3])
        compiled = self._core.compile_model(graph, "CPU", _settings(precision))
        return compiled.export_model().getvalue()

    def _read(self) -> Any:
        """With the taught classes as a constant, and without the decoder if there are none."""
        graph = self._core.read_model(self.model.graph("fp32"))
        summaries = graph.input(SUMMARIES)
        summaries.replace(ov.opset13.constant(self.model.padded(summaries.shape)).output(0))
        results = [graph.output(name).get_node() for name in outputs_of(self.model)]
        return ov.Model(results, [graph.input(INPUT).get_node()])

    def _load(self, precision: str, plan: bytes) -> Runner | None:
        try:
            request = self._core.import_model(
                plan, "CPU", _settings(precision)
            ).create_infer_request()
        except RuntimeError:
            return None

        def run(pixels: np.ndarray) -> dict[str, np.ndarray]:
            found = request.infer(pixels, share_inputs=True, share_outputs=True)
            return dict(zip(outputs_of(self.model), found.values(), strict=True))

        return run


def _settings(precision: str) -> dict[str, object]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        "ENABLE_CPU_PINNING": False,  # pinned threads would fight the node's own for their cores
    }


def _halve_weights(graph: Any) -> None:
    """Rounds the kernels to bf16, ties to even. OpenVINO would keep float32 ones too: 170 MB."""
    for node in graph.get_ops():
        if node.get_type_name() in ("MatMul", "Convolution"):
            kernel = node.input_value(1).get_node()
            if kernel.get_type_name() == "Constant":
                bits = kernel.get_data().view(np.uint32)
                rounded = ov.Tensor(ov.Type.bf16, bits.shape)
                rounded.data.view(np.uint16)[...] = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
                widened = ov.opset13.convert(ov.op.Constant(rounded), "f32")
                widened.get_rt_info()["decompression_0"] = ""  # or it is folded back
                node.input(1).replace_source_output(widened.output(0))
