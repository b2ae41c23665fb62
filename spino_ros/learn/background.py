"""Whether unlabelled pixels are of none of the classes, or were only skipped.

Who labels just the floor and the pallets means that walls are neither. Who paints a few strokes,
or skips some objects, means nothing by the rest.
"""

import logging

import numpy as np

from spino_ros.core.card import Architecture
from spino_ros.core.ego import ego_label
from spino_ros.core.resize import resize_map
from spino_ros.data.dataset import Dataset
from spino_ros.jobs.spread import evenly
from spino_ros.learn.patches import Describer

log = logging.getLogger(__name__)

FRAMES, TOKENS = 10, 400
LEAST_VOID, LEAST_KINSHIP, LEAST_CONTRAST = 0.4, 0.25, 1.2


def has_background(truth: Dataset, architecture: Architecture) -> bool:
    labels = truth.labels
    scene = [thing for label, thing in enumerate(labels.things) if label != ego_label(labels)]
    if all(scene) or len(scene) == 1:  # such classes cannot fill a picture
        return True
    chosen = evenly(len(truth), FRAMES)
    if (
        len(chosen) < 2
        or np.mean([(truth.panoptic(i).ids == 0).mean() for i in chosen]) < LEAST_VOID
    ):
        return False
    describe, patches, voids = Describer(architecture, TOKENS, many=False), [], []
    for sample in (truth[index] for index in chosen):
        grid = describe.grid(sample.frame)
        patches.append(describe(sample.frame).float().cpu().numpy().reshape(*grid, -1))
        voids.append(resize_map(sample.panoptic.ids, grid) == 0)
    found = (
        _kinship(patches, voids) >= LEAST_KINSHIP and _contrast(patches, voids) >= LEAST_CONTRAST
    )
    log.info(
        "Much is unlabelled, and it %s. The setting `unlabelled` overrides this.",
        "looks like none of the classes: it is learned as background"
        if found
        else "may be of any class: it teaches nothing",
    )
    return found


def _kinship(patches: list[np.ndarray], voids: list[np.ndarray]) -> float:
    """How much more often a void patch's twin in another frame is void than a labelled one's."""
    rows = np.concatenate([one.reshape(-1, one.shape[2]) for one in patches])
    void = np.concatenate(voids, None)
    frame = np.repeat(np.arange(len(voids)), [one.size for one in voids])
    twin = void[np.where(frame[:, None] == frame, -1, rows @ rows.T).argmax(1)]
    return _mean(twin[void]) - _mean(twin[~void])


def _contrast(patches: list[np.ndarray], voids: list[np.ndarray]) -> float:
    """How much more neighbours differ across the void's border. A stroke ends at no edge."""
    steps = [np.square(np.diff(one, axis=axis)).sum(2) for one in patches for axis in (0, 1)]
    borders = [np.diff(one, axis=axis) for one in voids for axis in (0, 1)]
    step, border = np.concatenate(steps, None), np.concatenate(borders, None)
    return _mean(step[border]) / max(_mean(step[~border]), 1e-6)


def _mean(values: np.ndarray) -> float:
    return float(values.sum() / max(1, values.size))
