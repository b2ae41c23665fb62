"""A segmented frame, and all that its outputs are made from."""

from array import array
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from spino_ros.core.drawing import colorize, overlay
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import resize_map
from spino_ros.ros.messages import new_buffer
from spino_ros.ros.node.settings import Settings


@dataclass(frozen=True, eq=False)
class Result:
    header: Header
    rgb: np.ndarray
    panoptic: Panoptic
    labels: LabelSpace
    info: CameraInfo | None
    settings: Settings
    rectified: bool = False
    drivable: Sequence[str] = ()
    buffer: Callable[[int], "array[int]"] = new_buffer
    """Gives an image message its bytes."""

    @cached_property
    def cells(self) -> Panoptic:
        """Whose maps keep the network's resolution, to be stretched as they go into a message."""
        return replace(self.panoptic, size=self.panoptic.ids.shape[:2])

    @cached_property
    def color(self) -> np.ndarray:
        return colorize(self.cells, self.labels)

    @cached_property
    def overlay(self) -> np.ndarray:
        return overlay(self.rgb, resize_map(self.color, self.panoptic.size))

    def mask(self) -> np.ndarray:
        names, things = self.settings.mask_classes, self.labels.things
        # While a new model loads, the names may already be of its classes.
        named = {self.labels.index(name) for name in names if name in self.labels}
        shown = [s.label in named if names else things[s.label] for s in self.panoptic.segments]
        return self.cells.paint([255 * one for one in shown], 0, np.uint8)

    def camera_info(self) -> CameraInfo | None:
        if info := copy(self.info):
            info.header = self.header
        return info
