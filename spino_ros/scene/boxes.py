"""An upright box around a thing's points, which are (3, n), level, and relative to the camera."""

import math
from typing import NamedTuple

import numpy as np

GAP, GAP_GROWTH = 0.1, 0.025  # metres, and metres a metre, of range that part two surfaces
FITTED = 160  # points that choose a box's heading
YAWS = np.radians(np.arange(-45, 45, 3, dtype=np.float32))
AXES = np.array([[np.cos(YAWS), np.sin(YAWS)], [-np.sin(YAWS), np.cos(YAWS)]]).transpose(2, 0, 1)
SCATTER = np.random.default_rng(0).random(FITTED)  # since a stride may fall in step with the rows


class Box(NamedTuple):
    centre: np.ndarray
    size: np.ndarray
    yaw: float


def surface(points: np.ndarray) -> np.ndarray:
    """Those that hang together in range with the median one: not what a mask has spilt onto."""
    ranges = np.sqrt(np.einsum("ij,ij->j", points, points))
    ordered, middle = np.sort(ranges), len(ranges) // 2
    gaps = np.flatnonzero(np.diff(ordered) > GAP + GAP_GROWTH * ordered[middle])
    first, last = (
        gaps[gaps < middle].max(initial=-1) + 1,
        gaps[gaps >= middle].min(initial=len(ranges) - 1),
    )
    return points[:, (ranges >= ordered[first]) & (ranges <= ordered[last])]


def fitted_box(points: np.ndarray) -> Box:
    """Turned so that its sides lie closest to the points. A round thing gets its hidden half."""
    few = points[:, (SCATTER * points.shape[1]).astype(int)]
    along = (AXES.reshape(-1, 2) @ few[:2]).reshape(len(YAWS), 2, -1)
    margins = np.minimum(along - along.min(2, keepdims=True), along.max(2, keepdims=True) - along)
    misfits = np.minimum(margins[:, 0], margins[:, 1]).mean(1)
    best = misfits.argmin()
    turned = np.vstack([AXES[best] @ points[:2], points[2]])
    low, high = turned.min(1).astype(float), turned.max(1).astype(float)
    centre, size = (low + high) / 2, high - low
    waist = few[:2, abs(few[2] - centre[2]) < size[2] / 4]
    centre[:2] = centre[:2] @ AXES[best]
    if circle := _circle(waist, misfits[best] / 2, math.hypot(*size[:2])):
        centre[:2], size[:2] = circle
    return Box(centre, size, float(YAWS[best]))


def _circle(points: np.ndarray, tolerance: float, span: float) -> tuple[np.ndarray, float] | None:
    """The centre and diameter, if (2, n) points lie on the near side of one about `span` wide."""
    if points.shape[1] < FITTED / 8:
        return None
    offsets = points - (mean := points.mean(1, dtype=float))[:, None]
    centre = np.linalg.lstsq(2 * offsets.T, (offsets**2).sum(0), rcond=None)[0]
    radii = np.hypot(*(offsets - centre[:, None]))
    radius = radii.mean()
    fits = np.abs(radii - radius).mean() < tolerance and 2 * radius < 1.2 * span
    return (mean + centre, 2 * radius) if fits and centre @ mean > 0 else None
