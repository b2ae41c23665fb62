"""OpenVINO, the fastest on x86 CPUs."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spino_ros.core.resize import Size
from spino_ros.runtime.backends import INPUT, SUMMARIES, Runner, outputs_of
from spino_ros.runtime.backends.engines import EngineKey, cached_engine
from spino_ros.runtime.cache import cache_folder, code_digest
from spino_ros.runtime.model import GRAPHS, Model
from spino_ros.system.files import digest
from spino_ros.system.hardware import has_vnni, precisions
from spino_ros.system.openvino import import_openvino, openvino_core, settings

ov = import_openvino()
CODE = "runtime/backends/openvino.py"


def start(device: str) -> str:
    return "cpu"


class Backend:
    def __init__(self, model: Model, device: str) -> None:
        self.model, self.device, self._core = model, device, openvino_core()
        calibrated = (model.folder / GRAPHS["int8"]).is_file()
        self.precisions = ("int8",) * calibrated + precisions("cpu")
        self._processor = processor(self._core)

    def compile(self, size: Size, precision: str) -> Runner:
        taught = digest(self.model.summaries) if self.model.card.taught else ""
        runtime = digest(ov.__version__, code_digest(CODE), taught, settings(precision), has_vnni())
        name = EngineKey(self._processor, runtime, self._file(precision), precision, size).file_name
        build, load = partial(self._build, size, precision), partial(self._load, precision)
        return cached_engine(name, [cache_folder()], build, load)

    def _file(self, precision: str) -> Path:
        return self.model.graph("fp32" if precision == "bf16" else precision)

    def _build(self, size: Size, precision: str) -> bytes:
        graph = self._read(precision)
        if precision == "int8" and not has_vnni():
            _linear_as_convolutions(graph)
        elif precision == "bf16":
            _halve_weights(graph)
        graph.reshape([1, *size, 3])
        compiled = self._core.compile_model(graph, "CPU", settings(precision))
        return compiled.export_model().getvalue()

    def _read(self, precision: str) -> Any:
        """With the taught classes as a constant, and without the decoder if there are none."""
        graph = self._core.read_model(self._file(precision))
        summaries = graph.input(SUMMARIES)
        summaries.replace(ov.opset13.constant(self.model.padded(summaries.shape)).output(0))
        results = [graph.output(name).get_node() for name in outputs_of(self.model)]
        return ov.Model(results, [graph.input(INPUT).get_node()])

    def _load(self, precision: str, plan: bytes) -> Runner | None:
        try:
            request = self._core.import_model(
                plan, "CPU", settings(precision)
            ).create_infer_request()
        except RuntimeError:
            return None

        def run(pixels: np.ndarray) -> dict[str, np.ndarray]:
            found = request.infer(pixels, share_inputs=True, share_outputs=True)
            return dict(zip(outputs_of(self.model), found.values(), strict=True))

        return run


def processor(core: Any) -> str:
    """Its name and capabilities."""
    keys = "FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"
    return " ".join(str(core.get_property("CPU", key)) for key in keys)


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


def _linear_as_convolutions(graph: Any) -> None:
    """Without VNNI, OpenVINO's integer MatMul is slower than its float32 one. This is faster."""
    op = ov.opset13
    for node in graph.get_ordered_ops():
        if node.get_type_name() != "MatMul":
            continue
        if (whole := _source(node, 1)).get_element_type() == ov.Type.i8:
            steps = _source(node.input_value(1).get_node(), 1).get_data().reshape(-1, 1, 1, 1)
            kernel = op.convert(op.constant(whole.get_data().T[..., None, None].copy()), "f32")
            tokens, low, high, *_ = _source(node, 0, "FakeQuantize").input_values()
            # Transposed first, since OpenVINO computes wrong results if that comes in between.
            image = op.transpose(op.unsqueeze(tokens, 1), [0, 3, 1, 2])
            levels = op.fake_quantize(image, low, high, low, high, 256)
            unpadded = [1, 1], [0, 0], [0, 0], [1, 1]
            product = op.convolution(levels, op.multiply(kernel, steps), *unpadded)
            node.output(0).replace(op.squeeze(op.transpose(product, [0, 2, 3, 1]), 1).output(0))


def _source(node: Any, port: int, kind: str = "Constant") -> Any:
    """The nearest node of this kind, or else an input, on the way back through first inputs."""
    node = node.input_value(port).get_node()
    while node.get_type_name() != kind and node.get_input_size():
        node = node.input_value(0).get_node()
    return node
