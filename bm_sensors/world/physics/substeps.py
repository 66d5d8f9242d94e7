"""Turns MuJoCo's steps into Truth's segments.

MuJoCo's Euler rule, v' = v + a·h and q' = q + v'·h, is the leapfrog method if q is read as the
position half a substep ahead. Truth reads it so. Each substep is then a segment of exactly
constant acceleration, and an ideal IMU integrates to the true path.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.frames import rotation_about, rotation_of
from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import Contact
from bm_sensors.truth.state import State
from bm_sensors.world.physics.free_joints import FreeJoint
from bm_sensors.world.physics.model import SUBSTEP
from bm_sensors.world.physics.motors import Motor

_H = SUBSTEP / SECOND
_ROUND_OFF = 1e-9  # m/s or rad/s, below which a body is reported to rest


class Substep(NamedTuple):
    """The result of one step of MuJoCo."""

    middle: Floats  # MuJoCo's positions, which hold in the middle of the substep
    velocities: Floats  # (2, dofs): at its start and its end
    spins: Floats  # (rotors' joints, 3): angle, rate and acceleration at its start
    in_impact: Bools  # by degree of freedom
    contacts: tuple[Contact, ...]
    impact: bool
    thrusts: dict[str, Floats]  # as in `Efforts`
    joint_efforts: dict[int, float]


class SubstepMotion:
    """The motion at both ends of each piece between `knots`, given the substep that holds it."""

    def __init__(self, knots: list[int], substeps: Sequence[Substep]) -> None:
        ends = np.array((knots[:-1], knots[1:])).T
        self.t = t = ((ends - ends[:, :1] // SUBSTEP * SUBSTEP) / SECOND)[..., None]  # into each
        self._middle = np.array([substep.middle for substep in substeps])[:, None]
        velocities = np.array([substep.velocities for substep in substeps])
        velocities[np.abs(velocities) < _ROUND_OFF] = 0
        in_impact = np.array([substep.in_impact for substep in substeps])[:, None]
        first = velocities[:, :1]
        change = velocities[:, 1:] - first
        # In an impact the velocity jumps at both ends of the substep, and is constant in between.
        initial = first + in_impact * change / 2
        acceleration = ~in_impact * change / _H
        self._back = -first * _H / 2  # from MuJoCo's positions to the start of the substep
        self._travel = t * (initial + acceleration * t / 2)
        self._velocity = initial + acceleration * t
        self._acceleration = acceleration.repeat(2, 1)

    def of_motors(self, motors: Collection[Motor]) -> Floats:
        """Return the position, velocity and acceleration of their joints: (pieces, 2, n, 3)."""
        dofs = [motor.dof for motor in motors]
        position = self._middle[..., [motor.qpos_index for motor in motors]]
        position = position + (self._back + self._travel)[..., dofs]
        return np.stack((position, self._velocity[..., dofs], self._acceleration[..., dofs]), -1)

    def of_bodies(self, joints: Collection[FreeJoint]) -> State:
        """Return the states of free bodies in the world, with the leading axes (pieces, 2, n)."""
        qpos = np.array([[joint.qpos_index] for joint in joints])
        linear = np.array([[joint.dof] for joint in joints]) + np.arange(3)
        angular = linear + 3
        rotation = rotation_of(self._middle[..., np.add(qpos, (4, 5, 6, 3))])
        for turn in (self._back, self._travel):
            rotation = rotation @ rotation_about(turn[..., angular])
        return State(
            self._middle[..., qpos + np.arange(3)] + (self._back + self._travel)[..., linear],
            rotation,
            self._velocity[..., linear],
            self._acceleration[..., linear],
            self._velocity[..., angular],
            self._acceleration[..., angular],
        )
