"""The hardware's devices and precisions, as torch names them."""

import logging
from functools import cache

import torch

from spino_ros.core.errors import SpinoError, first_line
from spino_ros.system import hardware

log = logging.getLogger(__name__)

DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}


def require_cuda() -> None:
    try:
        torch.ones(1, device="cuda").add(1).item()  # a build may lack kernels for this GPU
    except (AssertionError, RuntimeError) as error:  # a CPU build raises the first
        raise SpinoError(
            f"torch cannot use CUDA ({first_line(error)}): install a build for this driver."
        ) from error


@cache
def best_device() -> torch.device:
    if "cuda" in hardware.devices():
        try:
            require_cuda()
            return torch.device("cuda")
        except SpinoError as error:
            log.warning("The GPU stays idle, and this takes far longer. %s", error)
    return torch.device("cpu")


def placement() -> tuple[torch.device, torch.dtype]:
    """Where and in which precision networks learn, and look at frames."""
    device = best_device()
    return device, DTYPES[hardware.precisions(device.type)[0]]
