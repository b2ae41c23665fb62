"""One camera's output topics. Each is computed only while someone subscribes."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Header

from spino_ros.core.drawing import colorize, overlay
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.ros.messages import image_message, jpeg_message
from spino_ros.ros.node.settings import Settings

HAS_VISION_MSGS = find_spec("vision_msgs") is not None
if HAS_VISION_MSGS:
    from spino_ros.ros.outputs import vision

QUEUE = 2


@dataclass(frozen=True, eq=False)
class Result:
    """A frame, and all that its outputs are made from."""

    header: Header
    rgb: np.ndarray
    panoptic: Panoptic
    labels: LabelSpace
    info: CameraInfo | None
    settings: Settings

    @cached_property
    def color(self) -> np.ndarray:
        return colorize(self.panoptic, self.labels)

    @cached_property
    def overlay(self) -> np.ndarray:
        return overlay(self.rgb, self.color)

    def mask(self) -> np.ndarray:
        names, things = self.settings.mask_classes, self.labels.things
        # While a new model loads, the names may already be of its classes.
        named = {self.labels.index(name) for name in names if name in self.labels}
        shown = [s.label in named if names else things[s.label] for s in self.panoptic.segments]
        return self.panoptic.paint([255 * one for one in shown], 0, np.uint8)

    def camera_info(self) -> CameraInfo | None:
        if info := copy(self.info):
            info.header = self.header
        return info


def _image(pixels: Callable[[Result], np.ndarray]) -> tuple[type, Callable[[Result], Any]]:
    return Image, lambda result: image_message(result.header, pixels(result))


# In the order of publishing: what a planner waits for comes before what a person looks at.
TOPICS: dict[str, tuple[type, Callable[[Result], Any]]] = {
    "camera_info": (CameraInfo, Result.camera_info),
    "semantic": _image(lambda result: result.panoptic.semantic()),
    "panoptic": _image(lambda result: result.panoptic.packed()),
    "instance": _image(lambda result: result.panoptic.instance()),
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
if HAS_VISION_MSGS:
    TOPICS["detections"] = (
        vision.msg.Detection2DArray,
        lambda result: vision.detections_message(result.header, result.panoptic, result.labels),
    )


class Outputs:
    def __init__(self, node: Node, camera: str, with_points: bool) -> None:
        self._node, prefix = node, f"~/{camera}/" if camera else "~/"
        kinds = {name: kind for name, (kind, _) in TOPICS.items()}
        kinds |= {"points": PointCloud2} if with_points else {}
        self.publishers = {
            name: node.create_publisher(kind, prefix + name, QUEUE) for name, kind in kinds.items()
        }
        if HAS_VISION_MSGS:
            latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            publisher = node.create_publisher(vision.msg.LabelInfo, prefix + "label_info", latched)
            self.publishers["label_info"] = publisher

    def announce(self, labels: LabelSpace) -> None:
        if HAS_VISION_MSGS:
            header = Header(stamp=self._node.get_clock().now().to_msg())
            self.publishers["label_info"].publish(vision.labels_message(header, labels))

    def faults(self, result: Result) -> Iterator[str]:
        empty = not (result.settings.mask_classes or any(result.labels.things))
        if empty and self.publishers["mask"].get_subscription_count():
            yield "`mask` is empty, since the model has no things: name classes in mask_classes."

    def publish(self, result: Result) -> None:
        for name, (_, make) in TOPICS.items():
            publisher = self.publishers[name]
            if publisher.get_subscription_count() and (message := make(result)):
                publisher.publish(message)

    def close(self) -> None:
        for publisher in self.publishers.values():
            self._node.destroy_publisher(publisher)
