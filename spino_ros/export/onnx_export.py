"""`spino export`: what a robot needs to run a student without torch."""

import copy
import io
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
import onnx
import onnx_ir
import torch
from onnx_ir.passes import common as passes

from spino_ros.core.errors import SpinoError
from spino_ros.export.calibration import calibrate, stored_ranges
from spino_ros.export.quantization import quantize
from spino_ros.nets.student import Student
from spino_ros.nets.weights import load_network
from spino_ros.runtime.backends import INPUT, SUMMARIES, graph_outputs
from spino_ros.runtime.backends.torch import eager
from spino_ros.runtime.first_use import cached_copy
from spino_ros.runtime.model import GRAPHS, Model
from spino_ros.runtime.probe import write_probe
from spino_ros.system.files import atomic

log = logging.getLogger(__name__)

OPSET = 18  # the newest that TensorRT 10.3 reads rightly


def export(
    name: str | Path,
    output: Path | None = None,
    frames: Sequence[np.ndarray] = (),
    half: bool = True,
) -> Model:
    """Adds the ONNX graphs and their probe to the model's folder, or to a copy in `output`.

    `frames` from the user's camera calibrate INT8. Only a GPU needs the `half` graph. A bundled
    model is never written to: its copy goes into the user's cache.
    """
    model = Model.open(name)
    if model.card.kind != "student":
        raise SpinoError(f"{name} is a generator, which has no graph: `spino train` a student.")
    if model.bundled and frames and not output:
        raise SpinoError(f"{name} is bundled, and has its calibration: add -o DIR for a copy.")
    student = cast(Student, load_network(model.card, model.weights))
    model = model.copy_to(output or (cached_copy(model) if model.bundled else model.folder))
    model.write_card()  # in the current format, as the probe will be
    log.info("Exporting the graphs into %s", model.folder)
    student.freeze(torch.device("cpu"), torch.float32)
    if frames:
        calibrate(model, student, frames)
    write_graphs(student, model, half)
    write_probe(model, eager(student))
    return model


def write_graphs(student: Student, model: Model, half: bool) -> None:
    ranges = stored_ranges(model, student)
    if half:
        (halved := copy.deepcopy(student)).freeze(torch.device("cpu"), torch.float16)
        _save(_trace(halved), model.folder / GRAPHS["fp16"])
    _save((graph := _trace(student)).clone(), model.folder / GRAPHS["fp32"])
    if ranges:
        quantize(graph.graph, ranges)
        passes.RemoveUnusedNodesPass()(graph)
        _save(graph, model.folder / GRAPHS["int8"])


def _save(graph: onnx_ir.Model, path: Path) -> None:
    with atomic(path) as draft:
        onnx_ir.save(graph, draft)


def _trace(student: Student) -> onnx_ir.Model:
    """`student` is frozen, on the CPU, in the precision that the graph is to have."""
    cell, traced = student.card.architecture.cell, io.BytesIO()
    example = torch.zeros(1, 3 * cell, 5 * cell, 3, dtype=torch.uint8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's, about lengths that no frame changes
        torch.onnx.export(
            student,
            (example, student.no_summaries()),
            traced,  # type: ignore[arg-type]
            input_names=[INPUT, SUMMARIES],
            output_names=[*graph_outputs(student.card)],
            opset_version=OPSET,
            dynamic_axes={INPUT: {1: "height", 2: "width"}},
            dynamo=False,  # which takes twenty times as long
            keep_initializers_as_inputs=True,  # or two biases that are equal would share a name
        )
    model = onnx_ir.from_proto(onnx.load_from_string(traced.getvalue()))
    passes.RemoveInitializersFromInputsPass()(model)
    passes.CommonSubexpressionEliminationPass()(model)
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    _measure_after_cast(model.graph)
    return model


def _measure_after_cast(graph: onnx_ir.Graph) -> None:
    """TensorRT lets nothing but a cast read uint8, so the input's shape is taken from the cast."""
    readers = graph.inputs[0].consumers()
    (cast,) = (node for node in readers if node.op_type == "Cast")
    for node in readers:
        if node is not cast:
            node.replace_input_with(0, cast.outputs[0])
    graph.sort()
