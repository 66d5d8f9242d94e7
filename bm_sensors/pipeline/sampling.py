"""The sampling stage: when a sensor captures.

Capture k starts at phase + k / rate, computed from k in exact arithmetic, so it never drifts.
At 4 Hz with a phase of 50 ms, an integration time of 100 ms and a latency of 20 ms:

    k   start (the stamp)   end      delivery
    0    50 ms              150 ms   170 ms
    1   300 ms              400 ms   420 ms
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import setting_error
from bm_sensors.core.records import quick_constructor
from bm_sensors.core.time import SECOND, exact, nanoseconds
from bm_sensors.pipeline.request import MEASUREMENTS, Request
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.truth.records import FOREVER

_PLANNED = 1024  # the most captures whose times are worked out together


@dataclass(eq=False, slots=True)
class Captures:
    """A block of consecutive captures, which no hook may change.

    Times are nanoseconds since the scenario's start.
    """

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


_new_captures = quick_constructor(Captures)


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
        self._last_start = FOREVER  # of a capture that ends by the duration
        if duration is not None:
            self._last_start = duration - max(self.length, 1)
        # Capture k starts at (first + k·stride) // unit, which rounds to the nearest nanosecond.
        stride, unit = 2 * self._period.numerator, 2 * self._period.denominator
        skipped = captures_before(since, self.phase, self._period)
        self._terms = (self.phase * unit + skipped * stride + unit // 2, stride, unit)
        self.key = (*self._terms, self.length, self.period, since, self._last_start)

    def start(self, k: int) -> int:
        """Return the time at which capture k starts."""
        first, stride, unit = self._terms
        return (first + k * stride) // unit

    def starts(self, k: int, count: int) -> list[int]:
        """Return the starts of `count` captures from k on, or of fewer if the run ends first."""
        first, stride, unit = self._terms
        begin = first + k * stride
        end = min(begin + count * stride, (self._last_start + 1) * unit)
        return [time // unit for time in range(begin, end, stride)]

    def latest_start(self, now: int) -> int:
        """Return the latest start of a capture that has ended by `now` and by the duration."""
        return min(now - self.length, self._last_start)


class Schedule:
    """The captures that a sensor has yet to make in one run, from number `next` on.

    `due` is the time at which the next one ends, or `FOREVER` if there is none.
    """

    __slots__ = (
        "_earliest", "_ends", "_previous_end", "_row", "_sampling", "_starts", "due", "next",
    )  # fmt: skip

    def __init__(self, sampling: Sampling, first: int = 0) -> None:
        self._sampling = sampling
        self.next = first
        # The sample at a knot belongs to the step before, in which a spawned sensor was not there.
        self._earliest = sampling.since and sampling.since + 1
        self._previous_end = max(self._earliest, sampling.start(first - 1) + sampling.length)
        self._row = 0  # of the next among the planned times
        self._plan(16)

    @property
    def key(self) -> Hashable:
        """Equal for the schedules that will give the same captures."""
        return self._sampling.key, self.next

    def take(self, now: int, limit: int, request: Request) -> Captures:
        """Return up to `limit` captures that have ended by `now`, which is at least `due`."""
        sampling, ends, begin = self._sampling, self._ends, self._row
        end = bisect_right(ends, now, begin)
        if end > begin + limit:
            end = begin + limit
        captures = _new_captures(
            self.next,
            self._starts[begin:end],
            sampling.length,
            self._previous_end,
            sampling.period,
            request,
            True,
            self._earliest,
        )
        self.next += end - begin
        self._previous_end = ends[end - 1]
        if end < len(ends):
            self._row, self.due = end, ends[end]
        else:
            self._plan(min(4 * end, _PLANNED))
        return captures

    def _plan(self, count: int) -> None:
        """Work out the times of the coming captures. A short run needs few, so it starts small."""
        self._starts = np.array(self._sampling.starts(self.next, count), np.int64)
        self._starts.flags.writeable = False
        self._ends: list[int] = (self._starts + self._sampling.length).tolist()
        self._row = 0
        self.due = self._ends[0] if self._ends else FOREVER
