"""The label generator: slow, and as accurate as ten labels allow."""

import math
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.card import ModelCard
from spino_ros.nets.adapter import STRIDE, Adapter
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.network import Network

WINDOW, OVERLAP = 26, 2  # in tokens
GPU_WINDOWS = 8  # in one pass. A CPU is fastest with one
BEST_THICKNESS = 2  # tokens
LINEAR_WEIGHT = 0.4
RARITY = 0.2  # from 0 to 1: how far a class's rarity in the labels is made up for


class Heads(Adapter):
    """The adapter, and a linear classifier on the last block, which overfits less."""

    def __init__(self, backbone: Backbone, card: ModelCard) -> None:
        super().__init__(backbone.channels, card.architecture, (len(card.things), 1))
        self.standardize = nn.BatchNorm2d(backbone.width, momentum=0.02, affine=False)
        self.linear = nn.Conv2d(backbone.width, len(card.things), 1)
        nn.init.zeros_(self.linear.weight)

    def forward(self, image: Tensor, features: Tensor) -> Any:
        """The adapter's outputs, and the classifier's logits and squared weights."""
        last = features[:, -self.linear.in_channels :]
        if self.training:  # a batch shows too little of the world to be its own standard
            self.standardize(last)
        mean, variance = self.standardize.running_mean, self.standardize.running_var
        assert mean is not None and variance is not None
        logits = self.linear(F.batch_norm(last, mean.clone(), variance.clone()))
        squared = self.linear.weight.square().sum()
        return super().forward(image, features).float(), logits.float(), squared


class LabelGenerator(Network):
    """A semantic head and a boundary head, run on overlapping windows at several scales."""

    def __init__(self, card: ModelCard) -> None:
        super().__init__(card)
        self.adapter = Heads(self.backbone, card)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The probabilities of each class and of a boundary, at half size, and the embedding."""
        passes = [self.scan(pixels, scale) for scale in self.card.architecture.scales]
        finest = pixels.shape[1] // STRIDE, pixels.shape[2] // STRIDE
        mean = passes[0][0].new_zeros(len(self.card.things) + 1, *finest)
        for (found, _), weight in zip(passes, self.scale_weights().to(mean), strict=True):
            mean += F.interpolate(found * weight[:, None, None], finest, mode="bilinear")[0]
        mean[:-1] *= mean.new_tensor(self.card.shares or [1])[:, None, None] ** -RARITY
        mean[:-1] /= mean[:-1].sum(0)
        return F.interpolate(mean[None], None, 2, "bilinear")[0], passes[0][1]

    def scale_weights(self) -> Tensor:
        """(scales, classes + 1): each scale's weight in each class, and in the boundary.

        A pole is seen best close up, and a wall with its surroundings. Things come in all sizes,
        and a small one counts as much as a large one, so they are read close up too.
        """
        scales = torch.tensor(self.card.architecture.scales)[:, None]
        best = best_scales(self.card).clamp(scales.min(), scales.max())
        stuff = torch.exp(-torch.log(scales / best).square() / 2)
        weights = torch.cat([stuff.where(~torch.tensor(self.card.things), scales**2), scales**2], 1)
        return weights / weights.sum(0)

    def predict(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Windows' probabilities (b, classes + 1, h / 4, w / 4), and their embeddings."""
        image = self.backbone.normalize(pixels)
        features = self.backbone.compiled_forward(image)
        logits, linear, _ = self.adapter(image, features)
        linear = F.interpolate(linear, logits.shape[2:], mode="bilinear")
        classes = logits[:, :-1].lerp(linear, LINEAR_WEIGHT).softmax(1)
        return torch.cat([classes, logits[:, -1:].sigmoid()], 1), self.embed(features)

    def scan(self, pixels: Tensor, scale: float) -> tuple[Tensor, Tensor]:
        """The probabilities of each class and of a boundary at one scale, and the embedding."""
        cell = self.card.architecture.cell
        rows, columns = (max(1, round(side * scale / cell)) for side in pixels.shape[1:3])
        image, size = pixels.permute(0, 3, 1, 2).float(), (rows * cell, columns * cell)
        scaled = F.interpolate(image, size, mode="bilinear", antialias=True).permute(0, 2, 3, 1)
        step = cell // STRIDE
        total = scaled.new_zeros(1, len(self.card.things) + 1, rows * step, columns * step)
        weights, embeddings = torch.zeros_like(total[0, 0]), []
        boxes = [*product(_windows(rows), _windows(columns))]
        at_once = GPU_WINDOWS if pixels.is_cuda else 1
        for chosen in (boxes[start : start + at_once] for start in range(0, len(boxes), at_once)):
            windows = torch.stack([scaled[0][_box(box, cell)] for box in chosen])
            found, embedding = self.predict(windows)
            weight = torch.outer(*(_fade(side) for side in found.shape[2:])).to(found)
            for box, one in zip(chosen, found * weight, strict=True):
                down, across = _box(box, step)
                total[..., down, across] += one
                weights[down, across] += weight
            embeddings.append(embedding)
        return total / weights, F.normalize(torch.cat(embeddings).sum(0), dim=0)


def best_scales(card: ModelCard) -> Tensor:
    """For each class, if it is stuff."""
    return BEST_THICKNESS / (torch.tensor(card.thicknesses) * math.sqrt(card.tokens))


def needed_scales(card: ModelCard) -> tuple[float, ...]:
    """Without those that are finer than any class needs, which take most of the time."""
    scales = card.architecture.scales
    finest = math.inf if any(card.things) else float(best_scales(card).max())
    enough = min((scale for scale in scales if scale >= finest), default=math.inf)
    return tuple(scale for scale in scales if scale <= enough)


def _windows(length: int) -> list[tuple[int, int]]:
    """Equal overlapping spans of about `WINDOW` tokens that cover `length`."""
    count = max(1, round((length - OVERLAP) / (WINDOW - OVERLAP)))
    side = math.ceil((length + OVERLAP * (count - 1)) / count)
    starts = torch.linspace(0, length - side, count).round().int().tolist()
    return [(start, start + side) for start in starts]


def _box(spans: tuple[tuple[int, int], ...], scale: int) -> tuple[slice, ...]:
    return tuple(slice(start * scale, stop * scale) for start, stop in spans)


def _fade(length: int) -> Tensor:
    """Weights that fall towards a window's edges, so that no seam shows."""
    rising = torch.arange(1.0, length + 1)
    return torch.minimum(rising, rising.flip(0)) ** 2
