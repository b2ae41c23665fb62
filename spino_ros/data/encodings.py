"""The pixels of sensor_msgs' Image and CompressedImage, with or without ROS installed."""

import re
from typing import Any, Protocol

import cv2
import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.data.intensity import IntensityRange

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


def decode_image(image: RawImage, intensity: IntensityRange | None = None) -> np.ndarray:
    """(height, width, 3) uint8 RGB, which may share the message's memory."""
    encoding = image.encoding.lower()
    if encoding in INTERLEAVED:
        kind, channels, conversion = INTERLEAVED[encoding]
        grey = conversion == cv2.COLOR_GRAY2RGB
        pixels = (intensity or IntensityRange())(_view(image, kind, channels), grey)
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


def decode_compressed(
    data: Any, format_text: str = "", intensity: IntensityRange | None = None
) -> np.ndarray:
    """RGB from a JPEG, PNG or the like. Only a Bayer mosaic needs the message's unreliable text."""
    mosaic = re.match(rf"bayer_({'|'.join(BAYER)})(?!.*mono)", format_text)
    conversion = BAYER[mosaic[1]] if mosaic else cv2.COLOR_GRAY2RGB
    if (rgb := decompress(data, cv2.IMREAD_IGNORE_ORIENTATION, intensity, conversion)) is None:
        raise SpinoError(
            f"A compressed image is not a whole JPEG or PNG of at most {MAX_PIXELS} pixels: "
            "check the camera's driver, or use its raw topic."
        )
    return rgb


def decompress(
    data: Any,
    flags: int = 0,
    intensity: IntensityRange | None = None,
    from_grey: int = cv2.COLOR_GRAY2RGB,
) -> np.ndarray | None:
    """RGB from the bytes of a picture file, or None unless it is whole, and of 8 or 16 bits."""
    if _is_cut_jpeg(data := bytes(data)):
        return None
    try:
        flags |= cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        found = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:  # empty, or larger than OpenCV allows
        return None
    if found is None or found.dtype not in (np.uint8, np.uint16):
        return None
    if found.shape[0] * found.shape[1] > MAX_PIXELS:
        return None
    conversion = from_grey if found.ndim == 2 else cv2.COLOR_BGR2RGB
    pixels = (intensity or IntensityRange())(np.atleast_3d(found), conversion == cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(pixels, conversion)


def _is_cut_jpeg(data: bytes) -> bool:
    """OpenCV before 4.11 fills in what is missing. An embedded thumbnail has an end of its own."""
    if not data.startswith(b"\xff\xd8"):
        return False
    place = 2
    while data.startswith(b"\xff", place) and data[place + 1 : place + 2] not in b"\xda\xff":
        place += 2 + int.from_bytes(data[place + 2 : place + 4], "big")  # up to the first scan
    return data.find(b"\xff\xd9", place) < 0


def decode_depth(image: RawImage) -> np.ndarray:
    """(height, width) float32 metres. A hole is 0 or not finite."""
    if image.encoding.lower() not in DEPTHS:
        raise _fault(image, "is not depth", "publish 16UC1 millimetres or 32FC1 metres")
    kind, unit = DEPTHS[image.encoding.lower()]
    values = _view(image, kind, 1)[..., 0]
    if kind == "u2":  # a saturated count is no distance
        values = np.where(values == 0xFFFF, 0, values)
    return np.multiply(values, unit, dtype=np.float32)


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
