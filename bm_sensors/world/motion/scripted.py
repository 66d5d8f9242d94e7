"""Scripted motions: functions of time that nothing in the world can disturb.

Each gives an entity's state relative to its `pose`.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from copy import copy
from itertools import pairwise
from typing import Literal, Protocol

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import cross, rotate, rotation_about
from bm_sensors.core.settings import PoseSettings, Seconds, Settings, Vector
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.truth.state import State


class ScriptedMotion(Protocol):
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

    @staticmethod
    def together(motions: list[Constant]) -> Constant:
        """One whose `states` gives those of all: (2, motions, 24)."""
        group = copy(motions[0])
        for name in vars(group):
            setattr(group, name, np.array([getattr(motion, name) for motion in motions]))
        return group

    def states(self, start: int, end: int) -> Floats:
        t = np.array((start, end)).reshape(2, *[1] * self._spin.ndim) / SECOND
        rotation = rotation_about(self._spin * t)
        orbit = self._centre - rotate(rotation, self._centre)
        return State(
            orbit + t * (self._drift + t / 2 * self._acceleration),
            rotation,
            rotate(rotation, self._velocity) + t * self._acceleration,
            rotate(rotation, self._centripetal) + self._acceleration,
            np.array((self._spin, self._spin)),
            np.zeros(orbit.shape),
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
    """Go round without end. The last pose must equal the first."""


class Waypoints:
    """Quintic pieces of position and of roll, pitch and yaw, with continuous acceleration."""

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
    """Each interval's coefficients about its start: (intervals, 6 powers, 6 coordinates).

    A cubic spline proposes each waypoint's velocity and acceleration. Alone it would swing far
    out between unevenly timed points, so they are reduced until the path keeps to its points.
    """
    from scipy.interpolate import CubicSpline  # takes half a second

    if loop:
        # Whole turns made in one lap are a steady rate on top of a periodic spline.
        steady = (values[-1] - values[0]) / (times[-1] - times[0])
        periodic = np.vstack(((values - np.outer(times - times[0], steady))[:-1], values[0]))
        spline = CubicSpline(times, periodic, bc_type="periodic")
        v, a = spline(times, 1) + steady, spline(times, 2)
    else:
        spline = CubicSpline(times, values, bc_type="clamped")
        v, a = spline(times, 1), spline(times, 2)
        v[[0, -1]] = a[[0, -1]] = 0
    h, rise = np.diff(times)[:, None], np.diff(values, axis=0)
    share = _safe_share(h, rise, v, a, loop)
    v, a = v * share, a * share
    # What is left of position, velocity and acceleration after the start's own parabola.
    d0 = rise - h * (v[:-1] + h * a[:-1] / 2)
    d1, d2 = h * (v[1:] - v[:-1] - h * a[:-1]), h * h * (a[1:] - a[:-1])
    higher = (
        (10 * d0 - 4 * d1 + d2 / 2) / h**3,
        (7 * d1 - 15 * d0 - d2) / h**4,
        (6 * d0 - 3 * d1 + d2 / 2) / h**5,
    )
    return np.stack((values[:-1], v[:-1], a[:-1] / 2, *higher), axis=1)


def _safe_share(h: Floats, rise: Floats, v: Floats, a: Floats, loop: bool) -> Floats:
    """The share of each waypoint's rates that keeps every coordinate between its two values.

    A curve stays within its Bézier control points, so those are limited. Where a coordinate turns
    round between two points, it may pass them by a part of the smaller move on either side.
    """
    before, after = np.roll(rise, 1, 0), np.roll(rise, -1, 0)
    if not loop:
        before[0] = after[-1] = 0
    turns_round = (before * after < 0) & (np.abs(rise) > 1e-12)
    slack = 0.3 * np.minimum(np.abs(before), np.abs(after)) * turns_round
    share = np.ones(v.shape)
    for ends, sign in ((slice(None, -1), 1), (slice(1, None), -1)):
        first = sign * v[ends] * h / 5
        for offset in (first, 2 * first + a[ends] * h * h / 20):
            room = np.maximum(sign * rise * np.sign(offset), 0) + slack
            share[ends] = np.minimum(
                share[ends],
                np.minimum(room, np.abs(offset)) / np.maximum(np.abs(offset), 1e-300)
                + (offset == 0),
            )
    if loop:
        share[[0, -1]] = np.minimum(share[0], share[-1])
    return share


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
