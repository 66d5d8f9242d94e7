"""The `dynamics` motion, which hands entities to MuJoCo."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import GRID
from bm_sensors.truth.commands import Actuate, Command, SetTwist
from bm_sensors.truth.records import QUANTITIES, STATIC, Contact
from bm_sensors.world.kinematics import Kinematics, subdivide
from bm_sensors.world.meters import Efforts
from bm_sensors.world.model import WorldModel
from bm_sensors.world.motion.base import Conditions, Interactions, Motion, Stretch, Subdivision
from bm_sensors.world.physics.model import SUBSTEP, DynamicsModel
from bm_sensors.world.physics.stepper import Stepper
from bm_sensors.world.rotors.flights import check_twist

_GRAVITY = QUANTITIES.index("gravity")


class DynamicsMotion(Motion):
    """Advances all entities with dynamics, and reports the contacts of the `watched` entities.

    It must advance after every other motion, whose bodies push and carry its own.
    """

    command_types = (Actuate,)

    def __init__(self, world: WorldModel, kinematics: Kinematics, watched: Collection[str]) -> None:
        self._world = world
        self._kinematics = kinematics
        self._watched = watched
        self._entities = {entity.name: entity for entity in world.moved_by(DynamicsModel)}
        self._simulated = np.zeros(len(world.bodies), bool)  # by dynamics, or carried by it
        for index, body in enumerate(world.bodies):
            carried = body.mount.body != STATIC and self._simulated[body.mount.body]
            self._simulated[index] = carried or body.entity in self._entities

    def __len__(self) -> int:
        return len(self._entities)

    def claims(self, command: Command) -> bool:
        """Claim the twists of its multirotors, which would otherwise go to the drives."""
        if not isinstance(command, SetTwist) or command.entity not in self._entities:
            return False
        return self._entities[command.entity].model.multirotor is not None

    def check(self, command: Command) -> None:
        """Refuse a command for an unknown or scripted entity, or one that it cannot obey."""
        if isinstance(command, SetTwist):
            check_twist(command, self._entities[command.entity].model)
            return
        assert isinstance(command, Actuate)
        if command.entity not in self._entities:
            raise ValueError(unknown("entity with dynamics", command.entity, self._entities))
        model = self._entities[command.entity].model
        if model.settings.commands is not None:
            raise ValueError(f"'{command.entity}' follows its scripted commands")
        model.check(command)

    def apply(self, command: Command) -> None:
        """Set the thrust, the torque, the joint targets or the twist, from the next substep on."""
        if isinstance(command, SetTwist):
            self._stepper.flights.set_twist(command)
            return
        assert isinstance(command, Actuate)
        self._stepper.command(command)

    def place(self, stretch: Stretch) -> None:
        """Write the initial pose and velocity of each free base."""
        for entity in self._entities.values():
            if entity.model.start is not None:
                stretch.roots[:, entity.body] = entity.model.initial_state()

    def start(self, bodies: Floats) -> None:
        """Build MuJoCo's model, with every body in its initial state."""
        self._stepper = Stepper(self._world, bodies, self._watched)
        self._is_new = True

    def take_over(self, previous: DynamicsMotion, kept: Collection[str], now: int) -> None:
        """Give MuJoCo's new model the states and the commands of the entities that were there."""
        if len(previous):
            self._stepper.take_over(previous._stepper, kept, now)

    def set_pose(self, entity: str, X_WB: Pose) -> bool:
        """Put a free base at a pose, with it and its joints at rest."""
        if entity in self._entities:
            self._stepper.set_pose(entity, X_WB)
        return entity in self._entities

    def plan(self, now: Conditions, limit: int) -> int:
        """Keep the conditions for `advance`. Substeps subdivide a stretch, and never end it."""
        self._now = now
        return limit

    def advance(self, stretch: Stretch) -> None:
        """Step MuJoCo, and subdivide the stretch with each substep's states and contacts."""
        start, end = stretch.start, stretch.end
        if stretch.impact or start % GRID == 0 or self._is_new:
            self._is_new = False
            self._stepper.set_movers(self._bodies_after(stretch), self._now.environment[_GRAVITY])
        knots = [start, *range((start // SUBSTEP + 1) * SUBSTEP, end, SUBSTEP), end]
        roots, joints = subdivide(stretch, knots)
        self._stepper.flights.set_conditions(self._now.environment, self._now.flat)
        substeps = self._stepper.advance(knots)
        self._stepper.write_states(knots, substeps, roots, joints)
        interactions = [
            Interactions(s.contacts, s.impact, Efforts(stretch.stalls, s.thrusts, s.joint_efforts))
            for s in substeps
        ]
        stretch.subdivision = Subdivision(knots, roots, joints, interactions)
        stretch.contacts = tuple(filter(self._unknown_to_mujoco, stretch.contacts))

    def _bodies_after(self, stretch: Stretch) -> Floats:
        """Return the bodies' states just after the stretch's first knot, where a speed may jump."""
        if self._simulated.all():
            return self._now.bodies
        scripted = self._kinematics.compose(stretch.roots[0].copy(), stretch.joints[0])
        return np.where(self._simulated[:, None], self._now.bodies, scripted)

    def _unknown_to_mujoco(self, contact: Contact) -> bool:
        """MuJoCo reports what touches its bodies, but not a drive that has stopped short of one."""
        if self._stepper.links.isdisjoint((contact.link, contact.other)):
            return True
        return not contact.depth and bool(contact.force or contact.impulse)
