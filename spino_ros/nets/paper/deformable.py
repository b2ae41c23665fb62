"""Multi-scale deformable attention (Zhu et al., 2021), through GridSample."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HEADS, POINTS = 6, 4


class DeformableAttention(nn.Module):
    """Each query reads a few points near its own place, in each of `levels` maps."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        inner = HEADS * math.ceil(width / 2 / HEADS)
        self.query_norm, self.value_norm = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.value, self.out = nn.Linear(width, inner), nn.Linear(inner, width)
        self.offsets = nn.Linear(width, levels * HEADS * POINTS * 2)
        self.weights = nn.Linear(width, HEADS * levels * POINTS)
        # At first each head looks along a ray of its own, and at all its points alike.
        angles = torch.arange(HEADS) * 2 * math.pi / HEADS
        rays = F.normalize(torch.stack([angles.cos(), angles.sin()], 1), math.inf)
        start = rays[:, None] * torch.arange(1, POINTS + 1)[:, None]
        self.offsets.bias = nn.Parameter(start.flatten().repeat(levels))
        for tensor in (self.offsets.weight, self.weights.weight, self.weights.bias):
            nn.init.zeros_(tensor)

    def forward(self, queries: Tensor, places: Tensor, maps: list[Tensor]) -> Tensor:
        """Queries (b, n, width) at `places` (n, 2) read maps (b, rows, columns, width)."""
        normed = self.query_norm(queries)
        offsets = self.offsets(normed).unflatten(2, (len(maps), HEADS, POINTS, 2)).float()
        weights = self.weights(normed).unflatten(2, (HEADS, -1)).softmax(3)
        samples = []
        for level, values in enumerate(maps):
            heads = self.value(self.value_norm(values)).permute(0, 3, 1, 2)
            heads = heads.unflatten(1, (HEADS, -1)).flatten(0, 1)
            across, down = offsets[:, :, level].unbind(4)
            steps = torch.stack([2 * across / values.shape[2], 2 * down / values.shape[1]], 4)
            grid = (places[:, None, None] + steps).transpose(1, 2).flatten(0, 1)
            samples.append(F.grid_sample(heads.float(), grid, align_corners=False))
        read = (torch.cat(samples, 3) * weights.transpose(1, 2).flatten(0, 1)[:, None]).sum(3)
        return self.out(read.unflatten(0, (-1, HEADS)).flatten(1, 2).transpose(1, 2).to(queries))


def reference_points(rows: int, columns: int, device: torch.device) -> Tensor:
    """(rows * columns, 2): x and y of the cells' centres, between -1 and 1."""
    ys, xs = ((2 * torch.arange(n, device=device).float() + 1) / n - 1 for n in (rows, columns))
    return torch.stack(torch.broadcast_tensors(xs, ys[:, None]), 2).flatten(0, 1)
