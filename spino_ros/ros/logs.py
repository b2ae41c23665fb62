"""Our Python log, sent to the node's."""

import logging
import time
from collections import deque

from rclpy.node import Node


class RosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()
        self.step = "Starting", time.monotonic()
        """The last thing that loading or compiling said, and when."""
        self.warnings: deque[str] = deque(maxlen=8)

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        # rclpy ties a severity to each calling line, so each needs a line of its own.
        if record.levelno >= logging.ERROR:
            self._logger.error(text)
        elif record.levelno >= logging.WARNING:
            self._logger.warning(text)
            self.warnings += [text] * (text not in self.warnings)
        else:
            self._logger.info(text)
            if record.name.startswith(("spino_ros.runtime", "spino_ros.ros.node.loader")):
                self.step = text, time.monotonic()
