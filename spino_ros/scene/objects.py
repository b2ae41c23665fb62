"""Things in metres: where each is, how large, and how fast."""

import math
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.core.resize import resize_map
from spino_ros.scene.boxes import Box, fitted_box, surface
from spino_ros.scene.ground import MAX_RANGE, CameraPose
from spino_ros.scene.intrinsics import Intrinsics, check_same_view, rays

LEVEL = CameraPose(1.0)  # whose axes stand in for those of an unknown pose
LOOKS_DOWN = math.radians(50)  # of pitch, from which a mask is a thing's plan, and not its side
ON_GROUND = 0.04  # metres of height, under which a point is the ground's
MIN_POINTS, MAX_POINTS = 4, 1500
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
    check_same_view(panoptic.size, intrinsics, depth)
    shape, axes = (panoptic.ids.shape[0], panoptic.ids.shape[1]), pose or LEVEL
    unit, objects = rays(intrinsics, shape), []
    depth = None if depth is None else resize_map(depth, shape)
    for number, (left, top, right, bottom) in enumerate(panoptic.windows().tolist(), 1):
        segment, window = panoptic.segments[number - 1], np.s_[top:bottom, left:right]
        if not (segment.instance and right):
            continue
        inside, box = panoptic.ids[window] == number, None
        stride = math.ceil(math.sqrt(inside.size / MAX_POINTS))
        coarse = tuple(slice(side.start, side.stop, stride) for side in window)
        kept = inside[::stride, ::stride]
        seen = axes.levelled(unit[(..., *coarse)].reshape(3, -1)).reshape(3, *kept.shape)
        if depth is not None:
            box = _by_depth(seen, kept, depth[coarse], pose)
        if box is None and pose and pose.pitch >= LOOKS_DOWN:
            box = _lying(seen[:, kept], pose)
        elif box is None and pose:
            box = _standing(seen[:, kept], _feet(panoptic, number, window, unit, pose), pose)
        if box and math.hypot(*box.centre[:2]) <= max_range:
            objects.append(_object(segment, box, axes.height))
    return objects if pose else [one.transformed(np.linalg.inv(LEVEL.matrix)) for one in objects]


def _object(segment: Segment, box: Box, height: float) -> Object3D:
    cos, sin = math.cos(box.yaw), math.sin(box.yaw)
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    position = np.add(box.centre, (0, 0, height))
    return Object3D(segment.label, segment.instance, segment.score, position, box.size, rotation)


def _by_depth(
    seen: np.ndarray, inside: np.ndarray, depth: np.ndarray, pose: CameraPose | None
) -> Box | None:
    """`seen` holds the levelled rays of a window. Boxes are relative to the camera."""
    measured = (depth > 0) & (depth < np.inf)
    valid = inside & measured & np.isfinite(seen[0])
    if np.count_nonzero(valid) < MIN_POINTS:
        return None
    points = seen * np.where(measured, depth, np.nan)
    raised = valid & (points[2] > ON_GROUND - pose.height if pose else ~_level(points, valid))
    mostly = 2 * np.count_nonzero(raised) > np.count_nonzero(valid)  # or the thing itself is flat
    box = fitted_box(
        surface(points.reshape(3, -1).compress((raised if mostly else valid).ravel(), 1))
    )
    if pose and mostly and (gap := box.centre[2] - box.size[2] / 2 + pose.height) < 3 * ON_GROUND:
        box.centre[2] -= gap / 2  # its foot was taken for the ground
        box.size[2] += gap
    return box


def _level(points: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Where (3, rows, columns) points recede faster than they rise, by more than noise does."""
    receding, _, rising = np.abs(np.diff(points, axis=1))
    known = np.sort(receding[inside[1:] & (receding >= 0)])
    upright = receding <= np.maximum(1.5 * rising, 5 * known[len(known) // 2] if len(known) else 0)
    level = np.ones(inside.shape, bool)
    level[1:] = ~upright
    level[:-1] &= ~upright
    return level


def _lying(seen: np.ndarray, pose: CameraPose) -> Box | None:
    """Seen from above, a thing is at the centre of the ground that it covers."""
    points = seen * pose.ground_depth(seen)
    if not (points := points[:, np.isfinite(points[0])]).size:
        return None
    return Box(points.mean(1), np.ptp(points, axis=1), 0.0)


def _feet(
    panoptic: Panoptic, number: int, window: tuple[slice, ...], unit: np.ndarray, pose: CameraPose
) -> tuple[np.ndarray, np.ndarray]:
    """The levelled rays along a mask's lower edge, and whether each has the ground below it."""
    ids, across = panoptic.ids, round(math.sin(pose.roll))
    down = 0 if across else round(math.cos(pose.roll))
    inside = np.pad(ids[window] == number, 1)
    edge = np.nonzero(inside > np.roll(inside, (-down, -across), (0, 1)))
    own = edge[0] + window[0].start - 1, edge[1] + window[1].start - 1
    below = (own[0] + down).clip(0, ids.shape[0] - 1), (own[1] + across).clip(0, ids.shape[1] - 1)
    is_thing = np.array([False, *(segment.instance > 0 for segment in panoptic.segments)])
    grounded = ~is_thing[ids[below]]  # at the frame's edge, the thing is below itself
    if panoptic.confidence_map is not None:
        grounded &= panoptic.confidence_map[below] > 0
    return pose.levelled(unit[(..., *own)] + unit[(..., *below)]), grounded


def _standing(
    seen: np.ndarray, feet: tuple[np.ndarray, np.ndarray], pose: CameraPose
) -> Box | None:
    """A thing stands where its mask meets the ground. Edges much further off are in the air."""
    edge, grounded = feet
    reach = np.hypot(edge[0], edge[1]) * pose.ground_depth(edge)
    if not ((seen := seen[:, np.isfinite(seen[0])]).size and np.isfinite(reach).any()):
        return None
    bearings, nearest = np.arctan2(seen[1], seen[0]), np.nanmin(reach)
    left, right = bearings.max(), bearings.min()
    lowest = reach <= nearest * (1 + min(left - right, 0.25))
    if 2 * np.count_nonzero(lowest & grounded) < np.count_nonzero(lowest):
        return None
    contacts, bearing = np.sort(reach[lowest & grounded]), (left + right) / 2
    distance = contacts[len(contacts) // 2]
    top = distance * (seen[2] / np.hypot(seen[0], seen[1])).max()
    centre = distance * math.cos(bearing), distance * math.sin(bearing), (top - pose.height) / 2
    size = (
        contacts[-1] - contacts[0],
        2 * distance * math.tan((left - right) / 2),
        top + pose.height,
    )
    return Box(np.array(centre), np.abs(size), bearing)


class Velocities:
    """Fits each tracked object's velocity to its last positions. Stamps are in seconds."""

    def __init__(self) -> None:
        self._paths: dict[int, deque[tuple[float, ...]]] = {}
        self._stamp = -math.inf

    def __call__(self, objects: list[Object3D], stamp: float) -> list[Object3D]:
        """A new object's velocity is 0."""
        if stamp <= self._stamp:
            self._paths = {}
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
