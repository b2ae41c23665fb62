"""Our whole frame against the peers' networks alone. They take turns, in one process.

    python benchmarks/speed.py [SOURCE]

SOURCE holds the frames. Without one, the demo's footage is stretched to KITTI's size.
"""

import sys
import timeit
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch
from interleaved import Run, time_interleaved, whole_frame
from peers import eomt, mask2former
from spino_ros.runtime.backends.int8 import quantized
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from spino_ros import Segmenter
from spino_ros.core.resize import resize_image
from spino_ros.data.footage import street_frames
from spino_ros.data.sources import Source
from spino_ros.nets.device import DTYPES
from spino_ros.nets.weights import new_network
from spino_ros.recipe import Recipe
from spino_ros.runtime.backends import open_backend
from spino_ros.runtime.model import Model
from spino_ros.system import hardware
from spino_ros.system.process import import_openvino, reuse_memory

ROUNDS, SIDE, KITTI = 9, 512, (375, 1242)
ov = import_openvino()


class Heads(nn.Module):
    """A student without resizing, fusion and copies."""

    def __init__(self, student: nn.Module) -> None:
        super().__init__()
        student.freeze(torch.device("cpu"), torch.float32)
        self.student = student

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.student.predict(image)[0]


def on_openvino(
    network: nn.Module, image: torch.Tensor, precisions: Sequence[str]
) -> dict[str, Run]:
    graph, runs = ov.convert_model(network, example_input=image, input=[image.shape]), {}
    for precision in precisions:
        chosen = quantized(graph, image.numpy()) if precision == "int8" else graph
        settings = {"INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32"}
        infer = ov.Core().compile_model(chosen, "CPU", settings).create_infer_request().infer
        runs[f"openvino {precision}"] = lambda _, infer=infer: infer(image.numpy(), True, True)
    return runs


def on_torch(network: nn.Module, image: torch.Tensor) -> dict[str, Run]:
    dtype = DTYPES[hardware.precisions("cpu")[0]]
    network, image = network.to(dtype), image.to(dtype)
    return {f"torch {str(dtype).removeprefix('torch.')}": lambda _: network(image)}


def best_rate(precision: str) -> float:
    """Operations a second in large matrix products."""
    layers, tokens = [nn.Linear(2048, 2048, False) for _ in range(4)], torch.rand(1, 1024, 2048)
    (run,) = on_openvino(nn.Sequential(*layers), tokens, [precision]).values()
    return 4 * 2 * 1024 * 2048**2 / min(timeit.repeat(lambda: run(None), number=1, repeat=6))


@torch.no_grad()
def main() -> None:
    if len(sys.argv) > 1:
        frames = [frame.rgb for frame in islice(Source([Path(sys.argv[1])]), ROUNDS)]
    else:
        frames = [resize_image(frame.rgb, KITTI) for frame in islice(street_frames(), ROUNDS)]
    street, size = Model.open("street"), frames[0].shape[:2]
    precisions, classes = open_backend("openvino", street).precisions, len(street.card.labels)
    best = precisions[0]
    choices = [("street", "openvino", precision) for precision in precisions]
    choices += [("street", "onnxruntime:cpu", "fp32"), ("fast", "openvino", best)]
    runs = {(m, f"{b} {p}"): whole_frame(Segmenter.load(m, b, p)) for m, b, p in choices}

    stage = Recipe.load(preset="paper").student
    paper = replace(street.card, tokens=stage.tokens, architecture=stage.architecture)
    ours, image = Heads(new_network(street.card)), torch.randn(1, 3, *street.card.input_size(size))
    with FlopCounterMode(display=False) as counter:
        ours(image)
    ours.student.backbone.dino.set_attn_implementation("sdpa")
    small, swin, square = eomt(classes, SIDE), mask2former(classes), torch.randn(1, 3, SIDE, SIDE)
    others = {
        "street's heads": on_openvino(ours, image, [best]),
        "EoMT-S": on_openvino(small, square, [best]) | on_torch(small, square),
        "Mask2Former": on_openvino(swin, square, [best]) | on_torch(swin, square),
        "paper's student": on_openvino(
            Heads(new_network(paper)), torch.randn(1, 3, *paper.input_size(size)), [best]
        ),
    }
    runs |= {(model, key): run for model, found in others.items() for key, run in found.items()}
    medians = time_interleaved(runs, frames)
    for precision in precisions:
        reached = counter.get_total_flops() / medians["street", f"openvino {precision}"]
        print(f"{precision}: {reached / 1e9:.0f} of {best_rate(precision) / 1e9:.0f} GOP/s")


if __name__ == "__main__":
    reuse_memory()
    warnings.simplefilter("ignore")  # the tracer's
    main()
