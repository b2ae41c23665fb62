"""An OpenVINO graph with its large linear layers in 8-bit integers.

Each token is scaled to its own range as it passes, so nothing is clipped.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from spino_ros.system.process import import_openvino

SAMPLE_SIZE = 448, 672  # whole cells of every architecture
MIN_WIDTH = 256  # a narrower layer takes longer to scale than to multiply
LARGEST_WEIGHT = 63  # without VNNI, two products are summed in 16 bits
TINY = np.float32(1e-5)


def quantized(graph: Any, sample: np.ndarray) -> Any:
    """A copy of `graph`. The input `sample` shows which channels run large."""
    ov, graph = import_openvino(), graph.clone()
    if not (groups := _linear_layers(graph)):
        return graph
    (fixed := graph.clone()).reshape([*sample.shape])
    op, sources = ov.opset13, [layers[0].input_value(0) for layers in _linear_layers(fixed)]
    peaks = ov.Model([op.reduce_max(op.abs(x), [0, 1]) for x in sources], fixed.get_parameters())
    found = ov.Core().compile_model(peaks, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(sample)
    for layers, peak in zip(groups, found.values(), strict=True):
        _quantize(op, layers, peak)
    return graph


def _linear_layers(graph: Any) -> list[list[Any]]:
    """Grouped by the (1, tokens, channels) tensor that they read."""
    groups = defaultdict(list)
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "MatMul":
            source, kernel = node.input_values()
            learned = kernel.get_node().get_type_name() == "Constant"
            if learned and len(source.partial_shape) == 3 and min(kernel.shape) >= MIN_WIDTH:
                groups[source.get_node().get_name()].append(node)
    return list(groups.values())


def _quantize(op: Any, layers: list[Any], peaks: np.ndarray) -> None:
    kernels = [layer.input_value(1).get_node().get_data() for layer in layers]
    kernels = [k if m.get_transpose_b() else k.T for k, m in zip(kernels, layers, strict=True)]
    # A few channels dwarf the rest, and the weights take over half of that (SmoothQuant).
    # One that is quiet in the sample may be loud in a frame, so none counts as quiet.
    peaks = np.maximum(peaks, np.quantile(peaks, 0.9))
    smooth = np.sqrt((peaks + TINY) / (np.abs(np.concatenate(kernels)).max(0) + TINY))
    tokens = op.multiply(layers[0].input_value(0), 1 / smooth[None, None])
    low = op.reduce_min(tokens, [2], True)
    span = op.add(op.subtract(op.reduce_max(tokens, [2], True), low), TINY)
    # As a convolution: on AVX2, OpenVINO's integer MatMul is no faster than its float32 one.
    image = op.transpose(op.unsqueeze(op.divide(op.subtract(tokens, low), span), 1), [0, 3, 1, 2])
    levels = op.fake_quantize(image, *np.array([0, 1, 0, 1], np.float32), 256)
    for layer, kernel in zip(layers, kernels, strict=True):
        kernel = kernel * smooth
        step = np.abs(kernel).max(1, keepdims=True) / LARGEST_WEIGHT + TINY**2
        whole = np.ascontiguousarray((kernel / step).round(), np.int8)[..., None, None]
        weights = op.multiply(op.convert(op.constant(whole), "f32"), step[..., None, None])
        product = op.convolution(levels, weights, [1, 1], [0, 0], [0, 0], [1, 1])
        product = op.multiply(op.squeeze(op.transpose(product, [0, 2, 3, 1]), 1), span)
        sums = whole.sum((1, 2, 3), np.float32) * step[:, 0]
        layer.output(0).replace(op.add(product, op.multiply(low, sums[None, None])).output(0))
