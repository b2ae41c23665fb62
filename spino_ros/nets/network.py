"""What the generator and the student have in common."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.card import ModelCard
from spino_ros.nets.adapter import convolutions
from spino_ros.nets.backbone import Backbone


class Network(nn.Module):
    """A frozen backbone and an adapter. It takes (1, h, w, 3) uint8 pixels."""

    adapter: nn.Module

    def __init__(self, card: ModelCard) -> None:
        super().__init__()
        self.card = card
        self.backbone = Backbone(card.architecture)

    def freeze(self, device: torch.device, dtype: torch.dtype) -> None:
        """Readies it for inference: backbone and adapter in `dtype`, with batch norms folded."""
        self.eval().requires_grad_(False).to(device)
        for block in convolutions(self.adapter):
            block.fold()
        self.backbone.place(device, dtype)
        self.adapter.to(dtype)

    def embed(self, features: Tensor) -> Tensor:
        """(b, d) float32: the direction of the last block's mean."""
        return F.normalize(features[:, -self.backbone.width :].float().mean((2, 3)))
