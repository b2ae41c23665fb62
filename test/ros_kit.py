"""The real node in a process of its own, and a peer that talks to it over real DDS."""

import json
import os
import signal
import subprocess
import sys
import time
from itertools import count

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from spino_ros.ros.messages import image_message

from kit import ROOT

BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
LAYOUTS = {"mono8": ("u1",), "16UC1": ("<u2",), "32SC1": ("<i4",), "rgb8": ("u1", 3)}
NODE = sys.executable, ROOT / "scripts" / "perception_node"
_numbers = count()


def header(seconds=1, nanoseconds=0, frame_id="optical"):
    made = Header(frame_id=frame_id)
    made.stamp.sec, made.stamp.nanosec = seconds, nanoseconds
    return made


def frame(rgb, *stamp):
    return image_message(header(*stamp), rgb)


def pixels(image):
    kind, *channels = LAYOUTS[image.encoding]
    assert len(image.data) == image.height * image.step and not image.is_bigendian
    return np.frombuffer(image.data, kind).reshape(image.height, image.width, *channels)


def stamp_of(message):
    return getattr(message, "markers", [message])[0].header.stamp


def table(cloud):
    """(height, width) structured points, read by the cloud's own description."""
    layout = {
        "names": [field.name for field in cloud.fields],
        "formats": [{2: "u1", 4: "<u2", 7: "<f4"}[field.datatype] for field in cloud.fields],
        "offsets": [field.offset for field in cloud.fields],
        "itemsize": cloud.point_step,
    }
    assert cloud.row_step == cloud.width * cloud.point_step
    return np.frombuffer(cloud.data, np.dtype(layout)).reshape(cloud.height, cloud.width)


def node_after(statements):
    program = f"{statements}\nimport runpy; runpy.run_module('spino_ros.ros', run_name='__main__')"
    return sys.executable, "-c", program


class Rig:
    """Names are relative to a namespace of the rig's own, which it shares with the node."""

    def __init__(self, folder):
        self.namespace, self.log_file = f"/rig{os.getpid()}_{next(_numbers)}", folder / "node.log"
        self.node = rclpy.create_node("peer", namespace=self.namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.process, self.statuses = None, {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._hear, 10)

    def start(self, *remaps, program=NODE, **parameters):
        command = [*program, "--ros-args", "-r", f"__ns:={self.namespace}"]
        for remap in remaps:
            command += ["-r", remap]
        for name, value in ({"tokens": 0} | parameters).items():  # whatever the machine's speed
            command += ["-p", f"{name}:={json.dumps(value, default=str)}"]
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        return self

    @property
    def log(self):
        return self.log_file.read_text()

    def until(self, condition, seconds=60, meanwhile=None):
        """Spins until the condition holds, and calls `meanwhile` ten times a second."""
        deadline, due = time.monotonic() + seconds, 0
        while not (value := condition()):
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, f"{self.statuses}\n{self.log}"
            if meanwhile and time.monotonic() > due:
                due = time.monotonic() + 0.1
                meanwhile()
            self.executor.spin_once(timeout_sec=0.01)
        return value

    def wait(self, seconds, meanwhile=None):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, meanwhile=meanwhile)

    def listen(self, topic, kind=Image, qos=20):
        heard = []
        self.node.create_subscription(kind, f"spino/{topic}", heard.append, qos)
        return heard

    def camera(self, topic="cam/image_raw", kind=Image, qos=5):
        return self.node.create_publisher(kind, topic, qos)

    def ask(self, camera, message, *inboxes, seconds=60):
        """Publishes until each inbox has an answer with the message's header, and gives those."""

        def answers():
            found = [[m for m in inbox if m.header == message.header] for inbox in inboxes]
            return all(found) and [matches[-1] for matches in found]

        found = self.until(answers, seconds, meanwhile=lambda: camera.publish(message))
        return found[0] if len(found) == 1 else found

    def ask_by_stamp(self, send, stamp, *inboxes):
        """As `ask`, for answers in other frames than the image's. `send` publishes all inputs."""

        def answers():
            found = [[m for m in inbox if stamp_of(m) == stamp] for inbox in inboxes]
            return all(found) and [matches[-1] for matches in found]

        return self.until(answers, meanwhile=send)

    def status(self, name, level, text="", meanwhile=None):
        """Waits for a fresh status like that, and gives its values."""
        self.statuses.pop(name, None)

        def matching():
            found = self.statuses.get(name)
            return found and found.level == level and text in found.message and found

        return {pair.key: pair.value for pair in self.until(matching, meanwhile=meanwhile).values}

    def call(self, service, kind, **fields):
        client = self.node.create_client(kind, f"spino/{service}")
        self.until(client.service_is_ready)
        self._be_discovered()
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def _be_discovered(self):
        """The node drops its answer to a client that it has not found. It finds them in order."""
        later, asked = self.node.create_client(GetParameters, "spino/get_parameters"), []
        self.until(
            lambda: any(future.done() for future in asked),
            meanwhile=lambda: asked.append(later.call_async(GetParameters.Request())),
        )
        self.node.destroy_client(later)

    def set(self, name, value):
        change = Parameter(name, value=value).to_parameter_msg()
        return self.call("set_parameters", SetParameters, parameters=[change]).results[0]

    def get(self, name):
        return self.call("get_parameters", GetParameters, names=[name]).values[0]

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(10)

    def close(self):
        if self.process and self.process.poll() is None:
            try:
                assert self.stop() == 0
            finally:
                self.process.kill()
        self.executor.shutdown()
        self.node.destroy_node()

    def _hear(self, report):
        for status in report.status:
            if status.hardware_id == f"{self.namespace}/spino":
                self.statuses[status.name.partition(": ")[2]] = status
