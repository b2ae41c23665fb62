"""OpenVINO's one core and its settings, for the backend and for the frozen networks of learning."""

import sys
from functools import cache
from importlib import import_module
from typing import Any

from spino_ros.system.hardware import precisions


def import_openvino() -> Any:
    """Importing it reports to Intel, unless its telemetry package cannot be imported."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return import_module("openvino")


@cache
def openvino_core() -> Any:
    """Just one. Several that end out of order leave a freed signal stack, and Ctrl-C crashes."""
    return import_openvino().Core()


def settings(precision: str) -> dict[str, object]:
    """INT8 leaves some layers in floating point, and those take the fastest kind."""
    floats = precisions("cpu")[0] if precision == "int8" else precision
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if floats == "bf16" else "f32",
        "ENABLE_CPU_PINNING": False,  # pinned threads would fight the node's own for their cores
    }
