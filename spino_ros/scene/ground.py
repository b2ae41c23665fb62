"""Where a camera is above flat ground.

The ground frame is level, on the ground right below the camera, with x where the camera faces, y to
the left and z up. For a camera that looks straight down, x is towards the top of the picture.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spino_ros.core.errors import SpinoError

VERTICAL = math.radians(80)  # of pitch, from which the optical axis gives no heading
MAX_RANGE = 10.0  # metres: further off, a degree of pitch moves the ground by over a metre


@dataclass(frozen=True)
class CameraPose:
    height: float
    """Metres above the ground."""
    pitch: float = 0.0
    """Radians; down is positive."""
    roll: float = 0.0
    """Radians about the optical axis; positive lowers the camera's right side."""

    def __post_init__(self) -> None:
        if not (self.height > 0 and math.isfinite(self.height + self.pitch + self.roll)):
            raise SpinoError(f"{self} is not above the ground: give a height over 0, in metres.")

    @staticmethod
    def from_matrix(matrix: np.ndarray) -> "CameraPose":
        """From the 4x4 transform of the optical frame into any whose z = 0 is the ground."""
        x, y, z, height = matrix[2].tolist()
        angles = math.atan2(-z, math.hypot(x, y)), math.atan2(-x, -y)
        # Rounded, so that a rigid mount gives equal poses, whose tables are made once.
        return CameraPose(*(round(value, 5) for value in (height, *angles)))

    @cached_property
    def matrix(self) -> np.ndarray:
        """The 4x4 transform of the optical frame into the ground frame."""
        level = math.cos(self.pitch)
        up = -np.array([level * math.sin(self.roll), level * math.cos(self.roll), 0])
        up[2] = -math.sin(self.pitch)
        ahead = (0, 0, 1) if abs(self.pitch) < VERTICAL else (0, -math.copysign(1, self.pitch), 0)
        forward = ahead - up * (up @ ahead)
        (a, b, c), (x, y, z) = up.tolist(), (forward / math.hypot(*forward)).tolist()
        left = b * z - c * y, c * x - a * z, a * y - b * x
        return np.array([[x, y, z, 0], [*left, 0], [a, b, c, self.height], [0, 0, 0, 1]])

    @cached_property
    def inverse(self) -> np.ndarray:
        return np.linalg.inv(self.matrix)

    def levelled(self, vectors: np.ndarray) -> np.ndarray:
        """(3, n) vectors of the optical frame, along the ground frame's axes."""
        return self.matrix[:3, :3].astype(np.float32) @ vectors

    def ground_depth(self, levelled: np.ndarray) -> np.ndarray:
        """What each (3, n) ray is multiplied by to reach the ground: NaN from the horizon up."""
        return -self.height / np.where(levelled[2] < -1e-6, levelled[2], np.nan)


LEVEL = CameraPose(1.0)
"""Its axes stand in for those of a camera whose pose is unknown."""
