"""The static mask of the robot's own body. It comes from a class named `ego`, never from void."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from spino_ros.core.labels import VOID, LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.core.resize import Size, resize_map, same_shape

NO_MASK = np.zeros((1, 1), np.uint8)


def mask_fault(mask: np.ndarray, size: Size) -> str | None:
    """Why a static mask cannot be of the camera that takes frames of `size`."""
    if same_shape(mask.shape, size) or not mask.any():
        return None
    return (
        f"The static mask is {mask.shape[1]}x{mask.shape[0]}, and frames of {size[1]}x{size[0]} "
        "have another shape"
    )


def ego_label(labels: LabelSpace) -> int | None:
    return next((i for i, name in enumerate(labels.names) if name.lower() == "ego"), None)


def ego_mask(labels: LabelSpace, truths: Iterable[Panoptic]) -> np.ndarray | None:
    """uint8, 255 where every frame that labels the pixel, and most frames at all, say `ego`.

    An arm that moves, or frames from several cameras, leave little or nothing.
    """
    if (label := ego_label(labels)) is None:
        return None
    maps = (truth.semantic() for truth in truths)
    first = next(maps)
    votes, denied, count = (first == label).astype(int), (first != label) & (first != VOID), 1
    for semantic in maps:
        if not same_shape(semantic.shape, first.shape):
            return None
        semantic = resize_map(semantic, (first.shape[0], first.shape[1]))
        votes, count = votes + (semantic == label), count + 1
        denied |= (semantic != label) & (semantic != VOID)
    return ((votes > count / 2) & ~denied).astype(np.uint8) * 255


def apply_static_mask(panoptic: Panoptic, mask: np.ndarray, labels: LabelSpace) -> Panoptic:
    """Makes the pixels under a mask `ego` if that is a class, and void if not."""
    covered = resize_map(mask, (panoptic.ids.shape[0], panoptic.ids.shape[1])) > 0
    if not covered.any():
        return panoptic
    segments, body = list(panoptic.segments), 0
    if (label := ego_label(labels)) is not None:
        if label not in [segment.label for segment in segments]:
            segments.append(Segment(label))
        body = [segment.label for segment in segments].index(label) + 1
    ids = np.where(covered, body, panoptic.ids)
    present = np.bincount(ids.ravel(), minlength=len(segments) + 1)[1:] > 0
    renumbered = np.cumsum([0, *present], dtype=np.int32)[ids]
    confidence_map = panoptic.confidence_map
    if confidence_map is not None:
        confidence_map = np.where(covered, np.uint8(255 if body else 0), confidence_map)
    kept = tuple(compress(segments, present))
    return replace(panoptic, ids=renumbered, segments=kept, confidence_map=confidence_map)
