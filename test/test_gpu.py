"""All that needs an NVIDIA GPU: `make test-gpu`."""

from functools import cache

import numpy as np
import pytest

from spino_ros import Segmenter
from spino_ros.core.labels import LabelSpace
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.export.tensorrt_export import export_engine
from spino_ros.labelling.selection.select import select
from spino_ros.runtime.cache import cache_folder
from spino_ros.system.hardware import gpu_name
from spino_ros.teaching.teach import teach

from kit import CONE, same_segments, showing, write_dataset

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not gpu_name(), reason="there is no NVIDIA GPU")]
LEAST, LEAST_MERGED = 0.99, 0.95  # rounding can tip which tokens are merged


def require(backend):
    """Skips by name. A runtime that is there and cannot start CUDA is a failure."""
    runtime = pytest.importorskip(backend.partition(":")[0])
    if (
        backend.startswith("onnx")
        and "CUDAExecutionProvider" not in runtime.get_available_providers()
    ):
        pytest.skip("onnxruntime-gpu is not installed")


@pytest.fixture(scope="module")
def agreement(footage):
    """The share of pixels on which a segmenter agrees with its model in FP32 torch."""

    @cache
    def reference(folder):
        return list(map(Segmenter.load(folder, "torch:cpu", "fp32"), footage))

    return lambda segmenter, model: np.mean(
        list(map(same_segments, map(segmenter, footage), reference(model.folder)))
    )


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
@pytest.mark.parametrize("backend", ["tensorrt", "onnxruntime:cuda", "torch:cuda"])
def test_each_backend_agrees_with_fp32_torch(street, unmerged, agreement, backend, precision):
    require(backend)
    for model, least in (unmerged, LEAST), (street, LEAST_MERGED if precision == "fp16" else LEAST):
        segmenter = Segmenter(model, backend, precision)
        assert agreement(segmenter, model) >= least
        assert segmenter.device == "cuda"


@pytest.mark.parametrize("through_torch", [False, True])
def test_both_routes_give_an_engine_that_runs(
    street, footage, agreement, tmp_path, caplog, through_torch
):
    pytest.importorskip("torch_tensorrt" if through_torch else "tensorrt")
    engine = export_engine(street.folder, footage[0].shape[:2], tmp_path / "copy", through_torch)
    assert "fp16" in engine.name
    caplog.clear()
    with caplog.at_level("INFO", "spino_ros"):
        segmenter = Segmenter.load(tmp_path / "copy")
        assert agreement(segmenter, street) >= LEAST_MERGED
    assert segmenter.backend == "tensorrt"
    assert "Building" not in caplog.text and "cannot be loaded" not in caplog.text


def test_a_truncated_engine_is_built_again(street, agreement):
    pytest.importorskip("tensorrt")
    agreement(Segmenter(street, "tensorrt"), street)
    for engine in (cache_folder() / "engines").iterdir():
        engine.write_bytes(engine.read_bytes()[:100_000])
    assert agreement(Segmenter(street, "tensorrt"), street) >= LEAST_MERGED


def test_learning_on_the_gpu(toy, world):
    assert evaluate(world / "toy.work" / "generator", world / "val", "torch:cuda")["PQ"] > 85
    assert evaluate(toy, world / "val", "torch:cuda")["PQ"] > 80


def test_teaching_and_selecting_on_the_gpu(street, world, tmp_path):
    cones = write_dataset(tmp_path / "cones", [showing(CONE, 0)], LabelSpace((CONE,)))
    segmenter = Segmenter(teach(street.folder, cones, tmp_path / "taught"), "torch:cuda")
    assert segmenter(showing(CONE, 3).frame.rgb).semantic()[40, 40] == len(street.card.labels)
    assert len(set(select([world / "recording"], tmp_path / "round", 3))) == 3
