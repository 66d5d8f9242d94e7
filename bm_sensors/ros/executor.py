"""The sensors of a run, as the world node sees them. Here: those in its own thread."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from bm_sensors.engine.batches import joined
from bm_sensors.messages.topics import SerializedMessage, Wanted
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.sensor_node import SensorNode
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Truth


@dataclass
class Health:
    name: str
    joined: bool = False
    pending: bool = True
    delivered: int = 0
    dropped: int = 0
    warnings: list[str] = field(default_factory=list)
    death: str | None = None
    rejoins: int = 0
    misses: dict[str, int] = field(default_factory=dict)  # by topic, messages with no subscriber
    stalls: list[str] = field(default_factory=list)  # the topics of which a subscriber stalled


class Work(NamedTuple):
    """What one sensor made of some steps. Without `publishers`, it has published that itself."""

    sensor: str
    steps: range
    emissions: list[SerializedMessage]
    publishers: Publishers | None


class SensorExecutor(Protocol):
    @property
    def steps_done(self) -> int:
        """By all its living sensors, as far as `collect` has told."""

    def health(self) -> list[Health]:
        """Of every sensor."""

    def audience(self) -> list[tuple[str, int]]:
        """Before the start: each topic, and whether its publisher has matched a subscriber."""

    def submit(self, truth: Truth) -> None:
        """Hand over the next step, without waiting."""

    def collect(self, hurry: bool) -> Iterable[Work]:
        """What has been finished since. Unless in a `hurry`, it may first gather more steps."""

    def wait(self, seconds: float, urgent: bool) -> None:
        """Sleep while it works. If `urgent`, wake when there is something to collect."""

    def give_up(self) -> None:
        """The run is over: count as dead each sensor that has ended or fallen silent."""

    def close(self) -> None:
        """End the sensors, once their subscribers have the last messages."""


class LocalExecutor:
    """Truth is passed by reference. Sensors that feed back to the world work `stepwise`."""

    def __init__(
        self, nodes: list[SensorNode], history: History, recorded: Wanted, stepwise: bool = False
    ) -> None:
        self._nodes, self._history, self._recorded = nodes, history, recorded
        self._stepwise = stepwise
        self._waiting: list[Truth] = []
        self.steps_done = 0

    def health(self) -> list[Health]:
        return [
            Health(
                name=node.pipeline.name,
                joined=True,
                pending=node.pipeline.pending,
                delivered=node.pipeline.delivered,
                dropped=node.pipeline.dropped,
                warnings=node.publishers.warnings(),
                misses=node.publishers.misses(),
                stalls=node.publishers.stalls(),
            )
            for node in self._nodes
        ]

    def audience(self) -> list[tuple[str, int]]:
        return [entry for node in self._nodes for entry in node.publishers.audience()]

    def submit(self, truth: Truth) -> None:
        self._waiting.append(truth)

    def collect(self, hurry: bool) -> Iterator[Work]:
        if self._waiting and (hurry or self._stepwise):
            truths, self._waiting = self._waiting, []
            yield from self._work(truths)
            self.steps_done = truths[-1].step + 1

    def wait(self, seconds: float, urgent: bool) -> None:
        time.sleep(seconds)

    def give_up(self) -> None:
        """None dies alone, as an error in this process ends the run."""

    def close(self) -> None:
        deadline = time.monotonic() + 2
        for node in self._nodes:
            node.publishers.flush(deadline)

    def _work(self, truths: list[Truth]) -> Iterator[Work]:
        for steps, truth in joined(truths):
            self._history.append(truth)
            for node in self._nodes:
                if emissions := node.advance(self._history, self._recorded):
                    yield Work(node.pipeline.name, steps, emissions, node.publishers)
