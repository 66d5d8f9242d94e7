"""Decides when time may start. What is published before a subscriber is matched is lost."""

from __future__ import annotations

import time
from collections.abc import Iterable

from rclpy.node import Node

from bm_sensors.core.errors import file_error, unknown
from bm_sensors.ros.dds.discovery import Discovery
from bm_sensors.ros.executor import Health
from bm_sensors.ros.lockstep import Lockstep

_SETTLE = 0.4  # seconds for a subscriber's side of a match, and its other topics, to catch up
_LONGEST_MATCH = 4.0  # one whose QoS or type is wrong never matches


class Barrier:
    """Holds time until the sensors have joined, and the subscribers that exist are matched."""

    def __init__(
        self, node: Node, wait_for: Iterable[str], lockstep: Lockstep | None, discovery: Discovery
    ) -> None:
        self._node, self._lockstep, self._discovery = node, lockstep, discovery
        self._matches, self._matched_at = 0, 0.0  # how many, and when that last rose
        self._wait_for = [node.resolve_topic_name(topic) for topic in wait_for]
        self._ready_since: float | None = None
        self.waiting_for = "sensors"

    def passed(self, sensors: list[Health], audience: list[tuple[str, int]]) -> bool:
        """`audience` has an entry for each publisher, with its number of outside subscribers."""
        unheard = {topic for topic, subscribers in audience if subscribers <= 0}
        if absent := [sensor.name for sensor in sensors if not sensor.joined]:
            return self._wait("the sensors " + ", ".join(absent))
        topics = {topic for topic, _ in audience}
        for topic in self._wait_for:
            if topic not in topics:
                raise file_error("--wait-for", unknown("topic", topic, topics))
        if silent := [topic for topic in self._wait_for if topic in unheard]:
            return self._wait("a subscriber of " + ", ".join(silent))
        if self._lockstep and (missing := self._lockstep.absence()):
            self._lockstep.waited(missing)
            return self._wait(missing)
        now = time.monotonic()
        self._ready_since = self._ready_since or now
        matches = sum(subscribers for _, subscribers in audience)
        if matches > self._matches or not self._discovery.complete():
            self._matches, self._matched_at = matches, now
        self.waiting_for = "discovery"
        if now - self._ready_since > _LONGEST_MATCH:
            return True
        if any(self._node.count_subscribers(t) for t in unheard if "/truth/" not in t):
            return False
        return now - max(self._ready_since, self._matched_at) > _SETTLE

    def _wait(self, what: str) -> bool:
        self.waiting_for, self._ready_since = what, None
        return False
