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
from spino_ros.ros.outputs.placement import Link, NotYet, Placement
from spino_ros.ros.outputs.result import Result
from spino_ros.ros.outputs.scene import Scene
from spino_ros.ros.outputs.topics import ON_GROUND, SCENE_TOPICS, Outputs
from spino_ros.scene.objects import Velocities

PATIENCE = 0.5  # seconds to wait for what is later than its frame
MOVED = 1e-3  # metres, or radians, from which a frame of ours is sent again


class Metres:
    def __init__(
        self, outputs: Outputs, placement: Placement, with_depth: bool, warn: Callable[[str], None]
    ) -> None:
        self._outputs, self._placement, self._warn = outputs, placement, warn
        self._depths = Depths() if with_depth else None
        self._waiting: deque[tuple[Result, float]] = deque(maxlen=KEPT)
        self._velocities: dict[str, Velocities] = defaultdict(Velocities)
        self._sent: list[Link] = []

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
                self._send_frames(scene)
                self._placement.check_linked(result.header, result.settings)
        for name in wanted:
            with self._warning():
                if message := SCENE_TOPICS[name][1](scene):
                    self._outputs.publishers[name].publish(message)

    def _send_frames(self, scene: Scene) -> None:
        """As static transforms, so that Nav2 need not wait for a later one to use a scan."""
        ground, stamp = scene.ground.link, scene.result.header.stamp
        links = [ground, *([scene.lookout] if scene.lookout else self._sent[1:])]
        if len(links) != len(self._sent) or any(map(_differ, links, self._sent)):
            self._sent = links
            self._outputs.send_transforms(
                [
                    transform_message(Header(stamp=stamp, frame_id=parent), name, matrix)
                    for name, parent, matrix in links
                ]
            )

    @contextmanager
    def _warning(self) -> Iterator[None]:
        """What one topic lacks, the others may not need."""
        try:
            yield
        except NotYet:
            pass
        except SpinoError as error:
            self._warn(str(error))


def _differ(one: Link, other: Link) -> bool:
    renamed = (one.name, one.parent) != (other.name, other.parent)
    return renamed or bool(np.abs(one.in_parent - other.in_parent).max() >= MOVED)
