"""The kinematic state of rigid frames, and how it composes and interpolates.

The equations are in `native/truth/`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import Pose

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
        return State(
            rows[..., :3],
            rows[..., 3:12].reshape(*rows.shape[:-1], 3, 3),
            rows[..., 12:15],
            rows[..., 15:18],
            rows[..., 18:21],
            rows[..., 21:],
        )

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
        return _carried(resting_at(X_PA), self.pack())

    def at(self, X_BC: Pose) -> State:
        """Return the state of a frame C that is fixed to B, with the lever-arm terms."""
        return _carried(self.pack(), resting_at(X_BC))

    def carry(self, child: State) -> State:
        """Return the state in A of a frame that moves in B, with the Coriolis terms."""
        return _carried(self.pack(), child.pack())


def _carried(parents: Floats, children: Floats) -> State:
    if parents.shape != children.shape:
        both = np.empty((2, *np.broadcast(parents, children).shape))
        both[0], both[1] = parents, children
        parents, children = both[0], both[1]
    rows = native.carry(parents.reshape(-1, WIDTH), children.reshape(-1, WIDTH))
    return State.unpack(rows.reshape(parents.shape))


def resting_at(pose: Pose) -> Floats:
    """Return the packed state of a frame that rests at a pose, or of one for each of many poses."""
    rows = np.zeros((*pose.position.shape[:-1], WIDTH))
    rows[..., :3] = pose.position
    rows[..., 3:12] = pose.rotation.reshape(*pose.rotation.shape[:-2], 9)
    return rows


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


class Instants(NamedTuple):
    """Times, each as its segment and the seconds since that began."""

    span: Floats  # (segments, 1), seconds
    segment: Ints  # (times,)
    t: Floats  # (times, 1)

    def cubic(self, values: Floats, slopes: Floats) -> Cubic:
        """Return a cubic for each time, from values and slopes at the ends of each segment."""
        return Cubic.hermite(values, slopes, self.span).rows(self.segment)


def interpolate(ends: State, at: Instants) -> State:
    """Return the states at some instants, given those at both ends of each segment.

    `ends` has the leading axes (segments, 2).
    """
    return State.unpack(native.interpolate(ends.pack(), at.span[:, 0], at.segment, at.t[:, 0]))
