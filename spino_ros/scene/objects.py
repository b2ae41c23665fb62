"""Things in metres: where each is, how large, and how fast."""

import math
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.core.resize import resize_map
from spino_ros.scene.boxes import Box, boxes_by_depth
from spino_ros.scene.footing import boxes_on_ground
from spino_ros.scene.ground import LEVEL, MAX_RANGE, CameraPose
from spino_ros.scene.intrinsics import Intrinsics, check_same_view, rays

WINDOW, MAX_SIGHTINGS = 0.6, 64  # seconds, and frames, over which a velocity is fitted


@dataclass(frozen=True, eq=False)
class Object3D:
    """An upright box around a thing."""

    label: int
    instance: int
    score: float
    position: np.ndarray
    """Of the box's centre, in metres."""
    size: np.ndarray
    """Along its own axes, of which the last is up."""
    rotation: np.ndarray
    """3x3, with those axes as its columns."""
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def transformed(self, matrix: np.ndarray) -> "Object3D":
        """In another frame, by a 4x4 transform."""
        turn = matrix[:3, :3]
        return replace(
            self,
            position=turn @ self.position + matrix[:3, 3],
            rotation=turn @ self.rotation,
            velocity=turn @ self.velocity,
        )


def locate_objects(
    panoptic: Panoptic,
    intrinsics: Intrinsics,
    pose: CameraPose | None = None,
    depth: np.ndarray | None = None,
    max_range: float = MAX_RANGE,
) -> list[Object3D]:
    """The things that can be placed, in the ground frame, or without a pose in the optical frame.

    A thing is placed by aligned `depth` in metres, and where that has none, by the ground.
    """
    if pose is None and depth is None:
        raise SpinoError("A picture alone has no metres: give a pose or depth.")
    check_same_view(panoptic.size, intrinsics, depth)
    shape, axes = (panoptic.ids.shape[0], panoptic.ids.shape[1]), pose or LEVEL
    unit, things = rays(intrinsics, shape), sum(s.instance > 0 for s in panoptic.segments)
    boxes = {} if depth is None else boxes_by_depth(panoptic, unit, resize_map(depth, shape), pose)
    if pose and len(boxes) < things:
        boxes = boxes_on_ground(panoptic, unit, pose) | boxes
    objects = [
        _object(panoptic.segments[number - 1], box, axes.height)
        for number, box in sorted(boxes.items())
        if math.hypot(*box.centre[:2]) <= max_range
    ]
    return objects if pose else [one.transformed(LEVEL.inverse) for one in objects]


def _object(segment: Segment, box: Box, height: float) -> Object3D:
    cos, sin = math.cos(box.yaw), math.sin(box.yaw)
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    position = np.add(box.centre, (0, 0, height))
    return Object3D(segment.label, segment.instance, segment.score, position, box.size, rotation)


class Velocities:
    """Fits each tracked object's velocity to its last positions. Stamps are in seconds."""

    def __init__(self) -> None:
        self._paths: dict[int, deque[tuple[float, ...]]] = {}
        self._stamp = -math.inf

    def __call__(self, objects: list[Object3D], stamp: float) -> list[Object3D]:
        """A new object's velocity is 0."""
        if stamp < self._stamp:
            self._paths = {}
        # Frames that are further apart than the window still give a velocity.
        oldest, self._stamp = min(self._stamp, stamp - WINDOW), stamp
        self._paths = {key: path for key, path in self._paths.items() if path[-1][0] >= oldest}
        moving = []
        for one in objects:
            path = self._paths.setdefault(one.instance, deque(maxlen=MAX_SIGHTINGS))
            path.append((stamp, *one.position))
            while path[0][0] < oldest:
                path.popleft()
            table = np.array(path) - path[0]
            times = table[:, 0] - table[:, 0].mean()
            moving.append(replace(one, velocity=times @ table[:, 1:] / (times @ times or 1)))
        return moving
