"""Labelled points from a segmentation and aligned depth."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size, resize_map, same_shape

XYZ_RGB = [(name, "<f4") for name in ("x", "y", "z", "rgb")]
POINT = np.dtype([*XYZ_RGB, ("label", "u1"), ("instance", "<u2")], align=True)
"""`rgb` holds the bytes blue, green, red and 0, as PCL and RViz expect."""
PATIENCE = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-4  # OpenCV's own is 5 steps
MAX_ERROR = 0.25  # pixels
MAX_SLOPE = np.tan(np.radians(80))  # further from the axis, depth along it says little


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera with OpenCV's distortion, calibrated at `size`."""

    size: Size
    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False


@lru_cache(maxsize=8)
def rays(intrinsics: Intrinsics, size: Size, stride: int) -> np.ndarray:
    """(rows, columns, 2): x / z and y / z of every `stride`th pixel of a frame of `size`.

    A pixel has NaN where no ray in front of the camera projects back onto it.
    """
    grid = np.stack(np.meshgrid(*(np.arange(0, side, stride) for side in size[::-1])), 2)
    pixels = (grid + 0.5) * np.divide(intrinsics.size, size)[::-1] - 0.5
    if not intrinsics.distortion:
        return (pixels - intrinsics.centre) / intrinsics.focal
    return np.stack([_undistorted(row[:, None], intrinsics) for row in pixels])


def _undistorted(pixels: np.ndarray, intrinsics: Intrinsics) -> np.ndarray:
    """From (n, 1, 2) pixels to (n, 2) rays."""
    (fx, fy), (cx, cy), terms = intrinsics.focal, intrinsics.centre, np.array(intrinsics.distortion)
    matrix, rest = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]]), np.zeros(3)
    model: Any = cv2.fisheye if intrinsics.fisheye else cv2
    undistort = getattr(model, "undistortPointsIter", model.undistortPoints)  # OpenCV 4's name
    found = undistort(pixels, matrix, terms, R=np.eye(3), P=np.eye(3), criteria=PATIENCE)
    points = np.dstack([found, np.ones((len(found), 1))])
    error = np.linalg.norm(
        model.projectPoints(points, rest, rest, matrix, terms)[0] - pixels, axis=2
    )
    sound = (error < MAX_ERROR) & (np.linalg.norm(found, axis=2) < MAX_SLOPE)
    return np.where(sound, found[:, 0], np.nan)


def labelled_points(
    rgb: np.ndarray, panoptic: Panoptic, depth: np.ndarray, intrinsics: Intrinsics, stride: int
) -> np.ndarray:
    """`POINT`s in the camera's optical frame, from `depth` in metres. Holes give none."""
    size = panoptic.size
    for name, other in (("depth image", depth.shape[:2]), ("calibration", intrinsics.size)):
        if not same_shape(other, size):
            raise SpinoError(
                f"The {name} is {other[1]}x{other[0]} and the frame is {size[1]}x{size[0]}: "
                "publish depth that is aligned to this camera, and this camera's calibration."
            )
    z, slopes = resize_map(depth, size)[::stride, ::stride], rays(intrinsics, size, stride)
    valid = np.isfinite(z) & (z > 0) & np.isfinite(slopes[..., 0])
    points = np.zeros(np.count_nonzero(valid), POINT)
    points["z"] = z[valid]
    points["x"], points["y"] = slopes[valid].T * z[valid]
    red, green, blue = rgb[::stride, ::stride][valid].astype("<u4").T
    points["rgb"] = (red << 16 | green << 8 | blue).view("<f4")
    points["label"] = panoptic.semantic()[::stride, ::stride][valid]
    points["instance"] = panoptic.instance()[::stride, ::stride][valid]
    return points
