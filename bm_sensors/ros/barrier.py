"""Decides when time may start. What is published before a subscriber is matched is lost."""

from __future__ import annotations

import time
from collections.abc import Iterable

from rclpy.node import Node

from bm_sensors.core.errors import file_error, unknown
from bm_sensors.ros.dds.discovery import Discovery
from bm_sensors.ros.health import SensorHealth
from bm_sensors.ros.lockstep import Lockstep

_SETTLE = 0.4  # seconds for a subscriber's side of a match, and its other topics, to catch up
_LONGEST_MATCH = 4.0  # one whose QoS or type is wrong never matches


class Barrier:
    """Holds time until the sensors have joined, and the subscribers that exist are matched."""

    def __init__(
        self, node: Node, wait_for: Iterable[str], lockstep: Lockstep | None, discovery: Discovery
    ) -> None:
        self.waiting_for = "sensors"
        self._node = node
        self._wait_for = [node.resolve_topic_name(topic) for topic in wait_for]
        self._lockstep = lockstep
        self._discovery = discovery
        self._ready_since: float | None = None
        self._matches = 0
        self._matched_at = 0.0  # when their number last rose

    def passed(
        self,
        sensors: list[SensorHealth],
        subscriber_counts: list[tuple[str, int]],
        also_missing: str | None = None,
    ) -> bool:
        """Whether time may start. If not, `waiting_for` says in words what is missing.

        `subscriber_counts` has each publisher's topic, with its number of outside subscribers.
        """
        unsubscribed = {topic for topic, count in subscriber_counts if count <= 0}
        topics = {topic for topic, _ in subscriber_counts}
        missing = self._missing(sensors, topics, unsubscribed) or also_missing
        if missing:
            self.waiting_for = missing
            self._ready_since = None
            return False

        self.waiting_for = "discovery"
        now = time.monotonic()
        self._ready_since = self._ready_since or now
        matches = sum(count for _, count in subscriber_counts)
        if matches > self._matches or not self._discovery.complete():
            self._matches = matches
            self._matched_at = now
        if now - self._ready_since > _LONGEST_MATCH:
            return True
        public = (topic for topic in unsubscribed if "/truth/" not in topic)
        if any(map(self._node.count_subscribers, public)):
            return False  # discovery knows of a subscriber that has yet to match
        return now - max(self._ready_since, self._matched_at) > _SETTLE

    def _missing(
        self, sensors: list[SensorHealth], topics: set[str], unsubscribed: set[str]
    ) -> str | None:
        absent = [sensor.name for sensor in sensors if not sensor.joined]
        if absent:
            return "the sensors " + ", ".join(absent)
        for topic in self._wait_for:
            if topic not in topics:
                raise file_error("--wait-for", unknown("topic", topic, topics))
        awaited = [topic for topic in self._wait_for if topic in unsubscribed]
        if awaited:
            return "a subscriber of " + ", ".join(awaited)
        if self._lockstep and (missing := self._lockstep.missing_endpoint()):
            self._lockstep.check_timeout(missing)
            return missing
        return None
