"""A frame's marks as maps: its clicked places, its outlined things and its paint."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from spino_ros.core.resize import Size
from spino_ros.labelling.clicks.actions import Brush, Click, Outline, Points

UNPAINTED = -1
SPACING, MAX_DOTS = 20, 12  # pixels between the dots of a scribble; and the most that one has
MIN_LEFT = 0.25  # of a thing. With less than this, another mask has taken its place
SLIVER = np.ones((7, 7), np.uint8)  # what a mask leaves of another, if it is narrower, goes too
SUBPIXEL = 4  # bits

Place = tuple[int, int]
"""A row and a column."""


class Dot(NamedTuple):
    """A clicked pixel, and the number of the thing that it outlined, or 0."""

    place: Place
    label: int
    thing: int = 0


@dataclass(frozen=True, eq=False)
class Layers:
    things: np.ndarray
    """(h, w) uint16: the number of the outlined thing, or 0."""
    paint: np.ndarray
    """(h, w) int16: the brush's class id, or `UNPAINTED`."""
    dots: tuple[Dot, ...] = ()
    labels: dict[int, int] = field(default_factory=dict)
    """Each outlined thing's class id."""
    marks: tuple[Click | Brush, ...] = ()

    @staticmethod
    def blank(size: Size) -> "Layers":
        return Layers(np.zeros(size, np.uint16), np.full(size, UNPAINTED, np.int16))

    def held_by(self, numbers: Iterable[int]) -> np.ndarray:
        """(h, w) bool: the pixels of these things."""
        held = np.zeros(self.things.shape, bool)
        for number in numbers:
            held |= self.things == number
        return held

    def updated(self, marks: tuple[Click | Brush, ...]) -> "Layers":
        """Draws only the new marks, unless one has been undone."""
        layers = self if marks[: len(self.marks)] == self.marks else self.blank(self.paint.shape)
        for mark in marks[len(layers.marks) :]:
            layers = layers.clicked(mark) if isinstance(mark, Click) else layers._brushed(mark)
            layers = replace(layers, marks=(*layers.marks, mark))
        return layers

    def clicked(self, click: Click) -> "Layers":
        layers = self._outlined(click.outline, click.label) if click.outline else self
        thing = click.outline.thing if click.outline else 0
        dots = [Dot(place, click.label, thing) for place in spaced(click.points, self.paint.shape)]
        return replace(layers, dots=(*layers.dots, *dots))

    def _outlined(self, outline: Outline, label: int) -> "Layers":
        things, mask = self.things.copy(), outline.mask.pixels(self.things.shape)
        things[self.held_by(outline.joined)] = outline.thing
        touched = set(np.flatnonzero(np.bincount(things[mask])).tolist()) - {0, outline.thing}
        things[mask] = outline.thing
        rim = cv2.dilate(mask.view(np.uint8), SLIVER) > 0
        for number in touched:
            left = things == number
            solid = cv2.morphologyEx(left.view(np.uint8), cv2.MORPH_OPEN, SLIVER) > 0
            kept = left & (solid | ~rim)
            stays = np.count_nonzero(kept) >= MIN_LEFT * np.count_nonzero(self.things == number)
            things[left & ~kept if stays else left] = 0
        moved = (
            d._replace(thing=outline.thing) if d.thing in outline.joined else d for d in self.dots
        )
        dots = tuple(dot for dot in moved if dot.thing in (0, things[dot.place]))
        labels = self.labels | {outline.thing: label} if outline.thing else self.labels
        return replace(self, things=things, dots=dots, labels=labels)

    def _brushed(self, brush: Brush) -> "Layers":
        """The eraser takes back every mark under it, and with a thing's last dot, the thing."""
        under = _covered(brush, self.paint.shape)
        paint = np.where(
            under, np.int16(UNPAINTED if brush.label is None else brush.label), self.paint
        )
        if brush.label is not None:
            return replace(self, paint=paint)
        dots = tuple(dot for dot in self.dots if not under[dot.place])
        gone = {dot.thing for dot in self.dots} - {dot.thing for dot in dots}
        things = self.things * ~(under | self.held_by(gone))
        return replace(self, things=things, paint=paint, dots=dots)


def spaced(points: Points, size: Size) -> list[Place]:
    """The rows and columns of a few of a scribble's points, with its first and its last."""
    places = np.minimum(np.array(points)[:, ::-1] * size, np.subtract(size, 1)).astype(int)
    along = np.r_[0, np.linalg.norm(np.diff(places, axis=0), axis=1).cumsum()]
    stops = np.linspace(0, along[-1], min(MAX_DOTS, 1 + int(along[-1] / SPACING + 0.5)))
    return [(row, column) for row, column in places[np.unique(along.searchsorted(stops))].tolist()]


def _covered(brush: Brush, size: Size) -> np.ndarray:
    covered = np.zeros(size, np.uint8)
    points = np.array([brush.points[0], *brush.points]) * size[::-1] - 0.5
    line = (points * (1 << SUBPIXEL)).round().astype(np.int32)
    width = max(1, round(2 * brush.radius * size[1]))
    cv2.polylines(covered, [line], False, 1, width, shift=SUBPIXEL)
    return covered > 0
