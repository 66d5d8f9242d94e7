"""Steps the world and yields Truth."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import GRID
from bm_sensors.truth.commands import (
    Actuate,
    Command,
    CorrectClock,
    ExternalJoints,
    ExternalPose,
    InjectFault,
    SetSwitch,
    SetTwist,
)
from bm_sensors.truth.records import GROUND, QUANTITIES, UNFELT, Contact, Segment, Truth
from bm_sensors.truth.state import State
from bm_sensors.world.clocks import Clock
from bm_sensors.world.contacts.finder import ContactFinder
from bm_sensors.world.contacts.shapes import contact_shapes
from bm_sensors.world.contacts.sweep import SweptContacts
from bm_sensors.world.drive.base import Drive
from bm_sensors.world.drive.wheel_loads import supports
from bm_sensors.world.faults import FaultBoard, FaultPlan, FaultSettings
from bm_sensors.world.kinematics import Kinematics, subdivide
from bm_sensors.world.model import Efforts, WorldModel
from bm_sensors.world.physics.mujoco_model import SUBSTEP
from bm_sensors.world.physics.settings import Actuation
from bm_sensors.world.physics.stepper import Physics, Substep
from bm_sensors.world.switches import Switchboard

_FASTEST_COMMAND = 1000.0
_GRAVITY = QUANTITIES.index("gravity")
_NO_GAUGES = np.empty((2, 0))


def watched_entities(model: WorldModel, sensed: Collection[str]) -> frozenset[str]:
    """The `sensed` entities, the drives, and whatever a drive carries."""
    driven = {
        link.entity
        for link in model.links()
        if any(model.entities[above.entity].drive for above in link.ancestry())
    }
    return frozenset(driven | model.entities.keys() & sensed)


class World:
    """`sensed` names the entities, besides drives, whose contacts someone needs. Where it also
    holds the `ENTITY/LINK` of a drive's wheel or caster, Truth has the weight on that.

    Radios add to `corrections`, which it takes up at the start of each step.
    """

    def __init__(
        self,
        model: WorldModel,
        step: int,
        epoch: int,
        seed: int,
        sensed: Collection[str],
        corrections: list[Command] | None = None,
        faults: FaultPlan | None = None,
    ) -> None:
        self._seed, self._corrections = seed, [] if corrections is None else corrections
        self._model = model
        self._step = step
        self._sensed = sensed
        # The entities of which Truth holds every contact.
        self.watched = watched_entities(model, sensed)
        self._fault_plan = faults or FaultPlan({})
        self._kinematics = Kinematics(model)
        self.followers = {n: e.external.follower() for n, e in model.entities.items() if e.external}
        self._fed = [follower for follower in self.followers.values() if not follower.settings.bag]
        self._steps_done = 0
        self._begin(epoch)

    @property
    def contacts(self) -> tuple[Contact, ...]:
        """The collisions at the end of the latest step."""
        return tuple(c for c in self._contacts if c.collision != UNFELT and c.other != GROUND)

    def reset(self, epoch: int | None = None) -> None:
        """Start again. By default the clock goes on, and skips a step so that no stamp repeats."""
        self._begin(self.epoch + self.time + self._step if epoch is None else epoch)

    def check(self, command: Command) -> None:
        """Raise `ValueError` or `InputError` if `step` would refuse the command."""
        match command:
            case SetTwist(entity, linear, angular, lateral):
                if entity not in self._drives:
                    raise ValueError(unknown("drive", entity, self._drives))
                if self._drives[entity].model.settings.commands is not None:
                    raise ValueError(f"'{entity}' follows its scripted commands")
                if not math.hypot(linear, angular, lateral) <= _FASTEST_COMMAND:
                    raise ValueError(f"the command ({linear}, {angular}) is not a plausible speed")
            case Actuate(entity):
                dynamic = {n: e.dynamics for n, e in self._model.entities.items() if e.dynamics}
                if entity not in dynamic:
                    raise ValueError(unknown("entity with dynamics", entity, dynamic))
                if dynamic[entity].settings.commands is not None:
                    raise ValueError(f"'{entity}' follows its scripted commands")
                dynamic[entity].check(command)
            case ExternalPose(entity) | ExternalJoints(entity):
                fed = {n: f for n, f in self.followers.items() if not f.settings.bag}
                if entity not in fed:
                    raise ValueError(unknown("external entity without a bag", entity, fed))
                if isinstance(command, ExternalPose):
                    fed[entity].check_pose(command.position, command.quaternion)
                else:
                    fed[entity].check_joints(dict(command.positions))
            case InjectFault():
                self._fault_plan.resolve(command, self.time)
            case SetSwitch(holder, name):
                self._switches.check(holder, name)

    def _apply(self, command: Command) -> None:
        match command:
            case SetTwist(entity, linear, angular, lateral):
                self._drives[entity].command(linear, angular, lateral)
            case Actuate(entity):
                assert self._physics is not None
                self._physics.command(entity, command)
            case ExternalPose(entity, time, position, quaternion):
                self.followers[entity].add_pose(time, position, quaternion)
            case ExternalJoints(entity, time, positions):
                self.followers[entity].add_joints(time, dict(positions))
            case InjectFault():
                self._faults.inject(command, self.time)
            case SetSwitch(holder, name, on):
                self._switches.set(holder, name, on)
            case CorrectClock(clock):
                self._clocks[clock].correct(command, self.time)

    def _at_once(self, command: Command) -> None:
        self.check(command)
        self._apply(command)

    def command(self, entity: str, linear: float, angular: float, lateral: float = 0.0) -> None:
        self._at_once(SetTwist(entity, linear, angular, lateral))

    def actuate(self, entity: str, command: Actuation) -> None:
        self._at_once(command.command(entity))

    def inject(self, fault: FaultSettings) -> None:
        self._at_once(fault.command())

    def switch(self, holder: str, name: str, on: bool) -> None:
        self._at_once(SetSwitch(holder, name, on))

    def step(self, commands: Sequence[Command] = ()) -> Truth:
        """Apply the commands in order, advance by one step, and return its Truth."""
        commands = [*commands, *self._corrections]
        self._corrections.clear()
        for command in commands:
            self.check(command)
        for command in commands:
            self._apply(command)
        end = self.time + self._step
        self._faults.begin_step(self.time, end)
        for follower in self._fed:
            follower.forget(self.time)
        segments = []
        while self.time < end:
            segments += self._segments(end)
        if commands:
            segments[0] = replace(segments[0], commands=tuple(commands))
        self._steps_done += 1
        return Truth(self._steps_done - 1, self.epoch, tuple(segments), self._faults.current)

    def _begin(self, epoch: int) -> None:
        self.epoch, self.time = epoch, 0
        self._corrections.clear()
        key = RandomKey((self._seed, "/clock"))  # which no sensor can be called
        self._clocks = [Clock(c.settings, key.child(c.entity)) for c in self._model.clocks.values()]
        self._switches = Switchboard(self._model.switches)
        self._knots = sorted((*self._model.environment.knots, *self._switches.knots))
        self._drives = {
            drive.entity: Drive(drive, self._model, RandomKey((self._seed, "/drive", drive.entity)))
            for drive in self._model.drives()
        }
        self._meters = [start() for start in self._model.meters]
        self._faults = FaultBoard(self._fault_plan)
        for follower in self._fed:
            follower.clear()
        initial = self._kinematics.own_motions(0, 0, self._drives, self.followers)
        self.bodies: Floats = self._kinematics.compose(*initial)[1]
        dynamic = {name for name, entity in self._model.entities.items() if entity.dynamics}
        self._physics = Physics(self._model, self.bodies, self.watched) if dynamic else None
        self._contacts: tuple[Contact, ...] = ()
        sensed = set(self._sensed) - dynamic
        shapes = contact_shapes(self._model) if self.watched else []
        solids = shapes if sensed or self._drives else []
        self._finder = ContactFinder(solids, sensed, State.unpack(self.bodies).pose)
        simulated = self._physics.links if self._physics else ()
        self._sweep = SweptContacts(self._model, self.watched, shapes, simulated)
        self._supports = supports(self._model, self._sensed, self.bodies)

    def _segments(self, limit: int) -> list[Segment]:
        """Up to the next knot. Dynamics cuts that stretch into its substeps."""
        start, drives = self.time, list(self._drives.values())
        knots = [motion.next_knot(start) for _, motion in self._kinematics.motions]
        knots += (
            self._faults.next_knot(start),
            *self._knots[bisect_right(self._knots, start) :][:1],
        )
        # The grid keeps interpolation accurate however long the step is.
        end = min(limit, (start // GRID + 1) * GRID, *filter(None, knots))
        weather = self._weather(start, start)[0]
        for index, drive in enumerate(drives):
            end = drive.plan(end, self._finder, drives[:index], weather)
        contacts = self._finder.contacts({p: load for d in drives for p, load in d.loads.items()})
        for each in self._supports:
            contacts += each.contacts(self.bodies, float(weather[_GRAVITY]))
        impact = any(drive.impact for drive in drives)
        rows, joints = self._kinematics.own_motions(start, end, self._drives, self.followers)
        if self._physics is None:
            segments = self._scripted(start, end, rows, joints, contacts, impact)
        else:
            if impact or start % GRID == 0:
                now = self._kinematics.just_after(self.bodies, rows[0], joints[0])
                self._physics.surround(now, weather[_GRAVITY])
            cuts = [start, *range((start // SUBSTEP + 1) * SUBSTEP, end, SUBSTEP), end]
            rows, joints = subdivide(rows, joints, cuts)
            substeps = self._physics.advance(cuts)
            self._physics.fill(cuts, substeps, rows, joints)
            bodies, segments = self._kinematics.compose(rows, joints), []
            contacts = tuple(c for c in contacts if self._stands(c, self._physics))
            known = (*contacts, *substeps[0].contacts)
            swept = self._sweep.touches(cuts, bodies, known)
            for i, substep in enumerate(substeps):
                found = tuple(
                    touch.contact for touch in swept if cuts[i] <= touch.time < cuts[i + 1]
                )
                touches = (contacts + substep.contacts + found, impact or substep.impact)
                segment = self._segment(cuts[i], cuts[i + 1], bodies[i], joints[i], *touches)
                segments.append(self._metered(segment, substep))
                contacts, impact = tuple(replace(c, impulse=0.0) for c in contacts), False
        self.time, self.bodies, self._contacts = end, segments[-1].bodies[1], segments[-1].contacts
        self._finder.move(State.unpack(self.bodies).pose)
        return segments

    def _scripted(
        self,
        start: int,
        end: int,
        rows: Floats,
        joints: Floats,
        contacts: tuple[Contact, ...],
        impact: bool,
    ) -> list[Segment]:
        """Without dynamics there is one segment, or more where a touch begins on the way."""
        bodies = self._kinematics.compose(rows, joints)
        swept = self._sweep.touches((start, end), bodies[None], contacts)
        if not swept:
            return [self._metered(self._segment(start, end, bodies, joints, contacts, impact))]
        # No sensor feels a visual, so none may notice a knot there either.
        felt = {touch.time for touch in swept if touch.contact.collision != UNFELT}
        cuts = sorted({start, end, *felt})
        pieces, piece_joints = bodies[None], joints[None]
        if len(cuts) > 2:
            rows, piece_joints = subdivide(rows, joints, cuts)
            pieces = self._kinematics.compose(rows, piece_joints)
        segments = []
        for i, (first, last) in enumerate(pairwise(cuts)):
            contacts += tuple(touch.contact for touch in swept if first <= touch.time < last)
            segment = self._segment(first, last, pieces[i], piece_joints[i], contacts, impact)
            segments.append(self._metered(segment))
            contacts, impact = tuple(replace(c, impulse=0.0) for c in contacts), False
        return segments

    def _stands(self, contact: Contact, physics: Physics) -> bool:
        """MuJoCo reports what touches its bodies, but not a drive that has stopped short of one."""
        if physics.links.isdisjoint((contact.link, contact.other)):
            return True
        return not contact.depth and bool(contact.force or contact.impulse)

    def _segment(
        self,
        start: int,
        end: int,
        bodies: Floats,
        joints: Floats,
        contacts: tuple[Contact, ...],
        impact: bool,
    ) -> Segment:
        environment, on = self._weather(start, end), self._switches.at(start)
        clocks = np.array([clock.states(start, end) for clock in self._clocks]).reshape(-1, 2, 3)
        others = (environment, clocks.swapaxes(0, 1), _NO_GAUGES, on, contacts, impact)
        return Segment(start, end, bodies, joints, *others)

    def _metered(self, segment: Segment, substep: Substep | None = None) -> Segment:
        if not self._meters:
            return segment
        stalls = {n: sum(load.force for load in d.loads.values()) for n, d in self._drives.items()}
        efforts = Efforts(stalls, *(substep.efforts if substep else ({}, {})))
        gauges = np.hstack([meter.advance(segment, efforts) for meter in self._meters])
        return replace(segment, gauges=gauges)

    def _weather(self, start: int, end: int) -> Floats:
        return self._faults.weather(start, self._model.environment.at(start, end))
