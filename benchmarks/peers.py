"""The networks that we are timed against. Random weights take as long as trained ones."""

import os

import torch
import transformers
from torch import Tensor, nn

QUERIES = "masks_queries_logits", "class_queries_logits"


class Peer(nn.Module):
    """The network alone, with no resizing and no fusion."""

    def __init__(self, network: nn.Module, size: tuple[int, int], outputs: tuple[str, ...]) -> None:
        super().__init__()
        self.network, self.outputs, self.image = network, outputs, torch.randn(1, 3, *size)
        self.eval().requires_grad_(False)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        found = self.network(image)
        return tuple(found[name] for name in self.outputs) if self.outputs else found


def eomt(classes: int, side: int) -> Peer:
    shape = {"hidden_size": 384, "num_hidden_layers": 12, "num_attention_heads": 6}
    queries = {"num_blocks": 3, "num_queries": 100, "num_labels": classes}
    shape["attn_implementation"] = "sdpa" if torch.cuda.is_available() else "eager"  # the faster
    config = transformers.EomtConfig(image_size=side, patch_size=16, **shape, **queries)
    network = transformers.EomtForUniversalSegmentation(config)
    # Training ends with masked attention off. As a list, an exporter can branch on it.
    del network.attn_mask_probs
    network.attn_mask_probs = [0.0] * config.num_blocks
    return Peer(network, (side, side), QUERIES)


def mask2former(classes: int) -> Peer:
    swin_t = transformers.SwinConfig(out_features=[f"stage{number}" for number in (1, 2, 3, 4)])
    config = transformers.Mask2FormerConfig(backbone_config=swin_t, num_labels=classes)
    return Peer(transformers.Mask2FormerForUniversalSegmentation(config), (512, 512), QUERIES)


def segformer_b0(classes: int) -> Peer:
    config = transformers.SegformerConfig(num_labels=classes)
    return Peer(transformers.SegformerForSemanticSegmentation(config), (512, 512), ("logits",))


def rf_detr_seg_nano(classes: int) -> Peer:
    shape = {"hidden_size": 384, "num_attention_heads": 6, "out_indices": [3, 6, 9, 12]}
    backbone = transformers.RfDetrDinov2Config(
        image_size=312, patch_size=12, num_windows=1, **shape
    )
    config = transformers.RfDetrConfig(
        backbone_config=backbone, decoder_layers=4, num_queries=100, num_labels=classes
    )
    network = transformers.RfDetrForInstanceSegmentation(config)
    return Peer(network, (312, 312), ("logits", "pred_boxes", "pred_masks"))


def yolo11_seg(scale: str, classes: int) -> Peer:
    """At its default size for a 16:9 camera. It needs Ultralytics, which is under the AGPL."""
    os.environ["YOLO_OFFLINE"] = "true"  # or it goes online as it is imported
    from ultralytics.nn.tasks import SegmentationModel

    network = SegmentationModel(f"yolo11{scale}-seg.yaml", nc=classes, verbose=False).eval()
    network.fuse(verbose=False).model[-1].export = True
    return Peer(network, (384, 640), ())
