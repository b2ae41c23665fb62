"""`spino benchmark`: where a frame's time goes on this machine, for each backend."""

import logging
import os
import platform
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from spino_ros import __version__
from spino_ros.core.errors import SpinoError, describe_error
from spino_ros.core.resize import Size, resize_image
from spino_ros.core.synthetic_frame import synthetic_frame
from spino_ros.diagnostics.machine import hardware, installed
from spino_ros.runtime.backends import candidates, open_backend
from spino_ros.runtime.model import Model
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.system.process import reuse_memory

T = TypeVar("T")
log = logging.getLogger(__name__)

STAGES = "resize", "network", "segments", "maps"
WARM_UP = 3


def benchmark(
    name: str | Path,
    size: Size,
    frames: int = 100,
    backend: str = "auto",
    tokens: int | None = None,
) -> dict[str, Any]:
    """Times every backend that `backend` may stand for, in each of its precisions."""
    model, runs, unavailable = Model.open(name), [], dict[str, str]()
    tokens = model.card.budget(tokens)
    for candidate in candidates(backend, model):
        with _noting(unavailable, candidate):
            for precision in _apart(_precisions, model, candidate):
                log.info("Timing %s in %s", candidate, precision)
                choice = model, candidate, precision, tokens
                with _noting(unavailable, f"{candidate} {precision}"):
                    _apart(_time, choice, size, 0, time.monotonic())  # which fills the caches
                    runs.append(_apart(_time, choice, size, frames, time.monotonic()))
    if not runs:
        raise SpinoError(" ".join(dict.fromkeys(unavailable.values())))
    machine = {"hardware": hardware(), "cores": len(os.sched_getaffinity(0))}
    return {
        "model": model.folder.name,
        "tokens": tokens,
        "size": f"{size[1]}x{size[0]}",
        "frames": frames,
        "machine": machine | {"python": platform.python_version()},
        "packages": {"spino_ros": __version__, **installed()},
        "runs": runs,
        "unavailable": unavailable,
    }


@contextmanager
def _noting(faults: dict[str, str], name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each runtime raises types of its own, or crashes its process
        faults[name] = describe_error(error)


def _apart(work: Callable[..., T], *arguments: object) -> T:
    """In a new process, whose start and memory are its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), reuse_memory) as pool:
        return pool.submit(work, *arguments).result()


def _precisions(model: Model, backend: str) -> Sequence[str]:
    return open_backend(backend, model).precisions


def _time(
    choice: tuple[Model, str, str, int], size: Size, frames: int, started: float
) -> dict[str, Any]:
    scene, segmenter = resize_image(synthetic_frame(), size), Segmenter(*choice)
    segmenter(scene)
    start_up, marks = time.monotonic() - started, []
    if not frames:
        return {}
    for rgb in islice(cycle([scene, scene[:, ::-1].copy()]), WARM_UP + frames):
        marks.append([time.perf_counter()])
        pixels = segmenter.shrink(rgb)
        marks[-1].append(time.perf_counter())
        outputs = segmenter.prepare(size)(pixels)
        marks[-1].append(time.perf_counter())
        found = segmenter.read(outputs, rgb)
        marks[-1].append(time.perf_counter())
        found.semantic(), found.packed()
        marks[-1].append(time.perf_counter())
    spans = 1000 * np.diff(marks[WARM_UP:])
    stages = dict(zip((*STAGES, "frame"), (*spans.T, spans.sum(1)), strict=True))
    return {
        "backend": f"{segmenter.backend}:{segmenter.device}",
        "precision": segmenter.precision,
        "median_ms": {stage: round(np.median(ms), 2) for stage, ms in stages.items()},
        "p99_ms": {stage: round(np.percentile(ms, 99), 2) for stage, ms in stages.items()},
        "frames_per_second": round(1000 / stages["frame"].mean(), 1),
        "peak_memory_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
        "start_up_s": round(start_up, 2),
    }
