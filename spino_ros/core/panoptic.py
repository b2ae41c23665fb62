"""A segmentation of one frame, be it truth, pseudo-label or prediction."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import cv2
import numpy as np
from numpy.typing import DTypeLike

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

    def pruned(self, areas: np.ndarray | None = None) -> Panoptic:
        """Without the segments that have no pixels. Known `areas` save counting them."""
        if (present := (self.areas() if areas is None else areas) > 0).all():
            return self
        ids = self.per_cell(np.cumsum(present).tolist(), 0, np.int32)
        return replace(self, ids=ids, segments=tuple(compress(self.segments, present)))

    def confident(self, least: Mapping[int, float]) -> Panoptic:
        """Void wherever the confidence is under its label's entry in `least`, from 0 to 1."""
        if self.confidence_map is None or not any(least.values()):
            return self
        limits = [math.ceil(255 * least.get(segment.label, 0)) for segment in self.segments]
        sure = self.confidence_map >= self.per_cell(limits, 0, np.uint8)
        return replace(self, ids=self.ids * sure).pruned()

    def per_cell(self, values: Sequence[object], void: object, dtype: DTypeLike) -> np.ndarray:
        """As `paint`, at the resolution of `ids`."""
        return np.array([void, *values], dtype).take(self.ids, axis=0)

    def paint(self, values: Sequence[object], void: object, dtype: DTypeLike) -> np.ndarray:
        """A map in which each segment has its entry of `values`: a number or a colour."""
        return resize_map(self.per_cell(values, void, dtype), self.size)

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

    def areas(self) -> np.ndarray:
        """(segments,): how many cells of `ids` each has."""
        bins = len(self.segments) + 1
        counts = cv2.calcHist([self.ids.astype(np.uint16)], [0], None, [bins], [0, bins])
        return counts.ravel()[1:].astype(int)

    def windows(self) -> np.ndarray:
        """(segments, 4) int: left, top, right and bottom edges, in the cells of `ids`."""
        flat, width = self.ids.ravel(), self.ids.shape[1]
        # By the runs within each row, of which there are far fewer than cells.
        borders = np.empty(len(flat) + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=borders[1:-1])
        borders[::width] = True
        places = np.flatnonzero(borders)
        owners, rows = flat[places[:-1]].astype(np.intp), places[:-1] // width
        sides = rows * width - places[:-1], -rows, places[1:] - rows * width, rows + 1
        edges = np.full((4, len(self.segments) + 1), -len(flat))
        for edge, values in zip(edges, sides, strict=True):
            np.maximum.at(edge, owners, values)
        return (np.abs(edges) * (edges[2] > 0)).T[1:]

    def boxes(self) -> np.ndarray:
        """(segments, 4) float: left, top, right and bottom edges, in the frame's pixels."""
        return self.windows() * np.tile(np.divide(self.size, self.ids.shape)[::-1], 2)
