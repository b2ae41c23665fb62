"""SAM 2, which gives the masks of whatever lies under a point. Its weights are float32."""

from functools import cache

import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.nets.pretrained import MEAN, STD, pretrained


class Sam(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.sam = pretrained(transformers.Sam2Model, "outliner", name)
        self.side: int = self.sam.config.prompt_encoder_config.image_size

    def encode(self, pixels: Tensor) -> list[Tensor]:
        """Takes (1, h, w, 3) uint8."""
        image = pixels.permute(0, 3, 1, 2).float()
        image = F.interpolate(image, (self.side, self.side), mode="bilinear", antialias=True)
        mean, std = (image.new_tensor(values)[:, None, None] for values in (MEAN, STD))
        return self.sam.get_image_embeddings((image - mean) / std)

    def forward(self, encoded: list[Tensor], point: Tensor) -> tuple[Tensor, Tensor]:
        """From x and y, as shares of the frame, to three masks' logits and their expected IoU."""
        prompt = point[None, None, None] * self.side - 0.5
        found = self.sam(image_embeddings=encoded, input_points=prompt)
        return found.pred_masks[0, 0], found.iou_scores[0, 0]


class SamDecoder(nn.Module):
    """SAM after its encoder, for several points on and off one object."""

    def __init__(self, sam: Sam) -> None:
        super().__init__()
        self.sam, self.side = sam.sam, sam.side

    def forward(self, points: Tensor, *encoded: Tensor) -> tuple[Tensor, Tensor]:
        """As `Sam`, from (n, 3) points: x, y, and 1 on the object or 0 off it."""
        places, labels = points[None, None, :, :2], points[None, None, :, 2].int()
        found = self.sam(
            image_embeddings=list(encoded),
            input_points=places * self.side - 0.5,
            input_labels=labels,
        )
        return found.pred_masks[0, 0], found.iou_scores[0, 0]


load_sam = cache(Sam)
