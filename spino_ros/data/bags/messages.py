"""Messages as bags hold them."""

from collections import Counter
from functools import cache
from typing import Any, NamedTuple

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from spino_ros.core.errors import SpinoError

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
VIDEO_KINDS = FFMPEG_PACKET, COMPRESSED_VIDEO
IMAGE_KINDS = IMAGE, COMPRESSED_IMAGE, *VIDEO_KINDS
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
MAX_RECORD = 1 << 30  # bytes in a message or a chunk
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

ROS1_PACKET = f"{FFMPEG_PACKET}1"  # a name of our own, for the first fields that it had in ROS 1
FIELDS = {
    FFMPEG_PACKET: "std_msgs/Header header, int32 width, int32 height, string encoding, "
    "uint64 pts, uint8 flags, bool is_bigendian, uint8[] data",
    ROS1_PACKET: "std_msgs/Header header, uint8[] data, int32 width, int32 height, string encoding",
    COMPRESSED_VIDEO: "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, "
    "string format",
}

MessageCounts = Counter[tuple[str, str]]
"""The number of messages for each topic and type."""


@cache
def typestore() -> Any:
    """The messages that we read are the same in every distribution."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for kind, fields in FIELDS.items():
        store.register(get_types_from_msg(fields.replace(", ", "\n"), kind))
    return store


def played_as(kind: str) -> str:
    """The type of `BagMessage.cdr`. Video goes as CompressedImage, which every ROS has."""
    return COMPRESSED_IMAGE if kind in VIDEO_KINDS else kind


class BagMessage(NamedTuple):
    topic: str
    kind: str
    nanoseconds: int
    """When it was recorded."""
    data: bytes
    ros1: bool = False

    def cdr(self) -> bytes:
        """The message as ROS 2 sends it, in the type that `played_as` names."""
        if self.kind not in VIDEO_KINDS:
            return self._recorded_cdr()
        packet, types = self.message(), typestore().types
        if self.kind == COMPRESSED_VIDEO:
            fields = types["std_msgs/msg/Header"](packet.timestamp, packet.frame_id), packet.format
        else:
            fields = packet.header, packet.encoding
        image = types[COMPRESSED_IMAGE](*fields, packet.data)
        return bytes(typestore().serialize_cdr(image, COMPRESSED_IMAGE))

    def message(self) -> Any:
        try:
            return typestore().deserialize_cdr(self._recorded_cdr(), self._layout)
        except (SerdeError, AssertionError) as error:
            raise self._damaged() from error

    @property
    def _layout(self) -> str:
        return ROS1_PACKET if self.ros1 and self.kind == FFMPEG_PACKET else self.kind

    def _recorded_cdr(self) -> bytes:
        try:
            if self.ros1:
                return bytes(typestore().ros1_to_cdr(self._ros1_fields(), self._layout))
            if not self.data.startswith(ZSTD_MAGIC):
                return self.data
            return zstandard.ZstdDecompressor().stream_reader(self.data).read(MAX_RECORD)
        except Exception as error:  # the generated converters raise whatever the bytes lead to
            raise self._damaged() from error

    def _ros1_fields(self) -> bytes:
        """Without what follows them: RealSense's recorder adds a number to each Image."""
        measure = typestore().get_msgdef(self._layout).getsize_ros1_to_cdr
        return self.data[: measure(self.data, 0, None, 0, typestore())[0]]

    def _damaged(self) -> SpinoError:
        return SpinoError(f"A message on {self.topic} is no whole {self.kind}: record it again.")
