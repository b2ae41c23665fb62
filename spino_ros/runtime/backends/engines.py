"""Engines: graphs compiled for one processor and one input size. Running one is a backend's job."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from spino_ros.core.errors import SpinoError
from spino_ros.core.resize import Size
from spino_ros.runtime.backends import INPUT
from spino_ros.runtime.cache import mark_used
from spino_ros.runtime.model import ENGINES
from spino_ros.system.files import checksum, digest, write_file

T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EngineKey:
    """Everything that an engine is bound to."""

    processor: str
    """Its name and capabilities."""
    runtime: str
    """Its version."""
    graph: Path
    precision: str
    size: Size

    @property
    def file_name(self) -> str:
        bound = digest(self.processor, self.runtime, checksum(self.graph))
        return f"{self.size[1]}x{self.size[0]}-{self.precision}-{bound}.engine"


@cache
def logger_of(trt: ModuleType) -> object:
    """TensorRT keeps a pointer to the first logger that it is given."""
    return trt.Logger(trt.Logger.ERROR)


def build_engine(trt: ModuleType, graph: Path, size: Size) -> bytes:
    """A TensorRT engine for one input size, in the graph's own precision."""
    logger = logger_of(trt)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(graph)):
        fault = parser.get_error(0).desc() if parser.num_errors else "not an ONNX file"
        raise SpinoError(f"TensorRT cannot parse {graph} ({fault}): export the model again.")
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    shape = 1, *size, 3
    profile.set_shape(INPUT, shape, shape, shape)
    config.add_optimization_profile(profile)
    config.clear_flag(trt.BuilderFlag.TF32)  # float32 is for coordinates, and for the fall-back
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise SpinoError(f"TensorRT cannot build {graph}: free GPU memory, or see its log above.")
    return bytes(plan)


def cached_engine(
    name: str, folders: list[Path], build: Callable[[], bytes], load: Callable[[bytes], T | None]
) -> T:
    """Loads the engine from the first folder with a sound one, or builds it into the cache.

    The cache is the last folder.
    """
    cached = folders[-1] / ENGINES / name
    for path in (folder / ENGINES / name for folder in folders):
        if path.is_file():
            if (engine := load(path.read_bytes())) is not None:
                mark_used(cached)
                return engine
            log.warning("%s cannot be loaded", path)
    log.info("Building the engine %s, once.", name)
    if (engine := load(plan := build())) is None:
        raise SpinoError("The engine that was just built cannot be loaded: free some memory.")
    try:
        write_file(cached, plan)
    except OSError as error:
        log.warning("The engine cannot be kept (%s): set XDG_CACHE_HOME to start faster.", error)
    mark_used(cached)
    return engine
