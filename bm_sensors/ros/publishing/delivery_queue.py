"""Holds messages until their delivery is due, and until their subscribers can take them."""

from __future__ import annotations

import math
import time
from collections import deque
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.ros.publishing.backpressure import Backpressure
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.publishing.spacing import Spacing, SpeedSource
from bm_sensors.ros.truth_transport import TruthTransport
from bm_sensors.ros.wall_clock import WallClock

_EVENT_BATCH = b""  # stands for a batch, whose events are gathered only when it leaves


class _Entry(NamedTuple):
    time: int
    order: int
    step: int
    publishers: Publishers
    message: SerializedMessage


class DeliveryQueue:
    """The queue of messages to publish, in the order of their delivery times.

    Only a topic that has a subscriber is held back, so a run without any loses no speed.
    """

    def __init__(
        self,
        transport: TruthTransport,
        wall_clock: WallClock,
        speed_source: SpeedSource = SpeedSource.PROCESSOR,
    ) -> None:
        self.speed_source = speed_source
        self._transport = transport
        self._wall_clock = wall_clock
        self._order = count()
        self._waiting: list[_Entry] = []  # a heap of those that are not due yet
        self._held: dict[TopicSpec, deque[_Entry]] = {}  # due, but too soon after the one before
        self._subscribed: dict[TopicSpec, tuple[Spacing, Backpressure]] = {}

    @property
    def backlog(self) -> bool:
        """Whether a message that is due is held back for its subscribers."""
        return bool(self._held)

    def add(self, publishers: Publishers, step: int, message: SerializedMessage) -> None:
        """Take a message of a step. A sealed event waits for a batch instead."""
        if message.spec not in publishers.event_batches:
            self._push(publishers, step, message)
        elif publishers.subscribers(message.spec):
            self._transport.padding(message.spec).keep(message.time, message.data)

    def add_event_batches(self, publishers: Publishers, step: int, clock: int) -> None:
        """Queue a batch for each sealed topic of events at the end of a step, even an empty one."""
        for spec in publishers.event_batches:
            if publishers.subscribers(spec):
                self._push(publishers, step, SerializedMessage(spec, clock, _EVENT_BATCH))

    def clear(self) -> None:
        """Drop every message that has not left."""
        self._waiting.clear()
        self._held.clear()

    def forget(self, spec: TopicSpec) -> None:
        """Drop what is known of a topic that has ended, and any message that still waits for it."""
        self._subscribed.pop(spec, None)
        self._held.pop(spec, None)
        self._waiting = sorted(entry for entry in self._waiting if entry.message.spec is not spec)

    def holds(self, stamp: float) -> bool:
        """Whether a message that is due by `stamp` is held back."""
        return self.backlog and any(queue[0].time <= stamp for queue in self._held.values())

    def done(self, stamp: float) -> bool:
        """Whether every message that is due by `stamp` has left."""
        return not (self._waiting and self._waiting[0].time <= stamp) and not self.holds(stamp)

    def idle_for(self, on_time: bool = True) -> float:
        """Seconds until a message can leave. Unless `on_time`, only a held one counts."""
        seconds = math.inf
        if on_time and self._waiting:
            seconds = self._wall_clock.until(self._waiting[0].time)
        for queue in self._held.values():
            seconds = min(seconds, self._hold_time(queue[0]))
        return seconds

    def release(self, until: float) -> None:
        """Publish, without waiting, what is due by the stamp `until` and may leave."""
        for spec, queue in list(self._held.items()) if self._held else ():
            while queue and self._hold_time(queue[0]) <= 0:
                self._send(queue.popleft())
            if not queue:
                del self._held[spec]
        while self._waiting and self._waiting[0].time <= until:
            entry = heappop(self._waiting)
            spec = entry.message.spec
            if spec in self._subscribed and (spec in self._held or self._hold_time(entry) > 0):
                self._held.setdefault(spec, deque()).append(entry)
            else:
                self._send(entry)

    def _push(self, publishers: Publishers, step: int, message: SerializedMessage) -> None:
        heappush(self._waiting, _Entry(message.time, next(self._order), step, publishers, message))

    def _hold_time(self, entry: _Entry) -> float:
        """Seconds for which a message that is due must still be held."""
        if entry.message.spec not in self._subscribed:
            return 0.0
        spacing, backpressure = self._subscribed[entry.message.spec]
        factor = self._wall_clock.factor
        now = time.monotonic()
        if self.speed_source is SpeedSource.OTHER_SIMULATOR:  # which would not wait for us
            return spacing.due(entry.time, factor, self.speed_source) - now
        if backpressure.allows_bursts and not factor:
            return backpressure.delay(now, burst=True)
        early = spacing.due(entry.time, factor, self.speed_source) - now
        return early if early > 0 else backpressure.delay(now, burst=False)

    def _send(self, entry: _Entry) -> None:
        spec, stamp, data = entry.message
        messages = [data]
        if data is _EVENT_BATCH:
            messages = self._transport.padding(spec).batch(stamp)
        has_subscriber = entry.publishers.offer(spec, entry.step, *messages)
        if not has_subscriber:
            self._subscribed.pop(spec, None)
            return
        now = time.monotonic()
        if spec in self._subscribed:
            spacing, backpressure = self._subscribed[spec]
            factor = self._wall_clock.factor
            backpressure.sent(now, spacing.time_budget(stamp, factor, self.speed_source))
            spacing.sent(stamp, now, factor, self.speed_source)
        else:
            backpressure = Backpressure(partial(entry.publishers.subscriptions, spec), now)
            self._subscribed[spec] = Spacing(spec.period, stamp, now), backpressure
