"""From a sensor's 16-bit counts to the 8-bit levels that a network takes."""

from collections import deque

import numpy as np

BITS = 10, 12, 14, 16
OUTLIERS = 0.005  # of the pixels at each end, such as stuck ones
SAMPLES = 64  # along the shorter side
MEMORY = 100  # frames


class IntensityRange:
    """For one stream. Its range holds still while the scene darkens, or one frame is wild."""

    def __init__(self) -> None:
        self._ranges: deque[tuple[int, int]] = deque(maxlen=MEMORY)

    def __call__(self, pixels: np.ndarray, grey: bool) -> np.ndarray:
        """Takes (height, width, channels), and leaves 8 bits as they are."""
        if pixels.dtype.itemsize == 1:
            return pixels
        self._ranges.append(own := _range(pixels, grey))
        lows, highs = np.sort(self._ranges, axis=0).T
        quarter = len(lows) // 4
        low, high = min(own[0], lows[quarter]), max(own[1], highs[-1 - quarter])
        table = ((np.arange(1 << 16) - low) * 256 // (high - low)).clip(0, 255)
        return table.astype(np.uint8)[pixels]


def _range(pixels: np.ndarray, grey: bool) -> tuple[int, int]:
    """The counts for black, and just past white.

    A sensor of light starts at 0 and ends at a power of two. A thermal one, which is grey, has
    all of its counts in a narrow band far from 0.
    """
    step = min(pixels.shape[:2]) // SAMPLES | 1  # odd, to see every colour of a Bayer mosaic
    counts = np.sort(pixels[::step, ::step, :3], axis=None)
    outliers = int(OUTLIERS * counts.size)
    low, high = int(counts[outliers]), int(counts[-1 - outliers])
    if grey and outliers and 2 * low > high > low:  # a handful of pixels shows no band
        margin = max((high - low) // 8, (257 - high + low) // 2)  # a count is at most a level
        return low - margin, high + margin
    return 0, next(1 << bits for bits in BITS if high < 1 << bits)
