"""Laying the classes that a model was taught over those that it was trained on."""

from collections.abc import Mapping

import cv2
import numpy as np
from scipy import ndimage

from spino_ros.core.card import ModelCard
from spino_ros.core.resize import resize_image, resize_map
from spino_ros.runtime.postprocessing.generator_fusion import split_blob

LIKELY, SURE = 128, 200  # of 255: where a region ends, and what it must reach somewhere
MIN_CELLS = 6
AGREEMENT = 0.5  # of a mask, which must be likely for one class
OUTLINED = 0.6  # of a region: masks that hold as much replace it
SURROUNDED = 0.8  # of a thing's region: masks replace it too if as much is within half a token
NECK = 0.6  # of a blob's greatest thickness: where it is thinner, two things may meet


def merge_taught(
    label: np.ndarray, instance: np.ndarray, found: Mapping[str, np.ndarray], card: ModelCard
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Maps of class, instance and confidence, from the first two and a network's outputs."""
    confidence, size = found["confidence"], (label.shape[0], label.shape[1])
    if not card.taught:
        return label, instance, confidence
    coarse = found["taught_confidence"].astype(np.uint8)
    regions, indices = _regions(found["taught"], coarse, card)
    if not indices:
        return label, instance, confidence
    # Grown by a cell, so that the finer map of confidence draws the border.
    grown = np.where(regions, regions, cv2.dilate(regions, np.ones((3, 3), np.uint8)))
    probability = resize_image(coarse, size)
    regions = resize_map(grown, size) * (probability >= LIKELY)
    if "taught_mask" in found:
        masks = resize_map(found["taught_mask"].astype(np.uint8), size)
        regions, indices = _outlined(regions, indices, masks, card)

    inside, index = regions > 0, np.array([0, *indices])
    number, things = regions[inside], np.array([c.is_thing for c in card.taught])[index]
    label, instance, confidence = label.copy(), instance.copy(), confidence.copy()
    instance[inside] = (number + instance.max()) * things[number]
    label[inside] = len(card.labels) + index[number]
    confidence[inside] = probability[inside]
    return label, instance, confidence


def _outlined(
    regions: np.ndarray, indices: list[int], masks: np.ndarray, card: ModelCard
) -> tuple[np.ndarray, list[int]]:
    """The mask head's masks that lie on a taught class, and the regions that they leave open."""
    pairs = masks.astype(np.intp) * (len(indices) + 1) + regions
    shape = int(masks.max()) + 1, len(indices) + 1
    shared = np.bincount(pairs.ravel(), minlength=shape[0] * shape[1]).reshape(shape)
    votes = shared[:, 1:] @ np.eye(len(card.taught))[indices]
    areas, token = shared.sum(1), (card.architecture.cell // 2) ** 2  # a smaller mask is a sliver
    taken = (votes.max(1) > AGREEMENT * areas) & (areas >= token)
    taken[0] = False
    # What sticks out of a region's masks is the blur of the tokens.
    left_open = shared[taken].sum(0) <= OUTLINED * shared.sum(0)
    things = [card.taught[index].is_thing for index in indices]
    if any(things) and taken.any():
        reach = np.ones((card.architecture.cell // 2 + 1,) * 2, np.uint8)
        near = cv2.dilate(taken[masks].view(np.uint8), reach) > 0
        surrounded = np.bincount(regions[near], minlength=shape[1]) > SURROUNDED * shared.sum(0)
        left_open[1:] &= ~(surrounded[1:] & things)
    table = np.where(
        taken[:, None], len(indices) + np.cumsum(taken)[:, None], np.arange(shape[1]) * left_open
    )
    return table.take(pairs), indices + votes.argmax(1)[taken].tolist()


def _regions(
    taught: np.ndarray, probability: np.ndarray, card: ModelCard
) -> tuple[np.ndarray, list[int]]:
    """A uint16 map of regions from 1, and each one's index among the taught classes."""
    regions, likely = np.zeros(taught.shape, np.uint16), probability >= LIKELY
    indices: list[int] = []
    for index in np.unique(taught[probability >= SURE]).tolist():
        blobs, _ = ndimage.label(likely & (taught == index))
        for number, box in enumerate(ndimage.find_objects(blobs), 1):
            blob = blobs[box] == number
            if blob.sum() < MIN_CELLS or probability[box][blob].max() < SURE:
                continue
            parts = _things(blob, probability[box]) if card.taught[index].is_thing else blob * 1
            regions[box][blob] = len(indices) + parts[blob]
            indices += [index] * parts.max()
    return regions, indices


def _things(blob: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Things that touch are parted where the blob narrows, or where the decoder doubts."""
    depth = cv2.distanceTransform(np.pad(blob, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return split_blob(blob, (depth < NECK * depth.max()) | (probability < SURE), MIN_CELLS)
