"""The frozen DINOv2."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.card import Architecture
from spino_ros.core.errors import SpinoError
from spino_ros.nets import compiled
from spino_ros.nets.pretrained import MEAN, STD, pretrained
from spino_ros.nets.token_merging import TokenMerging


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.dino = pretrained(transformers.AutoModel, "backbone", architecture.backbone, "eager")
        depth, self.cell = len(self.dino.encoder.layer), architecture.cell
        self.blocks = [b + depth + 1 if b < 0 else b for b in architecture.blocks]
        self.whole_blocks = max(0, depth - architecture.merged_blocks)
        """How many see every token."""
        self.leading: int = 1 + getattr(self.dino.config, "num_register_tokens", 0)
        """The class token and the registers, which come before the patches."""
        if not 1 <= min(self.blocks) <= max(self.blocks) <= len(self.dino.encoder.layer):
            raise SpinoError(
                f"{architecture.backbone} has no block among {architecture.blocks}: "
                f"choose blocks from 1 to {len(self.dino.encoder.layer)}."
            )
        del self.dino.encoder.layer[max(self.blocks) :]
        self.dino.embeddings.interpolate_pos_encoding = partial(_positions, self.dino.embeddings)
        self._compiled: Callable[[Tensor], Tensor] | None = None
        self.width: int = self.dino.config.hidden_size
        self.channels = self.width * len(self.blocks)
        self.register_buffer("mean", torch.tensor(MEAN)[:, None, None])
        self.register_buffer("std", torch.tensor(STD)[:, None, None])

    @property
    def dtype(self) -> torch.dtype:
        return self.mean.dtype

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        """On a CPU, and so in every exported graph, attention is plain matrix products."""
        self.to(device, dtype)
        self.dino.set_attn_implementation("sdpa" if device.type == "cuda" else "eager")

    def normalize(self, pixels: Tensor) -> Tensor:
        """(b, h, w, 3) uint8 RGB to the (b, 3, h, w) image that backbone and adapter take."""
        image = pixels.to(self.dtype)  # TensorRT cannot transpose uint8
        if torch.jit.is_tracing() or torch.compiler.is_exporting():
            return (image.permute(0, 3, 1, 2) - self.mean) / self.std
        # torch is eight times as fast with a whole row of each.
        mean, std = (values.flatten().repeat(image.shape[2], 1) for values in (self.mean, self.std))
        return ((image - mean) / std).permute(0, 3, 1, 2)

    @torch.no_grad()
    def compiled_forward(self, image: Tensor) -> Tensor:
        """As `forward`, for work that is long enough to repay a few seconds of compiling."""
        if self._compiled is None:
            if not compiled.should_compile(self):
                return self(image)
            self.dino.set_attn_implementation("sdpa")  # which OpenVINO fuses
            self._compiled = compiled.compiled(self, image)
        return self._compiled(image)

    def forward(self, image: Tensor) -> Tensor:
        """(b, 3, h, w) to (b, channels, h / cell, w / cell)."""
        # Block by block, since the whole model would trace an attention mask that hides nothing.
        state, merging, patches = self.dino.embeddings(self.shrink(image)), None, {}
        for done, layer in enumerate(self.dino.encoder.layer):
            if done == self.whole_blocks:
                merging = TokenMerging(state, layer.norm1(state), self.grid(image), self.leading)
                state = merging.tokens
            state = layer(state)
            if done + 1 in self.blocks:
                patches[done + 1] = merging.patches(state) if merging else state[:, self.leading :]
        tokens = [self.dino.layernorm(patches[block]) for block in self.blocks]
        grid = torch.cat(tokens, 2).reshape(-1, *self.grid(image), self.channels)
        return grid.permute(0, 3, 1, 2)

    def grid(self, image: Tensor) -> tuple[int, int]:
        return image.shape[2] // self.cell, image.shape[3] // self.cell

    def shrink(self, image: Tensor) -> Tensor:
        """To one patch for each cell."""
        size = [side * self.dino.config.patch_size for side in self.grid(image)]
        return F.interpolate(image, size, mode="bilinear")


def _positions(embeddings: Any, _: Tensor, height: int, width: int) -> Tensor:
    """DINOv2's bicubic resize of its position table, done one axis at a time.

    OpenVINO takes three seconds to fold the plain resize, for each camera shape.
    """
    table, patch = embeddings.position_embeddings[0], embeddings.config.patch_size
    side = math.isqrt(len(table) - 1)
    steps = torch.arange(side, device=table.device)
    identity = (steps[:, None] == steps).float()[None, None]
    down, across = (
        F.interpolate(identity, (length // patch, side), mode="bicubic")[0, 0]
        for length in (height, width)
    )
    grid = down @ (table[1:].float().T.reshape(-1, side, side) @ across.T)
    return torch.cat([table[:1], grid.flatten(1).T.to(table.dtype)])[None]
