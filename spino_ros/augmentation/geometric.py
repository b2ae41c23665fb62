"""Cropping, flipping and resizing a frame together with its labels."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from spino_ros.core.frame import Frame, Sample
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size, resize_image, resize_map

GREY = (124, 116, 104)  # what the backbone normalises to zero

Box = tuple[tuple[int, int], tuple[int, int]]
"""The start and length of a crop's rows, and of its columns. It may reach over the frame."""


def class_balanced_box(sample: Sample, size: Size, zoom: float, rng: Generator) -> Box:
    """A crop with a pixel of a class drawn evenly from the frame's, so rare ones are seen often."""
    ids, segments = sample.panoptic.id_map(), sample.panoptic.segments
    focus = rng.integers(ids.size)
    if segments:
        label = rng.choice(sorted({segment.label for segment in segments}))
        chosen = rng.choice([i for i, segment in enumerate(segments, 1) if segment.label == label])
        if len(pixels := np.flatnonzero(ids == chosen)):
            focus = rng.choice(pixels)
    spans = []
    for point, side, whole in zip(np.unravel_index(focus, ids.shape), size, ids.shape, strict=True):
        length = max(1, round(side / zoom * rng.uniform(0.93, 1.07)))
        start = int(np.clip(point - length * rng.uniform(0.1, 0.9), 0, max(0, whole - length)))
        spans.append((start - int(rng.integers(max(0, length - whole) + 1)), length))
    return spans[0], spans[1]


def crop_and_resize(sample: Sample, box: Box | None, size: Size, flip: bool) -> Sample:
    """The box, or the whole frame, stretched to `size`. What lies outside the frame is void."""
    (height, width), found = sample.frame.size, sample.panoptic
    (top, rows), (left, columns) = box or ((0, height), (0, width))
    overhangs = -top, top + rows - height, -left, left + columns - width
    up, down, before, after = (max(0, overhang) for overhang in overhangs)

    def part(
        values: np.ndarray, resize: Callable[..., np.ndarray], outside: tuple[int, ...]
    ) -> np.ndarray:
        inside = values[top + up : top + rows, left + before : left + columns]
        padded = cv2.copyMakeBorder(
            inside, up, down, before, after, cv2.BORDER_CONSTANT, value=outside
        )
        return cv2.flip(resize(padded, size), 1) if flip else resize(padded, size)

    confidence = found.confidence_map
    if confidence is not None:
        confidence = part(found.confidence(), resize_image, (0,))
    return Sample(
        Frame(part(sample.frame.rgb, resize_image, GREY), sample.frame.name),
        Panoptic(part(found.id_map(), resize_map, (0,)), found.segments, size, confidence),
    )
