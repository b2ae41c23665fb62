"""A frame's patches as directions, for comparing them."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from spino_ros.core.card import Architecture
from spino_ros.core.frame import Frame
from spino_ros.core.resize import Size, resize_image, token_grid
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.device import placement


class PatchEncoder:
    """The patches as a network's backbone sees them last."""

    def __init__(self, architecture: Architecture, tokens: int) -> None:
        self._tokens = tokens
        self._backbone = Backbone(replace(architecture, blocks=architecture.blocks[-1:]))
        self._backbone.place(*placement())

    def grid(self, frame: Frame) -> Size:
        return token_grid(frame.size, self._tokens)

    @torch.no_grad()
    def __call__(self, frame: Frame) -> Tensor:
        """(rows * columns, width), each of unit length."""
        rows, columns = (side * self._backbone.cell for side in self.grid(frame))
        device = self._backbone.dino.device
        pixels = torch.tensor(resize_image(frame.rgb, (rows, columns)), device=device)
        features = self._backbone.compiled_forward(self._backbone.normalize(pixels[None]))
        return F.normalize(features[0].flatten(1).T, dim=1)
