"""The generator's fusion: a thing is an outline, or else a component between boundaries."""

import cv2
import numpy as np
from scipy import ndimage

from spino_ros.core.card import ModelCard
from spino_ros.core.labels import VOID
from spino_ros.core.outlines import Ask, outline_things
from spino_ros.core.overruling import overrule

FRINGE = 0.01  # of the root of the frame's area
LEAST_BEHIND = 0.1  # the probability from which stuff takes over a fringe


def fuse_maps(
    maps: np.ndarray, card: ModelCard, ask: Ask | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Class, instance and confidence, from each class's probability and then a boundary's."""
    labels = maps[:-1].argmax(0).astype(np.uint8)
    fused, instances = fuse_components(labels, maps, card)
    if ask:
        outlined, classes = overrule(*outline_things(maps, ask, card), instances, labels, maps)
        fused, instances = _around(outlined, classes, labels, maps, card)
    # A background is void and has its probability. What is void from doubt has none.
    background = (labels == len(card.labels)) & card.background
    confidence = _probability(maps, np.where(background, labels, fused))
    return fused, instances, (confidence * 255).round().astype(np.uint8)


def _around(
    outlined: np.ndarray, classes: list[int], labels: np.ndarray, maps: np.ndarray, card: ModelCard
) -> tuple[np.ndarray, np.ndarray]:
    """The outlines, and the components of what they leave. Their fringes change in `labels`."""
    drawn = np.array([VOID, *classes], np.uint8)[outlined]
    fringe = _fringe(labels, drawn)
    behind = maps[:-1, fringe] * ~np.array(card.things)[:, None]
    labels[fringe] = np.where(behind.max(0) >= LEAST_BEHIND, behind.argmax(0), VOID)
    labels[outlined > 0] = VOID
    fused, instances = fuse_components(labels, maps, card)
    return np.where(outlined, drawn, fused), np.where(instances, instances + len(classes), outlined)


def _fringe(labels: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """What the heads see of a class just beyond its outlines: a blur, and no thing of its own."""
    reach = np.ones((2 * round(FRINGE * labels.size**0.5) + 1,) * 2)
    fringe = np.zeros(labels.shape, bool)
    for label in np.unique(drawn[drawn != VOID]):
        fringe |= (cv2.dilate((drawn == label).view(np.uint8), reach) > 0) & (labels == label)
    return fringe


def _probability(maps: np.ndarray, labels: np.ndarray) -> np.ndarray:
    known = labels != VOID
    return np.take_along_axis(maps, (labels * known)[None], 0)[0] * known


def split_blob(blob: np.ndarray, boundary: np.ndarray, least: float) -> np.ndarray:
    """Numbers the instances in a connected mask, from 1, and leaves 0 outside it.

    Boundary pixels and pieces under `least` pixels join the nearest large piece.
    A blob with no large piece is one instance.
    """
    pieces, _ = ndimage.label(blob & ~boundary)
    large = np.bincount(pieces.ravel()) >= least
    large[0] = False
    if large.sum() < 2:
        return blob.astype(np.int32)
    nearest = ndimage.distance_transform_edt(
        ~large[pieces], return_distances=False, return_indices=True
    )
    return np.cumsum(large)[pieces[tuple(nearest)]] * blob


def fuse_components(
    labels: np.ndarray, maps: np.ndarray, card: ModelCard
) -> tuple[np.ndarray, np.ndarray]:
    """Class and instance maps, from a map of classes and the probabilities of `fuse_maps`.

    Segments that are too small or too uncertain become void.
    """
    certainty, boundary = _probability(maps, labels), maps[-1]
    fused = np.full_like(labels, VOID)
    instances = np.zeros(labels.shape, np.int32)
    limits, areas, count = card.thresholds, card.least_areas(), 0
    for label in np.flatnonzero(np.bincount(labels.ravel())[: len(card.labels)]):
        mask, least = labels == label, areas[label] * labels.size
        if not card.things[label]:
            if mask.sum() >= least and certainty[mask].mean() >= limits.stuff_score:
                fused[mask] = label
            continue
        blobs, _ = ndimage.label(mask)
        for number, box in enumerate(ndimage.find_objects(blobs), 1):
            blob = blobs[box] == number
            if blob.sum() < least:
                continue
            parts = split_blob(blob, boundary[box] >= limits.split, least)
            for part in range(1, parts.max() + 1):
                inside = parts == part
                if certainty[box][inside].mean() >= limits.thing_score:
                    count += 1
                    fused[box][inside], instances[box][inside] = label, count
    return fused, instances
