"""Image files."""

from pathlib import Path

import cv2
import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.data.files import atomic

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def read_image(path: Path) -> np.ndarray:
    """(height, width, 3) uint8 RGB, turned upright as its EXIF data says."""
    if not path.is_file():
        raise SpinoError(f"The image {path} is missing: restore it, or correct the path.")
    data = np.fromfile(path, np.uint8)
    bgr = cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None
    if bgr is None:
        raise SpinoError(f"{path} is damaged or is not an image: replace or remove it.")
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def read_mask(path: Path) -> np.ndarray:
    """(height, width) uint8: 255 on the brighter half of the picture's range, and 0 elsewhere."""
    level = read_image(path).max(2)
    return (level > level.max() // 2).astype(np.uint8) * 255


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Writes the format that the suffix names."""
    _, data = cv2.imencode(path.suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    with atomic(path) as draft:
        data.tofile(draft)
