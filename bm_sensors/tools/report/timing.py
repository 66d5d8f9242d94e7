"""A sensor's rate, latency and loss, from its `/info` and its nominal sampling.

Gaps in `sequence` miss what was lost first and last, so losses are counted against the captures
that the sampling stage must have made: those from `phase` on, a period apart, that end in time.
Captures that events trigger follow no such rule, so they are known only from the gaps.

Everything here is in virtual time, which the stamps of a sensor with a clock are not.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.time import SECOND, exact, nanoseconds
from bm_sensors.messages.codec import Message
from bm_sensors.pipeline.capability import Capability
from bm_sensors.pipeline.measurement import Quality
from bm_sensors.recording.bag import stamp_of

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
    stamps: Ints  # when each message was captured, or delivered if that cannot be known
    latency: Floats | None  # s, one a message; None if it cannot be known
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


def has_clock(capability: Capability) -> bool:
    return "clock" in capability.truth_dependencies


def run_starts(start: int, sensors: Sequence[tuple[Capability, Deliveries]]) -> list[int]:
    """`start`, then each reset, which shows as a sequence that begins again."""
    found, vague = [], []
    for capability, got in sensors:
        for row in (np.flatnonzero(np.diff(got.sequence) <= 0) + 1).tolist():
            if capability.triggered or has_clock(capability):
                vague.append((capability.triggered, got, row))
            else:
                since = _pulses(capability, got.sequence[row : row + 1])[0]
                found.append(int(got.stamp[row] - since))
    pairs = pairwise([start, *sorted(found)])
    starts = [start, *(later for earlier, later in pairs if later - earlier > _SAME_RESET)]
    # Every run repeats the same draws, so its first delivery takes as long as the first run's did.
    for _, got, row in sorted(vague, key=lambda reset: reset[0]):
        first, before, after = got.delivery[[0, row - 1, row]].tolist()
        if not any(before < known <= after + _SAME_RESET for known in starts):
            wait = first - max((known for known in starts if known <= first), default=start)
            starts.append(min(max(after - wait, before + 2 * _SAME_RESET), after))
    return sorted(starts)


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


def measure_timing(
    capability: Capability,
    got: Deliveries,
    spans: Sequence[Run],
    unclock: Callable[[Deliveries], Ints] | None,
) -> Timing:
    """`unclock` gives the virtual times of a clock's stamps, if truth has the clock."""
    owner = np.searchsorted([run.start - _SAME_RESET for run in spans[1:]], got.delivery)
    length, known = nanoseconds(capability.integration_time), True
    if not has_clock(capability):
        times = got.stamp
    elif not capability.triggered:
        times = np.array([run.start for run in spans])[owner] + _pulses(capability, got.sequence)
    elif not any(s.name == "latency" and s.status == "active" for s in capability.stages):
        times = got.delivery - length
    elif unclock:
        times = unclock(got)
    else:
        times, known = got.delivery, False
    delays = got.delivery - (times + length if has_clock(capability) else got.capture_end)

    expected, longest, gaps = 0, 0, []
    for index, run in enumerate(spans):
        until = run.capturing_until
        if run.delivering_until is not None:  # what was still on its way is not lost
            until = min(until, run.delivering_until - int(delays.max(initial=0)))
        numbers, own = got.sequence[owner == index], times[owner == index]
        counted, due = int(numbers.max(initial=-1)) + 1, _due(capability, until - run.start)
        if capability.triggered and len(own):
            past = _due(capability, int(own[-1]) + max(length, 1) + _SAME_RESET - run.start)
            due += counted - past
        due = max(due, counted)
        first, after = np.append(0, numbers + 1), np.append(numbers, due)
        if capability.triggered:
            between = np.column_stack((np.append(run.start, own), np.append(own, until)))
            gaps.append(between[after > first])
        else:
            missing = np.column_stack((first, after))[after > first]
            gaps.append(run.start + _pulses(capability, missing.ravel()).reshape(-1, 2))
        expected, longest = expected + due, max(longest, int((after - first).max()))
    if capability.rate is None or capability.triggered:
        seconds = sum(run.capturing_until - run.start for run in spans) / SECOND
    else:
        seconds = expected / capability.rate
    return Timing(
        expected=expected,
        rate=len(times) / seconds if seconds else 0.0,
        stamps=times,
        latency=delays / SECOND if known else None,
        gaps=np.concatenate(gaps),
        longest_gap=longest,
        invalid=int(np.count_nonzero(got.flags & int(Quality.INVALID))),
        saturated=int(np.count_nonzero(got.flags & int(Quality.SATURATED))),
    )


def derived_times(
    stamps: Ints, deliveries: Ints, sources: Sequence[tuple[Deliveries, Timing]]
) -> Ints:
    """The capture times of odometry, which has the stamps and deliveries of its wheel sensor.

    The ideal sensor that stands in for a missing one has no `/info`, and no latency either.
    """
    times = deliveries.copy()
    for got, timing in sources:
        _, own, theirs = np.intersect1d(stamps, got.stamp, return_indices=True)
        same = deliveries[own] == got.delivery[theirs]
        times[own[same]] = timing.stamps[theirs[same]]
    return times


def _pulses(capability: Capability, numbers: Ints) -> Ints:
    """How long after a run's start each of these scheduled captures begins."""
    assert capability.rate is not None
    top, bottom = (SECOND / exact(capability.rate)).as_integer_ratio()
    since = [(2 * k * top + bottom) // (2 * bottom) for k in numbers.tolist()]
    return nanoseconds(capability.phase) + np.array(since, np.int64)


def _due(capability: Capability, elapsed: int) -> int:
    """How many scheduled captures end within that time of a run's start."""
    if capability.rate is None:
        return 0
    taken = nanoseconds(capability.phase) + max(nanoseconds(capability.integration_time), 1)
    # Capture times are rounded to whole nanoseconds, hence the half.
    return max(math.ceil((elapsed - taken + exact(0.5)) * exact(capability.rate) / SECOND), 0)
