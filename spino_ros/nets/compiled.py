"""Frozen networks on OpenVINO, which runs them on a CPU in under half of torch's time."""

import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from spino_ros.system.openvino import import_openvino, openvino_core, settings

MIN_WEIGHTS = 5e6  # a smaller network has run before it is compiled


def should_compile(network: nn.Module) -> bool:
    weights = list(network.parameters())
    large = sum(weight.numel() for weight in weights) >= MIN_WEIGHTS
    return large and weights[0].is_cpu and find_spec("openvino") is not None


def compiled(network: nn.Module, example: Tensor) -> Callable[[Tensor], Tensor]:
    """`network` for inputs of any size, in the precision of `example`."""
    graph, dtype = converted(deepcopy(network).float(), [example]), example.dtype
    # A model for each size is no faster, and each would hold its own weights.
    infer = _request(graph, [[*example.shape[:2], -1, -1]], dtype)

    def run(image: Tensor) -> Tensor:
        found = infer(image.float().numpy(), share_outputs=True)[0]
        return torch.from_numpy(found).to(dtype, copy=True)

    return run


def compiled_for(
    network: nn.Module, examples: Sequence[Tensor], free: Sequence[bool], dtype: torch.dtype
) -> Callable[..., list[Tensor]]:
    """A float32 `network` for inputs like `examples`. Those that are `free` have any length."""
    shapes = [
        [-1 if any_length else len(example), *example.shape[1:]]
        for example, any_length in zip(examples, free, strict=True)
    ]
    infer = _request(converted(network, examples), shapes, dtype)

    def run(*inputs: Tensor) -> list[Tensor]:
        found = infer([tensor.numpy() for tensor in inputs], share_inputs=True)
        return [torch.from_numpy(output) for output in found.values()]

    return run


def converted(network: nn.Module, examples: Sequence[Tensor]) -> Any:
    # The trace is float32, whatever the caller's autocast: OpenVINO lowers the precision itself.
    plain = torch.autocast("cpu", enabled=False)
    with warnings.catch_warnings(), torch.inference_mode(False), torch.no_grad(), plain:
        warnings.simplefilter("ignore")  # the tracer's, about checks of shapes
        inputs = tuple(example.float().clone() for example in examples)
        return import_openvino().convert_model(network, example_input=inputs)


def _request(graph: Any, shapes: Sequence[Sequence[int]], dtype: torch.dtype) -> Any:
    precision = "bf16" if dtype == torch.bfloat16 else "fp32"
    graph.reshape({place: [*shape] for place, shape in enumerate(shapes)})
    model = openvino_core().compile_model(graph, "CPU", settings(precision))
    return model.create_infer_request().infer
