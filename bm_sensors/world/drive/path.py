"""The motion of a drive that rolls in a tilting plane, with exact derivatives for an IMU.

The plane's frame T is the level frame, turned the shortest way to the plane's normal n. That
*tilt* is q = (nx + i·ny) / (1 + nz). The robot has a heading in T, and its axle moves within T.
*Heave* is a further, vertical shift that keeps it on the ground; on an even slope it is constant.
"""

from __future__ import annotations

import cmath
import math
from typing import Generic, NamedTuple, TypeVar

from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import GRID, SECOND
from bm_sensors.world.drive.controller import Coordinate, Twist

# The ground and the tyres' grip are sampled once in each *tick*, whatever the scenario's step.
TICK = 4 * GRID
TICK_SECONDS = TICK / SECOND

V = TypeVar("V", float, complex, Floats)
Vector = tuple[complex, float]  # its horizontal and vertical parts
Tilt = tuple[complex, complex, complex]  # and its first two derivatives


def tilt_of(gradient: complex) -> complex:
    """Return the tilt of a plane whose height has this gradient."""
    return -gradient / (1 + math.sqrt(1 + abs(gradient) ** 2))


def gradient_of(q: complex) -> complex:
    """Return the gradient of the height of a plane that has this tilt."""
    return -2 * q / (1 - abs(q) ** 2)


def tilted(q: complex, along: complex, up: float = 0.0) -> Vector:
    """Return a vector of T in the level frame. With −q it converts the other way."""
    if not q:
        return along, up
    square, across = abs(q) ** 2, (q.conjugate() * along).real
    return (
        (along - q * q * along.conjugate() + 2 * q * up) / (1 + square),
        (up * (1 - square) - 2 * across) / (1 + square),
    )


class AxleState(NamedTuple):
    """The pose and the rates of the axle at one time. Its height is `climb` plus the heave."""

    place: complex
    climb: float
    heading: float
    twist: Twist = Twist(0j, 0.0, 0j, 0.0)
    tilt: Tilt = (0j, 0j, 0j)
    heave: Coordinate = (0.0, 0.0, 0.0)
    velocity: Vector = (0j, 0.0)  # without the heave
    acceleration: Vector = (0j, 0.0)

    def after(self, t: float, twist: Twist, tilt: Tilt, heave: Coordinate) -> AxleState:
        """Return the state `t` seconds later, given the rates then.

        It integrates the cubic between both ends.
        """
        half, twelfth = t / 2, t * t / 12
        v, omega, a, alpha = twist
        heading = self.heading + half * (self.twist.turn_rate + omega)
        heading += twelfth * (self.twist.turn_acceleration - alpha)
        facing = cmath.rect(1, heading)
        along = facing * v
        swing, rise = _cross(_tilt_rates(tilt)[0], (along, 0.0)) if tilt[1] else (0j, 0.0)
        velocity = tilted(tilt[0], along)
        acceleration = tilted(tilt[0], facing * (a + 1j * omega * v) + swing, rise)
        (v0, w0), (a0, b0) = self.velocity, self.acceleration
        place = self.place + half * (v0 + velocity[0]) + twelfth * (a0 - acceleration[0])
        climb = self.climb + half * (w0 + velocity[1]) + twelfth * (b0 - acceleration[1])
        return AxleState(place, climb, heading, twist, tilt, heave, velocity, acceleration)

    def packed(self, arm: complex, height: float) -> list[float]:
        """Return the packed state of the robot's frame at `arm` and `height` from the axle."""
        if not any(self.tilt):
            return self._packed_level(arm, height)
        q, facing, twist = self.tilt[0], cmath.rect(1, self.heading), self.twist
        (lean, yaw), (leaning, yawing) = _tilt_rates(self.tilt)
        spin = (lean, yaw + twist.turn_rate)
        spin_rate = (leaning - 1j * lean * twist.turn_rate, yawing + twist.turn_acceleration)
        lever = (facing * arm, height)
        swing = _cross(spin, lever)
        push, pull = _cross(spin_rate, lever), _cross(spin, swing)
        p, pz = tilted(q, *lever)
        v, vz = tilted(q, *swing)
        a, az = tilted(q, push[0] + pull[0], push[1] + pull[1])
        p, v, a = p + self.place, v + self.velocity[0], a + self.acceleration[0]
        (x, xz), (y, yz), (z, zz) = tilted(q, facing), tilted(q, 1j * facing), tilted(q, 0j, 1.0)
        w, dw = spin[0] * facing.conjugate(), spin_rate[0] * facing.conjugate()
        return [
            *(p.real, p.imag, pz + self.climb + self.heave[0]),
            *(x.real, y.real, z.real, x.imag, y.imag, z.imag, xz, yz, zz),
            *(v.real, v.imag, vz + self.velocity[1] + self.heave[1]),
            *(a.real, a.imag, az + self.acceleration[1] + self.heave[2]),
            *(w.real, w.imag, spin[1], dw.real, dw.imag, spin_rate[1]),
        ]

    def _packed_level(self, arm: complex, height: float) -> list[float]:
        """Do what `packed` does on level ground, at a quarter of the cost."""
        _, omega, _, alpha = self.twist
        z, vz, az = self.heave
        facing = cmath.rect(1, self.heading)
        lever = facing * arm
        p, v = self.place + lever, self.velocity[0] + 1j * omega * lever
        a = self.acceleration[0] + (1j * alpha - omega * omega) * lever
        c, s = facing.real, facing.imag
        return [
            *(p.real, p.imag, height + self.climb + z, c, -s, 0.0, s, c, 0.0, 0.0, 0.0, 1.0),
            *(v.real, v.imag, vz, a.real, a.imag, az, 0.0, 0.0, omega, 0.0, 0.0, alpha),
        ]


def _tilt_rates(tilt: Tilt) -> tuple[Vector, Vector]:
    """The angular velocity and acceleration of T, in T. Its Gibbs vector is i·q."""
    q, rate, second = tilt
    if not (rate or second):
        return (0j, 0.0), (0j, 0.0)
    scale = 2 / (1 + abs(q) ** 2)
    product = q.conjugate() * rate
    lean, yaw, shrink = 1j * rate * scale, -product.imag * scale, product.real * scale
    yawing = -(q.conjugate() * second).imag * scale - yaw * shrink
    return (lean, yaw), (1j * second * scale - lean * shrink, yawing)


def _cross(a: Vector, b: Vector) -> Vector:
    return 1j * (a[1] * b[0] - b[1] * a[0]), (a[0].conjugate() * b[0]).imag


class Spline(Generic[V]):
    """A uniform cubic B-spline, whose latest point belongs to two ticks from now.

    Its second derivative is continuous, it never overshoots, and three ticks after a change it
    is exactly constant again.
    """

    def __init__(self, value: V) -> None:
        self.points: list[V] = [value] * 4
        self.steady = True
        self._constant: tuple[V, V, V] = (value, value * 0, value * 0)

    def push(self, value: V) -> None:
        """Add the next tick's point. To hold the value, push the latest point itself."""
        del self.points[0]
        self.points.append(value)
        self.steady = all(point is value for point in self.points)
        if self.steady:
            self._constant = (value, value * 0, value * 0)
        a, b, c, d = self.points
        self._terms: tuple[V, V, V, V] = (
            b + (a - 2 * b + c) / 6,
            (c - a) / (2 * TICK_SECONDS),
            (a - 2 * b + c) / TICK_SECONDS**2,
            (d - a + 3 * (b - c)) / TICK_SECONDS**3,
        )

    def at(self, t: float) -> tuple[V, V, V]:
        """Return the value and two derivatives, `t` seconds after the latest push."""
        if self.steady:
            return self._constant
        value, rate, second, third = self._terms
        return (
            value + t * (rate + t * (second / 2 + t * third / 6)),
            rate + t * (second + t * third / 2),
            second + t * third,
        )
