"""A queue of five, served at a steady speed, behind a publisher that stalls. Time is simulated."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bm_sensors.ros.publishing.spacing import Spacing, SpeedSource


def departures(period, ready, factor, tempo=SpeedSource.PROCESSOR):
    """When each message leaves. `ready(index, now)` says when it has been made."""
    spacing, times = Spacing(period, 0, 0.0), [0.0]
    for index in range(1, 1000):
        stamp = round(index * period * 1e9)
        now = max(ready(index, times[-1]), spacing.due(stamp, factor, tempo), times[-1])
        spacing.sent(stamp, now, factor, tempo)
        times.append(now)
    return times


def longest_queue(times, service):
    free = longest = 0
    for time in times:
        longest = max(longest, (free - time) / service)
        free = max(free, time) + service
    return longest


@given(st.sampled_from([0.00025, 0.001, 0.005, 0.05]), st.integers(5, 100))
def test_a_paced_run_catches_up_after_a_stall_without_a_burst(period, stall):
    def ready(index, now):
        return max(index, 100 + stall if index >= 100 else 0) * period

    times = departures(period, ready, 1.0)
    assert longest_queue(times, 0.8 * period) < 2
    assert times[-1] == pytest.approx(999 * period)


def test_an_unpaced_run_that_works_in_batches_sends_evenly():
    times = departures(0.005, lambda index, now: now + 0.08 * (index % 40 == 0), 0.0)
    settled = times[600:]
    mean = (settled[-1] - settled[0]) / len(settled)
    assert longest_queue(settled, mean / 2.2) < 5
    assert mean < 0.005


def test_nothing_slows_a_run_that_follows_a_fast_simulator():
    times = departures(0.001, lambda index, now: index * 0.0001, 0.0, SpeedSource.OTHER_SIMULATOR)
    assert times[-1] == pytest.approx(0.0999)
