"""One class and instance for each pixel, from the classifier's answer and the user's layers."""

import cv2
import numpy as np
from scipy import ndimage

from spino_ros.core.labels import VOID
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.labelling.clicks.layers import UNPAINTED, Layers
from spino_ros.labelling.clicks.superpixels import Superpixels

SPECK, SMALLEST_THING = 3, 6  # superpixels
GAP = 1  # cells that may lie between two parts of one thing, on each one's side
PART = 0.5  # of a thing's area: what touches it and is smaller belongs to it
HALO = 3  # cells
ROUNDING = 2  # passes. More would wipe out a lone superpixel
EIGHT = np.ones((3, 3), np.uint8)


def fuse(
    probability: np.ndarray,
    superpixels: Superpixels,
    layers: Layers,
    columns: np.ndarray,
    things: np.ndarray,
    suggested: np.ndarray | None,
) -> Panoptic:
    """`probability` is (n, classes + 1), with unlabelled first, and `columns` has its column for
    each class id. `things` says which columns are things. `suggested` has a model's instances."""
    grid = superpixels.grid
    outlined = superpixels.sample(layers.things).reshape(grid)
    of_thing = np.zeros(max(layers.labels, default=0) + 1, int)
    of_thing[[*layers.labels]] = columns[[*layers.labels.values()]]
    clicked = np.zeros(grid, bool)
    clicked.flat[[superpixels.ids[dot.place] for dot in layers.dots]] = True

    # The classifier draws things too large, so beside an outline SAM has the last word.
    near = of_thing[cv2.dilate(outlined, EIGHT, iterations=HALO).ravel().astype(int)]
    halo, probability = np.flatnonzero(things[near] & ~clicked.ravel()), probability.copy()
    probability[halo, near[halo]] = -1
    classes = np.where(outlined > 0, of_thing[outlined], probability.argmax(1).reshape(grid))
    classes = _without_specks(classes, clicked | (outlined > 0), things)
    instances = outlined.astype(int)
    if suggested is not None:
        instances = _with_suggested(instances, suggested.reshape(grid), len(of_thing))
    instances = _grouped(classes, instances * things[classes], things, len(of_thing))
    # A superpixel that an outline cuts through gives what lies outside to its neighbour.
    keys = _spread(instances << 8 | classes, outlined == 0)

    whole = np.arange(len(of_thing)) * things[of_thing] << 8 | of_thing
    present, numbers = np.unique(np.r_[keys.ravel(), whole], return_inverse=True)
    ids = _rounded(numbers[: keys.size].astype(np.uint16).take(superpixels.ids))
    inside = layers.things > 0
    ids[inside] = numbers[keys.size :].take(layers.things[inside])
    table = present.tolist()
    if layers.paint.max() != UNPAINTED:
        _paint(ids, table, layers.paint, columns, things)
    return _tabulated(ids, table)


def _without_specks(classes: np.ndarray, kept: np.ndarray, things: np.ndarray) -> np.ndarray:
    specks = np.zeros(classes.shape, bool)
    for label in np.unique(classes):
        parts = _parts(classes == label, GAP * things[label])
        small = np.bincount(parts.ravel()) < (SMALLEST_THING if things[label] else SPECK)
        small[0] = small[parts[kept]] = False
        specks |= small[parts]
    return _spread(classes, ~specks)


def _with_suggested(outlined: np.ndarray, suggested: np.ndarray, first: int) -> np.ndarray:
    """A model's thing stays, unless the user's outlines hold most of it."""
    areas = np.bincount(suggested.ravel())
    stays = 2 * np.bincount(suggested[outlined == 0], minlength=len(areas)) > areas
    free = (outlined == 0) & (suggested > 0) & stays[suggested]
    return np.where(free, suggested + first, outlined)


def _grouped(classes: np.ndarray, known: np.ndarray, things: np.ndarray, first: int) -> np.ndarray:
    """What no outline holds of a thing's class joins the thing beside it, or is one of its own."""
    instances, number = known.copy(), max(first, known.max())
    for label in np.flatnonzero(things):
        if not (left := (classes == label) & (known == 0)).any():
            continue
        own = known * (classes == label)
        parts, areas = _parts(left, GAP), np.bincount(own.ravel())
        beside = cv2.dilate(own.astype(np.uint16), EIGHT, iterations=1 + 2 * GAP)
        closest = _spread(own, own > 0)
        for part in range(1, parts.max() + 1):
            cells = parts == part
            touched = np.unique(beside[cells & (beside > 0)])
            joins = cells.sum() < PART * areas[touched].sum()
            instances[cells] = closest[cells] if joins else (number := number + 1)
    return instances


def _rounded(ids: np.ndarray) -> np.ndarray:
    """Where the picture has no edge, superpixels are squares, and borders would be stairs."""
    for _ in range(ROUNDING):
        ids = cv2.medianBlur(ids, 5)
    return ids.astype(np.int32)


def _paint(
    ids: np.ndarray, table: list[int], paint: np.ndarray, columns: np.ndarray, things: np.ndarray
) -> None:
    """Paint of a thing's class joins the thing that it overlaps most, or is one of its own."""
    for label in np.unique(paint[paint != UNPAINTED]):
        column = int(columns[label])
        count, parts = cv2.connectedComponents((paint == label).view(np.uint8))
        for part in range(1, count):
            pixels, key = parts == part, column
            if things[column]:
                shared = np.bincount(ids[pixels], minlength=len(table))
                shared *= np.array(table) & 255 == column
                key = (
                    table[shared.argmax()] if shared.any() else (max(table) >> 8) + 1 << 8 | column
                )
            if key not in table:
                table.append(key)
            ids[pixels] = table.index(key)


def _tabulated(ids: np.ndarray, table: list[int]) -> Panoptic:
    shown = [n for n in np.flatnonzero(np.bincount(ids.ravel())).tolist() if table[n] & VOID]
    numbers = np.zeros(len(table), np.int32)
    numbers[shown] = np.arange(1, len(shown) + 1)
    segments = tuple(Segment((table[n] & VOID) - 1, table[n] >> 8) for n in shown)
    return Panoptic(numbers.take(ids), segments, (ids.shape[0], ids.shape[1]))


def _parts(mask: np.ndarray, gap: int) -> np.ndarray:
    grown = cv2.dilate(mask.view(np.uint8), EIGHT, iterations=int(gap))
    return cv2.connectedComponents(grown)[1] * mask


def _spread(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each place takes the value of the nearest known one, if there is any."""
    if known.all() or not known.any():
        return values
    return values[tuple(ndimage.distance_transform_edt(~known, None, False, True))]
