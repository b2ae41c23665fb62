"""All that needs an NVIDIA GPU: `make test-gpu`."""

import numpy as np
import pytest

from spino_ros import Segmenter
from spino_ros.core.process import gpu_name
from spino_ros.jobs.evaluate import evaluate
from spino_ros.learn.export_engine import export_engine
from spino_ros.runtime.cache import cache_folder

from kit import same_segments

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not gpu_name(), reason="there is no NVIDIA GPU")]


@pytest.fixture(scope="module")
def agreement(street, footage):
    reference = list(map(Segmenter(street, "torch:cpu", "fp32"), footage))
    return lambda segmenter: np.mean(list(map(same_segments, map(segmenter, footage), reference)))


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
@pytest.mark.parametrize("backend", ["tensorrt", "onnxruntime:cuda", "torch:cuda"])
def test_each_backend_agrees_with_fp32_torch(street, agreement, backend, precision):
    pytest.importorskip(backend.partition(":")[0])
    segmenter = Segmenter(street, backend, precision)
    assert agreement(segmenter) >= 0.99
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
        assert agreement(segmenter) >= 0.99
    assert segmenter.backend == "tensorrt"
    assert "Building" not in caplog.text and "cannot be loaded" not in caplog.text


def test_a_truncated_engine_is_built_again(street, agreement):
    pytest.importorskip("tensorrt")
    agreement(Segmenter(street, "tensorrt"))
    for engine in (cache_folder() / "engines").iterdir():
        engine.write_bytes(engine.read_bytes()[:100_000])
    assert agreement(Segmenter(street, "tensorrt")) >= 0.99


def test_learning_on_the_gpu(toy, world):
    assert evaluate(world / "toy.work" / "generator", world / "val", "torch:cuda")["PQ"] > 85
    assert evaluate(toy, world / "val", "torch:cuda")["PQ"] > 80
