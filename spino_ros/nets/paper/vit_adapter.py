"""ViT-Adapter (Chen et al., 2023): a pyramid on the pixels that trades with the frozen blocks."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.resize import Size
from spino_ros.nets.adapter import Convolution
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.paper.deformable import DeformableAttention, reference_points

INTERACTIONS, LAST_EXTRACTORS = 4, 3
PRIOR = 64, 128, 256, 256  # channels at the strides 4, 8, 16 and 32


class Extractor(nn.Module):
    """The pyramid reads the tokens. Its levels, of `sizes`, come as one row of cells."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = DeformableAttention(width, 1)
        self.narrow = nn.Sequential(nn.LayerNorm(width, 1e-6), nn.Linear(width, width // 4))
        self.mix = nn.Conv2d(width // 4, width // 4, 3, padding=1, groups=width // 4)
        self.widen = nn.Sequential(nn.GELU(), nn.Linear(width // 4, width))

    def forward(self, cells: Tensor, places: Tensor, sizes: list[Size], tokens: Tensor) -> Tensor:
        cells = cells + self.attention(cells, places, [tokens])
        mixed = [self.mix(_first(level)) for level in _levels(self.narrow(cells), sizes)]
        return cells + self.widen(_cells(mixed))


class VitAdapter(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        fine = PRIOR[0]
        stem = Convolution(3, fine, 3, 2), Convolution(fine, fine, 3), Convolution(fine, fine, 3)
        self.prior = nn.ModuleList(
            [nn.Sequential(*stem, nn.MaxPool2d(3, 2, 1))]
            + [Convolution(narrow, wide, 3, 2) for narrow, wide in pairwise(PRIOR)]
        )
        self.widenings = nn.ModuleList(nn.Conv2d(channels, width, 1) for channels in PRIOR)
        self.injectors = nn.ModuleList(DeformableAttention(width, 3) for _ in range(INTERACTIONS))
        self.gains = nn.Parameter(torch.zeros(INTERACTIONS, width))
        count = INTERACTIONS - 1 + LAST_EXTRACTORS
        self.extractors = nn.ModuleList(Extractor(width) for _ in range(count))
        self.doubling = nn.ConvTranspose2d(width, width, 2, 2)
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for _ in PRIOR)

    def forward(self, image: Tensor, backbone: Backbone) -> tuple[list[Tensor], Tensor]:
        """Maps (b, width, h / stride, w / stride) from stride 4 to 32, and the last tokens."""
        state, pyramid = image, []
        for layer, widen in zip(self.prior, self.widenings, strict=True):
            pyramid.append(widen(state := layer(state)))
        cells, stages = _cells(pyramid[1:]), []
        sizes = [(level.shape[2], level.shape[3]) for level in pyramid[1:]]
        places = [reference_points(*size, image.device) for size in sizes]
        blocks, shape = backbone.dino.encoder.layer, (*backbone.grid(image), backbone.width)
        state = backbone.dino.embeddings(backbone.shrink(image))
        for number, inject in enumerate(self.injectors):
            leading, tokens = state[:, : backbone.leading], state[:, backbone.leading :]
            added = self.gains[number] * inject(tokens, places[1], _levels(cells, sizes))
            state = torch.cat([leading, tokens + added.to(tokens)], 1)
            first, end = (len(blocks) * part // INTERACTIONS for part in (number, number + 1))
            for block in list(blocks)[first:end]:
                state = block(state)
            tokens = state[:, backbone.leading :].reshape(-1, *shape)
            last = number + 1 == INTERACTIONS
            for extract in list(self.extractors)[number : None if last else number + 1]:
                cells = extract(cells, torch.cat(places), sizes, tokens)
            stages.append(_first(tokens))
        levels = [*map(_first, _levels(cells, sizes))]
        pyramid = [pyramid[0] + self.doubling(levels[0]), *levels]
        return [
            norm(level + F.interpolate(stage, level.shape[2:], mode="bilinear"))
            for norm, level, stage in zip(self.norms, pyramid, stages, strict=True)
        ], stages[-1]


def _first(channels_last: Tensor) -> Tensor:
    return channels_last.permute(0, 3, 1, 2)


def _cells(levels: list[Tensor]) -> Tensor:
    """(b, width, rows, columns) each, to (b, n, width)."""
    return torch.cat([level.flatten(2).transpose(1, 2) for level in levels], 1)


def _levels(cells: Tensor, sizes: list[Size]) -> list[Tensor]:
    """(b, n, width) to (b, rows, columns, width) each."""
    parts = cells.split([rows * columns for rows, columns in sizes], 1)
    shapes = ((-1, *size, cells.shape[2]) for size in sizes)
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
