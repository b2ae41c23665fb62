"""One camera: its inputs, its newest frame, and its outputs."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from threading import Lock, RLock
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from spino_ros.core.errors import describe_error
from spino_ros.core.labels import LabelSpace
from spino_ros.core.resize import Size
from spino_ros.core.roi import WHOLE, Roi
from spino_ros.data.bags.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, IMAGE_KINDS
from spino_ros.data.intensity import IntensityRange
from spino_ros.data.streams.decoder import Picture, StreamDecoder
from spino_ros.data.topics import COMPRESSED_DEPTH, TRANSPORTS, sibling
from spino_ros.ros.inputs.subscription import AdaptiveSubscription
from spino_ros.ros.inputs.transforms import Transforms
from spino_ros.ros.messages import seconds_of
from spino_ros.ros.node.frame_statistics import FrameStatistics
from spino_ros.ros.outputs.metres import Metres
from spino_ros.ros.outputs.placement import Placement
from spino_ros.ros.outputs.result import Result
from spino_ros.ros.outputs.topics import Outputs
from spino_ros.scene.steadying import Steadier
from spino_ros.scene.tracking import Tracker

log = logging.getLogger(__name__)

MAX_WARNINGS = 100  # different ones in the log, so that a raving driver cannot fill the disk
# Video loses all frames up to the next keyframe with any one packet, so packets queue.
IMAGE_QUEUES = dict.fromkeys(IMAGE_KINDS, 30) | {IMAGE: 1}
DEPTH_QUEUES = {IMAGE: 5, COMPRESSED_IMAGE: 5}


@dataclass(frozen=True)
class ReceivedFrame:
    message: Any
    header: Header
    time: float
    topic: str
    info: CameraInfo | None
    rgb: Callable[[], np.ndarray]
    """Decodes it, on any thread."""


@dataclass(frozen=True, eq=False)
class CameraSetup:
    number: int
    """Its place in the parameters that have an entry for each camera."""
    name: str
    topic: str
    depth_topic: str = ""
    mask: np.ndarray | None = None


class Camera:
    """The executor's thread receives, and the worker's takes, decodes and publishes."""

    def __init__(
        self, node: Node, setup: CameraSetup, transforms: Transforms, wake: Callable[[], None]
    ) -> None:
        self.number, self.name, self.topic = setup.number, setup.name, setup.topic
        self.mask, self._depth_topic = setup.mask, setup.depth_topic
        self.statistics = FrameStatistics()
        self.size: Size | None = None
        """Of the part of the last frame that the network sees. A new model is compiled for it."""
        self.roi: Roi = WHOLE
        """The one that the last frame was segmented with."""
        self.waiting: ReceivedFrame | None = None
        """A frame that the model was not ready for."""
        self.latest: ReceivedFrame | None = None
        self.outputs = Outputs(node, self.name, with_points=bool(self._depth_topic))
        self.images = AdaptiveSubscription(node, IMAGE_QUEUES, self._receive)
        self._infos = AdaptiveSubscription(node, {CAMERA_INFO: 1}, self._receive_info)
        self._depths = AdaptiveSubscription(node, DEPTH_QUEUES, self._receive_depth)
        self.placement = Placement(transforms, self.number)
        self.metres = Metres(self.outputs, self.placement, bool(self._depth_topic), self.warn)
        self._wake, self._active = wake, False
        self.tracker, self.steadier = Tracker(), Steadier()
        self._newest: deque[ReceivedFrame] = deque(maxlen=1)
        self.info: CameraInfo | None = None
        self._labels: LabelSpace | None = None
        self._said: set[str] = set()
        self._decoder, self._intensity, self._decoding = StreamDecoder(), IntensityRange(), Lock()
        self._publishing = RLock()

    def follow(self) -> None:
        """Starts the subscriptions, or keeps them fitted to the publishers."""
        if not self._active:
            self._active, self.statistics.since = True, time.monotonic()
        if self.topic:
            before = self.images.topic
            self.images.follow(self.topic, *(self.topic + suffix for suffix in TRANSPORTS))
            if self.images.topic != before:
                self._decoder = StreamDecoder()
            self._infos.follow(sibling(self.topic, "camera_info"))
        if self._depth_topic:
            self._depths.follow(self._depth_topic, self._depth_topic + COMPRESSED_DEPTH)
        with self._publishing, self._catching():
            self.metres.publish_ready()

    def pause(self) -> None:
        """Once this returns, nothing more is published."""
        with self._publishing:
            self._active, self.latest, self.waiting = False, None, None
            for subscription in (self.images, self._infos, self._depths):
                subscription.stop()
            self._newest.clear()
            self.metres.clear()

    def take(self, retry: bool) -> ReceivedFrame | None:
        """The newest frame, or with `retry` the one that waits."""
        if not (self._newest or retry):
            return None
        received, self.waiting = self.waiting, None
        with suppress(IndexError):
            received, passed_over = self._newest.pop(), received
            self.statistics.dropped += bool(passed_over)
        return received

    def decode(self, received: ReceivedFrame) -> np.ndarray | None:
        """The picture, or None for a bad frame."""
        with self._catching():
            return received.rgb()
        self.statistics.bad += 1
        return None

    def announce(self, labels: LabelSpace) -> None:
        with self._publishing:
            if self._active and labels is not self._labels:
                self._labels = labels
                self.tracker.reset()
                self.steadier.reset()
                self.outputs.announce(labels)

    @contextmanager
    def answering(self) -> Iterator[bool]:
        """Gives whether the camera is active, and keeps it so until the block ends."""
        with self._publishing, self._catching():
            yield self._active

    def publish_images(self, result: Result) -> None:
        for fault in (*result.panoptic.faults, *self.outputs.faults(result)):
            self.warn(fault)
        self.outputs.publish(result)

    def _receive(self, message: Any) -> None:
        header = getattr(message, "header", None) or Header(
            stamp=message.timestamp, frame_id=message.frame_id
        )
        now = self.statistics.add_arrival(stamp := seconds_of(header), len(message.data))
        frame = partial(
            ReceivedFrame, message, header, now, self.images.topic or self.topic, self.info
        )
        with self._catching():
            for picture in self._decoder.feed(message, frame):  # perhaps that of an earlier packet
                self.statistics.dropped += len(self._newest)
                self.latest = latest = picture.tag(partial(self._pixels, picture))
                self._newest.append(latest)
                self._wake()
        if not stamp or not header.frame_id:
            self.log_once("Frames have no stamp or no frame_id: TF and RViz's 3D view need both.")

    def _pixels(self, picture: Picture) -> np.ndarray:
        with self._decoding:  # the recorder may ask for the frame that the worker is on
            return picture.rgb(self._intensity)

    def _receive_info(self, info: CameraInfo) -> None:
        self.info = info

    def _receive_depth(self, depth: Any) -> None:
        with self._publishing, self._catching():
            self.metres.add_depth(depth)

    @contextmanager
    def _catching(self) -> Iterator[None]:
        """Whatever one frame brings about, the next one gets its turn."""
        try:
            yield
        except Exception as error:
            self.warn(describe_error(error))

    def warn(self, text: str) -> None:
        """In the log once, and on /diagnostics for as long as it recurs."""
        self.statistics.warn(text)
        self.log_once(text)

    def log_once(self, text: str) -> None:
        if text not in self._said and len(self._said) < MAX_WARNINGS:
            self._said.add(text)
            log.warning("%s", f"{self.name}: {text}" if self.name else text)
