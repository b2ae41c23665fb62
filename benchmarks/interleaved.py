"""Timing several things in turns, so that a change in the machine's load touches all alike."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from spino_ros import Segmenter

SLOW = 1.0  # seconds: what takes longer needs no warming, and has every fourth turn

Run = Callable[[np.ndarray], object]


def whole_frame(segmenter: Segmenter) -> Run:
    def run(rgb: np.ndarray) -> object:
        found = segmenter(rgb)
        return found.semantic(), found.packed()

    return run


def time_interleaved(runs: dict[tuple[str, str], Run], frames: Sequence[np.ndarray]) -> dict:
    """Prints each run's median, and gives it in seconds."""
    times: dict[tuple[str, str], list[float]] = {key: [] for key in runs}
    for turn, rgb in enumerate(frames):
        for key, run in runs.items():
            slow = bool(turn) and times[key][0] > SLOW
            if slow and turn % 4:
                continue
            if not slow:
                run(rgb)  # warms the caches, and outlasts the last runtime's spinning threads
            start = time.perf_counter()
            run(rgb)
            times[key].append(time.perf_counter() - start)
    medians = {key: float(np.median(values)) for key, values in times.items()}
    for (model, runtime), median in medians.items():
        print(f"{model:20}{runtime:20}{1000 * median:8.1f} ms")
    return medians
