"""What the classifier knows of a frame: DINOv2's features, carried over to its superpixels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from spino_ros.core.resize import resize_image, token_grid
from spino_ros.labelling.clicks.superpixels import Superpixels
from spino_ros.nets.backbone import Backbone

TOKENS = 1900  # twice as many take four times as long, and get 0.3% more of the pixels right
FEATURE_REACH, FEATURE_CONTRAST = 2, 6.0
LABEL_REACH, LABEL_CONTRAST = 3, 4.0


@dataclass(frozen=True, eq=False)
class Features:
    superpixels: Superpixels
    directions: Tensor
    """(n, width) float16, each of unit length."""
    neighbours: Tensor
    weights: Tensor
    """(n, k) each: the superpixels that one should agree with, and how much."""

    @staticmethod
    @torch.no_grad()
    def of(rgb: np.ndarray, backbone: Backbone) -> "Features":
        """The backbone is not compiled, which would take as long as ten frames do."""
        superpixels = Superpixels.of(rgb)
        rows, columns = token_grid((rgb.shape[0], rgb.shape[1]), TOKENS)
        pixels = resize_image(rgb, (rows * backbone.cell, columns * backbone.cell))
        image = backbone.normalize(torch.tensor(pixels, device=backbone.dino.device)[None])
        tokens = F.normalize(backbone(image).float().cpu())
        places = (2 * superpixels.centres / torch.tensor(superpixels.grid) - 1).flip(1)
        under = F.grid_sample(tokens, places[None, None], "bilinear", "border", False)
        # A token on a border mixes both sides. Its neighbours of the same colour do not.
        mixed = weighted_mean(
            under[0, :, 0].T.contiguous(), *superpixels.affinity(FEATURE_REACH, FEATURE_CONTRAST)
        )
        affinity = superpixels.affinity(LABEL_REACH, LABEL_CONTRAST)
        return Features(superpixels, F.normalize(mixed).half(), *affinity)

    def tensors(self) -> list[Tensor]:
        regions = self.superpixels
        ids = torch.from_numpy(regions.ids)
        return [
            ids,
            regions.colors,
            regions.centres,
            self.directions,
            self.neighbours,
            self.weights,
        ]

    @staticmethod
    def from_tensors(tensors: list[Tensor]) -> "Features":
        ids, colors, centres, *rest = tensors
        return Features(Superpixels(ids.numpy(), colors, centres), *rest)


def weighted_mean(values: Tensor, neighbours: Tensor, weights: Tensor) -> Tensor:
    return F.embedding_bag(neighbours, values, per_sample_weights=weights, mode="sum")
