"""A subscription that fits itself to whoever publishes the topic."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image


def type_name(kind: type) -> str:
    return f"sensor_msgs/msg/{kind.__name__}"


class AdaptiveSubscription:
    """Takes the publishers' type and QoS, and takes them anew when they change.

    A fixed QoS will not do: best effort loses most large frames, and reliable hears nothing
    from a best-effort camera.
    """

    def __init__(
        self, node: Node, kinds: list[type], callback: Callable[[Any], None], depth: int = 1
    ) -> None:
        self._node, self._callback, self._depth = node, callback, depth
        self._kinds = {type_name(kind): kind for kind in kinds}
        self._subscription: Any = None
        self._terms: object = None
        self.topic: str | None = None
        """The topic that has a publisher now."""

    def follow(self, *topics: str) -> None:
        """Subscribes to the first of `topics` that is published. Call it now and then."""
        for topic in topics:
            found = self._node.get_publishers_info_by_topic(topic)
            if publishers := [info for info in found if info.topic_type in self._kinds]:
                break
        else:
            self.topic = None
            return
        offers = [info.qos_profile for info in publishers]
        reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
        latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
        kind = self._kinds[min(info.topic_type for info in publishers)]
        if (terms := (topic, kind, reliable, latched)) != self._terms:
            self.stop()
            qos = QoSProfile(depth=self._depth)  # reliable and volatile
            if not reliable:
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            if latched:
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            self._subscription = self._node.create_subscription(kind, topic, self._callback, qos)
            self._terms = terms
        self.topic = topic

    def stop(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._terms = self.topic = None


def image_topics(node: Node) -> dict[str, str]:
    """The image topics that other nodes publish, each with its type and reliability in words."""
    wanted = {type_name(Image), type_name(CompressedImage)}
    me = node.get_namespace(), node.get_name()
    return {
        topic: f"{info.topic_type.rpartition('/')[2]}, {info.qos_profile.reliability.name.lower()}"
        for topic, types in sorted(node.get_topic_names_and_types())
        if wanted & set(types)
        for info in node.get_publishers_info_by_topic(topic)
        if (info.node_namespace, info.node_name) != me
    }
