"""Examples of a class as the student sees them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from spino_ros.augmentation.geometric import class_balanced_box, crop_and_resize
from spino_ros.augmentation.photometric import color_jitter, saturate
from spino_ros.core.frame import Sample
from spino_ros.core.resize import Size, resize_map
from spino_ros.nets.fewshot import UPSAMPLING, token_descriptors
from spino_ros.nets.student import Student

ROTATED, JITTERED, GREYED, BLURRED, FLIPPED = 0.4, 0.8, 0.2, 0.8, 0.5  # the paper's chances
MAX_ZOOM, MAX_DEGREES = 1.8, 15


class ViewFeatures(NamedTuple):
    """One view of a frame."""

    features: Tensor
    """(width, rows, columns)."""
    logits: Tensor
    """(known classes, rows, columns)."""
    labels: Tensor
    """(FINER * rows, FINER * columns) uint8."""

    def tokens(self) -> Tensor:
        return token_descriptors(self.features[None], self.logits[None])[0]

    def coverage(self, label: int) -> Tensor:
        """(rows, columns): the share of each token that has this label."""
        return F.avg_pool2d((self.labels == label).float()[None], UPSAMPLING)[0]


Views = list[ViewFeatures]
Frames = Sequence[Views]


@torch.no_grad()
def extract_features(student: Student, view: Sample) -> ViewFeatures:
    """`view` has a size that the network takes."""
    backbone, device = student.backbone, student.backbone.dino.device
    image = backbone.normalize(torch.tensor(view.frame.rgb[None], device=device))
    with torch.autocast(device.type, backbone.dtype, backbone.dtype != torch.float32):
        features, logits = student.per_token(*student.predict(image, compiled=True))
    logits = logits[0].half().cpu()
    return ViewFeatures(features[0].half().cpu(), logits, labels_on(logits, view))


def labels_on(logits: Tensor, view: Sample) -> Tensor:
    size = UPSAMPLING * logits.shape[1], UPSAMPLING * logits.shape[2]
    return torch.from_numpy(resize_map(view.panoptic.semantic(), size))


def view_features(
    student: Student, sample: Sample, size: Size, count: int, rng: Generator
) -> Views:
    """The frame as it is, and then changed."""
    changed = (augment_example(sample, size, rng) for _ in range(count - 1))
    plain = crop_and_resize(sample, None, size, False)
    return [extract_features(student, view) for view in (plain, *changed)]


def augment_example(sample: Sample, size: Size, rng: Generator) -> Sample:
    zoom = max(np.divide(size, sample.frame.size)) * rng.uniform(1, MAX_ZOOM)
    box = class_balanced_box(sample, size, zoom, rng)
    view = crop_and_resize(sample, box, size, rng.random() < FLIPPED)
    rgb, ids = view.frame.rgb, view.panoptic.ids
    if rng.random() < ROTATED:
        angle = rng.uniform(-MAX_DEGREES, MAX_DEGREES)
        turn = cv2.getRotationMatrix2D((size[1] / 2, size[0] / 2), angle, 1)
        rgb, ids = (
            cv2.warpAffine(values, turn, size[::-1], None, flags, cv2.BORDER_REFLECT)
            for values, flags in ((rgb, cv2.INTER_LINEAR), (ids, cv2.INTER_NEAREST))
        )
    rgb = color_jitter(rgb, rng) if rng.random() < JITTERED else rgb
    rgb = saturate(rgb, 0) if rng.random() < GREYED else rgb
    rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.1, 2)) if rng.random() < BLURRED else rgb
    return Sample(replace(view.frame, rgb=rgb), replace(view.panoptic, ids=ids))
