"""The kinematic state of rigid frames, and how it composes and interpolates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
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
        """Return views into *packed* states: rows of `WIDTH` numbers, with the fields in order."""
        rotation = rows[..., 3:12].reshape(*rows.shape[:-1], 3, 3)
        rates = (rows[..., first : first + 3] for first in (12, 15, 18, 21))
        return State(rows[..., :3], rotation, *rates)

    def pack(self) -> Floats:
        """Return the states as rows of `WIDTH` numbers."""
        rotation = self.rotation.reshape(*self.position.shape[:-1], 9)
        return np.concatenate((self.position, rotation, *self[2:]), axis=-1)

    @property
    def pose(self) -> Pose:
        """The pose of B in A."""
        return Pose(self.position, self.rotation)

    def seen_from(self, X_PA: Pose) -> State:
        """Return the same motion in a frame P that is fixed to A."""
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
        """Return the state of a frame C that is fixed to B, with the lever-arm terms."""
        spin, R_AB = self.angular_velocity, self.rotation
        velocity_in_B = cross(spin, X_BC.position)
        acceleration_in_B = cross(self.angular_acceleration, X_BC.position) + cross(
            spin, velocity_in_B
        )
        return State(
            self.position + rotate(R_AB, X_BC.position),
            R_AB @ X_BC.rotation,
            self.velocity + rotate(R_AB, velocity_in_B),
            self.acceleration + rotate(R_AB, acceleration_in_B),
            unrotate(X_BC.rotation, spin),
            unrotate(X_BC.rotation, self.angular_acceleration),
        )

    def carry(self, child: State) -> State:
        """Return the state in A of a frame that moves in B, with the Coriolis terms."""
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


def resting_at(pose: Pose) -> Floats:
    """Return the packed state of one frame that rests at a pose."""
    return np.concatenate((pose.position, pose.rotation.ravel(), np.zeros(WIDTH - 12)))


def at_rest(*shape: int) -> Floats:
    """Return an array of packed states that rest at the origin."""
    rows = np.zeros((*shape, WIDTH))
    rows[..., 3:12:4] = 1
    return rows


class Cubic(NamedTuple):
    """Polynomials c0 + c1·t + c2·t² + c3·t³, with a row for each segment or time."""

    c0: Floats
    c1: Floats
    c2: Floats
    c3: Floats

    @staticmethod
    def hermite(values: Floats, slopes: Floats, span: Floats) -> Cubic:
        """Fit values and slopes (segments, 2, n) at both ends, `span` (segments, 1) apart."""
        first, last = slopes[:, 0], slopes[:, 1]
        mean = (values[:, 1] - values[:, 0]) / span
        bend = first + last - 2 * mean
        return Cubic(values[:, 0], first, (mean - first - bend) / span, bend / (span * span))

    def rows(self, index: Ints) -> Cubic:
        """Return the polynomials in these rows."""
        return Cubic(*(coefficient.take(index, 0) for coefficient in self))

    def value(self, t: Floats) -> Floats:
        """Evaluate each row at its own `t`."""
        return self.c0 + t * (self.c1 + t * (self.c2 + t * self.c3))

    def slope(self, t: Floats) -> Floats:
        """Evaluate each row's derivative at its own `t`."""
        return self.c1 + t * (2 * self.c2 + 3 * t * self.c3)

    def integral(self, t: Floats) -> Floats:
        """Integrate each row from 0 to its own `t`."""
        return t * (self.c0 + t * (self.c1 / 2 + t * (self.c2 / 3 + t * self.c3 / 4)))


class Instants(NamedTuple):
    """Times, each as its segment and the seconds since that began."""

    span: Floats  # (segments, 1), seconds
    segment: Ints  # (times,)
    t: Floats  # (times, 1)

    def line(self, values: Floats) -> Floats:
        """Interpolate values (segments, 2, n) linearly, and return a row for each time."""
        slopes = (values[:, 1] - values[:, 0]) / self.span
        rows: Floats = values[self.segment, 0] + slopes[self.segment] * self.t
        return rows

    def cubic(self, values: Floats, slopes: Floats) -> Cubic:
        """Return a cubic for each time, from values and slopes at the ends of each segment."""
        return Cubic.hermite(values, slopes, self.span).rows(self.segment)


def interpolate(ends: State, at: Instants) -> State:
    """Return the states at some instants, given those at both ends of each segment.

    `ends` has the leading axes (segments, 2). Accelerations are interpolated from the motion's own,
    and never differentiated from positions.
    """
    velocity = at.cubic(ends.velocity, ends.acceleration)
    spin = at.cubic(ends.angular_velocity, ends.angular_acceleration)
    pose = _pose(ends, at, spin)
    rates = (velocity.value(at.t), velocity.slope(at.t), spin.value(at.t), spin.slope(at.t))
    return State(pose.position, pose.rotation, *rates)


def _pose(ends: State, at: Instants, spin: Cubic) -> Pose:
    # Integrating the angular velocity, with the coning term, also holds for a wheel that makes
    # more than half a turn in one segment. Interpolating between the two rotations would not.
    turn = spin.integral(at.t) + at.t / 12 * at.t * cross(spin.c0, spin.value(at.t))
    position = at.cubic(ends.position, ends.velocity).value(at.t)
    return Pose(position, ends.rotation[:, 0].take(at.segment, 0) @ rotation_about(turn))
