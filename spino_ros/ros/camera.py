"""One camera: its inputs, its newest frame, and its outputs."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import RLock
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from spino_ros.core.errors import describe
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size
from spino_ros.core.tracking import Tracker
from spino_ros.data.encodings import decode_message
from spino_ros.data.levels import Levels
from spino_ros.data.topics import COMPRESSED, is_rectified, sibling
from spino_ros.ros.follower import Follower
from spino_ros.ros.messages import seconds_of
from spino_ros.ros.outputs import Outputs, Result
from spino_ros.ros.points import Points
from spino_ros.ros.settings import Settings
from spino_ros.ros.traffic import Traffic

log = logging.getLogger(__name__)

MAX_COMPLAINTS = 100  # different ones in the log, so that a raving driver cannot fill the disk


@dataclass(frozen=True)
class Arrival:
    message: Any
    time: float
    topic: str
    info: CameraInfo | None


class Camera:
    """The executor's thread receives, and the worker's takes, decodes and publishes."""

    def __init__(
        self,
        node: Node,
        name: str,
        topic: str,
        depth_topic: str,
        mask: np.ndarray | None,
        wake: Callable[[], None],
    ) -> None:
        self.name, self.topic, self.mask, self._depth_topic = name, topic, mask, depth_topic
        self.traffic = Traffic()
        self.size: Size | None = None
        """Of the last frame that was answered."""
        self.latest: Arrival | None = None
        self.outputs = Outputs(node, name, with_points=bool(depth_topic))
        self.images = Follower(node, [Image, CompressedImage], self._receive)
        self._infos = Follower(node, [CameraInfo], self._receive_info)
        self._depths = Follower(node, [Image], self._receive_depth, depth=5)
        self._points = Points(self.outputs.publishers["points"]) if depth_topic else None
        self._wake, self._tracker, self._active = wake, Tracker(), False
        self._newest: deque[Arrival] = deque(maxlen=1)
        self._info: CameraInfo | None = None
        self._labels: LabelSpace | None = None
        self._said: set[str] = set()
        self._levels = Levels()
        self._publishing = RLock()

    def follow(self) -> None:
        """Starts the subscriptions, or keeps them fitted to the publishers."""
        if not self._active:
            self._active, self.traffic.since = True, time.monotonic()
        if self.topic:
            self.images.follow(self.topic, self.topic + COMPRESSED)
            self._infos.follow(sibling(self.topic, "camera_info"))
        if self._points:
            self._depths.follow(self._depth_topic)
            self._pair(lambda points: None)

    def pause(self) -> None:
        """Once this returns, nothing more is published."""
        with self._publishing:
            self._active, self.latest = False, None
            for follower in (self.images, self._infos, self._depths):
                follower.stop()
            self._newest.clear()
            if self._points:
                self._points.clear()

    def take(self) -> Arrival | None:
        with suppress(IndexError):
            return self._newest.pop()
        return None

    def decode(self, arrival: Arrival) -> np.ndarray | None:
        """The picture, or None for a bad frame."""
        with self._complaining():
            return decode_message(arrival.message, self._levels)
        self.traffic.bad += 1
        return None

    def announce(self, labels: LabelSpace) -> None:
        with self._publishing:
            if self._active and labels is not self._labels:
                self._labels = labels
                self._tracker.reset()
                self.outputs.announce(labels)

    def publish(
        self,
        arrival: Arrival,
        rgb: np.ndarray,
        found: Panoptic,
        labels: LabelSpace,
        settings: Settings,
    ) -> None:
        with self._publishing, self._complaining():
            if not self._active:
                return
            self.announce(labels)
            self.size = found.size
            found = self._tracker(found, seconds_of(arrival.message))
            result = Result(arrival.message.header, rgb, found, labels, self._info, settings)
            for fault in (*found.faults, *self.outputs.faults(result)):
                self.complain(fault)
            self.outputs.publish(result)
            self._pair(lambda points: points.add_result(result))
            self.traffic.published += 1
            self.traffic.answers.append((now := time.monotonic(), now - arrival.time))

    def _receive(self, message: Any) -> None:
        now, stamp = time.monotonic(), seconds_of(message)
        self.traffic.received += 1
        self.traffic.dropped += len(self._newest)
        self.traffic.arrivals.append((now, stamp, len(message.data)))
        self.latest = Arrival(message, now, self.images.topic or self.topic, self._info)
        self._newest.append(self.latest)
        self._wake()
        if not stamp or not message.header.frame_id:
            self.say_once("Frames have no stamp or no frame_id: TF and RViz's 3D view need both.")

    def _receive_info(self, info: CameraInfo) -> None:
        self._info = info

    def _receive_depth(self, depth: Image) -> None:
        self._pair(lambda points: points.add_depth(depth))

    def _pair(self, add: Callable[[Points], None]) -> None:
        if self._points:
            with self._publishing, self._complaining():
                add(self._points)
                self._points.publish_paired(rectified=is_rectified(self.topic))

    @contextmanager
    def _complaining(self) -> Iterator[None]:
        """Whatever one frame brings about, the next one gets its turn."""
        try:
            yield
        except Exception as error:
            self.complain(describe(error))

    def complain(self, text: str) -> None:
        """In the log once, and on /diagnostics for as long as it recurs."""
        self.traffic.complain(text)
        self.say_once(text)

    def say_once(self, text: str) -> None:
        if text not in self._said and len(self._said) < MAX_COMPLAINTS:
            self._said.add(text)
            log.warning("%s", f"{self.name}: {text}" if self.name else text)
