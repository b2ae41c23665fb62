"""Pairing frames with depth images."""

from collections import deque
from typing import Any

import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.data.encodings import decode_depth
from spino_ros.data.streams.depth import unpack_depth
from spino_ros.ros.messages import seconds_of
from spino_ros.ros.node.settings import Settings

KEPT = 45  # depth images: those that arrive while a slow CPU works on their frame


class Depths:
    """A camera's last depth images. One may come before its frame's result, or after it."""

    def __init__(self) -> None:
        self._images: deque[Any] = deque(maxlen=KEPT)
        self._silent = False

    def add(self, image: Any) -> None:
        if self._images and seconds_of(image) < seconds_of(self._images[-1]):
            self._images.clear()  # the clock has jumped back
        self._images.append(image)
        self._silent = False

    def clear(self) -> None:
        self._images.clear()

    def pending(self, stamp: float) -> bool:
        """Whether a nearer one may still come. A stream that has stopped is not waited for."""
        return not (self._silent or (self._images and seconds_of(self._images[-1]) >= stamp))

    def metres(self, frame: Any, settings: Settings) -> np.ndarray:
        """The depth whose stamp is nearest to the frame's."""
        stamp, tolerance = seconds_of(frame), settings.depth_tolerance
        self._silent = self._silent or self.pending(stamp)
        depth = min(reversed(self._images), key=lambda d: abs(seconds_of(d) - stamp), default=None)
        if depth is None or abs(seconds_of(depth) - stamp) > tolerance:
            raise SpinoError(
                f"No depth image is within {tolerance} s of the frame: "
                "check the depth topic and its stamps, or raise depth_tolerance."
            )
        frames = {message.header.frame_id.lstrip("/") for message in (depth, frame)} - {""}
        if len(frames) > 1 and not settings.depth_aligned:
            raise SpinoError(
                f"Depth is in the frame {depth.header.frame_id} and the image in "
                f"{frame.header.frame_id}, so labels would land on the wrong points: give "
                "depth that is aligned to the camera or, if it is, set depth_aligned."
            )
        return decode_depth(unpack_depth(depth))
