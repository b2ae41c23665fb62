"""Labelled points from a segmentation and aligned depth."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size, resize_map, same_shape

POINT = np.dtype(
    {
        "names": ["x", "y", "z", "rgb", "label", "instance"],
        "formats": ["<f4", "<f4", "<f4", "<f4", "u1", "<u2"],
        "offsets": [0, 4, 8, 12, 16, 18],
    }
)
"""`rgb` holds the bytes blue, green, red and 0, as PCL and RViz expect."""


@dataclass(frozen=True)
class Lens:
    """A pinhole camera with OpenCV's distortion, calibrated at `size`."""

    size: Size
    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False


@lru_cache(maxsize=8)
def rays(lens: Lens, size: Size, stride: int) -> np.ndarray:
    """(rows, columns, 2): x / z and y / z of every `stride`th pixel of a frame of `size`."""
    grid = np.stack(np.meshgrid(*(np.arange(0, side, stride) for side in size[::-1])), 2)
    pixels = ((grid + 0.5) * np.divide(lens.size, size)[::-1] - 0.5).reshape(-1, 1, 2)
    matrix = np.array(
        [[lens.focal[0], 0, lens.centre[0]], [0, lens.focal[1], lens.centre[1]], [0, 0, 1]]
    )
    undistort = cv2.fisheye.undistortPoints if lens.fisheye else cv2.undistortPoints
    return undistort(pixels, matrix, np.array(lens.distortion or (0.0,) * 4)).reshape(grid.shape)


def labelled_points(
    rgb: np.ndarray, panoptic: Panoptic, depth: np.ndarray, lens: Lens, stride: int
) -> np.ndarray:
    """`POINT`s in the camera's optical frame, from `depth` in metres. Holes give none."""
    size = panoptic.size
    for name, other in (("depth image", depth.shape[:2]), ("calibration", lens.size)):
        if not same_shape(other, size):
            raise SpinoError(
                f"The {name} is {other[1]}x{other[0]} and the frame is {size[1]}x{size[0]}: "
                "publish depth that is aligned to this camera, and this camera's calibration."
            )
    z = resize_map(depth, size)[::stride, ::stride]
    valid = np.isfinite(z) & (z > 0)
    points = np.zeros(np.count_nonzero(valid), POINT)
    points["z"] = z[valid]
    points["x"], points["y"] = rays(lens, size, stride)[valid].T * z[valid]
    red, green, blue = rgb[::stride, ::stride][valid].astype("<u4").T
    points["rgb"] = (red << 16 | green << 8 | blue).view("<f4")
    points["label"] = panoptic.semantic()[::stride, ::stride][valid]
    points["instance"] = panoptic.instance()[::stride, ::stride][valid]
    return points
