"""Starting rclpy."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryFile

import rclpy
from rclpy.signals import SignalHandlerOptions


def init(arguments: list[str]) -> None:
    """Without rclpy's signal handlers, which would shut the context down under a busy thread.

    Where its log file cannot be written, as in a read-only home folder, it goes without one.
    """
    home = os.environ.get("ROS_HOME") or "~/.ros"
    folder = Path(os.environ.get("ROS_LOG_DIR") or f"{home}/log").expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        print(f"There will be no log file ({error}): ROS_LOG_DIR moves it.", file=sys.stderr)
        arguments = [*arguments, "--ros-args", "--disable-external-lib-logs"]
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
