"""A camera's lens: from pixels to rays, and back."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.resize import Size, same_shape

PATIENCE = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-4  # OpenCV's own is 5 steps
MAX_ERROR = 0.25  # pixels
MAX_SLOPE = np.tan(np.radians(80))  # further from the axis, depth along it says little
BATCH = 1 << 14  # points, since OpenCV makes 30 derivatives for each that it projects


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera with OpenCV's distortion, calibrated at `size`.

    A ray is given by its slopes, x / z and y / z in the optical frame.
    """

    size: Size
    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def project(self, slopes: np.ndarray, size: Size) -> np.ndarray:
        """From (n, 2) rays to the x and y of their pixels in a picture of `size`."""
        return (self._distorted(slopes) + 0.5) * np.divide(size, self.size)[::-1] - 0.5

    def unproject(self, pixels: np.ndarray, size: Size) -> np.ndarray:
        """The reverse. NaN where no ray in front of the camera projects back onto the pixel."""
        pixels = (pixels + 0.5) * np.divide(self.size, size)[::-1] - 0.5
        if not (self.distortion and len(pixels)):
            return (pixels - self.centre) / self.focal
        model, eye = self._model, np.eye(3)
        undistort = getattr(model, "undistortPointsIter", model.undistortPoints)  # OpenCV 4's name
        found = undistort(pixels[:, None], *self._terms, R=eye, P=eye, criteria=PATIENCE)[:, 0]
        error = np.linalg.norm(self._distorted(found) - pixels, axis=1)
        sound = (error < MAX_ERROR) & (np.linalg.norm(found, axis=1) < MAX_SLOPE)
        return np.where(sound[:, None], found, np.nan)

    def _distorted(self, slopes: np.ndarray) -> np.ndarray:
        if not (self.distortion and len(slopes)):
            return slopes * self.focal + self.centre
        points, rest = np.column_stack([slopes, np.ones(len(slopes))])[:, None], np.zeros(3)
        batches = np.split(points, range(BATCH, len(points), BATCH))
        return np.vstack(
            [self._model.projectPoints(b, rest, rest, *self._terms)[0][:, 0] for b in batches]
        )

    @property
    def _model(self) -> Any:
        return cv2.fisheye if self.fisheye else cv2

    @property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]]), np.array(self.distortion, float)


@lru_cache(maxsize=16)
def rays(intrinsics: Intrinsics, size: Size, stride: int = 1) -> np.ndarray:
    """(3, rows, columns) float32: the point at a depth of 1 of every `stride`th pixel."""
    grid = np.stack(np.meshgrid(*(np.arange(0, side, stride) for side in size[::-1])), 2)
    x, y = intrinsics.unproject(grid.reshape(-1, 2), size).T
    return np.array([x, y, 0 * x + 1], np.float32).reshape(3, *grid.shape[:2])


def check_same_view(size: Size, intrinsics: Intrinsics, depth: np.ndarray | None) -> None:
    """Refuses a calibration or depth that cannot be of a frame of `size`."""
    shapes = {"depth image": size if depth is None else depth.shape, "calibration": intrinsics.size}
    for name, other in shapes.items():
        if not same_shape(other, size):
            raise SpinoError(
                f"The {name} is {other[1]}x{other[0]} and the frame is {size[1]}x{size[0]}: "
                "publish depth that is aligned to this camera, and this camera's calibration."
            )
