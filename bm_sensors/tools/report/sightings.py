"""Values that come with a name, and only now and then: detected entities, and radios heard."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats, Ints

DETECTIONS, PACKET = "bm_sensors/msg/Detections", "bm_sensors/msg/RadioPacket"


@dataclass(frozen=True)
class Sighted:
    """What one sensor made of one entity or sender."""

    name: str
    messages: int
    spells: int  # unbroken runs of messages
    first: int
    last: int
    weakest: float  # NaN if no value was valid
    strongest: float


class SightingLog:
    """By name, the messages that held it and its values. An absence takes no memory."""

    def __init__(self) -> None:
        self._columns: dict[str, tuple[array[int], array[float]]] = {}

    def add(self, row: int, name: str, value: float) -> None:
        if name not in self._columns:
            self._columns[name] = (array("q"), array("d"))
        rows, values = self._columns[name]
        rows.append(row)
        values.append(value)

    def names(self) -> list[str]:
        """The most often seen come first."""
        return sorted(self._columns, key=lambda name: (-len(self._columns[name][0]), name))

    def table(self, names: Sequence[str], times: Ints) -> tuple[Ints, Floats]:
        """A row for each distinct time among the messages' `times`, with NaN for the absent."""
        distinct, place = np.unique(times, return_inverse=True)
        table = np.full((len(distinct), len(names)), np.nan)
        for column, name in enumerate(names):
            rows, values = self._of(name, len(times))
            table[place[rows], column] = values
        return distinct, table

    def summary(self, times: Ints) -> list[Sighted]:
        found = []
        for name in self.names():
            rows, values = self._of(name, len(times))
            if len(rows):
                spells = 1 + int(np.count_nonzero(np.diff(rows) > 1))
                span = int(times[rows[0]]), int(times[rows[-1]])
                extremes = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
                found.append(Sighted(name, len(rows), spells, *span, *extremes))
        return found

    def _of(self, name: str, count: int) -> tuple[Ints, Floats]:
        """A bag that was cut off may hold a message whose time it lacks."""
        rows, values = self._columns.get(name, ((), ()))
        known = np.array(rows, np.int64) < count
        return np.array(rows, np.int64)[known], np.array(values, float)[known]
