"""Between a camera's size and a network's. Sizes are (height, width) throughout."""

import math
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

Size = tuple[int, int]

MAX_ASPECT = 8
"""A frame that is longer than this, either way, is squeezed."""


def token_grids(tokens: int) -> list[Size]:
    """Every (rows, columns) that a budget of backbone tokens is laid out in."""
    fewest = max(2, round(math.sqrt(tokens / MAX_ASPECT)))
    wide = {(rows, round(tokens / rows)) for rows in range(fewest, math.isqrt(tokens) + 1)}
    return sorted(wide | {(columns, rows) for rows, columns in wide})


@lru_cache
def token_grid(size: Size, tokens: int) -> Size:
    """The grid that is nearest to a frame's shape."""
    aspect = size[1] / size[0]
    return min(token_grids(tokens), key=lambda grid: abs(math.log(grid[1] / grid[0] / aspect)))


def resize_image(image: np.ndarray, size: Size) -> np.ndarray:
    """Stretches a picture to `size`, corner to corner, without aliasing."""
    # Halving averages each 2x2 block, and is several times faster than INTER_AREA.
    while image.shape[0] >= 2 * size[0] and image.shape[1] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[:2] == size else cv2.resize(image, size[::-1])


def resize_map(values: np.ndarray, size: Size) -> np.ndarray:
    """Stretches a map of ids or colours to `size`, aligned as `resize_image` aligns pictures."""
    if values.shape[:2] == size:
        return values
    return cv2.resize(values, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def same_shape(one: Sequence[int], other: Sequence[int]) -> bool:
    """Whether two sizes could be the same view at two resolutions."""
    return math.isclose(one[0] * other[1], one[1] * other[0], rel_tol=0.03)
