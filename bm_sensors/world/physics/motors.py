"""The motors of the joints that dynamics moves.

A position or velocity command moves a reference within the joint's speed and acceleration limits.
The joint is tied to that reference by its dry-friction constraint, whose bound is set to the effort
limit. So it follows exactly while it can, and pushes with that limit when it cannot.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from bm_sensors.core.time import SECOND
from bm_sensors.geometry.links import Joint
from bm_sensors.truth.commands import ControlMode
from bm_sensors.world.physics.model import SUBSTEP
from bm_sensors.world.physics.mujoco_model import MIN_FRICTION

_H = SUBSTEP / SECOND
_STIFFNESS = 300.0  # rad/s: how fast the joint closes on its reference
_APPROACH = 50.0  # 1/s: how fast the reference closes the last of the way to its target
_MAX_LEAD = 0.02  # how far the reference may run ahead of a blocked joint
_UNLIMITED = 1e5


@dataclass
class Motor:
    """One joint's motor, with its present command and its reference."""

    joint: Joint
    qpos_index: int  # in MuJoCo's qpos
    dof: int
    max_acceleration: float
    mode: ControlMode = "effort"
    target: float = 0.0
    _position: float = 0.0  # of the reference
    _velocity: float = 0.0

    def command(self, model: Any, data: Any, mode: ControlMode, target: float) -> None:
        """Take a new target, and set the joint's force bound in MuJoCo's `model` and `data`."""
        limit = self.joint.max_effort or math.inf
        if self.mode == "effort":
            self._position, self._velocity = data.qpos[self.qpos_index], data.qvel[self.dof]
        self.mode, self.target = mode, target
        if mode == "effort":
            model.dof_frictionloss[self.dof] = max(self.joint.friction, MIN_FRICTION)
            data.qfrc_applied[self.dof] = min(max(target, -limit), limit)
        else:
            model.dof_frictionloss[self.dof] = min(limit, _UNLIMITED)
            data.qfrc_applied[self.dof] = 0

    def acceleration(self, position: float, velocity: float) -> float:
        """Advance the reference by a substep, and return the acceleration to follow it."""
        low, high = self.joint.limits or (-math.inf, math.inf)
        self._position = min(max(self._position, position - _MAX_LEAD), position + _MAX_LEAD)
        wanted = self._speed_to(self.target) if self.mode == "position" else self.target
        max_speed = self.joint.max_velocity or math.inf
        wanted = min(max(wanted, -max_speed, self._speed_to(low)), max_speed, self._speed_to(high))
        limit = self.max_acceleration
        feedforward = min(max((wanted - self._velocity) / _H, -limit), limit)
        error = _STIFFNESS * (self._position - position) + 2 * (self._velocity - velocity)
        self._velocity += feedforward * _H
        self._position += self._velocity * _H
        return feedforward + _STIFFNESS * error

    def _speed_to(self, position: float) -> float:
        """Return the speed from which the reference can still stop at `position`."""
        gap = position - self._position
        knee = 0.95 * self.max_acceleration / _APPROACH
        return math.copysign(math.sqrt(knee * (2 * _APPROACH * abs(gap) + knee)) - knee, gap)
