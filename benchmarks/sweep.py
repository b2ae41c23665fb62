"""What else users wait for: each topic and command, on small and large inputs.

    python benchmarks/sweep.py WORK [FRAMES]

FRAMES is the length of the long recording, 10,000 unless given.
"""

import subprocess
import sys
import time
import timeit
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from std_msgs.msg import Header

from spino_ros.core.drawing import distinct_color
from spino_ros.core.frame import Frame, Sample
from spino_ros.core.labels import Category, LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size, resize_image
from spino_ros.data.datasets.writer import DatasetWriter
from spino_ros.data.footage import street_frames
from spino_ros.nets.weights import new_network, save_weights
from spino_ros.ros.node.settings import Settings
from spino_ros.ros.outputs.topics import TOPICS, Result
from spino_ros.runtime.model import Model
from spino_ros.scene.tracking import Tracker
from spino_ros.system.process import reuse_memory

SMALL, LARGE, MAP = (240, 320), (2160, 3840), (288, 496)
# From a small process, since a child's peak memory starts at its parent's.
WATCH = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
FOOTAGE = [frame.rgb for frame in street_frames()]


def classes(count: int) -> LabelSpace:
    return LabelSpace(
        tuple(Category(f"c{n}", n % 2 == 1, distinct_color(n), n + 1) for n in range(count))
    )


def scene(size: Size, count: int, segments: int, seed: int = 0) -> Sample:
    rng, (label, instance) = np.random.default_rng(seed), np.zeros((2, *MAP), np.uint8)
    for number in range(1, segments):
        place = rng.integers(MAP)[::-1].tolist()
        cv2.circle(label, place, 14, number % count, -1)
        cv2.circle(instance, place, 14, number * (number % count % 2), -1)
    found = Panoptic.from_maps(label, instance, np.full(MAP, 200, np.uint8), size)
    rgb = np.roll(FOOTAGE[seed * 10 % len(FOOTAGE)], seed // 10 * 7, 1)
    return Sample(Frame(resize_image(rgb, size), f"f{seed}"), found)


def topics(size: Size, count: int, segments: int) -> None:
    sample, tracker = scene(size, count, segments), Tracker()
    result = Result(Header(), sample.frame.rgb, sample.panoptic, classes(count), None, Settings())
    work = {"tracking": partial(tracker, sample.panoptic, 0)}
    work |= {name: lambda make=make: make(replace(result)) for name, (_, make) in TOPICS.items()}
    least = {name: min(timeit.repeat(run, number=1, repeat=5)) for name, run in work.items()}
    print(f"{size[1]}x{size[0]}, {count} classes, {segments} segments, in ms:")
    print("   ", *(f"{name} {1000 * seconds:.1f}," for name, seconds in least.items()))


def timed(*arguments: object) -> None:
    command, start = [sys.executable, "-m", "spino_ros", *map(str, arguments)], time.monotonic()
    kilobytes = int(subprocess.check_output([sys.executable, "-c", WATCH, *command]))
    seconds, megabytes = time.monotonic() - start, kilobytes / 1024
    print(f"    {arguments[0]:10}{seconds:7.1f} s{megabytes:7.0f} MB", flush=True)


def commands(work: Path, size: Size, count: int, segments: int, frames: int) -> None:
    """The model is an untrained `fast` student with these classes."""
    labels, model = work / "labels", work / "model"
    writer = DatasetWriter(labels, classes(count))
    for seed in range(frames):
        sample = scene(size, count, segments, seed)
        writer.add(replace(sample, panoptic=replace(sample.panoptic, confidence_map=None)))
    writer.finish()
    card = replace(Model.open("fast").card, labels=classes(count), areas=(), thicknesses=())
    Model(model, card).write_card()
    save_weights(new_network(card), Model(model, card).weights)
    print(f"{frames} frames of {size[1]}x{size[0]}, {count} classes, {segments} segments:")
    timed("import", labels, "-o", work / "imported")
    timed("export", model)
    timed("segment", model, labels / "images", "-o", work / "found")
    timed("evaluate", work / "found", labels)
    if frames <= 10:  # selection.py times long recordings
        timed("select", labels / "images", "-k", 3, "-o", work / "chosen")


if __name__ == "__main__":
    reuse_memory()
    folder, many = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10_000
    for camera in (SMALL, LARGE):
        topics(camera, 3, 1)
        topics(camera, 150, 200)
    commands(folder / "small", SMALL, 3, 1, 10)
    commands(folder / "large", LARGE, 150, 200, 10)
    commands(folder / "long", SMALL, 3, 20, many)
