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
MAX_MISS = 0.1  # of slope, between a ray and that of its pixel, where distortion folds back
NODES = 256  # along each side of the table that stands in for the lens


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


def cells_along(directions: np.ndarray, intrinsics: Intrinsics, size: Size) -> np.ndarray:
    """The flat index of the cell that shows each of (3, h, w) directions, or the map's size.

    It reads a table, since OpenCV is too slow for a camera that tilts anew in every frame.
    """
    pixels, extent = _lens_table(intrinsics, size)
    places = (_stereographic(directions) / extent + 1) * np.float32((NODES - 1) / 2)
    u, v = places.clip(-2, NODES + 1)
    found = cv2.remap(pixels, u, v, cv2.INTER_LINEAR, borderValue=(np.nan, np.nan))
    columns, rows = np.rint(found[..., 0]), np.rint(found[..., 1])
    inside = (columns >= 0) & (columns < size[1]) & (rows >= 0) & (rows < size[0])
    return np.where(inside, rows * size[1] + columns, size[0] * size[1]).astype(np.intp)


@lru_cache(maxsize=8)
def _lens_table(intrinsics: Intrinsics, size: Size) -> tuple[np.ndarray, float]:
    """(NODES, NODES, 2) pixels over the stereographic plane, and half of its side."""
    unit = rays(intrinsics, size)
    extent = 1.05 * float(np.fmax.reduce(abs(_stereographic(unit)).ravel(), initial=1e-3))
    plane = np.dstack(np.meshgrid(*[np.linspace(-extent, extent, NODES)] * 2)).reshape(-1, 2)
    slopes = 2 * plane / (1 - (plane * plane).sum(1, keepdims=True)).clip(0.01)
    pixels, lengths = intrinsics.project(slopes, size), np.linalg.norm(slopes, axis=1)
    columns, rows = (nearest := np.rint(pixels).clip(0, np.subtract(size[::-1], 1))).astype(int).T
    true = np.abs(unit[:2, rows, columns].T - slopes).max(1) < MAX_MISS * (1 + lengths**2)
    outside = (nearest != np.rint(pixels)).any(1)
    pixels[~(true | outside) | (lengths > MAX_SLOPE)] = np.nan
    return pixels.astype(np.float32).reshape(NODES, NODES, 2), extent


def _stereographic(directions: np.ndarray) -> np.ndarray:
    """A plane in which even a fisheye's pixels lie almost evenly."""
    return directions[:2] / (np.sqrt((directions**2).sum(0)) + directions[2]).clip(1e-9)


def check_same_view(size: Size, intrinsics: Intrinsics, depth: np.ndarray | None) -> None:
    """Refuses a calibration or depth that cannot be of a frame of `size`."""
    shapes = {"depth image": size if depth is None else depth.shape, "calibration": intrinsics.size}
    for name, other in shapes.items():
        if not same_shape(other, size):
            raise SpinoError(
                f"The {name} is {other[1]}x{other[0]} and the frame is {size[1]}x{size[0]}: "
                "publish depth that is aligned to this camera, and this camera's calibration."
            )
