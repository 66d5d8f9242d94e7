"""Sensor executors: the interface, and the one that works in the calling thread.

The others are `background.BackgroundExecutor` and `ros.remote.executor.RemoteExecutor`.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Protocol

from bm_sensors.engine.changeover import Changeover
from bm_sensors.engine.sensor_runner import SensorRunner
from bm_sensors.engine.steps import StepOutput
from bm_sensors.messages.topics import Wanted
from bm_sensors.pipeline.group import Group, form_groups
from bm_sensors.truth.history import History
from bm_sensors.truth.records import FOREVER, Truth


class SensorExecutor(Protocol):
    """Runs some sensors on the world's steps. Where and when it does so changes no result."""

    steps_done: int
    """How many steps all its living sensors have finished, as far as `collect` has told."""

    def submit(self, truth: Truth) -> None:
        """Take the next step, without waiting."""

    def collect(self, flush: bool) -> Iterable[StepOutput]:
        """What has been made since the last call. Without `flush`, it may gather more steps."""

    def wait(self, seconds: float, urgent: bool) -> None:
        """Sleep while the sensors work. If `urgent`, wake when there is something to collect."""

    def has_undelivered(self) -> bool:
        """Whether a living sensor still has something to capture or to deliver."""

    def follow(self, changeover: Changeover, offered: Sequence[SensorRunner]) -> list[SensorRunner]:
        """Drop the removed sensors, take any of the `offered`, and return those that it leaves.

        It is called only while no step is pending.
        """


class LocalExecutor(SensorExecutor):
    """Runs sensors in the calling thread, within `collect`.

    `lookback` is the nanoseconds of Truth that they need. If `batched`, it gathers steps until it
    is flushed and then takes them together, because most of a small sensor's cost is per call.
    Like sensors are sensed in groups, and then each goes on in its turn.
    """

    def __init__(
        self, sensors: Iterable[SensorRunner], lookback: int, wanted: Wanted, batched: bool = False
    ) -> None:
        self._sensors = list(sensors)
        self._history = History(lookback)
        self._wanted = wanted
        self.batched = batched
        self._waiting: list[Truth] = []
        self._resuming = False
        self._groups: list[Group] = []
        self._grouped_in = 0  # the run for which those hold, or 0
        self.steps_done = 0

    def submit(self, truth: Truth) -> None:
        self._waiting.append(truth)

    def collect(self, flush: bool) -> Iterator[StepOutput]:
        """Run the sensors on the waiting steps, and yield each one's output as it is made."""
        if not self._waiting or (self.batched and not flush):
            return
        truths = self._waiting
        self._waiting = []
        history, wanted = self._history, self._wanted
        for steps, truth in merge_steps(truths):
            history.append(truth)
            now = history.end
            if history.run != self._grouped_in:
                now = FOREVER  # which makes every sensor due, as each may have to start again
                self._regroup()
            for group in self._groups:
                if group.schedule.due <= now:
                    group.sense(history)
            for sensor in self._sensors:
                if sensor.due <= now and (output := sensor.advance(history, steps, wanted)):
                    yield output
        self.steps_done = steps.stop

    def wait(self, seconds: float, urgent: bool) -> None:
        time.sleep(seconds)

    def has_undelivered(self) -> bool:
        return any(sensor.pipeline.pending for sensor in self._sensors)

    def follow(self, changeover: Changeover, offered: Sequence[SensorRunner]) -> list[SensorRunner]:
        """Drop the removed sensors, and take all that are offered."""
        self._sensors = [sensor for sensor in self._sensors if sensor not in changeover.removed]
        self._grouped_in = 0
        if offered:
            own = {*self._sensors, *offered}
            self._sensors = [sensor for sensor in changeover.sensors.values() if sensor in own]
            self._history.lookback = max(self._history.lookback, changeover.scenario.lookback)
        return []

    def skip_to(self, step: int) -> None:
        """Go on from this step, and leave out the captures that need the Truth before it."""
        self._waiting = []
        self._resuming = step > 0
        self._grouped_in = 0
        self.steps_done = step

    def _regroup(self) -> None:
        history, pipelines = self._history, [sensor.pipeline for sensor in self._sensors]
        if self._resuming:
            self._resuming = False
            for pipeline in pipelines:
                pipeline.resume(history, history.start)
        self._groups = form_groups(pipelines, history)
        self._grouped_in = history.run


def merge_steps(truths: Sequence[Truth]) -> list[tuple[range, Truth]]:
    """Merge consecutive steps into long ones, each with the numbers of the steps that it holds.

    A reset or a change of faults begins a new one. The segments stay as they are, and so do a
    sensor's results.
    """
    if len(truths) == 1:
        step = truths[0].step
        return [(range(step, step + 1), truths[0])]
    merged = []
    for _, group in groupby(truths, key=attrgetter("epoch", "faults")):
        steps = list(group)
        first = steps[0]
        segments = tuple(segment for step in steps for segment in step.segments)
        merged.append(
            (range(first.step, first.step + len(steps)), replace(first, segments=segments))
        )
    return merged
