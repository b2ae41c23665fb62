"""Augmented views of a labelled frame: crop, flip and colour."""

import cv2
import numpy as np
from numpy.random import Generator

from spino_ros.core.frame import Frame, Sample
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size, resize_image, resize_map

GREY = (124, 116, 104)  # what the backbone normalises to zero


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def crop(sample: Sample, size: Size, zoom: float, rng: Generator) -> Sample:
    """A view of `size`, `zoom` times as large as in the frame, and perhaps flipped.

    It holds a pixel of a class drawn evenly from those in the frame, so rare ones are seen often.
    """
    ids, segments = sample.panoptic.id_map(), sample.panoptic.segments
    focus = rng.integers(ids.size)
    if segments:
        label = rng.choice(sorted({segment.label for segment in segments}))
        chosen = rng.choice([i for i, segment in enumerate(segments, 1) if segment.label == label])
        if len(pixels := np.flatnonzero(ids == chosen)):
            focus = rng.choice(pixels)

    spans, pads = [], []
    for point, side, whole in zip(np.unravel_index(focus, ids.shape), size, ids.shape, strict=True):
        length = max(1, round(side / zoom * rng.uniform(0.93, 1.07)))
        spare = max(0, length - whole)
        start = int(np.clip(point - length * rng.uniform(0.1, 0.9), 0, max(0, whole - length)))
        spans.append(slice(start, start + length))
        pads += [before := int(rng.integers(spare + 1)), spare - before]
    top, bottom, left, right = pads
    border = top, bottom, left, right, cv2.BORDER_CONSTANT
    rgb = resize_image(
        cv2.copyMakeBorder(sample.frame.rgb[tuple(spans)], *border, value=GREY), size
    )
    ids = resize_map(cv2.copyMakeBorder(ids[tuple(spans)], *border), size)
    if rng.random() < 0.5:
        rgb, ids = cv2.flip(rgb, 1), cv2.flip(ids, 1)
    return Sample(Frame(rgb, sample.frame.name), Panoptic(ids, segments, size))


def jitter(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """The picture as another camera might take it: exposure, white balance, colour and focus."""
    saturation = rng.uniform(0.5, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    levels = (np.arange(256)[:, None] / 255) ** log_uniform(rng, 0.6, 1.4)
    levels = levels * rng.uniform(0.7, 1.25) * rng.uniform(0.92, 1.08, 3) + rng.uniform(-0.03, 0.06)
    rgb = cv2.LUT(cv2.transform(rgb, mix), (levels.clip(0, 1) * 255).round().astype(np.uint8)[None])
    return cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.5, 2)) if rng.random() < 0.15 else rgb
