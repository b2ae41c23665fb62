"""A user who knows the true labels, and clicks in the middle of the largest error."""

from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import token_grid
from spino_ros.labelling.clicks.actions import UNLABELLED, Click
from spino_ros.labelling.clicks.labeller import Labeller
from spino_ros.labelling.clicks.outlining import nearest

PIXELS = 120_000  # at which errors are looked for
SPENT = 3  # pixels around a click, in which the user does not click again


class SimulatedUser:
    """An error's size is the sum of its pixels' depths, so that a sliver counts for little.

    That is divided by the clicks that its class has had, to the power of `favour`.
    """

    def __init__(self, labeller: Labeller, background: bool, favour: float) -> None:
        self.labeller, self.background, self.favour = labeller, background, favour
        self._clicks = Counter[int]()
        self._spent: dict[str, np.ndarray] = {}

    def next_click(self, name: str, truth: Panoptic) -> Click | None:
        """Nothing once the frame is right. A drag has two points."""
        truth = replace(truth, size=token_grid(truth.size, PIXELS))
        true, spent = truth.id_map(), self._spent.setdefault(name, np.zeros(truth.size, np.uint8))
        wrong = self._errors(name, truth) & (spent == 0)
        labels = [UNLABELLED, *(self.labeller.state.labels[s.label].id for s in truth.segments)]
        errors = []
        for number, box in enumerate(ndimage.find_objects((true + 1) * wrong)):
            if box:
                size, row, column = _largest(wrong[box] & (true[box] == number))
                size /= (1 + self._clicks[labels[number]]) ** self.favour
                errors.append((size, number, box[0].start + row, box[1].start + column))
        if not errors:
            return None
        _, number, row, column = max(errors)
        self._clicks[labels[number]] += 1
        cv2.circle(spent, (column, row), SPENT, 1, -1)
        click = Click(frame=name, label=labels[number], points=[_point(row, column, truth.size)])
        if self.labeller.state.is_thing(click.label):
            return self._as_part(click, replace(truth, size=self._size(name)).id_map() == number)
        return click

    def _errors(self, name: str, truth: Panoptic) -> np.ndarray:
        """A shown thing stands for the true one that it was clicked on, or else overlaps most.

        Of several that stand for the same, all but the largest are wrong.
        """
        view = self.labeller.view(name)
        shown = replace(view.panoptic, size=truth.size)
        true, found = truth.id_map(), shown.id_map()
        shared = np.zeros((len(truth.segments) + 1, len(shown.segments) + 1))
        shared.flat = np.bincount((true * shared.shape[1] + found).ravel(), minlength=shared.size)
        labels = [[-1, *(segment.label for segment in one.segments)] for one in (truth, shown)]
        right = np.equal.outer(*labels)
        claims = shared * right
        at_dots = replace(truth, size=self._size(name)).id_map()
        for dot in view.dots:
            claims[at_dots[dot.place], view.panoptic.ids[dot.place]] *= 1e3 if dot.thing else 1
        for number, segment in enumerate(truth.segments, 1):
            if segment.instance and not segment.crowd:
                own = claims[number] * (claims.argmax(0) == number)
                right[number] = (own > 0) & (np.arange(len(own)) == own.argmax())
        right[0] |= not self.background
        return ~right[true, found]

    def _as_part(self, click: Click, thing: np.ndarray) -> Click:
        """On a thing that has been clicked before, it is a Shift-click, or else a drag."""
        layers = self.labeller.layers(click.frame)
        kin = {number for number, label in layers.labels.items() if label == click.label}
        place = tuple((np.array(click.points[0][::-1]) * thing.shape).astype(int))
        under = int(layers.things[place])
        earlier = [dot for dot in layers.dots if dot.thing in kin and thing[dot.place]]
        own = {dot.thing for dot in earlier}
        if not own - {under} or under in kin - own:  # a part of another thing is split off first
            return click
        if nearest(layers, kin - {under}, place) <= own:
            return click.model_copy(update={"extend": True})
        start = next(_point(*dot.place, thing.shape) for dot in earlier if dot.thing != under)
        return click.model_copy(update={"points": (*click.points, start)})

    def _size(self, name: str) -> tuple[int, int]:
        return self.labeller.layers(name).things.shape


def _largest(errors: np.ndarray) -> tuple[float, int, int]:
    """The size of the largest part, and its deepest row and column."""
    padded = np.pad(errors, 1).view(np.uint8)
    depth = cv2.distanceTransform(padded, cv2.DIST_L2, 3)
    parts = cv2.connectedComponents(padded, connectivity=4)[1]
    sizes = np.bincount(parts.ravel(), depth.ravel())
    *_, (column, row) = cv2.minMaxLoc(depth * (parts == sizes.argmax()))
    return sizes.max(), row - 1, column - 1


def _point(row: int, column: int, size: tuple[int, ...]) -> tuple[float, float]:
    return (column + 0.5) / size[1], (row + 0.5) / size[0]
