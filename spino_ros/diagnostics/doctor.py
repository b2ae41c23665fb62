"""`spino doctor`: what is installed, what would run, and how to mend the rest.

It imports nothing that may be broken, and connects to nothing.
"""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

from spino_ros import __version__
from spino_ros.diagnostics.machine import PIP, Finding, hardware, installed, reinstall
from spino_ros.system.hardware import gpu_name

ROS = Path("/opt/ros")
NEEDED = {"cv2": "opencv-python-headless", "scipy.ndimage": "scipy"}
OPTIONAL = {"onnxruntime": "onnxruntime", "tensorrt": "tensorrt", "torch": "torch"}
NUMPY_CLASH = re.compile(r"NumPy 1\.x|_ARRAY_API|multiarray failed|dtype size changed")


def check_machine(model: str | Path) -> Iterator[Finding]:
    packages, gpu = installed(), bool(gpu_name())
    yield Finding(f"spino_ros {__version__}, Python {platform.python_version()}, {hardware()}")
    yield Finding(", ".join(f"{name} {version}" for name, version in packages.items()))
    yield from conflicting_packages(packages, gpu)
    yield from (broken := list(imports(NEEDED)))
    yield from imports({module: name for module, name in OPTIONAL.items() if find_spec(module)})
    yield ros()
    if not broken:
        from spino_ros.diagnostics.model_checks import check_model

        yield from check_model(model, gpu)


def conflicting_packages(packages: Collection[str], gpu: bool) -> Iterator[Finding]:
    """Packages that write the same files, so that removing one breaks the other."""
    wanted = {
        "onnxruntime": "onnxruntime-gpu" if gpu else "onnxruntime",
        "opencv-": "opencv-python-headless",
    }
    for family, kept in wanted.items():
        found = [name for name in packages if re.match(f"{family}(?!-(ext|genai|tools))", name)]
        if len(found) > 1:
            yield Finding(
                f"{' and '.join(found)} overwrite each other.",
                f"{PIP} uninstall -y {' '.join(found)} && {reinstall(kept)}",
            )


def imports(packages: Mapping[str, str]) -> Iterator[Finding]:
    """Each module in a process of its own, since a clash may crash it."""
    for module, package in packages.items():
        command, quiet = [sys.executable, "-c", f"import {module}"], {"ORT_DISABLE_TELEMETRY": "1"}
        child = subprocess.run(command, env=os.environ | quiet, capture_output=True, text=True)
        if NUMPY_CLASH.search(child.stderr):
            yield Finding(f"{module} was built for NumPy 1.", f"{PIP} install 'numpy<2'")
        elif child.returncode:
            last = child.stderr.strip().rpartition("\n")[2] or "it crashes"
            remedy = reinstall("--force-reinstall", "--no-deps", package)
            yield Finding(f"{module} cannot be imported: {last}", remedy)


def ros() -> Finding:
    if find_spec("rclpy"):
        return Finding(f"ROS 2 {os.environ.get('ROS_DISTRO') or 'from wheels'} is there.")
    if setups := sorted(ROS.glob("*/setup.bash")):
        return Finding("ROS 2 is installed, but not sourced.", f"source {setups[-1]}")
    return Finding("There is no ROS 2. All but the node runs without; the `ros` extra brings one.")
