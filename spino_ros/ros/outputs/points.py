"""Pairing results with depth images, for `points`."""

import time
from collections import deque

from rclpy.publisher import Publisher
from sensor_msgs.msg import Image

from spino_ros.core.errors import SpinoError
from spino_ros.data.encodings import decode_depth
from spino_ros.ros.messages import cloud_message, intrinsics_of, seconds_of
from spino_ros.ros.outputs.topics import Result
from spino_ros.scene.points import labelled_points

KEPT = 45  # depth images: those that arrive while a slow CPU works on their frame
PATIENCE = 0.5  # seconds to wait for depth that is later than its frame


class Points:
    """Depth may come before its frame's result or after it, so each waits for the other."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._depths: deque[Image] = deque(maxlen=KEPT)
        self._waiting: deque[tuple[Result, float]] = deque(maxlen=KEPT)

    def add_depth(self, depth: Image) -> None:
        if self._depths and seconds_of(depth) < seconds_of(self._depths[-1]):
            self._depths.clear()  # the clock has jumped back
        self._depths.append(depth)

    def add_result(self, result: Result) -> None:
        if self._publisher.get_subscription_count():
            self._waiting.append((result, time.monotonic() + PATIENCE))

    def clear(self) -> None:
        self._depths.clear()
        self._waiting.clear()

    def publish_paired(self, rectified: bool) -> None:
        """Publishes for every result whose nearest depth is known by now."""
        while self._waiting:
            result, deadline = self._waiting[0]
            stamp, tolerance = seconds_of(result), result.settings.depth_tolerance
            overtaken = self._depths and seconds_of(self._depths[-1]) >= stamp
            if not overtaken and time.monotonic() < deadline:
                return
            self._waiting.popleft()
            depth = min(
                reversed(self._depths), key=lambda d: abs(seconds_of(d) - stamp), default=None
            )
            if depth is None or abs(seconds_of(depth) - stamp) > tolerance:
                raise SpinoError(
                    f"No depth image is within {tolerance} s of the frame: "
                    "check the depth topic and its stamps, or raise depth_tolerance."
                )
            frames = {message.header.frame_id.lstrip("/") for message in (depth, result)} - {""}
            if len(frames) > 1 and not result.settings.depth_aligned:
                raise SpinoError(
                    f"Depth is in the frame {depth.header.frame_id} and the image in "
                    f"{result.header.frame_id}, so labels would land on the wrong points: give "
                    "depth that is aligned to the camera or, if it is, set depth_aligned."
                )
            intrinsics, stride = intrinsics_of(result.info, rectified), result.settings.point_stride
            points = labelled_points(
                result.rgb, result.panoptic, decode_depth(depth), intrinsics, stride
            )
            self._publisher.publish(cloud_message(result.header, points))
