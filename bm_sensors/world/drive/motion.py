"""The `drive` motion: for each robot, a controller on a base."""

from __future__ import annotations

import math
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import Pose
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import GRID
from bm_sensors.truth.commands import Command, SetTwist, SetWheels
from bm_sensors.truth.corners import Corner
from bm_sensors.truth.records import QUANTITIES, Contact
from bm_sensors.world.contacts.finder import ContactFinder
from bm_sensors.world.contacts.ground import fixed_surfaces
from bm_sensors.world.drive.base import Base, Roll
from bm_sensors.world.drive.controller import Controller, Coordinate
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
        self._controllers = {drive.name: Controller(drive.model) for drive in drives}
        is_small = len(drives) <= MAX_DRIVES_WITH_RAMP_KNOTS
        self._ramp_knots = {d.name: is_small or _needs_knots(world, d.name) for d in drives}
        self._bases = [
            Base(
                drive.model,
                _centre_of_mass(world, drive.name),
                self._controllers[drive.name],
                fixed_surfaces(world),
                finder,
                RandomKey((seed, "/drive", drive.name)),
                ramp_knots=self._ramp_knots[drive.name],
            )
            for drive in drives
        ]
        self._bodies = np.array([drive.body for drive in drives], int)
        self._wheel_loads: list[WheelLoads] = []
        self._ground_contacts: tuple[Contact, ...] = ()
        self._flat: frozenset[str] | None = None  # as the controllers last heard

        # The wheel and steering angles of all drives are gathered in one array.
        columns, angles, gains = [], [], []
        first = 0
        for drive in drives:
            for joint in world.entities[drive.name].joints.values():
                if joint.wheel is not None:
                    columns.append(joint.column)
                    angles.append(first + joint.wheel)
                    gains.append(joint.gain)
            first += len(drive.model.wheels) + len(drive.model.pivots)
        self._joint_columns = np.array(columns, int)
        self._joint_angles = np.array(angles, int)
        self._joint_gains = np.array(gains)[:, None]

    def __len__(self) -> int:
        return len(self._bases)

    def deflectable(self) -> dict[int, Base]:
        """Return the bases that are not `kinematic`, by the body of each one's root link."""
        bases = zip(self._bodies.tolist(), self._bases, strict=True)
        return {body: base for body, base in bases if not base.model.settings.kinematic}

    def check(self, command: Command) -> None:
        """Refuse a twist for an unknown or scripted drive, or at an implausible speed."""
        assert isinstance(command, SetTwist)
        entity, linear, angular = command.entity, command.linear, command.angular
        if entity not in self._controllers:
            raise ValueError(unknown("drive", entity, self._controllers))
        if self._controllers[entity].is_scripted:
            raise ValueError(f"'{entity}' follows its scripted commands")
        if not math.hypot(linear, angular, command.lateral) <= _MAX_COMMAND:
            raise ValueError(f"the command ({linear}, {angular}) is not a plausible speed")

    def apply(self, command: Command) -> None:
        """Give a twist or wheel rates to its drive's controller."""
        if isinstance(command, SetWheels):
            self._controllers[command.entity].command_wheels(dict(command.targets))
            return
        assert isinstance(command, SetTwist)
        self._controllers[command.entity].command(command.linear, command.angular, command.lateral)

    def start(self, bodies: Floats) -> None:
        """Find the wheels and casters whose share of the weight a sensor reads."""
        self._wheel_loads = sensed_wheel_loads(self._world, self._sensed, bodies)

    def take_over(self, previous: DriveMotion, kept: Collection[str], now: int) -> None:
        """Take the base and the controller of each drive that was there before."""
        old = {base.model.entity: base for base in previous._bases}
        for index, name in enumerate(self._controllers):
            if name in kept:
                self._bases[index] = old[name]
                self._controllers[name] = previous._controllers[name]
                surfaces = fixed_surfaces(self._world)
                old[name].move_into(surfaces, self._finder, self._ramp_knots[name])
            else:
                self._bases[index].begin(now)

    def set_pose(self, entity: str, X_WB: Pose) -> bool:
        """Stand a drive at a pose. One with scripted commands leaves them."""
        for base in self._bases:
            if base.model.entity == entity:
                base.set_pose(X_WB)
        return entity in self._controllers

    def settled(self, entity: str) -> Floats | None:
        """Return the state in which a drive stands on the ground."""
        [base] = [base for base in self._bases if base.model.entity == entity]
        return base.root_state()

    def plan(self, now: Conditions, limit: int) -> int:
        """Let each drive choose its accelerations, and return the earliest knot."""
        if now.flat != self._flat and now.time % GRID == 0:
            self._flat = now.flat
            for name, controller in self._controllers.items():
                controller.is_powered = name not in now.flat
        for base in self._bases:
            limit = base.plan(limit, now.environment)
        self._ground_contacts = ()
        for loads in self._wheel_loads:
            base = next(base for base in self._bases if base.model.entity == loads.entity)
            if not base.is_falling:
                loads.use_floor(base.floor)
                gravity = float(now.environment[_GRAVITY])
                self._ground_contacts += loads.contacts(now.bodies, gravity)
        return limit

    def advance(self, stretch: Stretch) -> None:
        """Move the drives, and write their roots, wheels and steering."""
        roots = []
        angles_before: list[Coordinate] = []
        angles_after: list[Coordinate] = []
        for base in self._bases:
            rolls = base.advance(stretch.end)
            roots.append((rolls[0].states[0], rolls[-1].states[1]))
            angles_before += rolls[0].before
            angles_after += rolls[-1].after
            if len(rolls) > 1:
                self._add_corners(stretch, base.model.entity, rolls)
        stretch.roots[:, self._bodies] = np.array(roots).swapaxes(0, 1)
        angles = np.array((angles_before, angles_after)).take(self._joint_angles, 1)
        stretch.joints[:, self._joint_columns] += self._joint_gains * angles
        stretch.contacts += self._ground_contacts

    def _add_corners(self, stretch: Stretch, name: str, rolls: list[Roll]) -> None:
        entity = self._world.entities[name]
        for first, second in pairwise(rolls):
            sides = np.array((first.states[1], second.states[0]))
            stretch.body_corners += (Corner(first.end, entity.root.anchor.body, sides),)
            for joint in entity.joints.values():
                if joint.wheel is not None:
                    angles = np.array((first.after[joint.wheel], second.before[joint.wheel]))
                    sides = stretch.joints[:, joint.column] + joint.gain * angles
                    stretch.joint_corners += (Corner(first.end, joint.column, sides),)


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
