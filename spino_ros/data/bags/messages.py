"""Messages as bags hold them."""

from collections import Counter
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from spino_ros.core.errors import SpinoError
from spino_ros.data.encodings import decode_message
from spino_ros.data.intensity import IntensityRange

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
MAX_RECORD = 1 << 30  # bytes in a message or a chunk
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

MessageCounts = Counter[tuple[str, str]]
"""The number of messages for each topic and type."""


@cache
def typestore() -> Any:
    """The messages that we read are the same in every distribution."""
    return get_typestore(Stores.ROS2_HUMBLE)


class BagMessage(NamedTuple):
    topic: str
    kind: str
    nanoseconds: int
    """When it was recorded."""
    data: bytes
    ros1: bool = False

    def cdr(self) -> bytes:
        """The message as ROS 2 sends it."""
        try:
            if self.ros1:
                return bytes(typestore().ros1_to_cdr(self._ros1_fields(), self.kind))
            if not self.data.startswith(ZSTD_MAGIC):
                return self.data
            return zstandard.ZstdDecompressor().stream_reader(self.data).read(MAX_RECORD)
        except Exception as error:  # the generated converters raise whatever the bytes lead to
            raise self._damaged() from error

    def picture(self, intensity: IntensityRange) -> np.ndarray:
        try:
            message = typestore().deserialize_cdr(self.cdr(), self.kind)
        except (SerdeError, AssertionError) as error:
            raise self._damaged() from error
        return decode_message(message, intensity)

    def _ros1_fields(self) -> bytes:
        """Without what follows them: RealSense's recorder adds a number to each Image."""
        measure = typestore().get_msgdef(self.kind).getsize_ros1_to_cdr
        return self.data[: measure(self.data, 0, None, 0, typestore())[0]]

    def _damaged(self) -> SpinoError:
        return SpinoError(f"A message on {self.topic} is no whole {self.kind}: record it again.")
