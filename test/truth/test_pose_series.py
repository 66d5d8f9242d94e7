import numpy as np
import pytest

from bm_sensors.core.frames import Pose, rotation_about
from bm_sensors.truth.pose_series import PoseSeries

# From 100 to 200 ns it moves 2 m along x, and turns by 1 rad about z.
TURNS = rotation_about(np.array([[0, 0, 0.5], [0, 0, 1.5]]))
SERIES = PoseSeries(np.array([100, 200]), Pose(np.array([[0.0, 1, 0], [2, 1, 0]]), TURNS))


@pytest.mark.parametrize(
    ("time", "extrapolate", "fraction"),
    [(125, 0, 0.25), (200, 0, 1), (300, 0, 1), (300, 10, 1.1), (0, 10, -0.1)],
)
def test_it_moves_and_turns_at_a_constant_rate_and_then_stops(time, extrapolate, fraction):
    pose = SERIES.at(np.array([time]), extrapolate)[0]
    assert pose.position == pytest.approx((2 * fraction, 1, 0))
    assert np.arctan2(pose.rotation[1, 0], pose.rotation[0, 0]) == pytest.approx(0.5 + fraction)


def test_a_single_pose_holds_at_all_times():
    poses = SERIES.within(150, 200).at(np.array([0, 999]))
    assert poses.position.tolist() == [[2, 1, 0]] * 2
