"""The entry point: logging, and what becomes of an error."""

import logging
import sys

from spino_ros.cli.commands import app
from spino_ros.core.errors import SpinoError
from spino_ros.system.process import reuse_memory

REMEDIES = {
    "cv2": "make the environment with --system-site-packages, or install opencv-python-headless",
    "torch transformers safetensors onnx onnx_ir lightning_fabric jinja2 sklearn": (
        "install spino_ros's `train` extra, or its `export` extra to export or teach"
    ),
    "aiohttp": "install spino_ros's `train` extra",
    "rclpy sensor_msgs diagnostic_msgs std_srvs": (
        "source your ROS 2 installation or, without one, install spino_ros's `ros` extra"
    ),
}


def main() -> None:
    reuse_memory()
    log = logging.getLogger("spino_ros")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="spino")
    except SpinoError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}: check the path, its permissions and the free space.")
    except ModuleNotFoundError as error:
        for modules, remedy in REMEDIES.items():
            if (error.name or "").partition(".")[0] in modules.split():
                sys.exit(f"Error: {error.name} is not installed: {remedy}.")
        raise
