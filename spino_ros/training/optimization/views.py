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
from spino_ros.nets.device import best_device

View = dict[str, Tensor]
"""`pixels` (h, w, 3), the targets' maps, and on a CPU `features` (rows, columns, channels)."""


@dataclass(frozen=True)
class SampleTransform:
    """Turns a labelled frame into a view to train on."""

    backbone: Backbone | None
    """None where the adapter runs the backbone itself."""
    augment: Callable[[Sample, Size, Generator], Sample]
    targets: Callable[[Panoptic], dict[str, np.ndarray]]

    def augmented(self, sample: Sample, size: Size, rng: Generator) -> View:
        view = self.augment(sample, size, rng)
        arrays = {"pixels": view.frame.rgb, **self.targets(view.panoptic)}
        if not self.backbone:
            arrays["features"] = np.empty((0, 0, 0))
        return {name: torch.from_numpy(values) for name, values in arrays.items()}

    def with_features(self, view: View) -> View:
        if not self.backbone:
            return view
        features = self.backbone.compiled_forward(self.backbone.normalize(view["pixels"][None]))
        halved = features.half() if features.dtype == torch.float32 else features
        return view | {"features": halved[0].permute(1, 2, 0)}


class ViewStream:
    """`count` views of some frames, of which a window slides past as training goes on.

    A view depends only on its number and the seed, so a resumed run sees the same ones, and
    only the window is in memory, however long the recording is.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        transform: SampleTransform,
        size: Size,
        count: int,
        seed: Sequence[int],
        kept: float,
    ) -> None:
        """`kept` is the window's share of the views."""
        self.samples, self.transform, self.size, self.seed = samples, transform, size, seed
        self.count = max(1, count)
        self.window = max(1, math.ceil(self.count * kept))
        self._order = np.random.default_rng(seed).permutation(len(samples))
        self._views: dict[int, View] = {}

    def draw(self, progress: float, rng: Generator) -> View:
        """A view from the window that belongs to a `progress` between 0 and 1."""
        first = int(progress * (self.count - self.window + 1))
        number = first + int(rng.integers(self.window))
        if best_device().type == "cuda":  # which finds features faster than it fetches them
            return self._make(number)
        self._views = {kept: view for kept, view in self._views.items() if kept >= first}
        if number not in self._views:
            view = self.transform.with_features(self._make(number))
            self._views[number] = {name: _off_the_heap(values) for name, values in view.items()}
        return self._views[number]

    def _make(self, number: int) -> View:
        sample = self.samples[self._order[number % len(self._order)]]
        seed = [*self.seed, number + 1]
        return self.transform.augmented(sample, self.size, np.random.default_rng(seed))


def window_of(view: View, cell: int, share: float, rng: Generator) -> View:
    """A stretch of whole tokens along the longer side, around a class drawn evenly."""
    grid, label = [side // cell for side in view["pixels"].shape[:2]], view["label"].numpy()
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
