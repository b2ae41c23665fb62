"""The node's own time for a frame, and the waits for its first answer and for `spino --help`.

python benchmarks/node.py [MODEL]
"""

import subprocess
import sys
import time
import timeit
from itertools import islice

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from spino_ros import Segmenter
from spino_ros.core.resize import resize_image
from spino_ros.data.footage import street_frames
from spino_ros.ros.inputs.transforms import Transforms
from spino_ros.ros.messages import image_message
from spino_ros.ros.node.camera import Camera, CameraSetup
from spino_ros.ros.node.loader import Loaded, Loader
from spino_ros.ros.node.settings import Settings
from spino_ros.ros.node.worker import Worker
from spino_ros.ros.outputs.topics import SCENE_TOPICS, TOPICS
from spino_ros.ros.tools.demo import running_node
from spino_ros.system.process import reuse_memory

SIZES, FRAMES = ((240, 320), (720, 1280), (2160, 3840)), 8
HEIGHT = 1.0  # metres, of the camera
REPEATS = 5  # of which each frame's fastest counts, so that other programs do not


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
    """Processor time from the callback to the last publish, with the model's answers at hand."""
    metres = "objects" if "objects" in SCENE_TOPICS else "tracks", "scan", "grid"
    cases = [
        *((chosen, size, False) for chosen in (("semantic", "panoptic"), TOPICS) for size in SIZES),
        *((metres, SIZES[1], with_depth) for with_depth in (False, True)),
    ]
    answers = {size: [segmenter(resize_image(rgb, size)) for rgb in frames] for size in SIZES}
    for chosen, size, with_depth in cases:
        setup = CameraSetup(0, "timed", "", "depth" * with_depth)
        camera, kinds = Camera(node, setup, Transforms(node), lambda: None), TOPICS | SCENE_TOPICS
        listeners = [node.create_subscription(kinds[t][0], f"~/timed/{t}", id, 1) for t in chosen]
        camera.follow()
        pictures, times = [resize_image(rgb, size) for rgb in frames], []
        for steady in (True, False):
            settings = Settings(camera_height=HEIGHT, steady=steady)
            runs = [
                play(camera, Loaded(segmenter, True), settings, pictures, answers[size], with_depth)
                for _ in range(REPEATS)
            ]
            times.append(1000 * np.median(np.min(runs, 0)[1:]))
        if camera.statistics.warnings:
            sys.exit(" ".join(camera.statistics.warnings))
        names = ", ".join(chosen) if len(chosen) < 4 else f"{len(chosen)} topics"
        what = f"{names}{' with depth' * with_depth}, {size[1]}x{size[0]}"
        print(f"{what}: {times[0]:.1f} ms, and {times[1]:.1f} ms without steadying")
        for listener in listeners:
            node.destroy_subscription(listener)
        camera.outputs.close()


def play(camera, loaded, settings, pictures, answers, with_depth: bool) -> list[float]:
    (height, width), worker, seconds = answers[0].size, Worker(Loader(1), Settings, None), []
    matrix = [float(width), 0, width / 2, 0, width, height / 4, 0, 0, 1]
    camera.info = CameraInfo(height=height, width=width, k=np.array(matrix))
    ground = HEIGHT * width / (np.indices((height, width))[0] - height / 4).clip(1)
    millimetres = (1000 * ground.clip(max=8)).astype(np.uint16)  # up to a wall
    for number, (rgb, found) in enumerate(zip(pictures, answers, strict=True)):
        message, depth = (image_message(header(number), one) for one in (rgb, millimetres))
        worker._segment, start = lambda *_, found=found: found, time.process_time()
        if with_depth:
            camera._receive_depth(depth)
        camera._receive(message)
        worker.process(camera, camera.take(retry=False), loaded, settings)
        seconds.append(time.process_time() - start)
    return seconds


def header(number: int) -> Header:
    made = Header(frame_id="camera")
    made.stamp.sec, made.stamp.nanosec = 1, number * 10**8
    return made


if __name__ == "__main__":
    reuse_memory()
    model = sys.argv[1] if len(sys.argv) > 1 else "street"
    footage = [frame.rgb for frame in islice(street_frames(), FRAMES)]
    street = Segmenter.load(model)
    street(wide := resize_image(footage[0], SIZES[1]))  # which fills the caches
    began = time.monotonic()
    with running_node(image="camera", model=model) as (peer, process):
        first_answer(peer, image_message(header(0), wide), began)
        process.terminate()
        own_time(peer, street, footage)
    command = [sys.executable, "-m", "spino_ros", "--help"]
    waits = timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=5)
    print(f"spino --help takes {np.median(waits):.2f} s")
