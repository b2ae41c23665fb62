"""Real-time panoptic segmentation for ROS 2, from ten labelled frames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spino_ros.core.errors import SpinoError as SpinoError
    from spino_ros.core.panoptic import Panoptic as Panoptic
    from spino_ros.evaluation.evaluate import evaluate as evaluate
    from spino_ros.runtime.segmenter import Segmenter as Segmenter
    from spino_ros.scene.free_space import find_free_space as find_free_space
    from spino_ros.scene.ground import CameraPose as CameraPose
    from spino_ros.scene.intrinsics import Intrinsics as Intrinsics
    from spino_ros.scene.objects import Velocities as Velocities
    from spino_ros.scene.objects import locate_objects as locate_objects
    from spino_ros.scene.points import labelled_points as labelled_points
    from spino_ros.scene.steadying import Steadier as Steadier
    from spino_ros.scene.tracking import Tracker as Tracker
    from spino_ros.training.learn import learn as learn

__version__ = "0.6.1"

_HOMES = {
    "SpinoError": "core.errors",
    "Panoptic": "core.panoptic",
    "Segmenter": "runtime.segmenter",
    "CameraPose": "scene.ground",
    "Intrinsics": "scene.intrinsics",
    "Tracker": "scene.tracking",
    "Steadier": "scene.steadying",
    "Velocities": "scene.objects",
    "locate_objects": "scene.objects",
    "find_free_space": "scene.free_space",
    "labelled_points": "scene.points",
    "evaluate": "evaluation.evaluate",
    "learn": "training.learn",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `spino --help` waits for nothing."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
