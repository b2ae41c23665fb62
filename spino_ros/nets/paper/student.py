"""The paper's student: ViT-Adapter, and Panoptic-DeepLab's decoders (Cheng et al., 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.errors import SpinoError
from spino_ros.nets.adapter import Convolution
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.fusion import Fusion
from spino_ros.nets.paper.vit_adapter import VitAdapter
from spino_ros.nets.student import Student

PYRAMID, RATES = 256, (3, 6, 9)


def separable(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        Convolution(inputs, inputs, 5, groups=inputs), Convolution(inputs, outputs, 1)
    )


class Decoder(nn.Module):
    """Atrous pooling on the coarsest map, and then up through the finer ones."""

    def __init__(self, inputs: int, width: int, skips: tuple[int, int, int]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [Convolution(inputs, PYRAMID, 1)]
            + [Convolution(inputs, PYRAMID, 3, dilation=rate) for rate in RATES]
        )
        self.pooled = nn.Sequential(nn.Conv2d(inputs, PYRAMID, 1), nn.ReLU())
        self.join = nn.Sequential(Convolution(5 * PYRAMID, PYRAMID, 1), nn.Dropout(0.1))
        self.skips = nn.ModuleList(Convolution(inputs, skip, 1) for skip in skips)
        self.merges = nn.ModuleList(
            separable(before + skip, width)
            for before, skip in zip((PYRAMID, width, width), skips, strict=True)
        )

    def forward(self, pyramid: list[Tensor]) -> Tensor:
        *finer, coarsest = pyramid
        parts = [branch(coarsest) for branch in self.branches]
        pooled = self.pooled(coarsest.mean((2, 3), keepdim=True)).expand_as(parts[0])
        state = self.join(torch.cat([*parts, pooled], 1))
        for level, skip, merge in zip(finer[::-1], self.skips, self.merges, strict=True):
            state = F.interpolate(state, level.shape[2:], mode="bilinear")
            state = merge(torch.cat([state, skip(level)], 1))
        return state


class PaperHeads(nn.Module):
    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__()
        self._frozen = (backbone,)  # in a tuple, or it would be trained and saved with the rest
        self.adapter = VitAdapter(backbone.width)
        self.semantic = nn.Sequential(
            Decoder(backbone.width, 256, (128, 64, 32)),
            separable(256, 256),
            nn.Conv2d(256, classes, 1),
        )
        self.instances = Decoder(backbone.width, 128, (64, 32, 16))
        self.centre, self.offset = (
            nn.Sequential(separable(128, 32), nn.Conv2d(32, outputs, 1)) for outputs in (1, 2)
        )

    def forward(self, image: Tensor, features: Tensor) -> Tensor:
        """Takes no cached features, since the adapter writes into the backbone."""
        return self.with_tokens(image)[0]

    def with_tokens(self, image: Tensor) -> tuple[Tensor, Tensor]:
        pyramid, tokens = self.adapter(image, *self._frozen)
        instances = self.instances(pyramid)
        centre = self.centre(instances)
        heads = self.semantic(pyramid), centre, self.offset(instances), torch.zeros_like(centre)
        return torch.cat(heads, 1), tokens


class PaperStudent(Student):
    adapter: PaperHeads

    def new_adapter(self) -> nn.Module:
        if self.card.architecture.cell != 16:
            raise SpinoError("The paper's student has its tokens at stride 16: set cell to 16.")
        return PaperHeads(self.backbone, len(self.card.things))

    def new_fusion(self) -> Fusion:
        return Fusion(self.card, sided=False)

    def predict(self, image: Tensor, compiled: bool = False) -> tuple[Tensor, Tensor]:
        return self.adapter.with_tokens(image)
