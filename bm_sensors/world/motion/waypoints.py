"""The `waypoints` motion: a smooth path through timed poses."""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.core.settings import PoseSettings, Seconds, Settings
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.truth.records import STATIC
from bm_sensors.world.motion.base import CompiledMotion, MotionContext
from bm_sensors.world.motion.multirotor_attitude import tilt_waypoints
from bm_sensors.world.motion.scripted import TimedPath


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
    attitude: Literal["given", "multirotor"] = "given"
    """With `multirotor`, the points give only the yaw. Roll and pitch follow from the acceleration,
    so that the entity's z axis is the direction of the thrust that flies the path."""


def compile_waypoints(settings: WaypointsSettings, context: MotionContext) -> CompiledMotion:
    """Compile the `waypoints` motion."""
    points = settings.points
    times = tuple(nanoseconds(point.t) for point in points)
    for index, (before, after) in enumerate(pairwise(times), 1):
        if after - before < 1000:
            raise setting_error("times must rise, by 1 µs or more", "points", index, "t")
    if settings.loop and not points[0].resolve().close_to(points[-1].resolve()):
        cause = "a loop must end where it starts; add the first pose again, with a later time"
        raise setting_error(cause, "points", len(points) - 1)
    values = np.array([point.xyz + point.angles() for point in points], dtype=float)
    turns = np.diff(values[:, 3:], axis=0)
    long_way = (np.abs(turns) > math.pi + 1e-9) & (np.abs(turns) < math.tau - 1e-9)
    values[1:, 3:] -= np.cumsum(long_way * np.sign(turns) * math.tau, axis=0)
    pieces = _quintics(np.array(times) / SECOND, values, settings.loop)
    pieces.flags.writeable = False
    path: TimedPath = Waypoints(times, pieces, settings.loop)
    if settings.attitude == "multirotor":
        lift = _lift(points, context)
        path = tilt_waypoints(times, pieces[..., [0, 1, 2, 5]], settings.loop, lift)
    return CompiledMotion(path, context.joints, context.mount)


def _lift(points: list[Waypoint], context: MotionContext) -> Floats:
    """Return the specific force of a hover, for a path that a multirotor's attitude suits."""
    for index, point in enumerate(points):
        if any(point.angles()[:2]):
            cause = "roll and pitch follow from the acceleration; give only a yaw"
            raise setting_error(cause, "points", index, *point.given("rpy", "rpy_deg"))
    if context.mount.body != STATIC:
        raise setting_error("this cannot take a moving parent's motion into account", "attitude")
    if not context.gravity:
        raise setting_error("this needs a constant gravity above 0", "attitude")
    lift: Floats = context.gravity * context.mount.offset.rotation[2]
    return lift


@dataclass(frozen=True, eq=False)
class Waypoints(TimedPath):
    """Quintic pieces of position and of roll, pitch and yaw, with continuous acceleration."""

    times: tuple[int, ...]
    pieces: Floats  # (intervals, 6 rising powers of the time since its start, 6 coordinates)
    loop: bool

    def state(self, time: int) -> list[float]:
        """Return the packed state on the quintic piece that holds `time`."""
        return _euler_state(self._derivatives(time))

    def next_knot(self, after: int) -> int | None:
        """Return when it next reaches a waypoint, or None after the last."""
        within = self._in_first_lap(after)
        index = bisect_right(self.times, within)
        if index == len(self.times):
            return None
        return after + self.times[index] - within

    def _in_first_lap(self, time: int) -> int:
        if not self.loop:
            return time
        return self.times[0] + (time - self.times[0]) % (self.times[-1] - self.times[0])

    def _derivatives(self, time: int) -> Floats:
        """Return the value and two derivatives of x, y, z, roll, pitch and yaw: (3, 6)."""
        time = min(max(self._in_first_lap(time), self.times[0]), self.times[-1])
        index = min(bisect_right(self.times, time), len(self.pieces)) - 1
        t = (time - self.times[index]) / SECOND
        powers = (
            (1, t, t**2, t**3, t**4, t**5),
            (0, 1, 2 * t, 3 * t**2, 4 * t**3, 5 * t**4),
            (0, 0, 2, 6 * t, 12 * t**2, 20 * t**3),
        )
        derivatives: Floats = np.array(powers) @ self.pieces[index]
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
