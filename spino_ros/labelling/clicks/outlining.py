"""What a click does to a frame's things: it takes a new one, or adds, cuts, splits or joins."""

from collections.abc import Callable

import cv2
import numpy as np

from spino_ros.labelling.clicks.actions import Click, Mask, Outline
from spino_ros.labelling.clicks.layers import Layers, spaced
from spino_ros.labelling.clicks.superpixels import SIDE, Superpixels

MAX_PROMPTS = 8  # points, on the thing and again off it
PURITY, LEAK = 1.0, 0.6
Place = tuple[int, int]
Prompt = Callable[[np.ndarray], list[tuple[np.ndarray, float]]]


def cut(click: Click, layers: Layers, wanted: np.ndarray) -> Outline | None:
    """A click of stuff on a thing takes out of it what the classifier has `wanted` there."""
    places = spaced(click.points, wanted.shape)
    hit = {layers.things[place] for place in places} - {0}
    if not hit:
        return None
    return Outline(mask=Mask.of(_reached(wanted & np.isin(layers.things, [*hit]), places)), thing=0)


def take(
    click: Click,
    layers: Layers,
    kin: set[int],
    wanted: np.ndarray,
    superpixels: Superpixels,
    prompt: Prompt,
) -> Outline:
    """A click of a thing's class. `kin` are the outlined things of that class.

    A single click on one of them splits it. A scribble joins all that it crosses.
    """
    places = spaced(click.points, wanted.shape)
    hit = {int(layers.things[place]) for place in places} & kin
    own = hit if click.extend or len(places) > 1 else set()
    if click.extend:
        own = own | nearest(layers.things, kin - hit, places[0])
    on = places + [dot[:2] for dot in layers.dots if dot.thing in own]
    off = [dot[:2] for dot in layers.dots if dot.thing in hit - own]
    off = [place for place in off if np.hypot(*np.subtract(place, places[0])) > SIDE]
    signed = [(*p, 1) for p in on[:MAX_PROMPTS]] + [(*p, 0) for p in off[:MAX_PROMPTS]]
    points = np.array([(c + 0.5, r + 0.5, sign) for r, c, sign in signed]) / (
        *wanted.shape[::-1],
        1,
    )

    others = np.isin(layers.things, [*(kin - own - hit)])
    found = prompt(points)
    mask = _best(found, wanted & ~others, signed) if found else _reached(wanted, places)
    mask &= ~others
    if any(mask[place] for place in off):
        mask &= _nearer(on, off, mask.shape)
    for place in places:
        if not mask[place]:
            mask |= superpixels.ids == superpixels.ids[place]
    number = min(own, default=max(layers.labels, default=0) + 1)
    return Outline(mask=Mask.of(mask), thing=number, joined=tuple(own - {number}))


def nearest(things: np.ndarray, among: set[int], place: Place) -> set[int]:
    """The one of these things that comes closest to a place, if any of them shows."""
    rows, columns = np.nonzero(np.isin(things, [*among]))
    if not len(rows):
        return set()
    closest = np.hypot(rows - place[0], columns - place[1]).argmin()
    return {int(things[rows[closest], columns[closest]])}


def _best(
    found: list[tuple[np.ndarray, float]], wanted: np.ndarray, signed: list[tuple[int, int, int]]
) -> np.ndarray:
    """A good mask holds its class alone, and ends where that does: a wheel's goes on as car."""
    side = found[0][0].shape
    small = cv2.resize(wanted.view(np.uint8), side[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    rows, columns, signs = np.array(signed).T
    places = rows * side[0] // wanted.shape[0], columns * side[1] // wanted.shape[1]

    def score(one: tuple[np.ndarray, float]) -> float:
        inside = one[0] > 0
        around = (cv2.dilate(inside.view(np.uint8), np.ones((7, 7))) > 0) & ~inside
        purity, leak = (small[part].sum() / max(1, part.sum()) for part in (inside, around))
        obeyed = (inside[places] == signs).mean()
        return one[1] * purity**PURITY * (1 - LEAK * leak) * (0.5 + obeyed)

    return cv2.resize(max(found, key=score)[0], wanted.shape[::-1]) > 0


def _reached(mask: np.ndarray, places: list[Place]) -> np.ndarray:
    """The parts of a mask that hold one of the places."""
    parts = cv2.connectedComponents(mask.view(np.uint8))[1]
    return mask & np.isin(parts, [parts[place] for place in places])


def _nearer(on: list[Place], off: list[Place], size: tuple[int, ...]) -> np.ndarray:
    def distance(places: list[Place]) -> np.ndarray:
        free = np.ones(size, np.uint8)
        free[tuple(np.transpose(places))] = 0
        return cv2.distanceTransform(free, cv2.DIST_L2, 3)

    return distance(on) < distance(off)
