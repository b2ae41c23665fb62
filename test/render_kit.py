"""Solids on flat ground, traced through real lens models, so that every distance is known.

The world is the ground frame of a camera at its origin. Nothing here uses the product's geometry.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from spino_ros import CameraPose, Intrinsics, Panoptic
from spino_ros.core.panoptic import Segment
from spino_ros.core.resize import resize_map

from kit import BALL, BOX, GRASS, SKY

SIZE, CENTRE = (720, 1280), (645.0, 352.0)
CELLS = 288, 496  # the maps of `street` for such frames
LENSES = {
    "pinhole": Intrinsics(SIZE, (900.0, 905.0), CENTRE),
    "wide": Intrinsics(SIZE, (570.0, 570.0), CENTRE, (2, 0.4, 0, 0, 0.005, 2.35, 1, 0.06)),
    "fisheye": Intrinsics(SIZE, (480.0, 480.0), CENTRE, (0.01, 0.03, -0.03, 0.005), True),
}
OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


@dataclass(frozen=True)
class Solid:
    """A box, or an upright cylinder as wide as `size` is long."""

    x: float
    y: float
    size: tuple = (0.02, 0.6, 1.7)
    yaw: float = 0.0
    round: bool = False
    lift: float = 0.0
    label: int = BOX

    @property
    def centre(self):
        return np.array([self.x, self.y, self.lift + self.size[2] / 2])

    def depths(self, origin, rays):
        turn, half = Rotation.from_euler("z", self.yaw).as_matrix(), np.divide(self.size, 2)
        start, rays = (origin - self.centre) @ turn, rays @ turn
        sides = (-half - start) / rays, (half - start) / rays
        enters, leaves = np.minimum(*sides), np.maximum(*sides)
        if self.round:
            a, b = (rays[..., :2] ** 2).sum(-1), rays[..., :2] @ start[:2]
            root = np.sqrt(b * b - a * (start[:2] @ start[:2] - half[0] ** 2))
            enters[..., 0], leaves[..., 0] = (-b - root) / a, (-b + root) / a
        enter, leave = enters.max(-1), leaves.min(-1)
        return np.where((enter < leave) & (enter > 0), enter, np.inf)


@cache
def optical_rays(lens, shape):
    (fx, fy), (cx, cy) = lens.focal, lens.centre
    pixels = (np.dstack(np.indices(shape)[::-1]) + 0.5) * np.divide(lens.size, shape)[::-1] - 0.5
    bent = (pixels - (cx, cy)) / (fx, fy)
    radius, angles = np.linalg.norm(bent, axis=2), np.linspace(0, np.radians(85), 4000)
    line = np.column_stack([np.tan(angles), 0 * angles, 1 + 0 * angles])[:, None]
    model, rest = cv2.fisheye if lens.fisheye else cv2, np.zeros(3)
    radii = model.projectPoints(line, rest, rest, np.eye(3), np.array(lens.distortion or [0.0] * 4))
    slope = np.tan(np.interp(radius, radii[0][:, 0, 0], angles))
    return np.dstack([bent * (slope / radius.clip(1e-9))[..., None], np.ones(shape)])


def camera_matrix(pose, yaw=0.0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("ZYX", [yaw, pose.pitch, pose.roll]).as_matrix() @ OPTICAL
    matrix[2, 3] = pose.height
    return matrix


def render(lens, pose, solids, shape=CELLS, yaw=0.0):
    """The true segmentation and depth. The ground is grass."""
    matrix = camera_matrix(pose, yaw)
    rays, origin = optical_rays(lens, shape) @ matrix[:3, :3].T, matrix[:3, 3]
    with np.errstate(all="ignore"):
        ground = np.where(rays[..., 2] < 0, -pose.height / rays[..., 2], np.inf)
        depths = np.array([np.full(shape, 1e3), ground, *(s.depths(origin, rays) for s in solids)])
    things = (Segment(s.label, n * (s.label in (BALL, BOX))) for n, s in enumerate(solids, 1))
    ids, depth = depths.argmin(0).astype(np.int32) + 1, depths.min(0).astype(np.float32)
    segments, sure = (Segment(SKY), Segment(GRASS), *things), np.full(shape, 230, np.uint8)
    return Panoptic(ids, segments, lens.size, sure), resize_map(depth * (ids > 1), lens.size)


def spilt(truth, direction=None):
    """With a tenth of each mask on the background: all around it, or to one (row, column) side."""
    ids, places = truth.ids.copy(), np.dstack(np.indices(truth.ids.shape))
    for number, segment in enumerate(truth.segments, 1):
        if segment.instance and (own := truth.ids == number).any():
            away = cv2.distanceTransform(np.uint8(~own), cv2.DIST_L2, 5).astype(float)
            offsets = places - places[own].mean(0)
            if direction:
                away /= (offsets @ direction / np.linalg.norm(offsets, axis=2).clip(1)).clip(
                    1e-3
                ) ** 4
            away[own] = np.inf
            ids.flat[np.argpartition(away, own.sum() // 9, None)[: own.sum() // 9]] = number
    return Panoptic(ids, truth.segments, truth.size, truth.confidence_map)


def random_view(seed):
    """A pose, and a board, a box seen from a corner or a cylinder within 10 m, before a wall."""
    rng = np.random.default_rng(seed)
    pose = CameraPose(rng.uniform(0.8, 1.6), rng.uniform(0.05, 0.2), rng.uniform(-0.05, 0.05))
    distance, bearing = rng.uniform(3.5, 9.9), rng.uniform(-0.45, 0.45)
    place, height = distance * np.array([np.cos(bearing), np.sin(bearing)]), rng.uniform(0.5, 1.6)
    solid = [
        Solid(*place, (0.02, rng.uniform(0.4, 1), height), bearing + rng.uniform(-0.4, 0.4)),
        Solid(*place, (*rng.uniform(0.3, 0.7, 2), height), bearing + rng.uniform(0.5, 1.1)),
        Solid(*place, (*[rng.uniform(0.3, 0.6)] * 2, height), round=True),
    ][seed % 3]
    return pose, [solid, Solid(place[0] + rng.uniform(1.2, 5), 0, (0.1, 60, 3), label=SKY)]


def first_contact(solid):
    """Where the line from below the camera to the solid's centre meets it."""
    aim = np.array([[solid.x, solid.y, 1e-9]])
    with np.errstate(all="ignore"):
        return aim[0, :2] * solid.depths(np.array([0, 0, 0.01]), aim)[0]


def true_scan(solids, bearings):
    rays = np.column_stack([np.cos(bearings), np.sin(bearings), 1e-9 + 0 * bearings])
    with np.errstate(all="ignore"):
        return np.min([s.depths(np.array([0, 0, 0.01]), rays) for s in solids], axis=0)


def edge_errors(space, solids, resolution=0.05):
    """Each hit's error as a share of its range, and how many free cells are behind an obstacle.

    A beam has a width, so it may give any range that is true within it.
    """
    step, hits = space.bearings[1] - space.bearings[0], np.isfinite(space.scan)
    across = [
        true_scan(solids, space.bearings[hits] + part * step) for part in np.linspace(-1, 1, 9)
    ]
    nearest = space.scan[hits].clip(np.min(across, 0), np.max(across, 0))
    grid, origin = space.grid(resolution)
    x, y = ((np.argwhere(grid == 0)[:, ::-1] + 0.5) * resolution + origin).T
    behind = np.hypot(x, y) > 1.05 * true_scan(solids, np.arctan2(y, x))
    return np.abs(space.scan[hits] / nearest - 1), behind.sum()
