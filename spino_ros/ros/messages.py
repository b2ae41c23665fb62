"""Arrays and results as ROS messages."""

import math
from array import array
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import Pose, Transform, TransformStamped
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan, PointCloud2, PointField
from std_msgs.msg import Header

from spino_ros.core.errors import SpinoError
from spino_ros.core.resize import Size, resize_map
from spino_ros.scene.free_space import FreeSpace
from spino_ros.scene.intrinsics import Intrinsics
from spino_ros.scene.objects import Object3D
from spino_ros.scene.points import XYZ

TRACK_NUMBERS = "x", "y", "z", "vx", "vy", "vz", "length", "width", "height", "score"
TRACK = np.dtype(
    [*((name, "<f4") for name in TRACK_NUMBERS), ("instance", "<u2"), ("label", "u1")], align=True
)
GREY_ENCODINGS = {"uint8": "mono8", "uint16": "16UC1", "int32": "32SC1"}
DISTORTION_TERMS = {
    **dict.fromkeys(("", "plumb_bob", "rational_polynomial", "radtan", "brown_conrady"), 14),
    **dict.fromkeys(("equidistant", "fisheye"), 4),
}
"""As many as OpenCV has for each model."""


def seconds_of(message: Any) -> float:
    """The stamp of a message, or of a header."""
    stamp = getattr(message, "header", message).stamp
    return float(stamp.sec + stamp.nanosec / 1e9)


def new_buffer(length: int, typecode: str = "B") -> "array[int]":
    """For a message's `_data`, since assigning to `data` would copy it, or check every byte.

    Appending would take a sixteenth more, which at 4K is past what the heap keeps.
    """
    return array(typecode, [0]) * length


def filled(message: Any, values: np.ndarray) -> Any:
    message._data = new_buffer(values.nbytes, message.data.typecode)
    np.frombuffer(message.data, np.uint8)[:] = np.ravel(values).view(np.uint8)
    return message


def image_message(
    header: Header,
    pixels: np.ndarray,
    size: Size | None = None,
    buffer: Callable[[int], "array[int]"] = new_buffer,
) -> Image:
    """With `size`, a map is stretched to that as `resize_map` would, straight into the message."""
    height, width = size or pixels.shape[:2]
    encoding = "rgb8" if pixels.ndim == 3 else GREY_ENCODINGS[pixels.dtype.name]
    step = width * pixels[0, 0].nbytes
    image = Image(header=header, height=height, width=width, encoding=encoding, step=step)
    image._data = buffer(height * step)
    rows = resize_map(np.arange(len(pixels), dtype=np.int32)[:, None], (height, 1))[:, 0]
    target = np.frombuffer(image.data, pixels.dtype).reshape(height, width, *pixels.shape[2:])
    resize_map(pixels, (len(pixels), width)).take(rows, 0, target, "clip")
    return image


def jpeg_message(header: Header, rgb: np.ndarray, quality: int) -> CompressedImage:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    _, data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return filled(CompressedImage(header=header, format="rgb8; jpeg compressed bgr8"), data)


def cloud_message(header: Header, points: np.ndarray) -> PointCloud2:
    """From a structured array: (n,), or organized as (rows, columns) with NaN in holes."""
    fields = [
        PointField(
            name=name, offset=offset, datatype=getattr(PointField, kind.name.upper()), count=1
        )
        for name, (kind, offset, *_) in (points.dtype.fields or {}).items()
    ]
    cloud = PointCloud2(header=header, fields=fields, is_dense=points.ndim == 1)
    cloud.height, cloud.width = np.atleast_2d(points).shape
    cloud.point_step, cloud.row_step = points.itemsize, cloud.width * points.itemsize
    return filled(cloud, points)


def xyz_message(header: Header, points: np.ndarray) -> PointCloud2:
    """From (n, 3)."""
    return cloud_message(header, np.ascontiguousarray(points, "<f4").view(XYZ)[:, 0])


def tracks_message(header: Header, objects: Sequence[Object3D]) -> PointCloud2:
    rows = [(*o.position, *o.velocity, *o.size, o.score, o.instance, o.label) for o in objects]
    return cloud_message(header, np.array(rows, TRACK))


def scan_message(header: Header, space: FreeSpace) -> LaserScan:
    first, second, *_, last = space.bearings.tolist()
    scan = LaserScan(header=header, angle_min=first, angle_max=last, angle_increment=second - first)
    scan.range_min, scan.range_max = space.min_range, float(space.max_range)
    scan.ranges.frombytes(space.scan.astype(np.float32).tobytes())
    return scan


def pose_message(position: np.ndarray, rotation: np.ndarray) -> Pose:
    pose, vector = Pose(), cv2.Rodrigues(rotation)[0][:, 0]
    place, turn, angle = pose.position, pose.orientation, math.hypot(*vector)
    place.x, place.y, place.z = position.tolist()
    turn.x, turn.y, turn.z = (vector * math.sin(angle / 2) / (angle or 1)).tolist()
    turn.w = math.cos(angle / 2)
    return pose


def matrix_of(transform: Transform) -> np.ndarray:
    shift, turn, matrix = transform.translation, transform.rotation, np.eye(4)
    matrix[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
    matrix[:3, 3] = shift.x, shift.y, shift.z
    return matrix


def transform_message(header: Header, child: str, matrix: np.ndarray) -> TransformStamped:
    message = TransformStamped(header=header, child_frame_id=child)
    shift = message.transform.translation
    shift.x, shift.y, shift.z = matrix[:3, 3].tolist()
    message.transform.rotation = pose_message(matrix[:3, 3], matrix[:3, :3]).orientation
    return message


def intrinsics_of(info: CameraInfo | None, rectified: bool) -> Intrinsics:
    """The lens of the published picture: P for a rectified one, and else K and D."""
    if info is None:
        raise SpinoError("Metres need a calibration: publish camera_info beside the image.")
    rectified = info.p[0] > 0 and (rectified or not (info.k[0] or any(info.d)))
    matrix = np.reshape(info.p if rectified else info.k, (3, -1))
    distortion = () if rectified else tuple(np.trim_zeros(np.array(info.d), "b").tolist())
    sound = np.isfinite([*matrix.ravel(), *distortion]).all() and (matrix.diagonal()[:2] > 0).all()
    if not (sound and info.width and info.height):
        raise SpinoError(
            "Metres need a calibration, and camera_info has zeros or NaN: calibrate the camera."
        )
    terms = DISTORTION_TERMS.get(info.distortion_model.lower(), 0)
    if len(distortion) > terms:
        raise SpinoError(
            f"The node cannot undo the distortion model {info.distortion_model!r} with "
            f"{len(distortion)} terms: give `image` a rectified topic."
        )
    roi, fisheye = info.roi, not rectified and terms == DISTORTION_TERMS["fisheye"]
    return Intrinsics(
        size=(roi.height or info.height, roi.width or info.width),
        focal=(matrix[0, 0], matrix[1, 1]),
        centre=(matrix[0, 2] - roi.x_offset, matrix[1, 2] - roi.y_offset),
        distortion=(*distortion, *[0.0] * terms)[:terms] if distortion or fisheye else (),
        fisheye=fisheye,
    )
