"""What this machine has, learned without importing any of it."""

import platform
import re
import shlex
import sys
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from spino_ros.system.hardware import cpu_info, gpu_name

PIP = f"{shlex.quote(sys.executable)} -m pip"
JETSON = Path("/etc/nv_tegra_release")
RELEVANT = re.compile(
    r"numpy|torch|transformers|openvino|tensorrt(-cu\d+)?|cuda-python|(onnxruntime|opencv).*"
)


class Finding(NamedTuple):
    text: str
    remedy: str | None = None
    """The command that mends it, if it is a fault."""


def reinstall(*packages: str) -> str:
    """The command that puts packages back. PyPI's would displace a Jetson's own."""
    if not JETSON.exists():
        return f"{PIP} install {' '.join(packages)}"
    cuda = "cuda-python<13" if sys.version_info < (3, 12) else "cuda-python"  # JetPack 6 has 12
    return (
        f"sudo apt install nvidia-jetpack python3-opencv python3-scipy && {PIP} install '{cuda}'"
        "  # torch and onnxruntime-gpu come as NVIDIA's wheels, and TensorRT needs neither"
    )


def installed() -> dict[str, str]:
    """The versions of the packages that decide what runs, and how fast."""
    names = ((str(found.name).lower().replace("_", "-"), found) for found in distributions())
    versions = [(name, found.version) for name, found in names if RELEVANT.fullmatch(name)]
    return dict(sorted(dict(reversed(versions)).items()))  # the first on the path is imported


def hardware() -> str:
    processors = re.findall(r"model name\s*: (.+)", cpu_info())
    board = Path("/proc/device-tree/model")
    parts = board.read_text().strip("\0") if board.is_file() else "", *processors[:1], gpu_name()
    return ", ".join([*filter(None, parts), platform.machine()])
