"""The node's own time for a frame, and the waits for its first answer and for `spino --help`.

python benchmarks/node.py
"""

import subprocess
import sys
import time
import timeit
from itertools import islice

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from spino_ros import Segmenter
from spino_ros.core.resize import resize_image
from spino_ros.data.footage import street_frames
from spino_ros.ros.messages import image_message
from spino_ros.ros.node.camera import Camera
from spino_ros.ros.node.loader import Loader
from spino_ros.ros.node.settings import Settings
from spino_ros.ros.node.worker import Worker
from spino_ros.ros.outputs.topics import TOPICS
from spino_ros.ros.tools.demo import running_node
from spino_ros.system.process import reuse_memory

SIZES, FRAMES = ((240, 320), (720, 1280), (2160, 3840)), 8


def first_answer(node, message: Image, start: float) -> None:
    answers, executor = [], SingleThreadedExecutor()
    executor.add_node(node)
    node.create_subscription(Image, "spino/semantic", answers.append, 1)
    camera = node.create_publisher(Image, "camera", 1)
    timer = node.create_timer(0.05, lambda: camera.publish(message))
    while not answers:
        executor.spin_once()
    print(f"The first answer comes {time.monotonic() - start:.1f} s after the start")
    node.destroy_timer(timer)


def own_time(node, segmenter: Segmenter, frames: list[np.ndarray]) -> None:
    """From the callback to the last publish, with the model's answers at hand."""
    camera, settings = Camera(node, "timed", "", "", None, lambda: None), Settings()
    worker = Worker(Loader(1), Settings, None)
    camera.follow()
    for chosen in (("semantic", "panoptic"), tuple(TOPICS)):
        listeners = [node.create_subscription(TOPICS[t][0], f"~/timed/{t}", id, 1) for t in chosen]
        for size in SIZES:
            seconds = []
            for number, rgb in enumerate(resize_image(rgb, size) for rgb in frames):
                message, found = image_message(header(number), rgb), segmenter(rgb)
                worker._segment, start = lambda *_, found=found: found, time.perf_counter()
                camera._receive(message)
                worker.process(camera, camera.take(), segmenter, settings)
                seconds.append(time.perf_counter() - start)
            print(f"{len(chosen)} topics, {size[1]}x{size[0]}: {1000 * np.median(seconds):.1f} ms")
        for listener in listeners:
            node.destroy_subscription(listener)


def header(number: int) -> Header:
    made = Header(frame_id="camera")
    made.stamp.sec, made.stamp.nanosec = 1, number * 10**8
    return made


if __name__ == "__main__":
    reuse_memory()
    footage, street = [frame.rgb for frame in islice(street_frames(), FRAMES)], Segmenter.load()
    street(wide := resize_image(footage[0], SIZES[1]))  # which fills the caches
    began = time.monotonic()
    with running_node(image="camera") as (peer, process):
        first_answer(peer, image_message(header(0), wide), began)
        process.terminate()
        own_time(peer, street, footage)
    command = [sys.executable, "-m", "spino_ros", "--help"]
    waits = timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=5)
    print(f"spino --help takes {np.median(waits):.2f} s")
