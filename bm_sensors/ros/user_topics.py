"""Records topics of the software under test, whatever their types."""

from __future__ import annotations

import time
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rosidl_parser import definition as idl

from bm_sensors.core.errors import RunError, file_error, setting_error
from bm_sensors.engine.changeover import Changeover
from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import Codec
from bm_sensors.messages.topics import TF_MESSAGE, TopicSpec
from bm_sensors.recording.recorder import Recorder
from bm_sensors.ros.options import RunOptions
from bm_sensors.ros.polling import take_all
from bm_sensors.ros.session import message_class, named_node
from bm_sensors.ros.truth_transport import qos

_DEPTH = 1000
_LOOK_EVERY = 0.1  # seconds between searches for the publishers of topics that have had none
_QUIET = 0.3  # seconds without a message, after which the software under test has finished
_LONGEST_DRAIN = 2.0
_MSG_NAMES = {"boolean": "bool", "octet": "byte", "float": "float32", "double": "float64"}


class UserTopics:
    """Subscribes to topics of the software under test, and writes them into a recording.

    Messages wait in their subscriptions until they are taken, so none needs an executor.
    """

    def __init__(self, topics: list[str], codec: Codec) -> None:
        self._codec = codec
        self._recorder: Recorder | None = None
        self._node: Node | None = None
        self._names: dict[str, str] = {}  # by resolved name, the name in the bag
        if topics:
            self._node = named_node("_recorder", start_parameter_services=False)
            for topic in topics:
                # Bags name a topic as it is before namespaces and remapping.
                self._names[self._node.resolve_topic_name(topic)] = "/" + topic.removeprefix("/")
        self.counts = dict.fromkeys(self._names.values(), 0)
        self._missing = set(self._names)
        self._subscriptions: dict[TopicSpec, Any] = {}
        self._searched_at = 0.0

    def record_into(self, recorder: Recorder) -> None:
        """Begin to record. Until now, it has only subscribed."""
        self._recorder = recorder

    def check(self, changeover: Changeover) -> None:
        """Refuse a new sensor whose topic is being recorded with another type."""
        recorded = {spec.topic: spec.type for spec in self._subscriptions}
        for sensor in changeover.added:
            for spec in sensor.specs:
                topic = "/" + spec.topic.removeprefix("/")
                if recorded.get(topic, spec.type) != spec.type:
                    cause = f"the topic {topic} is being recorded as a {recorded[topic]}"
                    raise setting_error(cause, "sensors", sensor.description.name)

    def record(self, stamp: int) -> bool:
        """Write what has come with the time `stamp`, and return whether there was anything."""
        if self._node and self._missing and time.monotonic() - self._searched_at >= _LOOK_EVERY:
            self._find_publishers(self._node)
        if self._recorder is None:
            return False
        came = False
        for spec, subscription in self._subscriptions.items():
            for data in take_all(subscription, _DEPTH):
                self._recorder.write_user(spec, stamp, data)
                self.counts[spec.topic] += 1
                came = True
        return came

    def drain(self, stamp: int) -> None:
        """Record on for a moment, as the software under test still has measurements to answer."""
        if not self._names:
            return
        began = last_came = now = time.monotonic()
        while now - last_came < _QUIET and now - began < _LONGEST_DRAIN:
            time.sleep(0.01)
            if self.record(stamp):
                last_came = now
            now = time.monotonic()

    def _find_publishers(self, node: Node) -> None:
        """Subscribe to the topics whose type has become known."""
        self._searched_at = time.monotonic()
        for topic in sorted(self._missing):
            if publishers := node.get_publishers_info_by_topic(topic):
                self._missing.remove(topic)
                try:
                    self._subscribe(node, topic, publishers)
                except RunError as error:
                    node.get_logger().error(f"cannot record {topic}: {error}")

    def _subscribe(self, node: Node, topic: str, publishers: list[Any]) -> None:
        """Subscribe with the strongest QoS that all of its publishers offer."""
        kind = publishers[0].topic_type
        offers = [publisher.qos_profile for publisher in publishers]
        define_like_ros(self._codec, kind)
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        spec = TopicSpec(self._names[topic], kind, _DEPTH, reliable, latched)
        self._subscriptions[spec] = node.create_subscription(
            message_class(kind), topic, lambda data: None, qos(spec), raw=True
        )


def topics_to_record(node: Node, engine: Engine, options: RunOptions) -> list[str]:
    """The topics that `--record-topic` names, and those that the scenario's limits need."""
    if not options.record:
        return []
    resolve = node.resolve_topic_name
    ours = {resolve(spec.topic) for spec in engine.topic_specs() if spec.type != TF_MESSAGE}
    ours.update(map(resolve, engine.scenario.later_odometry))
    for topic in options.record_topic:
        if resolve(topic) in ours:
            raise file_error("--record-topic", f"{topic} is the simulator's own; leave it out")
    scenario, needed = engine.scenario, []
    for name, limit in scenario.settings.evaluate.items():
        tree = scenario.tf_tree(name)
        needed += [topic for each in limit.estimates for topic in each.topics(tree)]
    return [topic for topic in [*options.record_topic, *needed] if resolve(topic) not in ours]


def define_like_ros(codec: Codec, type_name: str) -> None:
    """Teach the codec a type from its generated class, so that a bag can embed its definition."""
    if type_name in codec.types:
        return
    if type_name.split("/")[1] != "msg":
        raise RunError(f"{type_name} is part of a service or an action")
    generated = message_class(type_name)
    fields = zip(generated.get_fields_and_field_types(), generated.SLOT_TYPES, strict=True)
    codec.define(
        type_name, "".join(f"{_field_type(codec, kind)} {name}\n" for name, kind in fields)
    )


def _field_type(codec: Codec, kind: Any) -> str:
    """A field's type as in a `.msg` file."""
    if isinstance(kind, idl.AbstractNestedType):
        bound = f"<={kind.maximum_size}" if isinstance(kind, idl.BoundedSequence) else ""
        return f"{_field_type(codec, kind.value_type)}[{getattr(kind, 'size', bound)}]"
    if isinstance(kind, idl.NamespacedType):
        package, folder, name = kind.namespaced_name()
        define_like_ros(codec, f"{package}/{folder}/{name}")
        return f"{package}/{name}"
    if isinstance(kind, idl.BoundedString):
        return f"string<={kind.maximum_size}"
    if isinstance(kind, idl.UnboundedString):
        return "string"
    if not isinstance(kind, idl.BasicType):
        raise RunError("its type holds a wide string")
    return str(_MSG_NAMES.get(kind.typename, kind.typename))
