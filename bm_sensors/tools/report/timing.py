"""A sensor's rate, latency and loss, from its `/info` and its nominal sampling.

Gaps in `sequence` miss what was lost first and last. So losses are counted against the captures
that the sampling stage must have made: those from `phase` on, a period apart, that end in time.
Captures that events trigger follow no such rule, so they are known only from the gaps.

Everything here is in simulated time, which the stamps of a sensor with a clock are not.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.time import SECOND, exact, nanoseconds
from bm_sensors.pipeline.capability import Capability
from bm_sensors.pipeline.measurement import Quality
from bm_sensors.recording.sensor_topics import Deliveries

_SAME_RESET = 1000  # ns: sensors round their capture times differently


@dataclass(frozen=True)
class EpisodeSpan:
    """When sensors captured and delivered between two resets, as stamps."""

    start: int
    capturing_until: int
    delivering_until: int | None  # None if every queue was drained


@dataclass(frozen=True, eq=False)
class Timing:
    """A sensor's delivered rate, latency and losses over a recording."""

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
        """The number of measurements that were delivered."""
        return len(self.stamps)

    @property
    def lost(self) -> int:
        """The number of measurements that were captured but not delivered."""
        return self.expected - self.delivered


def has_clock(capability: Capability) -> bool:
    """Whether a sensor's stamps come from a clock of its own, and not from simulated time."""
    return "clock" in capability.truth_dependencies


def episode_starts(start: int, sensors: Sequence[tuple[Capability, Deliveries]]) -> list[int]:
    """Return `start` and the time of each reset, which shows as a sequence that begins again."""
    found, ambiguous = [], []
    for capability, deliveries in sensors:
        for row in (np.flatnonzero(np.diff(deliveries.sequence) <= 0) + 1).tolist():
            if capability.triggered or has_clock(capability):
                ambiguous.append((capability.triggered, deliveries, row))
            else:
                since = _capture_offsets(capability, deliveries.sequence[row : row + 1])[0]
                found.append(int(deliveries.stamp[row] - since))
    pairs = pairwise([start, *sorted(found)])
    starts = [start, *(later for earlier, later in pairs if later - earlier > _SAME_RESET)]
    # Every episode repeats the same draws, so its first delivery has the first episode's delay.
    for _, deliveries, row in sorted(ambiguous, key=lambda reset: reset[0]):
        first, before, after = deliveries.delivery[[0, row - 1, row]].tolist()
        if not any(before < known <= after + _SAME_RESET for known in starts):
            wait = first - max((known for known in starts if known <= first), default=start)
            starts.append(min(max(after - wait, before + 2 * _SAME_RESET), after))
    return sorted(starts)


def episode_spans(
    starts: Sequence[int], end: int, duration: int | None, drained: bool
) -> list[EpisodeSpan]:
    """Return each episode's span. `drained` says whether the last delivered all it captured."""
    return [
        EpisodeSpan(
            start,
            stop if duration is None else min(stop, start + duration),
            None if drained and stop == end else stop,
        )
        for start, stop in pairwise([*starts, end])
    ]


def measure_timing(
    capability: Capability,
    deliveries: Deliveries,
    spans: Sequence[EpisodeSpan],
    true_times: Callable[[Ints, Ints], Ints] | None,
) -> Timing:
    """Count a sensor's expected and lost measurements, and work out their latency.

    If truth has the sensor's clock, `true_times` turns its stamps and delivery times into simulated
    capture times.
    """
    owner = np.searchsorted([span.start - _SAME_RESET for span in spans[1:]], deliveries.delivery)
    length, known = nanoseconds(capability.integration_time), True
    if not has_clock(capability):
        times = deliveries.stamp
    elif not capability.triggered:
        times = np.array([span.start for span in spans])[owner] + _capture_offsets(
            capability, deliveries.sequence
        )
    elif not any(s.name == "latency" and s.status == "active" for s in capability.stages):
        times = deliveries.delivery - length
    elif true_times:
        times = true_times(deliveries.stamp, deliveries.delivery)
    else:
        times, known = deliveries.delivery, False
    delays = deliveries.delivery - (
        times + length if has_clock(capability) else deliveries.capture_end
    )

    expected, longest, gaps = 0, 0, []
    for index, span in enumerate(spans):
        until = span.capturing_until
        if span.delivering_until is not None:  # what was still on its way is not lost
            until = min(until, span.delivering_until - int(delays.max(initial=0)))
        sequence, own = deliveries.sequence[owner == index], times[owner == index]
        counted, due = (
            int(sequence.max(initial=-1)) + 1,
            _captures_due(capability, until - span.start),
        )
        if capability.triggered and len(own):
            past = _captures_due(
                capability, int(own[-1]) + max(length, 1) + _SAME_RESET - span.start
            )
            due += counted - past
        due = max(due, counted)
        first, after = np.append(0, sequence + 1), np.append(sequence, due)
        if capability.triggered:
            between = np.column_stack((np.append(span.start, own), np.append(own, until)))
            gaps.append(between[after > first])
        else:
            missing = np.column_stack((first, after))[after > first]
            gaps.append(span.start + _capture_offsets(capability, missing.ravel()).reshape(-1, 2))
        expected, longest = expected + due, max(longest, int((after - first).max()))
    if capability.rate is None or capability.triggered:
        seconds = sum(span.capturing_until - span.start for span in spans) / SECOND
    else:
        seconds = expected / capability.rate
    return Timing(
        expected=expected,
        rate=len(times) / seconds if seconds else 0.0,
        stamps=times,
        latency=delays / SECOND if known else None,
        gaps=np.concatenate(gaps),
        longest_gap=longest,
        invalid=int(np.count_nonzero(deliveries.flags & int(Quality.INVALID))),
        saturated=int(np.count_nonzero(deliveries.flags & int(Quality.SATURATED))),
    )


def derived_times(
    stamps: Ints, delivery_times: Ints, sources: Sequence[tuple[Deliveries, Timing]]
) -> Ints:
    """Return the capture times of odometry, which has its wheel sensor's stamps and deliveries.

    The ideal sensor that stands in for a missing one has no `/info`, and no latency either.
    """
    times = delivery_times.copy()
    for deliveries, timing in sources:
        _, own, theirs = np.intersect1d(stamps, deliveries.stamp, return_indices=True)
        same = delivery_times[own] == deliveries.delivery[theirs]
        times[own[same]] = timing.stamps[theirs[same]]
    return times


def _capture_offsets(capability: Capability, sequence: Ints) -> Ints:
    """How long after an episode's start each of these scheduled captures begins."""
    assert capability.rate is not None
    top, bottom = (SECOND / exact(capability.rate)).as_integer_ratio()
    since = [(2 * k * top + bottom) // (2 * bottom) for k in sequence.tolist()]
    return nanoseconds(capability.phase) + np.array(since, np.int64)


def _captures_due(capability: Capability, elapsed: int) -> int:
    """How many scheduled captures end within `elapsed` of an episode's start."""
    if capability.rate is None:
        return 0
    taken = nanoseconds(capability.phase) + max(nanoseconds(capability.integration_time), 1)
    # Capture times are rounded to whole nanoseconds, hence the half.
    return max(math.ceil((elapsed - taken + exact(0.5)) * exact(capability.rate) / SECOND), 0)
