"""A training task, and the batch for each of its steps."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, default_collate

from spino_ros.nets.device import best_device
from spino_ros.recipe import Schedule
from spino_ros.system.distributed import LOCAL_RANKS, RANKS, own_share
from spino_ros.training.optimization.views import View

MAX_WORKERS = 16


@dataclass(frozen=True)
class TrainingTask:
    """A part of a network, and what it learns from."""

    title: str
    module: nn.Module
    schedule: Schedule
    draw: Callable[[int, int, Generator], View]
    """The view for a step and a place in its batch."""
    loss: Callable[[Any, View], Tensor]
    input_key: str | None = None
    """The one entry of a view that the module takes, in place of its picture and features."""
    after_step: Callable[[float], None] | None = None
    """It is given the step's learning rate."""


def batch_slots(batch: int) -> Sequence[int]:
    """This rank's places in a batch, which grows until each rank has as many."""
    return own_share(range(batch + -batch % RANKS))


def batches(task: TrainingTask, steps: range, seed: int) -> Iterable[tuple[View, int]]:
    """Each with a seed for its step's dropout. For a GPU, the other cores make them ahead."""
    views = _Views(task, seed)
    ahead = best_device().type == "cuda" and not task.input_key
    made = _from_workers(views, steps) if ahead else map(views.__getitem__, steps)
    return ((default_collate(batch), step_seed) for batch, step_seed in made)


def _from_workers(views: Dataset[Any], steps: range) -> Iterable[Any]:
    return DataLoader(
        views,
        batch_size=None,
        sampler=steps,
        collate_fn=_as_arrays,
        num_workers=min(max(1, len(os.sched_getaffinity(0)) // LOCAL_RANKS - 1), MAX_WORKERS),
        multiprocessing_context="fork",  # a task holds closures, which cannot be pickled
        worker_init_fn=lambda _: cv2.setNumThreads(0),  # its threads do not survive a fork
    )


def _as_arrays(made: Any) -> tuple[list[dict[str, np.ndarray]], int]:
    """Tensors would travel through /dev/shm, of which a container has only 64 MB."""
    views, seed = made
    return [{name: np.asarray(values) for name, values in view.items()} for view in views], seed


class _Views(Dataset[tuple[list[View], int]]):
    def __init__(self, task: TrainingTask, seed: int) -> None:
        self._draw, self._seed, self._slots = task.draw, seed, batch_slots(task.schedule.batch)

    def __getitem__(self, step: int) -> tuple[list[View], int]:
        rng = np.random.default_rng([self._seed, step, self._slots[0]])
        return [self._draw(step, slot, rng) for slot in self._slots], int(rng.integers(1 << 32))
