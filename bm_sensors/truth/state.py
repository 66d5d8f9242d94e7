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
_ALONG_X = [0, 12, 15]  # of a packed state: position, velocity and acceleration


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


def _carried(parents: Floats, children: Floats) -> State:
    if parents.shape != children.shape:
        both = np.empty((2, *np.broadcast(parents, children).shape))
        both[0], both[1] = parents, children
        parents, children = both[0], both[1]
    rows = native.carry(parents.reshape(-1, WIDTH), children.reshape(-1, WIDTH))
    return State.unpack(rows.reshape(parents.shape))


def packed_pose(pose: Pose) -> Floats:
    """Return a pose as the compiled library takes it: the position, and the rotation by rows."""
    return np.concatenate((pose.position, pose.rotation.ravel()))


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


class Instants(NamedTuple):
    """Times, each as its segment and the seconds since that began."""

    span: Floats  # (segments, 1), seconds
    segment: Ints  # (times,)
    t: Floats  # (times, 1)


def interpolate(ends: Floats, at: Instants) -> State:
    """Return the states at some instants, from the packed ones (segments, 2) at both ends."""
    return State.unpack(native.interpolate(ends, at.span[:, 0], at.segment, at.t[:, 0]))


def interpolate_joints(ends: Floats, at: Instants) -> Floats:
    """Return (instants, joints, 3): position, velocity and acceleration, from both ends' own.

    `ends` is (segments, 2, joints, 3). A joint follows the same curve as a body that slides.
    """
    segments, _, joints, _ = ends.shape
    sliders = at_rest(segments, joints, 2)
    sliders[..., _ALONG_X] = ends.swapaxes(1, 2)
    rows = native.interpolate(
        sliders.reshape(-1, 2, WIDTH),
        at.span.repeat(joints),
        (at.segment[:, None] * joints + np.arange(joints)).ravel(),
        at.t.repeat(joints),
    )
    return rows[:, _ALONG_X].reshape(len(at.t), joints, 3)
