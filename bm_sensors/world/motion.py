"""Scripted motions: functions of time that nothing in the world can disturb.

Each gives an entity's state relative to its `pose`.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from itertools import pairwise
from typing import Literal, Protocol

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import cross, rotate, rotation_about
from bm_sensors.core.settings import PoseSettings, Seconds, Settings, Vector
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.world.state import State


class Motion(Protocol):
    def states(self, start: int, end: int) -> Floats:
        """The packed states at both times: (2, 24)."""

    def next_knot(self, after: int) -> int | None:
        """The next time at which the motion changes its formula."""


class ConstantSettings(Settings):
    """A constant twist in the entity's own frame: a line, a circle or a helix."""

    type: Literal["constant"]
    velocity: Vector = Field(default=[0.0, 0.0, 0.0])
    """m/s."""
    angular_velocity: Vector = Field(default=[0.0, 0.0, 0.0])
    """rad/s."""
    acceleration: Vector = Field(default=[0.0, 0.0, 0.0])
    """Added along the axes that the entity starts with, as for a lift or a fall, m/s²."""


class Constant:
    def __init__(self, settings: ConstantSettings) -> None:
        self._velocity = np.array(settings.velocity, dtype=float)
        self._spin = np.array(settings.angular_velocity, dtype=float)
        self._acceleration = np.array(settings.acceleration, dtype=float)
        self._centripetal = cross(self._spin, self._velocity)
        squared = float(self._spin @ self._spin)
        # The body circles a screw axis. Where it hardly turns, that axis is too far away to use.
        self._centre = self._centripetal / squared if squared > 1e-18 else np.zeros(3)
        self._drift = self._velocity + cross(self._spin, self._centre)

    def states(self, start: int, end: int) -> Floats:
        t = np.array(((start,), (end,))) / SECOND
        rotation = rotation_about(self._spin * t)
        orbit = self._centre - rotate(rotation, self._centre)
        return State(
            orbit + t * (self._drift + t / 2 * self._acceleration),
            rotation,
            rotate(rotation, self._velocity) + t * self._acceleration,
            rotate(rotation, self._centripetal) + self._acceleration,
            np.array((self._spin, self._spin)),
            np.zeros((2, 3)),
        ).pack()

    def next_knot(self, after: int) -> int | None:
        return None


class Waypoint(PoseSettings):
    """A pose to pass through. Repeat it with a later time to wait there."""

    t: Seconds
    """Time, s."""


class WaypointsSettings(Settings):
    """A smooth path through timed poses, from rest to rest.

    Angles take the short way round, unless they differ by a full turn or more.
    """

    type: Literal["waypoints"]
    points: list[Waypoint] = Field(min_length=2)
    """In rising time, relative to the entity's `pose`."""
    loop: bool = False
    """Go round without end and without stopping. The last pose must equal the first."""


class Waypoints:
    """Quintic splines of position and of roll, pitch and yaw, so acceleration is continuous."""

    def __init__(self, settings: WaypointsSettings) -> None:
        points = settings.points
        self._times = [nanoseconds(point.t) for point in points]
        for index, (before, after) in enumerate(pairwise(self._times), 1):
            if after - before < 1000:
                raise setting_error("times must rise, by 1 µs or more", "points", index, "t")
        self._loop = settings.loop
        if self._loop and not points[0].resolve().close_to(points[-1].resolve()):
            cause = "a loop must end where it starts; add the first pose again, with a later time"
            raise setting_error(cause, "points", len(points) - 1)
        values = np.array([point.xyz + point.angles() for point in points], dtype=float)
        turns = np.diff(values[:, 3:], axis=0)
        long_way = (np.abs(turns) > math.pi + 1e-9) & (np.abs(turns) < math.tau - 1e-9)
        values[1:, 3:] -= np.cumsum(long_way * np.sign(turns) * math.tau, axis=0)
        self._pieces = _quintics(np.array(self._times) / SECOND, values, self._loop)

    def states(self, start: int, end: int) -> Floats:
        return np.array([_euler_state(self._derivatives(t)) for t in (start, end)])

    def next_knot(self, after: int) -> int | None:
        within = self._within_lap(after)[1] if self._loop else after
        index = bisect_right(self._times, within)
        return after + self._times[index] - within if index < len(self._times) else None

    def _within_lap(self, time: int) -> tuple[int, int]:
        laps, offset = divmod(time - self._times[0], self._times[-1] - self._times[0])
        return laps, self._times[0] + offset

    def _derivatives(self, time: int) -> Floats:
        """Value, rate and second derivative of x, y, z, roll, pitch and yaw: (3, 6)."""
        if self._loop:
            time = self._within_lap(time)[1]
        time = min(max(time, self._times[0]), self._times[-1])
        index = min(bisect_right(self._times, time), len(self._pieces)) - 1
        t = (time - self._times[index]) / SECOND
        powers = (
            (1, t, t**2, t**3, t**4, t**5),
            (0, 1, 2 * t, 3 * t**2, 4 * t**3, 5 * t**4),
            (0, 0, 2, 6 * t, 12 * t**2, 20 * t**3),
        )
        derivatives: Floats = np.array(powers) @ self._pieces[index]
        return derivatives


def _quintics(times: Floats, values: Floats, loop: bool) -> Floats:
    """Each interval's coefficients about its start: (intervals, 6 powers, 6 coordinates)."""
    from scipy.interpolate import make_interp_spline  # takes half a second

    def taylor(spline: object, starts: Floats) -> Floats:
        assert callable(spline)
        return np.stack([spline(starts, n) / math.factorial(n) for n in range(6)], axis=1)

    count = len(times) - 1
    waits = [i for i in range(count) if np.abs(values[i + 1] - values[i]).max() < 1e-12]
    lap, period = values[-1] - values[0], times[-1] - times[0]
    if loop and not waits:
        # Whole turns made in one lap are a steady rate on top of a periodic spline.
        steady = np.outer(times - times[0], lap / period)
        periodic = np.vstack(((values - steady)[:-1], values[0]))
        pieces = taylor(make_interp_spline(times, periodic, 5, bc_type="periodic"), times[:-1])
        pieces[:, 0] = values[:-1]
        pieces[:, 1] += lap / period
        return pieces

    # One spline through a wait would wander off and come back, so each run between waits has
    # its own. In a loop, the last run carries on into the next lap.
    if loop:
        times = np.concatenate((times, times[1:] + period))
        values = np.vstack((values, values[1:] + lap))
    stops = [*waits, waits[0] + count] if loop else [-1, *waits, count]
    pieces = np.zeros((count, 6, 6))
    rest = [(1, np.zeros(6)), (2, np.zeros(6))]
    for wait, last in pairwise(stops):
        run = slice(wait + 1, last + 1)
        if last > wait + 1:
            spline = make_interp_spline(times[run], values[run], 5, bc_type=(rest, rest))
            pieces[np.arange(wait + 1, last) % count] = taylor(spline, times[wait + 1 : last])
    pieces[:, 0] = values[:count]
    return pieces


def _euler_state(derivatives: Floats) -> list[float]:
    """A packed state from position and fixed-axis angles with their two derivatives."""
    value, rate, second = derivatives.tolist()
    sr, sp, sy = map(math.sin, value[3:])
    cr, cp, cy = map(math.cos, value[3:])
    (dr, dp, dy), (ddr, ddp, ddy) = rate[3:], second[3:]
    rotation = (
        *(cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr),
        *(sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr),
        *(-sp, cp * sr, cp * cr),
    )
    wx, wy, wz = dr - dy * sp, dp * cr + dy * cp * sr, dy * cp * cr - dp * sr
    upright = ddy * cp - dy * dp * sp
    angular_acceleration = (
        ddr - ddy * sp - dy * dp * cp,
        ddp * cr + upright * sr + dr * wz,
        upright * cr - ddp * sr - dr * wy,
    )
    return [*value[:3], *rotation, *rate[:3], *second[:3], wx, wy, wz, *angular_acceleration]
