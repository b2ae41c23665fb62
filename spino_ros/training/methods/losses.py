"""The losses. Each takes the heads' outputs (b, n, h, w) and the stacked maps of `targets`."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from spino_ros.core.labels import VOID
from spino_ros.nets.fusion import split_heads

HARDEST = 0.2
LINEAR_DECAY = 0.03
MANY_CLASSES = 40  # with more, the loss on every cell would cost as much as the network
IMPOSSIBLE = -60.0  # a logit
FEW_CELLS = 20  # a class with fewer in a view counts less in its IoU

Targets = Mapping[str, Tensor]


def semantic_loss(logits: Tensor, targets: Targets, plain: float = 1) -> Tensor:
    """Cross-entropy: the mean over the hardest fifth of the labelled pixels, and over all of them.

    Alone, the hardest pixels leave all others near 0.7, and the confidence would mean little.
    """
    label = targets["label"].long()
    losses = F.cross_entropy(logits.contiguous(), label, ignore_index=VOID, reduction="none")
    losses = (losses * targets["weight"]).flatten()
    labelled = int((label != VOID).sum())
    hardest = losses.topk(max(1, int(HARDEST * labelled)), sorted=False).values
    return hardest.mean() / (1 + plain) + plain * losses.sum() / max(1, labelled)


def overlap_loss(logits: Tensor, targets: Targets) -> Tensor:
    """One less the soft IoU of each class in each view. As in PQ, a pole counts like the road."""
    label = targets["label"].long().flatten(1)
    known = (targets["weight"].flatten(1) > 0).to(logits)  # neither void nor doubtful
    label = label * known.long()
    found = logits.flatten(2).softmax(1) * known[:, None]
    claimed, right = found.sum(2), found.gather(1, label[:, None])[:, 0]
    shared, true = (torch.zeros_like(claimed).scatter_add(1, label, v) for v in (right, known))
    weight = true / (true + FEW_CELLS)
    misses = 1 - shared / (claimed + true - shared + 1)
    return (misses * weight).sum() / weight.sum().clamp(min=1)


def class_loss(logits: Tensor, targets: Targets) -> Tensor:
    if logits.shape[1] > MANY_CLASSES:  # an odd step meets every place within a token
        logits = logits[..., ::3, ::3]
        targets = {**targets, **{name: targets[name][:, ::3, ::3] for name in ("label", "weight")}}
    logits = logits.contiguous().float()
    if "merged" in targets:
        logits, targets = _merge_classes(logits, targets)
    return semantic_loss(logits, targets) + overlap_loss(logits, targets)


def _merge_classes(logits: Tensor, targets: Targets) -> tuple[Tensor, Targets]:
    """The classes that a view's labels do not tell apart become one, under the first's index."""
    merged, label = targets["merged"], targets["label"].long()
    first = merged & (merged.cumsum(1) == 1)
    together = logits.masked_fill(~merged[..., None, None], IMPOSSIBLE).logsumexp(1, keepdim=True)
    logits = logits.masked_fill(merged[..., None, None], IMPOSSIBLE)
    lost = F.pad(merged, (0, VOID + 1 - merged.shape[1])).gather(1, label.flatten(1)).view_as(label)
    label = torch.where(lost, first.int().argmax(1)[:, None, None], label)
    return torch.where(first[..., None, None], together, logits), {**targets, "label": label}


def linear_loss(logits: Tensor, class_weights: Tensor, targets: Targets) -> Tensor:
    """Cross-entropy of each token with all the labelled pixels in it."""
    batch, classes, rows, columns = logits.shape
    label = targets["label"].long().clamp(max=classes)
    inside = label.unflatten(2, (columns, -1)).unflatten(1, (rows, -1)).transpose(2, 3).flatten(3)
    counts = logits.new_zeros(batch, rows, columns, classes + 1)
    counts.scatter_add_(3, inside, logits.new_ones(inside.shape))
    mass = counts[..., :-1] * class_weights.to(logits)
    return -(logits.permute(0, 2, 3, 1).log_softmax(3) * mass).sum() / mass.sum().clamp(min=1)


def generator_loss(
    class_weights: Tensor, found: tuple[Tensor, Tensor, Tensor], targets: Targets
) -> Tensor:
    outputs, linear_logits, squared_weights = found
    weight = targets["boundary_weight"].float()
    boundary = F.binary_cross_entropy_with_logits(
        outputs[:, -1], targets["boundary"].float(), weight, reduction="sum"
    )
    linear = linear_loss(linear_logits, class_weights, targets) + LINEAR_DECAY * squared_weights
    boundary = 2 * boundary / weight.sum().clamp(min=100)
    return class_loss(outputs[:, :-1], targets) + linear + boundary


def centre_loss(outputs: Tensor, targets: Targets) -> Tensor:
    logits, centre, offset, log_side = split_heads(outputs.contiguous().float())
    heat = targets["centre"].float()
    # Cross-entropy that fades where the answer is right, since nearly every cell is an easy 0.
    misses = F.binary_cross_entropy_with_logits(centre, heat, reduction="none")
    misses = misses * (centre.sigmoid() - heat) ** 2 * targets["known"]
    heat_loss = misses.sum() / (heat**2).sum().clamp(min=10)

    # Errors count against a thing's size, and a thing weighs by its side, not its area.
    side = targets["side"].float()
    weight, side = (side > 0) / (side + 2), side.clamp(min=1)
    error = (offset - targets["offset"]).abs().sum(1) / (side + 2)
    error = error + 0.5 * (log_side - torch.log(side)).abs()
    shape_loss = (error * weight).sum() / weight.sum().clamp(min=10)
    return class_loss(logits, targets) + heat_loss + shape_loss
