"""Labelled points from a segmentation and aligned depth."""

import cv2
import numpy as np

from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import resize_map
from spino_ros.scene.intrinsics import Intrinsics, check_same_view, rays

XYZ = [(name, "<f4") for name in "xyz"]
POINT = np.dtype([*XYZ, ("rgb", "<f4"), ("label", "u1"), ("instance", "<u2")], align=True)
"""`rgb` holds the bytes blue, green, red and 0, as PCL and RViz expect."""


def labelled_points(
    rgb: np.ndarray,
    panoptic: Panoptic,
    depth: np.ndarray,
    intrinsics: Intrinsics,
    stride: int = 1,
    organized: bool = False,
) -> np.ndarray:
    """`POINT`s in the camera's optical frame, from `depth` in metres.

    Holes give none. `organized` points keep the rows and columns, and are NaN in holes.
    """
    check_same_view(size := panoptic.size, intrinsics, depth)
    z, unit = resize_map(depth, size)[::stride, ::stride], rays(intrinsics, size, stride)
    points = np.zeros(z.shape, POINT)
    points["x"], points["y"], points["z"] = unit * np.where(np.isfinite(z) & (z > 0), z, np.nan)
    bgra = cv2.cvtColor(rgb[::stride, ::stride], cv2.COLOR_RGB2BGRA)
    bgra[..., 3] = 0
    points["rgb"] = bgra.view("<f4")[..., 0]
    points["label"] = panoptic.semantic()[::stride, ::stride]
    points["instance"] = panoptic.instance()[::stride, ::stride]
    return points if organized else points.ravel().compress(np.isfinite(points["z"]).ravel())
