"""The motors of the joints that dynamics moves.

A position or velocity command moves a reference within the joint's speed and acceleration limits.
The joint is tied to that reference by its dry-friction constraint, whose bound is set to the effort
limit. So it follows exactly while it can, and pushes with that limit when it cannot.

With gains, a position command is a spring and a damper instead: effort = p·(q* − q) + d·(v* − v).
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
from bm_sensors.world.servo import Setpoint, servo_speed

_H = SUBSTEP / SECOND
_STIFFNESS = 300.0  # rad/s: how fast the joint closes on its reference
_MAX_LEAD = 0.02  # how far the reference may run ahead of a blocked joint
_UNLIMITED = 1e5


@dataclass
class Motor:
    """One joint's motor, with its present command and its reference."""

    joint: Joint
    qpos_index: int  # in MuJoCo's qpos
    dof: int
    max_acceleration: float
    gains: tuple[float, float] | None = None  # the stiffness and damping of position commands
    mode: ControlMode = "effort"
    target: float = 0.0
    rate: float = 0.0  # at which a position target moves on
    is_tied: bool = False  # whether the joint is tied to the reference
    _position: float = 0.0  # of the reference
    _velocity: float = 0.0

    def command(
        self, model: Any, data: Any, mode: ControlMode, target: float, rate: float = 0.0
    ) -> None:
        """Take a new target, and set the joint's force bound in MuJoCo's `model` and `data`."""
        limit = self.joint.max_effort or math.inf
        if not self.is_tied:
            self._position, self._velocity = data.qpos[self.qpos_index], data.qvel[self.dof]
        self.mode, self.target, self.rate = mode, target, rate
        self.is_tied = mode == "velocity" or (mode == "position" and self.gains is None)
        if self.is_tied:
            model.dof_frictionloss[self.dof] = min(limit, _UNLIMITED)
        else:
            model.dof_frictionloss[self.dof] = max(self.joint.friction, MIN_FRICTION)
        model.dof_damping[self.dof] = self.joint.damping
        data.qfrc_applied[self.dof] = min(max(target, -limit), limit) if mode == "effort" else 0

    def set_gains(self, model: Any, data: Any, gains: tuple[float, float] | None) -> None:
        """Change the gains of position commands, the present one included."""
        self.gains = gains
        self.command(model, data, self.mode, self.target, self.rate)

    def acceleration(self, position: float, velocity: float) -> float:
        """Advance the reference by a substep, and return the acceleration to follow it."""
        self._position = min(max(self._position, position - _MAX_LEAD), position + _MAX_LEAD)
        limit = self.max_acceleration
        setpoint = Setpoint(self.mode, self.target, self.rate)
        wanted = servo_speed(self.joint, setpoint, self._position, limit)
        self.target += self.rate * _H
        feedforward = min(max((wanted - self._velocity) / _H, -limit), limit)
        error = _STIFFNESS * (self._position - position) + 2 * (self._velocity - velocity)
        self._velocity += feedforward * _H
        self._position += self._velocity * _H
        return feedforward + _STIFFNESS * error

    def push(self, model: Any, data: Any, position: float, velocity: float) -> None:
        """Apply the effort of a position command with gains, between the two halves of a step."""
        if self.gains is None or self.mode != "position":
            return
        stiffness, damping = self.gains
        limit = self.joint.max_effort or math.inf
        wanted = stiffness * (self.target - position) + damping * (self.rate - velocity)
        self.target += self.rate * _H
        data.qfrc_applied[self.dof] = min(max(wanted, -limit), limit)
        # More damping, with its force taken out again, makes MuJoCo integrate the spring and the
        # damper implicitly, which keeps a light link stable.
        data.qfrc_passive[self.dof] += (model.dof_damping[self.dof] - self.joint.damping) * velocity
        model.dof_damping[self.dof] = self.joint.damping + damping + stiffness * _H
