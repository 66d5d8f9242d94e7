"""Tilts a path of waypoints as a multirotor must tilt to fly it.

Rotors push along the body's z axis alone, so that axis is the direction of a + g. With the yaw,
this fixes the attitude (differential flatness). The angular velocity then follows from the path's
jerk, and the angular acceleration from its snap. The air is taken to give no drag.

Jerk and snap jump at the waypoints of a quintic path, and a body's rates cannot. So a short blend
on each side of a waypoint takes them to a shared value. It leaves the position, the velocity and
the acceleration as they were, both at the waypoint and where the blend ends.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import cross
from bm_sensors.core.time import SECOND
from bm_sensors.world.motion.scripted import TimedPath

_MAX_BLEND = SECOND // 2
_KNOT_SPACING = 5_000_000  # ns, in a blend, which Truth's usual 10 ms would follow less well
_MIN_LIFT = 0.05  # of its weight; with no thrust at all, the attitude would be undefined
_POWERS = np.arange(10)
_ORDERS = np.arange(5)[:, None]  # position, velocity, acceleration, jerk and snap
_FACTORS = np.array([[math.perm(power, order) for power in range(10)] for order in range(5)], float)
_S = Polynomial((0, 1))
# On 0 to 1, with a unit jerk or a unit snap at 0. All else up to snap is 0 at both ends.
_BLENDS: Floats = np.array(
    ((_S**3 * (1 - _S) ** 5 * (1 + 5 * _S) / 6).coef, (_S**4 * (1 - _S) ** 5 / 24).coef),
    float,
)


def _basis(t: float) -> Floats:
    """Return the derivatives of order 0 to 4 of the powers 0 to 9 of `t`: (5, 10)."""
    basis: Floats = _FACTORS * t ** np.maximum(_POWERS - _ORDERS, 0)
    return basis


@dataclass(frozen=True, eq=False)
class TiltedWaypoints(TimedPath):
    """Quintic pieces of position and yaw with their blends, and the attitude that they need."""

    times: tuple[int, ...]
    pieces: Floats  # (intervals, 6 rising powers of the time since its start, x y z yaw)
    blends: Floats  # (intervals, 2 ends, jerk and snap, x y z): what each end's blend adds
    loop: bool
    lift: Floats  # the specific force of a hover, in the path's frame

    def state(self, time: int) -> list[float]:
        """Return the packed state at `time`."""
        return _flat_state(self.derivatives(time), self.lift)

    def next_knot(self, after: int) -> int | None:
        """Return the next waypoint's time, or an earlier one in a blend. None follows the last."""
        within = self._in_first_lap(after)
        index = bisect_right(self.times, within)
        if index == len(self.times):
            return None
        knots = [self.times[index]]
        if index:
            blend = self._blend(index - 1)
            first, last = self.times[index - 1] + blend, self.times[index] - blend
            knots += [first, last]
            if not first <= within < last:
                knots.append((within // _KNOT_SPACING + 1) * _KNOT_SPACING)
        return after + min(knot for knot in knots if knot > within) - within

    def derivatives(self, time: int) -> Floats:
        """Return the value and four derivatives of x, y, z and yaw: (5, 4)."""
        time = min(max(self._in_first_lap(time), self.times[0]), self.times[-1])
        index = min(bisect_right(self.times, time), len(self.pieces)) - 1
        since, until = time - self.times[index], self.times[index + 1] - time
        derivatives: Floats = _basis(since / SECOND)[:, :6] @ self.pieces[index]
        blend = self._blend(index)
        for end, distance, sign in ((0, since, 1), (1, until, -1)):
            if distance < blend:
                scales = (sign * blend / SECOND) ** (np.array((3, 4)) - _ORDERS)
                shapes = _basis(distance / blend) @ _BLENDS.T * scales
                derivatives[:, :3] += shapes @ self.blends[index, end]
        return derivatives

    def _blend(self, interval: int) -> int:
        return min((self.times[interval + 1] - self.times[interval]) // 4, _MAX_BLEND)

    def _in_first_lap(self, time: int) -> int:
        if not self.loop:
            return time
        return self.times[0] + (time - self.times[0]) % (self.times[-1] - self.times[0])


def tilt_waypoints(
    times: Sequence[int], pieces: Floats, loop: bool, lift: Floats
) -> TiltedWaypoints:
    """Tilt quintic pieces of x, y, z and yaw. Raises `InputError` if no thrust can fly them."""
    spans = np.diff(times) / SECOND
    starts = _basis(0.0)[3:, :6] @ pieces[..., :3]
    ends = np.array([_basis(span)[3:, :6] for span in spans]) @ pieces[..., :3]
    rest = np.zeros((1, 2, 3))
    before = np.concatenate((ends[-1:] if loop else rest, ends))
    after = np.concatenate((starts, starts[:1] if loop else rest))
    # The smaller of the two, so that a vehicle that waits on either side stays quite still.
    shared = np.where(np.abs(before) < np.abs(after), before, after) * (before * after > 0)
    blends = np.stack((shared[:-1] - starts, shared[1:] - ends), 1)
    for array in (pieces, blends, lift):
        array.flags.writeable = False
    path = TiltedWaypoints(tuple(times), pieces, blends, loop, lift)
    for index in range(1, len(times)):
        for time in np.linspace(times[index - 1], times[index], 25).astype(int).tolist():
            if (path.derivatives(time)[2, :3] + lift) @ lift < _MIN_LIFT * (lift @ lift):
                cause = "on the way here it would have to fall faster than a multirotor can"
                raise setting_error(f"{cause}; allow more time", "points", index)
    return path


def _flat_state(derivatives: Floats, lift: Floats) -> list[float]:
    """Return a packed state. Each axis is worked out with its first two derivatives, in rows."""
    thrust = derivatives[2:, :3].copy()
    thrust[0] += lift
    yaw, rate, acceleration = derivatives[:3, 3].tolist()
    forward = np.array((math.cos(yaw), math.sin(yaw), 0.0))
    left = np.array((-forward[1], forward[0], 0.0))
    side = np.array((left, -rate * forward, -acceleration * forward - rate * rate * left))
    z = _unit(thrust)
    x = _unit(_cross(side, z))
    rotation, first, second = np.stack((x, _cross(z, x), z), -1)
    spin, spin_rate = _axial(rotation.T @ first), _axial(rotation.T @ second)
    position, velocity, linear = derivatives[:3, :3].tolist()
    return [*position, *rotation.ravel().tolist(), *velocity, *linear, *spin, *spin_rate]


def _unit(vector: Floats) -> Floats:
    value, first, second = vector
    length = math.sqrt(value @ value)
    unit = value / length
    growth = unit @ first
    unit_first = (first - growth * unit) / length
    bend = unit_first @ first + unit @ second
    return np.array((unit, unit_first, (second - bend * unit - 2 * growth * unit_first) / length))


def _cross(a: Floats, b: Floats) -> Floats:
    terms = cross(a[:, None], b[None, :])
    second = terms[2, 0] + 2 * terms[1, 1] + terms[0, 2]
    return np.array((terms[0, 0], terms[1, 0] + terms[0, 1], second))


def _axial(matrix: Floats) -> tuple[float, float, float]:
    """Return the vector of a matrix's skew-symmetric part."""
    (_, xy, xz), (yx, _, yz), (zx, zy, _) = matrix.tolist()
    return (zy - yz) / 2, (xz - zx) / 2, (yx - xy) / 2
