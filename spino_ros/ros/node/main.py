"""The executable `perception_node`."""

import logging
import os
import signal
import sys
from threading import Event
from typing import NoReturn

import rclpy
from rclpy.executors import SingleThreadedExecutor

from spino_ros.core.errors import SpinoError
from spino_ros.ros.context import init
from spino_ros.ros.node.lifecycle import PerceptionNode
from spino_ros.ros.transport import dds_environment
from spino_ros.system.process import reuse_memory


def run(stop: Event) -> int:
    """Spins the node until `stop` is set, and returns the exit status."""
    node = PerceptionNode()
    log = logging.getLogger("spino_ros")
    log.setLevel(logging.INFO)
    log.addHandler(node.log)
    log.propagate = False
    try:
        if not node.start():
            return 1
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.1)
        return 0
    finally:
        node.on_shutdown(None)
        log.removeHandler(node.log)
        node.destroy_node()


def main() -> NoReturn:
    reuse_memory()
    os.environ.update(dds_environment(os.environ))
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    init(sys.argv)
    try:
        status = run(stop)
    except SpinoError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        status = 1
    rclpy.shutdown()
    # A thread may be minutes from the end of an engine build, which nothing can interrupt.
    os._exit(status)
