"""The sampling stage: when a sensor captures.

Capture k starts at phase + k / rate, computed from k in exact arithmetic, so it never drifts.
At 4 Hz with a phase of 50 ms, an integration time of 100 ms and a latency of 20 ms:

    k   start (the stamp)   end      delivery
    0    50 ms              150 ms   170 ms
    1   300 ms              400 ms   420 ms
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import setting_error
from bm_sensors.core.records import quick_init
from bm_sensors.core.time import SECOND, exact, nanoseconds
from bm_sensors.pipeline.request import MEASUREMENTS, Request
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.truth.records import FOREVER


@quick_init
@dataclass(frozen=True, eq=False)
class Captures:
    """A block of consecutive captures. Times are nanoseconds since the scenario's start."""

    first: int  # the number of the first
    start: Ints
    length: int  # of each
    previous_end: int  # of the capture before the first
    period: float  # seconds
    request: Request = MEASUREMENTS  # what is wanted of them
    scheduled: bool = True  # or else triggered by an event
    earliest: int = 0  # the first time that the sensor may ask about, as it may have been spawned

    @property
    def end(self) -> Ints:
        """The time at which each capture ends."""
        if not self.length:
            return self.start
        return self.start + self.length

    def instants(self) -> Ints:
        """Return times spread evenly through each capture, in one rising row.

        Evaluate the truth at these, and pass the rows to `mean`.
        """
        if not self.length:
            return self.start
        count = min(max(self.length // 500_000, 4), 64)
        return (
            self.start[:, None] + (2 * np.arange(count) + 1) * self.length // (2 * count)
        ).ravel()

    def mean(self, values: Floats) -> Floats:
        """Average rows taken at `instants` over each capture."""
        if not self.length:
            return values
        means: Floats = values.reshape(len(self.start), -1, values.shape[1]).mean(1)
        return means

    def first_after(self, time: int) -> int:
        """Return the row of the first capture that ends after `time`, as of an impact."""
        return int(self.end.searchsorted(time, side="right"))


def captures_before(since: int, phase: int, period: Fraction) -> int:
    """Return how many captures a sensor misses by being spawned at `since`. Times are in ns.

    Those are the ones that start by then, with their times rounded to whole nanoseconds.
    """
    if not since:
        return 0
    return max(math.ceil((since - phase + Fraction(1, 2)) / period), 0)


class Sampling:
    """A sensor's schedule of captures, in nanoseconds.

    `share` is the part of a period that a capture lasts by default. A sensor that is spawned at
    `since` keeps to the same times, and numbers its captures from the first that starts after it.
    """

    def __init__(
        self, settings: SensorSettings, share: float, duration: int | None, since: int = 0
    ) -> None:
        self._period = SECOND / exact(settings.rate)
        self.period = 1 / settings.rate
        self.longest_gap = int(self._period) + 1
        self.phase = nanoseconds(settings.phase)
        self.length = int(self._period * exact(share))
        if settings.integration_time is not None:
            self.length = nanoseconds(settings.integration_time)
            if self.length > self.longest_gap:
                cause = (
                    f"{settings.integration_time:g} s is longer than the period, {self.period:g} s"
                )
                raise setting_error(cause, "integration_time")
            self.length = min(self.length, int(self._period))
        self.since = since
        self._earliest = since and since + 1  # as the sample at a knot belongs to the step before
        self._last_start = FOREVER
        if duration is not None:
            self._last_start = duration - max(self.length, 1)
        # Capture k starts at (first + k·stride) // unit, which rounds to the nearest nanosecond.
        self._stride, self._unit = 2 * self._period.numerator, 2 * self._period.denominator
        skipped = captures_before(since, self.phase, self._period)
        self._first = self.phase * self._unit + skipped * self._stride + self._unit // 2

    def start(self, k: int) -> int:
        """Return the time at which capture k starts."""
        return (self._first + k * self._stride) // self._unit

    def exists(self, k: int) -> bool:
        """Return whether capture k starts before the run's duration and ends by it."""
        return self.start(k) <= self._last_start

    def due(self, k: int) -> int:
        """Return the time at which capture k ends, or `FOREVER` if it does not exist."""
        start = self.start(k)
        if start > self._last_start:
            return FOREVER
        return start + self.length

    def latest_start(self, now: int) -> int:
        """Return the latest start of a capture that has ended by `now` and by the duration."""
        return min(now - self.length, self._last_start)

    def finished(
        self, first: int, now: int, limit: int, request: Request = MEASUREMENTS
    ) -> Captures | None:
        """Return up to `limit` captures, from `first` on, that have ended by `now`."""
        stride, unit = self._stride, self._unit
        begin = self._first + first * stride
        end = min((self.latest_start(now) + 1) * unit, begin + limit * stride)
        if end <= begin:
            return None
        starts = np.array([time // unit for time in range(begin, end, stride)])
        previous_end = max(self._earliest, (begin - stride) // unit + self.length)
        return Captures(
            first, starts, self.length, previous_end, self.period, request, True, self._earliest
        )
