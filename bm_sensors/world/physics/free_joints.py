"""MuJoCo's free joints, whose positions hold half a substep after their velocities."""

from __future__ import annotations

from typing import Any, NamedTuple

from bm_sensors.core.frames import rotation_about
from bm_sensors.core.time import SECOND
from bm_sensors.truth.state import State
from bm_sensors.world.physics.geoms import wxyz
from bm_sensors.world.physics.model import SUBSTEP

_H = SUBSTEP / SECOND


class FreeJoint(NamedTuple):
    """A free body: its number in the world, and its addresses in MuJoCo."""

    body: int
    mujoco_body: int
    qpos_index: int
    dof: int

    @staticmethod
    def of(model: Any, body: int) -> FreeJoint:
        """Find one of the world's bodies in an `MjModel`."""
        joint = model.joint(str(body))
        return FreeJoint(body, int(joint.bodyid[0]), int(joint.qposadr[0]), int(joint.dofadr[0]))

    @property
    def positions(self) -> slice:
        """Its part of `qpos`."""
        return slice(self.qpos_index, self.qpos_index + 7)

    @property
    def dofs(self) -> slice:
        """Its part of `qvel`."""
        return slice(self.dof, self.dof + 6)

    def set(self, data: Any, state: State) -> None:
        """Give it a state in the world, at the start of a substep."""
        rotation = state.rotation @ rotation_about(state.angular_velocity * _H / 2)
        position = state.position + state.velocity * _H / 2
        data.qpos[self.positions] = (*position, *wxyz(rotation))
        data.qvel[self.dofs] = (*state.velocity, *state.angular_velocity)
