"""A sensor's rate, latency and loss, from its `/info` and its nominal sampling.

Gaps in `sequence` miss what was lost first and last. So losses are counted against the captures
that the sampling stage must have made: those from `phase` on, a period apart, that end in time.
Captures that events trigger follow no such rule, so they are known only from the gaps.

Everything here is in simulated time, which the stamps of a sensor with a clock are not.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.time import SECOND, exact, nanoseconds
from bm_sensors.pipeline.capability import Capability
from bm_sensors.pipeline.measurement import Quality
from bm_sensors.pipeline.sampling import captures_before
from bm_sensors.recording.sensor_topics import Deliveries
from bm_sensors.truth.records import FOREVER

_SAME_RESET = 1000  # ns: sensors round their capture times differently


class Presence(NamedTuple):
    """A sensor was there `after` one stamp, `until` and including another."""

    after: int
    until: int


@dataclass(frozen=True)
class EpisodeSpan:
    """When sensors captured and delivered between two resets, as stamps."""

    start: int
    capturing_until: int
    delivering_until: int | None  # None if every queue was drained
    since: int = 0  # how long after the start the sensor was spawned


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
    starts: Sequence[int], stops: Sequence[int], duration: int | None, drained: bool
) -> list[EpisodeSpan]:
    """Return each episode's span. `drained` says whether the last delivered all it captured."""
    spans = []
    for start, stop in zip(starts, stops, strict=True):
        capturing_until = stop
        if duration is not None:
            capturing_until = min(stop, start + duration)
        is_drained = drained and stop == stops[-1]
        spans.append(EpisodeSpan(start, capturing_until, None if is_drained else stop))
    return spans


def spans_within(spans: Sequence[EpisodeSpan], presences: Sequence[Presence]) -> list[EpisodeSpan]:
    """Return the parts of the episodes in which a sensor was there."""
    parts = []
    following = [*(span.start for span in spans[1:]), FOREVER]
    for after, until in presences:
        for span, next_start in zip(spans, following, strict=True):
            if after + 1 >= next_start or until < span.start:
                continue
            part = replace(span, since=max(after - span.start, 0))
            if until + 1 < next_start:  # it was deleted, with what it had yet to deliver
                capturing_until = min(span.capturing_until, until)
                part = replace(part, capturing_until=capturing_until, delivering_until=until)
            parts.append(part)
    return parts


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
    borders = [span.start + (span.since or -_SAME_RESET) for span in spans[1:]]
    episode = np.searchsorted(borders, deliveries.delivery)
    length = nanoseconds(capability.integration_time)
    is_latency_known = True
    if not has_clock(capability):
        times = deliveries.stamp
    elif not capability.triggered:
        starts = np.array([span.start for span in spans])
        missed = np.array([_captures_missed(capability, span) for span in spans])
        times = starts[episode] + _capture_offsets(
            capability, deliveries.sequence + missed[episode]
        )
    elif not any(s.name == "latency" and s.status == "active" for s in capability.stages):
        times = deliveries.delivery - length
    elif true_times:
        times = true_times(deliveries.stamp, deliveries.delivery)
    else:
        times = deliveries.delivery
        is_latency_known = False
    capture_ends = deliveries.capture_end
    if has_clock(capability):
        capture_ends = times + length
    delays = deliveries.delivery - capture_ends

    losses = []
    for index, span in enumerate(spans):
        rows = episode == index
        sequence = deliveries.sequence[rows]
        losses.append(_losses(capability, span, sequence, times[rows], int(delays.max(initial=0))))
    expected = sum(each.expected for each in losses)
    if capability.rate is None or capability.triggered:
        lengths = (span.capturing_until - span.start - span.since for span in spans)
        seconds = sum(max(length, 0) for length in lengths) / SECOND
    else:
        seconds = expected / capability.rate
    return Timing(
        expected=expected,
        rate=len(times) / seconds if seconds else 0.0,
        stamps=times,
        latency=delays / SECOND if is_latency_known else None,
        gaps=np.concatenate([each.gaps for each in losses]),
        longest_gap=max(0, *(each.longest_gap for each in losses)),
        invalid=int(np.count_nonzero(deliveries.flags & int(Quality.INVALID))),
        saturated=int(np.count_nonzero(deliveries.flags & int(Quality.SATURATED))),
    )


class _Losses(NamedTuple):
    expected: int
    gaps: Ints
    longest_gap: int


def _losses(
    capability: Capability, span: EpisodeSpan, sequence: Ints, times: Ints, longest_delay: int
) -> _Losses:
    """One episode's share of `Timing`, from the sequence numbers and times that were delivered."""
    until = span.capturing_until
    if span.delivering_until is not None:  # what was still on its way is not lost
        until = min(until, span.delivering_until - longest_delay)
    counted = int(sequence.max(initial=-1)) + 1
    missed = _captures_missed(capability, span)
    due = _captures_due(capability, until - span.start) - missed
    if capability.triggered and len(times):
        # Up to the last message, its sequence number counts events and scheduled captures alike.
        last_end = int(times[-1]) + max(nanoseconds(capability.integration_time), 1)
        due += counted + missed - _captures_due(capability, last_end + _SAME_RESET - span.start)
    due = max(due, counted)
    first_missing = np.append(0, sequence + 1)
    next_delivered = np.append(sequence, due)
    is_gap = next_delivered > first_missing
    if capability.triggered:
        begin = span.start + span.since
        gaps = np.column_stack((np.append(begin, times), np.append(times, until)))[is_gap]
    else:
        missing = np.column_stack((first_missing, next_delivered))[is_gap]
        gaps = span.start + _capture_offsets(capability, missing.ravel() + missed).reshape(-1, 2)
    return _Losses(due, gaps, int((next_delivered - first_missing).max()))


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


def _captures_missed(capability: Capability, span: EpisodeSpan) -> int:
    """How many scheduled captures of an episode came before the sensor was spawned."""
    if capability.rate is None:
        return 0
    period = SECOND / exact(capability.rate)
    return captures_before(span.since, nanoseconds(capability.phase), period)


def _captures_due(capability: Capability, elapsed: int) -> int:
    """How many scheduled captures end within `elapsed` of an episode's start."""
    if capability.rate is None:
        return 0
    taken = nanoseconds(capability.phase) + max(nanoseconds(capability.integration_time), 1)
    # Capture times are rounded to whole nanoseconds, hence the half.
    return max(math.ceil((elapsed - taken + exact(0.5)) * exact(capability.rate) / SECOND), 0)
