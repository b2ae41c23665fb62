import re
from pathlib import Path

from setuptools import find_packages, setup

NAME = "spino_ros"
SHARE = f"share/{NAME}"
VERSION = re.findall(r"<version>(.+)</version>", Path("package.xml").read_text())[0]

# A Jetson brings its own OpenCV, torch, onnxruntime and TensorRT, which pip must leave alone.
ON_PC = "; platform_machine != 'aarch64'"
EXPORT = [
    "torch>=2.8,<2.17" + ON_PC,  # export needs its TorchScript tracer, which is deprecated
    "transformers>=5",
    "safetensors",
    "onnx",
    "onnx-ir",
]
TRAIN = [*EXPORT, "aiohttp>=3.9", "jinja2", "lightning-fabric>=2.6", "scikit-learn>=1.1"]
CPU = ["openvino>=2025.1" + ON_PC, "onnxruntime>=1.20"]
ROS = [
    "ros-rclpy[fastrtps]==7.1.6",
    "ros-sensor-msgs==5.3.6",
    "ros-diagnostic-msgs==5.3.6",
    "ros-std-srvs==5.3.6",
    "ros-nav-msgs==5.3.6",
    "ros-visualization-msgs==5.3.6",
]
CHECKS = ["pytest-xdist", "hypothesis", "playwright", "ruff", "mypy", "types-PyYAML"]
CHECKS += ["import-linter>=2.18; python_version >= '3.11'"]
ORACLES = [
    "cityscapesscripts",
    "tensorrt-rtx-cu13-libs" + ON_PC,
    "tensorrt-rtx-cu13-bindings" + ON_PC,
]


def shared(folder: Path, *patterns: str) -> tuple[str, list[str]]:
    return f"{SHARE}/{folder}", sorted(str(f) for p in patterns for f in folder.glob(p))


setup(
    name=NAME,
    version=VERSION,
    description="Real-time panoptic segmentation for ROS 2, from ten labelled frames.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: ["py.typed", "labelling/*/*.csv", "labelling/clicks/web/page/*", "evaluation/*.html"]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"lib/{NAME}", ["scripts/perception_node", "scripts/source_player"]),
        (SHARE, ["package.xml"]),
        shared(Path("launch"), "*.launch.py"),
        shared(Path("config"), "*.*"),
        *(shared(card.parent, "*.*") for card in Path("models").glob("*/card.json")),
    ],
    install_requires=[
        "av>=14.1",
        "mcap>=1.6",
        "numpy>=1.22",
        # Humble's Python, where pip writes into the folder that all of the user's nodes read.
        "numpy<2; python_version < '3.11'",
        # What a Jetson brings is built for NumPy 1.
        "numpy<2; platform_machine == 'aarch64' and python_version < '3.13'",
        "opencv-python-headless>=4.5" + ON_PC,
        "pillow",
        "pycocotools>=2.0.8",
        "pydantic>=2.6",
        "pyyaml",
        "rich",
        "rosbags>=0.11",
        "scipy",
        "typer>=0.19",
        "zstandard",
    ],
    extras_require={
        "cpu": CPU,
        "gpu": [
            # CUDA 12 runs on every driver from 525, and has builds for Python 3.10. The first line
            # also keeps torch to it. Only JetPack 7 has CUDA 13 alone.
            "cuda-python>=12.6.1,<13; platform_machine != 'aarch64' or python_version < '3.12'",
            "cuda-python>=13; platform_machine == 'aarch64' and python_version >= '3.12'",
            "tensorrt-cu12>=10.3" + ON_PC,
            "onnxruntime-gpu[cuda,cudnn]>=1.21,<1.27" + ON_PC,
        ],
        "export": EXPORT,
        "train": TRAIN,
        "ros": ROS,
        "demo": ["scikit-video"],
        "test": [*CHECKS, *ORACLES],
    },
    entry_points={"console_scripts": [f"spino = {NAME}.cli.main:main"]},
)
