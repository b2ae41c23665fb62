"""Starts the node. A signal during the imports ends it as cleanly as a later one."""

import os
import signal

for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda *_: os._exit(0))

try:
    from spino_ros.ros.node.main import main
except ModuleNotFoundError as error:
    raise SystemExit(
        f"Error: {error.name} is not installed: source your ROS 2 installation or, "
        "without one, install spino_ros's `ros` extra."
    ) from error

main()
