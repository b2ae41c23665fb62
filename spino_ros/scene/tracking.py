"""Instance ids that stay with an object from frame to frame."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size, resize_map
from spino_ros.scene.intrinsics import MAX_SLOPE, Intrinsics

MEMORY = 1.0  # seconds for which a hidden object keeps its id
MAX_GAP = 5.0  # seconds between frames, past which the scene is taken to be new
USUAL_PERIOD = 0.1  # seconds between frames whose stamps stand still
MAX_COST = 1.5
SHRINK = 0.95  # the least share of its size that a thing keeps from frame to frame
OTHER_CLASS, MISSED = 0.6, 0.2  # costs of a change of class, and of not having been in sight
OVERLAP = 2.0  # what masks that coincide take off the cost: boxes say little in a crowd
GRID = 96  # cells along each side of the frame, on which masks are compared


@dataclass(frozen=True, eq=False)
class Turn:
    """How the camera has turned since the last frame."""

    intrinsics: Intrinsics
    rotation: np.ndarray
    """3x3, from the last optical frame into this one."""

    def shifts(self, pixels: np.ndarray, size: Size) -> np.ndarray:
        """How far it moves (n, 2) pixels. One that leaves the lens's field stays."""
        slopes = self.intrinsics.unproject(pixels, size)
        x, y, z = self.rotation @ np.vstack([slopes.T, np.ones(len(slopes))])
        ahead, shifts = np.hypot(x, y) < MAX_SLOPE * z, np.zeros(pixels.shape)
        turned = np.column_stack([x, y])[ahead] / z[ahead, None]
        shifts[ahead] = self.intrinsics.project(turned, size) - pixels[ahead]
        return shifts


@dataclass
class Track:
    id: int
    label: int
    box: np.ndarray
    """Centre x and y, width and height, in pixels."""
    seen: float
    cells: np.ndarray
    """(n, 2): the rows and columns of its last mask, on the grid."""
    velocity: np.ndarray | None = None

    def expected(self, seconds: float) -> np.ndarray:
        if self.velocity is None:
            return self.box
        return np.concatenate([self.box[:2] + self.velocity * (seconds - self.seen), self.box[2:]])

    def follow(self, label: int, box: np.ndarray, seconds: float, cells: np.ndarray) -> None:
        """A box that shrinks fast is partly hidden, and says only that it lies inside the thing."""
        size = np.maximum(box[2:], SHRINK * self.box[2:])
        slack = (size - box[2:]) / 2
        centre = self.expected(seconds)[:2].clip(box[:2] - slack, box[:2] + slack)
        box = np.concatenate([centre, size])
        step = (box - self.box)[:2] / (seconds - self.seen)
        self.velocity = step if self.velocity is None else (self.velocity + step) / 2
        self.label, self.box, self.seen, self.cells = label, box, seconds, cells


class Tracker:
    """Matches each thing to where a known one should be by now, at constant velocity.

    Stamps are in seconds.
    """

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._last_id = 0
        self._stamp, self._seconds, self._size = 0.0, 0.0, (0, 0)

    def reset(self) -> None:
        """Forgets every object. Their ids are not given out again soon."""
        self._tracks = []

    def __call__(self, panoptic: Panoptic, stamp: float, turn: Turn | None = None) -> Panoptic:
        """The same segmentation with steady instance ids, from 1 to 65535."""
        elapsed, self._stamp = stamp - self._stamp, stamp
        if not 0 <= elapsed <= MAX_GAP or panoptic.size != self._size:
            self.reset()
        seconds = self._seconds + (elapsed if 1e-6 < elapsed <= MAX_GAP else USUAL_PERIOD)
        self._tracks = [t for t in self._tracks if t.seen >= min(self._seconds, seconds - MEMORY)]
        if turn and self._tracks:
            self._turn(turn)
        segments = list(panoptic.segments)
        things = [index for index, segment in enumerate(segments) if segment.instance]
        labels = np.array([segments[index].label for index in things], int)
        edges = panoptic.boxes()[things]
        boxes = np.hstack([(edges[:, :2] + edges[:, 2:]) / 2, edges[:, 2:] - edges[:, :2] + 1])

        grid = resize_map(panoptic.ids, (GRID, GRID))
        overlaps = self._overlaps(grid, len(segments), seconds)[things]
        costs = self._costs(labels, boxes, seconds) - OVERLAP * overlaps
        pairs = zip(*linear_sum_assignment(costs.clip(max=MAX_COST)), strict=True)
        matched = {new: self._tracks[old] for new, old in pairs if costs[new, old] < MAX_COST}
        for new, index in enumerate(things):
            sighting = labels[new], boxes[new], seconds, _cells(grid == index + 1)
            if track := matched.get(new):
                track.follow(*sighting)
            else:
                self._tracks.append(track := Track(self._new_id(), *sighting))
            segments[index] = replace(segments[index], instance=track.id)
        self._seconds, self._size = seconds, panoptic.size
        return replace(panoptic, segments=tuple(segments))

    def _turn(self, turn: Turn) -> None:
        centres = np.array([track.box[:2] for track in self._tracks])
        for track, shift in zip(self._tracks, turn.shifts(centres, self._size), strict=True):
            track.box = track.box + np.append(shift, (0, 0))
            track.cells = track.cells + shift[::-1] * GRID / self._size

    def _costs(self, labels: np.ndarray, boxes: np.ndarray, seconds: float) -> np.ndarray:
        """(things, tracks): the distance in object sizes, plus the change of size and class."""
        expected = np.reshape([track.expected(seconds) for track in self._tracks], (1, -1, 4))
        found = boxes[:, None]
        shift = (found - expected)[..., :2] / np.maximum(found, expected)[..., 2:]
        ratio = np.log(found[..., 2:] / expected[..., 2:])
        growth = np.maximum(ratio, -ratio / 2).mean(2)  # hiding shrinks things, so that costs less
        changed = labels[:, None] != np.array([track.label for track in self._tracks])
        missed = np.array([track.seen < self._seconds for track in self._tracks])
        return np.linalg.norm(shift, axis=2) + growth + OTHER_CLASS * changed + MISSED * missed

    def _overlaps(self, grid: np.ndarray, segments: int, seconds: float) -> np.ndarray:
        """(segments, tracks): the mean IoU with a track's mask where it was, and should be now."""
        if not (count := len(self._tracks)):
            return np.zeros((segments, 0))
        sizes = np.array([len(track.cells) for track in self._tracks])
        owners = np.repeat(np.arange(count), sizes)
        cells = np.concatenate([track.cells for track in self._tracks]) + 1.5
        steps = np.array([track.expected(seconds) - track.box for track in self._tracks])
        framed, overlaps = np.pad(grid, 1), np.zeros((segments + 1, count))
        areas = np.bincount(grid.ravel(), minlength=segments + 1)[:, None]
        for shift in (0, np.repeat(steps[:, 1::-1] * GRID / self._size, sizes, 0)):
            rows, columns = (cells + shift).clip(0, GRID + 1).astype(int).T
            pairs = framed[rows, columns] * count + owners
            shared = np.bincount(pairs, minlength=overlaps.size).reshape(overlaps.shape)
            overlaps += shared / (areas + sizes - shared).clip(1) / 2
        return overlaps[1:]

    def _new_id(self) -> int:
        taken = {track.id for track in self._tracks}
        while True:
            self._last_id = self._last_id % 65535 + 1
            if self._last_id not in taken:
                return self._last_id


def _cells(mask: np.ndarray) -> np.ndarray:
    """As `np.argwhere`, in a fraction of its time."""
    return np.array(np.divmod(np.flatnonzero(mask), GRID)).T
