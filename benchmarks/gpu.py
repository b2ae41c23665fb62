"""`street` against EoMT-S at 640x640 on a GPU, host to host. `gpu_check.py` runs it."""

import tempfile
from pathlib import Path

import torch
from interleaved import Run, time_interleaved, whole_frame
from peers import eomt

from spino_ros import Segmenter, SpinoError
from spino_ros.core.resize import resize_image
from spino_ros.core.synthetic_frame import synthetic_frame
from spino_ros.system.process import reuse_memory

SIDE, ROUNDS = 640, 100


def peer_runs(backends: list[str]) -> dict[tuple[str, str], Run]:
    peer, image = eomt(14, SIDE).half().cuda(), torch.randn(1, 3, SIDE, SIDE).half()
    runs = {("EoMT-S", "torch:cuda"): lambda _: [found.cpu() for found in peer(image.cuda())]}
    if "onnxruntime:cuda" in backends:
        from spino_ros.runtime.backends.onnxruntime import ort

        with tempfile.TemporaryDirectory() as folder:
            graph = Path(folder, "peer.onnx")
            torch.onnx.export(peer, (image.cuda(),), graph, input_names=["image"], dynamo=False)
            session = ort.InferenceSession(graph, providers=["CUDAExecutionProvider"])
        runs["EoMT-S", "onnxruntime:cuda"] = lambda _: session.run(None, {"image": image.numpy()})
    return runs


if __name__ == "__main__":
    reuse_memory()
    torch.set_grad_enabled(False)
    ours = {}
    for name in ("tensorrt", "onnxruntime:cuda", "torch:cuda"):
        try:
            ours["street", name] = whole_frame(Segmenter.load("street", name))
        except SpinoError as error:
            print(f"Skipping {name}: {error}")
    if ("street", "torch:cuda") in ours:
        frames = [resize_image(synthetic_frame(), (SIDE, SIDE))] * ROUNDS
        time_interleaved(ours | peer_runs([name for _, name in ours]), frames)
