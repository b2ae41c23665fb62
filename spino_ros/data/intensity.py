"""From a sensor's 16-bit counts to the 8-bit levels that a network takes."""

from collections import deque

import numpy as np

BITS = 10, 12, 14, 16
OUTLIERS = 0.02  # of the pixels at each end, such as stuck ones or a line of telemetry
IN_BAND = 0.9  # of a thermal frame's pixels. The rest may be far hotter
SAMPLES, MEMORY = 64, 100  # along the shorter side; and frames


class IntensityRange:
    """For one stream. Its range holds still while the scene darkens, or one frame is wild."""

    def __init__(self) -> None:
        self._ranges: deque[tuple[int, int]] = deque(maxlen=MEMORY)
        self._shape: tuple[int, ...] = ()
        self.eight_bit = False
        """Whether the last frame was. Any other stream needs to show all of its frames."""

    def __call__(self, pixels: np.ndarray, grey: bool) -> np.ndarray:
        """Takes (height, width, channels), and leaves 8 bits as they are."""
        self.eight_bit = pixels.dtype.itemsize == 1
        if self.eight_bit:
            return pixels
        if pixels.shape != self._shape:  # another camera
            self._shape, self._ranges = pixels.shape, deque(maxlen=MEMORY)
        self._ranges.append(own := _range(pixels, grey))
        lows, highs = np.sort(self._ranges, axis=0).T
        low, high = min(own[0], lows[len(lows) // 4]), max(own[1], highs[-1 - len(highs) // 4])
        table = ((np.arange(1 << 16) - low) * 256 // (high - low)).clip(0, 255)
        return table.astype(np.uint8)[pixels]


def _range(pixels: np.ndarray, grey: bool) -> tuple[int, int]:
    """The counts for black, and just past white.

    A sensor of light starts at 0 and ends at a power of two. A thermal one, which is grey, has
    its counts in a narrow band far from 0.
    """
    step = min(pixels.shape[:2]) // SAMPLES | 1  # odd, to see every colour of a Bayer mosaic
    counts = np.sort(pixels[step // 2 :: step, step // 2 :: step, :3], axis=None).astype(int)
    outliers = int(OUTLIERS * counts.size)
    counts = counts[outliers : counts.size - outliers]
    band = counts[counts < 2 * counts[0]]
    if grey and outliers and band.size >= IN_BAND * counts.size and (span := np.ptp(band)):
        margin = max(span // 8, (257 - span) // 2)  # so that a count is at most a level
        return band[0] - margin, band[-1] + margin
    return 0, next(1 << bits for bits in BITS if counts[-1] < 1 << bits)
