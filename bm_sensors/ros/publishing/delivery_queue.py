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
from bm_sensors.ros.pacing import Pacer
from bm_sensors.ros.publishing.backpressure import Backpressure
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.publishing.spacing import Spacing, Tempo
from bm_sensors.ros.truth_transport import TruthTransport


class _Entry(NamedTuple):
    time: int
    order: int
    step: int
    publishers: Publishers
    emission: SerializedMessage


class DeliveryQueue:
    """The queue of messages to publish, in the order of their delivery times.

    Only a topic that has a subscriber is held back, so a run without any loses no speed.
    """

    def __init__(self, vault: TruthTransport, pacer: Pacer, tempo: Tempo = Tempo.PROCESSOR) -> None:
        self.tempo = tempo
        self._vault, self._pacer = vault, pacer
        self._order = count()
        self._waiting: list[_Entry] = []  # a heap of those that are not due yet
        self._held: dict[TopicSpec, deque[_Entry]] = {}  # due, but too soon after the one before
        self._heard: dict[TopicSpec, tuple[Spacing, Backpressure]] = {}

    @property
    def backlog(self) -> bool:
        """Whether a message that is due is held back for its subscribers."""
        return bool(self._held)

    def add(self, publishers: Publishers, step: int, emission: SerializedMessage) -> None:
        """Take a message of a step. A sealed event waits for a batch instead."""
        if emission.spec not in publishers.batched:
            self._push(publishers, step, emission)
        elif publishers.subscribers(emission.spec):
            self._vault.padding(emission.spec).keep(emission.time, emission.data)

    def add_batches(self, publishers: Publishers, step: int, clock: int) -> None:
        """At the end of a step, each sealed topic of events sends a batch, even an empty one."""
        for spec in publishers.batched:
            if publishers.subscribers(spec):
                self._push(publishers, step, SerializedMessage(spec, clock, b""))

    def clear(self) -> None:
        self._waiting.clear()
        self._held.clear()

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
            seconds = self._pacer.until(self._waiting[0].time)
        for queue in self._held.values():
            seconds = min(seconds, self._early(queue[0]))
        return seconds

    def release(self, until: float) -> None:
        """Publish, without waiting, what is due by `until` and may leave."""
        for spec, queue in list(self._held.items()):
            while queue and self._early(queue[0]) <= 0:
                self._send(queue.popleft())
            if not queue:
                del self._held[spec]
        while self._waiting and self._waiting[0].time <= until:
            entry = heappop(self._waiting)
            spec = entry.emission.spec
            if spec in self._heard and (spec in self._held or self._early(entry) > 0):
                self._held.setdefault(spec, deque()).append(entry)
            else:
                self._send(entry)

    def _push(self, publishers: Publishers, step: int, emission: SerializedMessage) -> None:
        heappush(
            self._waiting, _Entry(emission.time, next(self._order), step, publishers, emission)
        )

    def _early(self, entry: _Entry) -> float:
        """Seconds for which a message that is due must still be held."""
        if entry.emission.spec not in self._heard:
            return 0.0
        spacing, backpressure = self._heard[entry.emission.spec]
        now = time.monotonic()
        early = spacing.due(entry.time, self._pacer.factor, self.tempo) - now
        if self.tempo is Tempo.OTHER_SIMULATOR:  # which would not wait for us
            return early
        burst = backpressure.allows_bursts and not self._pacer.factor
        if early > 0 and not burst:
            return early
        return backpressure.delay(now, burst)

    def _send(self, entry: _Entry) -> None:
        spec, stamp, data = entry.emission
        self._vault.step = entry.step
        messages = [data]
        if not data:  # the placeholder of a batch, from `add_batches`
            messages = self._vault.padding(spec).batch(stamp)
        has_subscriber = entry.publishers.offer(spec, *messages)
        if not has_subscriber:
            self._heard.pop(spec, None)
            return
        now, factor = time.monotonic(), self._pacer.factor
        if spec in self._heard:
            spacing, backpressure = self._heard[spec]
            backpressure.sent(now, spacing.entitlement(stamp, factor, self.tempo))
            spacing.sent(stamp, now, factor, self.tempo)
        else:
            backpressure = Backpressure(partial(entry.publishers.subscriptions, spec), now)
            self._heard[spec] = Spacing(spec.period, stamp, now), backpressure
