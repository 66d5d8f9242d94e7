"""Records topics of the software under test, whatever their types."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rosidl_parser import definition as idl

from bm_sensors.core.errors import RunError, file_error
from bm_sensors.messages.codec import Codec, codec_in_use
from bm_sensors.messages.topics import TF_MESSAGE, TopicSpec
from bm_sensors.ros.options import RunOptions
from bm_sensors.ros.session import message_class, named_node, take_all
from bm_sensors.ros.truth_transport import qos
from bm_sensors.scenario.compiler import Scenario

_DEPTH = 1000
_LOOK_EVERY = 0.1  # seconds between searches for the publishers of topics that have had none
_MSG_NAMES = {"boolean": "bool", "octet": "byte", "float": "float32", "double": "float64"}


class UserTopics:
    """Messages wait in their subscriptions until they are taken, so none needs an executor."""

    def __init__(self, topics: Iterable[str], codec: Codec) -> None:
        self._codec = codec
        self._node = named_node("_recorder", start_parameter_services=False)
        # Bags name a topic as it is before namespaces and remapping.
        self._names = {self._node.resolve_topic_name(t): "/" + t.removeprefix("/") for t in topics}
        self.counts = dict.fromkeys(self._names.values(), 0)
        self._missing = set(self._names)
        self._subscriptions: dict[TopicSpec, Any] = {}
        self._looked = 0.0

    def look(self) -> None:
        """Subscribe to the topics whose type has become known."""
        if not self._missing or time.monotonic() - self._looked < _LOOK_EVERY:
            return
        self._looked = time.monotonic()
        for topic in sorted(self._missing):
            if publishers := self._node.get_publishers_info_by_topic(topic):
                self._missing.remove(topic)
                try:
                    self._subscribe(topic, publishers)
                except RunError as error:
                    self._node.get_logger().error(f"cannot record {topic}: {error}")

    def take(self) -> Iterator[tuple[TopicSpec, bytes]]:
        for spec, subscription in self._subscriptions.items():
            for data in take_all(subscription, _DEPTH):
                self.counts[spec.topic] += 1
                yield spec, data

    def _subscribe(self, topic: str, publishers: list[Any]) -> None:
        """With the strongest QoS that all of its publishers offer."""
        kind, offers = publishers[0].topic_type, [p.qos_profile for p in publishers]
        define_like_ros(self._codec, kind)
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        spec = TopicSpec(self._names[topic], kind, _DEPTH, reliable, latched)
        self._subscriptions[spec] = self._node.create_subscription(
            message_class(kind), topic, lambda data: None, qos(spec), raw=True
        )


def user_topics(
    node: Node, scenario: Scenario, options: RunOptions, ours: Iterable[TopicSpec]
) -> UserTopics | None:
    """Those that the options name, and those that the scenario's limits need."""
    if not options.record:
        return None
    limits = scenario.settings.evaluate.values()
    needed = [topic for limit in limits for each in limit.estimates for topic in each.topics]
    recorded = {node.resolve_topic_name(o.topic) for o in ours if o.type != TF_MESSAGE}
    for topic in options.record_topic:
        if node.resolve_topic_name(topic) in recorded:
            raise file_error("--record-topic", f"{topic} is the simulator's own; leave it out")
    topics = [
        t for t in options.record_topic + needed if node.resolve_topic_name(t) not in recorded
    ]
    return UserTopics(topics, codec_in_use()) if topics else None


def define_like_ros(codec: Codec, type_name: str) -> None:
    """Teach the codec a type from its generated class, so that a bag can embed its definition."""
    if type_name in codec.types:
        return
    if type_name.split("/")[1] != "msg":
        raise RunError(f"{type_name} is part of a service or an action")
    generated = message_class(type_name)
    fields = zip(generated.get_fields_and_field_types(), generated.SLOT_TYPES, strict=True)
    codec.define(type_name, "".join(f"{_spelt(codec, kind)} {name}\n" for name, kind in fields))


def _spelt(codec: Codec, kind: Any) -> str:
    """A field's type as in a `.msg` file."""
    if isinstance(kind, idl.AbstractNestedType):
        bound = f"<={kind.maximum_size}" if isinstance(kind, idl.BoundedSequence) else ""
        return f"{_spelt(codec, kind.value_type)}[{getattr(kind, 'size', bound)}]"
    if isinstance(kind, idl.NamespacedType):
        package, _, name = parts = kind.namespaced_name()
        define_like_ros(codec, "/".join(parts))
        return f"{package}/{name}"
    if isinstance(kind, idl.BoundedString):
        return f"string<={kind.maximum_size}"
    if isinstance(kind, idl.UnboundedString):
        return "string"
    if not isinstance(kind, idl.BasicType):
        raise RunError("its type holds a wide string")
    return str(_MSG_NAMES.get(kind.typename, kind.typename))
