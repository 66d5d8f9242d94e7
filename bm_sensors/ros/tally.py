"""Counts a live run's messages by topic, across the sensors that have come and gone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from bm_sensors.ros.health import SensorHealth


@dataclass
class Tally:
    """What the sensors on one topic have delivered and lost, and for how long they captured."""

    delivered: int = 0
    dropped: int = 0
    missed: int = 0  # messages that had no subscriber
    stalled: bool = False  # whether a subscriber did
    nanoseconds: int = 0


class Tallies(defaultdict[str, Tally]):
    """A `Tally` for each topic."""

    def __init__(self) -> None:
        super().__init__(Tally)

    def count(self, topics: Iterable[str], health: SensorHealth) -> None:
        """Add the messages of a sensor that has one on each of `topics` for each measurement."""
        for topic in topics:
            tally = self[topic]
            tally.delivered += health.delivered
            tally.dropped += health.dropped
            tally.missed += health.misses.get(topic, 0)
            tally.stalled |= topic in health.stalls
