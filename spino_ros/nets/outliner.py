"""SAM 2, which gives the masks of whatever lies under a point. It stays in float32."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.outlines import Ask
from spino_ros.nets.pretrained import MEAN, STD, pretrained

SAM = "facebook/sam2.1-hiera-tiny"


class Outliner(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.sam = pretrained(transformers.Sam2Model, "outliner", name)
        self.side: int = self.sam.config.prompt_encoder_config.image_size

    def forward(self, pixels: Tensor) -> Ask:
        """Takes (1, h, w, 3) uint8. A frame that is never asked about costs nothing."""

        @cache
        def embeddings() -> list[Tensor]:
            image = pixels.permute(0, 3, 1, 2).float()
            image = F.interpolate(image, (self.side, self.side), mode="bilinear", antialias=True)
            mean, std = (image.new_tensor(values)[:, None, None] for values in (MEAN, STD))
            return self.sam.get_image_embeddings((image - mean) / std)

        def ask(x: float, y: float) -> Iterable[tuple[np.ndarray, float]]:
            point = torch.tensor([[[[x, y]]]], device=pixels.device) * self.side - 0.5
            found = self.sam(image_embeddings=embeddings(), input_points=point)
            masks, ious = found.pred_masks[0, 0].cpu().numpy(), found.iou_scores[0, 0].tolist()
            return zip(masks, ious, strict=True)

        return ask


load_outliner = cache(Outliner)
