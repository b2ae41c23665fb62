"""The executable `source_player`, which plays a bag, a video or images in a loop."""

import logging
import os
import signal
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from threading import Event, Thread
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.utilities import remove_ros_args
from sensor_msgs import msg
from std_msgs.msg import Header

from spino_ros.core.errors import SpinoError
from spino_ros.data.sources import playback_delay
from spino_ros.ros.context import init
from spino_ros.ros.logs import RosLog
from spino_ros.ros.messages import image_message
from spino_ros.ros.node.health import REPORT_SECONDS, publish_statuses, source_status
from spino_ros.ros.node.settings import split_list
from spino_ros.ros.tools.playlist import PICTURES, Playlist, playback_topic
from spino_ros.ros.transport import dds_environment


def play(node: Node, playlist: Playlist, stop: Event) -> None:
    publishers = {
        topic: node.create_publisher(
            getattr(msg, kind.rpartition("/")[2]), playback_topic(topic), 5
        )
        for topic, kind in playlist.kinds.items()
    }
    while not (
        stop.wait(0.1) or any(publishers[c].get_subscription_count() for c in playlist.cameras)
    ):
        pass
    while not stop.is_set():
        due, before = time.monotonic(), None
        for topic, seconds, message in _messages(node, playlist):
            due, before = max(due + playback_delay(before, seconds), time.monotonic()), seconds
            if stop.wait(due - time.monotonic()):
                return
            publishers[topic].publish(message)


def report(node: Node, log: RosLog, stop: Event) -> None:
    """Tells /diagnostics of the files and frames that are left out."""
    publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
    while not stop.wait(REPORT_SECONDS):
        publish_statuses(node, publisher, [source_status([*log.warnings])])


def _messages(node: Node, playlist: Playlist) -> Iterator[tuple[str, float | None, Any]]:
    """A bag's messages go out as they were recorded. Other frames are stamped now."""
    if playlist.bags:
        every = ((bag, entry) for bag in playlist.bags for _, entry in bag.entries(playlist.kinds))
        for bag, entry in every:
            try:
                yield entry.topic, entry.nanoseconds / 1e9, entry.cdr()
            except SpinoError as error:
                playlist.source.pass_over(bag, error)
        return
    for frame in playlist.source:
        header = Header(stamp=node.get_clock().now().to_msg(), frame_id="camera")
        yield PICTURES, frame.seconds, image_message(header, frame.rgb)


def main() -> None:
    parser = ArgumentParser("source_player", description=__doc__)
    parser.add_argument("source", type=Path)
    for name in ("--image", "--depth"):
        parser.add_argument(name, type=split_list, default=[], help="A bag's topics, with commas.")
    given, stop = parser.parse_args(remove_ros_args()[1:]), Event()
    os.environ.update(dds_environment(os.environ))
    for number in (signal.SIGINT, signal.SIGTERM):
        # Not on this thread, which may hold the event's lock as the signal comes.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    init(sys.argv)
    try:
        node = Node("source")
        logging.getLogger("spino_ros").addHandler(log := RosLog(node))
        playlist = Playlist(given.source, given.image, given.depth)
        Thread(target=report, args=(node, log, stop), daemon=True).start()
        play(node, playlist, stop)
    except (SpinoError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        stop.set()
        rclpy.shutdown()
