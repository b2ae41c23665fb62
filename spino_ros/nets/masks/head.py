"""The mask head: from a seed, which is any place on a thing, to the mask of that whole thing.

It knows no classes, so what it has learned of one kind of object holds for others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.nets.adapter import Convolution

SEED_STRIDE, COARSE_STRIDE = 2, 4  # in cells
EMBEDDING, MOMENTS = 32, 6
TYPICAL_LOG_RADIUS, STEEPNESS, LIKENESS, BIAS = 2.0, 5.0, 10.0, -6.0
LEAST_LOGIT = -20.0


class Maps(NamedTuple):
    """What the head sees in a frame, before it is given seeds."""

    pyramid: Sequence[Tensor]
    centreness: Tensor
    """(b, 1, h / 2, w / 2): logits of how deep a place lies in the object under it."""
    draft_embedding: Tensor
    """(b, EMBEDDING, h / 4, w / 4)."""
    embedding: Tensor
    """(b, EMBEDDING, h, w). Masks take it at unit length."""

    def embedding_at(self, cells: Tensor) -> Tensor:
        """(b, m, EMBEDDING), of unit length."""
        return unit(_under(cells, self.embedding, 1), 2)


class Proposals(NamedTuple):
    """One mask for each seed: a kernel on the cells' embedding, less a fall-off around a centre.

    Places count from the seed, so they stay exact in half precision. Lengths are in cells.
    """

    seeds: Tensor
    """(b, n, 2) integers: the row and the column, at the seeds' stride."""
    kernel: Tensor
    """(b, n, EMBEDDING)."""
    bias: Tensor
    offset: Tensor
    """(b, n, 2): from the seed to the centre."""
    log_radius: Tensor
    """(b, n, 2): of half the height and half the width."""
    quality: Tensor
    """(b, n): the logit of the mask's expected IoU."""

    @staticmethod
    def read(seeds: Tensor, outputs: Tensor, own: Tensor) -> "Proposals":
        """A mask starts as all that is like the seed's `own` embedding."""
        kernel, bias, shift, size, quality = outputs.float().split([EMBEDDING, 1, 2, 2, 1], 2)
        size = (size + TYPICAL_LOG_RADIUS).clamp(-1, 7)
        bias, quality = bias[..., 0] + BIAS, quality[..., 0]
        return Proposals(seeds, kernel + LIKENESS * own, bias, shift * size.exp(), size, quality)

    def from_centre(self, axis: int, places: Tensor, stride: int) -> Tensor:
        """(b, n, m): how many radii from the centre some rows or columns of a map lie."""
        cells = (places * stride - self.seeds[..., axis, None] * SEED_STRIDE).float()
        cells = cells + (stride - SEED_STRIDE) / 2 - self.offset[..., axis, None]
        return cells * (-self.log_radius[..., axis, None]).exp()

    def masks(self, embedding: Tensor, stride: int = 1) -> Tensor:
        """The logits (b, n, h, w), from an embedding (b, EMBEDDING, h, w) of this stride."""
        down, across = (
            self._fall_off(axis, torch.arange(length, device=embedding.device), stride)
            for axis, length in enumerate(embedding.shape[2:])
        )
        likeness = self.kernel @ embedding.flatten(2)
        likeness = likeness.reshape(*likeness.shape[:2], *embedding.shape[2:])
        return likeness + (self.bias[..., None] - down)[..., None] - across[:, :, None]

    def at(self, places: Tensor, embedding: Tensor, stride: int = 1) -> Tensor:
        """(b, n, m): each mask's logit at places (b, m, 2) of this stride, with this embedding."""
        down, across = (self._fall_off(axis, places[:, None, :, axis], stride) for axis in (0, 1))
        return self.kernel @ embedding.transpose(1, 2) + self.bias[..., None] - down - across

    def at_seeds(self, embedding: Tensor) -> Tensor:
        """(b, n, n): each mask's logit at each seed."""
        return self.at(self.seeds, _under(self.seeds * SEED_STRIDE, embedding, 1), SEED_STRIDE)

    def _fall_off(self, axis: int, places: Tensor, stride: int) -> Tensor:
        return STEEPNESS * ((self.from_centre(axis, places, stride).square() + 1).sqrt() - 1)


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, state: Tensor) -> Tensor:
        return state + super().forward(state)


class MaskHead(nn.Module):
    """Drafts a coarse mask from what lies under the seed, and refines it from what that holds."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        width, outputs = widths[-1], EMBEDDING + 6
        self.centreness = nn.Sequential(
            Convolution(widths[1], widths[0], 1), nn.Conv2d(widths[0], 1, 1)
        )
        self.embed_fine = nn.Conv2d(widths[0], EMBEDDING, 1)
        self.embed_coarse = nn.Sequential(
            Convolution(widths[2], widths[2], 1), nn.Conv2d(widths[2], 2 * EMBEDDING, 1)
        )
        self.read = nn.Sequential(nn.Linear(sum(widths[1:]), width), Residual(width))
        self.draft = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))
        self.read_draft = nn.Linear(2 * widths[2] + MOMENTS, width)
        self.refine = nn.Sequential(
            Residual(width), Residual(width), nn.LayerNorm(width), nn.Linear(width, outputs)
        )
        for last in (self.draft[-1], self.refine[-1]):
            for values in last.parameters():
                nn.init.zeros_(values)

    def look(self, pyramid: Sequence[Tensor]) -> Maps:
        """The work that all seeds share."""
        for_drafts, coarse = self.embed_coarse(pyramid[2]).chunk(2, 1)
        fine = F.interpolate(coarse, None, COARSE_STRIDE, "bilinear") + self.embed_fine(pyramid[0])
        return Maps(pyramid, self.centreness(pyramid[1]), unit(for_drafts), fine)

    def forward(self, maps: Maps, seeds: Tensor) -> tuple[Proposals, Tensor, Proposals]:
        """The drafts, their coarse masks, and the final proposals."""
        under = [_under(seeds, level, 1 << n) for n, level in enumerate(maps.pyramid[1:])]
        state = self.read(torch.cat(under, 2))
        outputs = self.draft(state)
        drafts = Proposals.read(seeds, outputs, _under(seeds, maps.draft_embedding, 2))
        coarse = drafts.masks(maps.draft_embedding, COARSE_STRIDE)

        held, moments = _pool(drafts, soft_masks(coarse.detach()), maps.pyramid[2])
        news = self.read_draft(torch.cat([held, held * under[1], moments], 2).to(state.dtype))
        outputs = outputs + self.refine(state + news)
        own = maps.embedding_at(seeds * SEED_STRIDE)
        return drafts, coarse, Proposals.read(seeds, outputs, own)


def soft_masks(logits: Tensor) -> Tensor:
    """Never so small that a product is denormal, on which an Intel processor is slow."""
    return logits.clamp(min=LEAST_LOGIT).sigmoid()


def unit(embedding: Tensor, axis: int = 1) -> Tensor:
    embedding = embedding.float()
    return embedding * (embedding.square().sum(axis, keepdim=True) + 1e-3).rsqrt()


def _under(seeds: Tensor, level: Tensor, stride: int) -> Tensor:
    """(b, n, channels): a map's values at the seeds. Its `stride` counts in the seeds'."""
    rows, columns = seeds.div(stride, rounding_mode="trunc").unbind(2)
    where = (rows * level.shape[3] + columns)[:, None].expand(-1, level.shape[1], -1)
    return level.flatten(2).gather(2, where).transpose(1, 2)


def _pool(drafts: Proposals, masks: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
    """A map's mean within each mask; and the mask's size, sharpness, centre and spread."""
    profiles = masks.sum(3), masks.sum(2)
    area = profiles[0].sum(2, keepdim=True) + 0.01
    moments = [area.log() / 3, masks.square().sum((2, 3))[..., None] / area]
    for axis, profile in enumerate(profiles):
        places = torch.arange(profile.shape[2], device=masks.device)
        radii = drafts.from_centre(axis, places, COARSE_STRIDE).detach()
        moments += [(profile * r).sum(2, keepdim=True) / area for r in (radii, radii.abs())]
    shares = masks.flatten(2) / area  # first, since the sum could overflow half precision
    return shares @ level.flatten(2).transpose(1, 2).float(), torch.cat(moments, 2)
