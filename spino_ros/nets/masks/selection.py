"""Choosing seeds, and then masks, with no shape that depends on data."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.card import Thresholds
from spino_ros.nets.masks.head import EMBEDDING, SEED_STRIDE, Proposals, soft_masks

MIN_PEAK = 0.1
ON_PEAKS = 2 / 3  # of the seeds in training
PREFERENCE = 4.0  # logits that a mask gains on its rivals for each unit of score
REFUSED = 1e4
TILE, RIVALS = 4, 4  # the side of a tile in cells, and the masks that may meet in one
TINY_AREA = 0.25  # tiles: a smaller mask is judged by its peak


class Selection(nn.Module):
    """Both steps take `wanted` (1, 1, h, w), each cell's probability of being of a thing."""

    tie_breaks: Tensor

    def __init__(self, count: int, limits: Thresholds) -> None:
        super().__init__()
        self.count, self.limits = count, limits
        earlier = torch.full((count, count), 1e-6).triu(1)
        self.register_buffer("tie_breaks", earlier - earlier.T)  # so no two beat each other

    def seeds(self, centreness: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """The highest peaks (1, n, 2), and their heights (n,)."""
        peaks = _peaks(centreness, wanted)
        heights, where = F.pad(peaks.flatten(1), (0, self.count), value=-1).topk(self.count)
        where = where * (heights >= 0).long()  # a small frame has fewer places than seeds
        # Looked up: a division by the width gives places outside the map on OpenVINO.
        return _places(peaks.shape[2], peaks.shape[3], peaks.device)[where], heights[0]

    def claims(
        self, proposals: Proposals, heights: Tensor, embedding: Tensor, wanted: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Maps (h, w) of the best mask that is left after suppression, and of its logit."""
        coarse = proposals.masks(F.avg_pool2d(embedding, TILE), TILE)[0]
        masks = soft_masks(coarse).flatten(1)
        area = masks.sum(1, keepdim=True) + TINY_AREA
        shared = masks @ F.avg_pool2d(wanted, TILE).reshape(-1, 1) + TINY_AREA * heights[:, None]
        score = proposals.quality[0].sigmoid() * (shared / area)[:, 0]
        eligible = (score >= self.limits.split).float() * (heights >= MIN_PEAK).float()

        # Overlaps at this stride miss the smallest things, which show in each other's seeds.
        holds = (proposals.at_seeds(embedding)[0] > 0).float()
        overlaps = (masks @ masks.T > self.limits.duplicate * area.T).float()
        same = torch.maximum(overlaps, holds * holds.T)
        rank = score + self.limits.wholeness * area[:, 0].log()
        beats = same * (rank[:, None] - rank + self.tie_breaks > 0).float()
        kept = eligible
        for _ in range(3):  # a mask that is suppressed itself suppresses no other
            kept = eligible * ((beats * kept[:, None]).amax(0) == 0).float()

        lead = PREFERENCE * (score - 0.5) - REFUSED * (1 - kept)
        shortlists = (coarse + lead[:, None, None]).topk(min(RIVALS, self.count), 0).indices
        return _best(proposals._replace(bias=proposals.bias + lead), shortlists, embedding)


@torch.no_grad()
def onto_peaks(seeds: Tensor, owners: Tensor, things: Tensor, centreness: Tensor) -> Tensor:
    """Moves most of training's seeds to a random peak on the same thing, if that has one.

    So the head learns from the seeds that it will be given: a hand's must draw the whole person.
    """
    owned = F.max_pool2d((things[:, None] == owners[..., None, None]).float(), SEED_STRIDE)
    peaks = _peaks(centreness, (things[:, None] > 0).float()) >= MIN_PEAK
    luck, where = (owned * peaks * (1 + torch.rand_like(owned))).flatten(2).max(2)
    moves = (luck > 0) & (torch.rand_like(luck) < ON_PEAKS)
    places = _places(owned.shape[2], owned.shape[3], owned.device)
    return torch.where(moves[..., None], places[where], seeds)


def _peaks(centreness: Tensor, wanted: Tensor) -> Tensor:
    """(b, 1, h / 2, w / 2): each peak's height, and 0 elsewhere."""
    heat = centreness.float().sigmoid() * F.max_pool2d(wanted, SEED_STRIDE)
    return (heat >= F.max_pool2d(heat, 3, 1, 1)).float() * heat


def _places(rows: int, columns: int, device: torch.device) -> Tensor:
    """(rows * columns, 2): the row and the column of each place in a flattened map."""
    down, across = (torch.arange(length, device=device) for length in (rows, columns))
    return torch.stack(torch.meshgrid(down, across, indexing="ij"), 2).reshape(-1, 2)


def _best(proposals: Proposals, shortlists: Tensor, embedding: Tensor) -> tuple[Tensor, Tensor]:
    """A tile compares only the masks of its shortlist (k, rows, columns), which bounds the work."""
    (_, rows, columns), chosen = shortlists.shape, shortlists.flatten(1).T
    corners = _places(rows, columns, chosen.device)[:, None]
    rivals = Proposals(*(part[0][chosen] for part in proposals))
    rivals = rivals._replace(seeds=rivals.seeds - corners * (TILE // SEED_STRIDE))
    # In two steps, which OpenVINO takes faster than one over five axes.
    tiles = embedding.flatten(2).transpose(1, 2).reshape(rows, TILE, columns, -1).transpose(1, 2)
    tiles = tiles.reshape(-1, TILE * TILE, EMBEDDING)
    logits = rivals.at(_places(TILE, TILE, chosen.device)[None], tiles)
    best, logit = (
        found.reshape(rows, columns, TILE, TILE).transpose(1, 2).reshape(embedding.shape[2:])
        for found in (chosen.gather(1, logits.argmax(1)), logits.amax(1))
    )
    return best, logit
