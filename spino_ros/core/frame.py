"""A camera frame, alone and with its labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size


@dataclass(frozen=True, eq=False)
class Frame:
    rgb: np.ndarray
    """(height, width, 3) uint8."""
    name: str
    """Fit for a file's stem, and unique among the frames that are read together."""
    seconds: float | None = None
    """When it was taken, from the start of its recording. Still images have no time."""
    path: Path | None = None
    """The image file that it came from."""

    @property
    def size(self) -> Size:
        return self.rgb.shape[0], self.rgb.shape[1]


@dataclass(frozen=True, eq=False)
class Sample:
    frame: Frame
    panoptic: Panoptic
