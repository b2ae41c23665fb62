"""The thread that serves the cameras in turn, always with their newest frames."""

import time
from collections.abc import Callable
from operator import itemgetter
from threading import Event, Thread

import numpy as np

from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size
from spino_ros.core.roi import Roi, roi_size
from spino_ros.core.static_mask import NO_MASK
from spino_ros.data.topics import is_rectified
from spino_ros.ros.messages import seconds_of
from spino_ros.ros.node.camera import Camera, ReceivedFrame
from spino_ros.ros.node.compiler import Compiler, is_compiled
from spino_ros.ros.node.loader import Loaded, Loader
from spino_ros.ros.node.recorder import Recorder
from spino_ros.ros.node.settings import Settings
from spino_ros.ros.outputs.result import Result
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.runtime.session import ShapeError

IDLE = 0.1  # seconds between looks for a newly loaded model
LAST_FRAME = 0.5  # seconds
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
        self._compiler, self._segmenting = Compiler(self.wake), 0.0
        self._loader, self._settings, self._recorder = loader, settings, recorder
        self._woken, self._ended = Event(), False
        self._served: dict[Camera, float] = {}

    @property
    def busy(self) -> tuple[str, float] | None:
        """`compiling` or `segmenting`, and since when."""
        times = {"compiling": self._compiler.since, "segmenting": self._segmenting}
        return min(((what, t) for what, t in times.items() if t), key=itemgetter(1), default=None)

    def wake(self) -> None:
        self._woken.set()

    def end(self) -> None:
        """Waits a moment for the thread, which holds the model, but never for a hung backend."""
        self._ended = True
        self.wake()
        self.join(LAST_FRAME)

    def run(self) -> None:
        while not self._ended:
            self._woken.clear()
            pauses = [self._visit(camera) for camera in self.cameras]
            self._woken.wait(min([IDLE, *pauses]))

    def _visit(self, camera: Camera) -> float:
        """Serves the camera if it has a frame and its rate allows. Returns how long it can wait."""
        loaded, settings, now = self._loader.loaded, self._settings(), time.monotonic()
        period = 1 / settings.max_rate if settings.max_rate else 0
        if (early := self._served.get(camera, -period) + period - now) > 0:
            return early
        if not loaded:
            camera.size = None  # or a shape that made the model fail would fail each reload
        if not loaded or (camera.size and not loaded.settled):
            return IDLE
        if not (received := camera.take(retry=loaded.settled and not self._compiler.since)):
            return IDLE
        self.process(camera, received, loaded, settings)
        return 0

    def process(
        self, camera: Camera, received: ReceivedFrame, loaded: Loaded, settings: Settings
    ) -> None:
        """A frame's whole way: decode, segment, track, steady, publish, locate, record."""
        if (rgb := camera.decode(received)) is None:
            return
        segmenter, header = loaded.segmenter, received.header
        if (found := self._segment(camera, received, rgb, loaded, settings)) is None:
            return
        with camera.answering() as active:
            if active:
                camera.announce(labels := segmenter.labels)
                stamp, rectified = seconds_of(header), is_rectified(camera.topic)
                drivable = settings.drivable(segmenter.model.card)
                turn = camera.placement.turn(header, camera.info, rectified, settings)
                tracked = camera.tracker(found, stamp, turn)
                if settings.steady:
                    tracked = camera.steadier(tracked, rgb, stamp, [*map(labels.index, drivable)])
                sure = tracked.confident(settings.least_confidence(labels))
                result = Result(
                    header, rgb, sure, labels, camera.info, settings, rectified, drivable
                )
                camera.publish_images(result)
                camera.metres.add_result(result)
                camera.statistics.add_answer(received.time)
        if self._recorder:
            self._recorder.consider(
                camera, received, rgb, found, segmenter, settings.record_novelty
            )

    def _segment(
        self,
        camera: Camera,
        received: ReceivedFrame,
        rgb: np.ndarray,
        loaded: Loaded,
        settings: Settings,
    ) -> Panoptic | None:
        segmenter, size = loaded.segmenter, (rgb.shape[0], rgb.shape[1])
        if camera.mask is NO_MASK and segmenter.ego.any():
            camera.warn(WHOSE_MASK)
        camera.size = roi_size(size, roi := settings.roi_of(camera.number))
        try:
            if not (loaded.settled and self._is_ready(camera, segmenter, size, roi)):
                camera.waiting = received
                return None
            with self._loader.turn:
                self._served[camera] = self._segmenting = time.monotonic()
                found = segmenter.segment(rgb, camera.mask, camera.roi)
            self._loader.report(segmenter, None)
            return found
        except ShapeError as error:
            camera.size = None
            camera.warn(str(error))
        except Exception as error:  # each runtime raises types of its own
            self._loader.report(segmenter, error)
        finally:
            self._segmenting = 0.0
        return None

    def _is_ready(self, camera: Camera, segmenter: Segmenter, size: Size, roi: Roi) -> bool:
        """While the model compiles for a new region, the camera's last one stays in use."""
        if self._compiler.is_ready(segmenter, roi_size(size, roi)):
            camera.roi = roi
            return True
        return camera in self._served and is_compiled(segmenter, roi_size(size, camera.roi))
