"""What the node makes of TF, with a table of transforms in the place of tf2."""

import numpy as np
import pytest
from render_kit import camera_matrix
from sensor_msgs.msg import CameraInfo

from spino_ros import CameraPose, SpinoError
from spino_ros.ros.messages import matrix_of, transform_message
from spino_ros.ros.node.settings import Settings
from spino_ros.ros.outputs.placement import NotYet, Placement

from ros_kit import header

POSE = CameraPose(1.2, 0.3, 0.1)


class Table:
    def __init__(self, late=(), warming_up=False, **matrices):
        self.matrices, self.late, self.warming_up = matrices, late, warming_up

    def latest(self, target, _):
        return self.matrices.get(target)

    def at_stamp(self, target, _):
        return None if target in self.late else self.matrices.get(target)

    def links(self, target, _):
        return target in self.matrices

    def pending(self, target, _):
        return target in self.late


def test_the_ground_frame_lies_below_the_camera_and_faces_its_way():
    mount = camera_matrix(POSE, yaw=np.pi)
    mount[:2, 3] = -0.5, 0.2
    table = Table(base_footprint=mount, base_link=np.eye(4))
    pose, link = Placement(table, 0).ground(header(frame_id="/rear"), Settings())
    assert (pose, link.name, link.parent) == (POSE, "rear_ground", "base_footprint")
    sent = matrix_of(transform_message(header(), link.name, link.in_parent).transform)
    wanted = np.array([[-1, 0, 0, -0.5], [0, -1, 0, 0.2], [0, 0, 1, 0], [0, 0, 0, 1]])
    assert sent == pytest.approx(wanted, abs=1e-6)


def test_parameters_come_before_tf_camera_by_camera():
    settings = Settings.parse({"image": "a,b", "camera_height": "0, 2", "camera_pitch": 0.4})
    table = Table(base_link=camera_matrix(POSE))
    first, second = (Placement(table, camera).ground(header(), settings) for camera in (0, 1))
    assert (first.pose, second.pose, second.link.parent) == (POSE, CameraPose(2, 0.4), "optical")
    assert second.link.in_parent @ camera_matrix(second.pose) == pytest.approx(np.eye(4))
    with pytest.raises(SpinoError, match="Nav2 cannot place"):
        Placement(Table(), 1).check_linked(header(), settings)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (Table(), "no pose of 'optical' in base_footprint or base_link"),
        (Table(base_link=np.eye(4)), "not above base_link"),
        (Table(base_link=np.eye(4) + np.diag([0, 0, 1], 1)), "not an optical frame"),
        (Table(["base_link"], base_link=camera_matrix(POSE)), "one clock"),
    ],
)
def test_a_pose_that_would_give_wrong_metres_is_refused(table, cause):
    with pytest.raises(SpinoError, match=cause) as refusal:
        Placement(table, 0).ground(header(), Settings())
    assert refusal.type is not NotYet


def test_objects_wait_for_the_target_frame_but_tracking_does_not():
    table, settings = (
        Table(odom=camera_matrix(POSE), warming_up=True),
        Settings(target_frame="odom"),
    )
    placement = Placement(table, 0)
    info = CameraInfo(height=120, width=160, k=np.array([100.0, 0, 80, 0, 100, 60, 0, 0, 1]))
    assert placement.turn(header(), info, False, settings) is None
    assert placement.in_target(header(), settings) is table.matrices["odom"]
    table.matrices["odom"], table.late = camera_matrix(POSE, yaw=0.1), ["odom"]
    assert placement.pending(header(), settings) and not placement.pending(header(), Settings())
    with pytest.raises(NotYet):
        placement.in_target(header(), settings)
    turn = placement.turn(header(), info, False, settings)  # to the left, so things move right
    assert turn.shifts(np.array([[80.0, 60]]), (120, 160))[0] == pytest.approx([9.5, -1], abs=0.5)
