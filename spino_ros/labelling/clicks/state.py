"""What a list of actions comes to: the classes, each frame's marks, and the accepted frames."""

from dataclasses import dataclass, field, replace

import numpy as np

from spino_ros.core.drawing import distinct_color
from spino_ros.core.errors import SpinoError
from spino_ros.core.labels import VOID, Category, LabelSpace, name_key
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.core.resize import Size
from spino_ros.labelling.clicks.actions import (
    UNLABELLED,
    Accept,
    Action,
    Brush,
    Click,
    Define,
    Merge,
    Region,
    Reopen,
    Start,
)


@dataclass(frozen=True, eq=False)
class State:
    classes: dict[int, Category] = field(default_factory=dict)
    current: dict[int, int] = field(default_factory=lambda: {UNLABELLED: UNLABELLED})
    """For every id that a class ever had, the one that it has been merged into, or itself."""
    marks: dict[str, tuple[Click | Brush, ...]] = field(default_factory=dict)
    accepted: dict[str, tuple[Region, ...]] = field(default_factory=dict)
    start: Start | None = None

    @property
    def labels(self) -> LabelSpace:
        return LabelSpace(tuple(self.classes.values()))

    def is_thing(self, label: int) -> bool:
        return label != UNLABELLED and self.classes[label].is_thing

    def after(self, action: Action) -> "State":
        match action:
            case Define():
                return self._defined(action)
            case Merge():
                return self._merged(action.label, action.into)
            case Start():
                return replace(self, start=action)
            case Reopen(frame=frame):
                return replace(self, accepted=_without(self.accepted, frame))
        if action.frame in self.accepted:
            raise SpinoError(f"{action.frame} is accepted: reopen it to change it.")
        if isinstance(action, Accept):
            return replace(self, accepted=self.accepted | {action.frame: action.regions})
        self._require(action.label or UNLABELLED)
        marks = (*self.marks.get(action.frame, ()), action)
        return replace(self, marks=self.marks | {action.frame: marks})

    def accepted_labels(self, frame: str, size: Size) -> Panoptic:
        """What was accepted as stuff is a crowd, should its class have become a thing since."""
        regions, places = self.accepted[frame], [*self.classes]
        ids, segments = np.zeros(regions[0].mask.size, np.int32), dict[Segment, int]()
        for number, region in enumerate(regions, 1):
            if (label := self.current[region.label]) != UNLABELLED:
                thing = self.is_thing(label)
                crowd = thing and not region.is_thing
                segment = Segment(places.index(label), number * thing, crowd=crowd)
                ids[region.mask.pixels(ids.shape)] = segments.setdefault(segment, len(segments) + 1)
        return Panoptic(ids, tuple(segments), size)

    def _defined(self, wanted: Define) -> "State":
        number = wanted.id or len(self.current)
        if wanted.id:
            self._require(wanted.id)
        elif len(self.classes) == VOID:
            raise SpinoError(f"There are {VOID} classes, which is the most: merge some.")
        for other in _without(self.classes, number).values():
            if name_key(other.name) == name_key(wanted.name):
                raise SpinoError(f"There is a class {other.name} already: choose another name.")
        color = wanted.color or distinct_color(number)
        classes = self.classes | {number: Category(wanted.name, wanted.is_thing, color, number)}
        return replace(self, classes=classes, current=self.current | {number: number})

    def _merged(self, label: int, into: int) -> "State":
        self._require(label)
        self._require(into)
        if label in (into, UNLABELLED):
            raise SpinoError("A class merges into another one: choose two that differ.")
        if self.accepted and len(self.classes) == 1:
            raise SpinoError("The accepted frames need a class: reopen them first.")
        current = {old: into if now == label else now for old, now in self.current.items()}
        return replace(self, classes=_without(self.classes, label), current=current)

    def _require(self, label: int) -> None:
        if label != UNLABELLED and label not in self.classes:
            raise SpinoError("That class is gone: choose another one.")


def _without(entries: dict, key: object) -> dict:
    return {other: value for other, value in entries.items() if other != key}
