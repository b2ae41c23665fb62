"""An ONNX graph with its large layers in 8-bit integers.

It has symmetric QuantizeLinear and DequantizeLinear nodes and float biases, as TensorRT requires.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import onnx_ir

from spino_ros.export.calibration import Ranges

LEVELS = 127  # on either side of zero
SMOOTHING = 0.85  # the share of a channel's range that moves into the weights (SmoothQuant)
HEADROOM = 1.25  # over the calibrated range
TINY = 1e-8


class _Layer(NamedTuple):
    product: Any
    """A Conv or a MatMul."""
    biased: Any
    """The node that takes its bias, as input number `place`."""
    place: int


def quantize(graph: onnx_ir.Graph, ranges: Ranges) -> None:
    """Changes the graph, in which a layer is known by the name of its bias."""
    readers, range_of = defaultdict(list), {}
    for name, layer_range in ranges.items():
        for biased, place in graph.initializers[f"{name}.bias"].uses():
            node: Any = biased
            layer = node if node.op_type == "Conv" else node.inputs[1 - place].producer()
            readers[layer.inputs[0]].append(_Layer(layer, biased, place))
            range_of[layer.inputs[0]] = layer_range
    for source, layers in readers.items():
        _quantize_readers(_Builder(graph, layers[0].product), layers, *range_of[source])


class _Builder:
    """Adds nodes before `place`."""

    def __init__(self, graph: onnx_ir.Graph, place: onnx_ir.Node) -> None:
        self._graph, self._place = graph, place

    def constant(self, values: Any) -> onnx_ir.Value:
        values = np.asarray(values)
        tensor = onnx_ir.tensor(values if values.dtype == np.int8 else values.astype(np.float32))
        value = onnx_ir.Value(name=f"int8_{len(self._graph.initializers)}", const_value=tensor)
        self._graph.register_initializer(value)
        return value

    def __call__(self, operator: str, *inputs: Any, **attributes: int) -> onnx_ir.Value:
        values = [one if isinstance(one, onnx_ir.Value) else self.constant(one) for one in inputs]
        self._graph.insert_before(self._place, node := onnx_ir.node(operator, values, attributes))
        return node.outputs[0]


def _quantize_readers(
    build: _Builder, layers: list[_Layer], low: np.ndarray, high: np.ndarray, mean: np.ndarray
) -> None:
    """They read one tensor, which is quantised as `(values - shift) / smooth` in steps."""
    kernels = [_kernel(layer.product) for layer in layers]
    shift, smooth = np.zeros_like(mean), np.ones_like(mean)
    step = HEADROOM * max(high.max(), -low.min(), TINY) / LEVELS
    first = layers[0].product
    value, channels = first.inputs[0], (-1, 1, 1) if first.op_type == "Conv" else (-1,)
    if all(kernel.shape[2] == 1 for kernel in kernels):  # or its padding would be shifted too
        weights = np.abs(np.concatenate(kernels)).max((0, 2))
        shift, smooth, step = _spread(low, high, mean, weights)
        value = build("Mul", value, (1 / smooth).reshape(channels))
        value = build("Add", value, (-shift / smooth).reshape(channels))
    for operator in ("QuantizeLinear", "DequantizeLinear"):
        value = build(operator, value, step, np.int8(0))

    for (layer, biased, place), kernel in zip(layers, kernels, strict=True):
        smoothed = kernel * smooth[:, None]
        steps = np.abs(smoothed).max((1, 2)) / LEVELS + TINY
        whole = (smoothed / steps[:, None, None]).round().astype(np.int8)
        # At the mean input, the layer answers exactly as before.
        gap = kernel.sum(2) @ mean - steps * (whole.sum(2) @ ((mean - shift) / smooth))
        if layer.op_type == "Conv":
            stored, axis = whole.reshape(layer.inputs[1].const_value.shape), 0
        else:
            stored, axis = whole[..., 0].T.copy(), 1
        zeros = np.zeros(len(steps), np.int8)
        layer.replace_input_with(0, value)
        layer.replace_input_with(1, build("DequantizeLinear", stored, steps, zeros, axis=axis))
        bias = biased.inputs[place].const_value.numpy() + gap
        biased.replace_input_with(place, build.constant(bias))


def _kernel(layer: Any) -> np.ndarray:
    """(outputs, inputs, taps)."""
    kernel = layer.inputs[1].const_value.numpy()
    return kernel.reshape(*kernel.shape[:2], -1) if layer.op_type == "Conv" else kernel.T[..., None]


def _spread(
    low: np.ndarray, high: np.ndarray, mean: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each channel's shift and divisor, and the step, by which all fill the levels about alike."""
    one_sided = -low.min() < 0.1 * high.max()  # as after a ReLU or a GELU
    reach = high if one_sided else np.maximum(high - mean, mean - low)
    reach = np.maximum(reach, np.median(reach) + TINY)  # a quiet channel may be loud elsewhere
    smooth = reach**SMOOTHING / (weights + TINY) ** (1 - SMOOTHING)
    span = HEADROOM * (reach / smooth).max()
    if not one_sided:
        return mean, smooth, span / LEVELS
    below = max(0, (-low / smooth).max())
    step = (span + below) / (2 * LEVELS)
    # By whole steps, so that zero, the commonest value, stays exact.
    return (LEVELS - np.ceil(below / step)) * step * smooth, smooth, step
