"""History, on segments that are written out from closed forms."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.truth.commands import SetTwist
from bm_sensors.truth.history import History
from bm_sensors.truth.records import QUANTITIES, Anchor, Segment, Truth
from bm_sensors.truth.state import State

STEP = 10_000_000
SPIN = 400.0  # rad/s, which is more than half a turn in each segment


def body(time):
    """It accelerates along x at 2 m/s², and spins about z."""
    t = time / 1e9
    x, z = np.eye(3)[[0, 2]]
    rotation = Rotation.from_rotvec(SPIN * t * z).as_matrix()
    return State(t * t * x, rotation, 2 * t * x, 2 * x, SPIN * z, 0 * z).pack()


def segment(index, commands=()):
    start, end = index * STEP, (index + 1) * STEP
    return Segment(
        start=start,
        end=end,
        bodies=np.array([[body(start)], [body(end)]]),
        joints=np.empty((2, 0, 3)),
        environment=np.full((2, len(QUANTITIES)), float(index)),
        clocks=np.empty((2, 0, 3)),
        gauges=np.empty((2, 0)),
        switches=np.empty(0, bool),
        contacts=(),
        impact=False,
        commands=commands,
    )


def history_of(steps, lookback):
    history = History(lookback)
    for index in range(steps):
        history.append(Truth(index, 0, (segment(index),)))
    return history


def test_between_knots_a_frame_on_a_lever_arm_follows_its_closed_form():
    times = np.array([1_000_000, 13_700_000, 29_999_999])
    t = times / 1e9
    arm = np.column_stack((np.cos(SPIN * t), np.sin(SPIN * t), 0 * t))
    anchor = Anchor(0, Pose(np.array((1.0, 0, 0))))
    history = history_of(3, lookback=3 * STEP)
    state = history.state(anchor, times)
    assert state.position == pytest.approx(np.outer(t * t, (1, 0, 0)) + arm)
    assert state.acceleration == pytest.approx((2, 0, 0) - SPIN**2 * arm)
    assert history.pose(anchor, times).position == pytest.approx(state.position)


def test_at_a_knot_it_gives_the_value_from_just_before():
    times = np.array([STEP, STEP + 1])
    assert history_of(2, lookback=STEP).environment("gravity", times).tolist() == [0, 1]


@pytest.mark.parametrize("time", [STEP, 5 * STEP + 1])
def test_times_before_the_lookback_and_after_the_step_are_refused(time):
    with pytest.raises(ValueError, match="not in the history"):
        history_of(5, lookback=STEP).pose_at(Anchor(0, IDENTITY), time)


def test_commands_keep_their_times_when_steps_are_joined_and_go_with_the_next_step():
    go, stop = SetTwist("r", 1.0), SetTwist("r")
    history = History(10 * STEP)
    history.append(Truth(0, 0, (segment(0, (go,)), segment(1), segment(2, (stop,)))))
    assert history.commands() == [(0, go), (2 * STEP, stop)]
    history.append(Truth(3, 0, (segment(3),)))
    assert history.commands() == []
