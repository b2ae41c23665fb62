"""Video and compressed depth: a frame is right, or it is left out by name."""

from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from spino_ros import SpinoError
from spino_ros.data.bags.messages import COMPRESSED_IMAGE, played_as
from spino_ros.data.encodings import decode_depth
from spino_ros.data.intensity import IntensityRange
from spino_ros.data.sources import Source
from spino_ros.data.streams.decoder import StreamDecoder
from spino_ros.data.streams.depth import unpack_depth

from bag_kit import (
    PACKET,
    STORE,
    VIDEO,
    camera_info,
    compressed,
    compressed_depth,
    image,
    video_message,
    video_packets,
    write_bag,
)

NOISE = np.random.default_rng(0).integers(0, 256, (12, 40, 3), np.uint8)
WALL = cv2.resize(NOISE, None, fx=8, fy=8, interpolation=cv2.INTER_CUBIC)
PAN = [WALL[:, 3 * number : 3 * number + 100].copy() for number in range(50)]
ENCODERS = {
    "h264": ("h264", {}),
    "h264 baseline": ("h264", {"profile": "baseline"}),
    "h264 in slices": ("h264", {"params": "slices=3:cqm=jvt"}),
    "h264 with B-frames": ("h264", {"tune": "", "params": "b-adapt=0"}),
    "h264 with intra refresh": ("h264", {"intra-refresh": "1"}),
    "h265": ("h265", {}),
    "h265 with B-frames": ("h265", {"tune": ""}),
}


@cache
def packets(encoder):
    codec, options = ENCODERS[encoder]
    return video_packets(PAN, codec, **options)


def decoded(sent):
    """The picture of each frame that has one."""
    decoder, found = StreamDecoder(), {}
    pictures = [p for n, data in sent for p in decoder.feed(video_message(data, n), n)]
    for number, rgb in pictures + decoder.finish():
        try:
            found[number] = rgb(IntensityRange())
        except SpinoError as error:
            assert "keyframe" in str(error) or "Annex B" in str(error)
    return found


def are_the_pan(pictures, numbers):
    return all(
        cv2.absdiff(rgb, PAN[n]).mean() < 8 for rgb, n in zip(pictures, numbers, strict=True)
    )


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("encoder", ["h264", "h265 with B-frames"])
@pytest.mark.parametrize(
    ("topic", "kind", "text"),
    [
        ("/cam/image_compressed", COMPRESSED_IMAGE, "h264"),
        ("/cam/image_raw/ffmpeg", PACKET, "libx264"),
        ("/cam/image_raw/foxglove", VIDEO, ""),
    ],
)
def test_a_bag_of_video_gives_every_frame(tmp_path, storage, encoder, topic, kind, text, caplog):
    sent = [(topic, video_message(data, n, kind, text)) for n, data in packets(encoder)]
    source = Source([write_bag(tmp_path / "bag", sent, storage)])
    frames = list(source)
    assert are_the_pan([frame.rgb for frame in frames], range(50)) and not caplog.text
    (alone,) = source.frames({frames[17].name})
    assert np.array_equal(alone.rgb, frames[17].rgb)
    _, entry = next(source.parts[0].entries([topic]))
    played = STORE.deserialize_cdr(entry.cdr(), played_as(kind))
    assert (played.header.frame_id, bytes(played.data)) == ("optical", packets(encoder)[0][1])


def test_ros1_has_packets_of_another_layout(tmp_path):
    store = get_typestore(Stores.ROS1_NOETIC)
    fields = "Header header\nuint8[] data\nint32 w\nint32 h\nstring encoding\nuint64 pts"
    store.register(get_types_from_msg(fields, PACKET))
    with rosbag1.Writer(tmp_path / "a.bag") as writer:
        topic = writer.add_connection("/cam/image_raw/ffmpeg", PACKET, typestore=store)
        for n, data in packets("h264")[:3]:
            stamp = store.types["builtin_interfaces/msg/Time"](n, 0)
            header = store.types["std_msgs/msg/Header"](n, stamp, "")
            packet = store.types[PACKET](header, np.frombuffer(data, "u1"), 100, 96, "libx264", n)
            writer.write(topic, n + 1, store.serialize_ros1(packet, PACKET))
    assert are_the_pan([frame.rgb for frame in Source([tmp_path / "a.bag"])], range(3))


def test_each_camera_has_its_decoder_and_video_is_the_last_choice(tmp_path):
    sent = [
        (f"/{name}/image_raw/ffmpeg", video_message(packets(name)[n][1], n, PACKET))
        for n in range(4)
        for name in ("h264", "h265")
    ]
    source = Source([write_bag(tmp_path / "two", sent)], ["h264/image_raw", "h265/image_raw"])
    assert are_the_pan([frame.rgb for frame in source], np.arange(8) // 2)
    both = [*sent[::2], ("/h264/image_raw/compressed", compressed(PAN[9]))]
    assert np.array_equal([f.rgb for f in Source([write_bag(tmp_path / "one", both)])], PAN[9:10])


def test_a_bag_that_starts_late_says_so_once(tmp_path, caplog):
    sent = [("/cam/image", video_message(data, n)) for n, data in packets("h264")[3:12]]
    names = [frame.name for frame in Source([write_bag(tmp_path / "late", sent)])]
    assert names == ["late-000007", "late-000008"] and caplog.text.count("next keyframe") == 1
    with pytest.raises(SpinoError, match=r"no frame that can be read.*H\.264.*keyframe"):
        list(Source([write_bag(tmp_path / "short", sent[:5])]))


@pytest.mark.parametrize("encoder", ENCODERS)
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 9), st.sets(st.integers(0, 29), max_size=4))
def test_a_late_start_and_lost_packets_spoil_no_picture(encoder, start, lost):
    whole = decoded(packets(encoder))
    assert list(whole) == list(range(50))
    found = decoded(sent for n, sent in enumerate(packets(encoder)) if n >= start and n not in lost)
    assert {*range(40, 50)} <= found.keys()
    assert all(cv2.absdiff(rgb, whole[n]).mean() < 1 for n, rgb in found.items())


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_a_loss_from_one_keyframe_to_the_same_place_after_the_next(codec):
    sent = video_packets(PAN, codec, "open-gop=0")
    assert list(decoded(sent[:14] + sent[24:])) == [*range(14), *range(30, 50)]


def test_a_cut_packet_costs_the_frames_up_to_the_next_keyframe():
    sent = [(n, data[: len(data) // 2] if n == 10 else data) for n, data in packets("h264")]
    assert list(decoded(sent)) == [*range(10), *range(20, 50)]


def test_parameter_sets_may_come_alone_and_the_codec_may_change():
    (_, first), *rest = packets("h264")[:5]
    cut = first.index(b"\0\0\1\x65")
    found = decoded([(-1, first[:cut]), (0, first[cut:]), *rest, *packets("h265")[10:15]])
    assert list(found) == [*range(5), *range(10, 15)] and are_the_pan(found.values(), found)


@pytest.mark.parametrize("encoder", ["h264", "h265"])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.binary(max_size=30), max_size=4))
def test_the_stream_goes_on_after_any_bytes(encoder, junk):
    sent = packets(encoder)
    found = decoded([*sent[:3], *((3, b"\0\0\1" + data) for data in junk), *sent[10:30]])
    assert {*range(20, 30)} <= found.keys()


def test_another_codec_is_named():
    ((_, rgb),) = StreamDecoder().feed(video_message(b"\x12\0\x0a", kind=VIDEO, text="av1"))
    with pytest.raises(SpinoError, match=r"'av1' video is not H\.264 or H\.265"):
        rgb(IntensityRange())


@pytest.mark.parametrize("codec", ["png", "rvl"])
@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 65534)))
def test_compressed_depth_in_millimetres(codec, values):
    found = decode_depth(unpack_depth(compressed_depth(values, codec)))
    assert found == pytest.approx(values / 1000)


@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_compressed_depth_in_metres_whole_and_cut(codec):
    metres = np.array([[0.5, np.nan, 2, 7.5]] * 9, np.float32)
    sent = compressed_depth(metres, codec)
    assert decode_depth(unpack_depth(sent)) == pytest.approx(metres, abs=0.01, nan_ok=True)
    for length in (0, 5, 14, 30, len(sent.data) - 20):
        with pytest.raises(SpinoError, match="not a whole 16-bit PNG or RVL"):
            unpack_depth(video_message(bytes(sent.data[:length]), text=sent.format))


def test_compressed_depth_in_a_bag_is_found_by_its_plain_name(tmp_path):
    depth = np.full((96, 100), 2000, np.uint16)
    topic = "/cam/depth/compressedDepth"
    sent = [("/cam/camera_info", camera_info()), (topic, compressed_depth(depth))]
    (bag,) = Source([write_bag(tmp_path / "bag", [*sent, ("/cam/image_raw", image(PAN[0]))])]).parts
    assert bag.cameras == ["/cam/image_raw"] and bag.find("cam/depth") == topic
    ((_, entry),) = bag.entries([topic])
    assert decode_depth(unpack_depth(entry.message())) == pytest.approx(depth / 1000)


def test_a_real_robots_compressed_depth_is_its_raw_depth(shared):
    def depths(name, topic):
        (bag,) = Source([shared / "bags/ros1_spot" / name], [topic]).parts
        return [decode_depth(unpack_depth(e.message())) for _, e in bag.entries(bag.cameras)]

    topic = "/spot/depth/frontleft/image"
    assert np.array_equal(depths("compressedDepth.bag", topic), depths("raw.bag", topic))
