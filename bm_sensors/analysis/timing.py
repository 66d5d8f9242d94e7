"""A sensor's rate, latency and loss, from its `/info` and its nominal sampling.

Gaps in `sequence` miss what was lost first and last, so losses are counted against the captures
that the sampling stage must have made: those from `phase` on, a period apart, that end in time.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bm_sensors.analysis.bag import stamp_of
from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.time import SECOND, exact, nanoseconds
from bm_sensors.pipeline.capability import Capability
from bm_sensors.pipeline.measurement import Quality
from bm_sensors.wire.codec import Message

_SAME_RESET = 1000  # ns: sensors round their capture times differently


class InfoLog:
    """The columns of a `/NAME/info` topic."""

    def __init__(self) -> None:
        self._rows = array("q")

    def add(self, info: Message) -> None:
        times = map(stamp_of, (info.header.stamp, info.capture_end, info.delivery))
        self._rows.extend((info.sequence, *times, info.flags))

    def table(self) -> Deliveries:
        return Deliveries(*np.array(self._rows, np.int64).reshape(-1, 5).T)


@dataclass(frozen=True, eq=False)
class Deliveries:
    sequence: Ints
    stamp: Ints
    capture_end: Ints
    delivery: Ints
    flags: Ints

    @property
    def slowest(self) -> int:
        return int((self.delivery - self.capture_end).max(initial=0))


@dataclass(frozen=True)
class Run:
    """The time from the start or a reset to the next reset or the end, as stamps."""

    start: int
    capturing_until: int
    delivering_until: int | None  # None if every queue was drained


@dataclass(frozen=True, eq=False)
class Timing:
    expected: int
    rate: float  # delivered, Hz
    stamps: Ints
    latency: Floats  # s, one a message
    gaps: Ints  # (n, 2): the stamps from which, and until which, captures were lost
    longest_gap: int  # messages
    invalid: int  # messages with that flag
    saturated: int

    @property
    def delivered(self) -> int:
        return len(self.stamps)

    @property
    def lost(self) -> int:
        return self.expected - self.delivered


def run_starts(start: int, sensors: Iterable[tuple[Capability, Deliveries]]) -> list[int]:
    """`start`, then each reset, which shows as a sequence that begins again."""
    found = []
    for capability, got in sensors:
        for row in np.flatnonzero(np.diff(got.sequence) <= 0) + 1:
            since = int(got.sequence[row]) * SECOND / exact(capability.rate)
            found.append(int(got.stamp[row]) - nanoseconds(capability.phase) - round(since))
    pairs = pairwise([start, *sorted(found)])
    return [start, *(later for earlier, later in pairs if later - earlier > _SAME_RESET)]


def runs(starts: Sequence[int], end: int, duration: int | None, drained: bool) -> list[Run]:
    """`drained` says whether the last run delivered all that it captured."""
    return [
        Run(
            start,
            stop if duration is None else min(stop, start + duration),
            None if drained and stop == end else stop,
        )
        for start, stop in pairwise([*starts, end])
    ]


def measure_timing(capability: Capability, got: Deliveries, spans: Sequence[Run]) -> Timing:
    period, phase = SECOND / exact(capability.rate), nanoseconds(capability.phase)
    length = max(nanoseconds(capability.integration_time), 1)
    owner = np.searchsorted([run.start - _SAME_RESET for run in spans[1:]], got.stamp)
    expected, longest, gaps = 0, 0, []
    for index, run in enumerate(spans):
        until = run.capturing_until
        if run.delivering_until is not None:  # what was still on its way is not lost
            until = min(until, run.delivering_until - got.slowest)
        # Capture times are rounded to whole nanoseconds, hence the half.
        due = math.ceil((until - run.start - phase - length + exact(0.5)) / period)
        numbers = got.sequence[owner == index]
        due = max(due, int(numbers.max(initial=-1)) + 1)
        first, after = np.append(0, numbers + 1), np.append(numbers, due)
        missing = np.column_stack((first, after))[after > first]
        gaps.append(run.start + phase + (missing * float(period)).astype(np.int64))
        expected, longest = expected + due, max(longest, int((after - first).max()))
    return Timing(
        expected=expected,
        rate=capability.rate * len(got.stamp) / expected if expected else 0.0,
        stamps=got.stamp,
        latency=(got.delivery - got.capture_end) / SECOND,
        gaps=np.concatenate(gaps),
        longest_gap=longest,
        invalid=int(np.count_nonzero(got.flags & int(Quality.INVALID))),
        saturated=int(np.count_nonzero(got.flags & int(Quality.SATURATED))),
    )
