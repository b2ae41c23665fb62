"""Tables that tie a camera's picture to beams along the ground. A rigid mount needs each once."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spino_ros.core.resize import Size
from spino_ros.scene.ground import CameraPose
from spino_ros.scene.intrinsics import Intrinsics, cells_along, rays

BEAMS = 720  # around the ground frame's origin; the one in the middle points along x
BEAM_ANGLE = 2 * math.pi / BEAMS
RANGE_STEP = 1.015  # from one sample on a beam to the next
NEAREST = 0.05  # of the camera's height: the first sample of a beam that starts below it
MAX_CELLS = 2000  # along a side of the grid


def beam_of(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.rint(np.arctan2(y, x) / BEAM_ANGLE + BEAMS // 2).astype(np.intp) % BEAMS


def bearing_of(beams: np.ndarray) -> np.ndarray:
    return (beams - BEAMS // 2) * BEAM_ANGLE


@dataclass(frozen=True, eq=False)
class Beams:
    """The beams that a camera sees a part of."""

    numbers: np.ndarray
    """(beams,), consecutive."""
    ranges: np.ndarray
    """(samples,) in metres."""
    cells: np.ndarray
    """(beams, samples): the flat index of the map's cell that shows each, or the map's size."""


@lru_cache(maxsize=8)
def beams(intrinsics: Intrinsics, shape: Size, pose: CameraPose, max_range: float) -> Beams:
    """For a map of `shape`."""
    numbers, nearest = _field_of_view(intrinsics, shape, pose, max_range)
    count = max(2, math.ceil(math.log(max_range / nearest, RANGE_STEP)) + 1)
    ranges, bearings = max_range / RANGE_STEP ** np.arange(count)[::-1], bearing_of(numbers)
    forward, left, up = pose.matrix[:3, :3, None]
    headings = (forward * np.cos(bearings) + left * np.sin(bearings)).astype(np.float32)
    directions = headings[..., None] * np.float32(ranges) - np.float32(pose.height * up[..., None])
    return Beams(numbers, ranges, cells_along(directions, intrinsics, shape))


def _field_of_view(
    intrinsics: Intrinsics, shape: Size, pose: CameraPose, max_range: float
) -> tuple[np.ndarray, float]:
    """The beams that some ray points along, and a range short of all the ground in view."""
    seen = pose.levelled(rays(intrinsics, shape)[:, ::4, ::4].reshape(3, -1))
    seen = seen[:, np.isfinite(seen[0])]
    reach = np.hypot(seen[0], seen[1]) * pose.ground_depth(seen)
    nearest = max(0.85 * np.fmin.reduce(reach, initial=max_range), NEAREST * pose.height)
    widest = np.abs(beam_of(seen[0], seen[1]) - BEAMS // 2).max(initial=0) + 4
    return np.arange(max(0, BEAMS // 2 - widest), min(BEAMS, BEAMS // 2 + widest + 1)), nearest


@dataclass(frozen=True, eq=False)
class GridCells:
    """The cells of a grid that holds some beams. Rows run along y, and columns along x."""

    origin: tuple[float, float]
    """The x and y of the first cell's outer corner."""
    beams: np.ndarray
    ranges: np.ndarray
    """Of each cell's centre."""


@lru_cache(maxsize=8)
def grid_cells(widest: float, max_range: float, resolution: float) -> GridCells:
    """For the beams up to `widest` radians to either side."""
    reach = max_range / resolution
    behind = math.floor(reach * min(0, math.cos(widest)))
    aside = math.ceil(reach * math.sin(min(widest, math.pi / 2)))
    columns, rows = np.arange(behind, math.ceil(reach)), np.arange(-aside, aside)
    x, y = np.meshgrid(*((line + 0.5).astype(np.float32) * resolution for line in (columns, rows)))
    return GridCells((behind * resolution, -aside * resolution), beam_of(x, y), np.hypot(x, y))
