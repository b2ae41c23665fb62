"""Things as the masks of a promptable segmenter, chosen by what the generator's heads see."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from spino_ros.core.card import ModelCard
from spino_ros.core.labels import VOID

SPACING = 0.012  # between prompts, of the root of the frame's area
MAX_PROMPTS, TRIES = 200, 3
MIN_SCORE, MIN_THING, MIN_CLASS = 0.2, 0.55, 0.4
MAX_HIDDEN = 0.3  # of a mask, by better ones

SamPredictor = Callable[[float, float], Iterable[tuple[np.ndarray, float]]]
"""From a point's x and y, as shares of the frame, to masks' logits and their expected IoU."""


class MaskProposal(NamedTuple):
    score: float
    label: int
    box: tuple[slice, slice]
    mask: np.ndarray
    """bool, of the box."""


def propose_things(
    maps: np.ndarray, predict_masks: SamPredictor, card: ModelCard
) -> tuple[np.ndarray, list[int]]:
    """A map of instances from 1, and their classes.

    `maps` has the probability of each class, and then that of a boundary.
    """
    instances, labels = np.zeros(maps.shape[1:], np.int32), []
    for found in sorted(_candidates(maps, predict_masks, card), key=lambda one: -one.score):
        free = found.mask & (instances[found.box] == 0)
        if free.sum() >= (1 - MAX_HIDDEN) * found.mask.sum():
            labels.append(found.label)
            instances[found.box][free] = len(labels)
    return instances, labels


def _candidates(
    maps: np.ndarray, predict_masks: SamPredictor, card: ModelCard
) -> Iterator[MaskProposal]:
    """Prompts inside things, until each place has a good mask or has been tried enough."""
    thing = maps[:-1][card.things].sum(0)
    height, width = thing.shape
    tries, asked = np.zeros(thing.shape, np.int32), 0
    for row, column in _seeds(thing, maps[-1]):
        if tries[row, column] >= TRIES or (asked := asked + 1) > MAX_PROMPTS:
            continue
        masks = [
            (cv2.resize(logits, (width, height)) > 0, iou)
            for logits, iou in predict_masks((column + 0.5) / width, (row + 0.5) / height)
        ]
        judged = [_judge(mask, iou, maps, thing, card) for mask, iou in masks if mask.any()]
        good = [one for one in judged if one.score >= MIN_SCORE]
        if good:
            best = max(good, key=lambda one: one.score)
            tries[best.box] += TRIES * best.mask
        else:  # the largest mask may be the whole scene
            for one in sorted(judged, key=lambda one: one.mask.sum())[:-1]:
                tries[one.box] += one.mask
        yield from good


def _seeds(thing: np.ndarray, boundary: np.ndarray) -> np.ndarray:
    """(n, 2): the places that lie deepest inside things, the deepest first."""
    reach = max(3, round(SPACING * thing.size**0.5))
    depth = cv2.GaussianBlur(thing * (1 - boundary), (0, 0), reach / 8)
    peaks = (depth == ndimage.maximum_filter(depth, reach)) & (thing > 0.5)
    return np.argwhere(peaks)[np.argsort(-depth[peaks], kind="stable")]


def _judge(
    mask: np.ndarray, iou: float, maps: np.ndarray, thing: np.ndarray, card: ModelCard
) -> MaskProposal:
    """A good mask holds things alone, and ends where they do: a wheel's goes on as car."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = slice(max(0, top - 1), top + height + 1), slice(max(0, left - 1), left + width + 1)
    inside = mask[box].copy()
    around = (cv2.dilate(inside.view(np.uint8), np.ones((3, 3))) > 0) & ~inside
    purity, least = thing[box][inside].mean(), card.thresholds.thing_area * mask.size
    if purity < MIN_THING or inside.sum() < least or not around.any():
        return MaskProposal(0, VOID, box, inside)
    votes = maps[:-1, box[0], box[1]].mean((1, 2), where=inside) * card.things
    edge = np.maximum(maps[-1][box][around], 1 - thing[box][around]).mean()
    score = iou * purity * edge * (votes.max() >= MIN_CLASS)
    return MaskProposal(float(score), int(votes.argmax()), box, inside)
