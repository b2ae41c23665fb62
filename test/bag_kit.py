"""Bags as ROS writes them, made with the rosbags library."""

from contextlib import closing
from fractions import Fraction
from itertools import groupby

import av
import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

STORE = get_typestore(Stores.ROS2_HUMBLE)
STORE.register(get_types_from_msg("int32 secret", "acme/msg/Custom"))
PACKET, VIDEO = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket", "foxglove_msgs/msg/CompressedVideo"
for kind, fields in {
    PACKET: "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
    "uint8 flags\nbool is_bigendian\nuint8[] data",
    VIDEO: "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format",
}.items():
    STORE.register(get_types_from_msg(fields, kind))
TYPES = STORE.types


def header(number):
    return TYPES["std_msgs/msg/Header"](TYPES["builtin_interfaces/msg/Time"](number, 7), "optical")


def image(rgb, number=1, step=None):
    height, width, _ = rgb.shape
    fields = height, width, "rgb8", 0, 3 * width if step is None else step, rgb.ravel()
    return TYPES["sensor_msgs/msg/Image"](header(number), *fields)


def compressed(rgb, number=1):
    data = cv2.imencode(".png", rgb[..., ::-1])[1].ravel()
    return TYPES["sensor_msgs/msg/CompressedImage"](header(number), "png", data)


def video_packets(pictures, codec="h264", params="", **options):
    """Each frame's number and its bytes, in the order of sending, with a keyframe in ten."""
    encoder = av.CodecContext.create({"h264": "libx264", "h265": "libx265"}[codec], "w")
    encoder.height, encoder.width = pictures[0].shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 10)
    defaults = {"tune": "zerolatency", "g": "10", "crf": "18"}
    quiet = "log-level=none:" if codec == "h265" else ""
    defaults[f"x{codec[1:]}-params"] = f"{quiet}scenecut=0:{params}"
    encoder.options = {key: value for key, value in (defaults | options).items() if value}
    frames = [av.VideoFrame.from_ndarray(rgb) for rgb in pictures]
    for number, frame in enumerate(frames):
        frame.pts = number
    return [(p.pts, bytes(p)) for frame in [*frames, None] for p in encoder.encode(frame)]


def video_message(data, number=1, kind="sensor_msgs/msg/CompressedImage", text="h264"):
    data, head = np.frombuffer(data, np.uint8), header(number)
    if kind == PACKET:
        return TYPES[kind](head, 0, 0, text, number, 0, False, data)
    if kind == VIDEO:
        return TYPES[kind](head.stamp, head.frame_id, data, text)
    return TYPES[kind](head, text, data)


def compressed_depth(values, codec="png", number=1):
    """From uint16 millimetres or float32 metres, as compressed_depth_image_transport sends them."""
    terms, encoding = np.array([0, 10100, -1009], "<f4"), "16UC1"
    if values.dtype == np.float32:
        inverse = np.nan_to_num(terms[1] / values + terms[2])
        values, encoding = inverse.astype(np.uint16), "32FC1"
    data = cv2.imencode(".png", values)[1].tobytes() if codec == "png" else _rvl(values)
    text = f"{encoding}; compressedDepth {codec}"
    return video_message(terms.tobytes() + data, number, text=text)


def _rvl(values):
    numbers, last = [] if values.flat[0] == 0 else [0], 0
    for measured, run in groupby(values.ravel().tolist(), bool):
        numbers.append(len(run := list(run)))
        for value in run if measured else ():
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
    digits = ""
    for number in numbers if measured else [*numbers, 0]:
        *low, high = (int(digit) for digit in f"{number:o}"[::-1])
        digits += "".join(f"{digit + 8:x}" for digit in low) + str(high)
    words = np.frombuffer(bytes.fromhex(digits + "0" * (-len(digits) % 8)), ">u4")
    return np.array([*values.shape[::-1], *words], "<u4").tobytes()


def camera_info(width=160, height=120):
    roi = TYPES["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    matrices = np.zeros(5), np.arange(9.0) + 1, np.zeros(9), np.zeros(12)
    return TYPES["sensor_msgs/msg/CameraInfo"](header(0), height, width, "", *matrices, 0, 0, roi)


def write_bag(path, messages, storage="mcap", compression=None):
    """`messages` are (topic, message), a tenth of a second apart."""
    if storage == "ros1":
        writer, store = rosbag1.Writer(path), get_typestore(Stores.ROS1_NOETIC)
        writer.chunk_threshold = 1
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer, store = rosbag2.Writer(path, version=8, storage_plugin=plugin), STORE
        if compression:
            mode = rosbag2.CompressionMode[compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    writer.open()
    with closing(writer):
        connections = {}
        for number, (topic, message) in enumerate(messages):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            data = STORE.serialize_cdr(message, kind)
            data = STORE.cdr_to_ros1(data, kind) if storage == "ros1" else data
            writer.write(connections[topic], 10**9 + number * 10**8, data)
    return path
