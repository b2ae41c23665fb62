"""Outlines and run lengths as masks. A pixel's centre is at half past its coordinates."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as coco_masks

from spino_ros.core.resize import Size
from spino_ros.labelling.formats.shapes import CroppedMask

OVERHANG = 10  # pictures: no outline that is meant for this one reaches further


def validate_points(points: ArrayLike, size: Size) -> np.ndarray:
    """(n, 2) floats: x and y."""
    corners = np.asarray(points, float).reshape(-1, 2)
    if not (np.abs(corners) <= OVERHANG * max(size)).all():
        raise ValueError("a shape has a point that is no number, or far outside its picture")
    return corners


def polygon(points: ArrayLike, size: Size) -> CroppedMask:
    """Filled as COCO and CVAT fill it."""
    if len(corners := validate_points(points, size)) < 3:
        return CroppedMask(0, 0, np.zeros((0, 0), bool))
    start = np.floor(corners.min(0)).clip(0, size[::-1]).astype(int)
    width, height = (np.ceil(corners.max(0)).clip(0, size[::-1]) - start).astype(int) + 1
    (runs,) = coco_masks.frPyObjects([(corners - start).ravel().tolist()], height, width)
    return CroppedMask(start[1], start[0], _decode(runs))


def rectangle(one: ArrayLike, other: ArrayLike) -> np.ndarray:
    (left, top), (right, bottom) = np.asarray([one, other], float)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def ellipse(centre: ArrayLike, radii: ArrayLike) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    return np.add(centre, np.column_stack([np.cos(angles), np.sin(angles)]) * radii)


def rotate_points(points: np.ndarray, degrees: float, pivot: np.ndarray) -> np.ndarray:
    """Clockwise, as seen in the picture."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (points - pivot) @ np.array([[cosine, sine], [-sine, cosine]]) + pivot


def from_runs(runs: Sequence[int], size: Size) -> np.ndarray:
    """The mask of runs that are off and on in turn, row by row."""
    if sum(runs) != size[0] * size[1] or min(runs, default=0) < 0:
        raise ValueError(f"a mask's runs cover {sum(runs)} pixels of its {size[0] * size[1]}")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size)


def to_runs(mask: np.ndarray) -> list[int]:
    changes = np.flatnonzero(np.diff(mask.ravel(), prepend=False))
    return np.diff([0, *changes, mask.size]).tolist()


def from_coco_runs(counts: str | Sequence[int], size: Size) -> np.ndarray:
    """COCO's go column by column, and may be packed into text."""
    if not isinstance(counts, str):
        return from_runs(counts, (size[1], size[0])).T
    mask = _decode({"size": list(size), "counts": counts})
    # pycocotools leaves the pixels past too short a text as it finds them in memory.
    if coco_masks.encode(np.asfortranarray(mask, np.uint8))["counts"].decode() != counts:
        raise ValueError(f"a mask's runs do not cover its {mask.size} pixels")
    return mask


def _decode(runs: Any) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of NumPy 2, about pycocotools
        return coco_masks.decode(runs) > 0
