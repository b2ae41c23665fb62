"""`PatchEncoder` as cached OpenVINO engines. Loading torch and tracing take as long as the job."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from spino_ros.core.card import Architecture
from spino_ros.runtime.backends.engines import cached_engine
from spino_ros.runtime.backends.openvino import ov, processor
from spino_ros.runtime.cache import cache_folder, code_digest
from spino_ros.system.files import digest
from spino_ros.system.hardware import precisions
from spino_ros.system.openvino import openvino_core, settings

CODE = "nets/backbone.py", "labelling/selection/*_encoder.py"
KEPT_SHAPES = 2


def cpu_encoder(architecture: Architecture) -> Callable[[np.ndarray], np.ndarray]:
    core, options = openvino_core(), settings(precisions("cpu")[0])
    own_backbone = sorted(Path(architecture.backbone).glob("*.safetensors"))
    runtime = processor(core), ov.__version__, options, code_digest(*CODE)
    bound = digest(runtime, architecture, *own_backbone)

    @cache
    def graph() -> Any:
        from spino_ros.labelling.selection.patch_encoder import PatchEncoder

        return PatchEncoder(architecture).for_openvino()

    def build(shape: tuple[int, ...]) -> bytes:
        (fixed := graph().clone()).reshape([*shape])
        return core.compile_model(fixed, "CPU", options).export_model().getvalue()

    def load(plan: bytes) -> Any:
        with suppress(RuntimeError):
            return core.import_model(plan, "CPU", options)

    @lru_cache(KEPT_SHAPES)
    def engine(shape: tuple[int, ...]) -> Any:
        name = f"{shape[2]}x{shape[1]}-patches-{bound}.engine"
        return cached_engine(name, [cache_folder()], partial(build, shape), load)

    return lambda pixels: engine(pixels.shape)(pixels.astype(np.float32))[0]
