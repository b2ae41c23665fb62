"""What the heads should answer for a view. Every map is (h, w), at the heads' stride."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size, resize_image, resize_map
from spino_ros.nets.adapter import STRIDE

SMALL_AREA, SMALL_WEIGHT = 4096 / (2048 * 1024), 3.0  # the paper's, as a share of the frame


def resized(truth: Panoptic, size: Size) -> Panoptic:
    confidence = None if truth.confidence_map is None else resize_image(truth.confidence_map, size)
    return Panoptic(resize_map(truth.ids, size), truth.segments, size, confidence)


def targets_at_stride(
    class_weights: np.ndarray,
    instance_targets: Callable[[Panoptic], dict[str, np.ndarray]],
    truth: Panoptic,
) -> dict[str, np.ndarray]:
    """A pixel weighs by its class, and a pseudo-label's also by how sure its generator was."""
    truth = resized(truth, (truth.size[0] // STRIDE, truth.size[1] // STRIDE))
    targets = semantic_targets(truth)
    weights = truth.paint([class_weights[s.label] for s in truth.segments], 0, np.float32)
    targets["weight"] *= weights * truth.confidence() / 255
    return targets | instance_targets(truth)


def single_things(truth: Panoptic) -> np.ndarray:
    """The ids of single things, with 0 elsewhere."""
    single = [i * (s.instance > 0 and not s.crowd) for i, s in enumerate(truth.segments, 1)]
    return truth.paint(single, 0, np.int32)


def known_cells(truth: Panoptic) -> np.ndarray:
    """Where `single_things` can be trusted."""
    no_crowd = truth.paint([not segment.crowd for segment in truth.segments], False, bool)
    return no_crowd & (truth.confidence() > 0)


def semantic_targets(truth: Panoptic) -> dict[str, np.ndarray]:
    """`label`, and a `weight` that is higher on small instances."""
    things = single_things(truth)
    small = np.bincount(things.ravel()) < SMALL_AREA * things.size
    weight = np.where(small[things] & (things > 0), SMALL_WEIGHT, 1)
    return {"label": truth.semantic(), "weight": weight.astype(np.float16)}


def boundary_targets(truth: Panoptic) -> dict[str, np.ndarray]:
    """`boundary` is 1 where one of the eight neighbours is another instance.

    Its weight is on and around things, where fusion asks, and highest where two of them meet.
    """
    things, known = single_things(truth), known_cells(truth)
    highest = ndimage.maximum_filter(things, 3)
    boundary = highest != ndimage.minimum_filter(things, 3)
    meeting = highest > ndimage.minimum_filter(np.where(things, things, things.max() + 1), 3)
    weight = (ndimage.maximum_filter(things, 5) > 0) * known * np.where(meeting, 4, 1)
    return {"boundary": boundary.astype(np.float16), "boundary_weight": weight.astype(np.float16)}


def centre_targets(truth: Panoptic, spread: float | None = None) -> dict[str, np.ndarray]:
    """A `centre` heat map, and on each thing its `offset` (2, h, w) to the centre and its `side`.

    Lengths are in cells. A thing's side is the root of its area, and 0 marks all other cells.
    A peak's width is `spread`, or else follows the side.
    """
    things, known = single_things(truth), known_cells(truth)
    grid = np.indices(things.shape, np.float32)
    areas = np.bincount(things.ravel())
    sums = np.stack([np.bincount(things.ravel(), axis.ravel()) for axis in grid])
    centres = sums / np.maximum(areas, 1)
    sides = np.sqrt(areas)
    sides[0] = 0
    heat = np.zeros(things.shape)
    for number in np.flatnonzero(sides):
        sigma = spread or max(0.8, sides[number] / 8)
        down, across = (
            np.exp(-((np.arange(length) - round(centre)) ** 2) / (2 * sigma**2))
            for length, centre in zip(things.shape, centres[:, number], strict=True)
        )
        np.maximum(heat, np.outer(down, across), out=heat)
    # The class map is finer than the offsets, so it asks for them just outside a thing too.
    grown = np.where(things, things, ndimage.maximum_filter(things, 3))
    return {
        "centre": heat.astype(np.float16),
        "known": known,
        "offset": (centres[:, grown] - grid).astype(np.float16),
        "side": sides[grown].astype(np.float16),
    }
