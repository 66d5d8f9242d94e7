"""Notices velocity commands that nothing obeys, because they are sent on another topic.

A publisher alone proves nothing: Nav2 makes its inner topics some seconds before their
subscribers. So a suspect topic gets a probe, and is reported only once a message has come on it,
and nobody has subscribed for a while after that.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from bm_sensors.ros.polling import deliver_waiting

_TYPES = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}
_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
# The starts of the names of nodes that only show or record what they subscribe to.
_ONLOOKERS = ("_ros2cli", "rosbag2", "rqt", "rviz", "foxglove", "plotjuggler")
_PATIENCE = 2  # checks after the first message, in which a subscriber may still be discovered


@dataclass
class _Probe:
    subscription: Any = None
    has_message: bool = False
    checks: int = 0  # since then

    def take(self, _: object) -> None:
        self.has_message = True


class UnheardCommands:
    """Watches the graph for `cmd_vel` topics that are published and that no node takes."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._probes: dict[str, _Probe] = {}
        self._reported: set[str] = set()

    def check(self, own_topics: Collection[str], advice: Callable[[], str]) -> list[str]:
        """Return a warning for each topic that is newly found. It is called about once a second.

        `own_topics` are those on which the world takes commands of any kind.
        """
        for topic, types in self._node.get_topic_names_and_types():
            is_new = not (topic in self._probes or topic in self._reported or topic in own_topics)
            kind = _TYPES.get(types[0]) if len(types) == 1 else None
            if is_new and kind and self._is_unheard(topic, own_topics):
                probe = self._probes[topic] = _Probe()
                probe.subscription = self._node.create_subscription(kind, topic, probe.take, _QOS)

        found = []
        for topic, probe in list(self._probes.items()):
            deliver_waiting([probe.subscription])
            probe.checks += probe.has_message
            if not self._is_unheard(topic, own_topics):
                self._end(topic)
            elif probe.checks > _PATIENCE:
                self._end(topic)
                self._reported.add(topic)
                found.append(f"nothing obeys the commands on {topic}; {advice()}")
        return found

    def forget(self) -> None:
        """End all probes, as a process has one type for a topic and a new robot may need it."""
        for topic in list(self._probes):
            self._end(topic)

    def _end(self, topic: str) -> None:
        self._node.destroy_subscription(self._probes.pop(topic).subscription)

    def _is_unheard(self, topic: str, own_topics: Collection[str]) -> bool:
        name = topic.rpartition("/")[2]
        if "cmd_vel" not in name:
            return False
        # Beside a robot that is being commanded, a name such as cmd_vel_out is only an echo.
        if name != "cmd_vel" and any(map(self._node.count_publishers, own_topics)):
            return False
        own = self._node.get_name(), self._node.get_namespace()
        return all(
            (each.node_name, each.node_namespace) == own or each.node_name.startswith(_ONLOOKERS)
            for each in self._node.get_subscriptions_info_by_topic(topic)
        )
