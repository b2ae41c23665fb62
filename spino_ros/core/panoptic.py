"""A segmentation of one frame, be it truth, pseudo-label or prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike
from scipy import ndimage

from spino_ros.core.labels import VOID
from spino_ros.core.resize import Size, resize_image, resize_map


@dataclass(frozen=True)
class Segment:
    """One object, or all of a frame's stuff of one class."""

    label: int
    instance: int = 0
    """Tells a frame's things apart, from 1. Stuff has 0."""
    score: float = 1.0
    crowd: bool = False
    """Several things that the labeller did not part."""


@dataclass(frozen=True, eq=False)
class Panoptic:
    """An id map and its segment table.

    The map keeps the network's resolution. Each method gives a map of the frame's `size`.
    """

    ids: np.ndarray
    """(h, w) int32. 0 is void, and `i` is `segments[i - 1]`."""
    segments: tuple[Segment, ...]
    size: Size
    confidence_map: np.ndarray | None = None
    """(h, w) uint8, the probability of each pixel's class. True labels have none."""
    embedding: np.ndarray | None = None
    """(d,) float32 of unit length, which describes the whole frame."""
    faults: tuple[str, ...] = ()
    """What is wrong with the frame or its static mask, each with its cause and remedy."""

    def __post_init__(self) -> None:
        if self.ids.ndim != 2 or not 0 <= self.ids.min() <= self.ids.max() <= len(self.segments):
            raise ValueError(f"ids must be an (h, w) map from 0 to {len(self.segments)}")

    @classmethod
    def from_maps(
        cls,
        labels: np.ndarray,
        instances: np.ndarray,
        confidence_map: np.ndarray,
        size: Size,
        embedding: np.ndarray | None = None,
    ) -> Panoptic:
        """Tabulates a network's (h, w) maps of class, instance and confidence."""
        keys = (instances.astype(np.intp) << 8 | labels).ravel()
        areas = np.bincount(keys)
        sums = np.bincount(keys, weights=confidence_map.ravel())
        present = [key for key in np.flatnonzero(areas).tolist() if key & 255 != VOID]
        table = np.zeros(len(areas), np.int32)
        table[present] = np.arange(1, len(present) + 1)
        segments = tuple(
            Segment(key & 255, key >> 8, float(sums[key] / areas[key] / 255)) for key in present
        )
        return cls(
            table.take(keys).reshape(labels.shape), segments, size, confidence_map, embedding
        )

    def filled(self, label: int) -> Panoptic:
        """With its void as stuff of the class `label`."""
        segments = (*self.segments, Segment(label))
        return replace(self, ids=np.where(self.ids, self.ids, len(segments)), segments=segments)

    def as_crowds(self) -> Panoptic:
        """With each thing marked as a crowd."""
        return replace(
            self, segments=tuple(replace(s, crowd=s.instance > 0) for s in self.segments)
        )

    def paint(self, values: Sequence[object], void: object, dtype: DTypeLike) -> np.ndarray:
        """A map in which each segment has its entry of `values`: a number or a colour."""
        return resize_map(np.array([void, *values], dtype).take(self.ids, axis=0), self.size)

    def id_map(self) -> np.ndarray:
        """int32: `ids` itself."""
        return resize_map(self.ids, self.size)

    def semantic(self) -> np.ndarray:
        """uint8: the class index, with 255 for void."""
        return self.paint([segment.label for segment in self.segments], VOID, np.uint8)

    def instance(self) -> np.ndarray:
        """uint16: the instance id, with 0 for stuff and void."""
        return self.paint([segment.instance for segment in self.segments], 0, np.uint16)

    def packed(self) -> np.ndarray:
        """int32: `class << 16 | instance`."""
        return self.paint([s.label << 16 | s.instance for s in self.segments], VOID << 16, np.int32)

    def confidence(self) -> np.ndarray:
        """uint8: from 0 to 255."""
        if self.confidence_map is None:
            return self.paint([round(255 * s.score) for s in self.segments], 0, np.uint8)
        return resize_image(self.confidence_map, self.size)

    def boxes(self) -> np.ndarray:
        """(segments, 4) float: left, top, right and bottom edges, in the frame's pixels."""
        found = ndimage.find_objects(self.ids, len(self.segments)) if self.segments else []
        edges = [(s[1].start, s[0].start, s[1].stop, s[0].stop) if s else (0,) * 4 for s in found]
        scale = np.divide(self.size, self.ids.shape)[::-1]
        return np.reshape(edges, (-1, 4)) * np.tile(scale, 2)
