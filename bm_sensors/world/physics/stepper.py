"""Steps MuJoCo on a fixed grid of 1 ms, whatever the world's step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import RunError
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.truth.commands import Actuate
from bm_sensors.truth.records import STATIC
from bm_sensors.truth.state import State, at_rest
from bm_sensors.world.drive.base import Base
from bm_sensors.world.joints import JointModel
from bm_sensors.world.model import WorldModel
from bm_sensors.world.physics import constraints
from bm_sensors.world.physics.contacts import ContactReader
from bm_sensors.world.physics.drive_contacts import DriveContacts
from bm_sensors.world.physics.fast_bodies import FastBodies
from bm_sensors.world.physics.free_joints import FreeJoint
from bm_sensors.world.physics.geoms import Role
from bm_sensors.world.physics.guests import Guests
from bm_sensors.world.physics.model import SUBSTEP, DynamicsModel
from bm_sensors.world.physics.motors import Motor
from bm_sensors.world.physics.mujoco_model import mujoco_model
from bm_sensors.world.physics.selection import Selection
from bm_sensors.world.physics.settings import EVERY_JOINT, DynamicsSettings, gain_pairs
from bm_sensors.world.physics.substeps import Substep, SubstepMotion
from bm_sensors.world.rotors.flights import Flights

_H = SUBSTEP / SECOND
_MAX_SPIN = 0.3 / _H  # rad/s, beyond which a substep cannot follow gyroscopic forces


class _JointState(NamedTuple):
    """All that a joint takes from one compiled model to the next."""

    positions: Floats
    by_dof: list[Floats]


class Stepper:
    """One run of MuJoCo, from the initial states `bodies`.

    It reports the contacts of the `watched` entities.
    """

    def __init__(self, world: WorldModel, bodies: Floats, watched: Collection[str]) -> None:
        import mujoco

        mujoco.set_mju_user_warning(lambda text: None)  # which would write a log file
        self._mujoco = mujoco
        self._description = description = mujoco_model(world, bodies)
        self._contacts = ContactReader(watched)
        self._drive_contacts = DriveContacts(world)
        self._use(Selection(), {})
        self._inherited: dict[int, _JointState] = {}  # of guests, from an earlier stepper
        self.has_released = False  # whether the latest `load` let go of a guest

        self._free: dict[str, FreeJoint] = {}  # by entity
        self._motors: dict[tuple[str, str], Motor] = {}  # by entity and joint
        self.columns: list[int] = []  # of the motors' joints, in Truth
        self.flights = Flights(world)
        for index in description.trees:
            body = world.bodies[index]
            if body.joint is None:
                self._free[body.entity] = FreeJoint.of(self._model, index)
                self._free[body.entity].set(self._data, State.unpack(bodies[index]))
            elif not world.is_rotor(index):
                dynamics = world.entities[body.entity].dynamics
                assert dynamics is not None
                self._add_motor(body.joint, self._model.joint(str(index)), dynamics.settings)
        self.free_bodies = [joint.body for joint in self._free.values()]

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

    def take_over(
        self, previous: Stepper, kept: Collection[str], bodies: Collection[int], now: int
    ) -> None:
        """Go on with the `kept` entities and these `bodies` as in an earlier model's stepper."""
        for entity, joint in self._free.items():
            if entity in kept:
                self._restore(joint, previous._saved(previous._free[entity]))
        for key, motor in self._motors.items():
            if key[0] in kept:
                earlier = previous._motors[key]
                self._restore(motor, previous._saved(earlier))
                earlier.qpos_index, earlier.dof = motor.qpos_index, motor.dof
                self._motors[key] = earlier
        self._inherited = {b: s for b, s in previous._guest_states().items() if b in bodies}
        self._wrenches |= {name: w for name, w in previous._wrenches.items() if name in kept}
        self._script = [(t, c) for t, c in self._script if t >= now or c.entity not in kept]
        self.flights.take_over(previous.flights, kept)
        self._contacts.take_over(previous._contacts)
        self._was_in_impact = previous._was_in_impact

    def set_pose(self, entity: str, X_WB: Pose) -> None:
        """Put a free base at a pose, with it and its joints at rest."""
        joint = self._free[entity]
        joint.set(self._data, State.unpack(at_rest()).seen_from(X_WB))
        dofs = self._tree_of_dof == self._tree_of_dof[joint.dof]
        self._data.qvel[dofs] = self._data.qacc_warmstart[dofs] = self._acceleration[dofs] = 0
        self.flights.restart(entity)
        self._latest = None

    def load(self, selection: Selection | None, bodies: Floats, bases: Mapping[int, Base]) -> None:
        """Hold another selection, or with None, no guest. A new guest starts as in `bodies`."""
        guests, self._inherited = self._guest_states(), {}
        joints: list[FreeJoint | Motor] = [*self._free.values(), *self._motors.values()]
        states = [self._saved(joint) for joint in joints]
        self._use(selection or Selection(), bases)
        for joint, state in zip(joints, states, strict=True):
            self._restore(joint, state)
        for body, guest in self.guests.simulated.items():
            if body in guests:
                self._restore(guest, guests[body])
                self._model.dof_frictionloss[guest.dofs] = 0
            else:
                guest.set(self._data, State.unpack(bodies[body]))
        self.has_released = not guests.keys() <= self.guests.simulated.keys()
        self._latest = None

    def forget(self, body: int) -> None:
        """Drop the state of a guest that has been put elsewhere. `load` must follow."""
        self.guests.simulated.pop(body, None)
        self._inherited.pop(body, None)

    def place_guests(self, bodies: Floats, gravity: float) -> None:
        """Take the states of what MuJoCo does not move. They carry on until the next call."""
        self._model.opt.gravity[2] = -gravity
        self.guests.place(self._data, bodies, gravity)

    def is_carried(self, body: int) -> bool:
        """Return whether a falling drive's underside rested on anything in the latest substep."""
        return self.guests.tractions[body] in self._drive_contacts.underfoot.values()

    def advance(self, knots: list[int]) -> list[Substep]:
        """Step on, and return the substep that holds each piece between `knots`."""
        substeps = []
        for piece, start in enumerate(knots[:-1]):
            if self._latest is None or start % SUBSTEP == 0:
                self._latest = self._substep(start, piece)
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
        motion = SubstepMotion(knots, substeps)
        if self._motors:
            joints[:, :, self.columns] = motion.of_motors(self._motors.values())
        self.flights.write_joints([substep.spins for substep in substeps], motion.t, joints)
        free = [*self._free.values(), *self.guests.simulated.values()]
        if free:
            roots[:, :, [joint.body for joint in free]] = motion.of_bodies(free).pack()

    def _use(self, selection: Selection, bases: Mapping[int, Base]) -> None:
        """Step the model of a selection from now on, with new data."""
        description = self._description
        compiled = description.compile(selection)
        self._model = model = compiled.model
        self._data = self._mujoco.MjData(model)
        self.guests = Guests(compiled, selection, description.carriers, bases)
        self._fast_bodies = FastBodies(model, compiled.geoms)
        self._drive_contacts.use(compiled.geoms, self.guests.tractions)
        self._friction = model.geom_friction[:, 0].tolist()
        self._friction_varies = len(set(self._friction)) > 1
        self._acceleration = np.zeros(model.nv)
        self._no_impact = np.zeros(model.nv, bool)

        trees = description.trees | {body: body for body in self.guests.simulated}
        bodies = (int(model.body(index).name) for index in model.dof_bodyid)
        self._tree_of_dof = np.array([trees.get(body, STATIC) for body in bodies], int)
        masses: dict[int, float] = defaultdict(float)
        for body, tree in trees.items():
            masses[tree] += (description.masses.get(body) or compiled.masses[body]).mass
        self._contacts.use(compiled.geoms, masses)
        simulated = [geom for geom in compiled.geoms if geom.tree != STATIC]
        self.links = {geom.piece.link.path for geom in simulated}
        standing = {body for body, role in selection.guests if role is Role.STANDING}
        self.standing_links = {geom.piece.link.path for geom in simulated if geom.tree in standing}

    def _guest_states(self) -> dict[int, _JointState]:
        states = {body: self._saved(joint) for body, joint in self.guests.simulated.items()}
        return states | self._inherited

    def _views(self, joint: FreeJoint | Motor) -> _JointState:
        model, data = self._model, self._data
        nq, nv = (7, 6) if isinstance(joint, FreeJoint) else (1, 1)
        arrays = (data.qvel, data.qacc_warmstart, data.qfrc_applied, self._acceleration)
        by_dof = [a[joint.dof :][:nv] for a in (*arrays, model.dof_frictionloss, model.dof_damping)]
        return _JointState(data.qpos[joint.qpos_index :][:nq], by_dof)

    def _saved(self, joint: FreeJoint | Motor) -> _JointState:
        views = self._views(joint)
        return _JointState(views.positions.copy(), [view.copy() for view in views.by_dof])

    def _restore(self, joint: FreeJoint | Motor, state: _JointState) -> None:
        views = self._views(joint)
        views.positions[:] = state.positions
        for view, values in zip(views.by_dof, state.by_dof, strict=True):
            view[:] = values

    def _add_motor(self, joint: JointModel, mujoco_joint: Any, settings: DynamicsSettings) -> None:
        qpos_index, dof = int(mujoco_joint.qposadr[0]), int(mujoco_joint.dofadr[0])
        self._data.qpos[qpos_index] = joint.position + joint.velocity * _H / 2
        self._data.qvel[dof] = joint.velocity
        motor = Motor(joint.joint, qpos_index, dof, settings.max_joint_acceleration)
        self._motors[joint.entity, joint.joint.name] = motor
        self.columns.append(joint.column)
        if settings.hold and not (joint.joint.mimic or joint.joint.name in settings.passive):
            if joint.velocity:
                motor.command(self._model, self._data, "velocity", joint.velocity)
            else:
                motor.command(self._model, self._data, "position", joint.position)

    def _substep(self, time: int, piece: int) -> Substep:
        mujoco, model, data = self._mujoco, self._model, self._data
        while self._script and self._script[-1][0] <= time:
            self.command(self._script.pop()[1])
        middle, before = data.qpos.copy(), data.qvel.copy()
        self.flights.prepare(model, data)
        tyres = self.guests.hold(data, piece)
        self._fast_bodies.look_ahead(model, data)
        mujoco.mj_step1(model, data)
        self._edit_contacts()
        # Gyroscopic forces from the velocity at the start would feed energy into a tumbling body.
        qvel = data.qvel
        qvel += self._acceleration * (_H / 2)
        np.maximum(np.minimum(qvel, _MAX_SPIN), -_MAX_SPIN, out=qvel)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 0, data.qfrc_bias)
        qvel[:] = before
        if tyres or self._motors or self._wrenches:
            self._actuate(middle.tolist(), before.tolist(), tyres)
        spins = self.flights.push(data, time)
        mujoco.mj_step2(model, data)
        self._acceleration = (qvel - before) / _H

        contacts, trees = self._contacts.read(data, self._drive_contacts.on_ground)
        in_impact = self._no_impact
        for tree in trees:
            in_impact = in_impact | (self._tree_of_dof == tree)
        # Half of an impact's change of velocity falls at the end of its substep.
        impact = bool(trees) or self._was_in_impact
        self._was_in_impact = bool(trees)
        velocities = np.array((before, qvel))
        return Substep(middle, velocities, spins, in_impact, contacts, impact, *self._efforts())

    def _edit_contacts(self) -> None:
        model, data = self._model, self._data
        changed = False
        if self._friction_varies and data.ncon:
            changed = constraints.use_lower_friction(data, self._friction)
        changed |= self._fast_bodies.edit(model, data)
        changed |= self._drive_contacts.edit(data)
        if changed:
            constraints.rebuild_rows(model, data)
        constraints.ease_out_of_overlaps(data)
        self._fast_bodies.aim(data)
        self._drive_contacts.aim(data)
        constraints.keep_sliding_flat(data)

    def _efforts(self) -> tuple[dict[str, Floats], dict[int, float]]:
        if not self._reports_efforts:
            return {}, {}
        thrusts = {entity: wrench[0].copy() for entity, wrench in self._wrenches.items()}
        forces = constraints.joint_constraint_forces(self._data) if self._motors else {}
        efforts = {}
        for column, motor in zip(self.columns, self._motors.values(), strict=True):
            if not motor.is_tied:
                efforts[column] = float(self._data.qfrc_applied[motor.dof])
            else:
                efforts[column] = forces[motor.dof]
        self.flights.add_efforts(thrusts, efforts)
        return thrusts, efforts

    def _actuate(
        self, positions: list[float], velocities: list[float], accelerations: dict[int, float]
    ) -> None:
        """`accelerations` already holds those of the drives, by degree of freedom."""
        data = self._data
        for entity, wrench in self._wrenches.items():
            body = self._free[entity].mujoco_body
            data.xfrc_applied[body] = (wrench @ data.xmat[body].reshape(3, 3).T).ravel()
        if self._motors:
            accelerations |= {
                motor.dof: motor.acceleration(positions[motor.qpos_index], velocities[motor.dof])
                for motor in self._motors.values()
                if motor.is_tied
            }
            for motor in self._motors.values():
                motor.push(self._model, data, positions[motor.qpos_index], velocities[motor.dof])
        if accelerations:
            constraints.set_joint_accelerations(data, accelerations)
