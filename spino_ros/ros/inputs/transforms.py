"""TF as 4x4 matrices. Where tf2 is not installed, it knows no frames."""

import time
from importlib.util import find_spec
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from spino_ros.ros.messages import matrix_of, seconds_of

HAS_TF2 = find_spec("tf2_ros") is not None
if HAS_TF2:
    import tf2_ros

WARM_UP = 2.0  # seconds that a new listener may take to hear of every frame
JUMP = 1.0  # seconds by which stamps go back when a bag starts again
KEPT_FRAMES = 64


class Transforms:
    """Each look-up is of a header's frame, in the frame `target`."""

    def __init__(self, node: Node) -> None:
        self._node, self._since = node, 0.0
        self._buffer: Any = tf2_ros.Buffer() if HAS_TF2 else None
        self._listener: Any = None
        self._stamps: dict[str, float] = {}

    def listen(self, wanted: bool) -> None:
        """Only while it is needed, since a robot's /tf keeps Python busy."""
        if wanted and HAS_TF2 and not self._listener:
            self._listener = tf2_ros.TransformListener(self._buffer, self._node)
            self._since = time.monotonic()
        elif self._listener and not wanted:
            self._listener.unregister()
            self._listener = None

    @property
    def warming_up(self) -> bool:
        return HAS_TF2 and (not self._listener or time.monotonic() < self._since + WARM_UP)

    def at_stamp(self, target: str, header: Header) -> np.ndarray | None:
        stamp = seconds_of(header)
        if self._buffer and stamp < self._stamps.get(header.frame_id, 0) - JUMP:
            self._buffer.clear()  # or it would refuse the transforms as too old
        self._stamps = {**dict([*self._stamps.items()][-KEPT_FRAMES:]), header.frame_id: stamp}
        found = self._lookup(target, header, Time.from_msg(header.stamp))
        return found and matrix_of(found.transform)

    def latest(self, target: str, header: Header) -> np.ndarray | None:
        found = self._lookup(target, header, Time())
        return found and matrix_of(found.transform)

    def links(self, target: str, header: Header) -> bool:
        return self._lookup(target, header, Time()) is not None

    def pending(self, target: str, header: Header) -> bool:
        """Whether the frames are linked, but not yet up to the stamp. A static link has stamp 0."""
        found = self._lookup(target, header, Time())
        return bool(found) and 0 < seconds_of(found.header) < seconds_of(header)

    def _lookup(self, target: str, header: Header, when: Time) -> Any:
        if not self._listener:
            return None
        frames = target.lstrip("/"), header.frame_id.lstrip("/")
        try:
            return self._buffer.lookup_transform_core(*frames, when)
        except tf2_ros.TransformException:
            return None
