"""Every backend that runs without a GPU, and the `Segmenter` in front of them."""

import json
import logging
import shutil
import subprocess
import sys
import weakref

import cv2
import numpy as np
import pytest

from spino_ros import Segmenter, SpinoError
from spino_ros.core.labels import VOID
from spino_ros.runtime.backends import onnxruntime, openvino
from spino_ros.system.hardware import gpu_name

from kit import ROOT, same_segments, save, scene

RGB = scene(50).frame.rgb
without_gpu = pytest.mark.skipif(bool(gpu_name()), reason="shows what happens without a GPU")


@pytest.mark.parametrize("size", [(1, 1), (3, 5), (2000, 3), (479, 641), (2160, 3840)])
def test_any_size_gives_maps_of_that_size(toy, size):
    found = Segmenter.load(toy)(np.zeros((*size, 3), np.uint8)[::-1])
    assert found.semantic().shape == found.packed().shape == found.confidence().shape == size


def test_a_result_is_not_overwritten_by_the_next(toy):
    segmenter = Segmenter.load(toy)
    first = segmenter(RGB)
    before = first.packed(), first.confidence().copy(), first.embedding.copy()
    segmenter(scene(51).frame.rgb)
    assert all(map(np.array_equal, before, (first.packed(), first.confidence(), first.embedding)))


@pytest.mark.parametrize("pixels", [RGB[..., 0], RGB / 255, RGB[:0]])
def test_other_arrays_are_refused(toy, pixels):
    with pytest.raises(SpinoError, match=r"give \(height, width, 3\) uint8"):
        Segmenter.load(toy)(pixels)


@without_gpu
@pytest.mark.parametrize("backend", ["tensorrt", "onnxruntime:cuda", "torch:cuda", "coral"])
def test_a_named_backend_never_falls_back(toy, backend):
    with pytest.raises(SpinoError, match=backend.partition(":")[0]):
        Segmenter.load(toy, backend)


def wrong_in(monkeypatch, module, precisions):
    """Makes a backend run without complaint and answer upside down, as a bad engine might."""
    compile_rightly = module.Backend.compile

    def compile_wrongly(self, size, precision):
        run = compile_rightly(self, size, "fp32")
        return (lambda pixels: run(pixels[:, ::-1].copy())) if precision in precisions else run

    monkeypatch.setattr(module.Backend, "compile", compile_wrongly)


def test_a_wrong_half_precision_gives_way_to_fp32(toy, monkeypatch):
    wrong_in(monkeypatch, onnxruntime, ["fp16"])
    segmenter = Segmenter.load(toy, "onnxruntime:cpu")
    segmenter.session._backend.precisions = "fp16", "fp32"
    assert same_segments(segmenter(RGB), scene(50).panoptic) > 0.95
    assert segmenter.precision == "fp32"


@without_gpu
def test_auto_passes_over_a_wrong_backend_and_says_so(toy, monkeypatch, caplog):
    wrong_in(monkeypatch, openvino, ["bf16", "fp32"])
    with pytest.raises(SpinoError, match="computes wrong results"):
        Segmenter.load(toy, "openvino")(RGB)
    segmenter = Segmenter.load(toy)
    with caplog.at_level(logging.WARNING, "spino_ros"):
        assert same_segments(segmenter(RGB), scene(50).panoptic) > 0.95
    assert segmenter.backend == "onnxruntime"
    assert "Passing over openvino" in caplog.text


def cut(path):
    path.write_bytes(path.read_bytes()[:500])


def edit_card(folder, **changes):
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps(card | changes))


def cool(folder):
    shape = json.loads((folder / "card.json").read_text())["architecture"]
    edit_card(folder, architecture=shape | {"temperature": 3})


@pytest.mark.parametrize(
    ("damage", "backend", "cause"),
    [
        (shutil.rmtree, "auto", "does not exist.*street"),
        (lambda f: cut(f / "card.json"), "auto", "card.json cannot be read"),
        (lambda f: edit_card(f, format=7), "auto", "upgrade spino_ros"),
        (lambda f: edit_card(f, token=9), "auto", "wrong at token"),
        (lambda f: edit_card(f, tokens=99), "auto", "changed since its export"),
        (cool, "auto", "changed since its export"),
        (lambda f: cut(f / "probe.npz"), "auto", "probe.npz is damaged"),
        (lambda f: cut(f / "model.onnx"), "openvino", "export the model again"),
        (lambda f: cut(f / "model.onnx"), "onnxruntime:cpu", "export the model again"),
        (lambda f: cut(f / "model.onnx"), "auto", "model.onnx is damaged"),
        (lambda f: [graph.unlink() for graph in f.glob("*.onnx")], "auto", "model.onnx is missing"),
        (lambda f: cut(f / "seen.npz"), "auto", "seen.npz is damaged"),
        (lambda f: cut(f / "weights.safetensors"), "torch", "weights.safetensors is missing, dam"),
    ],
)
def test_a_damaged_model_gets_one_line(toy_copy, damage, backend, cause):
    damage(toy_copy)
    with pytest.raises(SpinoError, match=cause) as refusal:
        Segmenter.load(toy_copy, backend)(RGB)
    assert "\n" not in str(refusal.value)


def test_a_cut_engine_and_a_cache_that_cannot_be_written_do_no_harm(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    wanted = Segmenter.load(toy, "openvino")(RGB)
    (engine,) = tmp_path.rglob("*.engine")
    cut(engine)
    assert same_segments(Segmenter.load(toy, "openvino")(RGB), wanted) == 1
    monkeypatch.setenv("XDG_CACHE_HOME", str(engine))
    assert same_segments(Segmenter.load(toy, "openvino")(RGB), wanted) == 1


def test_known_shapes_go_on_when_the_folder_is_moved(toy_copy, tmp_path):
    segmenter = Segmenter.load(toy_copy)
    before, backend = segmenter(RGB), segmenter.backend
    toy_copy.rename(tmp_path / "moved")
    with pytest.raises(SpinoError, match=r"new shape.*model.onnx is missing"):
        segmenter(RGB[:, :50])
    assert same_segments(segmenter(RGB), before) == 1 and segmenter.backend == backend


def test_few_shapes_are_kept_in_memory(toy, monkeypatch):
    alive, compile_shape = weakref.WeakSet(), onnxruntime.Backend.compile

    def counted(self, size, precision):
        alive.add(runner := compile_shape(self, size, precision))
        return runner

    monkeypatch.setattr(onnxruntime.Backend, "compile", counted)
    segmenter = Segmenter.load(toy, "onnxruntime:cpu")
    for width in (20, 40, 60, 90, 160, 240, 400, 900):
        segmenter.prepare((120, width))
    assert len(alive) == 3


@pytest.mark.parametrize(
    "blind",
    [
        lambda shape, rng: np.zeros(shape),
        lambda shape, rng: np.full(shape, 255),
        lambda shape, rng: rng.uniform(0, 256, shape),
        lambda shape, rng: rng.normal(10, 3, shape) + np.linspace(0, 25, shape[1])[:, None],
        lambda shape, rng: cv2.putText(np.zeros(shape, "u1"), "12:00", (9, 20), 0, 0.6, (255,) * 3),
    ],
    ids=["black", "white", "noise", "lens cap", "timestamp"],
)
def test_a_blind_frame_is_void_and_a_dark_one_is_not(street, footage, blind, caplog):
    rgb = blind(footage[0].shape, np.random.default_rng(0)).clip(0, 255).astype(np.uint8)
    segmenter = Segmenter(street)
    assert all(segmenter(frame // 8).segments for frame in footage) and "blind" not in caplog.text
    for _ in range(2):
        assert (segmenter(rgb).semantic() == VOID).all() and not segmenter(rgb).confidence().any()
    assert caplog.text.count("The camera is blind") == 1


def test_a_models_mask_that_does_not_fit_is_said_once(toy_copy, caplog):
    save(toy_copy / "ego.png", np.full((120, 160, 3), 255, np.uint8))
    segmenter = Segmenter.load(toy_copy)
    assert not segmenter(RGB).segments
    assert segmenter(RGB[:60]).segments and segmenter(RGB[:60]).segments
    assert caplog.text.count("160x60 have another shape, so it is left out") == 1


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime:cpu"])
def test_a_graph_runs_without_weights_torch_or_telemetry(toy_copy, tmp_path, backend):
    (toy_copy / "weights.safetensors").unlink()
    (home := tmp_path / "home").mkdir()
    program = (
        "import os, sys; "
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and os._exit(3)); "
        "import numpy, spino_ros; "
        "spino_ros.Segmenter.load(*sys.argv[1:])(numpy.zeros((9, 9, 3), 'uint8')); "
        "assert not sys.modules.get('torch') and not sys.modules.get('openvino_telemetry')"
    )
    # Either library's telemetry first stores an id in the home folder. Both keep quiet under CI=.
    subprocess.run(
        [sys.executable, "-c", program, toy_copy, backend],
        env={"HOME": home, "XDG_CACHE_HOME": tmp_path / "cache"},
        check=True,
    )
    assert not list(home.iterdir())


def test_a_signal_is_handled_after_several_models_have_gone():
    program = """if True:
        import gc, signal, sys
        from spino_ros import Segmenter
        signal.signal(signal.SIGINT, lambda *_: print("handled"))
        models = [Segmenter.load(sys.argv[1], "openvino") for _ in range(2)]
        while models:
            del models[0]
            gc.collect()
        signal.raise_signal(signal.SIGINT)"""
    command = sys.executable, "-c", program, ROOT / "test/stored/format-1/model"
    assert subprocess.check_output(command, text=True) == "handled\n"
