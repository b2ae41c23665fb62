"""Arrays and results as ROS messages."""

from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2, PointField
from std_msgs.msg import Header

from spino_ros.core.errors import SpinoError
from spino_ros.scene.points import POINT, Intrinsics

GREY_ENCODINGS = {"uint8": "mono8", "uint16": "16UC1", "int32": "32SC1"}
DISTORTION_TERMS = {
    **dict.fromkeys(("", "plumb_bob", "rational_polynomial", "radtan", "brown_conrady"), 14),
    **dict.fromkeys(("equidistant", "fisheye"), 4),
}
"""As many as OpenCV has for each model."""


def seconds_of(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)


def _filled(message: Any, values: np.ndarray) -> Any:
    """One copy. Assigning to `data` would check every byte in Python."""
    message.data.frombytes(np.ascontiguousarray(values).view(np.uint8).ravel())
    return message


def image_message(header: Header, pixels: np.ndarray) -> Image:
    height, width = pixels.shape[:2]
    encoding = "rgb8" if pixels.ndim == 3 else GREY_ENCODINGS[pixels.dtype.name]
    step = pixels.nbytes // height
    image = Image(header=header, height=height, width=width, encoding=encoding, step=step)
    return _filled(image, pixels)


def jpeg_message(header: Header, rgb: np.ndarray, quality: int) -> CompressedImage:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    _, data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return _filled(CompressedImage(header=header, format="rgb8; jpeg compressed bgr8"), data)


def cloud_message(header: Header, points: np.ndarray) -> PointCloud2:
    fields = [
        PointField(
            name=name, offset=offset, datatype=getattr(PointField, kind.name.upper()), count=1
        )
        for name, (kind, offset, *_) in (POINT.fields or {}).items()
    ]
    cloud = PointCloud2(header=header, height=1, width=len(points), fields=fields, is_dense=True)
    cloud.point_step, cloud.row_step = POINT.itemsize, points.nbytes
    return _filled(cloud, points)


def intrinsics_of(info: CameraInfo | None, rectified: bool) -> Intrinsics:
    """The lens of the published picture: P for a rectified one, and else K and D."""
    if info is None:
        raise SpinoError("Points need a calibration: publish camera_info beside the image.")
    rectified = info.p[0] > 0 and (rectified or not (info.k[0] or any(info.d)))
    matrix = np.reshape(info.p if rectified else info.k, (3, -1))
    distortion = () if rectified else tuple(np.trim_zeros(np.array(info.d), "b").tolist())
    sound = np.isfinite([*matrix.ravel(), *distortion]).all() and (matrix.diagonal()[:2] > 0).all()
    if not (sound and info.width and info.height):
        raise SpinoError(
            "Points need a calibration, and camera_info has zeros or NaN: calibrate the camera."
        )
    terms = DISTORTION_TERMS.get(info.distortion_model.lower(), 0)
    if len(distortion) > terms:
        raise SpinoError(
            f"Points cannot undo the distortion model {info.distortion_model!r} with "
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
