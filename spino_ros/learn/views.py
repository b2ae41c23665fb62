"""A stream of augmented views with their backbone features, each used for several steps."""

import math
import mmap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from spino_ros.core.frame import Sample
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size
from spino_ros.nets.backbone import Backbone

View = dict[str, Tensor]
"""`pixels` (h, w, 3), `features` (rows, columns, channels), and the targets' maps."""


@dataclass(frozen=True)
class Viewer:
    """Turns a labelled frame into a view to train on."""

    backbone: Backbone | None
    """None where the adapter runs the backbone itself."""
    augment: Callable[[Sample, Size, Generator], Sample]
    targets: Callable[[Panoptic], dict[str, np.ndarray]]

    def __call__(self, sample: Sample, size: Size, rng: Generator) -> View:
        view = self.augment(sample, size, rng)
        arrays = {"pixels": view.frame.rgb, **self.targets(view.panoptic)}
        tensors = {name: torch.from_numpy(values) for name, values in arrays.items()}
        if not self.backbone:
            return tensors | {"features": torch.empty(0, 0, 0)}
        pixels = tensors["pixels"][None].to(self.backbone.dino.device)
        features = self.backbone.quickly(self.backbone.normalize(pixels))
        return tensors | {"features": features[0].permute(1, 2, 0).half().cpu()}


class ViewStream:
    """`count` views of some frames, of which a window slides past as training goes on.

    A view depends only on its number and the seed, so a resumed run sees the same ones, and
    only the window is in memory, however long the recording is.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        viewer: Viewer,
        size: Size,
        count: int,
        seed: Sequence[int],
        kept: float,
    ) -> None:
        """`kept` is the window's share of the views."""
        self.samples, self.viewer, self.size, self.seed = samples, viewer, size, seed
        self.count = max(1, count)
        self.window = max(1, math.ceil(self.count * kept))
        self._order = np.random.default_rng(seed).permutation(len(samples))
        self._views: dict[int, View] = {}

    def draw(self, progress: float, rng: Generator) -> View:
        """A view from the window that belongs to a `progress` between 0 and 1."""
        first = int(progress * (self.count - self.window + 1))
        self._views = {number: view for number, view in self._views.items() if number >= first}
        if (number := first + int(rng.integers(self.window))) not in self._views:
            sample = self.samples[self._order[number % len(self._order)]]
            own = np.random.default_rng([*self.seed, number + 1])
            view = self.viewer(sample, self.size, own)
            self._views[number] = {name: _off_the_heap(values) for name, values in view.items()}
        return self._views[number]


def window_of(view: View, share: float, rng: Generator) -> View:
    """A stretch of whole tokens along the longer side, around a class drawn evenly."""
    grid, label = view["features"].shape[:2], view["label"].numpy()
    axis = int(grid[1] >= grid[0])
    length, whole = math.ceil(share * grid[axis]), grid[axis]
    chosen = rng.choice(np.flatnonzero(np.bincount(label.ravel())))
    focus = rng.choice(np.nonzero(label == chosen)[axis]) * whole / label.shape[axis]
    start = int(np.clip(focus - length * rng.uniform(0.1, 0.9), 0, whole - length))

    def part(name: str, values: Tensor) -> Tensor:
        along = axis if name in ("pixels", "features") else axis - 2
        step = values.shape[along] // whole
        return values.narrow(along, start * step, length * step)

    return {name: part(name, values) for name, values in view.items()}


def _off_the_heap(values: Tensor) -> Tensor:
    """Among a step's short-lived tensors, the views would leave gigabytes of holes."""
    if not values.nbytes:
        return values
    pages = mmap.mmap(-1, values.nbytes, mmap.MAP_PRIVATE)
    return torch.frombuffer(pages, dtype=values.dtype).view(values.shape).copy_(values)
