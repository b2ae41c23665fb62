"""Thinning a recording out by cheap measures: repeats, darkness and blur."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from scipy import ndimage

from spino_ros.core.frame import Frame
from spino_ros.core.resize import resize_image

log = logging.getLogger(__name__)

SAME = 6  # levels: no cell of the thumbnail differs by more, so sensor noise is all that moved
CAMERAS = 8  # whose frames may take turns in one bag
MEASURED_PIXELS = 320 * 240
DARK_CONTRAST = 70  # levels: a frame with more is never dark, however bright the others are
MIN_CONTRAST, MIN_SHARPNESS = 0.5, 0.6  # of what the recording's better quarter reaches
LOCAL_SHARPNESS, NEIGHBOURS = 0.8, 51  # the same, among the frames around one


def thumbnail(frame: Frame, side: int = 16) -> np.ndarray:
    """(side, side, 3): brightness, and two differences of colour, which compression moves more."""
    small = resize_image(frame.rgb, (min(frame.size[0], 8 * side), min(frame.size[1], 8 * side)))
    cells = cv2.resize(small, (side, side), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(cells, cv2.COLOR_RGB2YCrCb).astype(np.int16)


def is_same(one: np.ndarray, other: np.ndarray) -> bool:
    return bool(abs(one - other).max() <= SAME)


def distinct(frames: Iterable[Frame], labelled: Iterable[Frame] = ()) -> Iterator[Frame]:
    """Passes over frames that repeat a recent one, an earlier file or a `labelled` frame."""
    known = np.array([thumbnail(frame) for frame in labelled]).reshape(-1, 16, 16, 3)
    seen: set[int] = set()
    recent: deque[np.ndarray] = deque(maxlen=CAMERAS)
    for frame in frames:
        look = thumbnail(frame)
        repeated = hash(look.tobytes()) in seen or any(is_same(look, last) for last in recent)
        if not repeated and not (abs(known - look).max((1, 2, 3), initial=0) <= SAME).any():
            seen.add(hash(look.tobytes()))
            recent.append(look)
            yield frame


def sample_evenly(frames: Iterable[Frame], most: int, labelled: Iterable[Frame] = ()) -> list[str]:
    """The names of at most `most` frames, evenly spaced along the part that changes."""
    names = [frame.name for frame in distinct(frames, labelled)]
    return [names[i] for i in even_indices(len(names), most)]


def even_indices(count: int, most: int) -> list[int]:
    """At most `most` of the indices below `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most), dtype=int).tolist()


def sample_sharpest(
    frames: Iterable[Frame], most: int, labelled: Iterable[Frame] = ()
) -> list[str]:
    """The names of each stretch's sharpest frame, and of none that is dark, blank or blurred."""
    measured = [(frame.name, *_quality(frame)) for frame in distinct(frames, labelled)]
    if not measured:
        return []
    names, contrast, sharpness = map(np.array, zip(*measured, strict=True))
    lit = contrast >= min(DARK_CONTRAST, MIN_CONTRAST * np.quantile(contrast, 0.75))
    around = ndimage.percentile_filter(sharpness[lit], 75, min(NEIGHBOURS, lit.sum()))
    least = np.maximum(LOCAL_SHARPNESS * around, MIN_SHARPNESS * np.quantile(sharpness[lit], 0.75))
    good = np.flatnonzero(lit)[sharpness[lit] >= least]
    log.info(
        "%d frames differ, of which %d are dark or blank and %d blurred.",
        *(len(names), np.sum(~lit), lit.sum() - len(good)),
    )
    stretches = np.array_split(good, min(most, len(good)))
    return [str(names[stretch[sharpness[stretch].argmax()]]) for stretch in stretches]


def _quality(frame: Frame) -> tuple[float, float]:
    """The span of its grey levels, and the share of its edges' energy that more blur would take.

    That share hardly depends on the scene. Motion blurs one way, so the worse way counts.
    """
    scale = min(1, np.sqrt(MEASURED_PIXELS / np.prod(frame.size)))
    size = max(2, round(frame.size[0] * scale)), max(2, round(frame.size[1] * scale))
    grey = cv2.cvtColor(resize_image(frame.rgb, size), cv2.COLOR_RGB2GRAY)
    darkest, brightest = np.quantile(grey[::3, ::3], [0.01, 0.99])
    shares = []
    for rows in (grey.astype(np.float32), grey.T.astype(np.float32, order="C")):
        edges = np.diff(rows, axis=0)
        energy, left = (cv2.norm(e, cv2.NORM_L2SQR) for e in (edges, cv2.blur(edges, (1, 5))))
        shares.append(1 - left / energy if energy else 0)
    return float(brightest - darkest), min(shares)
