"""The part of `spino doctor` that asks whether one model would run, and on what."""

import os
import re
import shlex
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from spino_ros.core.errors import SpinoError, describe_error
from spino_ros.diagnostics.machine import JETSON, PIP, Finding, installed, reinstall
from spino_ros.runtime.backends import candidates, open_backend, start_runtime
from spino_ros.runtime.first_use import EXPORT_NEEDS, exported
from spino_ros.runtime.model import ENGINES, Model
from spino_ros.runtime.probe import Probe

CUDA_12 = (
    "cuda-python>=12.6.1,<13",
    "tensorrt-cu12>=10.3",
    "onnxruntime-gpu[cuda,cudnn]>=1.21,<1.27",
)
"""The `gpu` extra, on a PC."""
ROUTES = Path("/proc/net/route")


def check_model(name: str | Path, gpu: bool) -> Iterator[Finding]:
    model = Model.open(name)
    ready, export = exported(model), f"spino export {shlex.quote(str(name))}"
    try:
        if ready:
            Probe(ready).check_graphs()
    except SpinoError as error:
        yield Finding(str(error), export)
        return
    if not ready and model.card.kind == "student":
        yield from _first_use(model, f"{export} -o DIR  # on an online machine, and copy DIR here")
    backend, faults = _first_backend(ready or model)
    if not backend:
        yield Finding(f"No backend runs. {' '.join(faults)}", _install(gpu))
        return
    yield Finding(f"{name} would run on {backend}.")
    if faults:
        idle = gpu and backend.endswith(":cpu")
        loss = "The GPU would stay idle." if idle else "A faster backend is passed over."
        yield Finding(f"{loss} {' '.join(faults)}", _install(gpu))
    if ready and backend.startswith("tensorrt"):
        yield from stale_engines(ready, open_backend(backend, ready))


def stale_engines(model: Model, backend: Any) -> Iterator[Finding]:
    """`backend` is TensorRT's."""
    for engine in sorted((model.folder / ENGINES).glob("*.engine")):
        named = re.match(r"(\d+)x(\d+)-(fp16|fp32)-", engine.name)
        key = named and backend.key((int(named[2]), int(named[1])), named[3])
        if not (key and key.file_name == engine.name):
            again = f" && spino export {shlex.quote(str(model.folder))} --format tensorrt"
            yield Finding(
                f"{engine.name} is for another GPU, TensorRT or graph.",
                f"rm {shlex.quote(str(engine))}"
                + (f"{again} --size {named[1]}x{named[2]}" if named else ""),
            )


def _first_backend(model: Model) -> tuple[str | None, list[str]]:
    """Starts each runtime on its device. No graph is exported or compiled for this."""
    faults = []
    for name in candidates("auto", model):
        try:
            start_runtime(name)
        except Exception as error:  # each runtime raises types of its own
            faults.append(describe_error(error))
        else:
            return name, faults
    return None, list(dict.fromkeys(faults))


def _first_use(model: Model, elsewhere: str) -> Iterator[Finding]:
    if not all(map(find_spec, EXPORT_NEEDS)):
        yield Finding("The model has no graph, and the `export` extra is missing.", elsewhere)
        return
    from huggingface_hub import try_to_load_from_cache

    backbone = model.card.architecture.backbone
    if Path(backbone).is_dir() or try_to_load_from_cache(backbone, "model.safetensors"):
        yield Finding("The model has no graph yet. Its first use makes one, in half a minute.")
    elif os.environ.get("HF_HUB_OFFLINE", "0") == "0" and _has_gateway():
        yield Finding(f"The model's first use downloads {backbone}, and makes a graph.")
    else:
        yield Finding(f"This machine is offline, and lacks {backbone}.", elsewhere)


def _has_gateway() -> bool:
    return any(route.split()[1] == "00000000" for route in ROUTES.read_text().splitlines())


def _install(gpu: bool) -> str:
    if not gpu:
        return reinstall("openvino", "onnxruntime")
    packages = installed()
    if {"tensorrt-cu12", "onnxruntime-gpu"} <= set(packages) and "onnxruntime" not in packages:
        return "sudo ubuntu-drivers install && sudo reboot  # for a driver that has CUDA 12"
    others = "onnxruntime onnxruntime-gpu tensorrt tensorrt-cu13 tensorrt-cu13-{libs,bindings}"
    removal = "onnxruntime" if JETSON.exists() else others
    return f"{PIP} uninstall -y {removal} && {reinstall(*map(shlex.quote, CUDA_12))}"
