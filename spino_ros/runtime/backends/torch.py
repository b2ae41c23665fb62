"""The network itself, in torch. The only backend that runs a generator, or needs no graph."""

from collections.abc import Iterable
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from spino_ros.core.resize import Size
from spino_ros.nets.device import DTYPES, best_device, require_cuda
from spino_ros.nets.network import Network
from spino_ros.nets.sam import Sam, load_sam
from spino_ros.nets.student import Student
from spino_ros.nets.weights import load_network
from spino_ros.runtime.backends import OUTPUTS, TAUGHT_OUTPUTS, Runner
from spino_ros.runtime.model import Model
from spino_ros.runtime.postprocessing.generator_fusion import fuse_maps
from spino_ros.runtime.postprocessing.sam_prompting import SamPredictor
from spino_ros.system.hardware import precisions


def start(device: str) -> str:
    if device == "cuda":
        require_cuda()
    return device or best_device().type


class Backend:
    def __init__(self, model: Model, device: str) -> None:
        self.model, self.device = model, device
        name = model.card.architecture.outliner
        self._sam = load_sam(name).to(device) if name else None
        self.precisions = precisions(self.device)
        if self.device == "cpu" and model.card.kind == "student":
            self.precisions = ("fp32",)  # torch's bf16 moves over 1% of a student's pixels
        self._networks: dict[str, Network] = {}
        self.network(self.precisions[0])

    def network(self, precision: str) -> Network:
        if precision not in self._networks:
            network = load_network(self.model.card, self.model.weights)
            network.freeze(torch.device(self.device), DTYPES[precision])
            self._networks = {precision: network}
        return self._networks[precision]

    def compile(self, size: Size, precision: str) -> Runner:
        network = self.network(precision)
        if not isinstance(network, Student):
            return partial(_generate, network, self._sam)
        summaries = torch.tensor(
            self.model.padded(network.no_summaries().shape), device=self.device
        )
        taught = [summaries] if self.model.card.taught else []
        return _captured(network, size, *taught) if summaries.is_cuda else eager(network, *taught)


def eager(network: Network, *taught: Tensor) -> Runner:
    @torch.inference_mode()
    def run(pixels: np.ndarray) -> dict[str, np.ndarray]:
        return _arrays(network(torch.tensor(pixels, device=network.backbone.dino.device), *taught))

    return run


@torch.inference_mode()
def _generate(network: Network, sam: Sam | None, rgb: np.ndarray) -> dict[str, np.ndarray]:
    pixels = torch.tensor(rgb, device=network.backbone.dino.device)
    maps, embedding = (found.cpu().numpy() for found in network(pixels))
    fused = fuse_maps(maps, network.card, sam_predictor(sam, pixels) if sam else None)
    return dict(zip(OUTPUTS, (*fused, embedding), strict=True))


def sam_predictor(sam: Sam, pixels: Tensor) -> SamPredictor:
    encoded = cache(partial(sam.encode, pixels))  # a frame without things is never encoded

    def predict_masks(x: float, y: float) -> Iterable[tuple[np.ndarray, float]]:
        masks, ious = sam(encoded(), torch.tensor([x, y], device=pixels.device))
        return zip(masks.cpu().numpy(), ious.tolist(), strict=True)

    return predict_masks


@torch.no_grad()
def _captured(network: Network, size: Size, *taught: Tensor) -> Runner:
    """Replays one CUDA graph: launching the kernels from Python takes longer than they run."""
    source = torch.zeros(1, *size, 3, dtype=torch.uint8, device="cuda")
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        network(source, *taught)  # the first run picks kernels, which a capture must not do
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        outputs = network(source, *taught)

    def run(
        pixels: np.ndarray, _what_it_reads: object = (network, taught)
    ) -> dict[str, np.ndarray]:
        source.copy_(torch.tensor(pixels))
        graph.replay()
        return _arrays(outputs)

    return run


def _arrays(outputs: tuple[Tensor, ...]) -> dict[str, np.ndarray]:
    named = zip(OUTPUTS + TAUGHT_OUTPUTS, outputs, strict=False)
    return {name: tensor.cpu().numpy() for name, tensor in named}
