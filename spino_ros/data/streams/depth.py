"""The messages of image_transport's `compressedDepth`, in PNG or RVL."""

import struct
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.data.encodings import MAX_PIXELS, RawImage

HEADER = struct.Struct("<4xff")  # the two terms that turn inverse depth into metres
PNG_MAGIC = b"\x89PNG"
LONGEST_NUMBER = 11  # nibbles, of three bits each


def is_compressed_depth(format_text: str) -> bool:
    return "compresseddepth" in format_text.lower()


def unpack_depth(message: Any) -> RawImage:
    """The Image that a CompressedImage of depth was made of. An Image is left as it is."""
    if hasattr(message, "step"):
        return message
    data, text = bytes(message.data), message.format.lower()
    try:
        if data.startswith(PNG_MAGIC):  # the plain `compressed` transport has no header
            values = _from_png(data)
        else:
            values = (_from_rvl if "rvl" in text else _from_png)(data[HEADER.size :])
            if text.startswith("32f"):
                scale, offset = HEADER.unpack_from(data)
                with np.errstate(all="ignore"):
                    values = np.where(values, scale / (values - offset), np.nan).astype("<f4")
    except (ValueError, IndexError, struct.error, cv2.error) as error:
        raise SpinoError(
            f"A compressed depth image is not a whole 16-bit PNG or RVL of at most {MAX_PIXELS} "
            "pixels: use the camera's compressedDepth topic, or its raw one."
        ) from error
    image: Any = SimpleNamespace(is_bigendian=0, step=values.strides[0], data=values.tobytes())
    image.height, image.width = values.shape
    image.encoding = "32FC1" if values.dtype.kind == "f" else "16UC1"
    return image


def _from_png(data: bytes) -> np.ndarray:
    width, height = struct.unpack_from(">II", data, 16)
    if not data.startswith(PNG_MAGIC) or width * height > MAX_PIXELS:
        raise ValueError("no PNG, or too large")
    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None or values.ndim != 2 or values.dtype != np.uint16:
        raise ValueError("not 16-bit grey")
    return values


def _from_rvl(data: bytes) -> np.ndarray:
    """Wilson's code (2017): a count of holes, a count of values, their differences, and again."""
    width, height = struct.unpack_from("<II", data)
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError("too large")
    numbers = _variable_length_numbers(data[8:])
    counts, place, left = [], 0, width * height
    while left > 0:
        counts.append(place)
        holes, run = numbers.item(place), numbers.item(place + 1)
        place, left = place + 2 + run, left - holes - run
    if left:
        raise ValueError("the runs overshoot")
    places = np.add.outer(counts, [0, 1]).ravel()
    zigzag = np.delete(numbers[:place], places)
    measured = np.tile([False, True], len(counts)).repeat(numbers[places])
    values = np.zeros(width * height, np.uint16)
    values[measured] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1))
    return values.reshape(height, width)


def _variable_length_numbers(data: bytes) -> np.ndarray:
    """Words hold nibbles from the top down. A nibble's high bit says that its number goes on."""
    octets = np.frombuffer(data, "<u4", len(data) // 4).byteswap().view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], axis=1).ravel()
    ends = np.flatnonzero(nibbles < 8)
    numbers, longer = nibbles[ends].astype(np.int64), np.arange(len(ends))
    for back in range(1, LONGEST_NUMBER):  # the lowest bits come first
        longer = longer[ends[longer] >= back]
        longer = longer[nibbles[ends[longer] - back] >= 8]
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - back] & 7
    return numbers
