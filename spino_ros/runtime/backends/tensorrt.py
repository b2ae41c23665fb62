"""TensorRT, through its own API and the CUDA runtime's, without torch."""

import ctypes
import logging
import math
import weakref
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import tensorrt as trt
from cuda.bindings import runtime as cuda

from spino_ros.core.errors import SpinoError
from spino_ros.core.resize import Size
from spino_ros.runtime.backends import INPUT, OUTPUTS, SUMMARIES, TAUGHT_OUTPUTS, Runner, outputs_of
from spino_ros.runtime.backends.engines import EngineKey, build_engine, cached_engine, logger_of
from spino_ros.runtime.cache import cache_folder
from spino_ros.runtime.model import ENGINES, GRAPHS, Model
from spino_ros.system.hardware import precisions

log = logging.getLogger(__name__)

# Torch-TensorRT numbers the outputs instead of naming them.
RENAMED = {f"output{number}": name for number, name in enumerate(OUTPUTS + TAUGHT_OUTPUTS)}


def checked(result: tuple[Any, ...]) -> Any:
    """Every CUDA call returns its status, and then its value if it has one."""
    if result[0] != cuda.cudaError_t.cudaSuccess:
        raise SpinoError(
            f"CUDA reports {result[0].name}: check the GPU, its driver and its memory."
        )
    return result[-1]


def start(device: str) -> str:
    checked(cuda.cudaGetDevice())
    return "cuda"


class Backend:
    def __init__(self, model: Model, device: str) -> None:
        self.model, self.device, self.precisions = model, device, precisions(device)
        gpu = checked(cuda.cudaGetDeviceProperties(checked(cuda.cudaGetDevice())))
        self._gpu = f"{gpu.name!r} {gpu.major}.{gpu.minor}"
        self._runtime = trt.Runtime(logger_of(trt))

    def key(self, size: Size, precision: str) -> EngineKey:
        return EngineKey(self._gpu, trt.__version__, self.model.graph(precision), precision, size)

    def stored(self, size: Size) -> list[str]:
        """The precisions that `spino export` has left an engine in."""
        folder = self.model.folder
        built = (name for name in self.precisions if (folder / GRAPHS[name]).is_file())
        return [p for p in built if (folder / ENGINES / self.key(size, p).file_name).is_file()]

    def build(self, size: Size, precision: str) -> bytes:
        log.info("TensorRT takes minutes to build an engine.")
        return build_engine(trt, self.model.graph(precision), size)

    def load(self, plan: bytes) -> Runner | None:
        engine = self._runtime.deserialize_cuda_engine(plan)
        return None if engine is None else Engine(engine, self._runtime, self.model)

    def compile(self, size: Size, precision: str) -> Runner:
        name, folders = self.key(size, precision).file_name, [self.model.folder, cache_folder()]
        return cached_engine(name, folders, lambda: self.build(size, precision), self.load)


class Engine:
    """Runs an engine between pinned host buffers, as one CUDA graph with its transfers."""

    def __init__(self, engine: Any, runtime: Any, model: Model) -> None:
        self._context, self._owners = engine.create_execution_context(), (engine, runtime)
        if self._context is None:
            raise SpinoError("TensorRT cannot make an execution context: free GPU memory.")
        cleanup = ExitStack()
        weakref.finalize(self, cleanup.close)
        self._stream = checked(cuda.cudaStreamCreateWithFlags(cuda.cudaStreamNonBlocking))
        cleanup.callback(cuda.cudaStreamDestroy, self._stream)
        if -1 in tuple(engine.get_tensor_shape(INPUT)):
            self._context.set_input_shape(INPUT, engine.get_tensor_profile_shape(INPUT, 0)[1])

        self._host: dict[str, np.ndarray] = {}
        self._device: dict[str, int] = {}
        for tensor in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            shape = tuple(self._context.get_tensor_shape(tensor))
            dtype = np.dtype(trt.nptype(engine.get_tensor_dtype(tensor)))
            length, name = math.prod(shape) * dtype.itemsize, RENAMED.get(tensor, tensor)
            cleanup.callback(cuda.cudaFreeHost, pinned := checked(cuda.cudaMallocHost(length)))
            cleanup.callback(cuda.cudaFree, address := checked(cuda.cudaMalloc(length)))
            memory = (ctypes.c_byte * length).from_address(pinned)
            self._host[name], self._device[name] = np.ndarray(shape, dtype, memory), address
            if not self._context.set_tensor_address(tensor, address):
                raise SpinoError(f"TensorRT cannot bind {tensor}: export the model again.")

        self._outputs = outputs_of(model)
        self._host[SUMMARIES][:] = model.padded(self._host[SUMMARIES].shape)
        self._copy(self._device[SUMMARIES], self._host[SUMMARIES].ctypes.data, SUMMARIES)
        self._enqueue()  # the first run sets things up, which a capture must not do
        checked(cuda.cudaStreamSynchronize(self._stream))
        self._graph = self._capture(cleanup)

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        self._host[INPUT][:] = pixels
        if self._graph is None:
            self._enqueue()
        else:
            checked(cuda.cudaGraphLaunch(self._graph, self._stream))
        checked(cuda.cudaStreamSynchronize(self._stream))
        return {name: self._host[name] for name in self._outputs}

    def _capture(self, cleanup: ExitStack) -> Any:
        """None where TensorRT has chosen a kernel that cannot be captured."""
        alone = cuda.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        checked(cuda.cudaStreamBeginCapture(self._stream, alone))
        whole = False
        with suppress(SpinoError):
            self._enqueue()
            whole = True
        status, graph = cuda.cudaStreamEndCapture(self._stream)
        if status != cuda.cudaError_t.cudaSuccess or not whole:
            cuda.cudaGetLastError()  # which clears it
            return None
        cleanup.callback(cuda.cudaGraphDestroy, graph)
        cleanup.callback(
            cuda.cudaGraphExecDestroy, ready := checked(cuda.cudaGraphInstantiate(graph, 0))
        )
        return ready

    def _enqueue(self) -> None:
        self._copy(self._device[INPUT], self._host[INPUT].ctypes.data, INPUT)
        if not self._context.execute_async_v3(int(self._stream)):
            raise SpinoError("TensorRT could not run its engine: see its log above.")
        for name in self._outputs:
            self._copy(self._host[name].ctypes.data, self._device[name], name)

    def _copy(self, target: int, source: int, name: str) -> None:
        kind = cuda.cudaMemcpyKind.cudaMemcpyDefault  # the addresses tell the direction
        checked(cuda.cudaMemcpyAsync(target, source, self._host[name].nbytes, kind, self._stream))
