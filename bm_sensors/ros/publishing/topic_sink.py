"""The engine's sink for ROS topics."""

from __future__ import annotations

import math
from collections.abc import Sequence

from bm_sensors.engine.sinks import Sink
from bm_sensors.engine.steps import StepMessage
from bm_sensors.messages.topics import TopicSpec
from bm_sensors.ros.publishing.delivery_queue import DeliveryQueue
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.wall_clock import WallClock
from bm_sensors.truth.records import Truth


class TopicSink(Sink):
    """Publishes each message at its time of delivery, through the publishers that it was given.

    It ignores the other topics, which their sensors' own processes publish. The topic `early` is
    published as soon as it is made.
    """

    def __init__(
        self, queue: DeliveryQueue, wall_clock: WallClock, early: TopicSpec | None = None
    ) -> None:
        self.queue = queue
        self._wall_clock = wall_clock
        self._early = early
        self._publishers: dict[TopicSpec, Publishers] = {}
        self._with_events: list[Publishers] = []

    def add(self, publishers: Publishers) -> None:
        """Take over the topics of one node."""
        self._publishers.update(dict.fromkeys(publishers.specs, publishers))
        if publishers.event_batches:
            self._with_events.append(publishers)

    def change(self, publishers: Publishers, specs: Sequence[TopicSpec]) -> None:
        """Give one of its nodes these topics in place of those it has. No message may wait."""
        for spec in set(publishers.specs).difference(specs):
            del self._publishers[spec]
            self.queue.forget(spec)
        if publishers in self._with_events:
            self._with_events.remove(publishers)
        publishers.advertise(specs)
        self.add(publishers)

    def wants(self, spec: TopicSpec) -> bool:
        """Whether the topic has a subscriber."""
        return self._publishers[spec].subscribers(spec) > 0

    def world_stepped(self, truth: Truth) -> None:
        """Queue this step's batch of each sealed topic of events, even if it is empty."""
        for publishers in self._with_events:
            self.queue.add_event_batches(publishers, truth.step, truth.clock)

    def schedule(self, messages: Sequence[StepMessage], skipped: Sequence[TopicSpec]) -> None:
        for step, message in messages:
            publishers = self._publishers.get(message.spec)
            if publishers is None:
                continue
            if message.spec is self._early:
                publishers.offer(message.spec, step, message.data)
            else:
                self.queue.add(publishers, step, message)
        for spec in skipped:
            self._publishers[spec].count_skipped(spec)
        if self._wall_clock.factor:
            self.publish_due()  # so that one sensor's messages do not wait for the next sensor

    def release(self, stamp: int) -> bool:
        self.queue.release(stamp)
        return not self.queue.holds(stamp)

    def retry_in(self) -> float:
        return self.queue.idle_for(on_time=False)

    def publish_due(self) -> None:
        """Publish what the wall clock has made due, and what subscribers had been holding back."""
        if self._wall_clock.factor:
            self.queue.release(self._wall_clock.now())
        elif self.queue.backlog:
            self.queue.release(-math.inf)
