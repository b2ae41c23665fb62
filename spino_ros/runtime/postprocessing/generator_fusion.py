"""The generator's fusion: a thing is an outline, or else a component between boundaries."""

import cv2
import numpy as np
from scipy import ndimage

from spino_ros.core.card import ModelCard
from spino_ros.core.labels import VOID
from spino_ros.runtime.postprocessing.merging import merge_instances
from spino_ros.runtime.postprocessing.sam_prompting import SamPredictor, propose_things

FRINGE = 0.01  # of the root of the frame's area
MIN_BEHIND = 0.1  # the probability from which stuff takes over a fringe


def fuse_maps(
    maps: np.ndarray, card: ModelCard, predict_masks: SamPredictor | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Class, instance and confidence, from each class's probability and then a boundary's."""
    labels = maps[:-1].argmax(0).astype(np.uint8)
    instances, classes = _components(labels, maps, card)
    if predict_masks:
        from_sam, classes = merge_instances(
            *propose_things(maps, predict_masks, card), instances, labels, maps
        )
        labels = _left_by(_painted(from_sam, classes), labels, maps, card)
        rest, more = _components(labels, maps, card)
        instances, classes = np.where(rest, rest + len(classes), from_sam), classes + more
    return _with_stuff(instances, classes, labels, maps, card)


def fuse_with_masks(
    maps: np.ndarray, card: ModelCard, masks: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `fuse_maps`, but the things' pixels are parted by `masks`, which numbers them from 1."""
    labels = maps[:-1].argmax(0).astype(np.uint8)
    masks, areas = masks * np.array(card.things)[labels], card.min_areas()
    instances, classes = _components(np.where(masks, VOID, labels), maps, card)
    for number in np.unique(masks[masks > 0]):
        inside = masks == number
        votes = maps[:-1, inside].mean(1) * card.things
        label = int(votes.argmax())
        if inside.mean() >= areas[label] and votes[label] >= card.thresholds.thing_score:
            classes.append(label)
            instances[inside] = len(classes)
    return _with_stuff(instances, classes, labels, maps, card)


def _with_stuff(
    instances: np.ndarray, classes: list[int], labels: np.ndarray, maps: np.ndarray, card: ModelCard
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    fused = np.where(instances, _painted(instances, classes), _stuff(labels, maps, card))
    # A background is void and has its probability. What is void from doubt has none.
    background = (labels == len(card.labels)) & card.background
    confidence = _probability(maps, np.where(background, labels, fused))
    return fused, instances, (confidence * 255).round().astype(np.uint8)


def _painted(instances: np.ndarray, classes: list[int]) -> np.ndarray:
    return np.array([VOID, *classes], np.uint8)[instances]


def _left_by(
    drawn: np.ndarray, labels: np.ndarray, maps: np.ndarray, card: ModelCard
) -> np.ndarray:
    """The labels outside the outlines, with the stuff behind in place of their fringes."""
    left, fringe = labels.copy(), _fringe(labels, drawn)
    behind = maps[:-1, fringe] * ~np.array(card.things)[:, None]
    left[fringe] = np.where(behind.max(0) >= MIN_BEHIND, behind.argmax(0), VOID)
    left[drawn != VOID] = VOID
    return left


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


def _present(labels: np.ndarray, card: ModelCard, things: bool) -> list[int]:
    found = np.flatnonzero(np.bincount(labels.ravel())[: len(card.labels)])
    return [label for label in found.tolist() if card.things[label] == things]


def _stuff(labels: np.ndarray, maps: np.ndarray, card: ModelCard) -> np.ndarray:
    """A map of the stuff that is large and certain enough. All else is void."""
    kept, areas = np.full_like(labels, VOID), card.min_areas()
    for label in _present(labels, card, things=False):
        mask = labels == label
        large = mask.sum() >= areas[label] * labels.size
        if large and maps[label][mask].mean() >= card.thresholds.stuff_score:
            kept[mask] = label
    return kept


def _components(
    labels: np.ndarray, maps: np.ndarray, card: ModelCard
) -> tuple[np.ndarray, list[int]]:
    """A map from 1 of the things that are large and certain enough, and their classes."""
    instances, classes = np.zeros(labels.shape, np.int32), []
    limits, areas = card.thresholds, card.min_areas()
    for label in _present(labels, card, things=True):
        blobs, least = ndimage.label(labels == label)[0], areas[label] * labels.size
        for number, box in enumerate(ndimage.find_objects(blobs), 1):
            blob = blobs[box] == number
            if blob.sum() < least:
                continue
            parts = split_blob(blob, maps[-1][box] >= limits.split, least)
            for part in range(1, parts.max() + 1):
                inside = parts == part
                if maps[label][box][inside].mean() >= limits.thing_score:
                    classes.append(label)
                    instances[box][inside] = len(classes)
    return instances, classes
