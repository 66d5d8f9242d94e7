"""The motors of one entity's joints.

A position or velocity command moves a reference within the joint's speed and acceleration limits.
The joint is tied to that reference by its dry-friction constraint, whose bound is set to the
effort limit. So it follows exactly while it can, and pushes with that limit when it cannot.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from bm_sensors.core.time import SECOND
from bm_sensors.geometry.links import Joint
from bm_sensors.world.physics.mujoco_model import LEAST_FRICTION, SUBSTEP
from bm_sensors.world.physics.settings import Mode

_H = SUBSTEP / SECOND
_STIFFNESS = 300.0  # rad/s: how fast the joint closes on its reference
_APPROACH = 50.0  # 1/s: how fast the reference closes the last of the way to its target
_LEASH = 0.02  # how far the reference may run ahead of a blocked joint
_UNLIMITED = 1e5


@dataclass
class Motor:
    joint: Joint
    position_at: int  # in MuJoCo's qpos
    dof: int
    max_acceleration: float
    mode: Mode = "effort"
    target: float = 0.0
    _position: float = 0.0  # of the reference
    _velocity: float = 0.0

    def command(self, model: Any, data: Any, mode: Mode, target: float) -> None:
        limit = self.joint.max_effort or math.inf
        if self.mode == "effort":
            self._position, self._velocity = data.qpos[self.position_at], data.qvel[self.dof]
        self.mode, self.target = mode, target
        if mode == "effort":
            model.dof_frictionloss[self.dof] = max(self.joint.friction, LEAST_FRICTION)
            data.qfrc_applied[self.dof] = min(max(target, -limit), limit)
        else:
            model.dof_frictionloss[self.dof] = min(limit, _UNLIMITED)
            data.qfrc_applied[self.dof] = 0

    def acceleration(self, position: float, velocity: float) -> float:
        """What the joint should do in this substep. It moves the reference on."""
        low, high = self.joint.limits or (-math.inf, math.inf)
        self._position = min(max(self._position, position - _LEASH), position + _LEASH)
        wanted = self._towards(self.target) if self.mode == "position" else self.target
        fastest = self.joint.max_velocity or math.inf
        wanted = min(max(wanted, -fastest, self._towards(low)), fastest, self._towards(high))
        most = self.max_acceleration
        lead = min(max((wanted - self._velocity) / _H, -most), most)
        behind = _STIFFNESS * (self._position - position) + 2 * (self._velocity - velocity)
        self._velocity += lead * _H
        self._position += self._velocity * _H
        return lead + _STIFFNESS * behind

    def _towards(self, place: float) -> float:
        """The speed from which it can still stop there."""
        gap, knee = place - self._position, 0.95 * self.max_acceleration / _APPROACH
        return math.copysign(math.sqrt(knee * (2 * _APPROACH * abs(gap) + knee)) - knee, gap)
