"""How the mask head learns: a seed's target is the thing under it, so nothing is matched."""

import math

import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from spino_ros.core.panoptic import Panoptic
from spino_ros.nets.masks.head import COARSE_STRIDE, SEED_STRIDE, Proposals
from spino_ros.nets.masks.student import Predictions
from spino_ros.training.methods.losses import Targets
from spino_ros.training.methods.targets import known_cells, single_things
from spino_ros.training.optimization.views import View

SEEDS = 16  # in a view
SIZE_BIAS = 0.2  # at 0 each thing gets as many seeds, and at 1 each cell
SAMPLED = 0.15  # of the cells, at which the masks are compared with the labels
SHAPE_WEIGHT, DRAFT_WEIGHT = 0.5, 0.5


def mask_targets(truth: Panoptic) -> dict[str, np.ndarray]:
    """`things` has their ids, and `centreness` is 1 where a thing is deepest."""
    things = single_things(truth)
    inner = ndimage.minimum_filter(things, 3) == ndimage.maximum_filter(things, 3)
    depth = cv2.distanceTransform(np.pad(inner, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1] + 1
    deepest = np.ones(things.max() + 1, np.float32)
    np.maximum.at(deepest, things.ravel(), depth.ravel())
    centreness = (depth / deepest[things] * (things > 0)).astype(np.float16)
    return {"things": things, "known": known_cells(truth), "centreness": centreness}


def with_seeds(view: View, rng: Generator) -> View:
    """Adds `seeds`, mostly deep inside things; their `owners`, with ellipses; and `cells`."""
    things = view["things"].numpy()
    places = np.nonzero(things) if things.any() else (np.zeros(1, int),) * 2
    ids, cells = things[places], np.stack(places, 1)
    areas = np.bincount(ids).clip(1)
    chances = view["centreness"].numpy()[places].astype(float) ** 2 + 0.02
    chances *= areas[ids] ** SIZE_BIAS / np.bincount(ids, chances)[ids]
    chosen = rng.choice(len(ids), SEEDS, p=chances / chances.sum())
    owners, seeds = ids[chosen], cells[chosen] // SEED_STRIDE
    centre, square = (
        np.stack([(np.bincount(ids, axis) / areas)[owners] for axis in values.T], 1)
        for values in (cells, cells**2)
    )
    arrays = {
        "seeds": seeds,
        "owners": owners,
        "centre": centre.astype(np.float32),
        "radius": (2 * np.sqrt(square - centre**2 + 0.25)).astype(np.float32),
    }
    arrays["cells"], arrays["cell_weights"] = _sampled(things.shape, centre, arrays["radius"], rng)
    return view | {name: torch.from_numpy(values) for name, values in arrays.items()}


def _sampled(
    shape: tuple[int, ...], centres: np.ndarray, radii: np.ndarray, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cells (m, 2), of which each thing gets about as many; and how many each one stands for."""
    count, density = math.ceil(SAMPLED * math.prod(shape)), np.zeros(shape)
    for start, stop in zip(centres - 1.3 * radii - 2, centres + 1.3 * radii + 3, strict=True):
        box = density[tuple(map(slice, start.clip(0).astype(int), stop.astype(int)))]
        box += 1 / box.size
    density = density.ravel() / len(centres) + 0.5 / density.size
    density = density.clip(max=density.sum() / count)  # a cell need not be drawn twice
    ends, step = density.cumsum(), density.sum() / count
    chosen = ends.searchsorted((np.arange(count) + rng.random(count)) * step).clip(
        max=len(ends) - 1
    )
    return np.stack(np.unravel_index(chosen, shape), 1), (step / density[chosen]).astype(np.float32)


def mask_loss(found: Predictions, targets: Targets) -> Tensor:
    """Only things and their surroundings count, so other objects are not unlearned."""
    owners, things, known = targets["owners"], targets["things"], targets["known"].float()
    where = targets["cells"][..., 0] * things.shape[2] + targets["cells"][..., 1]
    truth = things.flatten(1).gather(1, where)[:, None] == owners[..., None]
    weights = known.flatten(1).gather(1, where) * targets["cell_weights"]
    fine, iou = _overlap_loss(found.masks, truth.float(), weights[:, None])
    whole = (things[:, None] == owners[..., None, None]).float(), known[:, None]
    coarse, _ = _overlap_loss(
        found.draft_masks.flatten(2), *(F.avg_pool2d(v, COARSE_STRIDE).flatten(2) for v in whole)
    )
    quality = F.binary_cross_entropy_with_logits(found.proposals.quality, iou, reduction="none")
    final = fine + quality + SHAPE_WEIGHT * _shape_loss(found.proposals, targets)
    draft = coarse + SHAPE_WEIGHT * _shape_loss(found.drafts, targets)
    seeded = (owners > 0).float()
    masks = ((final + DRAFT_WEIGHT * draft) * seeded).sum() / seeded.sum().clamp(min=SEEDS)
    return masks + _centreness_loss(found.centreness.float(), targets)


def _overlap_loss(logits: Tensor, truth: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Dice, and cross-entropy for each cell of the mask; and the IoU that each mask has."""
    found, area = logits.sigmoid() * weights, (truth * weights).sum(2)
    misses = F.binary_cross_entropy_with_logits(logits, truth, weights, reduction="none").sum(2)
    total = found.sum(2) + area
    dice = 1 - (2 * (found * truth).sum(2) + 0.1) / (total + 0.1)
    with torch.no_grad():
        hard = (logits > 0) * weights
        shared = (hard * truth).sum(2)
        iou = shared / (hard.sum(2) + area - shared).clamp(min=1)
    return 2 * dice + misses / (total.detach() + 8), iou


def _shape_loss(proposals: Proposals, targets: Targets) -> Tensor:
    radius, seeds = targets["radius"], SEED_STRIDE * proposals.seeds + (SEED_STRIDE - 1) / 2
    shift = ((seeds + proposals.offset - targets["centre"]).abs() / (radius + 1)).log1p()
    return (shift + (proposals.log_radius - radius.log()).abs()).mean(2)


def _centreness_loss(logits: Tensor, targets: Targets) -> Tensor:
    truth = F.max_pool2d(targets["centreness"][:, None].float(), SEED_STRIDE)
    known = F.avg_pool2d(targets["known"][:, None].float(), SEED_STRIDE)
    near = F.max_pool2d((truth > 0).float(), 3, 1, 1) * known
    total = F.binary_cross_entropy_with_logits(logits, truth, near, reduction="sum")
    return total / near.sum().clamp(min=100)
