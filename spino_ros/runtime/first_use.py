"""A graph for a model that came without one."""

import logging
import shlex
import subprocess
from importlib.util import find_spec
from pathlib import Path

from spino_ros.core.errors import SpinoError
from spino_ros.runtime.cache import cache_folder, code_digest, mark_used
from spino_ros.runtime.model import GRAPHS, Model
from spino_ros.system.files import digest
from spino_ros.system.hardware import devices
from spino_ros.system.process import child_command

log = logging.getLogger(__name__)

EXPORT_NEEDS = ("torch", "transformers", "onnx", "onnx_ir")
EXPORT_CODE = "core/*.py", "nets/**/*.py", "export/*.py", "runtime/probe.py"


def cached_copy(model: Model) -> Path:
    """Where the user's cache keeps this model's export."""
    own_backbone = sorted(Path(model.card.architecture.backbone).glob("*.safetensors"))
    key = digest(code_digest(*EXPORT_CODE), model.fingerprint(), *own_backbone)
    return cache_folder() / "models" / key


def exported(model: Model) -> Model | None:
    """The model itself if it has a graph, or its copy in the cache if that has."""
    if model.probe.is_file():
        return model
    copy = Model(cached_copy(model), model.card)
    mark_used(copy.folder)
    needed = [copy.probe, *[copy.folder / GRAPHS["fp16"]] * ("cuda" in devices())]
    return copy if all(file.is_file() for file in needed) else None


def ensure_exported(model: Model) -> Model:
    """As `exported`, but exports it if need be."""
    if not (ready := exported(model)):
        copy = cached_copy(model)
        arguments = ["export", str(model.folder), "-o", str(copy)]
        arguments += ["--no-half"] * ("cuda" not in devices())
        if not all(map(find_spec, EXPORT_NEEDS)):
            raise SpinoError(
                f"{model.folder} has no graph yet: install spino_ros's `export` extra, or run "
                f"`spino export {shlex.quote(str(model.folder))} -o DIR` where it is and use DIR."
            )
        try:
            copy.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SpinoError(
                f"{model.folder} has no graph yet, and the cache cannot take one ({error}): "
                "set XDG_CACHE_HOME to a folder that can be written."
            ) from error
        log.info("Exporting %s into %s. This takes half a minute, once.", model.folder.name, copy)
        # In a child process, so that torch's gigabyte leaves with it.
        command = child_command("spino_ros", *arguments)
        child = subprocess.run(command, capture_output=True, text=True, check=False)
        if child.returncode:
            last = child.stderr.strip().rpartition("\n")[2].removeprefix("Error: ")
            raise SpinoError(
                last or f"`spino {shlex.join(arguments)}` was killed: run it to see why."
            )
    return ready or Model.open(copy)
