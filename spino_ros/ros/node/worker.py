"""The thread that serves the cameras in turn, always with their newest frames."""

import time
from collections.abc import Callable
from threading import Event, Thread

import numpy as np

from spino_ros.core.panoptic import Panoptic
from spino_ros.core.static_mask import NO_MASK
from spino_ros.ros.messages import seconds_of
from spino_ros.ros.node.camera import Camera, ReceivedFrame
from spino_ros.ros.node.loader import Loader
from spino_ros.ros.node.recorder import Recorder
from spino_ros.ros.node.settings import Settings
from spino_ros.ros.outputs.topics import Result
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.runtime.session import ShapeError

IDLE = 0.1  # seconds between looks for a newly loaded model
WHOSE_MASK = (
    "The model's static mask is left out, since it may be another camera's: set static_mask, "
    "with a black picture for a camera that needs none."
)


class Worker(Thread):
    def __init__(
        self, loader: Loader, settings: Callable[[], Settings], recorder: Recorder | None
    ) -> None:
        super().__init__(daemon=True)
        self.cameras: list[Camera] = []
        self.busy: tuple[str, float] | None = None
        """`compiling` or `segmenting`, and since when."""
        self._loader, self._settings, self._recorder = loader, settings, recorder
        self._woken, self._ended = Event(), False
        self._served: dict[Camera, float] = {}

    def wake(self) -> None:
        self._woken.set()

    def end(self) -> None:
        self._ended = True
        self.wake()

    def run(self) -> None:
        while not self._ended:
            self._woken.clear()
            pauses = [self._visit(camera) for camera in self.cameras]
            self._woken.wait(min([IDLE, *pauses]))

    def _visit(self, camera: Camera) -> float:
        """Serves the camera if it has a frame and its rate allows. Returns how long it can wait."""
        segmenter, settings, now = self._loader.segmenter, self._settings(), time.monotonic()
        period = 1 / settings.max_rate if settings.max_rate else 0
        if (early := self._served.get(camera, -period) + period - now) > 0:
            return early
        if not segmenter or not (received := camera.take()):
            return IDLE
        self.process(camera, received, segmenter, settings)
        return 0

    def process(
        self, camera: Camera, received: ReceivedFrame, segmenter: Segmenter, settings: Settings
    ) -> None:
        """A frame's whole way through the node: decode, segment, track, publish, locate, record."""
        if (rgb := camera.decode(received)) is None:
            return
        self._served[camera] = time.monotonic()
        if (found := self._segment(camera, rgb, segmenter)) is None:
            return
        with camera.answering() as active:
            if active:
                camera.announce(segmenter.labels)
                header = received.message.header
                tracked = camera.tracker(found, seconds_of(received.message))
                result = Result(header, rgb, tracked, segmenter.labels, camera.info, settings)
                camera.publish_images(result)
                camera.publish_points(result)
                camera.statistics.add_answer(received.time)
        if self._recorder:
            self._recorder.consider(
                camera, received, rgb, found, segmenter, settings.record_novelty
            )

    def _segment(self, camera: Camera, rgb: np.ndarray, segmenter: Segmenter) -> Panoptic | None:
        if camera.mask is NO_MASK and segmenter.ego.any():
            camera.warn(WHOSE_MASK)
        try:
            self.busy = "compiling", time.monotonic()
            segmenter.prepare((rgb.shape[0], rgb.shape[1]))
            self.busy = "segmenting", time.monotonic()
            found = segmenter.segment(rgb, camera.mask)
            self._loader.report(segmenter, None)
            return found
        except ShapeError as error:
            camera.warn(str(error))
        except Exception as error:  # each runtime raises types of its own
            self._loader.report(segmenter, error)
        finally:
            self.busy = None
        return None
