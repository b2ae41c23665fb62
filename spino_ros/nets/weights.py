"""A network's learned weights, as a safetensors file that leaves the frozen backbone out."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from spino_ros.core.card import ModelCard
from spino_ros.core.errors import DamagedModel, first_line
from spino_ros.nets.generator import LabelGenerator
from spino_ros.nets.masks.student import MaskStudent
from spino_ros.nets.network import Network
from spino_ros.nets.paper.generator import PaperGenerator
from spino_ros.nets.paper.student import PaperStudent
from spino_ros.nets.student import Student

DECODER = "decoder."
FORMAT_1_NAMES = {
    "decoder.familiar": "decoder.negative_bank",
    **{f"probe.{part}": f"linear.{part}" for part in ("weight", "bias")},
}


def new_network(card: ModelCard) -> Network:
    if card.architecture.adapter == "paper":
        return PaperGenerator(card) if card.kind == "generator" else PaperStudent(card)
    if card.kind == "generator":
        return LabelGenerator(card)
    return MaskStudent(card) if card.architecture.has_mask_head else Student(card)


def save_weights(network: Network, path: Path) -> None:
    """Kernels are stored in half precision. Biases and statistics, which may be large, are not."""
    learned = network.adapter.state_dict()
    if isinstance(network, Student):
        learned |= network.decoder.state_dict(prefix=DECODER)
    tensors = {
        name: (tensor.to(torch.float16) if tensor.ndim > 1 else tensor).contiguous().cpu()
        for name, tensor in learned.items()
    }
    path.write_bytes(save(tensors))


def load_network(card: ModelCard, path: Path) -> Network:
    network = new_network(card)
    try:
        learned = {FORMAT_1_NAMES.get(name, name): t for name, t in load_file(path).items()}
        if isinstance(network, Student):
            names = [name for name in learned if name.startswith(DECODER)]
            network.decoder.load_state_dict(
                {n.removeprefix(DECODER): learned.pop(n) for n in names}
            )
        network.adapter.load_state_dict(learned)
    except (OSError, SafetensorError, RuntimeError) as error:
        raise DamagedModel(
            f"{path} is missing, damaged or not this card's ({first_line(error)}): "
            "copy the model again."
        ) from error
    return network
