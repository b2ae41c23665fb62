"""The paper's label generator: two per-pixel MLPs on upsampled tokens, run on tiles."""

import math
from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.card import ModelCard
from spino_ros.nets.network import Network

UPSAMPLING = 4
"""The points along a token that the heads learn on, and that the boundary head always reads."""


class PixelMlp(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))

    def forward(self, image: Tensor, features: Tensor, upsampling: int = UPSAMPLING) -> Tensor:
        """The first layer commutes with the upsampling, so it runs on the few tokens."""
        state = self.layers[0](features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        state = F.interpolate(state, None, upsampling, "bilinear").permute(0, 2, 3, 1)
        for layer in list(self.layers)[1:]:
            state = layer(state.relu_())
        return state.permute(0, 3, 1, 2).float()


class PaperGenerator(Network):
    """`widths` are the semantic head's hidden layers. The boundary head's are twice as wide."""

    def __init__(self, card: ModelCard) -> None:
        super().__init__(card)
        self.backbone.dino.layernorm = nn.Identity()  # it reads the tokens before the final norm
        channels, hidden = self.backbone.channels, card.architecture.widths
        semantic = PixelMlp((channels, *hidden, len(card.things)))
        boundary = PixelMlp((channels, *(2 * width for width in hidden), 1))
        self.adapter = nn.ModuleDict({"semantic": semantic, "boundary": boundary})

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        image, settings = self.backbone.normalize(pixels), self.card.architecture
        maps = torch.zeros(len(self.card.things) + 1, *image.shape[2:], device=image.device)
        semantic, boundary = self.adapter.children()
        for count in sorted({*settings.tiles, *settings.boundary_tiles}):
            for rows, columns in product(*(_spans(side, count) for side in image.shape[2:])):
                part = image[..., rows, columns]
                tile = F.interpolate(part, image.shape[2:], mode="bilinear")
                features = self.backbone.compiled_forward(tile)
                if count in settings.tiles:
                    each_pixel = math.ceil(settings.cell / count)
                    found = _shrunk(semantic(tile, features, each_pixel).softmax(1), part)
                    maps[:-1, rows, columns] += found / len(settings.tiles)
                if count in settings.boundary_tiles:
                    found = _shrunk(boundary(tile, features).sigmoid(), part)
                    maps[-1:, rows, columns] += found / len(settings.boundary_tiles)
        return maps, self.embed(features)[0]


def _spans(length: int, count: int) -> list[slice]:
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


def _shrunk(probabilities: Tensor, part: Tensor) -> Tensor:
    return F.interpolate(probabilities, part.shape[2:], mode="bilinear")[0]
