"""The steps that the world has taken, but that `/clock` does not show yet.

A step is *open* until it is due, every living sensor has finished it, and its messages have left.
Several may be open, so that a sensor which is slow for a moment holds up neither the world nor the
other sensors.
"""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bm_sensors.engine.batches import dealt
from bm_sensors.messages.topics import SerializedMessage
from bm_sensors.ros.executor import SensorExecutor, Work
from bm_sensors.ros.pacing import Pacer
from bm_sensors.ros.publishing.delivery_queue import DeliveryQueue
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.publishing.spacing import Tempo
from bm_sensors.ros.truth_transport import TruthTransport
from bm_sensors.truth.records import Truth


@dataclass
class _Step:
    truth: Truth
    emissions: dict[str, list[SerializedMessage]] = field(default_factory=dict)  # by sensor


class PendingSteps:
    """`close` gets each step with its emissions, in the order of `sources` like a recording's."""

    def __init__(
        self,
        vault: TruthTransport,
        pacer: Pacer,
        tempo: Tempo,
        sources: Sequence[str],
        close: Callable[[Truth, list[SerializedMessage]], None],
    ) -> None:
        self.crews: list[SensorExecutor] = []
        self.batching: list[Publishers] = []  # those that have sealed topics of events
        self._pacer, self._sources, self._close = pacer, sources, close
        self._timetable = DeliveryQueue(vault, pacer, tempo)
        self._steps: deque[_Step] = deque()

    @property
    def open(self) -> int:
        return len(self._steps)

    @property
    def backlog(self) -> bool:
        """Whether messages that are due wait for their subscribers."""
        return self._timetable.backlog

    @property
    def held(self) -> bool:
        """Whether the oldest open step waits for nothing but its subscribers."""
        return self.backlog and bool(self._steps) and not self._awaited(self._steps[0].truth)

    def add(self, truth: Truth, *own: Work) -> None:
        self._steps.append(_Step(truth))
        for work in own:
            self._sort(work)
        for publishers in self.batching:
            self._timetable.add_batches(publishers, truth.step, truth.clock)
        for crew in self.crews:
            crew.submit(truth)

    def move(self, hurry: bool, on_time: bool = True) -> None:
        """Take what sensors have finished, publish it, and close steps; `on_time`, or at once.

        Unpaced, it closes one step a call. Many at once would overflow the subscribers' queues.
        """
        paced = on_time and self._pacer.factor > 0
        for crew in self.crews:
            for work in crew.collect(hurry):
                self._sort(work)
                if paced:
                    self._timetable.release(self._pacer.now())
        while self._steps and not self._awaited(truth := self._steps[0].truth):
            if paced and truth.clock > self._pacer.now():
                break
            self._timetable.release(truth.clock)
            if self._timetable.holds(truth.clock):
                break
            made = self._steps.popleft().emissions
            self._close(truth, [e for name in self._sources if name in made for e in made[name]])
            if on_time and not paced:
                break
        if paced:
            self._timetable.release(self._pacer.now())
        elif self._timetable.backlog:
            self._timetable.release(-math.inf)

    def wait(self, seconds: float, on_time: bool = True) -> None:
        """Sleep until `move` has something to do, or for `seconds`."""
        if not self._steps:
            time.sleep(max(seconds, 0))
            return
        oldest = self._steps[0].truth
        closing = self._pacer.until(oldest.clock) if on_time else 0
        if closing > 0 or not (self._awaited(oldest) or self._timetable.holds(oldest.clock)):
            seconds = min(seconds, closing)
        seconds = min(seconds, self._timetable.idle_for(on_time and self._pacer.factor > 0))
        if seconds > 0:
            busy = self._awaited(self._steps[-1].truth)
            if busy:
                busy[0].wait(seconds, closing <= 0)
            else:
                time.sleep(seconds)

    def _awaited(self, truth: Truth) -> list[SensorExecutor]:
        return [crew for crew in self.crews if crew.steps_done <= truth.step]

    def _sort(self, work: Work) -> None:
        first = self._steps[0].truth.step
        steps = [self._steps[number - first] for number in work.steps]
        for index, emission in dealt(work.emissions, [step.truth for step in steps]):
            step = steps[index]
            step.emissions.setdefault(work.sensor, []).append(emission)
            if work.publishers:
                self._timetable.add(work.publishers, step.truth.step, emission)
