"""The `drive` motion: for each robot, a controller on a base."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import Pose
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import GRID
from bm_sensors.truth.commands import Command, SetTwist, SetWheels
from bm_sensors.truth.corners import Corner
from bm_sensors.truth.records import QUANTITIES, Contact
from bm_sensors.truth.state import at_rest
from bm_sensors.world.contacts.finder import ContactFinder
from bm_sensors.world.contacts.ground import fixed_surfaces
from bm_sensors.world.drive.base import Base
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.drive.wheel_loads import WheelLoads, sensed_wheel_loads
from bm_sensors.world.inertia import drive_mass, payload
from bm_sensors.world.model import WorldModel
from bm_sensors.world.motion.base import Conditions, Motion, Stretch

# Every knot costs a state of every body, so a knot at the end of each speed ramp makes the cost
# of a fleet grow with the square of its size. In a larger fleet than this, a ramp ends in a
# corner of the robot's root link and wheels instead.
MAX_DRIVES_WITH_RAMP_KNOTS = 8

_MAX_COMMAND = 1000.0  # m/s or rad/s
_GRAVITY = QUANTITIES.index("gravity")


class DriveMotion(Motion):
    """Advances all drives in closed form. `DynamicsMotion` overrules those that it deflects."""

    command_types = (SetTwist, SetWheels)

    def __init__(
        self, world: WorldModel, finder: ContactFinder, seed: int, sensed: Collection[str]
    ) -> None:
        drives = world.moved_by(DriveModel)
        self._world = world
        self._finder = finder
        self._sensed = sensed
        is_small = len(drives) <= MAX_DRIVES_WITH_RAMP_KNOTS
        self.bases = {
            drive.name: Base(
                world.entities[drive.name],
                _centre_of_mass(world, drive.name),
                world,
                finder,
                RandomKey((seed, "/drive", drive.name)),
                ramp_knots=is_small or _needs_knots(world, drive.name),
            )
            for drive in drives
        }
        self._rollers = [base.roller for base in self.bases.values()]
        self._bodies = {drive.name: drive.body for drive in drives}
        self._wheel_loads: list[WheelLoads] = []
        self._ground_contacts: tuple[Contact, ...] = ()
        self._flat: frozenset[str] | None = None  # as the controllers last heard
        self._cornering: list[Base] = []  # those whose ramps may end within the coming stretch
        # Where one drive's states go that are no stretch's.
        self._spare = at_rest(2, len(world.bodies)), np.zeros((2, len(world.joints), 3))

    def __len__(self) -> int:
        return len(self.bases)

    @property
    def has_wheel_loads(self) -> bool:
        """Whether a sensor reads the weight on any wheel or caster."""
        return bool(self._wheel_loads)

    def deflectable(self) -> dict[int, Base]:
        """Return the bases that are not `kinematic`, by the body of each one's root link."""
        bases = self.bases.items()
        return {self._bodies[name]: b for name, b in bases if not b.model.settings.kinematic}

    def check(self, command: Command) -> None:
        """Refuse a twist for an unknown or scripted drive, or at an implausible speed."""
        assert isinstance(command, SetTwist)
        entity, linear, angular = command.entity, command.linear, command.angular
        if entity not in self.bases:
            raise ValueError(unknown("drive", entity, self.bases))
        if self.bases[entity].is_scripted and not command.takes_over:
            raise ValueError(f"'{entity}' follows its scripted commands")
        if not math.hypot(linear, angular, command.lateral) <= _MAX_COMMAND:
            raise ValueError(f"the command ({linear}, {angular}) is not a plausible speed")

    def apply(self, command: Command) -> None:
        """Give a twist or wheel rates to its drive's controller."""
        if isinstance(command, SetWheels):
            self.bases[command.entity].command_wheels(dict(command.targets))
            return
        assert isinstance(command, SetTwist)
        self.bases[command.entity].command(command.linear, command.angular, command.lateral)

    def start(self, bodies: Floats) -> None:
        """Find the wheels and casters whose share of the weight a sensor reads."""
        self._wheel_loads = sensed_wheel_loads(self._world, self._sensed, bodies)

    def take_over(self, previous: DriveMotion, kept: Collection[str], now: int) -> None:
        """Take the base of each drive that was there before."""
        for name, new in self.bases.items():
            if name in kept:
                self.bases[name] = old = previous.bases[name]
                old.move_into(fixed_surfaces(self._world), self._finder, new.ramp_knots)
            else:
                new.begin(now)
        self._rollers = [base.roller for base in self.bases.values()]

    def set_pose(self, entity: str, X_WB: Pose) -> bool:
        """Stand a drive at a pose. One with scripted commands leaves them."""
        if entity in self.bases:
            self.bases[entity].set_pose(X_WB)
        return entity in self.bases

    def settled(self, entity: str) -> Floats | None:
        """Return the state in which a drive stands on the ground."""
        roller = self.bases[entity].roller
        native.roll([roller], roller.time, 0, *self._spare)
        state: Floats = self._spare[0][0, self._bodies[entity]].copy()
        return state

    def plan(self, now: Conditions, limit: int) -> int:
        """Let each drive that is due choose its accelerations, and return the earliest knot."""
        time = now.time
        if now.flat != self._flat and time % GRID == 0:
            self._flat = now.flat
            for name, base in self.bases.items():
                base.set_power(name not in now.flat)
        for base in self.bases.values():
            if time >= base.due:
                base.plan(time, now.environment)
            if base.smooth_until < limit:
                if base.ramp_knots or base.is_held:
                    limit = base.smooth_until
                else:
                    limit = min(limit, base.knot)
                    self._cornering.append(base)
        if self._wheel_loads:
            self._weigh(now)
        return limit

    def advance(self, stretch: Stretch) -> None:
        """Move the drives, and write their roots, wheels and steering."""
        native.roll(self._rollers, stretch.start, 0, stretch.roots, stretch.joints)
        if self._cornering:
            self._turn_corners(stretch)
        native.roll(self._rollers, stretch.end, 1, stretch.roots, stretch.joints)
        stretch.contacts += self._ground_contacts

    def _weigh(self, now: Conditions) -> None:
        self._ground_contacts = ()
        for loads in self._wheel_loads:
            base = self.bases[loads.entity]
            if not base.is_falling:
                loads.use_floor(base.floor)
                gravity = float(now.environment[_GRAVITY])
                self._ground_contacts += loads.contacts(now.bodies, gravity)

    def _turn_corners(self, stretch: Stretch) -> None:
        """Take drives past the ends of their ramps within a stretch, and note a corner at each."""
        roots, joints = self._spare
        of_bodies, of_joints = [], []
        for base in self._cornering:
            name, rollers = base.model.entity, [base.roller]
            body, entity = self._bodies[name], self._world.entities[name]
            while base.smooth_until < stretch.end:
                time = base.smooth_until
                native.roll(rollers, time, 0, roots, joints)
                base.ramp()
                native.roll(rollers, time, 1, roots, joints)
                of_bodies.append(Corner(time, body, roots[:, body].copy()))
                for joint in entity.joints.values():
                    if joint.wheel is not None:
                        of_joints.append(Corner(time, joint.column, joints[:, joint.column].copy()))
        stretch.body_corners += tuple(of_bodies)
        stretch.joint_corners += tuple(of_joints)
        self._cornering.clear()


def _needs_knots(world: WorldModel, name: str) -> bool:
    """Whether a drive has what corners do not serve: a battery, or moving parts besides wheels."""
    carried = world.attached_to(name, carried=True)
    root = world.entities[name].root.anchor.body
    parts = (b for row, b in enumerate(world.bodies) if b.entity in carried and row != root)
    has_battery = any(world.entities[each].settings.battery for each in carried)
    return has_battery or any(part.joint is None or part.joint.wheel is None for part in parts)


def _centre_of_mass(world: WorldModel, name: str) -> Floats:
    entity = world.entities[name]
    return world.derived(
        (_centre_of_mass, name), lambda: drive_mass(world, entity, payload(world, entity)).centre
    )
