"""Image files."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from spino_ros.core.errors import SpinoError
from spino_ros.data.encodings import MAX_PIXELS, decompress
from spino_ros.data.files import write_file

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def read_image(path: Path) -> np.ndarray:
    """(height, width, 3) uint8 RGB, turned upright as its EXIF data says."""
    if not path.is_file():
        raise SpinoError(f"The image {path} is missing: restore it, or correct the path.")
    return decode_picture(path.read_bytes(), path)


def decode_picture(data: bytes, name: object) -> np.ndarray:
    """As `read_image`, from a file's bytes."""
    with opened_picture(data, name):
        if (rgb := decompress(data)) is None:
            raise ValueError("OpenCV cannot decode it")
    return rgb


@contextmanager
def opened_picture(data: bytes, name: object) -> Iterator[Image.Image]:
    """Reads the header alone, so that a picture past the limit is refused at once."""
    too_large = SpinoError(f"{name} has more than {MAX_PIXELS} pixels: scale it down.")
    try:
        with Image.open(BytesIO(data)) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise too_large
            yield picture
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError, SyntaxError) as error:
        raise SpinoError(f"{name} is damaged or is not an image: replace or remove it.") from error


def encode_picture(rgb: np.ndarray, suffix: str) -> bytes:
    """Takes RGB or grey."""
    return cv2.imencode(suffix, rgb if rgb.ndim == 2 else rgb[..., ::-1])[1].tobytes()


def read_mask(path: Path) -> np.ndarray:
    """(height, width) uint8: 255 on the brighter half of the picture's range, and 0 elsewhere."""
    level = read_image(path).max(2)
    return (level > level.max() // 2).astype(np.uint8) * 255


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Writes the format that the suffix names."""
    write_file(path, encode_picture(rgb, path.suffix))
