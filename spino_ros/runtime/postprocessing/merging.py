"""Where the heads' own instances are better than the outlines.

SAM may take a bike's wheels for two things, or a rider and the bike for one.
"""

import numpy as np
from scipy import ndimage

from spino_ros.core.labels import VOID

PART = 0.6  # of an outline lies in the instance that it is a part of
MAX_PARTS = 2  # more are a crowd
COVERED = 0.85  # of an instance: outlines that hold as much are things that the heads merged
SWALLOWED, CLEAR_BOUNDARY = 0.2, 0.6


def merge_instances(
    from_sam: np.ndarray, classes: list[int], own: np.ndarray, labels: np.ndarray, maps: np.ndarray
) -> tuple[np.ndarray, list[int]]:
    """The outlines and their classes, with some of the `own` instances, of `labels`, among them."""
    areas, drawn = np.bincount(from_sam.ravel()), np.array([VOID, *classes])
    kept, classes = from_sam.copy(), list(classes)
    for number, tight in enumerate(ndimage.find_objects(own), 1):
        box = tuple(slice(max(0, span.start - 1), span.stop + 1) for span in tight)
        inside, under = own[box] == number, from_sam[box]
        label = labels[box][inside][0]
        alike, foreign = drawn == label, (drawn != label) & (drawn != VOID)
        shared = np.bincount(under[inside], minlength=len(areas))
        mass = np.bincount(under[inside], maps[label][box][inside], len(areas))
        mass = mass / mass.sum()

        parts = alike & (shared > PART * areas)
        matched = (alike & (2 * shared > areas + inside.sum() - shared)).any()
        in_parts = 0 < parts.sum() <= MAX_PARTS and not matched and mass[alike].sum() < COVERED
        seam = ndimage.binary_dilation(inside) & ~inside & foreign[under]
        swallowed = mass[alike].sum() < SWALLOWED <= mass[foreign].sum()
        if in_parts or (swallowed and (maps[-1][box][seam] - CLEAR_BOUNDARY).sum() > 0):
            classes.append(int(label))
            kept[np.isin(kept, np.flatnonzero(parts))] = 0
            kept[box][inside] = len(classes)
    return kept, classes
