"""`spino doctor` on machines with the usual troubles, `spino benchmark`, and the cache."""

import json
import os
from types import SimpleNamespace

import pytest

from spino_ros.diagnostics import doctor, model_checks
from spino_ros.runtime import cache
from spino_ros.runtime.backends.engines import EngineKey
from spino_ros.runtime.model import Model

from kit import spino


def faults(findings):
    return [finding for finding in findings if finding.remedy]


def test_a_sound_machine_has_no_faults(toy):
    done = spino("doctor", toy)
    assert done.returncode == 0, done.stdout
    assert "would run on" in done.stdout and "FAULT" not in done.stdout


def test_a_numpy_clash_is_found_though_opencv_does_not_import(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('numpy.core.multiarray failed to import')")
    done = spino("doctor", PYTHONPATH=str(tmp_path))
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "FAULT cv2 was built for NumPy 1." in done.stdout and "install 'numpy<2'" in done.stdout


@pytest.mark.parametrize(
    ("packages", "gpu", "kept"),
    [
        (["onnxruntime", "onnxruntime-gpu"], True, "onnxruntime-gpu"),
        (["onnxruntime", "onnxruntime-gpu"], False, "onnxruntime"),
        (["opencv-python", "opencv-python-headless"], False, "opencv-python-headless"),
    ],
)
def test_twins_are_both_removed_and_one_comes_back(packages, gpu, kept):
    (fault,) = doctor.conflicting_packages([*packages, "numpy", "onnxruntime-extensions"], gpu)
    assert f"uninstall -y {' '.join(packages)} &&" in fault.remedy
    assert fault.remedy.endswith(f"install {kept}")


def test_an_unsourced_ros_is_found(tmp_path, monkeypatch):
    (tmp_path / "jazzy").mkdir()
    (tmp_path / "jazzy/setup.bash").touch()
    monkeypatch.setattr(doctor, "ROS", tmp_path)
    monkeypatch.setattr(doctor, "find_spec", lambda name: None)
    assert doctor.ros().remedy == f"source {tmp_path}/jazzy/setup.bash"


def test_only_another_machines_engine_is_stale(toy_copy):
    model = Model.open(toy_copy)

    def key(size, precision, version="10.3"):
        return EngineKey("Orin", version, model.graph(precision), precision, size)

    (toy_copy / "engines").mkdir()
    for version in ("10.3", "8.6"):
        (toy_copy / "engines" / key((64, 96), "fp16", version).file_name).touch()
    (fault,) = model_checks.stale_engines(model, SimpleNamespace(key=key))
    assert key((64, 96), "fp16", "8.6").file_name in fault.text
    assert fault.remedy.endswith("--format tensorrt --size 96x64")


def test_an_offline_machine_without_the_backbone_is_found(toy_copy, tmp_path, monkeypatch):
    (toy_copy / "probe.npz").unlink()
    card = json.loads((toy_copy / "card.json").read_text())
    card["architecture"]["backbone"] = "facebook/dinov2-giant"
    (toy_copy / "card.json").write_text(json.dumps(card))
    monkeypatch.setattr(model_checks, "ROUTES", routes := tmp_path / "routes")
    routes.write_text("Iface Destination Gateway\neth0 0001A8C0 00000000\n")
    assert "offline" in faults(model_checks.check_model(toy_copy, gpu=False))[0].text
    routes.write_text("Iface Destination Gateway\neth0 00000000 0101A8C0\n")
    assert not faults(model_checks.check_model(toy_copy, gpu=False))


def test_benchmark_gives_every_stage_as_json_and_as_a_table(toy, capsys):
    from spino_ros.cli.tables import print_timings

    options = "--frames", 5, "--size", "320x240", "--backend", "onnxruntime:cpu"
    timings = json.loads(spino("benchmark", toy, "--json", *options).stdout)
    (run,) = timings["runs"]
    assert (run["backend"], run["precision"]) == ("onnxruntime:cpu", "fp32")
    assert list(run["median_ms"]) == ["resize", "network", "segments", "maps", "frame"]
    assert all(run["p99_ms"][stage] >= median for stage, median in run["median_ms"].items())
    assert str(toy.parent) not in json.dumps(timings)  # users post it
    print_timings(timings)
    assert str(run["peak_memory_mb"]) in capsys.readouterr().out


def test_the_cache_keeps_what_was_used_last(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "BUDGET", 250)
    for age, name in enumerate("abcd"):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (1000 - age,) * 2)
    cache.mark_used(tmp_path / "d")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a", "d"]
