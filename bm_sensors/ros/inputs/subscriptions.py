"""The world node's subscriptions for commands, which follow the entities that take them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from bm_sensors.core.errors import InputError
from bm_sensors.ros.session import message_class


class Subscriptions:
    """Subscribes to topics on `node`. Within `renewing`, all are asked for again."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._present: list[Any] = []
        self._spare: dict[tuple[str, Any], list[Any]] = defaultdict(list)  # by topic and type

    @contextmanager
    def renewing(self) -> Iterator[None]:
        """End the subscriptions that the block does not ask for. The rest lose no message."""
        for subscription in self._present:
            self._spare[subscription.topic, subscription.msg_type].append(subscription)
        self._present = []
        yield
        for unwanted in self._spare.values():
            for subscription in unwanted:
                self.node.destroy_subscription(subscription)
        self._spare.clear()

    def add(self, topic: str, kind: Any, take: Callable[[Any], None], qos: QoSProfile) -> Any:
        """Pass each message of the class `kind` to `take`, and return the subscription."""
        if spare := self._spare.get((topic, kind)):
            subscription = spare.pop(0)
            subscription.callback = take
        else:
            self._end_other_types(topic, kind)
            subscription = self.node.create_subscription(kind, topic, take, qos)
        self._present.append(subscription)
        return subscription

    def add_checked(
        self, topic: str, type_name: str, take: Callable[[Any], None], qos: QoSProfile
    ) -> None:
        """Pass each message of a topic to `take`, and log why if that refuses it."""

        def receive(message: Any) -> None:
            try:
                take(message)
            except (InputError, ValueError) as error:
                text = f"refused a message on {topic}: {error}"
                self.node.get_logger().warning(text, throttle_duration_sec=5)

        self.add(topic, message_class(type_name), receive, qos)

    def _end_other_types(self, topic: str, kind: Any) -> None:
        """A process has one type for a topic, so a deleted entity's subscription must go first."""
        name = self.node.resolve_topic_name(topic)
        for (_, other), spare in self._spare.items():
            while other is not kind and spare and spare[-1].topic_name == name:
                self.node.destroy_subscription(spare.pop())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._present)
