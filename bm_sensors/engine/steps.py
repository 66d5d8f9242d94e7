"""Steps on their way from the world to the sinks.

A step is *pending* from when the world takes it until it is due, every living sensor has finished
it, and its messages have left. Then it is *complete*. Several steps may be pending, so that a
sensor which is slow for a moment holds up neither the world nor the other sensors.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from bm_sensors.core.records import quick_constructor
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.truth.commands import Command
from bm_sensors.truth.records import Truth

WORLD_SOURCE = "/world"  # which no sensor can be called

StepMessage = tuple[int, SerializedMessage]  # with the number of the step that delivers it


@dataclass(eq=False, slots=True)
class StepOutput:
    """What one sensor, or the world, made in one or more consecutive steps."""

    source: str
    steps: range
    messages: Sequence[SerializedMessage] = ()
    measurements: Sequence[Measurement] = ()
    commands: Sequence[Command] = ()  # for the world's next step
    skipped: Sequence[TopicSpec] = ()  # an entry for each message that nobody wanted made


@dataclass(eq=False, slots=True)
class Step:
    """A completed step: its Truth, and the messages or measurements that it delivers."""

    truth: Truth
    messages: list[SerializedMessage]
    measurements: list[Measurement]
    by_source: dict[str, list[SerializedMessage]]  # its messages, until it is completed


new_output = quick_constructor(StepOutput)
_new_step = quick_constructor(Step)


class PendingSteps:
    """The pending steps, oldest first, with what has been made of each so far."""

    def __init__(self, scenario: Scenario) -> None:
        self.steps: deque[Step] = deque()
        self.follow(scenario)

    def follow(self, scenario: Scenario) -> None:
        """Take the sensors of a scenario as the sources of the steps to come."""
        # Sources finish in any order, but several may write to /tf at one time. A fixed order
        # keeps a bag's bytes the same: the world, its own sensors, and then the others.
        sensors = sorted(scenario.all_sensors, key=lambda sensor: not sensor.in_world)
        sources = [WORLD_SOURCE, *(sensor.name for sensor in sensors)]
        self._rank = {source: rank for rank, source in enumerate(sources)}

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def oldest(self) -> Truth:
        """The Truth of the step that will be completed next."""
        return self.steps[0].truth

    @property
    def newest(self) -> Truth:
        """The Truth of the world's latest step."""
        return self.steps[-1].truth

    def append(self, truth: Truth) -> None:
        """Add the step that the world has just taken."""
        self.steps.append(_new_step(truth, [], [], {}))

    def add(self, output: StepOutput) -> None:
        """File each result under the step that delivers it."""
        if len(output.steps) == 1:
            step = self.steps[output.steps.start - self.steps[0].truth.step]
            step.measurements += output.measurements
            if output.messages:
                step.by_source.setdefault(output.source, []).extend(output.messages)
            return
        steps, ends = self._steps_of(output)
        for measurement in output.measurements:
            steps[bisect_left(ends, measurement.delivery)].measurements.append(measurement)
        lists = [step.by_source.setdefault(output.source, []) for step in steps]
        for message in output.messages:
            lists[bisect_left(ends, message.time)].append(message)

    def numbered(self, output: StepOutput) -> list[StepMessage]:
        """Return the messages with the numbers of the steps that deliver them."""
        numbers = output.steps
        ends = self._steps_of(output)[1] if len(numbers) > 1 else []
        return [(numbers[bisect_left(ends, message.time)], message) for message in output.messages]

    def pop(self) -> Step:
        """Remove the oldest step, and return it as a completed one."""
        step = self.steps.popleft()
        if step.by_source:
            for source in sorted(step.by_source, key=self._rank.__getitem__):
                step.messages += step.by_source.pop(source)
        return step

    def _steps_of(self, output: StepOutput) -> tuple[list[Step], list[int]]:
        """The steps of an output, and the stamps at which all but the last end."""
        offset = output.steps.start - self.steps[0].truth.step
        steps = list(islice(self.steps, offset, offset + len(output.steps)))
        return steps, [step.truth.clock for step in steps[:-1]]
