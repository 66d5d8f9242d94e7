"""A node's publishers. They are handed bytes that are already serialised."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy

from bm_sensors.core.errors import RunError
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.ros.publishing.backpressure import Subscription
from bm_sensors.ros.truth_transport import TruthTransport, qos

_PATIENCE = 4.0  # seconds without an acknowledgement, after which a subscriber has stalled
_LESS_PATIENCE = 0.3  # once one has: a frozen node's other topics would each cost as much again
_CHECK_EVERY = 1.0
_LULL = 0.005  # seconds without a message, in which acknowledgements may have caught up
_MAX_IN_FLIGHT = 4 * 2**20  # bytes, which leaves room in the shared-memory segment
_LINGER = 0.2  # seconds for a best-effort subscriber to receive the last message
_NO_TIME = Duration()


@dataclass
class _Line:
    publisher: Any
    unacknowledged: int = 0
    in_flight: int = 0  # their bytes
    sent: float = 0.0
    unheard: int = 0  # messages that had no subscriber
    heard: bool = False
    check_from: float = 0.0
    doubted_since: float | None = None
    stalled: bool = False
    ever_stalled: bool = False


class Publishers:
    """Unless `paced`, it holds the run back so that reliable subscribers miss nothing."""

    def __init__(
        self, node: Node, specs: Iterable[TopicSpec], vault: TruthTransport, paced: bool
    ) -> None:
        self._node, self._vault, self.paced = node, vault, paced
        self._lines = {
            spec: _Line(node.create_publisher(vault.wire_class(spec), spec.topic, qos(spec)))
            for spec in specs
        }
        self.batched = [spec for spec in self._lines if vault.batches(spec)]

    def subscribers(self, spec: TopicSpec) -> int:
        return int(self._lines[spec].publisher.get_subscription_count())

    def subscriptions(self, spec: TopicSpec) -> list[Subscription]:
        """The topic's subscriptions, as discovery knows them."""
        found = self._node.get_subscriptions_info_by_topic(self._lines[spec].publisher.topic_name)
        return [
            Subscription(
                bytes(info.endpoint_gid), info.qos_profile.reliability == ReliabilityPolicy.RELIABLE
            )
            for info in found
        ]

    def audience(self) -> list[tuple[str, int]]:
        """Each topic's full name, and how many subscribers it has matched."""
        return [(line.publisher.topic_name, self.subscribers(o)) for o, line in self._lines.items()]

    def misses(self) -> dict[str, int]:
        """By the outlet's topic, the public messages that no subscriber can have got."""
        lines = ((o, line) for o, line in self._lines.items() if not o.privileged)
        return {spec.topic: line.unheard for spec, line in lines if line.unheard}

    def stalls(self) -> list[str]:
        """The outlets' topics of which a subscriber has stalled at any time."""
        return [spec.topic for spec, line in self._lines.items() if line.ever_stalled]

    def skip(self, spec: TopicSpec, count: int) -> None:
        """Count messages that were never made, because nobody subscribed."""
        self._lines[spec].unheard += count

    def warnings(self) -> list[str]:
        topics = (line.publisher.topic_name for line in self._lines.values() if line.stalled)
        return [f"a subscriber of {topic} has stalled" for topic in topics]

    def publish(self, emissions: Iterable[SerializedMessage]) -> None:
        for spec, _, data in emissions:
            self.offer(spec, data)

    def offer(self, spec: TopicSpec, *messages: bytes) -> bool:
        """Send a message or a batch, if anyone can get it. Return whether it has a subscriber."""
        line = self._lines[spec]
        if not self.subscribers(spec):
            line.unheard += 1
            line.stalled = False
            if spec.latched:
                self.send(spec, *messages)
            return False
        if line.unheard and not (line.heard or spec.privileged or spec.latched):
            topic = line.publisher.topic_name
            self._node.get_logger().info(
                f"the first subscriber of {topic} came late, and missed {line.unheard} messages; "
                f"--wait-for {topic} would hold time for it"
            )
        line.heard = True
        self.send(spec, *messages)
        return True

    def send(self, spec: TopicSpec, *messages: bytes) -> None:
        line, now = self._lines[spec], time.monotonic()
        if now >= line.check_from or (not self.paced and now - line.sent > _LULL):
            self._check(line, now)
        # Before sending and not after, so that the last message travelled while this was made.
        full = 2 * line.unacknowledged >= spec.depth or line.in_flight >= _MAX_IN_FLIGHT
        if full and not self.paced:
            self._wait(line, _LESS_PATIENCE if now - _Stalls.latest < _PATIENCE else _PATIENCE)
        data = self._vault.pack(spec, messages)
        if self._vault.seals(spec) and self._vault.padding(spec).outgrown:
            self._vault.padding(spec).outgrown = False
            text = (
                f"{line.publisher.topic_name} has outgrown its padding, which an observer can see"
            )
            self._node.get_logger().warning(text)
        try:
            line.publisher.publish(data)
        except RuntimeError as error:
            raise RunError(f"cannot publish on {line.publisher.topic_name}: {error}") from error
        line.unacknowledged += 1
        line.in_flight += len(data)
        line.sent = now

    def flush(self, deadline: float) -> None:
        """Let subscribers take the last messages before the publishers go away."""
        for spec in self.batched:
            while events := self._vault.padding(spec).batch(math.inf):
                self.offer(spec, *events)
        for spec, line in self._lines.items():
            if line.unacknowledged:
                self._wait(line, max(deadline - time.monotonic(), 0.001))
            if self.subscribers(spec):
                # News of the publisher's end could overtake a message that nobody acknowledges.
                time.sleep(max(line.sent + _LINGER - time.monotonic(), 0))

    def _check(self, line: _Line, now: float) -> None:
        """Without waiting. Asked before every message, a live subscriber soon has them all."""
        if line.publisher.wait_for_all_acked(_NO_TIME):
            self._acknowledged(line)
        elif line.doubted_since is None:
            line.doubted_since = now
        elif now - line.doubted_since > _PATIENCE and not line.stalled:
            self._stall(line)

    def _wait(self, line: _Line, seconds: float) -> None:
        if line.stalled:
            return
        if line.publisher.wait_for_all_acked(Duration(seconds=seconds)):
            self._acknowledged(line)
        else:
            self._stall(line)

    def _acknowledged(self, line: _Line) -> None:
        if line.stalled:
            topic = line.publisher.topic_name
            self._node.get_logger().info(f"the stalled subscriber of {topic} is back, or gone")
        line.check_from, line.doubted_since = time.monotonic() + _CHECK_EVERY, None
        line.stalled, line.unacknowledged, line.in_flight = False, 0, 0

    def _stall(self, line: _Line) -> None:
        line.stalled, line.check_from, _Stalls.latest = True, 0.0, time.monotonic()
        line.ever_stalled = True
        self._node.get_logger().warning(
            f"a subscriber of {line.publisher.topic_name} has stalled, and will miss messages"
        )


class _Stalls:
    """Shared by the nodes of a process, which all hold up one loop."""

    latest = -float("inf")
