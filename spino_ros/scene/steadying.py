"""Classes that do not flicker from frame to frame."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from spino_ros.core.labels import VOID
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.core.resize import Size, resize_map

MEMORY = 0.65  # seconds in which a class's support fades to 1 / e
MAX_KEPT = 0.87  # of the support, from one frame to the next
MAX_GAP = 1.0  # seconds between frames, past which the flow is not trusted
DISSENT = 0.4  # what a frame that disagrees takes off the support, against one that agrees
SURE = 245  # of 255: a class of this confidence is never held back
CHANGED = 60  # levels of a colour, by which a place differs from where the flow says it was
MIN_LIKENESS = 0.75  # of two pictures' details, under which the flow has not linked them
FLOW_PIXELS, MIN_SIDE = 8000, 32  # of the pictures that the flow is found between


@dataclass(frozen=True, eq=False)
class Memory:
    panoptic: Panoptic
    areas: np.ndarray
    stamp: float
    picture: np.ndarray
    cells: np.ndarray
    """(h, w, 4) uint8: the label, its support, and the two bytes of the id."""


class Steadier:
    """Carries each cell's class along the optical flow, and keeps it while it has more support.

    A class's support is the running mean of its confidence. Stamps are in seconds.
    """

    def __init__(self) -> None:
        self._flow: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._flow.setPatchStride(5)
        self._flow.setGradientDescentIterations(6)
        self._last: Memory | None = None

    def reset(self) -> None:
        self._last = None

    def __call__(
        self, tracked: Panoptic, rgb: np.ndarray, stamp: float, drivable: Collection[int] = ()
    ) -> Panoptic:
        """Never holds back a new thing, and never holds on to void or a `drivable` label."""
        if (confidence := tracked.confidence_map) is None:
            return tracked
        last, picture = self._last, _small(rgb)
        labels = tracked.per_cell([s.label for s in tracked.segments], VOID, np.uint8)
        elapsed = stamp - last.stamp if last else 0
        kept = min(MAX_KEPT, math.exp(-max(0, elapsed) / MEMORY))
        support = cv2.convertScaleAbs(confidence, alpha=1 - kept)
        alike = last and (last.panoptic.size, last.cells.shape[:2]) == (tracked.size, labels.shape)
        if last and alike and 0 < elapsed <= MAX_GAP:
            old_labels, old_support, old_ids = self._carried(last, picture, kept)
            same = old_labels == labels
            cells = np.flatnonzero(~same & (old_support > support) & (confidence < SURE))
            fleeting = np.zeros(VOID + 1, bool)
            fleeting[[VOID, *drivable]] = True
            cells = cells[~fleeting[old_labels.take(cells)] & (confidence.take(cells) > 0)]
            tracked, cells, areas = _held(tracked, last, cells, old_ids.reshape(-1)[cells])
            left = old_support.take(cells) - (DISSENT * support.take(cells)).astype(np.uint8)
            support = cv2.add(support, old_support * same)
            support.put(cells, left)
            labels.put(cells, old_labels.take(cells))
            (confidence := confidence.copy()).put(cells, left)
            tracked = replace(tracked, confidence_map=confidence)
        else:
            areas = tracked.areas()
        ids = tracked.ids.astype("<u2").view(np.uint8).reshape(*labels.shape, 2)
        self._last = Memory(tracked, areas, stamp, picture, cv2.merge([labels, support, ids]))
        return tracked

    def _carried(self, last: Memory, picture: np.ndarray, kept: float) -> tuple[np.ndarray, ...]:
        """The last labels, support and ids, where this frame has them."""
        greys = (cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (picture, last.picture))
        flow, (height, width) = self._flow.calc(*greys, None), last.cells.shape[:2]
        origins, edge = _places(picture.shape[:2]) + flow, cv2.BORDER_REPLICATE
        before = cv2.remap(last.picture, origins, None, cv2.INTER_LINEAR, borderMode=edge)
        steady = cv2.inRange(cv2.absdiff(picture, before), (0,) * 3, (CHANGED,) * 3)
        kept *= _likeness(picture, before) >= MIN_LIKENESS
        scale = np.diag([width / picture.shape[1], height / picture.shape[0]])
        places = cv2.resize(cv2.transform(flow, scale), (width, height))
        places += _places((height, width))
        moved = cv2.remap(last.cells, places, None, cv2.INTER_NEAREST)
        labels, support = cv2.extractChannel(moved, 0), cv2.extractChannel(moved, 1)
        support = cv2.convertScaleAbs(support & resize_map(steady, (height, width)), alpha=kept)
        return labels, support, moved.view("<u2")[..., 1]


def _small(rgb: np.ndarray) -> np.ndarray:
    """In two steps, whose cost does not grow with the frame."""
    scale = math.sqrt(FLOW_PIXELS / (rgb.shape[0] * rgb.shape[1]))
    height, width = (max(MIN_SIDE, round(side * scale)) for side in rgb.shape[:2])
    return cv2.resize(cv2.resize(rgb, (2 * width, 2 * height)), (width, height))


def _likeness(*pictures: np.ndarray) -> float:
    """The correlation of their fine details, since any two streets have the sky at the top."""
    greys = (cv2.cvtColor(one, cv2.COLOR_RGB2GRAY).astype(np.float32) for one in pictures)
    a, b = ((grey - cv2.blur(grey, (7, 7))).ravel() for grey in greys)
    return float(a @ b) / math.sqrt(float(a @ a) * float(b @ b) or 1)


@lru_cache(maxsize=16)
def _places(size: Size) -> np.ndarray:
    return np.dstack([*np.indices(size, np.float32)[::-1]])


def _held(
    tracked: Panoptic, last: Memory, cells: np.ndarray, olds: np.ndarray
) -> tuple[Panoptic, np.ndarray, np.ndarray]:
    """With `cells` back in the segments `olds`; which of them went; and the segments' areas.

    A thing keeps all its cells if it is new, or would lose most of them, and it keeps its last
    class if most of them do. One that has vanished comes back only if most of it does.
    """
    segments, before = list(tracked.segments), last.panoptic.segments
    owners = tracked.ids.take(cells)
    numbers = {_key(segment): number for number, segment in enumerate(segments, 1)}
    claims = np.bincount(olds, minlength=len(before) + 1)[1:]
    for segment, claim, area in zip(before, claims, last.areas, strict=True):
        if _key(segment) not in numbers and 2 * claim > area * (segment.instance > 0):
            segments.append(segment)
            numbers[_key(segment)] = len(segments)
    heirs = np.array([0, *(numbers.get(_key(segment), 0) for segment in before)]).take(olds)

    def count(ids: np.ndarray) -> np.ndarray:
        return np.bincount(ids, minlength=len(segments) + 1)[1:]

    areas = np.append(tracked.areas(), np.zeros(len(segments) - len(tracked.segments), int))
    renamed, lost = count(owners[owners == heirs]), count(owners[owners != heirs])
    known, spared = {s.instance: s.label for s in before}, np.zeros(len(segments) + 1, bool)
    for index, segment in enumerate(tracked.segments):
        if segment.instance:
            spared[index + 1] = segment.instance not in known or 2 * lost[index] > areas[index]
            if 2 * renamed[index] > areas[index]:
                segments[index] = replace(segment, label=known[segment.instance])
    going, ids = ~spared.take(owners) & (heirs > 0), tracked.ids.copy()
    ids.put(cells := cells[going], heirs := heirs[going])
    areas += count(heirs) - count(owners[going])
    held = replace(tracked, ids=ids, segments=tuple(segments)).pruned(areas)
    return held, cells, areas[areas > 0]


def _key(segment: Segment) -> int:
    return segment.instance or -1 - segment.label
