"""How long one camera goes unanswered while the node compiles for another's new frame shape.

python benchmarks/new_shape.py [MODEL]
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from spino_ros.data.footage import street_frames
from spino_ros.ros.messages import image_message
from spino_ros.ros.tools.demo import running_node
from spino_ros.runtime.first_use import ensure_exported
from spino_ros.runtime.model import Model

PERIOD, USUAL = 0.1, 10  # seconds between frames, and the answers that tell the usual gap


def measure(node) -> None:
    rgb, answers, others = next(street_frames()).rgb, [], []
    wide, upright = (image_message(Header(), part) for part in (rgb, rgb[:, :200]))
    front, rear = (node.create_publisher(Image, f"{name}/image", 1) for name in ("front", "rear"))
    node.create_subscription(
        Image, "spino/front/semantic", lambda _: answers.append(time.monotonic()), 5
    )
    node.create_subscription(Image, "spino/rear/semantic", others.append, 5)
    node.create_timer(PERIOD, lambda: front.publish(wide))
    (executor := SingleThreadedExecutor()).add_node(node)

    def until(done: Callable[[], object]) -> None:
        while not done():
            executor.spin_once()

    until(lambda: len(answers) > USUAL)
    start = time.monotonic()
    rear.publish(upright)
    until(lambda: others)
    end = time.monotonic()
    until(lambda: answers[-1] > end)
    gaps = np.diff(answers)
    print(f"The new shape is answered after {end - start:.1f} s")
    print(f"The other camera's longest gap meanwhile is {gaps[USUAL:].max():.2f} s")
    print(f"Its usual gap is {np.median(gaps[:USUAL]):.2f} s")


if __name__ == "__main__":
    model = ensure_exported(Model.open(sys.argv[1] if len(sys.argv) > 1 else "street"))
    with tempfile.TemporaryDirectory() as empty:
        os.environ["XDG_CACHE_HOME"] = empty  # so that it really compiles
        given = {"model": str(model.folder), "tokens": 0, "image": "front/image,rear/image"}
        with running_node(**given) as (peer, _):
            measure(peer)
