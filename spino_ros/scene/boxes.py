"""Things placed by depth: an upright box around each one's points.

Points are (3, n), along the ground frame's axes, and relative to the camera.
"""

import math
from typing import NamedTuple

import numpy as np

from spino_ros.core.panoptic import Panoptic
from spino_ros.scene.ground import LEVEL, CameraPose

ON_GROUND = 0.04  # metres of height, under which a point is the ground's
GAP, GAP_GROWTH = 0.1, 0.025  # metres, and metres a metre, of range that part two surfaces
MIN_POINTS, MAX_POINTS = 4, 4000  # of a thing, and of the window around it
FITTED = 128  # points that choose a box's heading
SCATTER = np.random.default_rng(0).random(FITTED)  # since a stride may fall in step with the rows
YAWS = np.radians(np.arange(-45, 45, 3, dtype=np.float32))
AXES = np.array([[np.cos(YAWS), np.sin(YAWS)], [-np.sin(YAWS), np.cos(YAWS)]]).transpose(2, 0, 1)


class Box(NamedTuple):
    centre: np.ndarray
    size: np.ndarray
    yaw: float


def boxes_by_depth(
    panoptic: Panoptic, unit: np.ndarray, depth: np.ndarray, pose: CameraPose | None
) -> dict[int, Box]:
    """By id. `unit` and `depth` hold the ray and the metres of each cell."""
    boxes = {}
    for number, (left, top, right, bottom) in enumerate(panoptic.windows().tolist(), 1):
        if panoptic.segments[number - 1].instance and right:
            stride = math.ceil(math.sqrt((right - left) * (bottom - top) / MAX_POINTS))
            window = np.s_[..., top:bottom:stride, left:right:stride]
            seen = unit[window] * np.where((z := depth[window]) > 0, z, np.nan).clip(max=1e4)
            points = (pose or LEVEL).levelled(seen.reshape(3, -1))
            inside = (panoptic.ids[window] == number) & (seen[2] < 1e4)
            if np.count_nonzero(inside) >= MIN_POINTS:
                boxes[number] = _without_background(points, inside, pose)
    return boxes


def _without_background(points: np.ndarray, inside: np.ndarray, pose: CameraPose | None) -> Box:
    """A mask spills onto the ground, which is low or level, and onto what is behind a gap."""
    raised = inside.ravel() & (
        points[2] > ON_GROUND - pose.height if pose else _upright(points, inside).ravel()
    )
    mostly = 2 * np.count_nonzero(raised) > np.count_nonzero(inside)  # or the thing itself is flat
    box = _fitted(_surface(points.compress(raised if mostly else inside.ravel(), 1)))
    if pose and mostly and (gap := box.centre[2] - box.size[2] / 2 + pose.height) < 3 * ON_GROUND:
        box.centre[2] -= gap / 2  # its foot was taken for the ground
        box.size[2] += gap
    return box


def _upright(points: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Where a window's points rise faster than they recede, noise aside."""
    receding, _, rising = np.abs(np.diff(points.reshape(3, *inside.shape), axis=1))
    known = np.sort(receding[inside[1:] & (receding >= 0)])
    steep = receding <= np.maximum(1.5 * rising, 5 * known[len(known) // 2] if len(known) else 0)
    upright = np.zeros(inside.shape, bool)
    upright[1:] = steep
    upright[:-1] |= steep
    return upright


def _surface(points: np.ndarray) -> np.ndarray:
    """Those that hang together in range with the median one."""
    ranges = np.sqrt((points * points).sum(0))
    ordered, middle = np.sort(ranges), len(ranges) // 2
    gaps = np.flatnonzero(ordered[1:] - ordered[:-1] > GAP + GAP_GROWTH * ordered[middle]).tolist()
    first = max((gap + 1 for gap in gaps if gap < middle), default=0)
    last = min((gap for gap in gaps if gap >= middle), default=-1)
    return points.compress((ranges >= ordered[first]) & (ranges <= ordered[last]), 1)


def _fitted(points: np.ndarray) -> Box:
    """Turned so that its sides lie closest to the points. A round thing gets its hidden half."""
    few = points.take((SCATTER * points.shape[1]).astype(int), 1)
    along = few[:2].T @ AXES.reshape(-1, 2).T
    margins = np.minimum(along - along.min(0), along.max(0) - along)
    misfits = np.minimum(margins[:, ::2], margins[:, 1::2]).sum(0) / FITTED
    best, turned = misfits.argmin(), points.copy()
    turned[:2] = AXES[best] @ points[:2]
    low, high = turned.min(1).astype(float), turned.max(1).astype(float)
    centre, size = (low + high) / 2, high - low
    centre[:2] = centre[:2] @ AXES[best]
    waist = points.compress(abs(points[2] - centre[2]) < size[2] / 12, 1)
    if circle := _circle(waist[:2], misfits[best] / 2, math.hypot(*size[:2])):
        centre[:2], size[:2] = circle
    return Box(centre, size, float(YAWS[best]))


def _circle(points: np.ndarray, tolerance: float, span: float) -> tuple[np.ndarray, float] | None:
    """The centre and diameter, if (2, n) points lie on the near side of one about `span` wide."""
    if (count := points.shape[1]) < 2 * MIN_POINTS:
        return None
    offsets = points - (mean := points.sum(1, dtype=float) / count)[:, None]
    (xx, xy), (_, yy) = (offsets @ offsets.T).tolist()
    if (determinant := xx * yy - xy * xy) <= 0:
        return None
    centre = [[yy, -xy], [-xy, xx]] @ (offsets @ (offsets * offsets).sum(0)) / (2 * determinant)
    radii = np.hypot(*(offsets - centre[:, None]))
    radius = radii.sum() / count
    fits = 2 * radius < 1.2 * span and np.abs(radii - radius).sum() < tolerance * count
    return (mean + centre, 2 * radius) if fits and centre @ mean > 0 else None
