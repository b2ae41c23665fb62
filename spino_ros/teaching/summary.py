"""A class's examples, boiled down to the few rows that the decoder reads."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from scipy.cluster.vq import kmeans2
from torch import Tensor
from torch.nn import functional as F

from spino_ros.nets.fewshot import EXEMPLARS, NEGATIVES
from spino_ros.teaching.view_features import Frames, ViewFeatures

RIDGE, BALANCE = 0.012, 0.3
OWN_SCORE, FEW_SHOT_BONUS = 0.7, 0.3
SAME_DOMAIN = 0.6  # the cosine from which a token is like one in the negative bank
NEGATIVE_WEIGHT = 10  # against 1 for all the examples
TOKENS_A_CENTRE = 24


def summarise(
    frames: Frames, label: int, negative_bank: Tensor, rng: Generator, most: int = 40_000
) -> Tensor:
    """(ROWS, channels), for a label that some frames show. All else in them is not that class.

    The classifier is fitted on `most` tokens at most.
    """
    views = [view for views in frames for view in views]
    by_frame = [torch.cat([view.coverage(label).flatten() for view in views]) for views in frames]
    shots, coverage = sum(bool(shares.any()) for shares in by_frame), torch.cat(by_frame)
    directions, known = _tokens(views)
    inside = coverage > coverage.max() / 2
    sides = [rng.permutation(np.flatnonzero(side))[: most // 2] for side in (inside, ~inside)]
    exemplars = [_centres(directions[side], EXEMPLARS) for side in sides]
    # Examples from elsewhere say nothing of the robot's world, which is taken to lack the class.
    alike = not len(negative_bank) or (exemplars[1] @ negative_bank.T).amax(1).mean() > SAME_DOMAIN
    others = negative_bank[:0] if alike else negative_bank

    share = float(inside.float().mean())
    masses = np.array([share ** (1 - BALANCE), 1 - share])
    groups = [
        (directions[side], coverage[side], mass / max(1, len(side)))
        for side, mass in zip(sides, masses / masses.sum(), strict=True)
    ]
    classifier = _ridge([*groups, (others, torch.zeros(len(others)), NEGATIVE_WEIGHT / NEGATIVES)])
    # The fit shrinks a class that is small or like its surroundings, which would never be found.
    # The fewer the frames, the less the next instance is like them.
    whole_token = coverage @ directions / coverage.square().sum().clamp(min=1e-3)
    classifier *= (OWN_SCORE + FEW_SHOT_BONUS / max(1, shots)) / (whole_token @ classifier).clamp(
        min=1e-3
    )
    prototype = F.normalize(whole_token, dim=0)
    taken = coverage @ known / (known.sum(0) + 1)
    rows = F.pad(torch.cat([classifier[None], prototype[None], *exemplars]), (0, len(taken)))
    return torch.cat([rows[:2], F.pad(taken, (len(prototype), 0))[None], rows[2:]])


def build_negative_bank(views: Sequence[ViewFeatures], rng: Generator) -> Tensor:
    """(NEGATIVES, width). A rare class has more than its share, since it is mistaken as easily."""
    directions, known = _tokens(views)
    best = known.argmax(1).numpy()
    order = np.argsort(rng.exponential(size=len(best)) * np.bincount(best)[best] ** 0.7)
    return _centres(directions[rng.permutation(order[: NEGATIVES * TOKENS_A_CENTRE])], NEGATIVES)


def _tokens(views: Sequence[ViewFeatures]) -> Sequence[Tensor]:
    """Every token's direction (n, width), and its known classes' shares."""
    tokens = torch.cat([view.tokens().flatten(1).T for view in views])
    return tokens.tensor_split([len(views[0].features)], 1)


def _ridge(groups: Sequence[tuple[Tensor, Tensor, float]]) -> Tensor:
    """From directions, their targets and their weight. Without a bias, the unseen scores 0."""
    gram = RIDGE * torch.eye(groups[0][0].shape[1])
    gram += sum(weight * inputs.T @ inputs for inputs, _, weight in groups)
    return torch.linalg.solve(gram, sum(weight * goal @ inputs for inputs, goal, weight in groups))


def _centres(directions: Tensor, count: int) -> Tensor:
    """(count, width), from directions in a random order."""
    if not len(directions):
        return directions.new_zeros(count, directions.shape[1])
    points = directions[: count * TOKENS_A_CENTRE].numpy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of an empty cluster, which keeps its start
        centres, _ = kmeans2(points, points[np.arange(count) % len(points)], 3, minit="matrix")
    return F.normalize(torch.from_numpy(centres))
