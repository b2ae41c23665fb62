"""Image files."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from spino_ros.core.errors import SpinoError
from spino_ros.data.encodings import MAX_PIXELS, decompress
from spino_ros.data.intensity import IntensityRange
from spino_ros.system.files import write_file

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def has_picture(file: Path) -> bool:
    """Whether a picture of its name lies beside it."""
    endings = (spelt for ending in IMAGE_SUFFIXES for spelt in (ending, ending.upper()))
    return any(file.with_suffix(ending).exists() for ending in endings)


def read_image(path: Path, intensity: IntensityRange | None = None) -> np.ndarray:
    """(height, width, 3) uint8 RGB, turned upright as its EXIF data says."""
    return decode_picture(_bytes_of(path), path, intensity)


def _bytes_of(path: Path) -> bytes:
    if not path.is_file():
        raise SpinoError(f"The image {path} is missing: restore it, or correct the path.")
    return path.read_bytes()


def decode_picture(
    data: bytes, name: object, intensity: IntensityRange | None = None
) -> np.ndarray:
    """As `read_image`, from a file's bytes."""
    with opened_picture(data, name):
        if (rgb := decompress(data, 0, intensity)) is None:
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
        raise SpinoError(
            f"{name} is damaged or is not an image: replace it, or move it away."
        ) from error


def encode_picture(rgb: np.ndarray, suffix: str) -> bytes:
    """Takes RGB or grey."""
    return cv2.imencode(suffix, rgb if rgb.ndim == 2 else rgb[..., ::-1])[1].tobytes()


def read_mask(path: Path) -> np.ndarray:
    """(height, width) uint8: 255 on the brighter half of the picture's range, and 0 elsewhere.

    What is transparent is 0, whatever its colour. On transparency, black paint counts too.
    """
    with opened_picture(_bytes_of(path), path) as picture:
        rgba = np.asarray(ImageOps.exif_transpose(picture).convert("RGBA"))
    level, painted = rgba[..., :3].max(2), rgba[..., 3] > rgba[..., 3].max() // 2
    if not painted.all():
        mostly_dark = 2 * np.count_nonzero(level[painted] > 127) < painted.sum()
        level = painted.astype(np.uint8) if mostly_dark else level * painted
    return (level > level.max() // 2).astype(np.uint8) * 255


def is_depth_map(path: Path) -> bool:
    """Whether its header says 16-bit grey. A damaged file is left for `read_image` to name."""
    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        return picture.mode.startswith("I")
    return False


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Writes the format that the suffix names."""
    write_file(path, encode_picture(rgb, path.suffix))
