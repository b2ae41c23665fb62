"""A region of interest: the part of a frame that the network sees, with all its tokens."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size, resize_map

Roi = Sequence[float]
"""Left, top, right and bottom, as shares of the frame."""
WHOLE = 0.0, 0.0, 1.0, 1.0
MAX_CELLS = 1 << 20  # of the whole frame's map, which a small region would make as large as 4K


def roi_window(size: Size, roi: Roi) -> tuple[slice, slice]:
    """The rows and columns, of which there is at least one each."""
    if not (len(roi) == 4 and 0 <= roi[0] < roi[2] <= 1 and 0 <= roi[1] < roi[3] <= 1):
        raise SpinoError(
            f"The roi cannot be {list(roi)}: give left, top, right and bottom, from 0 to 1."
        )

    def span(side: int, start: float, stop: float) -> slice:
        first = min(round(start * side), side - 1)
        return slice(first, max(round(stop * side), first + 1))

    return span(size[0], roi[1], roi[3]), span(size[1], roi[0], roi[2])


def roi_size(size: Size, roi: Roi) -> Size:
    rows, columns = roi_window(size, roi)
    return rows.stop - rows.start, columns.stop - columns.start


def placed(found: Panoptic, roi: Roi) -> Panoptic:
    """With its maps moved into the region. The rest of the frame is void, with no confidence."""
    if (inner := roi_size(found.size, roi)) == found.size:
        return found
    whole = np.minimum(1, np.divide(found.ids.shape, inner)) * found.size
    whole *= min(1, math.sqrt(max(MAX_CELLS, found.ids.size) / whole.prod()))
    shape = round(whole[0]), round(whole[1])

    def padded(values: np.ndarray) -> np.ndarray:
        result = np.zeros(shape, values.dtype)
        result[roi_window(shape, roi)] = resize_map(values, roi_size(shape, roi))
        return result

    confidence = None if found.confidence_map is None else padded(found.confidence_map)
    return replace(found, ids=padded(found.ids), confidence_map=confidence).pruned()
