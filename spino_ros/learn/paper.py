"""How the SPINO paper trains: its augmentation, targets and losses."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from spino_ros.core.frame import Sample
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size
from spino_ros.learn.augment import cut
from spino_ros.learn.loop import Lesson
from spino_ros.learn.losses import Targets, semantic_loss
from spino_ros.learn.optics import LUMA, saturate
from spino_ros.learn.recipe import Stage
from spino_ros.learn.targets import boundary_targets, centre_targets, resized, semantic_targets
from spino_ros.learn.views import View, Viewer, ViewStream
from spino_ros.nets.adapter import STRIDE
from spino_ros.nets.fusion import split_heads
from spino_ros.nets.network import Network
from spino_ros.nets.paper.generator import UPSAMPLING

JITTER = 0.2
SEMANTIC_CROP, BOUNDARY_CROP = 0.2, 0.4  # the least share of the frame's area
BOUNDARY_STEPS = 0.8  # of the semantic head's
CENTRE_SIGMA, CENTRE_WEIGHT, OFFSET_WEIGHT = 8, 20, 0.1


def generator_lessons(
    network: Network, samples: Sequence[Sample], stage: Stage, seed: Sequence[int]
) -> list[Lesson]:
    """The two heads learn one after the other, each from crops of its own."""
    size, cell = network.card.input_size(samples[0].frame.size), stage.architecture.cell
    cells = size[0] // cell * UPSAMPLING, size[1] // cell * UPSAMPLING

    def classes(truth: Panoptic) -> dict[str, np.ndarray]:
        return {"label": resized(truth, cells).semantic(), "weight": np.ones(cells, np.float16)}

    def borders(truth: Panoptic) -> dict[str, np.ndarray]:
        return boundary_targets(small := resized(truth, cells)) | {"known": small.ids > 0}

    heads: dict[str, Any] = {
        "semantic": (1, SEMANTIC_CROP, classes, partial(semantic_loss, plain=0)),
        "boundary": (BOUNDARY_STEPS, BOUNDARY_CROP, borders, _boundary_loss),
    }
    lessons = []
    for name, (share, crop, targets, loss) in heads.items():
        part = replace(stage, steps=max(1, round(share * stage.steps)))
        viewer = Viewer(network.backbone, partial(_augment, stage.augment, crop), targets)
        views = ViewStream(samples, viewer, size, round(share * stage.views), seed, kept=0)
        draw = partial(_draw, views, part.steps)
        lessons.append(
            Lesson(f"{name} head", network.adapter.get_submodule(name), part, draw, loss)
        )
    return lessons


def student_viewer(stage: Stage) -> Viewer:
    def targets(truth: Panoptic) -> dict[str, np.ndarray]:
        small = resized(truth, (truth.size[0] // STRIDE, truth.size[1] // STRIDE))
        return semantic_targets(small) | centre_targets(small, CENTRE_SIGMA / STRIDE)

    return Viewer(None, partial(_augment, stage.augment, SEMANTIC_CROP), targets)


def student_loss(outputs: Tensor, targets: Targets) -> Tensor:
    logits, centre, offset, _ = split_heads(outputs.float())
    known, things = targets["known"], targets["side"] > 0
    misses = ((centre.sigmoid() - targets["centre"]).square() * known).sum() / known.sum().clamp(1)
    errors = ((offset - targets["offset"]).abs().mean(1) * things).sum() / things.sum().clamp(1)
    instances = CENTRE_WEIGHT * misses + OFFSET_WEIGHT * STRIDE * errors
    return semantic_loss(logits, targets, plain=0) + instances


def _boundary_loss(logits: Tensor, targets: Targets) -> Tensor:
    truth, known = targets["boundary"].float(), targets["known"].float()
    total = F.binary_cross_entropy_with_logits(logits[:, 0], truth, known, reduction="sum")
    return total / known.sum().clamp(1)


def _draw(views: ViewStream, steps: int, step: int, slot: int, rng: Generator) -> View:
    return views.draw((step + rng.random()) / steps, rng)


def _augment(
    steps: Collection[str], least: float, sample: Sample, size: Size, rng: Generator
) -> Sample:
    scale = np.sqrt(rng.uniform(least, 1)) if "crop" in steps else 1
    rows, columns = (
        (int(rng.integers(whole - length + 1)), length)
        for whole in sample.frame.size
        for length in [max(1, round(scale * whole))]
    )
    view = cut(sample, (rows, columns), size, "flip" in steps and rng.random() < 0.5)
    if "jitter" not in steps:
        return view
    brightness, contrast, saturation = rng.uniform(1 - JITTER, 1 + JITTER, 3)
    rgb = saturate(view.frame.rgb, saturation)
    grey = rgb.mean((0, 1)) @ LUMA
    levels = ((np.arange(256) - grey) * contrast + grey) * brightness
    return replace(view, frame=replace(view.frame, rgb=levels.clip(0, 255).astype(np.uint8)[rgb]))
