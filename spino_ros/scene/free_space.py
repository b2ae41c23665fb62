"""Where a robot may drive, and what stops it, in the ground frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import resize_map
from spino_ros.core.static_mask import ego_label
from spino_ros.scene.beams import (
    BEAM_ANGLE,
    BEAMS,
    MAX_CELLS,
    RANGE_STEP,
    Beams,
    beam_of,
    beams,
    bearing_of,
    grid_cells,
)
from spino_ros.scene.ground import MAX_RANGE, CameraPose
from spino_ros.scene.intrinsics import Intrinsics, check_same_view, rays

UNSEEN, FREE, DOUBT, BLOCKED = range(4)  # what a cell of the map says
GRID_UNKNOWN, GRID_FREE, GRID_OCCUPIED = -1, 0, 100
MIN_CONFIDENCE = 102  # of 255, under which drivable ground is in doubt
RIM = np.ones((7, 7), np.uint8)  # cells around an obstacle, in which doubt is the obstacle's own
STEP, SLOPE = 0.1, 0.05  # metres, and metres a metre, by which ground may leave its plane
MAX_HEIGHT, RESOLUTION = 2.0, 0.05  # metres
STRIDE = 2  # cells between the obstacles that are measured by depth
INSET = 1.25  # times the range of the nearest ground in view, at which the lookout stands


@dataclass(frozen=True, eq=False)
class FreeSpace:
    """Along each beam, the ground is known to be free from `near` to `far`, in metres."""

    bearings: np.ndarray
    """(beams,) in radians, evenly spaced from right to left."""
    near: np.ndarray
    far: np.ndarray
    """Both NaN for a beam without free ground."""
    scan: np.ndarray
    """Where an obstacle ends the free ground; inf if that reaches `max_range`, and else NaN."""
    obstacles: np.ndarray
    """(n, 3) float32 points."""
    max_range: float
    lookout: tuple[float, float] | None
    """The x and y of a place just inside the ground in view, whatever is on it."""

    @property
    def min_range(self) -> float:
        """Nearer than this, the camera sees nothing."""
        return float(np.fmin.reduce(np.append(self.near, self.scan), initial=self.max_range))

    def clearing(self, resolution: float = RESOLUTION) -> np.ndarray:
        """(n, 3), relative to the `lookout`: where the free ground ends, all around that.

        A costmap frees all cells on the line from a cloud's origin to each point. Lines from
        below the camera would cross the ground that it cannot see, and what has been marked there.
        """
        if self.lookout is None:
            return np.zeros((0, 3), np.float32)
        grid, corner = self.grid(resolution)
        centre = (np.subtract(self.lookout, corner) / resolution - 0.5).tolist()
        steps, flags = math.ceil(math.hypot(*grid.shape)), cv2.WARP_FILL_OUTLIERS
        mask = (grid == GRID_FREE).view(np.uint8)
        free = cv2.warpPolar(mask, (steps, BEAMS), centre, steps, flags)
        ranges = np.where(free[:, 0], free.argmin(1) * resolution, np.nan)
        return _on_ground(np.arange(BEAMS) * BEAM_ANGLE, ranges)

    def grid(self, resolution: float = RESOLUTION) -> tuple[np.ndarray, tuple[float, float]]:
        """int8 rows along y of 0 (free), 100 (occupied) and -1 (unknown), and their corner."""
        if not 2 * self.max_range <= MAX_CELLS * resolution:
            raise SpinoError(
                f"A grid of {resolution} m cells out to {self.max_range} m is over {MAX_CELLS} "
                "cells wide: raise grid_resolution, or lower max_range."
            )
        cells = grid_cells(float(-self.bearings[0]), self.max_range, resolution)
        near, far = np.full((2, BEAMS), np.nan, np.float32)
        own = beam_of(np.cos(self.bearings), np.sin(self.bearings))
        near[own], far[own] = self.near, self.far
        far[:] = np.minimum(far, np.minimum(np.roll(far, 1), np.roll(far, -1))) - resolution / 2
        free = (cells.ranges >= near.take(cells.beams)) & (cells.ranges <= far.take(cells.beams))
        grid = free.view(np.int8) + np.int8(GRID_UNKNOWN)
        columns, rows = (
            np.floor((self.obstacles[:, axis] - corner) / resolution).astype(np.intp)
            for axis, corner in enumerate(cells.origin)
        )
        grid[rows.clip(0, grid.shape[0] - 1), columns.clip(0, grid.shape[1] - 1)] = GRID_OCCUPIED
        return grid, cells.origin


def find_free_space(
    panoptic: Panoptic,
    labels: LabelSpace,
    drivable: Sequence[str],
    intrinsics: Intrinsics,
    pose: CameraPose,
    depth: np.ndarray | None = None,
    max_range: float = MAX_RANGE,
    max_height: float = MAX_HEIGHT,
) -> FreeSpace:
    """Follows each beam over the classes named `drivable`, until anything else comes.

    Without aligned `depth` in metres, all that the camera sees is taken to be on the ground.
    """
    check_same_view(panoptic.size, intrinsics, depth)
    shape = panoptic.ids.shape[0], panoptic.ids.shape[1]
    table, states = beams(intrinsics, shape, pose, max_range), _states(panoptic, labels, drivable)
    raised, reach = np.zeros((0, 3), np.float32), np.full(len(table.numbers), np.inf)
    if depth is not None:
        depth, unit = resize_map(depth, shape), rays(intrinsics, shape)
        raised = _measured(states, unit, depth, pose, max_range, max_height)
        beam = (beam_of(*raised.T[:2]) - table.numbers[0]).clip(0, len(reach) - 1)
        np.minimum.at(reach, beam, np.hypot(*raised.T[:2]).astype(float))

    along = np.append(states, np.uint8(UNSEEN)).take(table.cells)
    near, far, ending, hit, cell = _follow(along, table)
    bearings = bearing_of(table.numbers)
    if depth is not None:
        # Depth tells where the first obstacle really is, and whether it is too high to matter.
        x, y, z = _points(unit.reshape(3, -1)[:, cell], depth.ravel()[cell], pose)
        measured, overhead = np.hypot(x, y), z > max_height
        known = (hit > 0) & (z > -STEP - SLOPE * measured)
        hit = np.where(overhead, np.nan, np.where(known, measured, hit))
        ending = np.where(overhead & (ending == BLOCKED), DOUBT, ending)
        far = np.where((ending == BLOCKED) & (far > 0), hit, far)
    hit = np.fmin(hit, reach)
    met = (hit <= max_range) & ((ending == BLOCKED) | (hit <= far))
    open_ended = (ending == FREE) | (far > max_range)
    scan = np.where(met, hit, np.where(open_ended, np.inf, np.nan))
    far = np.minimum(far, np.minimum(hit, max_range))
    near, far = np.where(near < far, [near, far], np.nan)
    obstacles = np.vstack([raised, _on_ground(bearings, np.where(hit <= max_range, hit, np.nan))])
    return FreeSpace(bearings, near, far, scan, obstacles, max_range, _lookout(along, table))


def _states(panoptic: Panoptic, labels: LabelSpace, drivable: Sequence[str]) -> np.ndarray:
    """What has no confidence at all was not looked at, as under a static mask."""
    kinds, ego = {labels.index(name): FREE for name in drivable}, ego_label(labels)
    values = [UNSEEN if s.label == ego else kinds.get(s.label, BLOCKED) for s in panoptic.segments]
    states = panoptic.per_cell(values, DOUBT, np.uint8)
    if (confidence := panoptic.confidence_map) is not None:
        states += (states == FREE) & (confidence < MIN_CONFIDENCE)
        states *= confidence > 0
    # Confidence dips wherever two classes meet, which would hide every obstacle behind doubt.
    states += (states == DOUBT) & (cv2.dilate(states, RIM) == BLOCKED)
    return states


def _measured(
    states: np.ndarray,
    unit: np.ndarray,
    depth: np.ndarray,
    pose: CameraPose,
    max_range: float,
    max_height: float,
) -> np.ndarray:
    """(n, 3): what is not drivable, and what stands out of the ground, whatever its class."""
    kinds, depths = (values[::STRIDE, ::STRIDE].ravel() for values in (states, depth))
    x, y, z = points = _points(unit[:, ::STRIDE, ::STRIDE].reshape(3, -1), depths, pose)
    reach = np.sqrt(x * x + y * y)
    uneven = np.abs(z) > STEP + SLOPE * reach
    # A drop is in the way from where the ground should have been.
    if len(drops := np.flatnonzero(uneven & (z < 0))):
        points[:2, drops] *= (shrink := pose.height / (pose.height - z[drops]))
        z[drops], reach[drops] = 0, reach[drops] * shrink
    blocked = (kinds == BLOCKED) | (uneven & (kinds != UNSEEN))
    return points.compress(blocked & (reach <= max_range) & (z <= max_height), 1).T


def _points(unit: np.ndarray, depths: np.ndarray, pose: CameraPose) -> np.ndarray:
    """(3, n) in the ground frame, and NaN in holes."""
    points = pose.levelled(unit) * np.where((depths > 0) & (depths < np.inf), depths, np.nan)
    points[2] += pose.height
    return points


def _follow(along: np.ndarray, table: Beams) -> tuple[np.ndarray, ...]:
    """For each beam of (beams, samples) states: where the free ground in view begins and ends,
    the state that ends it, the range of the first obstacle, and that one's cell.
    """
    every, steps = np.arange(len(along)), np.arange(along.shape[1], dtype=np.int16)
    first = (along != UNSEEN).argmax(1)
    stop = ((along != FREE) & (steps >= first[:, None].astype(np.int16))).argmax(1)
    ending = np.where(stop >= first, along[every, stop], FREE)
    edges = table.ranges / np.sqrt(RANGE_STEP)  # half way from the sample before
    has_free = along[every, first] == FREE
    near = np.where(has_free, table.ranges[first], np.nan)
    far = np.where(has_free, np.where(ending == FREE, table.ranges[-1], edges[stop]), np.nan)
    obstacle = (along == BLOCKED).argmax(1)
    found = along[every, obstacle] == BLOCKED
    cell = np.where(found, table.cells[every, obstacle], 0)
    return near, far, ending, np.where(found, edges[obstacle], np.nan), cell


def _lookout(along: np.ndarray, table: Beams) -> tuple[float, float] | None:
    """On the middle one of the beams that are in view."""
    if not len(shown := np.flatnonzero(along.any(1))):
        return None
    ranges = table.ranges[along[beam := shown[len(shown) // 2]] != UNSEEN]
    reach = min(INSET * ranges[0], (ranges[0] + ranges[-1]) / 2)
    bearing = float(bearing_of(table.numbers)[beam])
    return reach * math.cos(bearing), reach * math.sin(bearing)


def _on_ground(bearings: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    points = np.column_stack([ranges * np.cos(bearings), ranges * np.sin(bearings), 0 * ranges])
    return points[np.isfinite(ranges)].astype(np.float32)
