"""Starting, parameters, swapping, failing and ending."""

import contextlib
import json
import os
import re
import shutil
import signal
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters

from spino_ros.ros.node.health import ERROR, OK, WARN
from spino_ros.ros.node.loader import RELEASE_DELAY
from spino_ros.ros.node.settings import Settings
from spino_ros.system.hardware import gpu_name

from kit import GRASS, scene
from ros_kit import frame, pixels

pytestmark = pytest.mark.dds

RGB = scene(0).frame.rgb


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly_amid_frames(rig, toy, number):
    camera = rig.start(model=toy, image="cam/image_raw").camera()
    rig.ask(camera, frame(RGB), rig.listen("overlay"))
    camera.publish(frame(scene(0, (2160, 3840), []).frame.rgb))
    opened = " ".join(map(os.path.realpath, Path(f"/proc/{rig.process.pid}/fd").iterdir()))
    segments = re.findall(r"(/dev/shm/fast[a-z]+_[0-9a-f]{16})_el", opened)  # the owner's lock
    assert rig.stop(number) == 0
    assert segments and not any(map(os.path.exists, segments))


def test_an_export_shows_on_diagnostics_and_ends_with_the_node(rig, toy_copy):
    (toy_copy / "probe.npz").unlink()
    assert "progress" in rig.start(model=toy_copy).status("model", WARN, "Exporting")
    tasks = Path(f"/proc/{rig.process.pid}/task").glob("*/children")
    (child,) = " ".join(file.read_text() for file in tasks).split()
    assert rig.stop() == 0
    deadline = time.monotonic() + 5
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while Path(f"/proc/{child}/cmdline").read_bytes():  # which a zombie lacks
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"model": "nowhere"}, "The model nowhere does not exist"),
        ({"backend": "tensorrt"}, "tensorrt"),
        ({"backend": "openvino", "precision": "fp16"}, "no precision 'fp16'"),
        ({"max_rate": -1.0}, "max_rate"),
        ({"point_stride": "many"}, "point_stride cannot be 'many'"),
        ({"image": "a,b", "depth": "d"}, "depth has 1 entries for 2 cameras"),
        ({"image": "my camera"}, "not a topic name"),
    ],
)
def test_a_wrong_start_ends_with_the_cause(rig, toy, parameters, cause):
    if parameters.get("backend") and gpu_name():
        pytest.skip("shows what happens without a GPU")
    assert rig.start(**{"model": toy} | parameters).process.wait(60) == 1
    assert cause in rig.log.splitlines()[-1]


def test_parameters_are_described_and_wrong_ones_refused(rig, toy):
    rig.start(model=toy, image="cam/image_raw")
    names = list(Settings.model_fields)
    described = rig.call("describe_parameters", DescribeParameters, names=names).descriptors
    assert all(descriptor.description for descriptor in described)
    assert described[names.index("point_stride")].integer_range[0].to_value == 64
    for name, value, reason in [
        ("jpeg_quality", 101, "jpeg_quality"),
        ("max_rate", -2, "max_rate"),
        ("max_rate", "fast", "valid number"),
        ("image", "other", "read-only"),
        ("mask_classes", "ball,cow", "no class 'cow'"),
        ("mask_classes", None, "cannot be unset"),
        ("backend", "coral", "no backend 'coral'"),
        ("model", "nowhere", "does not exist"),
    ]:
        answer = rig.set(name, value)
        assert not answer.successful and reason in answer.reason
    assert rig.set("max_rate", 10).successful
    assert rig.set("mask_classes", "grass").successful
    mask, semantic = rig.ask(rig.camera(), frame(RGB), rig.listen("mask"), rig.listen("semantic"))
    assert ((pixels(mask) > 0) == (pixels(semantic) == GRASS)).all()


def test_a_swap_keeps_frames_flowing_and_a_bad_model_changes_nothing(rig, toy, toy_copy, tmp_path):
    card = json.loads((toy_copy / "card.json").read_text())
    card["labels"]["classes"][0]["color"] = [1, 2, 3]
    (toy_copy / "card.json").write_text(json.dumps(card))
    bad = shutil.copytree(toy, tmp_path / "bad")
    for graph in bad.glob("*.onnx"):  # half copied, while torch could run the weights
        os.truncate(graph, graph.stat().st_size // 2)
    camera, inbox = rig.start(model=toy, image="cam/image_raw").camera(), rig.listen("color")
    rig.ask(camera, frame(RGB), inbox)
    stamps = count(2)

    def sky():
        """Each frame is sent once, so a gap in the service would show."""
        camera.publish(message := frame(RGB, next(stamps)))
        rig.until(lambda: inbox[-1].header == message.header)
        return pixels(inbox[-1])[2, 2].tolist()

    assert rig.set("model", str(toy_copy)).successful
    rig.until(lambda: sky() == [1, 2, 3])
    rig.set("model", str(bad))
    assert rig.status("model", WARN, "keeps running", meanwhile=sky)["model"] == str(toy_copy)
    assert rig.get("model").string_value == str(toy_copy)
    assert sky() == [1, 2, 3]


def test_a_failing_backend_is_reported_and_reloaded(rig, toy, tmp_path):
    flag = tmp_path / "failing"
    program = f"""
import os, runpy, spino_ros
works = spino_ros.Segmenter.segment
def call(self, *arguments):
    self.lost = getattr(self, "lost", False) or os.path.exists({str(flag)!r})
    if self.lost:
        raise RuntimeError("the device is lost")
    return works(self, *arguments)
spino_ros.Segmenter.segment = call
runpy.run_module("spino_ros.ros", run_name="__main__")
"""
    camera = rig.start(
        program=(sys.executable, "-c", program), model=toy, image="cam/image_raw"
    ).camera()
    rig.ask(camera, frame(RGB), inbox := rig.listen("semantic"))
    flag.touch()
    rig.status(
        "model", ERROR, "the device is lost", meanwhile=lambda: camera.publish(frame(RGB, 2))
    )
    assert {answer.header.stamp.sec for answer in inbox} == {1}
    flag.unlink()
    rig.ask(camera, frame(RGB, 3), inbox)
    values = rig.status("model", OK)
    assert (
        int(values["failures"]) >= 1 and values["backend"] and values["device"] in ("cpu", "cuda")
    )


def test_a_shape_that_does_not_compile_stops_no_other_frame(rig, toy):
    program = """
import runpy, spino_ros
works = spino_ros.Segmenter.prepare
spino_ros.Segmenter.prepare = lambda self, size: works(self, size) if size[1] > size[0] else 1 / 0
runpy.run_module("spino_ros.ros", run_name="__main__")
"""
    camera = rig.start(
        program=(sys.executable, "-c", program), model=toy, image="cam/image_raw"
    ).camera()
    portrait = frame(RGB[:, :50])
    rig.status("model", ERROR, "ZeroDivisionError", meanwhile=lambda: camera.publish(portrait))
    assert rig.ask(camera, frame(RGB, 2), rig.listen("semantic")).width == 160


def test_a_manager_can_drive_the_lifecycle_and_memory_stays_flat(rig, street):
    camera = rig.start(model="nowhere", image="cam/image_raw", autostart=False).camera()
    inbox = rig.listen("semantic")

    def go(name):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
        rig.call("change_state", ChangeState, transition=transition)
        return rig.call("get_state", GetState).current_state.label

    assert go("ACTIVATE") == go("CONFIGURE") == "unconfigured"
    rig.status("model", ERROR, "does not exist")
    rig.set("model", str(street.folder))
    status, usage = Path(f"/proc/{rig.process.pid}/status"), []
    for seconds in (10, 20, 30, 40):
        assert (go("CONFIGURE"), go("ACTIVATE")) == ("inactive", "active")
        rig.ask(camera, frame(RGB, seconds), inbox)
        assert go("DEACTIVATE") == "inactive"
        rig.wait(RELEASE_DELAY, meanwhile=lambda: camera.publish(frame(RGB, 5)))  # a thread's life
        assert go("CLEANUP") == "unconfigured"
        usage.append(re.findall(r"(?:VmRSS|Threads):\s*(\d+)", status.read_text()))
    assert {answer.header.stamp.sec for answer in inbox} == {10, 20, 30, 40}
    kilobytes, threads = np.subtract(*np.int64([usage[-1], usage[1]]))
    assert kilobytes < 40_000 and threads <= 0
