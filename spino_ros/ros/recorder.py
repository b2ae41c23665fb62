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
from spino_ros.core.novelty import Novelty, grey_thumbnail
from spino_ros.core.panoptic import Panoptic
from spino_ros.data.bags.messages import Entry
from spino_ros.data.bags.recording import Recording
from spino_ros.data.topics import sibling
from spino_ros.ros.camera import Arrival, Camera
from spino_ros.ros.follower import type_name
from spino_ros.ros.settings import Settings
from spino_ros.runtime.segmenter import BLIND, Segmenter

LEAST_PAUSE = 0.5  # seconds between the frames that a camera has kept unasked


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self.recording = Recording(Path(settings.record).expanduser(), settings.record_budget * 1e9)
        self._novelties: dict[Camera, Novelty] = defaultdict(Novelty)
        self._kept: dict[Camera, tuple[float, Future[object]]] = {}
        self._saving, self._closed = Lock(), False

    def consider(
        self,
        camera: Camera,
        arrival: Arrival,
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
        when, last = self._kept.get(camera, (-LEAST_PAUSE, None))
        ready = arrival.time - when >= LEAST_PAUSE and (last is None or last.done())
        with self._saving:
            if reason and ready and not (self.recording.stopped or self._closed):
                novelty.remember(found, thumbnail)
                self._save(camera, arrival, reason)

    def capture(self, cameras: Iterable[Camera], timeout: float) -> list[Future[object]]:
        """Saves each camera's current frame."""
        now, latest = time.monotonic(), [(camera, camera.latest) for camera in cameras]
        current = [
            (c, arrival) for c, arrival in latest if arrival and now - arrival.time < timeout
        ]
        if not current:
            raise SpinoError("No camera has a current frame: see /diagnostics.")
        with self._saving:
            return [self._save(camera, arrival, "captured") for camera, arrival in current]

    def close(self) -> None:
        with self._saving:
            self._closed = True
        self.recording.close()

    def _save(self, camera: Camera, arrival: Arrival, reason: str) -> Future[object]:
        if camera not in self._kept or self._kept[camera][0] != arrival.time:
            saving = self.recording.save(partial(_entries, arrival, time.time_ns()), reason)
            self._kept[camera] = arrival.time, saving
        return self._kept[camera][1]


def _entries(arrival: Arrival, nanoseconds: int) -> list[Entry]:
    messages = (
        (sibling(arrival.topic, "camera_info"), arrival.info),
        (arrival.topic, arrival.message),
    )
    return [
        Entry(topic, type_name(type(message)), nanoseconds, serialize_message(message))
        for topic, message in messages
        if message is not None
    ]
