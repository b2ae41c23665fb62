"""A frame's patches as directions, for comparing them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.card import Architecture
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.compiled import converted
from spino_ros.nets.device import placement


class PatchEncoder(nn.Module):
    """The patches as a network's backbone sees them last."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.backbone = Backbone(replace(architecture, blocks=architecture.blocks[-1:]))

    def forward(self, pixels: Tensor) -> Tensor:
        """From (1, h, w, 3) to (patches, width), each of unit length."""
        features = self.backbone(self.backbone.normalize(pixels))
        return F.normalize(features[0].flatten(1).T.float(), dim=1)

    def on_torch(self) -> Callable[[np.ndarray], np.ndarray]:
        device, dtype = placement()
        self.backbone.place(device, dtype)
        return lambda pixels: self(torch.tensor(pixels, device=device)).cpu().numpy()

    def for_openvino(self) -> Any:
        """A graph that takes float32 pixels of any size."""
        self.backbone.dino.set_attn_implementation("sdpa")  # which OpenVINO fuses
        return converted(self, [torch.zeros(1, 2 * self.backbone.cell, 3 * self.backbone.cell, 3)])
