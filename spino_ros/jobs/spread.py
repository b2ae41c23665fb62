"""Choosing which frames of a recording to pseudo-label."""

from collections.abc import Iterable

import cv2
import numpy as np

from spino_ros.core.frame import Frame

THUMBNAIL = 16, 16
SAME = 6  # levels: no cell of the thumbnail differs by more, so sensor noise is all that moved


def spread(frames: Iterable[Frame], most: int, labelled: Iterable[Frame] = ()) -> list[str]:
    """The names of at most `most` frames, evenly spaced along the part that changes.

    Frames that repeat the one before, an earlier file or a `labelled` frame are passed over.
    """
    seen = {_thumbnail(frame).tobytes() for frame in labelled}
    names: list[str] = []
    last = None
    for frame in frames:
        thumbnail = _thumbnail(frame)
        if thumbnail.tobytes() in seen or (
            last is not None and abs(thumbnail - last).max() <= SAME
        ):
            continue
        seen.add(thumbnail.tobytes())
        names.append(frame.name)
        last = thumbnail
    return [names[i] for i in np.linspace(0, len(names) - 1, min(most, len(names)), dtype=int)]


def _thumbnail(frame: Frame) -> np.ndarray:
    return cv2.resize(frame.rgb, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.int16)
