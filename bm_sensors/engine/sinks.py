"""Where the engine's results go. The bag is in `recording/`, and the topics are in `ros/`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from bm_sensors.engine.steps import Step, StepMessage
from bm_sensors.messages.topics import TopicSpec
from bm_sensors.truth.records import Truth


class Sink:
    """Takes the results of a run. Most sinks override only `wants` and `write`.

    The other methods serve a sink that sends each message at its own time, without waiting for the
    slowest sensor of its step.
    """

    def wants(self, spec: TopicSpec) -> bool:
        """Whether it takes a topic. Costly messages are made only if some sink does.

        A sensor's thread may ask. A sink may still be given messages that it does not want.
        """
        return False

    def write(self, step: Step) -> None:
        """Take a completed step. Steps come in order, and are the same under every executor."""

    def world_stepped(self, truth: Truth) -> None:
        """Learn of a step that the sensors have yet to work on."""

    def schedule(self, messages: Sequence[StepMessage], skipped: Sequence[TopicSpec]) -> None:
        """Take messages as soon as they are made, which may be before they are due.

        `skipped` has an entry for each message that was not made because nobody wanted it.
        """

    def release(self, stamp: int) -> bool:
        """Send the scheduled messages that are due by `stamp`, and return whether all have left."""
        return True

    def retry_in(self) -> float:
        """The wall-clock seconds after which `release` may get further."""
        return math.inf


class ListSink(Sink):
    """Keeps completed steps for a Python caller. `wanted` chooses among the costly topics."""

    def __init__(self, wanted: Callable[[TopicSpec], bool] = lambda spec: True) -> None:
        self._wanted = wanted
        self._steps: list[Step] = []

    def wants(self, spec: TopicSpec) -> bool:
        return self._wanted(spec)

    def write(self, step: Step) -> None:
        self._steps.append(step)

    def take(self) -> list[Step]:
        """Remove and return the steps that have been completed since the last call."""
        steps = self._steps
        self._steps = []
        return steps
