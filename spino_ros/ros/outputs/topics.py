"""One camera's output topics. Each is computed only while someone subscribes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan, PointCloud2
from std_msgs.msg import Header

from spino_ros.core.labels import LabelSpace
from spino_ros.ros.messages import (
    image_message,
    jpeg_message,
    new_buffer,
    scan_message,
    tracks_message,
    xyz_message,
)
from spino_ros.ros.outputs.result import Result
from spino_ros.ros.outputs.scene import Scene

LOSSES = {
    "vision_msgs": "label_info, detections and objects are off",
    "nav_msgs": "grid is off",
    "visualization_msgs": "markers is off",
    "tf2_ros": "TF is neither read nor written",
}
MISSING = {package: loss for package, loss in LOSSES.items() if not find_spec(package)}
QUEUE = 2
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def _image(pixels: Callable[[Result], np.ndarray]) -> tuple[type, Callable[[Result], Any]]:
    return Image, lambda r: image_message(r.header, pixels(r), r.panoptic.size, r.buffer)


# In the order of publishing: what a planner waits for comes before what a person looks at.
TOPICS: dict[str, tuple[type, Callable[[Result], Any]]] = {
    "camera_info": (CameraInfo, Result.camera_info),
    "semantic": _image(lambda result: result.cells.semantic()),
    "panoptic": _image(lambda result: result.cells.packed()),
    "instance": _image(lambda result: result.cells.instance()),
    "confidence": _image(lambda result: result.panoptic.confidence()),
    "mask": _image(Result.mask),
    "color": _image(lambda result: result.color),
    "overlay": _image(lambda result: result.overlay),
    "overlay/compressed": (
        CompressedImage,
        lambda result: jpeg_message(result.header, result.overlay, result.settings.jpeg_quality),
    ),
    "image": _image(lambda result: result.rgb),
}
SCENE_TOPICS: dict[str, tuple[type, Callable[[Scene], Any]]] = {
    "scan": (LaserScan, lambda s: scan_message(s.ground_header, s.free_space)),
    "obstacles": (PointCloud2, lambda s: xyz_message(s.ground_header, s.free_space.obstacles)),
    "clearing": (PointCloud2, Scene.clearing),
    "tracks": (PointCloud2, lambda s: tracks_message(s.target_header, s.objects)),
    "points": (PointCloud2, Scene.points),
}
ON_GROUND = {"scan", "obstacles", "clearing", "grid"}
"""Those that need our own frames in TF."""

if "vision_msgs" not in MISSING:
    from spino_ros.ros.outputs import vision

    TOPICS["detections"] = (
        vision.msg.Detection2DArray,
        lambda result: vision.detections_message(result.header, result.panoptic, result.labels),
    )
    SCENE_TOPICS["objects"] = (
        vision.msg.Detection3DArray,
        lambda s: vision.objects_message(s.target_header, s.objects, s.result.labels),
    )
if "nav_msgs" not in MISSING:
    from spino_ros.ros.outputs.grid import OccupancyGrid, grid_message

    SCENE_TOPICS["grid"] = (
        OccupancyGrid,
        lambda s: grid_message(s.ground_header, s.free_space, s.result.settings.grid_resolution),
    )
if "visualization_msgs" not in MISSING:
    from spino_ros.ros.outputs.markers import MarkerArray, markers_message

    SCENE_TOPICS["markers"] = (
        MarkerArray,
        lambda s: markers_message(s.target_header, s.objects, s.result.labels),
    )
if "tf2_ros" not in MISSING:
    from tf2_msgs.msg import TFMessage


class Outputs:
    def __init__(self, node: Node, camera: str, with_points: bool) -> None:
        self._node, prefix = node, f"~/{camera}/" if camera else "~/"
        # Publishing copies a message, so its bytes can serve again. Pixels have 1 to 4 of them.
        self._buffer = lru_cache(maxsize=4)(new_buffer)
        self.publishers = {
            name: node.create_publisher(kind, prefix + name, QUEUE)
            for name, (kind, _) in (*TOPICS.items(), *SCENE_TOPICS.items())
            if with_points or name != "points"
        }
        if "vision_msgs" not in MISSING:
            publisher = node.create_publisher(vision.msg.LabelInfo, prefix + "label_info", LATCHED)
            self.publishers["label_info"] = publisher
        if "tf2_ros" not in MISSING:  # whose own broadcaster never changes a transform that it sent
            self.publishers["tf"] = node.create_publisher(TFMessage, "/tf_static", LATCHED)

    def is_wanted(self, name: str) -> bool:
        return name in self.publishers and self.publishers[name].get_subscription_count() > 0

    def announce(self, labels: LabelSpace) -> None:
        if "label_info" in self.publishers:
            header = Header(stamp=self._node.get_clock().now().to_msg())
            self.publishers["label_info"].publish(vision.labels_message(header, labels))

    def send_transforms(self, transforms: list[TransformStamped]) -> None:
        self.publishers["tf"].publish(TFMessage(transforms=transforms))

    def faults(self, result: Result) -> Iterator[str]:
        empty = not (result.settings.mask_classes or any(result.labels.things))
        if empty and self.is_wanted("mask"):
            yield "`mask` is empty, since the model has no things: name classes in mask_classes."

    def publish(self, result: Result) -> None:
        result = replace(result, buffer=self._buffer)
        for name, (_, make) in TOPICS.items():
            if self.is_wanted(name) and (message := make(result)):
                self.publishers[name].publish(message)

    def close(self) -> None:
        for publisher in self.publishers.values():
            self._node.destroy_publisher(publisher)
