"""Pasting cutouts into views, which shows rare classes often, and things that overlap."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from spino_ros.augmentation.photometric import log_uniform
from spino_ros.core.frame import Frame, Sample
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import resize_image, resize_map

MIN_SIDE = 14  # pixels: a smaller cutout is a smudge
MAX_PER_CLASS = 200
MAX_ENLARGEMENT = 12
RARE = 0.02  # of the labelled pixels


class Cutouts:
    """Labelled things and rare stuff. Those that touch stay together, like rider and bike."""

    def __init__(self, samples: Iterable[Sample], shares: np.ndarray, close_ups: float) -> None:
        """`shares` are the classes' shares of the pixels, by which stuff is rare or not.

        `close_ups` is the share of the larger cutouts that are pasted to fill the view.
        """
        self._close_ups = close_ups
        self._by_label: dict[int, list[Sample]] = defaultdict(list)
        for sample in samples:
            ids, segments = sample.panoptic.id_map(), sample.panoptic.segments
            rare = [not s.instance and shares[s.label] < RARE for s in segments]
            groups, count = ndimage.label(sample.panoptic.instance())
            pieces, _ = ndimage.label(sample.panoptic.paint(rare, 0, np.uint8))
            groups = np.where(pieces, pieces + count, groups)
            for number, box in enumerate(ndimage.find_objects(groups), 1):
                inside = ids[box] * (groups[box] == number)
                if np.count_nonzero(inside) < MIN_SIDE**2:
                    continue
                frame = Frame(sample.frame.rgb[box].copy(), sample.frame.name)
                cutout = Sample(frame, Panoptic(inside, segments, frame.size))
                for label in {segments[i - 1].label for i in np.unique(inside) if i}:
                    if len(self._by_label[label]) < MAX_PER_CLASS:
                        self._by_label[label].append(cutout)

    def paste(self, view: Sample, zoom: float, rng: Generator) -> Sample:
        """The view with one more cutout in it, often over a thing that is there already."""
        if not self._by_label:
            return view
        choices = self._by_label[rng.choice(sorted(self._by_label))]
        cutout = choices[rng.integers(len(choices))]
        filling = min(np.divide(view.frame.size, cutout.frame.size))
        scale = min(zoom * log_uniform(rng, 0.6, 2.5), filling)
        if self._close_ups and filling < MAX_ENLARGEMENT and rng.random() < self._close_ups:
            scale = filling * rng.uniform(0.6, 1)
        height, width = (max(1, int(side * scale)) for side in cutout.frame.size)
        flip = slice(None, None, rng.choice([1, -1]))
        piece = resize_image(cutout.frame.rgb, (height, width))[:, flip]
        piece_ids = resize_map(cutout.panoptic.ids, (height, width))[:, flip]

        things = np.flatnonzero(view.panoptic.instance())
        rgb, ids = view.frame.rgb.copy(), view.panoptic.ids.copy()
        spot = rng.choice(things) if len(things) and rng.random() < 0.6 else rng.integers(ids.size)
        row, column = np.unravel_index(spot, ids.shape)
        top = int(np.clip(row - height * rng.uniform(0.2, 0.6), 0, ids.shape[0] - height))
        left = int(np.clip(column - width * rng.uniform(-0.2, 1.2), 0, ids.shape[1] - width))
        box = slice(top, top + height), slice(left, left + width)

        alpha = cv2.GaussianBlur((piece_ids > 0).astype(np.float32), (0, 0), 0.6 * max(scale, 1))
        rgb[box] = cv2.blendLinear(piece, rgb[box], alpha, 1 - alpha)
        ids[box] = np.where(piece_ids, piece_ids + len(view.panoptic.segments), ids[box])
        segments = view.panoptic.segments + cutout.panoptic.segments
        if (confidence_map := view.panoptic.confidence_map) is not None:
            confidence_map = np.where(ids == view.panoptic.ids, confidence_map, np.uint8(255))
        return Sample(
            replace(view.frame, rgb=rgb), Panoptic(ids, segments, ids.shape, confidence_map)
        )
