"""All that exists while the node is configured: the model, the cameras and their worker."""

import logging
import math
import time
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path

from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from spino_ros.core.errors import SpinoError
from spino_ros.core.static_mask import NO_MASK
from spino_ros.data.images import read_mask
from spino_ros.data.topics import camera_names, find_cameras, uncompressed
from spino_ros.ros.inputs.subscription import image_topics
from spino_ros.ros.inputs.transforms import Transforms
from spino_ros.ros.node.camera import Camera, CameraSetup
from spino_ros.ros.node.loader import Loader, ModelChoice
from spino_ros.ros.node.recorder import Recorder
from spino_ros.ros.node.settings import Settings
from spino_ros.ros.node.worker import Worker
from spino_ros.runtime.token_budget import Demand

log = logging.getLogger(__name__)

SETTLE = 1.5  # seconds for which a camera must be the only one, since discovery is gradual
MIN_WATCH, MAX_WATCH, MIN_FRAMES = 0.4, 2.5, 5  # seconds, and frames, that tell a camera's rate


class Pipeline:
    def __init__(self, node: Node, settings: Callable[[], Settings]) -> None:
        self._node, self._settings, given = node, settings, settings()
        given.check_model()
        topics = [self._resolve(topic) for topic in given.image if topic] or [
            self._remapped_image()
        ]
        depths = [topic and self._resolve(topic) for topic in given.depth]
        # Which of several cameras the model's own mask belongs to is unknown, so none gets it.
        default_mask = NO_MASK if len(topics) > 1 else None
        masks = [read_mask(Path(file).expanduser()) if file else None for file in given.static_mask]

        self.loader = Loader(len(topics))
        self.recorder = Recorder(given) if given.record else None
        self.worker = Worker(self.loader, settings, self.recorder)
        self.cameras = self.worker.cameras
        self._transforms = Transforms(node)
        entries = zip_longest(camera_names(topics), topics, depths, masks)
        for number, (name, topic, depth, mask) in enumerate(entries):
            setup = CameraSetup(
                number, name, topic, depth or "", default_mask if mask is None else mask
            )
            self.cameras.append(Camera(node, setup, self._transforms, self.worker.wake))
        self._sighting: tuple[list[str], float] = [], 0.0
        self.worker.start()

    def poll_cameras(self) -> None:
        if not self.cameras[0].topic:
            self._discover(self.cameras[0])
        wanted = any(camera.metres.wants_tf() for camera in self.cameras)
        self._transforms.listen(wanted or bool(self._settings().target_frame))
        for camera in self.cameras:
            camera.follow()
            if segmenter := self.loader.segmenter:
                camera.announce(segmenter.labels)

    def poll_model(self, reloads: int) -> None:
        sizes = [camera.size for camera in self.cameras if camera.size]
        given = self._settings()
        choice = ModelChoice(given.model, given.backend, given.precision, given.tokens, reloads)
        self.loader.poll(choice, sizes, self._demand(given.max_rate or math.inf))

    def pause(self) -> None:
        for camera in self.cameras:
            camera.pause()
        self._transforms.listen(False)

    def close(self) -> None:
        self.pause()
        self.worker.end()
        for camera in self.cameras:
            camera.outputs.close()
        if self.recorder:
            self.recorder.close()

    def _demand(self, max_rate: float) -> Demand | None:
        """None until the cameras have been watched. Silent ones are taken to be like the others."""
        seen = [(camera.size, camera.statistics) for camera in self.cameras if camera.size]
        steady = [s.watched() >= MIN_WATCH and s.received >= MIN_FRAMES for _, s in seen]
        if sum(steady) < len(self.cameras) and all(s.watched() < MAX_WATCH for _, s in seen):
            return None
        share = len(self.cameras) / len(seen)
        return [(size, share * min(max_rate, s.usual_rate())) for size, s in seen]

    def _discover(self, camera: Camera) -> None:
        found, now = find_cameras(image_topics(self._node)), time.monotonic()
        if found != self._sighting[0]:
            self._sighting = found, now
        elif len(found) == 1 and now - self._sighting[1] >= SETTLE:
            camera.topic, camera.statistics.since = uncompressed(found[0]), now
            log.info("Taking the only camera, %s", found[0])

    def _resolve(self, topic: str) -> str:
        try:
            validate_topic_name(topic)
        except NameValidationException as error:
            raise SpinoError(
                f"{topic!r} is not a topic name: use letters, digits, _ and /."
            ) from error
        return str(self._node.resolve_topic_name(topic))

    def _remapped_image(self) -> str:
        """`-r image:=/camera` works as it does for other image nodes."""
        topic = self._resolve("image")
        return "" if topic == self._node.resolve_topic_name("image", only_expand=True) else topic
