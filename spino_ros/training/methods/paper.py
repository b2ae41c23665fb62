"""How the SPINO paper trains: its views, targets and losses, and what they cost."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from spino_ros.augmentation.geometric import crop_and_resize
from spino_ros.augmentation.photometric import LUMA, saturate
from spino_ros.core.frame import Sample
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size
from spino_ros.nets.adapter import STRIDE
from spino_ros.nets.fusion import split_heads
from spino_ros.nets.network import Network
from spino_ros.nets.paper.generator import UPSAMPLING
from spino_ros.system.distributed import RANK
from spino_ros.training.methods.losses import Targets, semantic_loss
from spino_ros.training.methods.targets import (
    boundary_targets,
    centre_targets,
    resized,
    semantic_targets,
)
from spino_ros.training.optimization.batches import TrainingTask
from spino_ros.training.optimization.views import SampleTransform, View, ViewStream
from spino_ros.training.plan import Plan

JITTER = 0.2
SEMANTIC_CROP, BOUNDARY_CROP = 0.2, 0.4  # the least share of the frame's area
BOUNDARY_STEPS = 0.8  # of the semantic head's
CENTRE_SIGMA, CENTRE_WEIGHT, OFFSET_WEIGHT = 8, 20, 0.1
FOLDS, STUDENT_VIEWS = 0, {(None, 1): 1.0}  # it is too slow to cross-validate


def generator_tasks(network: Network, plan: Plan) -> list[TrainingTask]:
    """The two heads learn one after the other, each from crops of its own."""
    samples, stage, seed = plan.samples, plan.recipe.generator, [plan.recipe.seed, RANK]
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
    tasks = []
    for name, (share, crop, targets, loss) in heads.items():
        part, head = stage.shortened(share), network.adapter.get_submodule(name)
        augment = partial(_augment, stage.augment, crop)
        transform = SampleTransform(network.backbone, augment, targets)
        draw = partial(_draw, ViewStream(samples, transform, size, part.views, seed, 0), part.steps)
        tasks.append(TrainingTask(f"{name} head", head, part, draw, loss))
    return tasks


def student_transform(network: Network, plan: Plan, pasted: Iterable[Sample]) -> SampleTransform:
    def targets(truth: Panoptic) -> dict[str, np.ndarray]:
        small = resized(truth, (truth.size[0] // STRIDE, truth.size[1] // STRIDE))
        return semantic_targets(small) | centre_targets(small, CENTRE_SIGMA / STRIDE)

    return SampleTransform(
        None, partial(_augment, plan.recipe.student.augment, SEMANTIC_CROP), targets
    )


def student_loss(outputs: Tensor, targets: Targets) -> Tensor:
    logits, centre, offset, _ = split_heads(outputs.float())
    known, things = targets["known"], targets["side"] > 0
    misses = ((centre.sigmoid() - targets["centre"]).square() * known).sum() / known.sum().clamp(1)
    errors = ((offset - targets["offset"]).abs().mean(1) * things).sum() / things.sum().clamp(1)
    instances = CENTRE_WEIGHT * misses + OFFSET_WEIGHT * STRIDE * errors
    return semantic_loss(logits, targets, plain=0) + instances


def generator_compute(plan: Plan) -> tuple[float, float, float]:
    """As the default method's, but from the networks' arithmetic and not measured."""
    stage = plan.recipe.generator
    return 0, 5 * stage.tokens * stage.views, 2.5 * stage.tokens * stage.architecture.tile_count


def student_step_compute(plan: Plan) -> float:
    return 12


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
    lengths = [max(1, round(scale * side)) for side in sample.frame.size]
    starts = [int(rng.integers(room + 1)) for room in np.subtract(sample.frame.size, lengths)]
    rows, columns = zip(starts, lengths, strict=True)
    view = crop_and_resize(sample, (rows, columns), size, "flip" in steps and rng.random() < 0.5)
    if "jitter" not in steps:
        return view
    brightness, contrast, saturation = rng.uniform(1 - JITTER, 1 + JITTER, 3)
    rgb = saturate(view.frame.rgb, saturation)
    grey = rgb.mean((0, 1)) @ LUMA
    levels = ((np.arange(256) - grey) * contrast + grey) * brightness
    return replace(view, frame=replace(view.frame, rgb=levels.clip(0, 255).astype(np.uint8)[rgb]))
