"""What the node answers, seen from another process."""

import numpy as np
import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

from spino_ros import Segmenter
from spino_ros.data.encodings import decode_compressed
from spino_ros.ros.messages import image_message
from spino_ros.ros.node.health import WARN

from kit import BALL, BOX, GRASS, LABELS, save, scene
from ros_kit import frame, header, pixels, table

pytestmark = pytest.mark.dds

ENCODINGS = {
    **dict.fromkeys(["semantic", "confidence", "mask"], "mono8"),
    **dict.fromkeys(["color", "overlay", "image"], "rgb8"),
    "panoptic": "32SC1",
    "instance": "16UC1",
}
K = np.array([200.0, 0, 80, 0, 210, 60, 0, 0, 1])


def test_real_frames_get_every_image_with_their_header(rig, street, footage):
    rig.start(image="cam/image_raw")
    inboxes, jpegs = (
        list(map(rig.listen, ENCODINGS)),
        rig.listen("overlay/compressed", CompressedImage),
    )
    infos, camera = rig.listen("camera_info", CameraInfo), rig.camera()
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    rig.camera("cam/camera_info", CameraInfo, latched).publish(CameraInfo(header=header(7), k=K))
    segmenter = Segmenter(street)
    for number, rgb in enumerate([footage[0], footage[-1][:271, :401]]):
        *images, jpeg, info = rig.ask(camera, frame(rgb, 123 + number, 456), *inboxes, jpegs, infos)
        assert [image.encoding for image in images] == list(ENCODINGS.values())
        assert {(image.height, image.width) for image in images} == {rgb.shape[:2]}
        maps, wanted = dict(zip(ENCODINGS, map(pixels, images), strict=True)), segmenter(rgb)
        assert np.array_equal(maps["semantic"], wanted.semantic())
        assert np.array_equal(maps["confidence"], wanted.confidence())
        assert np.array_equal(
            maps["panoptic"], maps["semantic"].astype(int) << 16 | maps["instance"]
        )
        assert np.array_equal(maps["mask"], 255 * (wanted.instance() > 0))
        assert len(np.unique(maps["instance"])) == len(np.unique(wanted.instance())) > 1
        assert np.array_equal(maps["image"], rgb)
        building = segmenter.labels.index("building")
        assert np.unique(maps["color"][maps["semantic"] == building], axis=0).tolist() == [
            [70, 70, 70]
        ]
        assert np.abs(maps["overlay"] - (maps["color"] / 2 + rgb / 2)).max() <= 1
        assert np.abs(decode_compressed(jpeg.data) - maps["overlay"].astype(int)).mean() < 5
        assert np.array_equal(info.k, K)


def test_outputs_line_up_with_frames_whose_size_changes(rig, toy):
    camera, inbox = rig.start(model=toy, image="cam/image_raw").camera(), rig.listen("semantic")
    for number, (height, width) in enumerate([(480, 848), (479, 641), (641, 479), (1080, 1920)]):
        marker = BOX, width - height // 6, height - height // 6, min(height, width) // 9
        sample = scene(0, (height, width), [marker])
        found = pixels(rig.ask(camera, frame(sample.frame.rgb, number + 1), inbox))
        assert found.shape == (height, width)
        centre = np.argwhere(np.isin(found, [BALL, BOX])).mean(0)
        assert centre == pytest.approx([marker[2], marker[1]], abs=max(height, width) / 130)


def test_ids_stay_with_things_until_the_clock_jumps_back(rig, toy):
    rig.start(model=toy, image="cam/image_raw", use_sim_time=True, max_rate=20)
    camera, inbox, ids = rig.camera(), rig.listen("instance"), []
    for step, tenths in enumerate([0, 1, 2, 0]):
        rgb = scene(0, things=[(BALL, 30 + 4 * step, 60, 14), (BOX, 120, 50, 14)]).frame.rgb
        found = pixels(rig.ask(camera, frame(rgb, 10, tenths * 10**8 + step), inbox))
        ids.append((found[60, 30 + 4 * step], found[50, 120]))
    assert ids[0] == ids[1] == ids[2]
    assert len({*ids[0], *ids[3]} - {0}) == 4


def test_a_static_mask_and_mask_classes(rig, toy, tmp_path):
    bonnet = np.zeros((12, 16, 3), np.uint8)
    bonnet[9:] = 255
    rig.start(
        model=toy,
        image="cam/image_raw",
        static_mask=save(tmp_path / "m.png", bonnet),
        mask_classes=["Grass"],
    )
    inboxes = rig.listen("semantic"), rig.listen("mask")
    semantic, mask = map(pixels, rig.ask(rig.camera(), frame(scene(0).frame.rgb), *inboxes))
    assert (semantic[91:] == 255).all() and (semantic[:89] != 255).mean() > 0.99
    assert np.array_equal(mask, 255 * (semantic == GRASS)) and mask.any()


def test_a_plane_lands_within_a_millimetre(rig, toy):
    rig.start(model=toy, image="cam/image_raw", depth="cam/depth")
    camera, depths = rig.camera(), rig.camera("cam/depth")
    infos, clouds = rig.camera("cam/camera_info", CameraInfo), rig.listen("points", PointCloud2)
    inboxes, sample = (clouds, rig.listen("panoptic")), scene(0)
    rows, columns = np.indices((120, 160))
    metres = 2 / (1 + 0.3 * (columns - 80) / 200 + 0.2 * (rows - 60) / 210)  # 0.3x + 0.2y + z = 2

    class Rgbd:
        def publish(self, message):
            """The right depth comes late, between two that are further off in time."""
            infos.publish(CameraInfo(width=160, height=120, k=K))
            camera.publish(message)
            for nanoseconds, values in ((0, depth * 2), (29, depth), (60, depth * 2)):
                image = Image(
                    header=header(message.header.stamp.sec, nanoseconds * 10**6),
                    height=120,
                    width=160,
                )
                image.encoding, image.step = (
                    {2: "16UC1", 4: "32FC1"}[depth.itemsize],
                    values.strides[0],
                )
                image.data.frombytes(values.tobytes())
                depths.publish(image)

    for seconds, depth, holes in (
        (1, (metres * 1000).round().astype(np.uint16), [0] * 4),
        (2, metres.astype(np.float32), [np.nan, np.inf, 0, -1]),
    ):
        depth[0, :16:4] = holes
        cloud, panoptic = rig.ask(Rgbd(), frame(sample.frame.rgb, seconds, 30 * 10**6), *inboxes)
        (points,) = table(cloud)
        assert len(points) == cloud.width * cloud.height == 30 * 40 - 4
        assert np.abs(0.3 * points["x"] + 0.2 * points["y"] + points["z"] - 2).max() < 0.001
        at = (
            (210 * points["y"] / points["z"] + 60).round().astype(int),
            (200 * points["x"] / points["z"] + 80).round().astype(int),
        )
        assert np.array_equal(
            points["label"].astype(int) << 16 | points["instance"], pixels(panoptic)[at]
        )
        assert np.array_equal(
            points["rgb"].copy().view("u1").reshape(-1, 4)[:, 2::-1], sample.frame.rgb[at]
        )

    late = frame(sample.frame.rgb, 50)
    rig.status("camera", WARN, "No depth image is within", meanwhile=lambda: camera.publish(late))
    assert late.header not in [cloud.header for cloud in clouds]


def test_detections_and_class_names(rig, toy):
    vision = pytest.importorskip("vision_msgs.msg", reason="vision_msgs comes only with a full ROS")
    rig.start(model=toy, image="cam/image_raw")
    inboxes = rig.listen("detections", vision.Detection2DArray), rig.listen("instance")
    rgb = scene(0, things=[(BOX, 100, 50, 14)]).frame.rgb
    found, instance = rig.ask(rig.camera(), frame(rgb), *inboxes)
    (detection,) = found.detections
    box, (result,) = detection.bbox, detection.results
    assert (detection.id, result.hypothesis.class_id) == (str(pixels(instance)[50, 100]), "box")
    assert 0.5 < result.hypothesis.score <= 1
    edges = box.center.position.x, box.center.position.y, box.size_x, box.size_y
    assert edges == pytest.approx((100.5, 50.5, 29, 29), abs=3)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    names = rig.listen("label_info", vision.LabelInfo, latched)
    classes = rig.until(lambda: names)[0].class_map
    assert [(c.class_id, c.class_name) for c in classes] == list(enumerate(LABELS.names))


@pytest.mark.parametrize(
    "values",
    [
        scene(0, (3, 5), []).frame.rgb,
        *(np.arange(15, dtype=k).reshape(3, 5) for k in ("u1", "u2", "i4")),
    ],
)
def test_cv_bridge_reads_each_encoding(values):
    bridge = pytest.importorskip(
        "cv_bridge", reason="cv_bridge comes only with a full ROS"
    ).CvBridge()
    found = bridge.imgmsg_to_cv2(image_message(header(), values))
    assert found.dtype == values.dtype and np.array_equal(found, values)
