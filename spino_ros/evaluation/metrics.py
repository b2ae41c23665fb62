"""Panoptic quality and semantic scores, as the Cityscapes and COCO evaluators define them."""

from collections.abc import Collection
from typing import Any

import numpy as np

from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic

RIGHT, WRONG_CLASS, WRONG_INSTANCE = range(3)
LISTED = 5  # confusions, and frames


class Scores:
    """Adds up frames. `evaluate` and the report both score by it.

    Pixels that are void in the truth count for nothing, unless they are background: then a class
    is wrong on them.
    """

    def __init__(self, labels: LabelSpace, background_of: Collection[str] = ()) -> None:
        """`background_of` names the classes that are labelled wherever they are. If there are
        any, all else is background, in the predictions too."""
        self.labels, self.background = labels, bool(background_of)
        self._scored = np.array([not background_of or n in background_of for n in labels.names])
        self.matched, self.spurious, self.missed, self.overlap = np.zeros((4, len(labels)))
        self.confusion = np.zeros((len(labels) + 1,) * 2, np.int64)  # truth by prediction; 0: void
        self.wrong: dict[str, float] = {}
        """The share of each frame's scored pixels that have a wrong class or instance."""

    def add(self, truth: Panoptic, prediction: Panoptic, name: str = "") -> np.ndarray:
        """Gives a uint8 map of `RIGHT`, `WRONG_CLASS` and `WRONG_INSTANCE`."""
        shape = len(truth.segments) + 1, len(prediction.segments) + 1
        pairs = truth.id_map().astype(np.intp) * shape[1] + prediction.id_map()
        shared = np.bincount(pairs.ravel(), minlength=shape[0] * shape[1]).reshape(shape)
        true, found = (self._classes(one) for one in (truth, prediction))
        counted = shared * ((true > 0)[:, None] | (self.background & (found > 0)))
        np.add.at(self.confusion, np.ix_(true, found), counted)

        crowd = np.array([False, *(segment.crowd for segment in truth.segments)])
        alike = (true[:, None] == found) & (found > 0)
        true_area, found_area = shared.sum(1), shared.sum(0)
        ignored = shared[0] * (not self.background)
        iou = shared / np.maximum(true_area[:, None] + found_area - shared - ignored, 1)
        match = alike & ~crowd[:, None] & (iou > 0.5)
        excused = ignored + (shared * alike)[crowd].sum(0) > found_area / 2
        for total, classes, counts in (
            (self.matched, true, match.any(1)),
            (self.overlap, true, (iou * match).sum(1)),
            (self.missed, true, ~match.any(1) & ~crowd & (true_area > 0)),
            (self.spurious, found, ~match.any(0) & ~excused & (found_area > 0)),
        ):
            total += np.bincount(classes, counts, len(self.labels) + 1)[1:]

        single = np.array([False, *self.labels.things])[true] & ~crowd
        kinds = np.where(alike, WRONG_INSTANCE * (single[:, None] & ~match), WRONG_CLASS)
        kinds = (kinds * (counted > 0)).astype(np.uint8)
        self.wrong[name] = float(100 * counted[kinds > 0].sum() / max(1, counted.sum()))
        return kinds.take(pairs)

    def summary(self) -> dict[str, Any]:
        """Percentages. A class that is neither there nor predicted has None, and is in no mean."""
        hits = np.diag(self.confusion)[1:]
        area, claimed = self.confusion.sum(1)[1:], self.confusion.sum(0)[1:]
        count = self.matched + (self.spurious + self.missed) / 2
        with np.errstate(invalid="ignore"):
            table = {
                "PQ": self.overlap / count,
                "SQ": np.where(count > 0, self.overlap / np.maximum(self.matched, 1), np.nan),
                "RQ": self.matched / count,
                "mIoU": hits / (area + claimed - hits),
                "precision": _rate(self.matched, self.spurious, count),
                "recall": _rate(self.matched, self.missed, count),
                "pixel_precision": _rate(hits, claimed - hits, area + claimed),
                "pixel_recall": _rate(hits, area - hits, area + claimed),
            }

        def over(chosen: np.ndarray) -> dict[str, float | None]:
            means = {key: _percent(values[chosen]) for key, values in table.items()}
            pixels = (area + self.confusion[0, 1:])[chosen].sum()
            return {**means, "Acc": float(100 * hits[chosen].sum() / pixels) if pixels else None}

        things, indices = np.array(self.labels.things), np.arange(len(self.labels))
        worst = sorted(self.wrong.items(), key=lambda frame: -frame[1])[:LISTED]
        return {
            **over(indices),
            "things": over(things),
            "stuff": over(~things),
            "classes": {name: over(indices == i) for i, name in enumerate(self.labels.names)},
            "unlabelled": "background" if self.background else "void",
            "confusions": self._confusions(),
            "worst_frames": [{"name": name, "wrong": wrong} for name, wrong in worst if wrong],
        }

    def _classes(self, panoptic: Panoptic) -> np.ndarray:
        """Each id's place in `confusion`."""
        return np.array([0, *((s.label + 1) * self._scored[s.label] for s in panoptic.segments)])

    def _confusions(self) -> list[dict[str, Any]]:
        """Those that cost a class the most of its IoU. A name of None is void or background."""
        errors = self.confusion * ~np.eye(len(self.confusion), dtype=bool)
        union = self.confusion.sum(0) + errors.sum(1)
        spoilt = np.where(np.arange(len(union))[:, None] > 0, union[:, None], union)
        shares, names = 100 * errors / np.maximum(spoilt, 1), [None, *self.labels.names]
        pairs = sorted(np.argwhere(errors).tolist(), key=lambda pair: -shares[pair[0], pair[1]])
        return [
            {"truth": names[true], "predicted": names[found], "share": float(shares[true, found])}
            for true, found in pairs[:LISTED]
        ]


def _rate(right: np.ndarray, wrong: np.ndarray, present: np.ndarray) -> np.ndarray:
    """A class that is there but never predicted, or the reverse, has 0 and stays in the mean."""
    return np.where(present > 0, right / np.maximum(right + wrong, 1), np.nan)


def _percent(values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else float(100 * np.nanmean(values))
