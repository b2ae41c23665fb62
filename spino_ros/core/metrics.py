"""Panoptic quality and semantic scores, as the Cityscapes and COCO evaluators define them."""

from typing import Any

import numpy as np

from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic


class Scores:
    """Adds up frames. Pixels that are void in the truth count for nothing."""

    def __init__(self, labels: LabelSpace) -> None:
        self.labels = labels
        self.matched, self.spurious, self.missed, self.overlap = np.zeros((4, len(labels)))
        self.confusion = np.zeros((len(labels) + 1,) * 2, np.int64)  # truth by prediction; 0: void

    def add(self, truth: Panoptic, prediction: Panoptic) -> None:
        shape = len(truth.segments) + 1, len(prediction.segments) + 1
        pairs = truth.id_map().astype(np.intp) * shape[1] + prediction.id_map()
        shared = np.bincount(pairs.ravel(), minlength=shape[0] * shape[1]).reshape(shape)
        true_labels = np.array([-1, *(segment.label for segment in truth.segments)])
        found_labels = np.array([-1, *(segment.label for segment in prediction.segments)])
        np.add.at(self.confusion, np.ix_(true_labels + 1, found_labels + 1), shared)

        true_area, found_area = shared.sum(1)[1:], shared.sum(0)[1:]
        on_void, shared = shared[0, 1:], shared[1:, 1:]
        true_labels, found_labels = true_labels[1:], found_labels[1:]
        crowd = np.array([segment.crowd for segment in truth.segments], bool)
        alike = true_labels[:, None] == found_labels
        iou = shared / np.maximum(true_area[:, None] + found_area - shared - on_void, 1)
        match = alike & ~crowd[:, None] & (iou > 0.5)
        excused = on_void + (shared * alike)[crowd].sum(0) > found_area / 2

        np.add.at(self.matched, true_labels, match.any(1))
        np.add.at(self.overlap, true_labels, (iou * match).sum(1))
        np.add.at(self.missed, true_labels, ~match.any(1) & ~crowd & (true_area > 0))
        np.add.at(self.spurious, found_labels, ~match.any(0) & ~excused & (found_area > 0))

    def summary(self) -> dict[str, Any]:
        """Percentages. A class that is neither there nor predicted has None, and is in no mean."""
        labelled = self.confusion[1:]
        hits, area = np.diag(self.confusion)[1:], labelled.sum(1)
        count = self.matched + (self.spurious + self.missed) / 2
        with np.errstate(invalid="ignore"):
            table = {
                "PQ": self.overlap / count,
                "SQ": np.where(count > 0, self.overlap / np.maximum(self.matched, 1), np.nan),
                "RQ": self.matched / count,
                "mIoU": hits / (area + labelled.sum(0)[1:] - hits),
            }

        def over(chosen: np.ndarray) -> dict[str, float | None]:
            means = {key: _percent(values[chosen]) for key, values in table.items()}
            pixels = area[chosen].sum()
            return {**means, "Acc": float(100 * hits[chosen].sum() / pixels) if pixels else None}

        things, indices = np.array(self.labels.things), np.arange(len(self.labels))
        return {
            **over(indices),
            "things": over(things),
            "stuff": over(~things),
            "classes": {name: over(indices == i) for i, name in enumerate(self.labels.names)},
        }


def _percent(values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else float(100 * np.nanmean(values))
