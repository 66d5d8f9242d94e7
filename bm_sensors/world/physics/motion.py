"""The motion that hands bodies to MuJoCo: those with `dynamics`, and all that is being pushed."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import GRID
from bm_sensors.truth.commands import Actuate, Command, SetTwist
from bm_sensors.truth.records import FALL, GROUND, QUANTITIES, Contact
from bm_sensors.truth.state import State, at_rest
from bm_sensors.world.contacts.finder import ContactFinder
from bm_sensors.world.drive.base import Base
from bm_sensors.world.drive.motion import DriveMotion
from bm_sensors.world.kinematics import Kinematics, subdivide
from bm_sensors.world.loose import loose_bodies
from bm_sensors.world.meters import Efforts
from bm_sensors.world.model import WorldModel
from bm_sensors.world.motion.base import Conditions, Interactions, Motion, Stretch, Subdivision
from bm_sensors.world.physics.model import SUBSTEP, DynamicsModel
from bm_sensors.world.physics.selection import Selection, Selector

if TYPE_CHECKING:
    from bm_sensors.world.physics.stepper import Stepper

_GRAVITY = QUANTITIES.index("gravity")


class DynamicsMotion(Motion):
    """Advances what MuJoCo moves, and reports the contacts of the `watched` entities with it.

    It must advance after every other motion, whose bodies push and carry its own.
    """

    command_types = (Actuate,)

    def __init__(
        self,
        world: WorldModel,
        kinematics: Kinematics,
        watched: Collection[str],
        finder: ContactFinder,
        drives: DriveMotion,
    ) -> None:
        self._world = world
        self._kinematics = kinematics
        self._watched = watched
        self._finder, self._drives = finder, drives
        self._entities = {entity.name: entity for entity in world.moved_by(DynamicsModel)}
        self._loose = sorted(loose_bodies(world))
        self._loose_states: Floats | None = None  # on their mounts, once any has moved
        self._stepper: Stepper | None = None
        self._selection: Selection | None = None  # None while MuJoCo is not stepped
        self._is_new = True  # whether bodies have been placed since the latest stretch

    def __len__(self) -> int:
        return len(self._entities) + len(self._loose) + len(self._drives.deflectable())

    @property
    def is_idle(self) -> bool:
        """Whether MuJoCo holds nothing, and only a drive that nears something could change that."""
        return self._selection is None and not self._is_new and self._selector.is_idle

    def claims(self, command: Command) -> bool:
        """Claim the twists of its multirotors, which would otherwise go to the drives."""
        if not isinstance(command, SetTwist) or command.entity not in self._entities:
            return False
        return self._entities[command.entity].model.multirotor is not None

    def check(self, command: Command) -> None:
        """Refuse a command for an unknown or scripted entity, or one that it cannot obey."""
        if isinstance(command, SetTwist):
            from bm_sensors.world.rotors.flights import check_twist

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
            self._started().flights.set_twist(command)
            return
        assert isinstance(command, Actuate)
        self._started().command(command)

    def place(self, stretch: Stretch) -> None:
        """Write the initial pose and velocity of each free base."""
        for entity in self._entities.values():
            if entity.model.start is not None:
                stretch.roots[:, entity.body] = entity.model.initial_state()

    def start(self, bodies: Floats) -> None:
        """Build MuJoCo's model if anything has dynamics, with every body in its initial state."""
        self._start = bodies
        self._use_bases()
        if self._entities:
            self._started()

    def take_over(self, previous: DynamicsMotion, kept: Collection[str], now: int) -> None:
        """Go on with the states and the commands of the entities that were there."""
        self._use_bases()
        if not len(previous):
            return
        old, new = previous._world.bodies, self._world.bodies
        same = {row for row, body in enumerate(old[: len(new)]) if body is new[row]}
        self._selector.take_over(previous._selector, same)
        self._placements |= {b: count for b, count in previous._placements.items() if b in same}
        if previous._loose_states is not None:
            states = dict(zip(previous._loose, previous._loose_states, strict=True))
            rows = [states[row] if row in same else at_rest() for row in self._loose]
            self._loose_states = np.array(rows) if rows else None
        if previous._stepper:
            self._started().take_over(previous._stepper, kept, same, now)

    def set_pose(self, entity: str, X_WB: Pose) -> bool:
        """Put a free base at a pose, with it and its joints at rest."""
        self._is_new = True
        if entity in self._entities:
            self._started().set_pose(entity, X_WB)
        return entity in self._entities

    def plan(self, now: Conditions, limit: int) -> int:
        """Choose what MuJoCo is to hold. A new choice ends the stretch, if within a substep."""
        self._now = now
        if self._selector.needed:
            self._forget_placed_drives()
        selection = self._selector.select(now.time, now.bodies)
        self._is_new &= self._stepper is not None or selection is not None
        if selection == self._selection and not self._is_new:
            return limit
        if now.time % SUBSTEP and not self._is_new:
            return min(limit, now.time - now.time % SUBSTEP + SUBSTEP)
        self._started().load(selection, now.bodies, self._bases)
        self._placements = {body: base.placements for body, base in self._bases.items()}
        for body, base in self._bases.items():
            base.is_held = body in self._selector.needed
        self._selection, self._is_new = selection, True
        return limit

    def advance(self, stretch: Stretch) -> None:
        """Step MuJoCo, and subdivide the stretch with each substep's states and contacts."""
        if self._loose_states is not None:
            stretch.roots[:, self._loose] = self._loose_states
        is_new, self._is_new = self._is_new, False
        # What MuJoCo lets go of loses the last trace of its skid or its creep.
        stretch.impact |= is_new and self._started().has_released
        if self._selection is None:
            return
        stepper, start, end = self._started(), stretch.start, stretch.end
        if stretch.impact or start % GRID == 0 or is_new:
            stepper.place_guests(self._bodies_after(stretch), self._now.environment[_GRAVITY])
        knots = [start, *range((start // SUBSTEP + 1) * SUBSTEP, end, SUBSTEP), end]
        roots, joints = subdivide(stretch, knots)
        for body, traction in stepper.guests.tractions.items():
            traction.follow(State.unpack(roots[:, 0, body]).seen_from(self._mount(body)))
        stepper.flights.set_conditions(self._now.environment, self._now.flat)
        substeps = stepper.advance(knots)
        stepper.write_states(knots, substeps, roots, joints)

        free = (c for c in stretch.body_corners if c.row not in stepper.guests.simulated)
        stretch.body_corners = tuple(free)
        touching = self._share_contacts(stretch)
        interactions = []
        for step in substeps:
            contacts = step.contacts + _besides(touching, step.contacts)
            efforts = Efforts(step.thrusts, step.joint_efforts)
            interactions.append(Interactions(contacts, step.impact, efforts))
        stretch.subdivision = Subdivision(knots, roots, joints, interactions)
        self._hand_back(end, roots)

    def _started(self) -> Stepper:
        if self._stepper is None:
            from bm_sensors.world.physics.stepper import Stepper  # which many runs never need

            self._stepper = Stepper(self._world, self._start, self._watched)
        return self._stepper

    def _use_bases(self) -> None:
        self._bases: dict[int, Base] = self._drives.deflectable()
        self._selector = Selector(self._world, self._finder, self._bases)
        self._placements = {body: base.placements for body, base in self._bases.items()}

    def _forget_placed_drives(self) -> None:
        for body in self._selector.needed.keys() & self._bases.keys():
            if self._bases[body].placements != self._placements[body]:
                del self._selector.needed[body]
                if self._stepper:
                    self._stepper.forget(body)
                self._is_new = True

    def _mount(self, body: int) -> Pose:
        return self._world.bodies[body].mount.offset

    def _hand_back(self, end: int, roots: Floats) -> None:
        """Put the guests' states on their mounts, and tell those who go on from them."""
        stepper = self._started()
        for body in stepper.guests.simulated:
            states = State.unpack(roots[:, :, body])
            if body in self._bases and end % GRID == 0:
                last = State.unpack(roots[-1, 1, body])
                self._bases[body].deflect(last, stepper.is_carried(body))
            roots[:, :, body] = states.seen_from(self._mount(body).inverse()).pack()
        if any(body not in self._bases for body in stepper.guests.simulated):
            self._loose_states = roots[-1, 1, self._loose]
            self._loose_states[:, 12:] = 0

    def _bodies_after(self, stretch: Stretch) -> Floats:
        """Return the bodies' states just after the stretch's first knot, where a speed may jump."""
        if not self._started().guests.has_scripted:
            return self._now.bodies
        roots, stepper = stretch.roots[0].copy(), self._started()
        for body in (*stepper.guests.simulated, *stepper.free_bodies):
            state = State.unpack(self._now.bodies[body])
            roots[body] = state.seen_from(self._mount(body).inverse()).pack()
        joints = stretch.joints[0].copy()
        joints[stepper.columns] = self._now.joints[stepper.columns]
        return self._kinematics.compose(roots, joints)

    def _share_contacts(self, stretch: Stretch) -> list[Contact]:
        """Leave to MuJoCo the contacts of what it moves, and add one for each drive that fell.

        Return, without their loads, those of the drives that stand. Such a drive counts as
        touching from a little way off, where MuJoCo finds nothing.
        """
        stepper, kept, touching = self._started(), [], []
        for contact in stretch.contacts:
            pair = (contact.link, contact.other)
            if contact.other == GROUND or stepper.links.isdisjoint(pair):
                kept.append(contact)
            elif not stepper.standing_links.isdisjoint(pair):
                touching.append(replace(contact, depth=0.0, force=0.0))
        for body, traction in stepper.guests.tractions.items():
            if traction.base.has_fallen:
                link, point = self._world.bodies[body].name, self._now.bodies[body, :3].tolist()
                kept.append(Contact(link, FALL, FALL, tuple(point), (0.0, 0.0, 1.0), 0.0, 0.0, 0.0))
        stretch.contacts = tuple(kept)
        return touching


def _besides(contacts: list[Contact], known: Iterable[Contact]) -> tuple[Contact, ...]:
    if not contacts:
        return ()
    pairs = {(contact.link, contact.collision, contact.other) for contact in known}
    return tuple(c for c in contacts if (c.link, c.collision, c.other) not in pairs)
