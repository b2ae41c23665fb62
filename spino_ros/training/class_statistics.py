"""What the labelled frames say about their classes."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from spino_ros.core.frame import Sample

MIN_SHARE = 1e-3  # or a class of a few pixels would outweigh all others


class ClassStatistics:
    def __init__(self, samples: Iterable[Sample], classes: int) -> None:
        sizes: list[list[float]] = [[] for _ in range(classes)]
        borders = np.zeros(classes)
        for sample in samples:
            ids, segments = sample.panoptic.ids, sample.panoptic.segments
            areas = np.bincount(ids.ravel(), minlength=len(segments) + 1)[1:] / ids.size
            edge = ids[ndimage.maximum_filter(ids, 3) != ndimage.minimum_filter(ids, 3)]
            lengths = np.bincount(edge, minlength=len(segments) + 1)[1:] / np.sqrt(ids.size)
            for segment, area, length in zip(segments, areas, lengths, strict=True):
                sizes[segment.label] += [area] * bool(area)
                borders[segment.label] += length
        self.areas = tuple(round(float(np.median(found or [0])), 6) for found in sizes)
        """Each class's median segment, as a share of its frame."""
        totals = np.array([sum(found) for found in sizes])
        self.thicknesses = tuple((2 * totals / borders.clip(1e-3)).clip(1e-3, 1).round(4).tolist())
        self.shares = (totals / max(totals.sum(), MIN_SHARE)).clip(MIN_SHARE)
        """Each class's share of the labelled pixels."""

    def weights(self, balance: float) -> np.ndarray:
        """At 0 every pixel weighs the same, and at 1 every class. Pixels weigh 1 on average."""
        weights = self.shares**-balance
        return weights / np.average(weights, weights=self.shares)
