"""Publishing one camera's topics in metres, once each frame's depth and transforms are there."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from std_msgs.msg import Header

from spino_ros.core.errors import SpinoError
from spino_ros.ros.inputs.depth import KEPT, Depths
from spino_ros.ros.messages import seconds_of, transform_message
from spino_ros.ros.outputs.placement import Ground, NotYet, Placement
from spino_ros.ros.outputs.result import Result
from spino_ros.ros.outputs.scene import Scene
from spino_ros.ros.outputs.topics import ON_GROUND, SCENE_TOPICS, Outputs
from spino_ros.scene.objects import Velocities

PATIENCE = 0.5  # seconds to wait for what is later than its frame
MOVED = 1e-3  # metres, or radians, from which the ground frame is sent again


class Metres:
    def __init__(
        self, outputs: Outputs, placement: Placement, with_depth: bool, warn: Callable[[str], None]
    ) -> None:
        self._outputs, self._placement, self._warn = outputs, placement, warn
        self._depths = Depths() if with_depth else None
        self._waiting: deque[tuple[Result, float]] = deque(maxlen=KEPT)
        self._velocities: dict[str, Velocities] = defaultdict(Velocities)
        self._sent: Ground | None = None

    def wants_tf(self) -> bool:
        return bool(set(self._wanted()) - {"points"})

    def add_depth(self, depth: Any) -> None:
        if self._depths:
            self._depths.add(depth)
            self.publish_ready()

    def add_result(self, result: Result) -> None:
        if self._wanted():
            self._waiting.append((result, time.monotonic() + PATIENCE))
            self.publish_ready()

    def clear(self) -> None:
        self._waiting.clear()
        if self._depths:
            self._depths.clear()

    def publish_ready(self) -> None:
        while self._waiting:
            result, deadline = self._waiting[0]
            if time.monotonic() < deadline and self._pending(result):
                return
            self._waiting.popleft()
            self._publish(result)

    def _wanted(self) -> list[str]:
        return [name for name in SCENE_TOPICS if self._outputs.is_wanted(name)]

    def _pending(self, result: Result) -> bool:
        if self._depths and self._depths.pending(seconds_of(result)):
            return True
        return self._placement.pending(result.header, result.settings)

    def _publish(self, result: Result) -> None:
        """A frame without depth is placed by the ground alone."""
        depth, wanted = None, self._wanted()
        with self._warning():
            depth = self._depths.metres(result, result.settings) if self._depths else None
        velocities = self._velocities[result.settings.target_frame]
        scene = Scene(result, depth, self._placement, velocities)
        if ON_GROUND & set(wanted) and "tf" in self._outputs.publishers:
            with self._warning():
                self._send_ground(scene.ground, result.header)
                self._placement.check_linked(result.header, result.settings)
        for name in wanted:
            with self._warning():
                if message := SCENE_TOPICS[name][1](scene):
                    self._outputs.publishers[name].publish(message)

    def _send_ground(self, ground: Ground, header: Header) -> None:
        """As a static transform, so that Nav2 need not wait for a later one to use a scan."""
        sent = self._sent
        same = sent and (sent.name, sent.parent) == (ground.name, ground.parent)
        if not (sent and same and np.abs(sent.in_parent - ground.in_parent).max() < MOVED):
            parent = Header(stamp=header.stamp, frame_id=ground.parent)
            self._outputs.send_transform(transform_message(parent, ground.name, ground.in_parent))
            self._sent = ground

    @contextmanager
    def _warning(self) -> Iterator[None]:
        """What one topic lacks, the others may not need."""
        try:
            yield
        except NotYet:
            pass
        except SpinoError as error:
            self._warn(str(error))
