"""The thread that serves the cameras in turn, always with their newest frames."""

import time
from collections.abc import Callable
from threading import Event, Thread

from spino_ros.core.ego import NO_MASK
from spino_ros.ros.camera import Camera
from spino_ros.ros.loader import Loader
from spino_ros.ros.recorder import Recorder
from spino_ros.ros.settings import Settings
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
        if not segmenter or not (arrival := camera.take()):
            return IDLE
        if (rgb := camera.decode(arrival)) is None:
            return 0
        self._served[camera] = now
        try:
            self.busy = "compiling", now
            segmenter.prepare((rgb.shape[0], rgb.shape[1]))
            self.busy = "segmenting", time.monotonic()
            found = segmenter.segment(rgb, camera.mask)
        except ShapeError as error:
            camera.complain(str(error))
        except Exception as error:  # each runtime raises types of its own
            self._loader.report(segmenter, error)
        else:
            self._loader.report(segmenter, None)
            if camera.mask is NO_MASK and segmenter.ego.any():
                camera.complain(WHOSE_MASK)
            camera.publish(arrival, rgb, found, segmenter.labels, settings)
            if self._recorder:
                distance = settings.record_novelty
                self._recorder.consider(camera, arrival, rgb, found, segmenter, distance)
        self.busy = None
        return 0
