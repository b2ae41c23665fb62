"""A CUDA device for torch on any machine: tensors stay on the CPU, and their storage is tagged.

It refuses what CUDA would: mixing devices, NumPy on a device's tensor, and a transfer while a
graph is captured. It cannot show that a kernel is right.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import torch
import transformers.masking_utils  # noqa: F401  whose annotations need the real torch.cuda.Stream
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from spino_ros.nets.device import best_device
from spino_ros.system import hardware
from spino_ros.training.optimization.loop import get_fabric

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "is_set_to"}
WAITS = {"item", "tolist", "__bool__", "__int__", "__float__", "nonzero"}


def on_cuda(tensor):
    return getattr(tensor.untyped_storage(), "on_cuda", False)


def tagged(value):
    for tensor in tensors_in(value):
        tensor.untyped_storage().on_cuda = True
    return value


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def names_cuda(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class FakeCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.operations, self.captured = 0, None

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        if name == "__get__":
            return self._property(function, args[0])
        if name in ("to", "cuda", "cpu"):
            return self._moved(function, args, kwargs)
        inputs = tensors_in(args, kwargs)
        there = any(map(on_cuda, inputs))
        if there:
            self._check(name, args, inputs)
        if device := kwargs.get("device"):
            there, kwargs = names_cuda(device), kwargs | {"device": CPU}
        if there and name in ("tensor", "as_tensor", "new_tensor"):
            self._transfer(name)
        result = function(*args, **kwargs)
        if not there or name == "copy_":
            return result
        self.operations += 1
        if self.captured is not None:
            self.captured.append((partial(function, *args, **kwargs), result))
        return tagged(result)

    def _check(self, name, args, inputs):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda:0 tensor to numpy")
        if name in WAITS:
            self._transfer(name)
        indexed = name in ("__getitem__", "__setitem__") and on_cuda(args[0])
        if any(t.ndim and not on_cuda(t) for t in inputs) and not (indexed or name in MAY_MIX):
            raise RuntimeError(f"{name} found at least two devices, cuda:0 and cpu")

    def _property(self, getter, tensor):
        name, value = getattr(getter.__self__, "__name__", ""), getter(tensor)
        if not on_cuda(tensor):
            return value
        return {"device": CUDA, "is_cuda": True, "is_cpu": False}.get(name, tagged(value))

    def _moved(self, function, args, kwargs):
        tensor, *rest = args
        there = {"cuda": True, "cpu": False}.get(function.__name__, on_cuda(tensor))
        for value in (*rest, *kwargs.values()):
            if isinstance(value, str | torch.device | Tensor):
                there = on_cuda(value) if isinstance(value, Tensor) else names_cuda(value)
        rest, kwargs = tree_map(lambda value: CPU if names_cuda(value) else value, (rest, kwargs))
        convert = partial(tensor.to, *rest, **kwargs) if function.__name__ == "to" else tensor.cpu
        result = convert()
        if there != on_cuda(tensor):
            self._transfer("to")
            result = result.clone()
        elif self.captured is not None:
            self.captured.append((convert, result))
        return tagged(result) if there else result

    def _transfer(self, name):
        if self.captured is not None:
            raise RuntimeError(f"{name} is not permitted when a stream is capturing")

    @contextmanager
    def capture(self, graph, **options):
        self.captured = graph.steps
        yield
        self.captured = None


class Graph:
    def __init__(self):
        self.steps = []

    @torch.no_grad()
    def replay(self):
        with torch._C.DisableTorchFunction():
            for step, results in self.steps:
                for old, new in zip(tensors_in(results), tensors_in(step()), strict=True):
                    if old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@contextmanager
def fake_cuda():
    """Gives the mode, whose `operations` have run on the device."""
    mode, begin_autocast = FakeCuda(), torch.autocast.__init__
    stream = SimpleNamespace(wait_stream=lambda other: None)
    answers = {
        **{"is_available": True, "device_count": 1, "current_device": 0, "set_device": None},
        **{"get_device_capability": (7, 5), "is_current_stream_capturing": False},
        **{"Stream": stream, "current_stream": stream, "stream": nullcontext()},
    }

    def autocast(self, device_type, *args, **kwargs):
        begin_autocast(self, "cpu", *args, **kwargs)

    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, lambda *_, a=answer, **__: a))
        stack.enter_context(patch.multiple(torch.cuda, CUDAGraph=Graph, graph=mode.capture))
        stack.enter_context(patch.object(torch.autocast, "__init__", autocast))
        stack.enter_context(patch.object(hardware, "gpu_name", lambda: "a stand-in"))
        stack.enter_context(fresh_choice())
        yield stack.enter_context(mode)


@contextmanager
def fresh_choice():
    """A process chooses its device and precision once."""
    try:
        best_device.cache_clear(), get_fabric.cache_clear()
        yield
    finally:
        best_device.cache_clear(), get_fabric.cache_clear()
