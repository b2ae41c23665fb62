"""Folders, bags and videos as other people's recorders, cameras and phones write them."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore

from spino_ros import SpinoError
from spino_ros.data.encodings import decode_compressed
from spino_ros.data.images import read_image, read_mask
from spino_ros.data.sources import Source

from bag_kit import STORE, TYPES, header, image, write_bag
from kit import BALL, save, scene, write_dataset

RGB = scene(0, (96, 128), [(BALL, 40, 40, 20)]).frame.rgb
GREY = np.tile(np.linspace(0, 224, 128).astype(np.uint16), (96, 1))


def write_clip(path, frames=None, **settings):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("h264", 10, width=128, height=96)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for frame in frames or [av.VideoFrame.from_ndarray(RGB) for _ in range(3)]:
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def sixteen_bit_stream(folder, *frames):
    """The grey levels that a bag of these counts is read as."""
    messages = [
        TYPES["sensor_msgs/msg/Image"](header(1), 96, 128, "mono16", 0, 256, data.view("u1"))
        for data in (counts.astype("<u2").ravel() for counts in frames)
    ]
    bag = write_bag(folder / "bag", [("/cam/image_raw", message) for message in messages])
    return [frame.rgb[..., 0].astype(int) for frame in Source([bag])]


def test_all_in_a_folder_is_read_or_named(tmp_path, caplog):
    write_bag(tmp_path / "run", [("/cam/image_raw", image(RGB))] * 2)
    for name in ("a.mp4", "b.mts", "c.h264"):
        write_clip(tmp_path / name)
    save(tmp_path / "thumbnail.jpg", RGB), save(tmp_path / "older/1.png", RGB)
    (tmp_path / "photo.heic").touch(), (tmp_path / "notes.txt").touch()
    source = Source([tmp_path])
    assert source.count() == len([*source]) == 2 + 9 + 1
    assert "photo.heic, older/1.png." in caplog.text and "notes" not in caplog.text


def test_a_dataset_is_its_images_and_nothing_is_left_out(tmp_path, caplog):
    assert [f.name for f in Source([write_dataset(tmp_path, [scene(0)])])] == ["frame0"]
    assert not caplog.text


def test_depth_maps_beside_colour_pictures_are_passed_over(tmp_path, caplog):
    save(tmp_path / "rgb_0.jpg", RGB), save(tmp_path / "depth_0.png", RGB)
    cv2.imwrite(tmp_path / "0.png", 10 * GREY)
    assert [frame.name for frame in Source([tmp_path])] == ["rgb_0"]
    assert "0.png, depth_0.png" in caplog.text
    (tmp_path / "rgb_0.jpg").unlink()
    assert Source([tmp_path]).count() == 2


def test_a_realsense_viewer_bag(tmp_path):
    kind, store = "sensor_msgs/msg/Image", get_typestore(Stores.ROS1_NOETIC)
    data = bytes(STORE.cdr_to_ros1(STORE.serialize_cdr(image(RGB), kind), kind))
    with rosbag1.Writer(tmp_path / "viewer.bag") as writer:
        for stream in ("sensor_1/Color_0", "sensor_0/Depth_0", "sensor_0/Infrared_1"):
            topic = writer.add_connection(f"/device_0/{stream}/image/data", kind, typestore=store)
            writer.write(topic, 1, data + np.float32(0.001).tobytes())
    (frame,) = Source([tmp_path / "viewer.bag"])
    assert np.array_equal(frame.rgb, RGB)


@pytest.mark.parametrize(
    ("text", "color"),
    [
        ("bayer_rggb8; jpeg compressed ", (200, 90, 10)),
        ("bayer_bggr8; jpeg compressed", (10, 90, 200)),
        ("bayer_rggb8; jpeg compressed mono8", (200, 200, 200)),
    ],
)
def test_a_bayer_jpeg_gets_its_colours(text, color):
    data = cv2.imencode(".jpg", np.tile(np.uint8([[200, 90], [90, 10]]), (8, 8)))[1]
    assert decode_compressed(data, text)[8, 8].tolist() == pytest.approx(color, abs=8)


def test_half_a_jpeg_is_refused_by_an_opencv_that_would_fill_it_in(tmp_path, monkeypatch):
    decode, whole = cv2.imdecode, save(tmp_path / "a.jpg", RGB).read_bytes()
    monkeypatch.setattr(
        cv2, "imdecode", lambda data, flags: decode(np.append(data, np.uint8([255, 0xD9])), flags)
    )
    with_thumbnail = whole[:2] + b"\xff\xe1\0\6\xff\xd8\xff\xd9" + whole[2:]
    assert decode_compressed(with_thumbnail + bytes(99)).shape == RGB.shape
    (tmp_path / "a.jpg").write_bytes(half := with_thumbnail[: len(whole) // 2])
    for read in (lambda: decode_compressed(half), lambda: read_image(tmp_path / "a.jpg")):
        with pytest.raises(SpinoError, match=r"whole|damaged"):
            read()


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_stream_stays_steady_past_stuck_pixels_a_wild_frame_and_the_dark(tmp_path, bits):
    counts = GREY << bits - 8
    counts[0] = counts[40, 40] = 65535
    frames = [*[counts] * 4, np.full_like(counts, 65535), counts, counts // 8]
    *_, before, _, after, dark = sixteen_bit_stream(tmp_path, *frames)
    assert np.array_equal(before[41:], GREY[41:]) and np.array_equal(after, before)
    assert np.abs(dark[41:] - GREY[41:] / 8).max() <= 1
    (alone,) = Source([tmp_path / "bag"]).frames({"bag-000006"})
    assert np.array_equal(alone.rgb[..., 0], dark)


def test_thermal_counts_use_the_grey_levels_and_a_shutter_stays_blank(tmp_path):
    counts = 7800 + GREY * 400.0 / GREY.max()
    shutter = np.random.default_rng(0).normal(8000, 2, GREY.shape)
    fire = np.where(np.arange(96)[:, None] < 6, 17000, counts)
    warm, blank, again = sixteen_bit_stream(tmp_path, counts, shutter, fire)
    assert np.ptp(warm) > 180 and blank.std() < 2 and np.abs(again - warm)[6:].max() <= 6


def test_a_folder_and_a_video_of_sixteen_bits_are_streams_too(tmp_path):
    save(tmp_path / "in/thumbnail.jpg", RGB), (tmp_path / "in/metadata.yaml").touch()
    for number, gain in enumerate((16, 16, 16, 2)):
        cv2.imwrite(tmp_path / f"in/{number}.png", gain * GREY)
    means = [frame.rgb.mean() for frame in Source([tmp_path / "in"])]
    assert means[:4] == pytest.approx([112, 112, 112, 14], abs=1)
    with av.open(str(tmp_path / "thermal.mkv"), "w") as file:
        stream = file.add_stream("ffv1", 10, width=128, height=96, pix_fmt="gray16le")
        file.mux(stream.encode(av.VideoFrame.from_ndarray(7800 + 2 * GREY, "gray16le")))
    (frame,) = Source([tmp_path / "thermal.mkv"])
    assert np.ptp(frame.rgb) > 180


def test_wide_pixels_are_made_square(tmp_path):
    frames = Source([write_clip(tmp_path / "wide.mp4", sample_aspect_ratio=Fraction(3, 2))])
    assert {frame.size for frame in frames} == {(96, 192)}


@pytest.mark.parametrize(
    ("transfer", "red", "grey"),
    [(18, (0.549, 0.184, 0.09), 0.448), (16, (0.474, 0.281, 0.184), 0.417)],
)
def test_hdr_video_gets_ordinary_colours(tmp_path, transfer, red, grey):
    """The signals are those of (200, 0, 0) and of mid grey in BT.2020, with HLG and with PQ."""
    signal = np.where(np.arange(128)[:, None] < 64, red, grey) * np.ones((96, 1, 1))
    frame = av.VideoFrame.from_ndarray((65535 * signal).astype(np.uint16), "rgb48le")
    frame = frame.reformat(format="yuv420p10le", dst_colorspace=9)
    tags = {"pix_fmt": "yuv420p10le", "colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    (found,) = Source([write_clip(tmp_path / "phone.mov", [frame], **tags)])
    assert found.rgb[48, 20].tolist() == pytest.approx((200, 0, 0), abs=25)
    assert found.rgb[48, 100].tolist() == pytest.approx((128,) * 3, abs=6)


@pytest.mark.parametrize(("paint", "alpha"), [(255, 255), (0, 255), (255, 100)])
def test_a_mask_on_transparency_is_what_was_painted(tmp_path, paint, alpha):
    picture = np.full((10, 10, 4), (255, 255, 255, 0), np.uint8)
    picture[8:] = paint, paint, paint, alpha
    Image.fromarray(picture).save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png") > 0, picture[..., 3] > 0)
