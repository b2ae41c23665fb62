"""Teaching the adapter what the backbone would see with four times the tokens.

It takes no labels, so it keeps in the adapter what classes yet to come will need.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from spino_ros.nets.backbone import Backbone

RIDGE = 1e-3  # of a channel's mean variance


def distillation_loss(level: Tensor, backbone: Backbone, pixels: Tensor) -> Tensor:
    """`level` (b, c, h, w) has two cells for each token's side."""
    enlarged = F.interpolate(backbone.normalize(pixels), None, 2, "bilinear")
    return unexplained(level, backbone.compiled_forward(enlarged)[:, -backbone.width :])


def unexplained(given: Tensor, wanted: Tensor) -> Tensor:
    """The share of one map's variance that the best linear function of another misses."""
    given, wanted = (cells.permute(0, 2, 3, 1).flatten(0, 2).float() for cells in (given, wanted))
    given, wanted = given - given.mean(0), wanted - wanted.mean(0)
    with torch.no_grad():  # at the best function, a change of it changes nothing
        gram = given.T @ given
        gram.diagonal().add_(RIDGE * gram.diagonal().mean())
        best = torch.linalg.solve_ex(gram, given.T @ wanted).result
    return (given @ best - wanted).square().mean() / wanted.square().mean()
