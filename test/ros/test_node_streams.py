"""Video in the node: a late start, a lost packet, recording, and playing a bag."""

import sys

import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage
from std_srvs.srv import Trigger

from spino_ros.data.sources import Source

from bag_kit import PACKET, video_message, video_packets, write_bag
from kit import BALL, ROOT, scene
from ros_kit import header, pixels

pytestmark = pytest.mark.dds

PICTURES = [scene(0, things=[(BALL, 20 + 4 * n, 60, 14)]).frame.rgb for n in range(30)]
TYPES = {
    "compressed": ("sensor_msgs", "CompressedImage", "h264"),
    "ffmpeg": ("ffmpeg_image_transport_msgs", "FFMPEGPacket", "h265"),
    "foxglove": ("foxglove_msgs", "CompressedVideo", "h264"),
}


def packet(kind, number, data):
    stamp = header(1 + number // 10, number % 10 * 10**8)
    if hasattr(kind, "timestamp"):
        return kind(timestamp=stamp.stamp, frame_id=stamp.frame_id, data=data)
    return kind(header=stamp, data=data)


def number_of(image):
    return 10 * (image.header.stamp.sec - 1) + image.header.stamp.nanosec // 10**8


def error_of(rgb, number):
    return np.abs(rgb.astype(int) - PICTURES[number]).mean()


@pytest.mark.parametrize("transport", TYPES)
def test_video_survives_a_late_start_and_a_lost_packet(rig, toy, tmp_path, transport):
    package, name, codec = TYPES[transport]
    kind = getattr(
        pytest.importorskip(f"{package}.msg", reason="it is no part of ROS itself"), name
    )
    camera, images = rig.camera(f"cam/image_raw/{transport}", kind, 30), rig.listen("image")
    rig.start(model=toy, record=tmp_path / "kept", record_novelty=2)
    rig.until(lambda: camera.get_subscription_count() and "is ready" in rig.log)
    for number, data in video_packets(PICTURES, codec):
        if number >= 4 and number != 14:
            camera.publish(packet(kind, number, data))
        if number == 7:
            rig.until(lambda: "next keyframe" in rig.log)
            assert "next keyframe" in rig.call("capture", Trigger).message
        if number in (13, 29):
            rig.until(lambda number=number: images and number_of(images[-1]) == number)
    assert {*map(number_of, images)} <= {*range(10, 14), *range(20, 30)}
    assert all(error_of(pixels(image), number_of(image)) < 7 for image in images)
    assert images[-1].header.frame_id == "optical" and rig.log.count("next keyframe") == 1
    assert rig.call("capture", Trigger).success and rig.stop() == 0
    *_, last = Source([*(tmp_path / "kept").iterdir()])
    assert error_of(last.rgb, 29) < 7 < error_of(last.rgb, 10)


def test_a_bag_of_ffmpeg_packets_plays_without_their_package(rig, tmp_path):
    packets = video_packets(PICTURES[:3])
    messages = [("/cam/ffmpeg", video_message(data, n + 1, PACKET)) for n, data in packets]
    heard, bag = [], write_bag(tmp_path / "bag", messages)
    rig.node.create_subscription(CompressedImage, "source/cam/ffmpeg", heard.append, 10)
    rig.start(program=(sys.executable, ROOT / "scripts/source_player", bag))
    rig.until(lambda: {bytes(m.data) for m in heard} == {data for _, data in packets})
