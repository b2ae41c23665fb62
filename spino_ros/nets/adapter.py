"""The light adapter and its heads: all that is learned.

It reads the backbone and never writes back, so training can cache the backbone's features.
"""

from itertools import pairwise

from torch import Tensor, cat, nn

from spino_ros.core.card import Architecture

STRIDE = 4
"""Input pixels for each cell of the heads' outputs."""


def convolution(
    inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1, groups: int = 1
) -> nn.Sequential:
    padding = dilation * ((kernel - stride + 1) // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def hidden_weights(module: nn.Module) -> list[Tensor]:
    """Those of each `convolution`. The batch norm after it makes up for their size."""
    return [
        layer.weight
        for block in module.modules()
        for layer, after in pairwise(block.children())
        if isinstance(layer, nn.Conv2d) and isinstance(after, nn.BatchNorm2d)
    ]


class Adapter(nn.Module):
    """Brings the tokens down to stride 4, with edges from a thin branch on the pixels."""

    def __init__(self, channels: int, architecture: Architecture, heads: tuple[int, ...]) -> None:
        super().__init__()
        *fine, coarse = architecture.widths
        details = [convolution(3, fine[0], 2 * STRIDE, STRIDE)]
        details += [convolution(narrow, wide, 4, 2) for narrow, wide in pairwise(fine)]
        self.details = nn.ModuleList(details if architecture.adapter == "light" else [])
        self.read = nn.Sequential(nn.Dropout2d(0.1), convolution(channels, coarse, 1))
        self.context = nn.ModuleList(
            convolution(coarse, coarse, 3) for _ in range(architecture.depth)
        )
        # A token knows what lies where inside its patch, so its first doubling is learned.
        self.doublings = nn.ModuleList(
            [nn.ConvTranspose2d(coarse, fine[-1], 2, 2)]
            + [
                nn.Sequential(nn.Conv2d(wide, narrow, 1), nn.Upsample(None, 2, "bilinear"))
                for wide, narrow in pairwise(fine[::-1])
            ]
        )
        self.merges = nn.ModuleList(convolution(width, width, 3) for width in fine[::-1])
        self.heads = nn.ModuleList(
            nn.Sequential(convolution(fine[0], fine[0], 1), nn.Conv2d(fine[0], outputs, 1))
            for outputs in heads
        )

    def forward(self, image: Tensor, features: Tensor) -> Tensor:
        """(b, 3, h, w) and its features to the heads' outputs, stacked: (b, n, h / 4, w / 4)."""
        details = []
        for layer in self.details:
            details.append(image := layer(image))
        state = self.read(features)
        for layer in self.context:
            state = state + layer(state)
        for double, merge in zip(self.doublings, self.merges, strict=True):
            state = double(state)
            state = state + merge(state + details.pop() if details else state)
        return cat([head(state) for head in self.heads], 1)
