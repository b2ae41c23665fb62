"""Writing a video."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from spino_ros.core.resize import resize_image
from spino_ros.data.files import atomic

TICK = Fraction(1, 1000)  # seconds


def write_video(path: Path, pictures: Iterable[tuple[np.ndarray, float]]) -> None:
    """H.264 in MP4, from RGB pictures and their times. All take the size of the first."""
    with atomic(path) as draft, av.open(str(draft.resolve()), "w", "mp4") as video:
        stream = video.add_stream("h264", 30, {"preset": "veryfast", "crf": "20"})
        stream.codec_context.time_base, stream.pix_fmt, ticks = TICK, "yuv420p", -1
        stream.thread_count = 1  # more would go on encoding while the caller times its next frame
        for number, (rgb, seconds) in enumerate(pictures):
            if not number:
                stream.height, stream.width = (side + side % 2 for side in rgb.shape[:2])
                start = seconds
            frame = av.VideoFrame.from_ndarray(resize_image(rgb, (stream.height, stream.width)))
            ticks = max(ticks + 1, round((seconds - start) / TICK))
            frame.pts, frame.time_base = ticks, TICK
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
