"""From calibrations and depth images, as drivers really publish them, to points."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo

from spino_ros import SpinoError
from spino_ros.data.encodings import decode_depth
from spino_ros.ros.messages import intrinsics_of
from spino_ros.scene.points import labelled_points

from kit import scene


def calibration(size, focal, model="plumb_bob", terms=()):
    matrix = np.array([[focal, 0, size[1] / 2], [0, focal, size[0] / 2], [0, 0, 1]])
    fields = {"k": matrix.ravel(), "p": np.pad(matrix, ((0, 0), (0, 1))).ravel()}
    terms = [float(term) for term in terms]
    return CameraInfo(height=size[0], width=size[1], distortion_model=model, d=terms, **fields)


def points_of(info, depth=None, rectified=False):
    sample = scene(0, size := (info.height, info.width), [])
    depth = np.ones(size) if depth is None else depth
    found = labelled_points(
        sample.frame.rgb, sample.panoptic, depth, intrinsics_of(info, rectified), 8
    )
    return np.column_stack([found[axis] for axis in "xyz"]).astype(float)


@pytest.mark.parametrize(
    ("size", "focal", "model", "terms", "share"),
    [
        ((240, 320), 400, "plumb_bob", [-0.2, 0.05, 0.001, 0, 0], 1),
        ((720, 1280), 570, "rational_polynomial", [2, 0.4, 0, 0, 0.005, 2.35, 1, 0.06], 0.95),
        ((240, 320), 400, "equidistant", [0.1, 0, 0, 0], 1),
        ((240, 320), 400, "equidistant", [0.01, 0.03, -0.03, 0.005, 0], 1),
        ((512, 512), 191, "equidistant", [0.003, 0.001, -0.002, 0.0002], 0.8),
        ((512, 512), 191, "equidistant", [0, 0, 0, 0], 0.8),
    ],
)
def test_every_point_projects_back_onto_its_pixel(size, focal, model, terms, share):
    points = points_of(info := calibration(size, focal, model, terms))
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    terms = np.array(terms[: 4 if model == "equidistant" else None], float)
    back = project(points[:, None], np.zeros(3), np.zeros(3), info.k.reshape(3, 3), terms)[0]
    assert np.abs(back - 8 * (back / 8).round()).max() < 0.5
    assert len(points) >= share * size[0] * size[1] / 64 and np.abs(points).max() < 6


def test_a_rectified_camera_may_give_its_projection_alone():
    wanted = points_of(info := calibration((120, 160), 100))
    info.k = np.zeros(9)
    assert np.array_equal(points_of(info, rectified=True), wanted)


def test_saturated_depth_is_a_hole():
    millimetres = np.full((120, 160), 2000, "<u2")
    millimetres[:40] = 65535
    fields = {"height": 120, "width": 160, "step": 320, "is_bigendian": 0}
    depth = decode_depth(SimpleNamespace(encoding="16UC1", data=millimetres.tobytes(), **fields))
    assert points_of(calibration((120, 160), 100), depth)[:, 2].tolist() == [2] * 200


@pytest.mark.parametrize(
    ("info", "depth", "cause"),
    [
        (calibration((120, 160), 99), np.ones((90, 160)), "depth image is 160x90"),
        (calibration((120, 160), 0), None, "calibration"),
        (calibration((120, 160), 99, terms=[np.nan, 0, 0, 0, 0]), None, "NaN"),
        (calibration((120, 160), 99, "double_sphere", [0.1, 0.5]), None, "'double_sphere'"),
    ],
)
def test_what_would_give_wrong_points_is_refused(info, depth, cause):
    with pytest.raises(SpinoError, match=cause):
        points_of(info, depth)
