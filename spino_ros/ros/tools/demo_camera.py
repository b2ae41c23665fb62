"""The demo's camera: it sends a frame over DDS, and draws what the node answers."""

import math
import subprocess
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from spino_ros.core.drawing import view_from_above
from spino_ros.core.errors import SpinoError
from spino_ros.core.labels import LabelSpace
from spino_ros.data.encodings import decode_image
from spino_ros.ros.messages import TRACK, image_message
from spino_ros.ros.outputs.topics import LATCHED, SCENE_TOPICS, TOPICS
from spino_ros.scene.ground import MAX_RANGE, CameraPose

PERIOD = Duration(seconds=0.1)  # between stamps: uneven ones would look like lost frames
GIVE_UP = 1800.0  # seconds, since the first frame may wait for an engine to be built
FIRST_RESEND, RESEND = 2.0, 20.0  # seconds; once the node listens, a copy only doubles its work


@dataclass(frozen=True)
class Mount:
    """What the view from above takes the camera to be."""

    height: float = 1.2
    pitch: float = 0.0
    field_of_view: float = 70.0
    """Degrees, from left to right."""

    def __post_init__(self) -> None:
        CameraPose(self.height, self.pitch)
        if not 1 <= self.field_of_view <= 160:
            raise SpinoError(f"A field of view cannot be {self.field_of_view}: give 1 to 160.")

    def __str__(self) -> str:
        return f"Assumed: {self.height:g} m high, {self.field_of_view:g} degrees wide"

    def calibration(self, height: int, width: int) -> CameraInfo:
        focal = width / 2 / math.tan(math.radians(self.field_of_view) / 2)
        matrix = np.array([focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1])
        return CameraInfo(height=height, width=width, k=matrix)


class DemoCamera:
    def __init__(
        self,
        node: Node,
        process: "subprocess.Popen[bytes]",
        mount: Mount,
        labels: LabelSpace,
        with_grid: bool,
    ) -> None:
        self._stamp, self._process = node.get_clock().now(), process
        self._mount, self._labels, self._resend = mount, labels, FIRST_RESEND
        self._images = node.create_publisher(Image, "spino/camera/demo", 1)
        self._infos = node.create_publisher(CameraInfo, "spino/camera/camera_info", LATCHED)
        kinds = {name: kind for name, (kind, _) in (*TOPICS.items(), *SCENE_TOPICS.items())}
        wanted = "overlay", "tracks", *["grid"] * with_grid
        self._answers: dict[str, Any] = {name: kinds[name]() for name in wanted if name in kinds}
        for name in self._answers:
            node.create_subscription(kinds[name], f"spino/{name}", partial(self._hear, name), 1)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)

    def _hear(self, name: str, answer: Any) -> None:
        self._answers[name] = answer

    def ask(self, rgb: np.ndarray) -> np.ndarray:
        """Publishes a frame, and returns the node's overlay beside the view from above."""
        self._stamp += PERIOD
        header = Header(stamp=self._stamp.to_msg(), frame_id="camera")
        message, start, sent = image_message(header, rgb), time.monotonic(), -math.inf
        while any(answer.header.stamp != header.stamp for answer in self._answers.values()):
            if self._process.poll() is not None:
                raise SpinoError("The node has ended: its last line above gives the cause.")
            if time.monotonic() - start > GIVE_UP:
                raise SpinoError("The node does not answer: its log above gives the cause.")
            if time.monotonic() - sent > self._resend:
                self._infos.publish(self._mount.calibration(*rgb.shape[:2]))
                self._images.publish(message)
                sent = time.monotonic()
            self._executor.spin_once(timeout_sec=0.1)
        self._resend = RESEND
        return np.hstack([decode_image(self._answers["overlay"]), self._from_above(len(rgb))])

    def _from_above(self, side: int) -> np.ndarray:
        tracks = np.frombuffer(self._answers["tracks"].data, TRACK)
        turn = CameraPose(self._mount.height, self._mount.pitch).matrix[:2, :3]
        xs, ys = turn @ [tracks[axis] for axis in "xyz"]
        classes = [self._labels[label] for label in tracks["label"]]
        things = [*zip(xs, ys, tracks["width"], classes, strict=True)]
        cells, origin, resolution = np.full((1, 1), -1), (0.0, 0.0), 1.0
        if grid := self._answers.get("grid"):
            cells = np.frombuffer(grid.data, np.int8).reshape(grid.info.height, grid.info.width)
            corner = grid.info.origin.position
            origin, resolution = (corner.x, corner.y), grid.info.resolution
        return view_from_above(cells, origin, resolution, things, MAX_RANGE, side)
