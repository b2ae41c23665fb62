"""What the node says of itself on /diagnostics: the model, each camera and the recorder."""

import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.publisher import Publisher

from spino_ros.data.bags.recording import Recording
from spino_ros.ros.node.camera import Camera
from spino_ros.ros.node.loader import Loader
from spino_ros.ros.transport import dds_remedy

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
WAITING = "Waiting for the first frame"
REPORT_SECONDS = 1.0
HUNG = 20.0  # seconds for one frame
LOSSY = 0.25  # of the frames


def unconfigured_status(refusal: str) -> DiagnosticStatus:
    return _status("model", ERROR if refusal else WARN, refusal or "Not configured", {})


def model_status(
    loader: Loader, busy: tuple[str, float] | None, step: tuple[str, float], refusal: str
) -> DiagnosticStatus:
    """`step` is the runtime's last word on what it does, and when it said so."""
    loaded, now = loader.loaded, time.monotonic()
    segmenter = loaded and loaded.segmenter
    activity, seconds = (busy[0], now - busy[1]) if busy else ("", 0)
    values = {
        "model": loader.running.model if loader.running else "",
        "failures": str(loader.failures),
    }
    if loaded:
        values |= {key: getattr(segmenter, key) for key in ("backend", "device", "precision")}
        values["tokens"] = str(loaded.segmenter.tokens) if loaded.settled else "auto"
    if loader.failure:
        level, message = ERROR, f"The backend failed, and is being loaded again: {loader.failure}"
    elif activity == "segmenting" and seconds > HUNG:
        level, message = ERROR, "The backend does not answer: restart the node."
    elif loader.loading or (activity == "compiling" and seconds > 1):
        level, message = WARN, step[0]
        values["progress"] = f"{now - step[1]:.0f} s so far"
    elif refusal:
        level, message = WARN if segmenter else ERROR, refusal
    elif segmenter and segmenter.session.fallbacks:
        level, message = WARN, " ".join(segmenter.session.fallbacks)
    else:
        level, message = OK, "Ready"
    return _status("model", level, message, values)


def camera_status(camera: Camera, timeout: float, visible: dict[str, str]) -> DiagnosticStatus:
    """`visible` describes the image topics that there are."""
    statistics, topic = camera.statistics, camera.images.topic or camera.topic
    seen = "; ".join(f"{name} ({offer})" for name, offer in visible.items()) or "none"
    level, remedy = ERROR, f"set `image`. Image topics: {seen}."
    if statistics.silence() <= timeout:
        level, message = _flow(camera)
    elif not topic:
        message = f"There is not exactly one camera: {remedy}"
    elif not camera.images.topic and camera.images.lacking:
        message = (
            f"{topic} is video in a type that is unknown here: install {camera.images.lacking}."
        )
    elif not camera.images.topic:
        message = f"Nothing publishes {topic}: start the camera, or {remedy}"
    else:
        message = f"{topic} is silent. If its driver is sending, {dds_remedy()}"
    return _status(
        f"camera {camera.name}".strip(), level, message, {"topic": topic, **statistics.figures()}
    )


def recorder_status(recording: Recording) -> DiagnosticStatus:
    values = {
        "folder": str(recording.folder),
        "saved frames": str(recording.saved),
        "size (MB)": f"{recording.size / 1e6:.1f}",
    }
    return _status("recorder", WARN if recording.stopped else OK, recording.stopped or "On", values)


def source_status(warnings: list[str]) -> DiagnosticStatus:
    return _status("files", WARN if warnings else OK, " ".join(warnings) or "Playing", {})


def publish_statuses(node: Node, publisher: Publisher, statuses: list[DiagnosticStatus]) -> None:
    report = DiagnosticArray(status=statuses)
    report.header.stamp = node.get_clock().now().to_msg()
    for status in statuses:
        status.hardware_id = node.get_fully_qualified_name()
        status.name = f"{status.hardware_id[1:]}: {status.name}"
    publisher.publish(report)


def _flow(camera: Camera) -> tuple[bytes, str]:
    if warning := camera.statistics.recent_warnings():
        return WARN, warning
    if camera.statistics.lost_share() > LOSSY:
        return WARN, f"Frames of {camera.topic} are being lost on the way: {dds_remedy()}"
    return (OK, "Receiving") if camera.statistics.received else (WARN, WAITING)


def _status(name: str, level: bytes, message: str, values: dict[str, str]) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=value) for key, value in values.items()]
    return DiagnosticStatus(name=name, level=level, message=message, values=pairs)
