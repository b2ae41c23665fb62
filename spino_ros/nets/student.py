"""The student: the network that runs on the robot."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.card import MAX_TAUGHT, ModelCard
from spino_ros.nets.adapter import STRIDE, Adapter
from spino_ros.nets.fewshot import ROWS, Decoder, token_descriptors
from spino_ros.nets.fusion import INSTANCE_CHANNELS, Fusion
from spino_ros.nets.network import Network


class Student(Network):
    """Semantic, centre and offset heads on one pass of the backbone, and their fusion."""

    def __init__(self, card: ModelCard) -> None:
        super().__init__(card)
        self.adapter, self.fusion = self.new_adapter(), self.new_fusion()
        self.decoder = Decoder(self.backbone.width)
        self.byte = torch.uint8
        """The type of the maps but `instance`. Torch-TensorRT needs int32 here."""

    def new_adapter(self) -> nn.Module:
        heads = len(self.card.things), INSTANCE_CHANNELS
        return Adapter(self.backbone.channels, self.card.architecture, heads)

    def new_fusion(self) -> Fusion:
        return Fusion(self.card)

    def no_summaries(self) -> Tensor:
        """The graph's second input, with nothing taught."""
        return torch.zeros(MAX_TAUGHT, ROWS, self.backbone.width + len(self.card.things))

    def predict(self, image: Tensor, compiled: bool = False) -> tuple[Tensor, Tensor]:
        """The heads' outputs (b, n, h / 4, w / 4), and the backbone's features."""
        features = (self.backbone.compiled_forward if compiled else self.backbone)(image)
        return self.adapter(image, features), features

    def per_token(self, heads: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """What the decoder reads of those: the last block, and the mean class logits."""
        logits = heads[:, : len(self.card.things)]
        cells = self.card.architecture.cell // STRIDE
        return features[:, -self.backbone.width :], F.avg_pool2d(logits, cells)

    def forward(self, pixels: Tensor, summaries: Tensor | None = None) -> tuple[Tensor, ...]:
        heads, features = self.predict(self.backbone.normalize(pixels))
        outputs = self.outputs(self.fusion(heads.float()), features)
        taught = () if summaries is None else self.taught_maps(heads, features, summaries)
        return *outputs, *(found.to(self.byte) for found in taught)

    def outputs(self, fused: tuple[Tensor, Tensor, Tensor], features: Tensor) -> tuple[Tensor, ...]:
        (label, instance, confidence), embedding = fused, self.embed(features)
        return label.to(self.byte), instance.int(), confidence.to(self.byte), embedding[0]

    def taught_maps(
        self, heads: Tensor, features: Tensor, summaries: Tensor
    ) -> tuple[Tensor, Tensor]:
        tokens = token_descriptors(*self.per_token(heads, features))[0]
        return self.decoder.likeliest(tokens, summaries)
