"""The kinematic state of rigid frames, and how it composes and interpolates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose, cross, rotate, rotation_about, unrotate

WIDTH = 24


class State(NamedTuple):
    """Frames B moving in a frame A, with any leading axes.

    Linear terms are expressed in A and angular terms in B, where a gyro measures them.
    """

    position: Floats
    rotation: Floats
    velocity: Floats
    acceleration: Floats
    angular_velocity: Floats
    angular_acceleration: Floats

    @staticmethod
    def unpack(rows: Floats) -> State:
        """Views into rows of `WIDTH` numbers, which hold the fields in order."""
        rotation = rows[..., 3:12].reshape(*rows.shape[:-1], 3, 3)
        rates = (rows[..., first : first + 3] for first in (12, 15, 18, 21))
        return State(rows[..., :3], rotation, *rates)

    def pack(self) -> Floats:
        rotation = self.rotation.reshape(*self.position.shape[:-1], 9)
        return np.concatenate((self.position, rotation, *self[2:]), axis=-1)

    @property
    def pose(self) -> Pose:
        return Pose(self.position, self.rotation)

    def seen_from(self, X_PA: Pose) -> State:
        """The same motion in a frame P that is fixed to A."""
        R_PA = X_PA.rotation
        return State(
            X_PA.apply(self.position),
            R_PA @ self.rotation,
            rotate(R_PA, self.velocity),
            rotate(R_PA, self.acceleration),
            self.angular_velocity,
            self.angular_acceleration,
        )

    def at(self, X_BC: Pose) -> State:
        """The state of a frame C that is fixed to B: the lever-arm terms."""
        spin, R_AB = self.angular_velocity, self.rotation
        swing = cross(spin, X_BC.position)
        pull = cross(self.angular_acceleration, X_BC.position) + cross(spin, swing)
        return State(
            self.position + rotate(R_AB, X_BC.position),
            R_AB @ X_BC.rotation,
            self.velocity + rotate(R_AB, swing),
            self.acceleration + rotate(R_AB, pull),
            unrotate(X_BC.rotation, spin),
            unrotate(X_BC.rotation, self.angular_acceleration),
        )

    def carry(self, child: State) -> State:
        """The state in A of a frame that moves in B, Coriolis terms included."""
        fixed = self.at(child.pose)
        coriolis = 2 * cross(self.angular_velocity, child.velocity)
        gyroscopic = cross(fixed.angular_velocity, child.angular_velocity)
        return State(
            fixed.position,
            fixed.rotation,
            fixed.velocity + rotate(self.rotation, child.velocity),
            fixed.acceleration + rotate(self.rotation, child.acceleration + coriolis),
            fixed.angular_velocity + child.angular_velocity,
            fixed.angular_acceleration + child.angular_acceleration + gyroscopic,
        )


def at_rest(*shape: int) -> Floats:
    """Packed states at the origin."""
    rows = np.zeros((*shape, WIDTH))
    rows[..., 3:12:4] = 1
    return rows


class Cubic:
    """The Hermite cubic that has the given values and slopes at 0 and at `span` seconds."""

    def __init__(self, y0: Floats, slope0: Floats, y1: Floats, slope1: Floats, span: Floats):
        mean = (y1 - y0) / span
        self._c0, self._c1 = y0, slope0
        self._c2 = (3 * mean - 2 * slope0 - slope1) / span
        self._c3 = (slope0 + slope1 - 2 * mean) / (span * span)

    def value(self, t: Floats) -> Floats:
        return self._c0 + t * (self._c1 + t * (self._c2 + t * self._c3))

    def slope(self, t: Floats) -> Floats:
        return self._c1 + t * (2 * self._c2 + 3 * t * self._c3)

    def integral(self, t: Floats) -> Floats:
        return t * (self._c0 + t * (self._c1 / 2 + t * (self._c2 / 3 + t * self._c3 / 4)))


def interpolate_pose(a: State, b: State, span: Floats, t: Floats) -> Pose:
    """The pose `t` seconds into a smooth segment from `a` to `b`; `span` and `t` are (n, 1)."""
    return _pose(a, b, _spin(a, b, span), span, t)


def interpolate(a: State, b: State, span: Floats, t: Floats) -> State:
    """As `interpolate_pose`. Accelerations follow the mechanics' own, never the positions."""
    velocity, spin = (
        Cubic(a.velocity, a.acceleration, b.velocity, b.acceleration, span),
        _spin(a, b, span),
    )
    pose = _pose(a, b, spin, span, t)
    rates = (velocity.value(t), velocity.slope(t), spin.value(t), spin.slope(t))
    return State(pose.position, pose.rotation, *rates)


def _spin(a: State, b: State, span: Floats) -> Cubic:
    return Cubic(
        a.angular_velocity, a.angular_acceleration, b.angular_velocity, b.angular_acceleration, span
    )


def _pose(a: State, b: State, spin: Cubic, span: Floats, t: Floats) -> Pose:
    # Integrating the angular velocity, with the coning term, also holds for a wheel that makes
    # more than half a turn in one segment. Interpolating between the two rotations would not.
    turn = spin.integral(t) + t / 12 * t * cross(a.angular_velocity, spin.value(t))
    position = Cubic(a.position, a.velocity, b.position, b.velocity, span).value(t)
    return Pose(position, a.rotation @ rotation_about(turn))
