"""Keeping the cameras' own messages for the next round of labels."""

import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from threading import Lock

import numpy as np
from rclpy.serialization import serialize_message

from spino_ros.core.errors import SpinoError
from spino_ros.core.panoptic import Panoptic
from spino_ros.data.bags.messages import BagMessage
from spino_ros.data.bags.recording import Recording
from spino_ros.data.streams.decoder import is_video
from spino_ros.data.topics import COMPRESSED, sibling, uncompressed
from spino_ros.ros.inputs.subscription import type_name
from spino_ros.ros.messages import jpeg_message
from spino_ros.ros.node.camera import Camera, ReceivedFrame
from spino_ros.ros.node.settings import Settings
from spino_ros.runtime.segmenter import BLIND, Segmenter
from spino_ros.scene.novelty import Novelty, grey_thumbnail

MIN_PAUSE = 0.5  # seconds between the frames that a camera has kept unasked
JPEG_QUALITY = 95


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self.recording = Recording(Path(settings.record).expanduser(), settings.record_budget * 1e9)
        self._novelties: dict[Camera, Novelty] = defaultdict(Novelty)
        self._kept: dict[Camera, tuple[float, Future[object]]] = {}
        self._saving, self._closed = Lock(), False

    def consider(
        self,
        camera: Camera,
        received: ReceivedFrame,
        rgb: np.ndarray,
        found: Panoptic,
        segmenter: Segmenter,
        distance: float,
    ) -> None:
        """For the worker, which it never keeps waiting: while the disk is busy, frames go by."""
        if BLIND in found.faults:
            return
        novelty, thumbnail = self._novelties[camera], grey_thumbnail(rgb)
        reason = novelty.judge(found, thumbnail, segmenter.seen, segmenter.tokens, distance)
        when, last = self._kept.get(camera, (-MIN_PAUSE, None))
        ready = received.time - when >= MIN_PAUSE and (last is None or last.done())
        with self._saving:
            if reason and ready and not (self.recording.stopped or self._closed):
                novelty.remember(found, thumbnail)
                self._save(camera, received, reason)

    def capture(self, cameras: Iterable[Camera], timeout: float) -> list[Future[object]]:
        """Saves each camera's current frame."""
        now, latest = time.monotonic(), [(camera, camera.latest) for camera in cameras]
        current = [
            (c, received) for c, received in latest if received and now - received.time < timeout
        ]
        if not current:
            raise SpinoError("No camera has a current frame: see /diagnostics.")
        for _, received in current:
            if is_video(received.message):
                received.rgb()  # before a keyframe this raises, which must not stop the recording
        with self._saving:
            return [self._save(camera, received, "captured") for camera, received in current]

    def close(self) -> None:
        with self._saving:
            self._closed = True
        self.recording.close()

    def _save(self, camera: Camera, received: ReceivedFrame, reason: str) -> Future[object]:
        if camera not in self._kept or self._kept[camera][0] != received.time:
            saving = self.recording.save(partial(_entries, received, time.time_ns()), reason)
            self._kept[camera] = received.time, saving
        return self._kept[camera][1]


def _entries(received: ReceivedFrame, nanoseconds: int) -> list[BagMessage]:
    """A packet of video means nothing alone, so its frame is kept as a JPEG."""
    frame = received.topic, received.message
    if is_video(received.message):
        jpeg = jpeg_message(received.header, received.rgb(), JPEG_QUALITY)
        frame = uncompressed(received.topic) + COMPRESSED, jpeg
    messages = (sibling(received.topic, "camera_info"), received.info), frame
    return [
        BagMessage(topic, type_name(type(message)), nanoseconds, serialize_message(message))
        for topic, message in messages
        if message is not None
    ]
