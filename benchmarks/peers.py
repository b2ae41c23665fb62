"""The networks that we are timed against. Random weights take as long as trained ones."""

import torch
import transformers
from torch import Tensor, nn


class Peer(nn.Module):
    """The network alone, with no resizing and no fusion."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.eval().requires_grad_(False)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(image)
        return outputs.masks_queries_logits, outputs.class_queries_logits


def eomt(classes: int, side: int) -> Peer:
    shape = {"hidden_size": 384, "num_hidden_layers": 12, "num_attention_heads": 6}
    queries = {"num_blocks": 3, "num_queries": 100, "num_labels": classes}
    shape["attn_implementation"] = "sdpa" if torch.cuda.is_available() else "eager"  # the faster
    config = transformers.EomtConfig(image_size=side, patch_size=16, **shape, **queries)
    network = transformers.EomtForUniversalSegmentation(config)
    # Training ends with masked attention off. As a list, an exporter can branch on it.
    del network.attn_mask_probs
    network.attn_mask_probs = [0.0] * config.num_blocks
    return Peer(network)


def mask2former(classes: int) -> Peer:
    swin_t = transformers.SwinConfig(out_features=[f"stage{number}" for number in (1, 2, 3, 4)])
    config = transformers.Mask2FormerConfig(backbone_config=swin_t, num_labels=classes)
    return Peer(transformers.Mask2FormerForUniversalSegmentation(config))
