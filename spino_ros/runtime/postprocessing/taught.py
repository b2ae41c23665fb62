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
NECK = 0.6  # of a blob's greatest thickness: where it is thinner, two things may meet


def merge_taught(
    label: np.ndarray, instance: np.ndarray, found: Mapping[str, np.ndarray], card: ModelCard
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Maps of class, instance and confidence, from the first two and a network's outputs."""
    confidence = found["confidence"]
    if card.taught:
        probability = found["taught_confidence"].astype(np.uint8)
        regions, indices = _regions(found["taught"], probability, card)
        if indices:
            size = label.shape[0], label.shape[1]
            # Grown by a cell, so that the finer map of confidence draws the border.
            grown = np.where(regions, regions, cv2.dilate(regions, np.ones((3, 3), np.uint8)))
            regions, probability = resize_map(grown, size), resize_image(probability, size)
            inside = (regions > 0) & (probability >= LIKELY)
            number, index = regions[inside], np.array([0, *indices])
            things = np.array([category.is_thing for category in card.taught])[index]
            label, instance, confidence = label.copy(), instance.copy(), confidence.copy()
            instance[inside] = (number + instance.max()) * things[number]
            label[inside] = len(card.labels) + index[number]
            confidence[inside] = probability[inside]
    return label, instance, confidence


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
