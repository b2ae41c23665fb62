"""Reading and writing videos."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np

from spino_ros.core.errors import SpinoError, first_line
from spino_ros.core.resize import resize_image
from spino_ros.data.hdr import HLG, PQ, tone_mapped
from spino_ros.data.intensity import IntensityRange
from spino_ros.system.files import atomic

log = logging.getLogger(__name__)

TICK = Fraction(1, 1000)  # seconds


def read_video(
    file: Path, square_pixels: bool = True
) -> Iterator[tuple[Callable[..., np.ndarray], float | None]]:
    """For each frame, a function that gives its RGB picture, and its time."""
    with _opened(file) as video:
        picture, stream = None, video.streams.video[0]
        aspect = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1
        try:
            for picture in video.decode(video=0):
                transfer = stream.codec_context.color_trc
                yield (
                    partial(_as_shown, picture, float(aspect) if square_pixels else 1, transfer),
                    picture.time,
                )
        except av.FFmpegError as error:
            if picture is None:
                raise
            log.warning(
                "%s is cut off or damaged (%s). It is read up to there.", file, error.strerror
            )


def count_video(file: Path) -> int:
    with _opened(file) as video:
        return video.streams.video[0].frames or sum(p.size > 0 for p in video.demux(video=0))


def _as_shown(
    picture: av.VideoFrame, aspect: float, transfer: int, intensity: IntensityRange
) -> np.ndarray:
    """As a player shows it: in ordinary colours, with square pixels, and upright."""
    if transfer in (HLG, PQ):
        rgb = intensity(tone_mapped(picture.to_ndarray(format="rgb48le"), transfer), grey=False)
    elif picture.format.name.startswith("gray16"):
        rgb = intensity(picture.to_ndarray(format="gray16le")[..., None], grey=True).repeat(3, 2)
    else:
        rgb = intensity(picture.to_ndarray(format="rgb24"), grey=False)
    rgb = resize_image(rgb, (picture.height, max(1, round(aspect * picture.width))))
    return np.ascontiguousarray(np.rot90(rgb, round(picture.rotation / 90)))


@contextmanager
def _opened(file: Path) -> Iterator[av.container.InputContainer]:
    remedy = "give a bag, a video or images"
    try:
        with av.open(str(file.resolve())) as video:
            if not video.streams.video:
                raise SpinoError(f"{file} has no pictures: {remedy}.")
            yield video
    except av.FFmpegError as error:
        raise SpinoError(
            f"{file} is damaged or is not a video ({first_line(error)}): {remedy}."
        ) from error


def write_video(path: Path, pictures: Iterable[tuple[np.ndarray, float]]) -> None:
    """H.264 in MP4, from RGB pictures and their times. All take the size of the first."""
    with atomic(path) as draft, av.open(str(draft.resolve()), "w", "mp4") as video:
        stream = video.add_stream("h264", 30, {"preset": "veryfast", "crf": "20"})
        codec, ticks = stream.codec_context, -1
        codec.time_base, codec.pix_fmt = TICK, "yuv420p"
        codec.thread_count = 1  # more would go on encoding while the caller times its next frame
        for number, (rgb, seconds) in enumerate(pictures):
            if not number:
                codec.height, codec.width = (side + side % 2 for side in rgb.shape[:2])
                start = seconds
            frame = av.VideoFrame.from_ndarray(resize_image(rgb, (codec.height, codec.width)))
            ticks = max(ticks + 1, round((seconds - start) / TICK))
            frame.pts, frame.time_base = ticks, TICK
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
