"""The light adapter and its heads: all that is learned.

It reads the backbone and never writes back, so training can cache the backbone's features.
"""

from itertools import pairwise
from typing import cast

from torch import Tensor, cat, nn
from torch.nn.utils import fuse_conv_bn_eval

from spino_ros.core.card import Architecture

STRIDE = 4
"""Input pixels for each cell of the heads' outputs."""


class Convolution(nn.Sequential):
    """With a batch norm, which makes up for the size of the weights, and a ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
    ) -> None:
        padding = dilation * ((kernel - stride + 1) // 2)
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, groups, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )

    @property
    def weight(self) -> Tensor:
        return cast(nn.Conv2d, self[0]).weight

    def fold(self) -> None:
        """Takes the batch norm into the weights, for inference."""
        if isinstance(norm := self[1], nn.BatchNorm2d):
            self[0], self[1] = fuse_conv_bn_eval(cast(nn.Conv2d, self[0]), norm), nn.Identity()


def convolutions(module: nn.Module) -> list[Convolution]:
    return [block for block in module.modules() if isinstance(block, Convolution)]


class Adapter(nn.Module):
    """Brings the tokens down to stride 4, with edges from a thin branch on the pixels."""

    def __init__(self, channels: int, architecture: Architecture, heads: tuple[int, ...]) -> None:
        super().__init__()
        *fine, coarse = architecture.widths
        details = [Convolution(3, fine[0], 2 * STRIDE, STRIDE)]
        details += [Convolution(narrow, wide, 4, 2) for narrow, wide in pairwise(fine)]
        self.details = nn.ModuleList(details if architecture.adapter == "light" else [])
        self.read = nn.Sequential(nn.Dropout2d(0.1), Convolution(channels, coarse, 1))
        self.context = nn.ModuleList(
            Convolution(coarse, coarse, 3) for _ in range(architecture.depth)
        )
        # A token knows what lies where inside its patch, so its first doubling is learned.
        self.doublings = nn.ModuleList(
            [nn.ConvTranspose2d(coarse, fine[-1], 2, 2)]
            + [
                nn.Sequential(nn.Conv2d(wide, narrow, 1), nn.Upsample(None, 2, "bilinear"))
                for wide, narrow in pairwise(fine[::-1])
            ]
        )
        self.merges = nn.ModuleList(Convolution(width, width, 3) for width in fine[::-1])
        self.heads = nn.ModuleList(
            nn.Sequential(Convolution(fine[0], fine[0], 1), nn.Conv2d(fine[0], outputs, 1))
            for outputs in heads
        )

    def forward(self, image: Tensor, features: Tensor) -> Tensor:
        """(b, 3, h, w) and its features to the heads' outputs, stacked: (b, n, h / 4, w / 4)."""
        finest = self.pyramid(image, features)[0]
        return cat([head(finest) for head in self.heads], 1)

    def pyramid(self, image: Tensor, features: Tensor) -> list[Tensor]:
        """A map for each stride, from 4 up to the tokens'."""
        details = []
        for layer in self.details:
            details.append(image := layer(image))
        state = self.read(features)
        for layer in self.context:
            state = state + layer(state)
        levels = [state]
        for double, merge in zip(self.doublings, self.merges, strict=True):
            state = double(levels[0])
            levels.insert(0, state + merge(state + details.pop() if details else state))
        return levels
