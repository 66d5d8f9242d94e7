"""An entity clock's true error, and the way back from its readings to virtual time."""

from __future__ import annotations

from array import array
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import stamp_of

TRUE_CLOCK = "bm_sensors/msg/TrueClock"
_ROUNDING = 1000  # ns: an error of decades, as a float, is no finer


@dataclass(frozen=True, eq=False)
class TrueClock:
    """As it stood at the end of each step."""

    entity: str
    drift: float  # nominal, as a fraction
    stamps: Ints
    error: Floats  # s
    stratum: Ints

    def times_of(self, readings: Ints, deliveries: Ints, start: int, latency: int) -> Ints:
        """When it showed each of a sensor's `readings`, which are in the order of capture.

        A clock is set as a step begins, so each step is followed back from its end, at the nominal
        drift. One that was set back shows some readings twice: the usual `latency` then decides.
        """
        ends = (self.stamps - start).astype(float)
        begins, earliest, times = np.append(0, ends[:-1]), 0.0, []
        shown = ends + self.error * SECOND
        for reading, delivery in zip(readings - start, deliveries - start, strict=True):
            first, last = np.minimum(ends.searchsorted((earliest, delivery)), len(ends) - 1)
            steps = slice(min(first, last), last + 1)
            solved = ends[steps] - (shown[steps] - reading) / (1 + self.drift)
            possible = solved.clip(begins[steps], np.minimum(ends[steps], delivery))
            miss = np.abs(solved - possible)
            best = np.lexsort(
                (np.abs(delivery - latency - possible), miss > miss.min() + _ROUNDING)
            )
            # A step's own solution beats that of its neighbour, which was clipped to their border.
            close = np.flatnonzero(np.abs(possible - possible[best[0]]) <= _ROUNDING)
            earliest = possible[close[miss[close].argmin()]]
            times.append(round(earliest))
            earliest -= _ROUNDING
        return start + np.array(times, np.int64)


class ClockLog:
    """The columns of a `/truth/ENTITY/clock` topic."""

    def __init__(self) -> None:
        self._stamps, self._errors, self._strata = array("q"), array("d"), array("q")

    def add(self, clock: Message) -> None:
        if not abs(clock.error) < 1e10:
            raise ValueError(f"the clock's error is {clock.error}")
        self._stamps.append(stamp_of(clock.header.stamp))
        self._errors.append(clock.error)
        self._strata.append(clock.stratum)

    def clock(self, entity: str, drift: float) -> TrueClock:
        columns = np.array(self._stamps), np.array(self._errors), np.array(self._strata)
        return TrueClock(entity, drift, *columns)
