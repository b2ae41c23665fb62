"""The lifecycle node `spino`."""

import logging
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.task import Future
from std_srvs.srv import Trigger

from spino_ros.core.errors import SpinoError, describe_error
from spino_ros.ros.inputs.subscription import image_topics
from spino_ros.ros.logs import RosLog
from spino_ros.ros.node import health
from spino_ros.ros.node.parameters import Parameters
from spino_ros.ros.node.pipeline import Pipeline
from spino_ros.ros.outputs.topics import MISSING
from spino_ros.system.process import release_memory

log = logging.getLogger(__name__)

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
POLL_SECONDS = 0.1
REFUSAL_SECONDS = 30.0  # for which /diagnostics tells of a model that did not load


class PerceptionNode(LifecycleNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("spino", **options)
        self.log = RosLog(self)
        try:
            self.parameters = Parameters(self)
        except SpinoError:
            self.destroy_node()
            raise
        self.pipeline: Pipeline | None = None
        self._active, self._refusal = False, ("", 0.0)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # In a group of its own, so that frames still arrive while it waits for the disk.
        self.create_service(
            Trigger, "~/capture", self._capture, callback_group=ReentrantCallbackGroup()
        )
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self.create_timer(POLL_SECONDS, self._poll, clock=steady)
        self.create_timer(health.REPORT_SECONDS, self._report, clock=steady)

    def destroy_node(self) -> None:
        """rclpy's state machine would keep the node alive, and with it 67 MiB of /dev/shm."""
        super().destroy_node()
        self._state_machine.destroy_when_not_in_use()

    def start(self) -> bool:
        """Configures and activates, unless a lifecycle manager is to. False if that failed."""
        for package, loss in MISSING.items():
            log.warning("%s is not installed, so %s.", package, loss)
        if not self.parameters.settings.autostart:
            return True
        return bool(self.trigger_configure() == SUCCESS and self.trigger_activate() == SUCCESS)

    def _LifecycleNodeMixin__on_change_state(self, request: Any, response: Any) -> Any:
        """rclpy's private handler raises on a transition that the state lacks, ending the node."""
        try:
            return super()._LifecycleNodeMixin__on_change_state(request, response)
        except Exception as error:  # its type is private too
            log.warning("A lifecycle transition was refused: %s", describe_error(error))
            response.success = False
            return response

    def on_configure(self, state: object) -> TransitionCallbackReturn:
        try:
            self.pipeline = Pipeline(self, lambda: self.parameters.settings)
        except Exception as error:  # rclpy would swallow it without a word
            self._refusal = describe_error(error), time.monotonic()
            log.error("%s", self._refusal[0])
            return FAILURE
        self._refusal = "", 0.0
        return SUCCESS

    def on_activate(self, state: object) -> TransitionCallbackReturn:
        self._active = True
        return SUCCESS

    def on_deactivate(self, state: object) -> TransitionCallbackReturn:
        self._active = False
        if self.pipeline:
            self.pipeline.pause()
        return SUCCESS

    def on_cleanup(self, state: object) -> TransitionCallbackReturn:
        if self.pipeline:
            self.pipeline.close()
        self.pipeline, self._active = None, False
        release_memory()
        return SUCCESS

    on_shutdown = on_cleanup

    async def _capture(self, request: Any, response: Any) -> Any:
        try:
            if not (self.pipeline and self.pipeline.recorder):
                raise SpinoError("The node is not recording: start it with record:=DIR.")
            timeout = self.parameters.settings.camera_timeout
            savings = self.pipeline.recorder.capture(self.pipeline.cameras, timeout)
            for saving in savings:
                saving.add_done_callback((saved := Future(executor=self.executor)).set_result)
                await saved
            response.message = "; ".join(str(saving.result()) for saving in savings)
            response.success = True
        except SpinoError as error:
            response.message = str(error)
        return response

    def _poll(self) -> None:
        if not self.pipeline:
            return
        try:
            self.pipeline.poll_model(self.parameters.reloads)
        except SpinoError as error:
            self._refuse(self.pipeline, error)
        if self.pipeline and self._active:
            self.pipeline.poll_cameras()

    def _refuse(self, pipeline: Pipeline, error: SpinoError) -> None:
        """A model did not load: the last one goes on, and the parameters say so again."""
        if running := pipeline.loader.running:
            self._refusal = f"{running.model} keeps running. {error}", time.monotonic()
            self.parameters.restore(**running._asdict())
        elif self.parameters.settings.autostart:
            raise error
        else:
            self._refusal = str(error), time.monotonic()
            if self._active:
                self.trigger_deactivate()
            self.trigger_cleanup()
        log.error("%s", self._refusal[0])

    def _report(self) -> None:
        refusal, when = self._refusal
        if pipeline := self.pipeline:
            refusal = refusal if time.monotonic() - when < REFUSAL_SECONDS else ""
            statuses = [
                health.model_status(pipeline.loader, pipeline.worker.busy, self.log.step, refusal)
            ]
        else:
            statuses = [health.unconfigured_status(refusal)]
        if pipeline and pipeline.recorder:
            statuses.append(health.recorder_status(pipeline.recorder.recording))
        if pipeline and self._active:
            timeout, visible = self.parameters.settings.camera_timeout, image_topics(self)
            for camera in pipeline.cameras:
                statuses.append(status := health.camera_status(camera, timeout, visible))
                said = health.WAITING, camera.statistics.recent_warnings()
                if status.level != health.OK and status.message not in said:
                    camera.log_once(status.message)
        health.publish_statuses(self, self._diagnostics, statuses)
