"""Whether unlabelled pixels are of none of the classes, or were only skipped.

Who labels just the floor and the pallets means that walls are neither. Who paints a few strokes,
or skips some objects, means nothing by the rest. Learning and scoring both ask here.
"""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from spino_ros.core.card import ModelCard
from spino_ros.core.frame import Sample
from spino_ros.core.labels import VOID, name_key
from spino_ros.core.resize import resize_image, resize_map, token_grid
from spino_ros.data.datasets.dataset import Dataset

Unlabelled = Literal["auto", "void", "background"]

FRAMES = 10
MAX_FILLED = 0.6  # of a picture
MIN_CONTRAST = 0.27
PIXELS, BESIDE = 40_000, 6  # of the picture in which edges are found; and a step aside in it


def has_background(truth: Dataset, unlabelled: Unlabelled = "auto") -> bool:
    if unlabelled != "auto":
        return unlabelled == "background"
    scene = [category.is_thing for category in truth.drawn() if category.name.lower() != "ego"]
    if all(scene) or len(scene) == 1:  # such classes cannot fill a picture
        return True
    chosen = np.unique(np.linspace(0, len(truth) - 1, FRAMES, dtype=int)).tolist()
    if _filled([truth.panoptic(index).semantic() for index in chosen]) > MAX_FILLED:
        return False
    return _contrast([truth[index] for index in chosen]) >= MIN_CONTRAST


def background_of(truth: Dataset, card: ModelCard | None, unlabelled: Unlabelled) -> list[str]:
    """For `Scores`: the classes that unlabelled pixels are not, if those are background.

    They are so too where the model has learned all the drawn classes against a background, as
    it does every taught class.
    """
    drawn = [category.name for category in truth.drawn()]
    learned = (card.classes.classes if card.background else card.taught) if card else ()
    if unlabelled == "auto" and {*map(name_key, drawn)} <= {name_key(c.name) for c in learned}:
        unlabelled = "background"
    if not has_background(truth, unlabelled):
        return []
    # Labels of things say that a listed thing is absent, but nothing of stuff that is never drawn.
    return [c.name for c in truth.labels.classes if c.is_thing or c.name in drawn]


def describe_unlabelled(background: bool) -> str:
    if background:
        return "Unlabelled pixels count as background, which is of no class: label every object."
    return "Unlabelled pixels count for nothing, since they may be of any class."


def _filled(maps: Sequence[np.ndarray]) -> float:
    """The share of a picture that all classes would take, each as large as where it is shown."""
    shares = np.array([np.bincount(one.ravel(), minlength=VOID)[:VOID] / one.size for one in maps])
    return float((shares.sum(0) / (shares > 0).sum(0).clip(1)).sum())


def _contrast(samples: Sequence[Sample]) -> float:
    """The log of how much more colour changes across the void's border than just beside it.

    An object's outline follows an edge in the picture, and a stroke's does not.
    """
    gains = []
    for sample in samples:
        size = token_grid(sample.frame.size, PIXELS)
        colors = cv2.cvtColor(resize_image(sample.frame.rgb, size), cv2.COLOR_RGB2LAB)
        colors = cv2.blur(colors.astype(np.float32), (3, 3))
        void = resize_map(sample.panoptic.ids, size) == 0
        for rows, unlabelled in ((colors, void), (colors.swapaxes(0, 1), void.T)):
            steps = np.log1p(np.linalg.norm(rows[3:] - rows[:-3], axis=2))
            beside = (np.roll(steps, BESIDE, 0) + np.roll(steps, -BESIDE, 0)) / 2
            gains.append((steps - beside)[unlabelled[2:-1] != unlabelled[1:-2]])
    every = np.concatenate(gains)
    return float(every.sum() / max(1, every.size))
