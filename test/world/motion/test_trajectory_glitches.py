"""Outliers are passed by, and quick motion is not taken for them. The paths are circles."""

import numpy as np
import pytest

from bm_sensors.world.motion.trajectory_curves import POSITION, curve_through


def circle(times, radius, spin):
    return radius * np.column_stack((np.cos(spin * times), np.sin(spin * times), 0 * times))


def worst_error(curve, times, radius, spin):
    """Of the acceleration, as a share of the true one."""
    felt = np.array([curve.at(time)[2] for time in times])
    errors = np.linalg.norm(felt + spin**2 * circle(times, radius, spin), axis=1)
    return errors.max() / (radius * spin**2)


@pytest.mark.parametrize(
    ("rate", "radius", "spin", "noise"), [(20, 0.3, 9, 0), (200, 0.005, 63, 0), (30, 0.2, 12, 1e-3)]
)
def test_quick_motion_is_kept(rate, radius, spin, noise):
    times, warnings = np.arange(4 * rate) / rate, []
    rows = circle(times, radius, spin) + np.random.default_rng(0).normal(0, noise, (len(times), 3))
    curve = curve_through(times, rows.round(6), POSITION, None, warnings)
    assert worst_error(curve, np.linspace(0.5, 3.5, 97), radius, spin) < 0.05
    assert not warnings


@pytest.mark.parametrize(
    ("noise", "size", "strays"),
    [(0, 0.05, [100, 300, 301]), (5e-4, 50, [100, 300, 301]), (5e-4, 5e5, [0, 479])],
)
def test_outliers_of_any_size_leave_the_motion_as_it_was(noise, size, strays):
    times, warnings = np.arange(480) / 120, []
    rows = circle(times, 1, 1) + np.random.default_rng(0).normal(0, noise, (len(times), 3))
    rows[strays] += size
    curve = curve_through(times, rows, POSITION, None, warnings)
    assert worst_error(curve, times, 1, 1) < 0.2
    assert f"neighbours: {len(strays)}," in warnings[0]
