"""What a click does to a frame's things: it takes a new one, or adds, cuts, splits or joins."""

from collections.abc import Callable

import cv2
import numpy as np

from spino_ros.core.resize import resize_map
from spino_ros.labelling.clicks.actions import Click, Mask, Outline
from spino_ros.labelling.clicks.layers import Layers, Place, spaced
from spino_ros.labelling.clicks.superpixels import SIDE, Superpixels

MAX_PROMPTS = 8  # points on the thing, and again off it
LEAK = 0.6  # of its score, which a mask loses if its class goes on all around it
MIN_SCORE = 0.2  # below which the classifier's own region is the better mask
ISLAND, ISLAND_SHARE = 200, 0.02  # pixels; and of a mask. A part below both is SAM's noise
AROUND = np.ones((7, 7), np.uint8)

Proposals = list[tuple[np.ndarray, float]]


def cut(click: Click, layers: Layers, wanted: np.ndarray) -> Outline | None:
    """A click of stuff on a thing takes out of it what the classifier has `wanted` there."""
    places = spaced(click.points, wanted.shape)
    if hit := {layers.things[place] for place in places} - {0}:
        return Outline(mask=Mask.of(_reached(wanted & layers.held_by(hit), places)), thing=0)
    return None


def take(
    click: Click,
    layers: Layers,
    kin: set[int],
    wanted: np.ndarray,
    superpixels: Superpixels,
    prompt: Callable[[np.ndarray], Proposals],
) -> Outline:
    """A click of a thing's class. `kin` are the outlined things of that class.

    A single click on one of them splits it. A scribble joins all that it crosses.
    """
    places = spaced(click.points, wanted.shape)
    hit = {int(layers.things[place]) for place in places} & kin
    own = hit if click.extend or len(places) > 1 else set()
    if click.extend:
        own = own | nearest(layers, kin - hit, places[0])
    on = (places + [dot.place for dot in layers.dots if dot.thing in own])[:MAX_PROMPTS]
    off = [dot.place for dot in layers.dots if dot.thing in hit - own][:MAX_PROMPTS]
    off = [place for place in off if np.hypot(*np.subtract(place, places[0])) > SIDE]
    shares = (np.array(on + off)[:, ::-1] + 0.5) / wanted.shape[::-1]
    points = np.c_[shares, [1] * len(on) + [0] * len(off)]

    free = ~layers.held_by(kin - hit - own)
    logits = _best(prompt(points), wanted & free, points)
    if logits is None:
        mask = (cv2.medianBlur(_reached(wanted & free, places).view(np.uint8), 5) > 0) & free
    else:
        mask = _without_islands((cv2.resize(logits, wanted.shape[::-1]) > 0) & free)
    if any(mask[place] for place in off):
        mask &= _distance(on, mask.shape) < _distance(off, mask.shape)
    for place in places:
        if not mask[place]:
            mask |= superpixels.ids == superpixels.ids[place]
    number = min(own, default=max(layers.labels, default=0) + 1)
    return Outline(mask=Mask.of(mask), thing=number, joined=tuple(own - {number}))


def nearest(layers: Layers, among: set[int], place: Place) -> set[int]:
    """The one of these things that comes closest to a place, if any of them shows."""
    rows, columns = np.nonzero(layers.held_by(among))
    if not len(rows):
        return set()
    closest = np.hypot(rows - place[0], columns - place[1]).argmin()
    return {int(layers.things[rows[closest], columns[closest]])}


def _best(found: Proposals, wanted: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """A good mask holds its class alone, and ends where that does: a wheel's goes on as car."""
    best, least = None, MIN_SCORE
    for logits, quality in found:
        inside, small = logits > 0, resize_map(wanted.view(np.uint8), logits.shape)
        around = (cv2.dilate(inside.view(np.uint8), AROUND) > 0) & ~inside
        purity, leak = (small[part].sum() / max(1, part.sum()) for part in (inside, around))
        columns, rows = (points[:, :2] * logits.shape[::-1]).astype(int).T
        obeyed = (inside[rows, columns] == points[:, 2]).mean()
        if (score := quality * purity * (1 - LEAK * leak) * (1 + 2 * obeyed) / 3) > least:
            best, least = logits, score
    return best


def _reached(mask: np.ndarray, places: list[Place]) -> np.ndarray:
    """The parts of a mask that hold one of the places."""
    parts = cv2.connectedComponents(mask.view(np.uint8))[1]
    return mask & np.isin(parts, [parts[place] for place in places])


def _without_islands(mask: np.ndarray) -> np.ndarray:
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    return mask & np.take(areas >= min(ISLAND, ISLAND_SHARE * areas[1:].sum()), parts.astype(int))


def _distance(places: list[Place], size: tuple[int, ...]) -> np.ndarray:
    free = np.ones(size, np.uint8)
    free[tuple(np.transpose(places))] = 0
    return cv2.distanceTransform(free, cv2.DIST_L2, 3)
