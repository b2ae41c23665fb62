"""Pictures from one topic's messages, whatever their type. Nothing here needs ROS."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.data.encodings import decode_compressed, decode_image
from spino_ros.data.intensity import IntensityRange
from spino_ros.data.streams.bitstream import is_annex_b
from spino_ros.data.streams.depth import is_compressed_depth, unpack_depth

if TYPE_CHECKING:
    from spino_ros.data.streams.video import VideoDecoder

VIDEO_WORDS = "264", "265", "avc", "hevc", "av1", "vp8", "vp9"


class Picture(NamedTuple):
    """A frame whose pixels are worked out only when they are wanted."""

    tag: Any
    """What came with the message that holds it."""
    rgb: Callable[[IntensityRange], np.ndarray]
    """For any thread. It raises SpinoError for a bad frame."""


def is_video(message: Any) -> bool:
    """Whether it is a packet of H.264 or H.265, which means nothing without the others."""
    return not hasattr(message, "step") and is_annex_b(bytes(message.data[:8]))


class StreamDecoder:
    """Takes Image, CompressedImage, FFMPEGPacket and CompressedVideo. Video needs every packet."""

    def __init__(self) -> None:
        self._video: VideoDecoder | None = None

    def feed(self, message: Any, tag: Any = None) -> list[Picture]:
        """Each frame comes back once: at once, unless the video is sent out of order."""
        if not is_video(message):
            return [Picture(tag, partial(_decode_still, message))]
        from spino_ros.data.streams.video import VideoDecoder  # FFmpeg is large

        self._video = self._video or VideoDecoder()
        stamp = message.header.stamp if hasattr(message, "header") else message.timestamp
        frames = self._video.feed(bytes(message.data), stamp.sec + stamp.nanosec / 1e9, tag)
        return [Picture(*frame) for frame in frames]

    def finish(self) -> list[Picture]:
        """The frames that are still held back when the stream ends."""
        return [Picture(*frame) for frame in self._video.finish()] if self._video else []


def _decode_still(message: Any, intensity: IntensityRange) -> np.ndarray:
    if hasattr(message, "step"):
        return decode_image(message, intensity)
    text = message.format if hasattr(message, "format") else message.encoding
    if is_compressed_depth(text):
        return decode_image(unpack_depth(message), intensity)
    try:
        return decode_compressed(message.data, text, intensity)
    except SpinoError as error:
        if not any(word in text.lower() for word in VIDEO_WORDS):
            raise
        raise SpinoError(
            f"A packet of {text!r} video is not H.264 or H.265 with start codes (Annex B): "
            "set the encoder to one of these."
        ) from error
