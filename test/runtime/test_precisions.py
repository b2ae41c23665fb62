"""Each CPU backend and precision answers as FP32 torch does."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from spino_ros import Segmenter, SpinoError
from spino_ros.runtime.backends import openvino
from spino_ros.system import hardware
from spino_ros.system.hardware import BF16_VARIABLE

from kit import ROOT, same_segments, scene


@pytest.fixture(scope="module")
def real_frames(footage):
    return [
        *footage,
        footage[0][:, 100:460],
        footage[-1][:, 100:300],
        cv2.resize(footage[1], (1280, 544)),
    ]


@pytest.fixture(scope="module")
def reference(unmerged, real_frames):
    return list(map(Segmenter(unmerged, "torch:cpu", "fp32"), real_frames))


@pytest.mark.parametrize(
    ("backend", "precision"),
    [("openvino", "bf16"), ("openvino", "fp32"), ("onnxruntime:cpu", "fp32")],
)
def test_each_backend_agrees_with_fp32_torch(
    unmerged, real_frames, reference, backend, precision, monkeypatch
):
    monkeypatch.setenv(BF16_VARIABLE, str(int(precision == "bf16")))
    segmenter = Segmenter(unmerged, backend, precision)
    found = list(map(segmenter, real_frames))
    pairs = [*zip(found, reference, strict=True)]
    assert np.mean([np.mean(a.semantic() == b.semantic()) for a, b in pairs]) >= 0.99
    # Rounding can swap two masks of one thing that have about the same score.
    least = 0.98 if precision == "bf16" else 0.99
    assert np.mean([same_segments(a, b) for a, b in pairs]) >= least
    assert min(a.embedding @ b.embedding for a, b in pairs) > 0.999


@pytest.mark.parametrize(("flags", "bf16"), [("avx512_vnni", "1"), ("avx2", "0")])
def test_int8_is_the_default_and_stays_close(
    unmerged, footage, reference, flags, bf16, monkeypatch
):
    monkeypatch.setenv(BF16_VARIABLE, bf16)
    monkeypatch.setattr(hardware, "cpu_info", lambda: f"flags : {flags}\n")
    segmenter, exact = Segmenter(unmerged, "openvino"), Segmenter(unmerged, "openvino", "fp32")
    found = list(map(segmenter, footage))
    assert (segmenter.precision, segmenter.session.fallbacks) == ("int8", [])
    assert 0.95 < np.mean(list(map(same_segments, found, reference))) < 1
    for unusual in (footage[0][90:150, 30:170], footage[1] // 8, ~footage[2]):
        assert segmenter(unusual).embedding @ exact(unusual).embedding > 0.99


@pytest.fixture(scope="module")
def merged_reference(street, footage):
    return list(map(Segmenter(street, "torch:cpu", "fp32"), footage))


@pytest.mark.parametrize(
    ("backend", "precision", "least"),
    [
        ("onnxruntime:cpu", "fp32", 0.99),
        ("openvino", "fp32", 0.99),
        ("openvino", "bf16", 0.94),
        ("openvino", "int8", 0.93),
    ],
)
def test_each_backend_merges_tokens_as_torch_does(
    street, footage, merged_reference, backend, precision, least, monkeypatch
):
    if precision == "bf16":
        monkeypatch.setenv(BF16_VARIABLE, "1")
    found = map(Segmenter(street, backend, precision), footage)
    pairs = [*zip(found, merged_reference, strict=True)]
    assert np.mean([same_segments(a, b) for a, b in pairs]) >= least
    assert min(a.embedding @ b.embedding for a, b in pairs) > 0.99


def test_without_vnni_the_integer_layers_become_convolutions(street):
    def count(kind):
        return sum(node.get_type_name() == kind for node in graph.get_ops())

    graph = openvino.Backend(street, "cpu")._read("int8")
    before = count("Convolution")
    openvino._linear_as_convolutions(graph)
    assert count("Convolution") - before >= 12 * 6


@pytest.mark.parametrize("bf16", ["0", "1"])
def test_a_model_without_calibration_runs_in_floats_and_says_how_to_get_int8(bf16, monkeypatch):
    monkeypatch.setenv(BF16_VARIABLE, bf16)
    segmenter = Segmenter.load(stored := ROOT / "test/stored/format-1/model", "openvino")
    segmenter(scene(50).frame.rgb)
    assert segmenter.precision == {"0": "fp32", "1": "bf16"}[bf16]
    with pytest.raises(SpinoError, match="--calibrate"):
        Segmenter.load(stored, "openvino", "int8")


def test_the_backbone_answers_as_plain_dinov2_does(street):
    import torch
    from transformers import AutoModel

    from spino_ros.nets.backbone import Backbone

    backbone, image = (
        Backbone(architecture := replace(street.card.architecture, merged_blocks=0)),
        torch.randn(1, 3, 96, 1280),
    )
    plain = AutoModel.from_pretrained(architecture.backbone)
    with torch.no_grad():
        states = plain(backbone.shrink(image), output_hidden_states=True).hidden_states
        blocks = [plain.layernorm(states[block])[0, 1:] for block in architecture.blocks]
        assert torch.allclose(backbone(image)[0].flatten(1).T, torch.cat(blocks, 1), atol=1e-3)


def test_openvino_keeps_bf16_weights_at_half_the_size(street):
    """This rests on a mark that OpenVINO does not document."""
    backend = openvino.Backend(street, "cpu")
    half, whole = (len(backend._build((64, 96), precision)) for precision in ("bf16", "fp32"))
    assert half < 0.6 * whole
