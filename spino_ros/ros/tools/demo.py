"""`spino demo`: the real node in its own process, a camera over DDS, and a video of the answers."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

import numpy as np
import rclpy
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from spino_ros.core.drawing import caption
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Frame
from spino_ros.data.encodings import decode_image
from spino_ros.data.footage import STREET_FRAMES, street_frames
from spino_ros.data.sources import Source, playback_delay
from spino_ros.data.video import write_video
from spino_ros.ros.context import init
from spino_ros.ros.messages import image_message
from spino_ros.ros.node.settings import Settings
from spino_ros.ros.transport import private_network
from spino_ros.system.process import child_command
from spino_ros.system.progress import progress

PERIOD = Duration(seconds=0.1)  # between stamps: uneven ones would look like lost frames
RESEND, GIVE_UP = 2.0, 1800.0  # seconds; the first frame may wait for an engine to be built


def run_demo(source: Source | None, output: Path | None, model: str, backend: str) -> str:
    """Sends each frame as soon as the last is answered, and returns a line on how it went."""
    Settings.parse({"model": model, "backend": backend}).check_model()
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
            yield caption(picture, _speed(latencies[-20:])), seconds

    with running_node(model=model, backend=backend, image="~/demo") as (node, process):
        write_video(output, pictures(DemoCamera(node, process)))
    return f"{output}: {len(latencies)} frames, {_speed(latencies)}"


def _speed(latencies: list[float]) -> str:
    return f"{1 / np.mean(latencies):.1f} frames/s, latency {1000 * np.median(latencies):.0f} ms"


def _footage(source: Source | None) -> tuple[Iterator[Frame], int]:
    if source:
        return iter(source), source.count()
    return street_frames(), len(STREET_FRAMES)


@contextmanager
def running_node(**parameters: str) -> Iterator[tuple[Node, "subprocess.Popen[bytes]"]]:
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


class DemoCamera:
    def __init__(self, node: Node, process: "subprocess.Popen[bytes]") -> None:
        self._stamp, self._process = node.get_clock().now(), process
        self._answer = Image()
        self._publisher = node.create_publisher(Image, "spino/demo", 1)
        node.create_subscription(Image, "spino/overlay", self._hear, 1)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)

    def _hear(self, answer: Image) -> None:
        self._answer = answer

    def ask(self, rgb: np.ndarray) -> np.ndarray:
        """Publishes a frame, and returns the node's overlay for it."""
        self._stamp += PERIOD
        header = Header(stamp=self._stamp.to_msg(), frame_id="camera")
        message, start, sent = image_message(header, rgb), time.monotonic(), -RESEND
        while self._answer.header != header:
            if self._process.poll() is not None:
                raise SpinoError("The node has ended: its last line above gives the cause.")
            if time.monotonic() - start > GIVE_UP:
                raise SpinoError("The node does not answer: its log above gives the cause.")
            if time.monotonic() - sent > RESEND:
                self._publisher.publish(message)
                sent = time.monotonic()
            self._executor.spin_once(timeout_sec=0.1)
        return decode_image(self._answer)
