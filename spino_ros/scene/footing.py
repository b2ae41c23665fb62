"""Things placed without depth, by where their masks meet the ground."""

import math

import numpy as np

from spino_ros.core.panoptic import Panoptic
from spino_ros.scene.boxes import Box
from spino_ros.scene.ground import CameraPose

LOOKS_DOWN = math.radians(50)  # of pitch, from which a mask is a thing's plan, and not its side
MAX_SPREAD = 0.25  # of the range: an edge that seems further behind the nearest one is in the air


def boxes_on_ground(panoptic: Panoptic, unit: np.ndarray, pose: CameraPose) -> dict[int, Box]:
    """By id, relative to the camera. `unit` holds the ray of each cell."""
    is_thing = np.array([False, *(segment.instance > 0 for segment in panoptic.segments)])
    find = _lying if pose.pitch >= LOOKS_DOWN else _standing
    return find(panoptic, is_thing, unit.reshape(3, -1), pose) if is_thing.any() else {}


def _lying(
    panoptic: Panoptic, is_thing: np.ndarray, unit: np.ndarray, pose: CameraPose
) -> dict[int, Box]:
    """Seen from above, a thing is at the centre of the ground that it covers."""
    cells, count = np.flatnonzero(is_thing.take(panoptic.ids)), len(is_thing)
    seen = pose.levelled(unit.take(cells, 1))
    points = seen * pose.ground_depth(seen)
    known = np.isfinite(points[0])
    owners, points = panoptic.ids.take(cells[known]), points.compress(known, 1)
    areas = np.bincount(owners, minlength=count)
    centres = np.array([np.bincount(owners, axis, count) for axis in points]).T
    sizes = np.array(
        [_most(owners, axis, count) + _most(owners, -axis, count) for axis in points]
    ).T
    return {n: Box(centres[n] / areas[n], sizes[n], 0.0) for n in np.flatnonzero(areas).tolist()}


def _standing(
    panoptic: Panoptic, is_thing: np.ndarray, unit: np.ndarray, pose: CameraPose
) -> dict[int, Box]:
    """A thing stands where its mask meets the ground. If that is hidden, it is left out."""
    ids, count = panoptic.ids, len(is_thing)
    above, below = _borders(ids, pose.roll)
    seen = pose.levelled(unit.take(above, 1) + unit.take(below, 1))
    level, bearings = np.hypot(seen[0], seen[1]), np.arctan2(seen[1], seen[0])
    upper, lower = ids.take(above), ids.take(below)
    left, right = _most(upper, bearings, count), -_most(upper, -bearings, count)
    slopes = _most(lower, seen[2] / level, count)  # of each one's top

    reach = level * pose.ground_depth(seen)
    limits = -_most(upper, -reach, count) * (1 + np.clip(left - right, 0.01, MAX_SPREAD))
    lowest = is_thing.take(upper) & (reach <= limits.take(upper))
    grounded = lowest & ~is_thing.take(lower)  # at the frame's edge, a thing is below itself
    if panoptic.confidence_map is not None:
        grounded &= panoptic.confidence_map.take(below) > 0
    feet, owners = np.bincount(upper[lowest], minlength=count), upper[grounded]
    aside = np.abs(bearings[grounded] - (left[owners] + right[owners]) / 2)
    reach, boxes = reach[grounded], {}
    for n in np.flatnonzero(2 * np.bincount(owners, minlength=count) > feet).tolist():
        own, bearing = np.flatnonzero(owners == n), (left[n] + right[n]) / 2
        contacts = np.sort(reach[own]).tolist()
        # At its middle, unless that is off the ground, as between two legs.
        distance = min(contacts[len(own) // 2], float(reach[own[aside[own].argmin()]]))
        width, top = 2 * distance * math.tan((left[n] - right[n]) / 2), distance * slopes[n]
        centre = distance * math.cos(bearing), distance * math.sin(bearing), (top - pose.height) / 2
        size = contacts[-1] - contacts[0], width, top + pose.height
        if math.isfinite(top):
            boxes[n] = Box(np.array(centre), np.abs(size), bearing)
    return boxes


def _borders(ids: np.ndarray, roll: float) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of the cells above and below each border, as gravity has it.

    Along the frame's upper and lower edges, both are the same cell.
    """
    height, width = ids.shape
    if sideways := abs(math.sin(roll)) > abs(math.cos(roll)):
        step, ends = 1, np.arange(height) * width + [[0], [width - 1]]
    else:
        step, ends = width, np.arange(width) + np.array([[0], [ids.size - width]])
    firsts = np.flatnonzero(ids.ravel()[step:] != ids.ravel()[:-step])
    firsts = firsts[firsts % width < width - 1] if sideways else firsts
    pair = np.append(firsts, ends), np.append(firsts + step, ends)
    return pair if (math.sin(roll) if sideways else math.cos(roll)) > 0 else (pair[1], pair[0])


def _most(owners: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Each owner's largest finite value, or -inf."""
    found = np.full(count, -np.inf, np.float32)
    np.maximum.at(found, owners, np.fmax(values, -np.inf, dtype=np.float32))
    return found
