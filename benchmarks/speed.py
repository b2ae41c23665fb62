"""Our whole frame against the peers' networks alone. They take turns, in one process.

    python benchmarks/speed.py [SOURCE] [--slow]

SOURCE holds the frames. Without one, the demo's footage is stretched to KITTI's size. YOLO is timed
if `ultralytics` is installed, and the peers in INT8 too if `nncf` is. `--slow` adds Mask2Former and
the paper's student.
"""

import warnings
from argparse import ArgumentParser
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
import peers
import torch
from interleaved import Run, time_interleaved, whole_frame
from torch import nn

from spino_ros import Segmenter
from spino_ros.core.card import ModelCard
from spino_ros.core.resize import Size, resize_image
from spino_ros.data.footage import street_frames
from spino_ros.data.sources import Source
from spino_ros.nets.weights import new_network
from spino_ros.recipe import Recipe
from spino_ros.runtime.backends.openvino import ov
from spino_ros.system import hardware
from spino_ros.system.openvino import openvino_core, settings
from spino_ros.system.process import reuse_memory

ROUNDS, KITTI = 15, (375, 1242)
MATCHES = (
    ("street", ("YOLO11s-seg", "SegFormer-B0")),
    ("street", ("EoMT-S",)),
    ("street", ("RF-DETR-Seg-Nano",)),
    ("fast", ("YOLO11n-seg", "SegFormer-B0")),
)


class PaperStudent(nn.Module):
    """Without resizing and fusion."""

    def __init__(self, card: ModelCard, frame: Size) -> None:
        super().__init__()
        stage = Recipe.load(preset="paper").student
        card = replace(card, tokens=stage.tokens, architecture=stage.architecture)
        self.student, self.image = new_network(card), torch.randn(1, 3, *card.input_size(frame))
        self.student.freeze(torch.device("cpu"), torch.float32)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.student.predict(image)[0]


def on_openvino(name: str, network: nn.Module, precisions: list[str]) -> dict[tuple[str, str], Run]:
    image, runs = network.image, {}
    network(image)  # YOLO makes its anchors on the first call, which a trace must not see
    graph = ov.convert_model(network, example_input=image, input=[image.shape])
    for precision in precisions:
        chosen = with_nncf(graph, image.numpy(), name) if precision == "int8" else graph
        model = openvino_core().compile_model(chosen, "CPU", settings(precision))
        runs[name, precision] = lambda _, model=model: model(image.numpy(), True, True)
    return runs


def with_nncf(graph: object, image: np.ndarray, name: str) -> object:
    import nncf  # whose telemetry is OpenVINO's, and stays off with it

    kind = None if name.startswith("YOLO") else nncf.ModelType.TRANSFORMER
    return nncf.quantize(graph, nncf.Dataset([image]), model_type=kind, subset_size=1)


@torch.no_grad()
def main(frames: list[np.ndarray], slow: bool) -> None:
    floats, runs = hardware.precisions("cpu")[0], {}
    for model in ("street", "fast"):
        default = Segmenter.load(model, "openvino")
        runs[model, "default"] = whole_frame(default)
        runs[model, floats] = whole_frame(Segmenter.load(model, "openvino", floats))
        default(frames[0])
        print(f"The default of {model} is {default.precision}.")

    classes = len(default.labels)
    networks = {
        "EoMT-S": peers.eomt(classes, 512),
        "SegFormer-B0": peers.segformer_b0(classes),
        "RF-DETR-Seg-Nano": peers.rf_detr_seg_nano(classes),
    }
    if find_spec("ultralytics"):
        networks |= {f"YOLO11{scale}-seg": peers.yolo11_seg(scale, classes) for scale in "ns"}
    else:
        print("YOLO is left out, since `ultralytics` is not installed.")
    precisions = [floats, *["int8"] * bool(find_spec("nncf"))]
    for name, network in networks.items():
        runs |= on_openvino(name, network, precisions)
    if slow:
        paper = PaperStudent(Segmenter.load("street").model.card, frames[0].shape[:2])
        runs |= on_openvino("paper's student", paper, [floats])
        runs |= on_openvino("Mask2Former", peers.mask2former(classes), [floats])

    medians = time_interleaved(runs, frames)
    for model, names in (match for match in MATCHES if set(match[1]) <= set(networks)):
        theirs = {one: sum(medians[name, one] for name in names) for one in precisions}
        ratios = (f"{time / medians[model, 'default']:.2f}x {one}" for one, time in theirs.items())
        print(f"{model} against {' with '.join(names)}: {', '.join(ratios)}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path)
    parser.add_argument("--slow", action="store_true")
    given = parser.parse_args()
    reuse_memory()
    warnings.simplefilter("ignore")  # the tracer's
    if given.source:
        pictures = [frame.rgb for frame in islice(Source([given.source]), ROUNDS)]
    else:
        pictures = [resize_image(frame.rgb, KITTI) for frame in islice(street_frames(), ROUNDS)]
    main(pictures, given.slow)
