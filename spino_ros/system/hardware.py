"""The one place that decides which device runs a network, and in which precisions."""

import ctypes
import os
import re
from functools import cache
from pathlib import Path

from spino_ros.core.errors import SpinoError

BF16_VARIABLE = "SPINO_BF16"
NO_GPU = 34, 100  # CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE, from cuda.h


def devices() -> tuple[str, ...]:
    """The fastest first. A runtime that cannot use the first one must say why."""
    return ("cuda", "cpu") if gpu_name() else ("cpu",)


def precisions(device: str) -> tuple[str, ...]:
    """The fastest first."""
    if device == "cuda":
        return "fp16", "fp32"
    return ("bf16", "fp32") if uses_bf16() else ("fp32",)


def uses_bf16() -> bool:
    """Only where the processor has it, unless forced: emulated, it is slower than float32."""
    if (forced := os.environ.get(BF16_VARIABLE, "")) not in ("", "0", "1"):
        raise SpinoError(f"{BF16_VARIABLE} cannot be {forced!r}: give 1 or 0, or unset it.")
    return forced == "1" if forced else bool(re.search(r"\b(avx512|amx)_bf16\b", cpu_info()))


def has_vnni() -> bool:
    """Whether the processor multiplies and sums 8-bit integers in one instruction."""
    return bool(re.search(r"\bavx(512)?_vnni\b", cpu_info()))


@cache
def cpu_info() -> str:
    return Path("/proc/cpuinfo").read_text()


def gpu_name() -> str | None:
    """The first GPU that NVIDIA's driver sees. One behind a broken driver counts too."""
    try:
        cuda, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    except OSError:
        return None
    name = ctypes.create_string_buffer(256)
    error = (
        cuda.cuInit(0)
        or cuda.cuDeviceGet(ctypes.byref(device), 0)
        or cuda.cuDeviceGetName(name, len(name), device)
    )
    if error:
        return None if error in NO_GPU else f"a GPU whose driver reports CUDA error {error}"
    return name.value.decode()
