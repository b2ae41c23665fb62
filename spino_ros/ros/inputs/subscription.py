"""A subscription that fits itself to whoever publishes the topic."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from spino_ros.data.bags.messages import IMAGE_KINDS


def type_name(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


class AdaptiveSubscription:
    """Takes the publishers' type and QoS, and takes them anew when they change.

    A fixed QoS will not do: best effort loses most large frames, and reliable hears nothing
    from a best-effort camera.
    """

    def __init__(self, node: Node, queues: dict[str, int], callback: Callable[[Any], None]) -> None:
        """`queues` has the names of the types that it takes, each with its queue's length."""
        self._node, self._queues, self._callback = node, queues, callback
        self._subscription: Any = None
        self._terms: object = None
        self.topic: str | None = None
        """The topic that has a publisher now."""
        self.lacking = ""
        """The package that is not installed, without which a published topic cannot be read."""

    def follow(self, *topics: str) -> None:
        """Subscribes to the first of `topics` that is published. Call it now and then."""
        self.lacking = ""
        for topic in topics:
            found = self._node.get_publishers_info_by_topic(topic)
            if publishers := [info for info in found if info.topic_type in self._queues]:
                package, _, name = (kind := min(p.topic_type for p in publishers)).split("/")
                if find_spec(package):
                    break
                self.lacking = package
        else:
            self.topic = None
            return
        offers = [info.qos_profile for info in publishers]
        reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
        latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
        if (terms := (topic, kind, reliable, latched)) != self._terms:
            self.stop()
            qos = QoSProfile(depth=self._queues[kind])  # reliable and volatile
            if not reliable:
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            if latched:
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            message = getattr(import_module(f"{package}.msg"), name)
            self._subscription = self._node.create_subscription(message, topic, self._callback, qos)
            self._terms = terms
        self.topic = topic

    def stop(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._terms = self.topic = None


def image_topics(node: Node) -> dict[str, str]:
    """The image topics that other nodes publish, each with its type and reliability in words."""
    me = node.get_namespace(), node.get_name()
    return {
        topic: f"{info.topic_type.rpartition('/')[2]}, {info.qos_profile.reliability.name.lower()}"
        for topic, types in sorted(node.get_topic_names_and_types())
        if set(IMAGE_KINDS) & set(types)
        for info in node.get_publishers_info_by_topic(topic)
        if (info.node_namespace, info.node_name) != me
    }
