"""Steps MuJoCo on a fixed grid of 1 ms, whatever the world's step.

MuJoCo's Euler rule, v' = v + a·h and q' = q + v'·h, is the leapfrog method if q is read as the
position half a substep ahead. Truth reads it so. Each substep is then a segment of exactly
constant acceleration, and an ideal IMU integrates to the true path.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.errors import RunError
from bm_sensors.core.frames import rotation_about, rotation_of
from bm_sensors.core.time import GRID, SECOND, nanoseconds
from bm_sensors.truth.commands import Actuate
from bm_sensors.truth.records import Contact
from bm_sensors.truth.state import State
from bm_sensors.world.joint_model import JointModel
from bm_sensors.world.model import WorldModel
from bm_sensors.world.physics.contacts import PhysicsContacts
from bm_sensors.world.physics.model import DynamicsModel
from bm_sensors.world.physics.motors import Motor
from bm_sensors.world.physics.mujoco_model import HEAVY, SUBSTEP, MujocoModel, wxyz
from bm_sensors.world.physics.settings import Actuation

_H = SUBSTEP / SECOND
_SURPRISE = 0.02  # metres that an impact or a thrust may add to a body's way before a grid line
_ROUND_OFF = 1e-9  # m/s or rad/s, below which a body is reported to rest


class Substep(NamedTuple):
    middle: Floats  # MuJoCo's positions
    velocities: Floats  # (2, dofs): at its start and its end
    struck: Bools  # by dof
    contacts: tuple[Contact, ...]
    impact: bool
    efforts: tuple[dict[str, Floats], dict[int, float]]  # thrusts and joints, as in `Efforts`


class Physics:
    """`bodies` is every body's first state. It reports the contacts of the `watched` entities."""

    def __init__(self, world: WorldModel, bodies: Floats, watched: Collection[str]) -> None:
        import mujoco

        mujoco.set_mju_user_warning(lambda text: None)  # which would write a log file
        self._mujoco, self._rig = mujoco, MujocoModel(world, bodies)
        self._model = model = self._rig.model
        self._data = mujoco.MjData(model)
        self._contacts = PhysicsContacts(self._rig, watched)
        self._free: dict[str, tuple[int, Any]] = {}  # by entity: its body, and MuJoCo's joint
        self._motors: dict[tuple[str, str], Motor] = {}
        self._columns: list[int] = []
        self._metered = bool(world.meters)
        self._tree_of_dof = np.full(model.nv, -1)
        for body, tree in self._rig.trees.items():
            joint = self._rig.joint(body)
            self._tree_of_dof[model.dof_jntid == joint.id] = tree
            self._place(world, body, joint, bodies[body])
        self._movers = [(body, self._rig.joint(body)) for body in self._rig.movers]
        self._wrenches: dict[int, Floats] = {}  # by MuJoCo's body
        script = []
        for name, entity in world.entities.items():
            if entity.dynamics:
                settings = entity.dynamics.settings
                script += [
                    (nanoseconds(c.t), name, c.command(name)) for c in settings.commands or ()
                ]
                if settings.given("thrust", "torque"):
                    self.command(
                        name,
                        Actuation(thrust=settings.thrust, torque=settings.torque).command(name),
                    )
        self._script = sorted(script, key=lambda entry: entry[:2], reverse=True)
        self._latest: Substep | None = None
        self._acceleration, self._unstruck = np.zeros(model.nv), np.zeros(model.nv, bool)
        self.links = {g.link.path for g in self._rig.geoms if g.tree >= 0}  # that it moves

    def command(self, entity: str, command: Actuate) -> None:
        """From the next substep on."""
        for row, vector in enumerate((command.thrust, command.torque)):
            if vector is not None:
                body = int(self._free[entity][1].bodyid[0])
                self._wrenches.setdefault(body, np.zeros((2, 3)))[row] = vector
        for mode, joint, target in command.targets:
            self._motors[entity, joint].command(self._model, self._data, mode, target)

    def surround(self, bodies: Floats, gravity: float) -> None:
        """Take the states of what dynamics does not move. They carry on until the next call."""
        self._model.opt.gravity[2] = -gravity
        for body, joint in self._movers:
            state, dof = State.unpack(bodies[body]), joint.dofadr[0]
            self._set_free(joint, state)
            push = np.concatenate((state.acceleration, state.angular_acceleration))
            push[2] += gravity
            self._data.qfrc_applied[dof : dof + 6] = HEAVY * push

    def advance(self, knots: list[int]) -> list[Substep]:
        """The substep that holds each piece between `knots`."""
        substeps = []
        for start in knots[:-1]:
            if start % GRID == 0 and not self._rig.scenery.complete:
                self._load_scenery()
            if self._latest is None or start % SUBSTEP == 0:
                self._latest = self._substep(start)
                substeps.append(self._latest)
            else:
                held = tuple(replace(c, impulse=0.0) for c in self._latest.contacts)
                substeps.append(self._latest._replace(contacts=held, impact=False))
        if self._data.warning.number.any() or not np.isfinite(self._data.qvel).all():
            raise RunError(
                f"dynamics became unstable at {knots[0] / SECOND:g} s. Look for bodies that start "
                "inside one another, and for forces too large for their masses"
            )
        return substeps

    def fill(self, knots: list[int], substeps: list[Substep], rows: Floats, joints: Floats) -> None:
        """Write the free roots' states into `rows` and the joints' into `joints`: (pieces, 2)."""
        ends = np.array((knots[:-1], knots[1:])).T
        t = ((ends - ends[:, :1] // SUBSTEP * SUBSTEP) / SECOND)[..., None]
        middle = np.array([substep.middle for substep in substeps])[:, None]
        velocities = np.array([substep.velocities for substep in substeps])
        velocities[np.abs(velocities) < _ROUND_OFF] = 0
        struck = np.array([substep.struck for substep in substeps])[:, None]
        first, change = velocities[:, :1], velocities[:, 1:] - velocities[:, :1]
        initial, rate = first + struck * change / 2, ~struck * change / _H
        back, travel = -first * _H / 2, t * (initial + rate * t / 2)
        velocity, rate = initial + rate * t, np.broadcast_to(rate, travel.shape)
        if motors := self._motors.values():
            places, dofs = [m.position_at for m in motors], [m.dof for m in motors]
            position = middle[..., places] + (back + travel)[..., dofs]
            terms = (position, velocity[..., dofs], rate[..., dofs])
            joints[:, :, self._columns] = np.stack(terms, -1)
        if free := self._free.values():
            place = np.array([joint.qposadr for _, joint in free])
            linear = np.array([joint.dofadr for _, joint in free]) + np.arange(3)
            rotation = rotation_of(middle[..., np.add(place, (4, 5, 6, 3))])
            for turn in (back, travel):
                rotation = rotation @ rotation_about(turn[..., linear + 3])
            position = middle[..., place + np.arange(3)] + (back + travel)[..., linear]
            rates = (v[..., dofs] for dofs in (linear, linear + 3) for v in (velocity, rate))
            rows[:, :, [body for body, _ in free]] = State(position, rotation, *rates).pack()

    def _load_scenery(self) -> None:
        """Give MuJoCo the fixed meshes that its bodies can reach before the next grid line."""
        mujoco, model, data = self._mujoco, self._model, self._data
        own = np.flatnonzero(model.geom_conaffinity)
        if not len(own):
            return
        now, places = data.qpos.copy(), []
        for seconds in (GRID / SECOND, 0.0):
            mujoco.mj_integratePos(model, data.qpos, data.qvel, seconds)
            mujoco.mj_kinematics(model, data)
            places.append(data.geom_xpos[own])
            data.qpos = now
        ahead, centres = places
        travel = float(np.linalg.norm(ahead - centres, axis=1).max()) + _SURPRISE
        pieces = self._rig.scenery.choose(centres, model.geom_rbound[own], travel)
        if pieces is None:
            return
        self._rig.load(pieces)
        self._model = self._rig.model
        self._model.dof_frictionloss = model.dof_frictionloss
        self._model.opt.gravity = model.opt.gravity
        self._data = mujoco.MjData(self._model)
        for field in ("qpos", "qvel", "qacc_warmstart", "qfrc_applied"):
            setattr(self._data, field, getattr(data, field))
        self._contacts.take_geoms(self._rig)

    def _place(self, world: WorldModel, body: int, joint: Any, state: Floats) -> None:
        source, entity = world.bodies[body].source, world.bodies[body].name.partition("/")[0]
        if isinstance(source, DynamicsModel):
            self._free[entity] = (body, joint)
            self._set_free(joint, State.unpack(state))
            return
        dynamics = world.entities[entity].dynamics
        assert isinstance(source, JointModel) and dynamics is not None
        settings, place, dof = dynamics.settings, int(joint.qposadr[0]), int(joint.dofadr[0])
        self._data.qpos[place] = source.position + source.velocity * _H / 2
        self._data.qvel[dof] = source.velocity
        motor = Motor(source.joint, place, dof, settings.max_joint_acceleration)
        self._motors[entity, source.joint.name] = motor
        self._columns.append(source.column)
        if settings.hold and not source.joint.mimic:
            if source.velocity:
                motor.command(self._model, self._data, "velocity", source.velocity)
            else:
                motor.command(self._model, self._data, "position", source.position)

    def _set_free(self, joint: Any, state: State) -> None:
        place, dof = joint.qposadr[0], joint.dofadr[0]
        rotation = state.rotation @ rotation_about(state.angular_velocity * _H / 2)
        position = state.position + state.velocity * _H / 2
        self._data.qpos[place : place + 7] = (*position, *wxyz(rotation))
        self._data.qvel[dof : dof + 6] = (*state.velocity, *state.angular_velocity)

    def _substep(self, time: int) -> Substep:
        mujoco, model, data = self._mujoco, self._model, self._data
        while self._script and self._script[-1][0] <= time:
            self.command(*self._script.pop()[1:])
        middle, before = data.qpos.copy(), data.qvel.copy()
        mujoco.mj_step1(model, data)
        if self._contacts.lower_friction(data):
            for stage in (mujoco.mj_makeConstraint, mujoco.mj_island, mujoco.mj_projectConstraint):
                stage(model, data)
            mujoco.mj_referenceConstraint(model, data)
        self._contacts.keep_sliding_flat(data)
        # Gyroscopic forces from the velocity at the start would feed energy into a tumbling body.
        data.qvel += self._acceleration * (_H / 2)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 0, data.qfrc_bias)
        data.qvel = before
        self._actuate(middle.tolist(), before.tolist())
        mujoco.mj_step2(model, data)
        self._acceleration = (data.qvel - before) / _H
        contacts, trees = self._contacts.read(data)
        struck = np.isin(self._tree_of_dof, trees) if trees else self._unstruck
        impact = bool(trees or (self._latest and self._latest.struck is not self._unstruck))
        efforts = self._efforts() if self._metered else ({}, {})
        return Substep(middle, np.array((before, data.qvel)), struck, contacts, impact, efforts)

    def _efforts(self) -> tuple[dict[str, Floats], dict[int, float]]:
        data, wrenches = self._data, self._wrenches
        bodies = {name: int(joint.bodyid[0]) for name, (_, joint) in self._free.items()}
        thrusts = {name: wrenches[b][0].copy() for name, b in bodies.items() if b in wrenches}
        rows = slice(data.ne, data.ne + data.nf)
        ties = dict(zip(data.efc_id[rows].tolist(), data.efc_force[rows].tolist(), strict=True))
        return thrusts, {
            column: float(data.qfrc_applied[m.dof]) if m.mode == "effort" else ties[m.dof]
            for column, m in zip(self._columns, self._motors.values(), strict=True)
        }

    def _actuate(self, positions: list[float], velocities: list[float]) -> None:
        data = self._data
        for body, wrench in self._wrenches.items():
            data.xfrc_applied[body] = (wrench @ data.xmat[body].reshape(3, 3).T).ravel()
        if self._motors:
            rows = {dof: row for row, dof in enumerate(data.efc_id[data.ne :][: data.nf], data.ne)}
            wanted = data.efc_aref
            for m in self._motors.values():
                if m.mode != "effort":
                    wanted[rows[m.dof]] = m.acceleration(
                        positions[m.position_at], velocities[m.dof]
                    )
