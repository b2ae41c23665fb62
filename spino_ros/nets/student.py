"""The student: the network that runs on the robot."""

import torch
from torch import Tensor

from spino_ros.core.card import ModelCard
from spino_ros.nets.fusion import INSTANCE_CHANNELS, Fusion
from spino_ros.nets.network import Network, Outputs


class Student(Network):
    """Semantic, centre and offset heads on one pass of the backbone, and their fusion."""

    def __init__(self, card: ModelCard) -> None:
        super().__init__(card, INSTANCE_CHANNELS)
        self.fusion = Fusion(card.labels.things, card.thresholds)
        self.byte = torch.uint8
        """The type of `label` and `confidence`. Torch-TensorRT needs int32 here."""

    def forward(self, pixels: Tensor) -> Outputs:
        heads, embedding = self.predict(pixels)
        label, instance, confidence = self.fusion(heads)
        return Outputs(label.to(self.byte), instance.int(), confidence.to(self.byte), embedding[0])
