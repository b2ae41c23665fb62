"""`tensorrt` and `cuda.bindings.runtime` on any machine, so that our TensorRT backend can run.

An engine is the ONNX graph on the CPU, between buffers that only copies can reach. Work on a
stream waits until it is synchronised. The names and signatures are those of TensorRT 10.3.
"""

import ctypes
import json
import sys
from contextlib import contextmanager
from enum import IntEnum
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import patch

import numpy as np

from spino_ros.runtime.backends.onnxruntime import ort
from spino_ros.system import hardware

Status = IntEnum("Status", {"cudaSuccess": 0, "cudaErrorInvalidValue": 1})
OK = Status.cudaSuccess
TYPES = {"tensor(uint8)": np.uint8, "tensor(int32)": np.int32, "tensor(float)": np.float32}


class Cuda:
    cudaError_t, cudaStreamNonBlocking = Status, 1
    cudaMemcpyKind = SimpleNamespace(cudaMemcpyDefault=4)
    cudaStreamCaptureMode = SimpleNamespace(cudaStreamCaptureModeThreadLocal=1)

    def __init__(self):
        self.device, self.pinned, self.queue = {}, {}, []
        self.cudaMalloc, self.cudaMallocHost = (
            partial(self._allocate, pool) for pool in (self.device, self.pinned)
        )
        self.cudaFree, self.cudaFreeHost = self.device.pop, self.pinned.pop
        self.cudaGetDevice = lambda: (OK, 0)
        self.cudaGetDeviceProperties = lambda _: (OK, SimpleNamespace(name=b"A", major=8, minor=7))
        self.cudaStreamCreateWithFlags = lambda flags: (OK, 7)
        self.cudaGraphInstantiate = lambda graph, flags: (OK, graph)
        self.cudaGetLastError = self.cudaStreamDestroy = lambda *_: (OK,)
        self.cudaGraphDestroy = self.cudaGraphExecDestroy = lambda graph: (OK,)

    def _allocate(self, pool, length):
        buffer = np.full(length, 0xAB, np.uint8)
        pool[buffer.ctypes.data] = buffer
        return OK, buffer.ctypes.data

    def cudaMemcpyAsync(self, target, source, length, kind, stream):
        for to, of in ((self.device, self.pinned), (self.pinned, self.device)):
            if len(to.get(target, ())) == len(of.get(source, ())) == length:
                self.queue.append(partial(ctypes.memmove, target, source, length))
                return (OK,)
        return (Status.cudaErrorInvalidValue,)

    def cudaStreamSynchronize(self, stream):
        while self.queue:
            self.queue.pop(0)()
        return (OK,)

    def cudaStreamBeginCapture(self, stream, mode):
        return (Status(bool(self.queue)),)

    def cudaStreamEndCapture(self, stream):
        graph, self.queue = self.queue, []
        return OK, graph

    def cudaGraphLaunch(self, graph, stream):
        self.queue += graph
        return (OK,)


class Engine:
    """And its execution context."""

    def __init__(self, cuda, graph, name, shape):
        self._cuda, self._session, self._addresses = cuda, ort.InferenceSession(graph), {}
        self._inputs = {
            value.name: np.zeros(shape if value.name == name else value.shape, TYPES[value.type])
            for value in self._session.get_inputs()
        }
        self._outputs = [value.name for value in self._session.get_outputs()]
        examples = zip(self._outputs, self._session.run(None, self._inputs), strict=True)
        self._tensors = self._inputs | dict(examples)
        self.num_io_tensors, self.get_tensor_name = len(self._tensors), [*self._tensors].__getitem__

    def create_execution_context(self):
        return self

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def get_tensor_dtype(self, name):
        return self._tensors[name].dtype

    def set_tensor_address(self, name, address):
        if valid := name in self._tensors and address in self._cuda.device:
            self._addresses[name] = address
        return valid

    def execute_async_v3(self, stream):
        self._cuda.queue.append(self._run)
        return len(self._addresses) == len(self._tensors)

    def _run(self):
        bound = {
            name: self._cuda.device[self._addresses[name]].view(like.dtype).reshape(like.shape)
            for name, like in self._tensors.items()
        }
        found = self._session.run(None, {name: bound[name] for name in self._inputs})
        for name, values in zip(self._outputs, found, strict=True):
            bound[name][...] = values


def tensorrt(cuda):
    """Its `built` lists the graphs that were built, and those in `refused` cannot be."""
    trt = ModuleType("tensorrt")

    def parser(network, logger):
        def parse_from_file(path):
            network.graph = path
            return True

        return SimpleNamespace(parse_from_file=parse_from_file)

    def build(network, config):
        trt.built.append(name := Path(network.graph).name)
        ((tensor, *shapes),) = config.profiles[0].shapes
        sound = name not in trt.refused and len(set(shapes)) == 1
        return json.dumps([network.graph, tensor, shapes[0]]).encode() if sound else None

    def load(plan):
        return Engine(cuda, *json.loads(plan)) if plan.endswith(b"]]") else None

    def config():
        added = []
        return SimpleNamespace(
            profiles=added, add_optimization_profile=added.append, clear_flag=lambda flag: None
        )

    def profile():
        shapes = []
        return SimpleNamespace(shapes=shapes, set_shape=lambda *given: shapes.append(given))

    vars(trt).update(
        __version__="10.3.0",
        built=[],
        refused=set(),
        Logger=IntEnum("Severity", ["ERROR"]),
        NetworkDefinitionCreationFlag=IntEnum("Flag", ["STRONGLY_TYPED"]),
        BuilderFlag=IntEnum("Flag", ["TF32"]),
        OnnxParser=parser,
        Runtime=lambda logger: SimpleNamespace(deserialize_cuda_engine=load),
        Builder=lambda logger: SimpleNamespace(
            create_network=lambda flags: SimpleNamespace(),
            create_builder_config=config,
            create_optimization_profile=profile,
            build_serialized_network=build,
        ),
        nptype=lambda dtype: dtype,
    )
    return trt


@contextmanager
def fake_tensorrt():
    """Gives both modules."""
    trt = tensorrt(cuda := Cuda())
    bindings = SimpleNamespace(runtime=cuda)
    modules = {
        "tensorrt": trt,
        "cuda": SimpleNamespace(bindings=bindings),
        "cuda.bindings": bindings,
    }
    names = *modules, "spino_ros.runtime.backends.tensorrt"
    real = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    sys.modules.update(modules)
    try:
        with patch.object(hardware, "gpu_name", lambda: "a stand-in"):
            yield trt, cuda
    finally:
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(real)
