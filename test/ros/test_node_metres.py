"""The topics in metres, and the controls over errors, seen from another process."""

from itertools import count

import numpy as np
import pytest
from nav_msgs.msg import OccupancyGrid
from render_kit import Solid, camera_matrix, render
from sensor_msgs.msg import CameraInfo, CompressedImage, LaserScan, PointCloud2
from visualization_msgs.msg import Marker, MarkerArray

from spino_ros import CameraPose, Intrinsics
from spino_ros.core.labels import VOID
from spino_ros.ros.messages import matrix_of, transform_message
from spino_ros.ros.node.health import WARN
from spino_ros.ros.outputs.topics import LATCHED, MISSING

from bag_kit import compressed_depth
from kit import BOX, GRASS, LABELS, SKY, scene
from ros_kit import frame, header, node_after, pixels, table

pytestmark = pytest.mark.dds

SIZE, POSE = (120, 160), CameraPose(1.0, 0.05)
LENS = Intrinsics(SIZE, (120.0, 120.0), (79.5, 59.5))
INFO = CameraInfo(height=120, width=160, k=np.array([120, 0, 79.5, 0, 120, 59.5, 0, 0, 1]))
CRATE = Solid(3, 0.4, (0.02, 0.7, 0.7))
KINDS = {
    "scan": LaserScan,
    "grid": OccupancyGrid,
    "markers": MarkerArray,
    **dict.fromkeys(("obstacles", "clearing", "tracks", "points"), PointCloud2),
}


def picture(solids=(CRATE,), yaw=0.0):
    """In the colours of the toy world, and its depth."""
    truth, depth = render(LENS, POSE, solids, SIZE, yaw)
    colors = truth.paint([LABELS[s.label].color for s in truth.segments], (0, 0, 0), int)
    return (colors + np.random.default_rng(0).integers(-10, 11, colors.shape)).astype("u1"), depth


class Robot:
    def __init__(self, rig, topics, kinds=KINDS):
        self.rig, self.camera, self.seconds = rig, rig.camera(), count(1)
        self.inboxes = [rig.listen(topic, kinds[topic]) for topic in topics]
        rig.camera("cam/camera_info", CameraInfo, LATCHED).publish(INFO)

    def ask(self, rgb, also=lambda stamp: None, stamp=None):
        message = frame(rgb, *(stamp or [next(self.seconds)]))

        def send():
            self.camera.publish(message)
            also(message.header)

        return self.rig.ask_by_stamp(send, message.header.stamp, *self.inboxes)


def towards(scan, x, y):
    return scan.ranges[round((np.arctan2(y, x) - scan.angle_min) / scan.angle_increment)]


def cell(grid, x, y):
    corner, side = grid.info.origin.position, grid.info.resolution
    return grid.data[int((y - corner.y) / side) * grid.info.width + int((x - corner.x) / side)]


def test_one_plain_camera_gives_a_scan_a_grid_and_objects(rig, toy):
    rig.start(model=toy, image="cam/image_raw", camera_height=1, camera_pitch=0.05)
    robot, (rgb, _) = Robot(rig, [name for name in KINDS if name != "points"]), picture()
    rig.status(
        "camera", WARN, "set drivable_classes", lambda: robot.camera.publish(frame(rgb, 0, 1))
    )
    assert robot.inboxes[-1] and not robot.inboxes[0]  # the tracks go on
    assert rig.set("drivable_classes", "Grass").successful and rig.set("max_range", 6).successful

    scan, grid, markers, obstacles, clearing, tracks = robot.ask(rgb)
    assert {m.header.frame_id for m in (scan, grid, obstacles)} == {"optical_ground"}
    assert towards(scan, 3, 0.4) == pytest.approx(3, rel=0.1) and towards(scan, 3, -1) == np.inf
    assert 1.5 < scan.range_min < 2 and scan.range_max == 6
    free, unknown = [(2.3, 0.3), (4, -1)], [(4, 0.53), (1, 0)]
    assert [cell(grid, *place) for place in free + unknown] == [0, 0, -1, -1]
    (points,) = table(obstacles)
    assert np.median(points["x"]) == pytest.approx(3, rel=0.1) and not points["z"].any()
    assert cell(grid, points["x"][3], points["y"][3]) == 100
    assert clearing.header.frame_id == "optical_ground_lookout"
    assert np.ptp(table(clearing)["x"]) == pytest.approx(6 - scan.range_min, abs=0.2)
    ((track,),), (clear, box, name) = table(tracks), markers.markers
    wanted = np.linalg.inv(camera_matrix(POSE)) @ [*CRATE.centre, 1]
    assert [track[axis] for axis in "xyz"] == pytest.approx(wanted[:3], abs=0.3)
    assert (tracks.header.frame_id, track["label"]) == ("optical", BOX)
    assert (clear.action, name.text) == (Marker.DELETEALL, f"box {track['instance']}")
    assert (box.pose.position.z, box.scale.z) == pytest.approx((track["z"], track["height"]))

    scan, grid, *_, tracks = robot.ask(0 * rgb)
    assert np.isnan(scan.ranges).all() and set(grid.data) == {-1} and not tracks.width


def test_compressed_depth_gives_velocities_and_organized_points_without_a_pose(rig, toy):
    rig.start(
        model=toy, image="cam/image_raw", depth="cam/depth", organize_points=True, point_stride=1
    )
    robot, scans = Robot(rig, ["tracks", "points"]), rig.listen("scan", LaserScan)
    depths = rig.camera("cam/depth/compressedDepth", CompressedImage)
    for step in range(3):
        rgb, depth = picture([Solid(3 - step / 10, 0.4, CRATE.size)])
        packed = compressed_depth((1000 * depth.clip(max=60)).round().astype(np.uint16))
        fields = {"format": packed.format, "data": packed.data.tobytes()}

        def also(stamp, fields=fields):
            depths.publish(CompressedImage(header=stamp, **fields))

        tracks, cloud = robot.ask(rgb, also, (1, step * 10**8))
    ((track,),), points = table(tracks), table(cloud)
    assert (track["x"], track["z"]) == pytest.approx((-0.4, 2.83), abs=0.1)
    assert points.shape == SIZE and not cloud.is_dense and np.isnan(points["z"][:40]).all()
    assert points["z"][70:] == pytest.approx(depth[70:], abs=0.001)
    assert track["vz"] == pytest.approx(-1, abs=0.2)
    assert rig.set("drivable_classes", "grass").successful
    rig.status("camera", WARN, "set camera_height", lambda: robot.ask(rgb, also))
    assert not scans and rig.log.count("set camera_height") == 1


def test_missing_packages_and_calibration_are_said_once_and_the_rest_goes_on(rig, toy):
    packages = "nav_msgs", "visualization_msgs", "vision_msgs", "tf2_ros"
    program = node_after(f"import sys; sys.modules.update(dict.fromkeys({packages}))")
    rig.start(
        program=program, model=toy, image="cam/image_raw", camera_height=1, drivable_classes="grass"
    )
    camera, scans, (rgb, _) = rig.camera(), rig.listen("scan", LaserScan), picture()
    rig.ask(camera, frame(rgb), rig.listen("semantic"))
    rig.status("camera", WARN, "need a calibration", lambda: camera.publish(frame(rgb)))
    assert not scans and Robot(rig, ["scan"]).ask(rgb)
    assert [rig.log.count(text) for text in (*packages, "need a calibration")] == [1] * 5


def test_a_least_confidence_and_a_region_while_running(rig, toy):
    camera = rig.start(model=toy, image="cam/image_raw").camera()
    rgb = scene(0, things=[]).frame.rgb
    inboxes, stamps = (rig.listen("semantic"), rig.listen("confidence")), count(1, 10)

    def ask():
        return [*map(pixels, rig.ask(camera, frame(rgb, next(stamps)), *inboxes))]

    before, confidence = ask()
    assert rig.set("min_confidence", "0.1, Grass=1").successful
    unsure = (before == GRASS) & (confidence < 250)  # a sure cell blends with its neighbours
    assert unsure.sum() > 100 and (ask()[0][unsure] == VOID).mean() > 0.99
    assert np.array_equal(ask()[0] == SKY, before == SKY)
    for name, value, reason in [
        ("min_confidence", "cow=0.5", "no class 'cow'"),
        ("min_confidence", 80, "from 0 to 1"),
        ("roi", [0.0, 100.0, 640.0, 300.0], "less than or equal to 1"),
        ("roi", "0.5, 0, 0.4, 1", "left, top, right and bottom"),
        ("camera_pitch", 15, "camera_pitch"),
        ("camera_height", [1.0, 2.0], "2 numbers for 1 cameras"),
    ]:
        assert reason in rig.set(name, value).reason
    assert rig.set("min_confidence", "").successful
    assert rig.set("roi", [0.0, 0.25, 1.0, 0.75]).successful
    rig.until(lambda: (ask()[0][:29] == VOID).all())  # the last region answers until then
    semantic = ask()[0]
    assert (semantic[91:] == VOID).all() and (semantic[31:89] == before[31:89]).mean() > 0.9


@pytest.mark.skipif(
    bool({"tf2_ros", "vision_msgs"} & set(MISSING)), reason="they come only with a full ROS"
)
def test_objects_stay_put_in_odom_and_tf_finds_the_scan(rig, toy):
    import tf2_ros
    from rclpy.time import Time
    from vision_msgs.msg import Detection3DArray

    rig.start(model=toy, image="cam/image_raw", target_frame="odom", drivable_classes="grass")
    robot = Robot(rig, ["objects", "scan", "clearing"], KINDS | {"objects": Detection3DArray})
    listener = tf2_ros.TransformListener(tf2_ros.Buffer(), rig.node)
    fixed, moving = (
        tf2_ros.StaticTransformBroadcaster(rig.node),
        tf2_ros.TransformBroadcaster(rig.node),
    )
    mount = camera_matrix(POSE)
    mount[0, 3] = 0.3
    fixed.sendTransform(transform_message(header(frame_id="base_link"), "optical", mount))
    crates, ids = [CRATE, Solid(3, -0.6, CRATE.size)], []
    for step, yaw in enumerate([0, 0.3, -0.05, 0.25, 0]):
        base = camera_matrix(POSE, yaw) @ np.linalg.inv(mount)
        base[:2, 3] += 10, 20
        stamp = (50, step * 10**8) if step < 4 else (1, 0)  # as when a bag starts again

        def also(_, base=base, stamp=stamp):
            moving.sendTransform(transform_message(header(*stamp, "odom"), "base_link", base))

        if not step:
            robot.ask(picture([])[0], lambda _: also(_, stamp=(49, 0)), (49, 0))
        rig.wait(0.2, lambda: also(None))
        objects, scan, clearing = robot.ask(picture(crates, yaw)[0], also, stamp)
        found = sorted(objects.detections, key=lambda d: -d.bbox.center.position.y)
        places = [(d.bbox.center.position.x, d.bbox.center.position.y) for d in found]
        assert np.array(places) == pytest.approx(np.array([[13, 20.4], [13, 19.4]]), abs=0.3)
        assert objects.header.frame_id == "odom"
        assert found[0].results[0].hypothesis.class_id == "box"
        ids.append([d.id for d in found])
    assert ids[:4] == [ids[0]] * 4

    def ground(message=scan):
        found = listener.buffer.lookup_transform("base_link", message.header.frame_id, Time())
        return matrix_of(found.transform)

    assert ground() == pytest.approx(np.eye(4) + 0.3 * np.eye(4, k=3), abs=1e-3)
    nearest = ground(clearing)[0, 3] + table(clearing)["x"].min()
    assert nearest == pytest.approx(0.3 + scan.range_min, abs=0.15)
    assert rig.set("camera_height", 1.25).successful and rig.set("camera_pitch", 0.05).successful
    rig.until(
        lambda: ground()[2, 3] == pytest.approx(-0.25),
        meanwhile=lambda: robot.camera.publish(frame(picture()[0], 1, 0)),
    )
