"""The guests of one compiled model, as a run steps it: drives, loose models and scripted bodies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.truth.state import State
from bm_sensors.world.drive.base import Base
from bm_sensors.world.physics.free_joints import FreeJoint
from bm_sensors.world.physics.geoms import Role, wxyz
from bm_sensors.world.physics.mujoco_model import HEAVY, JOINT_SOLIMP, CompiledModel
from bm_sensors.world.physics.selection import Selection
from bm_sensors.world.physics.traction import Traction


class Guests:
    """The bodies in MuJoCo that have no dynamics of their own.

    `carriers` are those that are there whatever the selection. `bases` holds drives by body.
    """

    def __init__(
        self,
        compiled: CompiledModel,
        selection: Selection,
        carriers: Iterable[int],
        bases: Mapping[int, Base],
    ) -> None:
        self._model, self._parts = compiled.model, compiled.parts
        self.simulated: dict[int, FreeJoint] = {}  # by body
        self.tractions: dict[int, Traction] = {}
        self._scripted: list[FreeJoint] = []
        self._standing: list[Traction] = []
        for body, role in (dict.fromkeys(carriers, Role.SCRIPTED) | dict(selection.guests)).items():
            joint = FreeJoint.of(self._model, body)
            if role is Role.SCRIPTED:
                self._scripted.append(joint)
                continue
            self.simulated[body] = joint
            if role is not Role.LOOSE:
                self.tractions[body] = Traction(bases[body], compiled.masses[body], joint)
            if role is Role.STANDING:
                self._standing.append(self.tractions[body])
                self._model.dof_solimp[joint.dofs] = JOINT_SOLIMP

    @property
    def has_scripted(self) -> bool:
        """Whether any of them is moved by another motion."""
        return bool(self._scripted)

    def place(self, data: Any, bodies: Floats, gravity: float) -> None:
        """Take the states of what MuJoCo does not move. They carry on until the next call."""
        for joint in self._scripted:
            state = State.unpack(bodies[joint.body])
            joint.set(data, state)
            acceleration = np.concatenate((state.acceleration, state.angular_acceleration))
            acceleration[2] += gravity
            data.qfrc_applied[joint.dofs] = HEAVY * acceleration
        for root, body, child in self._parts:
            X_RB = State.unpack(bodies[root]).pose.inverse() @ State.unpack(bodies[body]).pose
            self._model.body_pos[child] = X_RB.position
            self._model.body_quat[child] = wxyz(X_RB.rotation)

    def hold(self, data: Any, piece: int) -> dict[int, float]:
        """Begin the drives' substep, and return the accelerations that their tyres aim for."""
        accelerations: dict[int, float] = {}
        for traction in self.tractions.values():
            traction.begin(data, piece)
        for traction in self._standing:
            accelerations |= traction.hold(self._model, data)
        return accelerations
