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
from bm_sensors.core.frames import Pose, rotation_about, rotation_of
from bm_sensors.core.time import GRID, SECOND, nanoseconds
from bm_sensors.truth.commands import Actuate
from bm_sensors.truth.records import STATIC, Contact
from bm_sensors.truth.state import State, at_rest
from bm_sensors.world.joints import JointModel
from bm_sensors.world.model import WorldModel
from bm_sensors.world.physics import constraints
from bm_sensors.world.physics.contacts import ContactReader
from bm_sensors.world.physics.model import SUBSTEP, DynamicsModel
from bm_sensors.world.physics.motors import Motor
from bm_sensors.world.physics.mujoco_model import HEAVY, CompiledModel, mujoco_model, wxyz
from bm_sensors.world.physics.scenery import NearbyScenery
from bm_sensors.world.physics.settings import EVERY_JOINT, DynamicsSettings, gain_pairs
from bm_sensors.world.rotors.flights import Flights

_H = SUBSTEP / SECOND
_TRAVEL_MARGIN = 0.02  # metres that an impact or a thrust may add before the next grid line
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


class _FreeJoint(NamedTuple):
    """A free body: its number in the world, and its addresses in MuJoCo."""

    body: int
    mujoco_body: int
    qpos_index: int
    dof: int


class Stepper:
    """One run of MuJoCo, from the initial states `bodies`.

    It reports the contacts of the `watched` entities.
    """

    def __init__(self, world: WorldModel, bodies: Floats, watched: Collection[str]) -> None:
        import mujoco

        mujoco.set_mju_user_warning(lambda text: None)  # which would write a log file
        self._mujoco = mujoco
        self._description = description = mujoco_model(world, bodies)
        self._scenery = NearbyScenery(description.scenery)
        compiled = description.compile()
        self._contacts = ContactReader(description, compiled.geoms, watched)
        self._use(compiled)
        self.links = {geom.link.path for geom in compiled.geoms if geom.tree != STATIC}

        self._free: dict[str, _FreeJoint] = {}  # by entity
        self._motors: dict[tuple[str, str], Motor] = {}  # by entity and joint
        self._columns: list[int] = []  # of the motors' joints, in Truth
        self._tree_of_dof = np.full(self._model.nv, -1)
        self.flights = Flights(world)
        for index, tree in description.trees.items():
            if description.is_rotor(index):
                continue
            joint = self._model.joint(str(index))
            self._tree_of_dof[self._model.dof_jntid == joint.id] = tree
            body = world.bodies[index]
            if body.joint is None:
                self._free[body.entity] = self._free_joint(index)
                self._set_free(self._free[body.entity], State.unpack(bodies[index]))
            else:
                dynamics = world.entities[body.entity].dynamics
                assert dynamics is not None
                self._add_motor(body.joint, joint, dynamics.settings)
        self._movers = [self._free_joint(body) for body in description.movers]

        self._wrenches: dict[str, Floats] = {}  # by entity: thrust and torque
        script = []
        for entity in world.moved_by(DynamicsModel):
            settings = entity.model.settings
            script += [(nanoseconds(c.t), c.command(entity.name)) for c in settings.commands or ()]
            if settings.gains:
                self.command(Actuate(entity.name, gains=tuple(gain_pairs(settings.gains))))
            if settings.given("thrust", "torque"):
                self.command(Actuate(entity.name, tuple(settings.thrust), tuple(settings.torque)))
        self._script = sorted(script, key=lambda entry: (entry[0], entry[1].entity), reverse=True)
        self._reports_efforts = bool(world.meters)
        self._latest: Substep | None = None  # also None if the bodies have been placed since
        self._was_in_impact = False
        self._no_impact = np.zeros(self._model.nv, bool)
        self._acceleration = np.zeros(self._model.nv)

    def command(self, command: Actuate) -> None:
        """Obey a command from the next substep on."""
        for row, vector in enumerate((command.thrust, command.torque)):
            if vector is not None:
                self._wrenches.setdefault(command.entity, np.zeros((2, 3)))[row] = vector
        for name, gains in command.gains:
            for (entity, joint), motor in self._motors.items():
                if entity == command.entity and name in (joint, EVERY_JOINT):
                    motor.set_gains(self._model, self._data, gains)
        rates = dict(command.rates)
        for mode, joint, target in self.flights.actuate(command):
            motor = self._motors[command.entity, joint]
            motor.command(self._model, self._data, mode, target, rates.get(joint, 0.0))

    def take_over(self, previous: Stepper, kept: Collection[str], now: int) -> None:
        """Go on with the `kept` entities as they are in the stepper of an earlier model."""
        new, old = self._data, previous._data

        def copy(ours: _FreeJoint | Motor, theirs: _FreeJoint | Motor, nq: int, nv: int) -> None:
            new.qpos[ours.qpos_index :][:nq] = old.qpos[theirs.qpos_index :][:nq]
            for target, source in (
                (new.qvel, old.qvel),
                (new.qacc_warmstart, old.qacc_warmstart),
                (new.qfrc_applied, old.qfrc_applied),
                (self._model.dof_frictionloss, previous._model.dof_frictionloss),
                (self._acceleration, previous._acceleration),
            ):
                target[ours.dof :][:nv] = source[theirs.dof :][:nv]

        for entity, joint in self._free.items():
            if entity in kept:
                copy(joint, previous._free[entity], 7, 6)
        for key, motor in self._motors.items():
            if key[0] in kept:
                earlier = previous._motors[key]
                copy(motor, earlier, 1, 1)
                earlier.qpos_index, earlier.dof = motor.qpos_index, motor.dof
                self._motors[key] = earlier
        self._wrenches |= {name: w for name, w in previous._wrenches.items() if name in kept}
        self._script = [(t, c) for t, c in self._script if t >= now or c.entity not in kept]
        self.flights.take_over(previous.flights, kept)
        self._contacts.take_over(previous._contacts)
        self._was_in_impact = previous._was_in_impact

    def set_pose(self, entity: str, X_WB: Pose) -> None:
        """Put a free base at a pose, with it and its joints at rest."""
        joint = self._free[entity]
        self._set_free(joint, State.unpack(at_rest()).seen_from(X_WB))
        dofs = self._tree_of_dof == self._tree_of_dof[joint.dof]
        self._data.qvel[dofs] = self._data.qacc_warmstart[dofs] = self._acceleration[dofs] = 0
        self.flights.restart(entity)
        self._latest = None

    def set_movers(self, bodies: Floats, gravity: float) -> None:
        """Take the states of what dynamics does not move. They carry on until the next call."""
        self._model.opt.gravity[2] = -gravity
        for joint in self._movers:
            state = State.unpack(bodies[joint.body])
            self._set_free(joint, state)
            acceleration = np.concatenate((state.acceleration, state.angular_acceleration))
            acceleration[2] += gravity
            self._data.qfrc_applied[joint.dof : joint.dof + 6] = HEAVY * acceleration

    def advance(self, knots: list[int]) -> list[Substep]:
        """Step on, and return the substep that holds each piece between `knots`."""
        substeps = []
        for start in knots[:-1]:
            if (start % GRID == 0 or self._latest is None) and not self._scenery.complete:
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

    def write_states(
        self, knots: list[int], substeps: list[Substep], roots: Floats, joints: Floats
    ) -> None:
        """Write the states of its free bodies and joints, at both ends of each piece."""
        ends = np.array((knots[:-1], knots[1:])).T
        t = ((ends - ends[:, :1] // SUBSTEP * SUBSTEP) / SECOND)[..., None]  # into each substep
        middle = np.array([substep.middle for substep in substeps])[:, None]
        velocities = np.array([substep.velocities for substep in substeps])
        velocities[np.abs(velocities) < _ROUND_OFF] = 0
        in_impact = np.array([substep.in_impact for substep in substeps])[:, None]
        first = velocities[:, :1]
        change = velocities[:, 1:] - first
        # In an impact the velocity jumps at both ends of the substep, and is constant in between.
        initial = first + in_impact * change / 2
        acceleration = ~in_impact * change / _H
        back = -first * _H / 2  # from MuJoCo's positions to the start of the substep
        travel = t * (initial + acceleration * t / 2)
        velocity = initial + acceleration * t
        acceleration = np.broadcast_to(acceleration, travel.shape)
        if self._motors:
            indices = [motor.qpos_index for motor in self._motors.values()]
            dofs = [motor.dof for motor in self._motors.values()]
            position = middle[..., indices] + (back + travel)[..., dofs]
            terms = (position, velocity[..., dofs], acceleration[..., dofs])
            joints[:, :, self._columns] = np.stack(terms, -1)
        self.flights.write_joints([substep.spins for substep in substeps], t, joints)
        if self._free:
            free = self._free.values()
            qpos = np.array([[joint.qpos_index] for joint in free])
            linear = np.array([[joint.dof] for joint in free]) + np.arange(3)
            angular = linear + 3
            rotation = rotation_of(middle[..., np.add(qpos, (4, 5, 6, 3))])
            for turn in (back, travel):
                rotation = rotation @ rotation_about(turn[..., angular])
            roots[:, :, [joint.body for joint in free]] = State(
                middle[..., qpos + np.arange(3)] + (back + travel)[..., linear],
                rotation,
                velocity[..., linear],
                acceleration[..., linear],
                velocity[..., angular],
                acceleration[..., angular],
            ).pack()

    def _use(self, compiled: CompiledModel) -> None:
        """Step this compiled model from now on, with new data."""
        self._model = compiled.model
        self._data = self._mujoco.MjData(compiled.model)
        self._contacts.geoms = compiled.geoms
        self._friction = compiled.model.geom_friction[:, 0]
        self._friction_varies = len(set(self._friction.tolist())) > 1

    def _load_scenery(self) -> None:
        """Give MuJoCo the fixed meshes that its bodies can reach before the next grid line."""
        mujoco, model, data = self._mujoco, self._model, self._data
        simulated = np.flatnonzero(model.geom_conaffinity)
        if not len(simulated):
            return
        now = data.qpos.copy()
        positions = []
        for seconds in (GRID / SECOND, 0.0):
            mujoco.mj_integratePos(model, data.qpos, data.qvel, seconds)
            mujoco.mj_kinematics(model, data)
            positions.append(data.geom_xpos[simulated])
            data.qpos = now
        ahead, centres = positions
        travel = float(np.linalg.norm(ahead - centres, axis=1).max()) + _TRAVEL_MARGIN
        pieces = self._scenery.choose(centres, model.geom_rbound[simulated], travel)
        if pieces is None:
            return
        self._use(self._description.compile(pieces))
        self._model.dof_frictionloss = model.dof_frictionloss
        self._model.opt.gravity = model.opt.gravity
        for field in ("qpos", "qvel", "qacc_warmstart", "qfrc_applied"):
            setattr(self._data, field, getattr(data, field))

    def _free_joint(self, body: int) -> _FreeJoint:
        joint = self._model.joint(str(body))
        return _FreeJoint(body, int(joint.bodyid[0]), int(joint.qposadr[0]), int(joint.dofadr[0]))

    def _add_motor(self, joint: JointModel, mujoco_joint: Any, settings: DynamicsSettings) -> None:
        qpos_index, dof = int(mujoco_joint.qposadr[0]), int(mujoco_joint.dofadr[0])
        self._data.qpos[qpos_index] = joint.position + joint.velocity * _H / 2
        self._data.qvel[dof] = joint.velocity
        motor = Motor(joint.joint, qpos_index, dof, settings.max_joint_acceleration)
        self._motors[joint.entity, joint.joint.name] = motor
        self._columns.append(joint.column)
        if settings.hold and not joint.joint.mimic:
            if joint.velocity:
                motor.command(self._model, self._data, "velocity", joint.velocity)
            else:
                motor.command(self._model, self._data, "position", joint.position)

    def _set_free(self, joint: _FreeJoint, state: State) -> None:
        rotation = state.rotation @ rotation_about(state.angular_velocity * _H / 2)
        position = state.position + state.velocity * _H / 2
        self._data.qpos[joint.qpos_index : joint.qpos_index + 7] = (*position, *wxyz(rotation))
        self._data.qvel[joint.dof : joint.dof + 6] = (*state.velocity, *state.angular_velocity)

    def _substep(self, time: int) -> Substep:
        mujoco, model, data = self._mujoco, self._model, self._data
        while self._script and self._script[-1][0] <= time:
            self.command(self._script.pop()[1])
        middle, before = data.qpos.copy(), data.qvel.copy()
        self.flights.prepare(model, data)
        mujoco.mj_step1(model, data)
        if self._friction_varies:
            constraints.use_lower_friction(model, data, self._friction)
        constraints.keep_sliding_flat(data)
        # Gyroscopic forces from the velocity at the start would feed energy into a tumbling body.
        data.qvel += self._acceleration * (_H / 2)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 0, data.qfrc_bias)
        data.qvel = before
        self._actuate(middle.tolist(), before.tolist())
        spins = self.flights.push(data, time)
        mujoco.mj_step2(model, data)
        self._acceleration = (data.qvel - before) / _H

        contacts, trees = self._contacts.read(data)
        in_impact = np.isin(self._tree_of_dof, trees) if trees else self._no_impact
        # Half of an impact's change of velocity falls at the end of its substep.
        impact = bool(trees) or self._was_in_impact
        self._was_in_impact = bool(trees)
        velocities = np.array((before, data.qvel))
        return Substep(middle, velocities, spins, in_impact, contacts, impact, *self._efforts())

    def _efforts(self) -> tuple[dict[str, Floats], dict[int, float]]:
        if not self._reports_efforts:
            return {}, {}
        thrusts = {entity: wrench[0].copy() for entity, wrench in self._wrenches.items()}
        forces = constraints.joint_constraint_forces(self._data)
        efforts = {}
        for column, motor in zip(self._columns, self._motors.values(), strict=True):
            if not motor.is_tied:
                efforts[column] = float(self._data.qfrc_applied[motor.dof])
            else:
                efforts[column] = forces[motor.dof]
        self.flights.add_efforts(thrusts, efforts)
        return thrusts, efforts

    def _actuate(self, positions: list[float], velocities: list[float]) -> None:
        data = self._data
        for entity, wrench in self._wrenches.items():
            body = self._free[entity].mujoco_body
            data.xfrc_applied[body] = (wrench @ data.xmat[body].reshape(3, 3).T).ravel()
        if self._motors:
            accelerations = {
                motor.dof: motor.acceleration(positions[motor.qpos_index], velocities[motor.dof])
                for motor in self._motors.values()
                if motor.is_tied
            }
            for motor in self._motors.values():
                motor.push(self._model, data, positions[motor.qpos_index], velocities[motor.dof])
            constraints.set_joint_accelerations(data, accelerations)
