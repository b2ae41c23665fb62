"""Cameras as users have them: late, odd, several, broken."""

import signal
import subprocess
import sys
from itertools import count

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, Image

from spino_ros.ros.node.health import ERROR, OK, WARN

from kit import BALL, scene
from ros_kit import BEST_EFFORT, frame, header, pixels

pytestmark = pytest.mark.dds

SAMPLE = scene(0)
RGB = SAMPLE.frame.rgb


def raw(encoding, size, step, data, seconds=1):
    return Image(
        header=header(seconds),
        encoding=encoding,
        height=size[0],
        width=size[1],
        step=step,
        data=bytes(data),
    )


def jpeg(seconds, text="jpeg"):
    data = cv2.imencode(".jpg", RGB[..., ::-1])[1].tobytes()
    return CompressedImage(header=header(seconds), format=text, data=data)


def is_right(semantic):
    return (pixels(semantic) == SAMPLE.panoptic.semantic()).mean() > 0.9


def test_odd_encodings_arrive_as_the_right_picture(rig, toy):
    camera, inbox = rig.start(model=toy, image="cam/image_raw").camera(), rig.listen("image")
    red, grey = [255, 0, 0], [128] * 3
    cases = [
        ("rgb8", (3, 5), 16, (red * 5 + [255]) * 3, red),
        *((name, (2, 2), 4, [81, 90, 81, 240] * 2, red) for name in ("yuyv", "yuv422_yuy2")),
        *((name, (2, 2), 4, [90, 81, 240, 81] * 2, red) for name in ("uyvy", "yuv422")),
        ("nv12", (4, 4), 4, [81] * 16 + [90, 240] * 4, red),
        ("mono16", (12, 16), 32, [0, 128] * 192, grey),
    ]
    for pattern in ("rggb", "bggr", "gbrg", "grbg"):
        cell = np.reshape([255 * (letter == "r") for letter in pattern], (2, 2))
        cases.append((f"bayer_{pattern}8", (4, 4), 4, np.tile(cell, (2, 2)).ravel().tolist(), red))
    for seconds, (encoding, size, step, data, color) in enumerate(cases, 1):
        answer = rig.ask(camera, raw(encoding, size, step, data, seconds), inbox)
        assert (answer.height, answer.width, answer.step) == (*size, 3 * size[1])
        assert np.abs(pixels(answer) - np.array(color)).max() <= 2, encoding


def test_bad_frames_are_dropped_and_each_cause_is_said_once(rig, toy):
    camera, inbox = rig.start(model=toy, image="cam/image_raw").camera(), rig.listen("semantic")
    causes = {"step of 1280": (1280, 2560), "step of 0": (0, 2560), "less data": (2560, 99)}
    for cause, (step, length) in causes.items():
        bad = raw("16UC1", (2, 1280), step, length)
        values = rig.status("camera", WARN, cause, meanwhile=lambda bad=bad: camera.publish(bad))
    assert is_right(rig.ask(camera, frame(RGB, 2), inbox))
    assert {answer.header.stamp.sec for answer in inbox} == {2}
    assert [rig.log.count(cause) for cause in causes] == [1, 1, 1]
    assert int(values["bad frames"]) > 3


def test_the_camera_may_start_late_and_come_back_with_another_type_and_qos(rig, toy):
    rig.start(model=toy, image="cam/image_raw", camera_timeout=1, use_sim_time=True)
    inbox = rig.listen("semantic")
    rig.status("camera", ERROR, "Nothing publishes")
    lives = [
        ("cam/image_raw", Image, 5, frame(RGB, 1)),
        ("cam/image_raw", Image, BEST_EFFORT, frame(RGB, 2)),
        (
            "cam/image_raw/compressed",
            CompressedImage,
            5,
            jpeg(3, "yuv422_yuy2; jpeg compressed mono8"),
        ),
    ]
    for topic, kind, qos, message in lives:
        camera = rig.camera(topic, kind, qos)
        assert is_right(rig.ask(camera, message, inbox))
        if kind is Image:
            offers = camera.qos_profile.reliability
            (taken,) = rig.node.get_subscriptions_info_by_topic(camera.topic_name)
            assert taken.qos_profile.reliability == offers
            rig.node.destroy_publisher(camera)
    bad = CompressedImage(header=header(4), format="jpeg", data=b"junk")
    rig.status("camera", WARN, "not a whole JPEG", meanwhile=lambda: camera.publish(bad))
    assert is_right(rig.ask(camera, jpeg(5), inbox))
    rig.status("camera", ERROR, "is silent")


def test_a_wrong_topic_gets_a_list_of_the_right_ones(rig, toy):
    rig.start(model=toy, image="cam1", camera_timeout=1).camera("cam0", qos=BEST_EFFORT)
    rig.status("camera", ERROR, "cam0 (Image, best_effort)")
    assert "cam0 (Image, best_effort)" in rig.log
    assert "spino/semantic" not in rig.log


def test_the_only_camera_is_taken_but_never_one_of_two(rig, toy):
    colour, other = rig.camera("rs/color/image_raw"), rig.camera("usb/image_raw")
    for stream in (
        "depth/image_rect_raw",
        "aligned_depth_to_color/image_raw",
        "infra1/image_rect_raw",
    ):
        rig.camera(f"rs/{stream}")
    rig.camera("rs/color/image_raw/compressed", CompressedImage)
    inbox = rig.start(model=toy).listen("semantic")
    rig.status("camera", ERROR, "usb/image_raw", meanwhile=lambda: colour.publish(frame(RGB)))
    assert not inbox
    rig.node.destroy_publisher(other)
    assert is_right(rig.ask(colour, frame(RGB), inbox))


def test_topics_can_be_remapped(rig, toy):
    rig.camera("other")
    rig.start("image:=front", "~/semantic:=spino/classes", model=toy)
    assert is_right(rig.ask(rig.camera("front"), frame(RGB), rig.listen("classes")))


def test_frames_without_stamps_are_all_answered_with_one_warning(rig, toy):
    camera, inbox = rig.start(model=toy, image="cam/image_raw").camera(), rig.listen("semantic")
    rig.ask(camera, frame(RGB), inbox)
    rig.wait(0.3)
    inbox.clear()
    for number in range(1, 11):
        camera.publish(frame(RGB, 0, 0, ""))
        rig.until(lambda number=number: len(inbox) == number)
    assert [answer.header for answer in inbox] == [header(0, 0, "")] * 10
    assert rig.log.count("no stamp") == 1


def test_the_newest_frame_is_the_one_that_is_answered(rig, toy):
    camera = rig.start(model=toy, image="cam/image_raw", max_rate=0.5).camera()
    rig.ask(camera, frame(RGB), inbox := rig.listen("semantic"))
    for seconds in range(2, 12):
        camera.publish(frame(RGB, seconds))
        rig.wait(0.02)
    rig.until(lambda: inbox[-1].header.stamp.sec == 11)
    assert len({answer.header.stamp.sec for answer in inbox}) <= 3
    values = rig.status("camera", OK, meanwhile=lambda: camera.publish(frame(RGB, 11)))
    assert int(values["dropped frames"]) >= 5
    assert float(values["input rate (Hz)"]) > 1 > float(values["output rate (Hz)"])


def test_cameras_take_turns_past_a_stalled_camera_and_a_frozen_subscriber(rig, toy):
    rig.start(model=toy, image="front/image_raw, dead/image_raw, rear/image_raw", camera_timeout=1)
    cameras = [rig.camera(f"{name}/image_raw") for name in ("front", "rear")]
    inboxes, stamps = [rig.listen(f"{name}/semantic") for name in ("front", "rear")], count(1)
    program = (
        "import rclpy, sys; from sensor_msgs.msg import Image; rclpy.init(); "
        "node = rclpy.create_node('viewer'); "
        "node.create_subscription(Image, sys.argv[1], lambda _: print(flush=True), 1); "
        "rclpy.spin(node)"
    )
    pictures = scene(0, (720, 1280)).frame.rgb, scene(0, (160, 120), []).frame.rgb

    def send():
        for camera, rgb in zip(cameras, pictures, strict=True):
            camera.publish(frame(rgb, next(stamps)))

    heard = rig.log_file.with_name("viewer")
    with heard.open("w") as output:
        transform = subprocess.Popen(
            [sys.executable, "-c", program, f"{rig.namespace}/spino/front/overlay"], stdout=output
        )
    try:
        rig.until(heard.read_text, meanwhile=send)
        transform.send_signal(signal.SIGSTOP)
        for inbox in inboxes:
            inbox.clear()
        first = next(stamps)
        rig.until(lambda: min(map(len, inboxes)) >= 40, meanwhile=send)
    finally:
        transform.kill()
        transform.wait()
    assert next(stamps) - first < 2 * 80  # most frames were answered
    front, rear = (pixels(inbox[-1]) for inbox in inboxes)
    assert (front.shape, rear.shape) == ((720, 1280), (160, 120))
    assert BALL in front and BALL not in rear
    rig.status("camera dead", ERROR, "Nothing publishes")


def test_lost_frames_bring_the_line_to_set(rig, toy):
    camera, large = (
        rig.start(model=toy, image="cam/image_raw").camera(),
        scene(0, (480, 640)).frame.rgb,
    )
    ticks = (tick for tick in count() if tick % 5 < 2)

    def send():
        camera.publish(frame(large, *divmod(next(ticks) * 33 * 10**6 + 10**9, 10**9)))

    rig.status("camera", WARN, "export FASTRTPS_DEFAULT_PROFILES_FILE=", meanwhile=send)
    assert "fastdds_localhost.xml" in rig.log
