"""The node under two cameras that outrun it, bad frames, restarts, clock jumps and model swaps.

    python benchmarks/soak.py [MINUTES]

The exit status is 1 if the node ends, its memory grows, or its latency does.
"""

import re
import sys
import tempfile
import time
import timeit
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from spino_ros import Segmenter
from spino_ros.core.resize import Size, resize_image
from spino_ros.data.footage import street_frames
from spino_ros.ros.messages import image_message
from spino_ros.ros.tools.demo import running_node
from spino_ros.runtime.first_use import ensure_exported
from spino_ros.runtime.model import Model
from spino_ros.system.process import reuse_memory

SIZES = {"front": (375, 1242), "rear": (480, 640)}
RATE, BAD_EVERY = 30, 97  # frames
RESTART, JUMP, SWAP = 47, 71, 60  # seconds between them
WARM_UP = 0.15  # of the run


class Camera:
    def __init__(self, node: Node, name: str, size: Size, footage: list[np.ndarray]) -> None:
        self.node, self.topic, self.numbers = node, f"{name}/image_raw", count()
        self.messages = [image_message(Header(), resize_image(rgb, size)) for rgb in footage]
        self.publisher = node.create_publisher(Image, self.topic, 2)
        self.clock_offset = 0.0
        self.answers: list[tuple[float, float]] = []
        node.create_subscription(Image, f"spino/{name}/panoptic", self.hear, 5)
        node.create_subscription(Image, f"spino/{name}/semantic", lambda _: None, 5)
        node.create_timer(1 / RATE, self.send)
        node.create_timer(RESTART, self.restart)
        node.create_timer(JUMP, self.jump)

    def send(self) -> None:
        number, now = next(self.numbers), time.monotonic()
        message = self.messages[number % len(self.messages)]
        if number % BAD_EVERY == 0:
            message = Image(height=480, width=640, step=7, encoding="rgb8", data=b"junk")
        stamp, nanoseconds = message.header.stamp, int((now + self.clock_offset) * 1e9)
        stamp.sec, stamp.nanosec = divmod(nanoseconds, 10**9)
        message.header.frame_id = repr(now)  # comes back with the answer, whatever the clock does
        self.publisher.publish(message)

    def hear(self, answer: Image) -> None:
        self.answers.append((now := time.monotonic(), now - float(answer.header.frame_id)))

    def restart(self) -> None:
        self.node.destroy_publisher(self.publisher)
        self.publisher = self.node.create_publisher(Image, self.topic, 2)

    def jump(self) -> None:
        self.clock_offset = 1000 - self.clock_offset


def inference_seconds(rgb: np.ndarray) -> float:
    segmenter = Segmenter.load("street")
    return float(np.median(timeit.repeat(lambda: segmenter(rgb), number=1, repeat=30)))


def megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def main() -> None:
    reuse_memory()
    seconds = 60 * float(sys.argv[1] if len(sys.argv) > 1 else 30)
    footage = [frame.rgb for frame in islice(street_frames(), 60)]
    inference = inference_seconds(resize_image(footage[0], SIZES["front"]))
    topics = ",".join(f"{name}/image_raw" for name in SIZES)
    given = {"image": topics, "tokens": 0}  # the budget at which the inference is timed
    with tempfile.TemporaryDirectory() as folder, running_node(**given) as (node, process):
        copy = ensure_exported(Model.open("street")).copy_to(Path(folder))
        models, client = (
            cycle([str(copy.folder), "street"]),
            node.create_client(SetParameters, "spino/set_parameters"),
        )

        def swap() -> None:
            change = Parameter("model", value=next(models)).to_parameter_msg()
            client.call_async(SetParameters.Request(parameters=[change]))

        cameras = [Camera(node, name, size, footage) for name, size in SIZES.items()]
        memory: list[float] = []
        node.create_timer(SWAP, swap)
        node.create_timer(1, lambda: memory.append(megabytes(process.pid, "VmRSS")))
        (executor := SingleThreadedExecutor()).add_node(node)
        start = time.monotonic()
        while time.monotonic() - start < seconds:
            executor.spin_once(timeout_sec=0.1)
            if process.poll() is not None:
                sys.exit(f"The node ended with status {process.returncode}.")
        peak = megabytes(process.pid, "VmHWM")

    fifths = [np.median(part) for part in np.array_split(memory[int(WARM_UP * len(memory)) :], 5)]
    answers = [np.array(camera.answers) for camera in cameras]
    latency = np.concatenate(
        [times[times[:, 0] > start + WARM_UP * seconds, 1] for times in answers]
    )
    median, high, worst = np.percentile(latency, [50, 99, 100])
    gap = max(np.diff([*times[:, 0], start + seconds]).max() for times in answers)
    print(f"Answers: {[len(times) for times in answers]}; the longest gap was {gap:.1f} s")
    print(f"Memory by fifths of the run: {np.round(fifths)} MB; peak {peak:.0f} MB")
    print(f"Inference alone: {1000 * inference:.0f} ms")
    print(
        f"Latency: median {1000 * median:.0f}, 99% {1000 * high:.0f}, worst {1000 * worst:.0f} ms"
    )
    sys.exit(
        int(max(fifths) > 1.05 * min(fifths) or peak > 1000 or high > 3 * inference or gap > 5)
    )


if __name__ == "__main__":
    main()
