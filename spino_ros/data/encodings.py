"""The pixels of sensor_msgs' Image and CompressedImage, with or without ROS installed."""

import re
from typing import Any, Protocol

import cv2
import numpy as np

from spino_ros.core.errors import SpinoError

MAX_PIXELS = 8192 * 8192

# OpenCV names a Bayer pattern by its second row, from its second column.
BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
# Channels, and the conversion to RGB, for each family of 8- and 16-bit encodings.
FAMILIES: dict[str, tuple[int, int | None]] = {
    "rgb{}": (3, None),
    "bgr{}": (3, cv2.COLOR_BGR2RGB),
    "rgba{}": (4, cv2.COLOR_RGBA2RGB),
    "bgra{}": (4, cv2.COLOR_BGRA2RGB),
    "mono{}": (1, cv2.COLOR_GRAY2RGB),
    "{}uc1": (1, cv2.COLOR_GRAY2RGB),
    "{}uc3": (3, cv2.COLOR_BGR2RGB),
    "{}uc4": (4, cv2.COLOR_BGRA2RGB),
    **{f"bayer_{pattern}{{}}": (1, code) for pattern, code in BAYER.items()},
}
INTERLEAVED = {
    family.format(bits): (f"u{bits // 8}", *layout)
    for family, layout in FAMILIES.items()
    for bits in (8, 16)
}
YUV_422 = {
    **dict.fromkeys(("uyvy", "yuv422"), cv2.COLOR_YUV2RGB_UYVY),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), cv2.COLOR_YUV2RGB_YUY2),
}
YUV_420 = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
DEPTHS = {"16uc1": ("u2", 0.001), "mono16": ("u2", 0.001), "32fc1": ("f4", 1.0)}  # metres a unit


class RawImage(Protocol):
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: Any


def decode_message(message: Any) -> np.ndarray:
    """RGB from an Image or a CompressedImage."""
    if hasattr(message, "encoding"):
        return decode_image(message)
    return decode_compressed(message.data, message.format)


def decode_image(image: RawImage) -> np.ndarray:
    """(height, width, 3) uint8 RGB, which may share the message's memory."""
    encoding = image.encoding.lower()
    if encoding in INTERLEAVED:
        kind, channels, conversion = INTERLEAVED[encoding]
        pixels = _to_bytes(_view(image, kind, channels))
        if encoding.startswith("bayer") and min(image.height, image.width) < 3:
            raise _fault(image, "is too small to hold a Bayer pattern")
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    if encoding in YUV_422:
        if image.width % 2:
            raise _fault(image, "needs an even width")
        return cv2.cvtColor(_view(image, "u1", 2), YUV_422[encoding])
    if encoding in YUV_420:
        if image.width % 2 or image.height % 2:
            raise _fault(image, "needs an even width and height")
        return cv2.cvtColor(_view(image, "u1", 1, planes=1.5), YUV_420[encoding])
    if encoding == "nv24":
        return _decode_nv24(image)
    raise _fault(image, "has an unknown encoding", "publish rgb8, mono8, a Bayer or a YUV encoding")


def decode_compressed(data: Any, format_text: str = "") -> np.ndarray:
    """RGB from a JPEG, PNG or the like. Only a Bayer mosaic needs the message's unreliable text."""
    if (rgb := decompress(data, cv2.IMREAD_IGNORE_ORIENTATION)) is None:
        raise SpinoError(
            f"A compressed image is not a whole JPEG or PNG of at most {MAX_PIXELS} pixels: "
            "check the camera's driver, or use its raw topic."
        )
    if mosaic := re.fullmatch(rf"bayer_({'|'.join(BAYER)})\d+; png compressed\s*", format_text):
        return cv2.cvtColor(rgb[..., 0], BAYER[mosaic[1]])
    return rgb


def decompress(data: Any, flags: int = 0) -> np.ndarray | None:
    """RGB from the bytes of a picture file, or None unless they are 8 or 16 bits and few enough."""
    try:
        bgr = cv2.imdecode(
            np.frombuffer(data, np.uint8), flags | cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        )
    except cv2.error:  # empty, or larger than OpenCV allows
        return None
    if bgr is None or bgr.dtype not in (np.uint8, np.uint16) or bgr.size > 3 * MAX_PIXELS:
        return None
    return cv2.cvtColor(_to_bytes(bgr), cv2.COLOR_BGR2RGB)


def decode_depth(image: RawImage) -> np.ndarray:
    """(height, width) float32 metres. A hole is 0 or not finite."""
    if image.encoding.lower() not in DEPTHS:
        raise _fault(image, "is not depth", "publish 16UC1 millimetres or 32FC1 metres")
    kind, unit = DEPTHS[image.encoding.lower()]
    return np.multiply(_view(image, kind, 1)[..., 0], unit, dtype=np.float32)


def _view(image: RawImage, kind: str, channels: int, planes: float = 1) -> np.ndarray:
    """(rows, width, channels), read by `step` in the message's byte order."""
    dtype = np.dtype((">" if image.is_bigendian else "<") + kind)
    rows, row_bytes = int(image.height * planes), image.width * channels * dtype.itemsize
    if not 0 < image.height * image.width <= MAX_PIXELS:
        raise _fault(image, f"must have from 1 to {MAX_PIXELS} pixels")
    if image.step < row_bytes:
        raise _fault(image, f"has a step of {image.step} where a row takes {row_bytes} bytes")
    if len(image.data) < rows * image.step:
        raise _fault(image, f"has less data than the {rows * image.step} bytes that it needs")
    table = np.frombuffer(image.data, np.uint8, rows * image.step).reshape(rows, image.step)
    return np.ascontiguousarray(table[:, :row_bytes]).view(dtype).reshape(rows, -1, channels)


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    """Sensors of 10 and 12 bits fill only the low end of 16, and would look black."""
    if pixels.dtype.itemsize == 1:
        return pixels
    brightest = pixels[..., :3].max()
    bits = next(bits for bits in (10, 12, 16) if int(brightest) < 1 << bits)
    return (pixels >> (bits - 8)).astype(np.uint8)


def _decode_nv24(image: RawImage) -> np.ndarray:
    """A plane of Y, then one of U and V pairs whose rows take twice the step."""
    luma = _view(image, "u1", 1, planes=3)[: image.height, :, 0]
    planes = np.frombuffer(image.data, np.uint8, 3 * image.height * image.step)
    chroma = planes[image.height * image.step :].reshape(image.height, -1, 2)[:, : image.width]
    # OpenCV has video-range colour only for subsampled formats, so double each pixel.
    doubled = np.dstack([luma, chroma[..., 0], luma, chroma[..., 1]]).reshape(image.height, -1, 2)
    return np.ascontiguousarray(cv2.cvtColor(doubled, cv2.COLOR_YUV2RGB_YUY2)[:, ::2])


def _fault(image: RawImage, cause: str, remedy: str = "check the camera's driver") -> SpinoError:
    return SpinoError(f"A {image.width}x{image.height} {image.encoding!r} image {cause}: {remedy}.")
