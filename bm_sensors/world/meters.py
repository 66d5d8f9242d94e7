"""Meters, which step Truth's gauges: scalar states such as a battery's charge."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from bm_sensors.core.arrays import Floats
from bm_sensors.truth.records import Segment


class Efforts(NamedTuple):
    """What motors exert throughout a segment, where the motion does not show it."""

    thrusts: Mapping[str, Floats]  # by entity, along its own axes, N
    joints: Mapping[int, float]  # by column, of the joints that dynamics moves


class Meter(Protocol):
    """The state of some gauges in one run."""

    def advance(self, segment: Segment, efforts: Efforts) -> Floats:
        """Return its gauges at both ends of a segment that has none yet: (2, gauges)."""

    def take_over(self, previous: Any) -> None:
        """Go on from the state of the meter that had these gauges before the entities changed."""


class MeterModel(Protocol):
    """The immutable description of a meter."""

    @property
    def gauges(self) -> tuple[str, ...]:
        """The names of its gauges, in the order of their columns."""

    def new_meter(self) -> Meter:
        """Return a meter in its initial state."""
