"""`spino demo`: the real node in its own process, a camera over DDS, and a video of the answers."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np
import rclpy
from rclpy.node import Node

from spino_ros.core.drawing import caption
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Frame
from spino_ros.data.footage import STREET_FRAMES, street_frames
from spino_ros.data.sources import Source, playback_delay
from spino_ros.data.video import write_video
from spino_ros.ros.context import init
from spino_ros.ros.node.settings import Settings
from spino_ros.ros.tools.demo_camera import DemoCamera, Mount
from spino_ros.ros.transport import private_network
from spino_ros.runtime.model import Model
from spino_ros.system.process import child_command
from spino_ros.system.progress import progress

FOOTAGE_MOUNT = Mount(1.0, 0.1, 45.0)  # judged by eye, since the footage has no calibration
FOOTAGE_DRIVABLE = ("sidewalk",)  # its camera stands on one


def run_demo(
    source: Source | None, output: Path | None, model: str, backend: str, **known: float | None
) -> str:
    """Sends each frame as soon as the last is answered, and returns a line on how it went.

    `known` has the fields of the camera's `Mount`, with None for those that are to be guessed.
    """
    given = {name: value for name, value in known.items() if value is not None}
    mount = replace(Mount() if source else FOOTAGE_MOUNT, **given)
    card = Model.open(model).card
    drivable = [*card.drivable, *(n for n in FOOTAGE_DRIVABLE if not source and n in card.classes)]
    parameters = {
        **{"model": model, "backend": backend, "tokens": 0, "drivable_classes": drivable or ""},
        **{"camera_height": mount.height, "camera_pitch": mount.pitch},
    }
    Settings.parse(parameters).check_model()
    if output and output.exists():
        raise SpinoError(f"{output} exists already: choose another output.")
    names = (Path(f"demo-{number}.mp4" if number > 1 else "demo.mp4") for number in count(1))
    output = output or next(name for name in names if not name.exists())
    frames, total = _footage(source)
    if not (first := next(frames, None)):
        raise SpinoError("The source has no frames: give a bag, a video or images.")
    latencies: list[float] = []

    def pictures(camera: DemoCamera) -> Iterator[tuple[np.ndarray, float]]:
        camera.ask(first.rgb)  # waits for the model, and is not timed
        seconds, before = 0.0, None
        for frame in progress(chain([first], frames), "Playing", total):
            start = time.monotonic()
            picture = camera.ask(frame.rgb)
            latencies.append(time.monotonic() - start)
            seconds, before = seconds + playback_delay(before, frame.seconds), frame.seconds
            yield caption(picture, f"{_speed(latencies[-20:])}. {mount}"), seconds

    with running_node(**parameters, image="~/camera/demo") as (node, process):
        write_video(
            output, pictures(DemoCamera(node, process, mount, card.classes, bool(drivable)))
        )
    return f"{output}: {len(latencies)} frames, {_speed(latencies)}"


def _speed(latencies: list[float]) -> str:
    return f"{1 / np.mean(latencies):.1f} frames/s, latency {1000 * np.median(latencies):.0f} ms"


def _footage(source: Source | None) -> tuple[Iterator[Frame], int]:
    if source:
        return iter(source), source.count()
    return street_frames(), len(STREET_FRAMES)


@contextmanager
def running_node(**parameters: object) -> Iterator[tuple[Node, "subprocess.Popen[bytes]"]]:
    """A node of ours to talk from, and the perception node, on a network of their own."""
    os.environ.update(private_network())
    namespace = f"/demo_{os.getpid()}"  # another demo may have drawn the same domain
    command = child_command("spino_ros.ros", "--ros-args", "-r", f"__ns:={namespace}")
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    with subprocess.Popen(command) as process:
        init([])
        try:
            yield Node("camera", namespace=namespace), process
        finally:
            process.terminate()
            rclpy.shutdown()
