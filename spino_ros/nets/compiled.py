"""The frozen backbone on OpenVINO, which runs it on a CPU in under half of torch's time."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from spino_ros.system.process import import_openvino

MIN_WEIGHTS = 5e6  # a smaller network has run before it is compiled
KEPT_SHAPES = 8


def should_compile(network: nn.Module) -> bool:
    weights = list(network.parameters())
    large = sum(weight.numel() for weight in weights) >= MIN_WEIGHTS
    return large and weights[0].is_cpu and find_spec("openvino") is not None


def compiled(network: nn.Module, example: Tensor) -> Callable[[Tensor], Tensor]:
    """`network` for inputs of any size, in the precision of `example`."""
    ov, dtype = import_openvino(), example.dtype
    # The trace is float32, whatever the caller's autocast: OpenVINO lowers the precision itself.
    plain = torch.autocast("cpu", enabled=False)
    with warnings.catch_warnings(), torch.inference_mode(False), torch.no_grad(), plain:
        warnings.simplefilter("ignore")  # the tracer's, about checks of shapes
        graph = ov.convert_model(deepcopy(network).float(), example_input=example.float().clone())
    settings = {"INFERENCE_PRECISION_HINT": "bf16" if dtype == torch.bfloat16 else "f32"}

    @lru_cache(KEPT_SHAPES)
    def request(shape: torch.Size) -> Callable[..., dict[int, object]]:
        (fixed := graph.clone()).reshape([*shape])
        return ov.Core().compile_model(fixed, "CPU", settings).create_infer_request().infer

    def run(image: Tensor) -> Tensor:
        found = request(image.shape)(image.float().numpy(), share_outputs=True)[0]
        return torch.from_numpy(found).to(dtype, copy=True)

    return run
