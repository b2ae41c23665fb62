"""`spino export --format tensorrt`: an engine for this GPU and one camera."""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from spino_ros.core.errors import SpinoError, first_line
from spino_ros.core.resize import Size
from spino_ros.runtime.backends import Runner, candidates, open_backend
from spino_ros.runtime.model import ENGINES, Model
from spino_ros.runtime.probe import Probe
from spino_ros.runtime.session import first_sound_precision
from spino_ros.system.files import write_file

if TYPE_CHECKING:
    from spino_ros.runtime.backends import tensorrt

log = logging.getLogger(__name__)


def export_engine(
    name: str | Path,
    frame: Size,
    output: Path | None = None,
    through_torch: bool = False,
    tokens: int | None = None,
) -> Path:
    """Stores the fastest engine that answers the probe rightly, beside the model's graph."""
    model = Model.open(name)
    candidates("tensorrt", model)  # refuses a generator
    backend = cast("tensorrt.Backend", open_backend("tensorrt", model))
    if output:
        backend.model = backend.model.copy_to(output)
    model, size = backend.model, model.card.input_size(frame, model.card.budget(tokens))
    build = partial(build_from_torch, model) if through_torch else backend.build
    plans = {}

    def compile_in(precision: str) -> Runner:
        log.info("Building an engine in %s.", precision)
        plans[precision] = build(size, precision)
        if not (runner := backend.load(plans[precision])):
            raise SpinoError("The engine that was just built cannot be loaded: free some memory.")
        return runner

    (probe := Probe(model)).check_graphs()
    check = partial(probe.fault, size=size)
    precision, _ = first_sound_precision(backend.precisions, compile_in, check, log.warning)
    path = model.folder / ENGINES / backend.key(size, precision).file_name
    write_file(path, plans[precision])
    return path


def build_from_torch(model: Model, size: Size, precision: str) -> bytes:
    """The route through Torch-TensorRT, which needs no ONNX parser."""
    try:
        import torch
        import torch_tensorrt
    except ImportError as error:
        raise SpinoError(
            f"torch_tensorrt cannot be imported ({first_line(error)}): install the release that "
            "matches your torch, or use --route onnx."
        ) from error
    from spino_ros.nets.device import DTYPES
    from spino_ros.nets.student import Student
    from spino_ros.nets.weights import load_network

    student = cast(Student, load_network(model.card, model.weights))
    student.freeze(torch.device("cuda"), DTYPES[precision])
    student.byte = torch.int32
    inputs = torch.zeros(1, *size, 3, dtype=torch.uint8).cuda(), student.no_summaries().cuda()
    convert = torch_tensorrt.dynamo.convert_exported_program_to_serialized_trt_engine
    try:
        program = torch.export.export(student, inputs)
        return bytes(
            convert(program, arg_inputs=inputs, use_explicit_typing=True, disable_tf32=True)
        )
    except Exception as error:  # it raises many types, some with the whole graph in them
        raise SpinoError(
            f"Torch-TensorRT failed ({first_line(error)}): use --route onnx."
        ) from error
