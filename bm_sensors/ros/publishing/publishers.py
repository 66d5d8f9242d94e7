"""A node's publishers. They are handed bytes that are already serialised."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy

from bm_sensors.core.errors import RunError
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.ros.publishing.backpressure import Subscription
from bm_sensors.ros.truth_transport import TruthTransport, qos

_STALL_TIMEOUT = 4.0  # s without an acknowledgement, after which a subscriber has stalled
_NEXT_STALL_TIMEOUT = 0.3  # once one has, as each topic of a frozen node would cost as much again
_CHECK_EVERY = 1.0  # s
_PAUSE = 0.005  # s without a message, in which acknowledgements may have caught up
_MAX_IN_FLIGHT = 4 * 2**20  # bytes, which leaves room in the shared-memory segment
_LINGER = 0.2  # s for a best-effort subscriber to receive the last message
_LAST_WAIT = 1.0  # s for subscribers to take the last messages of a deleted sensor
_COUNT_FOR = 0.005  # s for which a count of subscribers holds; matching one takes longer
_NO_TIME = Duration()


@dataclass
class _Topic:
    """One publisher, and what is known of its subscribers. Times are wall-clock seconds."""

    publisher: Any
    sealed: bool
    subscribers: int = 0
    counted_at: float = -math.inf
    unacknowledged: int = 0  # messages
    in_flight: int = 0  # their bytes
    sent_at: float = 0.0
    last_step: int = 0
    missed: int = 0  # messages that had no subscriber
    ever_subscribed: bool = False
    next_check: float = 0.0
    unacknowledged_since: float | None = None
    stalled: bool = False
    ever_stalled: bool = False


class Publishers:
    """The publishers of one node, by topic.

    Unless the run is `paced`, sending waits for acknowledgements, so that reliable subscribers
    miss nothing.
    """

    _last_stall: ClassVar[float] = -math.inf  # in this process, whose nodes all hold up one loop
    _counts_from: ClassVar[float] = 0.0  # earlier counts of subscribers no longer hold

    def __init__(
        self, node: Node, specs: Iterable[TopicSpec], transport: TruthTransport, paced: bool
    ) -> None:
        self.paced = paced
        self._node = node
        self._transport = transport
        self._topics: dict[TopicSpec, _Topic] = {}
        self.advertise(specs)

    def advertise(self, specs: Iterable[TopicSpec]) -> None:
        """Have publishers for just these topics. One that ends first delivers what it has sent."""
        self.specs = list(specs)
        ended = self._topics.keys() - set(self.specs)
        self._flush(ended, time.monotonic() + _LAST_WAIT)
        for spec in ended:
            self._node.destroy_publisher(self._topics.pop(spec).publisher)
            self._transport.forget(spec)
        for spec in self.specs:
            if spec not in self._topics:
                kind = self._transport.wire_class(spec)
                publisher = self._node.create_publisher(kind, spec.topic, qos(spec))
                self._topics[spec] = _Topic(publisher, self._transport.seals(spec))
        self.event_batches = [spec for spec in self.specs if self._transport.batches(spec)]

    @classmethod
    def count_again(cls) -> None:
        """Have every topic's subscribers counted anew, however recent its last count."""
        cls._counts_from = time.monotonic()

    def subscribers(self, spec: TopicSpec) -> int:
        """How many subscribers a topic has matched. A fast run asks far too often to ask DDS."""
        topic, now = self._topics[spec], time.monotonic()
        if now - topic.counted_at > _COUNT_FOR or topic.counted_at <= Publishers._counts_from:
            topic.subscribers = topic.publisher.get_subscription_count()
            topic.counted_at = now
        return topic.subscribers

    def subscriptions(self, spec: TopicSpec) -> list[Subscription]:
        """The topic's subscriptions, as discovery knows them."""
        found = self._node.get_subscriptions_info_by_topic(self._topics[spec].publisher.topic_name)
        return [
            Subscription(
                bytes(info.endpoint_gid), info.qos_profile.reliability == ReliabilityPolicy.RELIABLE
            )
            for info in found
        ]

    def subscriber_counts(self) -> list[tuple[str, int]]:
        """Each topic's full name, and how many subscribers it has matched."""
        self.count_again()
        return [
            (topic.publisher.topic_name, self.subscribers(spec))
            for spec, topic in self._topics.items()
        ]

    def misses(self) -> dict[str, int]:
        """By `TopicSpec.topic`, the number of public messages that had no subscriber."""
        return {
            spec.topic: topic.missed
            for spec, topic in self._topics.items()
            if topic.missed and not spec.privileged
        }

    def stalls(self) -> list[str]:
        """The `TopicSpec.topic` of each topic of which a subscriber has stalled at any time."""
        return [spec.topic for spec, topic in self._topics.items() if topic.ever_stalled]

    def warnings(self) -> list[str]:
        """A warning for each topic of which a subscriber is stalled now."""
        return [
            f"a subscriber of {topic.publisher.topic_name} has stalled"
            for topic in self._topics.values()
            if topic.stalled
        ]

    def count_skipped(self, spec: TopicSpec) -> None:
        """Count a message that was never made, because nobody subscribed."""
        self._topics[spec].missed += 1

    def publish_latched(self, messages: Iterable[SerializedMessage], step: int = 0) -> None:
        """Send those of the messages that are on its topics, before the step with this number."""
        for message in messages:
            if message.spec in self._topics:
                self.offer(message.spec, step, message.data)

    def offer(self, spec: TopicSpec, step: int, *messages: bytes) -> bool:
        """Send a message or a batch, if anyone can get it. Return whether it has a subscriber."""
        topic = self._topics[spec]
        if not self.subscribers(spec):
            topic.missed += 1
            topic.stalled = False
            if spec.latched:
                self.send(spec, step, *messages)
            return False
        if topic.missed and not (topic.ever_subscribed or spec.privileged or spec.latched):
            name = topic.publisher.topic_name
            self._node.get_logger().info(
                f"the first subscriber of {name} came late, and missed {topic.missed} messages; "
                f"--wait-for {name} would hold time for it"
            )
        topic.ever_subscribed = True
        self.send(spec, step, *messages)
        return True

    def send(self, spec: TopicSpec, step: int, *messages: bytes) -> None:
        """Publish a message or a batch. A sealed one is labelled with the number of its `step`."""
        topic = self._topics[spec]
        now = time.monotonic()
        # Before sending and not after, so that the last message travelled while this was made.
        self._make_room(spec, topic, now)
        data = self._seal(spec, step, messages) if topic.sealed else messages[0]
        try:
            topic.publisher.publish(data)
        except RuntimeError as error:
            raise RunError(f"cannot publish on {topic.publisher.topic_name}: {error}") from error
        topic.unacknowledged += 1
        topic.in_flight += len(data)
        topic.sent_at = now
        topic.last_step = step

    def flush(self, deadline: float) -> None:
        """Let subscribers take the last messages, until `time.monotonic()` reaches `deadline`."""
        self._flush(self.specs, deadline)

    def _seal(self, spec: TopicSpec, step: int, messages: Sequence[bytes]) -> bytes:
        data = self._transport.seal(spec, step, messages)
        padding = self._transport.padding(spec)
        if padding.outgrown:
            padding.outgrown = False
            name = self._topics[spec].publisher.topic_name
            self._node.get_logger().warning(
                f"{name} has outgrown its padding, which an observer can see"
            )
        return data

    def _flush(self, specs: Collection[TopicSpec], deadline: float) -> None:
        for spec in filter(self._transport.batches, specs):
            while events := self._transport.padding(spec).batch(math.inf):
                self.offer(spec, self._topics[spec].last_step, *events)
        for spec in specs:
            topic = self._topics[spec]
            if topic.unacknowledged:
                self._wait_for_acknowledgement(topic, max(deadline - time.monotonic(), 0.001))
            if self.subscribers(spec):
                # News of the publisher's end could overtake a message that nobody acknowledges.
                time.sleep(max(topic.sent_at + _LINGER - time.monotonic(), 0))

    def _make_room(self, spec: TopicSpec, topic: _Topic, now: float) -> None:
        """Notice a stalled subscriber and, unless paced, wait while its queue may be full."""
        if now >= topic.next_check or (not self.paced and now - topic.sent_at > _PAUSE):
            self._check_acknowledgement(topic, now)
        full = 2 * topic.unacknowledged >= spec.depth or topic.in_flight >= _MAX_IN_FLIGHT
        if full and not self.paced:
            recent_stall = now - Publishers._last_stall < _STALL_TIMEOUT
            timeout = _NEXT_STALL_TIMEOUT if recent_stall else _STALL_TIMEOUT
            self._wait_for_acknowledgement(topic, timeout)

    def _check_acknowledgement(self, topic: _Topic, now: float) -> None:
        """It does not wait. Asked before every message, a live subscriber soon has them all."""
        if topic.publisher.wait_for_all_acked(_NO_TIME):
            self._mark_acknowledged(topic)
        elif topic.unacknowledged_since is None:
            topic.unacknowledged_since = now
        elif now - topic.unacknowledged_since > _STALL_TIMEOUT and not topic.stalled:
            self._mark_stalled(topic)

    def _wait_for_acknowledgement(self, topic: _Topic, seconds: float) -> None:
        if topic.stalled:
            return
        if topic.publisher.wait_for_all_acked(Duration(seconds=seconds)):
            self._mark_acknowledged(topic)
        else:
            self._mark_stalled(topic)

    def _mark_acknowledged(self, topic: _Topic) -> None:
        if topic.stalled:
            name = topic.publisher.topic_name
            self._node.get_logger().info(f"the stalled subscriber of {name} is back, or gone")
        topic.stalled = False
        topic.next_check = time.monotonic() + _CHECK_EVERY
        topic.unacknowledged_since = None
        topic.unacknowledged = topic.in_flight = 0

    def _mark_stalled(self, topic: _Topic) -> None:
        topic.stalled = topic.ever_stalled = True
        topic.next_check = 0.0
        Publishers._last_stall = time.monotonic()
        self._node.get_logger().warning(
            f"a subscriber of {topic.publisher.topic_name} has stalled, and will miss messages"
        )
