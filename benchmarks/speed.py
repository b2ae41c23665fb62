"""A whole frame of `street` against EoMT-S's network alone, turn about in one run.

    python benchmarks/speed.py [SOURCE]

SOURCE holds the frames. Without one, the demo's footage is stretched to KITTI's size.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from transformers import EomtConfig, EomtForUniversalSegmentation

from spino_ros import Segmenter
from spino_ros.core.process import reuse_memory
from spino_ros.core.resize import resize_image
from spino_ros.data.sources import Source
from spino_ros.nets.backbone import fastest_dtype
from spino_ros.ros.demo import street_frames
from spino_ros.runtime.backends.onnxruntime import ort
from spino_ros.runtime.backends.openvino import ov

ROUNDS, SIDE, KITTI = 30, 512, (375, 1242)

Run = Callable[[np.ndarray], object]


class Eomt(torch.nn.Module):
    """With random weights, which take as long as trained ones."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        shape = {"hidden_size": 384, "num_hidden_layers": 12, "num_attention_heads": 6}
        queries = {"num_blocks": 3, "num_queries": 100, "num_labels": classes}
        config = EomtConfig(image_size=SIDE, patch_size=16, **shape, **queries)
        config._attn_implementation = "eager"  # the faster one on a CPU
        self.network = EomtForUniversalSegmentation(config)
        # Training ends with masked attention off. As a list, the exporter can branch on it.
        del self.network.attn_mask_probs
        self.network.attn_mask_probs = [0.0] * config.num_blocks

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        outputs = self.network(image)
        return outputs.masks_queries_logits, outputs.class_queries_logits


def peers(classes: int, folder: Path) -> dict[str, Run]:
    network, image = Eomt(classes).eval().requires_grad_(False), torch.randn(1, 3, SIDE, SIDE)
    graph, feed = folder / "eomt.onnx", {"image": image.numpy()}
    torch.onnx.export(network, (image,), graph, opset_version=18, verbose=False)
    compiled = ov.Core().compile_model(graph, "CPU", {"PERFORMANCE_HINT": "LATENCY"})
    session, dtype = ort.InferenceSession(graph), fastest_dtype(torch.device("cpu"))
    network, image = network.to(dtype), image.to(dtype)
    precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    return {
        f"openvino {precision}": lambda _: compiled(feed, share_inputs=True, share_outputs=True),
        "onnxruntime f32": lambda _: session.run(None, feed),
        f"torch {str(dtype).removeprefix('torch.')}": lambda _: network(image),
    }


def whole_frame(segmenter: Segmenter) -> Run:
    def run(rgb: np.ndarray) -> object:
        found = segmenter(rgb)
        return found.semantic(), found.packed()

    return run


def main() -> None:
    reuse_memory()
    if len(sys.argv) > 1:
        frames = [frame.rgb for frame in islice(Source([Path(sys.argv[1])]), ROUNDS)]
    else:
        frames = [resize_image(frame.rgb, KITTI) for frame in islice(street_frames(), ROUNDS)]
    runs: dict[tuple[str, str], Run] = {}
    for backend in ("openvino", "onnxruntime:cpu", "torch:cpu"):
        (segmenter := Segmenter.load("street", backend))(frames[0])
        runs["street", f"{segmenter.backend} {segmenter.precision}"] = whole_frame(segmenter)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        runs |= {
            ("EoMT-S", k): run for k, run in peers(len(segmenter.labels), Path(folder)).items()
        }
        times: dict[tuple[str, str], list[float]] = {key: [] for key in runs}
        for rgb in frames:
            for key, run in runs.items():
                run(rgb)  # warms the caches, and outlasts the last runtime's spinning threads
                start = time.perf_counter()
                run(rgb)
                times[key].append(1000 * (time.perf_counter() - start))
    medians = {key: float(np.median(values)) for key, values in times.items()}
    for (model, runtime), median in medians.items():
        print(f"{model:8}{runtime:20}{median:7.1f} ms")
    ours, theirs = (min(t for k, t in medians.items() if k[0] == m) for m in ("street", "EoMT-S"))
    print(f"Each at its best, street is {theirs / ours:.2f} times as fast.")


if __name__ == "__main__":
    main()
