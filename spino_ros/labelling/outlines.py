"""A prediction as polygons that a person can edit: few corners, no specks, and no gaps.

Polygons lie over each other as layers of paint do. So a floor is one rectangle under all that
stands on it, and a border between two regions is drawn only once.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from scipy import ndimage

from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import resize_map
from spino_ros.labelling.formats.shapes import cropped_masks

PIXELS = 1_300_000  # a larger frame is outlined at this size
SPECK, MINOR_SPECK = 4e-5, 3e-4  # of the frame: for a segment's main piece, and for any other
LOWEST_PRICE, HIGHEST_PRICE = 0.25, 2.7
"""Of a corner, in squared pixels of error for each pixel of its segment's side."""
FRAME_CORNERS, SHAPE_CORNERS = 500, 100
MAX_CANDIDATES, REACH = 1500, 3  # points of a border that may become corners; and pixels
STIFFNESS = 1.0  # keeps a corner on the border where its sides do not say otherwise
HIDDEN = 0.02  # the weight of a border that lies under another polygon

T = TypeVar("T")


class Outline(NamedTuple):
    segment: int
    """As in `Panoptic.ids`: 0 is void."""
    corners: np.ndarray
    """(n, 2): x and y, of pixels' centres."""


def without_specks(panoptic: Panoptic) -> Panoptic:
    """Each speck goes to the regions around it."""
    pieces, owners = _pieces(panoptic.ids)
    areas = np.bincount(pieces.ravel()) / pieces.size
    largest = ndimage.maximum(areas, owners, np.arange(owners.max() + 1))
    main = (areas >= largest[owners] / 4) & (owners > 0)
    specks = (areas < np.where(main, SPECK, MINOR_SPECK)) & (areas < areas.max())
    kept, ids = np.unique(np.append(_filled(panoptic.ids, specks[pieces]), 0), return_inverse=True)
    segments = tuple(panoptic.segments[number - 1] for number in kept[1:])
    return replace(panoptic, ids=ids[:-1].reshape(pieces.shape).astype(np.int32), segments=segments)


def outlines(panoptic: Panoptic) -> list[Outline]:
    """From the lowest to the highest, as exact as a fair number of corners allows."""

    def count(found: list[Outline]) -> int:
        return sum(len(outline.corners) for outline in found)

    return _within(FRAME_CORNERS, partial(_outlines, panoptic), count, LOWEST_PRICE)


def _within(limit: int, draw: Callable[[float], T], count: Callable[[T], int], price: float) -> T:
    """Raises the price until the corners are fewer than `limit`. They fall by its fourth root."""
    while (excess := count(found := draw(price)) / limit) >= 1 and price < HIGHEST_PRICE:
        price = min(HIGHEST_PRICE, 1.15 * price * excess**4)
    return found


def _outlines(panoptic: Panoptic, price: float) -> list[Outline]:
    """Lifts the pieces off one by one, the smallest first. What lay around each closes over it."""
    height, width = panoptic.size
    scale = min(1.0, np.sqrt(PIXELS / (height * width)))
    size = max(1, round(scale * height)), max(1, round(scale * width))
    pieces, owners = _pieces(resize_map(panoptic.ids, size))
    areas = np.bincount(owners, np.bincount(pieces.ravel()))
    enclosed = {n: cv2.contourArea(_border(one.mask)) for n, one in cropped_masks(pieces)}
    *upper, lowest = sorted(enclosed, key=enclosed.__getitem__)
    covered, found = np.zeros(size, bool), []
    for piece in upper:
        border = _border(own := pieces == piece)
        weights = np.where(_is_hidden(border, covered), HIDDEN, 1.0)
        draw = partial(_corners, border, weights, np.sqrt(areas[owners[piece]]))
        corners = _within(SHAPE_CORNERS, draw, len, price)
        covered |= cv2.fillPoly(np.zeros(size, np.uint8), [corners], 1) > 0
        left, top, wide, high = cv2.boundingRect(border)
        box = np.s_[max(0, top - 1) : top + high + 1, max(0, left - 1) : left + wide + 1]
        pieces[box] = _filled(pieces[box], own[box])
        stretch = np.divide((width - 1, height - 1), np.maximum(1, np.subtract(size[::-1], 1)))
        found.append(Outline(int(owners[piece]), (corners * stretch).round()))
    frame = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * [width - 1.0, height - 1.0]
    ground = [Outline(int(owners[lowest]), frame)] if owners[lowest] else []
    return ground + found[::-1]


def _pieces(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A map of the connected pieces, from 0, and each one's value in `ids`."""
    pieces, owners = np.zeros(ids.shape, np.int32), list[int]()
    for value, cropped in cropped_masks(ids):
        count, numbers = cv2.connectedComponents(cropped.mask.astype(np.uint8))
        box, mask = cropped.within((ids.shape[0], ids.shape[1]))
        pieces[box][mask] = numbers[mask] - 1 + len(owners)
        owners += [value] * (count - 1)
    return pieces, np.array(owners)


def _filled(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Each pixel of the gaps takes the nearest value outside them."""
    nearest = ndimage.distance_transform_edt(gaps, return_distances=False, return_indices=True)
    return values[tuple(nearest)]


def _border(mask: np.ndarray) -> np.ndarray:
    """(n, 2): every pixel along the outside of the largest piece."""
    borders, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return max(borders, key=cv2.contourArea)[:, 0]


def _is_hidden(border: np.ndarray, covered: np.ndarray) -> np.ndarray:
    side = 2 * REACH + 1
    deep = cv2.erode(covered.astype(np.uint8), np.ones((side, side), np.uint8))
    return deep[border[:, 1], border[:, 0]] > 0


def _corners(border: np.ndarray, weights: np.ndarray, side: float, price: float) -> np.ndarray:
    """The polygon with the least sum of squared distances to a border and prices of corners."""
    price *= side
    start = int(np.linalg.norm(border - border.mean(0), axis=1).argmax())  # surely a corner
    order = np.arange(start, start + len(border) + 1) % len(border)
    points, weights = border[order].astype(float), weights[order]
    while len(places := _cheapest_path(points, weights, price)) < 4 and price > 1:
        price /= 4
    if len(places) < 4:  # a dot or a line
        return np.resize(points[places], (3, 2)).astype(np.int32)
    return _fitted(points, weights, places).round().astype(np.int32)


def _cheapest_path(points: np.ndarray, weights: np.ndarray, price: float) -> np.ndarray:
    """The places of its corners among the points, with the first and the last."""
    x, y = (points - points[0]).T
    sums = np.cumsum(weights * np.array([x**0, x, y, x * x, x * y, y * y]), axis=1)
    places = np.unique(np.linspace(0, len(x) - 1, MAX_CANDIDATES, dtype=int))
    x, y, sums = x[places], y[places], sums[:, places]
    costs, before = np.zeros(len(places)), np.zeros(len(places), int)
    for end in range(1, len(places)):
        a, b = y[end] - y[:end], x[:end] - x[end]  # each chord is a x + b y + c = 0
        c, norms = -a * x[end] - b * y[end], a * a + b * b
        n, sx, sy, xx, xy, yy = sums[:, end, None] - sums[:, :end]
        squares = a * a * xx + b * b * yy + c * c * n + 2 * (a * b * xy + a * c * sx + b * c * sy)
        total = costs[:end] + np.where(norms, squares / np.maximum(norms, 1), np.inf)
        before[end] = total.argmin()
        costs[end] = total[before[end]] + price
    path = [len(places) - 1]
    while path[-1]:
        path.append(before[path[-1]])
    return places[path[::-1]]


def _fitted(points: np.ndarray, weights: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Corners on the border would cut off every bulge. These lie where the sides fit it best."""
    corners, count = points[places[:-1]], len(places) - 1
    system, pulls = STIFFNESS * np.eye(2 * count), np.zeros(2 * count)
    for side, (start, end) in enumerate(pairwise(places)):
        along, offsets = points[end] - points[start], points[start:end] - points[start]
        normal = np.array([along[1], -along[0]]) / max(1, length := np.hypot(*along))
        shares = (offsets @ along / max(1, length) ** 2).clip(0, 1)[:, None]
        rows = np.hstack([(1 - shares) * normal, shares * normal])
        unknowns = np.arange(2 * side, 2 * side + 4) % (2 * count)
        system[np.ix_(unknowns, unknowns)] += rows.T * weights[start:end] @ rows
        pulls[unknowns] += rows.T * weights[start:end] @ (offsets @ normal)
    moves = np.linalg.solve(system, pulls).reshape(-1, 2)
    return (corners + moves).clip(points.min(0), points.max(0))
