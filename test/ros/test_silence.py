"""Whether a source of poses that has fallen silent is dead, or only at rest."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bm_sensors.core.time import SECOND
from bm_sensors.ros.inputs.silence import StateStream


def lost(positions, period=0.02, silence=5.0):
    stream = StateStream(SECOND, 0, positions[:1])
    for index, position in enumerate(positions):
        stream.add(round(index * period * SECOND), [position])
    return stream.lost(stream.last_time + round(silence * SECOND))


@pytest.mark.parametrize(
    "positions",
    [
        [0.02 * k for k in range(50)],
        [0.001 * k for k in range(50)],
        [0.0, 0.02, 0.04, 0.1, 0.12],
        [1.0] * 50,
        [1.0] * 50 + [1.1, 1.15, 1.16],
    ],
    ids=["moving", "creeping", "after-a-lost-message", "periodic-at-rest", "periodic-braking"],
)
def test_a_source_that_dies_is_lost_unless_the_run_ends_soon(positions):
    assert lost(positions)
    assert not lost(positions, silence=0.9)


@given(st.floats(0.1, 10), st.sampled_from([0.001, 0.02, 0.1]), st.floats(0, 0.99))
def test_a_source_that_publishes_on_change_may_brake_to_rest(deceleration, period, phase):
    before_rest = [max(20 - k - phase, 0) * period for k in range(21)]
    assert not lost([-deceleration * seconds**2 / 2 for seconds in before_rest], period)


def test_a_source_that_publishes_on_change_may_place_a_body_or_confirm_its_stop():
    assert not lost([3.0])
    assert not lost([3.0, 8.0], period=4)
    assert not lost([0.0, 0.02, 0.04, 0.04])
