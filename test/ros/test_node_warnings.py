"""Nothing falls back silently: each loss has its cause in the log, once, and on /diagnostics."""

import sys

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import CameraInfo, PointCloud2

from spino_ros.core.labels import VOID
from spino_ros.ros.messages import image_message
from spino_ros.ros.node.health import OK, WARN

from kit import ROOT, save, scene
from ros_kit import NODE, frame, header, node_after, pixels

pytestmark = pytest.mark.dds

RGB = scene(0).frame.rgb


def warns(rig, name, text, meanwhile=None):
    rig.status(name, WARN, text, meanwhile)
    assert len([line for line in rig.log.splitlines() if "[WARN]" in line and text in line]) == 1


def test_a_slower_backend(rig, toy):
    rig.start(program=node_after("import sys; sys.modules['openvino'] = None"), model=toy)
    warns(rig, "model", "openvino cannot be imported")


def test_a_blind_camera_an_empty_mask_and_a_static_mask_that_does_not_fit(rig, toy_copy):
    save(toy_copy / "ego.png", RGB[:30] * 0 + np.uint8(255))
    all_stuff = "import spino_ros.core.labels as l; l.LabelSpace.things = [False] * 4"
    unchecked = "import spino_ros.runtime.session as s; s.Probe = lambda model: None"
    rig.start(
        program=node_after(f"{all_stuff}; {unchecked}"), model=toy_copy, image="cam/image_raw"
    )
    camera, answers, _ = rig.camera(), rig.listen("semantic"), rig.listen("mask")
    assert (pixels(rig.ask(camera, frame(0 * RGB), answers)) == VOID).all()
    warns(rig, "camera", "The camera is blind")
    for text in ("name classes in mask_classes", "have another shape, so it is left out"):
        warns(rig, "camera", text, lambda: camera.publish(frame(RGB, 2)))


def test_a_models_mask_among_several_cameras(rig, toy_copy):
    save(toy_copy / "ego.png", RGB)
    camera = rig.start(model=toy_copy, image="a/image,b/image").camera("a/image")
    warns(rig, "camera a", "may be another camera's", lambda: camera.publish(frame(RGB)))


def test_a_new_shape_after_the_model_has_moved(rig, toy_copy, tmp_path):
    camera, answers = rig.start(model=toy_copy, image="cam/image_raw").camera(), rig.listen("mask")
    rig.ask(camera, frame(RGB), answers)
    toy_copy.rename(tmp_path / "moved")
    warns(rig, "camera", "new shape", lambda: camera.publish(frame(RGB[:, :50], 2)))
    rig.ask(camera, frame(RGB, 3), answers)
    assert rig.status("model", OK)["failures"] == "0"


def test_depth_from_another_optical_frame(rig, toy):
    camera = rig.start(model=toy, image="cam/image_raw", depth="cam/depth").camera()
    depths, infos = rig.camera("cam/depth"), rig.camera("cam/camera_info", CameraInfo)
    clouds, matrix = rig.listen("points", PointCloud2), np.array([99.0, 0, 80, 0, 99, 60, 0, 0, 1])

    def send():
        infos.publish(CameraInfo(width=160, height=120, k=matrix))
        depths.publish(image_message(header(frame_id="infrared"), np.ones((120, 160), np.uint16)))
        camera.publish(frame(RGB))

    warns(rig, "camera", "Depth is in the frame infrared and the image in optical", send)
    assert not clouds and rig.set("depth_aligned", True).successful
    rig.until(lambda: clouds, meanwhile=send)


def test_a_file_that_the_player_leaves_out(rig, tmp_path):
    (save(tmp_path / "frames/1.png", RGB).parent / "2.heic").touch()
    rig.node.create_subscription(DiagnosticArray, "/diagnostics", (heard := []).append, 10)
    rig.start(program=(sys.executable, ROOT / "scripts/source_player", tmp_path / "frames"))
    (status,) = rig.until(lambda: heard)[0].status
    assert status.level == WARN and "2.heic" in status.message and "2.heic" in rig.log


def test_a_home_folder_that_cannot_be_written(rig, toy, tmp_path):
    (home := tmp_path / "home").touch()  # a file, since root writes into any folder
    program = "env", "-u", "ROS_HOME", "-u", "XDG_CACHE_HOME", f"HOME={home}", *NODE
    assert rig.start(program=program, backend="openvino").process.wait(60) == 1
    assert "set XDG_CACHE_HOME" in rig.log.splitlines()[-1]
    camera = rig.start(program=program, model=toy, image="cam/image_raw").camera()
    rig.ask(camera, frame(RGB), rig.listen("semantic"))
    assert "There will be no log file" in rig.log
