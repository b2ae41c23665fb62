"""H.264 and H.265, packet by packet. A frame that builds on a missing one is never shown."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import av
import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.data.encodings import MAX_PIXELS
from spino_ros.data.intensity import IntensityRange
from spino_ros.data.streams import bitstream

REORDERED = 32  # packets that a frame may come late by, in a stream with B-frames
SHORTEST_COUNT = 16  # frames, after which a stream's own numbers may repeat
MAX_HELD = 1 << 16  # bytes of headers that came ahead of their frame
NO_KEYFRAME = (
    "H.264 or H.265 frames are left out until the next keyframe, since the stream began before "
    "this or lost a packet: if that lasts, have the encoder send keyframes, each with its "
    "parameter sets, more often."
)

Decoded = tuple[Any, Callable[[IntensityRange], np.ndarray]]
"""A packet's tag, and the function that gives its picture."""


class VideoDecoder:
    def __init__(self) -> None:
        self._codec: Any = None
        self._numbers, self._pauses = bitstream.FrameNumbers(), _Pauses()
        self._tags: dict[int, Any] = {}
        self._count, self._held = 0, b""

    def feed(self, data: bytes, seconds: float, tag: Any) -> list[Decoded]:
        units, done = bitstream.unit_headers(data), []
        if (name := bitstream.codec_of(units)) and not (self._codec and self._codec.name == name):
            done = self.finish()
            self._codec = av.CodecContext.create(name, "r")
            self._codec.options = {"max_pixels": str(MAX_PIXELS)}
            self._codec.thread_count = 1  # more would delay frames, or hide their damage
        if not self._codec:
            return [(tag, _missing)]
        name = self._codec.name
        kinds = {bitstream.unit_type(unit, name) for unit in units}
        skipped = name == "h264" and self._numbers.skips(units)
        if kinds.isdisjoint(bitstream.SLICES[name]):
            self._held = (self._held + data)[-MAX_HELD:]
            return done
        paused = self._pauses.hides_loss(seconds, not kinds.isdisjoint(bitstream.KEYFRAMES[name]))
        if skipped or (paused and not self._codec.has_b_frames):
            done += self.finish()
        data, self._held = self._held + data, b""
        return done + self._decode(data, tag)

    def finish(self) -> list[Decoded]:
        """Gives up what is held back, and starts again at the next keyframe."""
        frames = []
        if self._codec and self._codec.is_open:
            with suppress(av.FFmpegError):
                frames = self._codec.decode(None)
            self._codec.flush_buffers()
        return self._matched(frames, patience=0)

    def _decode(self, data: bytes, tag: Any) -> list[Decoded]:
        packet = av.Packet(data)
        packet.pts = self._count = self._count + 1
        self._tags[self._count] = tag
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            return self.finish()
        if any(frame.is_corrupt for frame in frames):
            return [(tag, _missing) for tag, _ in self.finish()]
        return self._matched(frames, REORDERED if self._codec.has_b_frames else 0)

    def _matched(self, frames: list[av.VideoFrame], patience: int) -> list[Decoded]:
        """The packets that will give no frame any more, and then the frames."""
        shown: list[Decoded] = [
            (self._tags.pop(frame.pts), partial(_rgb, frame))
            for frame in frames
            if frame.pts in self._tags and not frame.is_corrupt
        ]
        overdue = [number for number in self._tags if number <= self._count - patience]
        return [*((self._tags.pop(number), _missing) for number in overdue), *shown]


class _Pauses:
    """A loss of just as many frames as lie between keyframes shows in the stamps alone."""

    def __init__(self) -> None:
        self._keyframe: float | None = None
        self._last, self._frames, self._longest = 0.0, 0, 0.0

    def hides_loss(self, seconds: float, keyframe: bool) -> bool:
        pause, self._last = abs(seconds - self._last), seconds
        self._frames += 1
        if not keyframe:
            return 0 < self._longest < pause
        if self._keyframe is not None and self._frames > 1:
            period = (seconds - self._keyframe) / self._frames
            self._longest = 0.8 * period * min(self._frames, SHORTEST_COUNT)
        self._keyframe, self._frames = seconds, 0
        return False


def _rgb(frame: av.VideoFrame, intensity: IntensityRange) -> np.ndarray:
    return intensity(np.ascontiguousarray(frame.to_ndarray(format="rgb24")), grey=False)


def _missing(intensity: IntensityRange) -> np.ndarray:
    raise SpinoError(NO_KEYFRAME)
