"""Holds a drive's base to the motion that its wheels roll for, as far as its tyres grip.

The base is a free body, and each of its degrees of freedom has dry friction that aims for the
rolled velocity. Along the ground, that friction is Coulomb's, against the direction of the skid:

    |force| ≤ traction · m · g          |torque| ≤ traction · m · g · (the wheels' mean arm)

Tyres that skid along a wall have little grip left to resist a turn towards the way that the base
really goes. There force and torque share one limit, so a grazing corner swings it parallel.

Height, roll and pitch are held without limit to those of the closed form, which follows the ground.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import rotate, rotation_about, unrotate
from bm_sensors.core.time import SECOND
from bm_sensors.truth.state import State
from bm_sensors.world.drive.base import Base
from bm_sensors.world.inertia import Mass
from bm_sensors.world.physics.constraints import joint_constraint_forces
from bm_sensors.world.physics.free_joints import FreeJoint
from bm_sensors.world.physics.model import SUBSTEP

_H = SUBSTEP / SECOND
_RECOVERY = 100.0  # 1/s: how fast an error of height or tilt is closed
_CREEP = 1e-4  # m/s of skid, below which friction has no one direction
_SKIDDING = 1e-3  # m/s or rad/s
_SLOW_SKID = 0.02  # m/s, below which a shared limit would chatter from substep to substep
_UNLIMITED = 1e6  # m/s²
_MIN_GRAVITY = 1e-3  # m/s², which keeps the constraints


class Traction:
    """The grip of one base, in one compiled model."""

    def __init__(self, base: Base, mass: Mass, joint: FreeJoint) -> None:
        self.base = base
        self._qpos_index, self._dof = joint.qpos_index, joint.dof
        self.rotation = np.eye(3)  # of its root link, in the present substep
        self._mass = mass.mass
        self._inertia = float(mass.about(np.zeros(3))[2, 2])
        wheels = base.model.wheels + base.model.pivots
        arm = float(np.mean([abs(wheel.hub) for wheel in wheels]))
        self._arm = max(arm, base.model.settings.wheels.separation / 2)
        self._piece = 0

    def follow(self, rolled: State) -> None:
        """Take the closed form's states in the world, at the start of each coming piece."""
        self._rotations = rolled.rotation @ rotation_about(rolled.angular_velocity * _H / 2)
        self._positions = rolled.position + rolled.velocity * _H / 2
        self._velocities = rolled.velocity + rolled.acceleration * _H
        self._spins = rolled.angular_velocity + rolled.angular_acceleration * _H
        self._turn_accelerations = rolled.angular_acceleration[:, 2].tolist()
        # What `hold` needs of each piece. It turns these vectors with the base, as columns.
        in_base = (unrotate(self._rotations, v) for v in (rolled.acceleration, self._velocities))
        self._in_base = np.stack(tuple(in_base), -1)
        self._in_world = np.stack(
            (self._rotations[..., 2], rotate(self._rotations, self._spins)), 1
        )
        self._aims = (self._velocities + _RECOVERY * self._positions).tolist()

    def begin(self, data: Any, piece: int) -> None:
        """Begin the substep that starts with one of those pieces."""
        import mujoco

        self._piece = piece
        quaternion = data.qpos[self._qpos_index + 3 : self._qpos_index + 7]
        mujoco.mju_quat2Mat(self.rotation.reshape(9), quaternion)

    def hold(self, model: Any, data: Any) -> dict[int, float]:
        """Set the bounds of its friction. Return the accelerations to aim for, by dof."""
        piece, dof, R_WB = self._piece, self._dof, self.rotation
        (ax, wx), (ay, wy), (az, wz) = (R_WB @ self._in_base[piece]).tolist()
        acceleration, wanted = (ax, ay, az), [wx, wy, wz]
        up = self._in_world[piece, 0].tolist()
        velocities = data.qvel[dof : dof + 6].tolist()
        vx, vy, vz, _, _, yaw_rate = velocities

        # The joint's axes are the world's. The one nearest to `up` keeps the base on the ground.
        nearness = [abs(each) for each in up]
        held = nearness.index(max(nearness))
        skid = [vx - wx + ax * _H, vy - wy + ay * _H, vz - wz + az * _H]
        skid[held] = 0.0
        skid_speed = math.hypot(*skid)
        gravity = max(-float(model.opt.gravity[2]), _MIN_GRAVITY)
        grip = self.base.model.settings.traction * self._mass * gravity
        # A skid that one substep could stop would flip its direction, and make the base chatter.
        creep = max(_CREEP, 2 * grip / self._mass * _H - skid_speed)
        share = grip / math.hypot(skid_speed, creep)
        bounds = [share * math.hypot(each, creep) for each in skid]
        if skid_speed < _SKIDDING:  # the drive's own limits say how fast it may speed up
            bounds = [b + self._mass * abs(a) for b, a in zip(bounds, acceleration, strict=True)]
        bounds[held] = _UNLIMITED * self._mass
        place, aim = data.qpos[self._qpos_index : self._qpos_index + 3].tolist(), self._aims[piece]
        rise = sum(
            [up[i] * (aim[i] - _RECOVERY * place[i] - wanted[i] - skid[i]) for i in range(3)]
        )
        wanted[held] += rise / up[held]

        turn_rate, turning = float(self._spins[piece, 2]), self._turn_accelerations[piece]
        torque = grip * self._arm
        turn_skid = abs(yaw_rate - turn_rate + turning * _H)
        wx, wy, wz = wanted
        veer = (
            up[0] * (wy * vz - wz * vy) + up[1] * (wz * vx - wx * vz) + up[2] * (wx * vy - wy * vx)
        )
        if skid_speed > _SLOW_SKID and self._resists_veering(data, veer):
            rim_skid = self._arm * turn_skid + _CREEP
            torque *= rim_skid / math.hypot(rim_skid, skid_speed - _SLOW_SKID)
        elif turn_skid < _SKIDDING:
            torque += self._inertia * abs(turning)
        (up_x, up_y, _), (roll_rate, pitch_rate, _) = (self._in_world[piece] @ R_WB).tolist()
        wanted += (roll_rate - _RECOVERY * up_y, pitch_rate + _RECOVERY * up_x, turn_rate)

        model.dof_frictionloss[dof : dof + 6] = (*bounds, bounds[held], bounds[held], torque)
        return {dof + i: (wanted[i] - velocities[i]) / _H for i in range(6)}

    def velocity_at(self, data: Any, point: Floats) -> Floats:
        """Return the velocity of the base's point that is at a place in the world."""
        velocities = data.qvel[self._dof : self._dof + 6]
        return self._moved(data, velocities[:3], velocities[3:], point)

    def rolled_velocity_at(self, data: Any, point: Floats) -> Floats:
        """Return the velocity that its wheels would give to that point, however it is tilted."""
        along = self._velocities[self._piece] @ self._rotations[self._piece] * (1, 1, 0)
        return self._moved(data, self.rotation @ along, self._spins[self._piece] * (0, 0, 1), point)

    def _resists_veering(self, data: Any, veer: float) -> bool:
        """Whether the tyres' latest torque was against a veer, which is positive to the left."""
        if abs(veer) <= _SKIDDING**2:
            return False
        return joint_constraint_forces(data).get(self._dof + 5, 0.0) * veer < 0

    def _moved(self, data: Any, velocity: Floats, spin: Floats, point: Floats) -> Floats:
        x, y, z = (self.rotation @ spin).tolist()
        a, b, c = (point - data.qpos[self._qpos_index : self._qpos_index + 3]).tolist()
        moved: Floats = velocity + np.array((y * c - z * b, z * a - x * c, x * b - y * a))
        return moved
