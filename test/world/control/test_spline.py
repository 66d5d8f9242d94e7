"""A trajectory's interpolation, against SciPy's Hermite polynomials."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BPoly

from bm_sensors.world.control.spline import Spline, Waypoint

SECOND = 10**9


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.lists(st.integers(1, 3), min_size=2, max_size=5))
def test_each_segment_is_the_lowest_polynomial_that_both_its_points_allow(seed, orders):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.integers(SECOND // 20, SECOND, len(orders)))
    values = [random.normal(size=(order, 2)) for order in orders]
    points = [Waypoint(int(time), *each) for time, each in zip(times, values, strict=True)]
    spline = Spline(points[0], points[1:], interpolate=True)
    for index in range(len(orders) - 1):
        shared, ends = min(orders[index : index + 2]), times[index : index + 2]
        curve = BPoly.from_derivatives(ends / 1e9, [v[:shared] for v in values[index : index + 2]])
        time = int(random.integers(*ends))
        expected = [curve(time / 1e9, order) for order in range(3)]
        np.testing.assert_allclose(spline.at(time)[:3], expected, atol=1e-7)
    assert spline.at(int(times[-1]) + SECOND).position.tolist() == values[-1][0].tolist()


def test_positions_follow_from_accelerations():
    two = np.array([2.0])
    start = Waypoint(0, np.array([1.0]), np.zeros(1), two)
    spline = Spline(start, [Waypoint(t * SECOND, None, None, two) for t in (1, 3)], True)
    assert spline.at(2 * SECOND)[:2] == pytest.approx((1 + 2**2, 2 * 2))


def test_efforts_change_linearly_and_a_point_without_them_has_zero():
    here = np.zeros(1)
    spline = Spline(Waypoint(0, here), [Waypoint(4, here, effort=np.array([8.0]))], True)
    assert [spline.at(time).effort[0] for time in (1, 3, 9)] == [2, 6, 8]


def test_without_interpolation_it_waits_for_the_first_point_and_then_jumps_ahead():
    points = [Waypoint(10 * k, np.array([float(k)])) for k in range(4)]
    spline = Spline(points[0], points[1:], interpolate=False)
    assert [spline.at(time).position[0] for time in (9, 10, 19, 20, 99)] == [0, 2, 2, 3, 3]
