"""Frames that show nothing: black, white, noise, or the inside of a lens cap."""

import cv2
import numpy as np

from spino_ros.core.resize import resize_image

SIDE, CELL = 128, 4  # of the picture that is judged, and of the cells in it, in pixels
MIN_DETAIL = 3.0  # levels
CLIPPED = 0.97  # of a frame is black or white: the rest is a timestamp, or the edge of a border
NOISE_PEAK = 1.7  # times the median step between pixels: more than noise gives any cell


def is_blind(rgb: np.ndarray) -> bool:
    """Whether no cell stands out from those around it by more than noise would make it.

    Smooth shading, such as a vignette or stray light, is no detail.
    """
    rows, columns = (min(SIDE, side) // CELL for side in rgb.shape[:2])
    if min(rows, columns) < 3:
        return True
    small = resize_image(rgb, (CELL * rows, CELL * columns))
    black_or_white = np.minimum(small, ~small) < MIN_DETAIL
    if np.mean(black_or_white[..., 0] & black_or_white[..., 1] & black_or_white[..., 2]) > CLIPPED:
        return True
    pairs = (small[:-1:3, ::3], small[1::3, ::3]), (small[::3, :-1:3], small[::3, 1::3])
    noise = max(np.median(cv2.absdiff(*pair)) for pair in pairs)
    cells = cv2.resize(small.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
    detail = np.abs(cells - cv2.blur(cells, (3, 3)))[1:-1, 1:-1].max()
    return bool(detail < max(MIN_DETAIL, NOISE_PEAK * noise))
