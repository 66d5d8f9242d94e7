"""The running world: it obeys commands, advances every entity, and returns Truth."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import GRID
from bm_sensors.truth.commands import Change, Command, CorrectClock, InjectFault, SetPose, SetSwitch
from bm_sensors.truth.corners import between
from bm_sensors.truth.records import (
    FALL,
    GROUND,
    STATIC,
    UNFELT,
    Contact,
    Fault,
    Segment,
    Truth,
    new_segment,
    new_truth,
)
from bm_sensors.truth.state import resting_at
from bm_sensors.world.clocks import Clock
from bm_sensors.world.coasting import Coasting
from bm_sensors.world.contacts.continuous import ContinuousContacts
from bm_sensors.world.contacts.finder import ContactFinder
from bm_sensors.world.drive.motion import DriveMotion
from bm_sensors.world.faults import FaultPlan, FaultSchedule
from bm_sensors.world.floor.placement import draw_poses
from bm_sensors.world.kinematics import Kinematics, subdivide
from bm_sensors.world.meters import Efforts
from bm_sensors.world.model import WorldModel
from bm_sensors.world.motion.base import Conditions, Motion, Stretch, Subdivision
from bm_sensors.world.motions import new_motions
from bm_sensors.world.power.meter import ElectricsMeter
from bm_sensors.world.switches import Switchboard

_NO_GAUGES = np.empty((2, 0))
_NO_CLOCKS = np.empty((2, 0, 3))
_NO_EFFORTS = Efforts({}, {})
_NOBODY: frozenset[str] = frozenset()


class World:
    """One run of a world. Each `step` advances every entity and returns that step's Truth.

    `step` is the length of a step and `epoch` the stamp of scenario time 0, both in nanoseconds.
    Contacts are found for drives, for what they carry, and for the entities named in `sensed`.
    Where `sensed` holds the `ENTITY/LINK` of a wheel or a caster, Truth also has the weight on it.
    Unless it is `continuous`, it looks for them only at knots, and among collision shapes.
    """

    _changes: list[Change]  # since the latest step
    _placed: set[str]  # the bodies that those have moved
    _commands: tuple[Command, ...]  # of this step, until its first segment has them
    _faults: FaultSchedule
    _is_steady: bool  # whether the environment is `_steady` throughout this step

    def __init__(
        self,
        model: WorldModel,
        step: int,
        epoch: int,
        seed: int,
        sensed: Collection[str],
        faults: FaultPlan | None = None,
        *,
        continuous: bool = True,
    ) -> None:
        self._is_continuous = continuous
        self._initial = (model, sensed, faults or FaultPlan({}))
        self._step = step
        self._seed = seed
        self._steps_done = 0
        self._start(epoch)

    @property
    def contacts(self) -> tuple[Contact, ...]:
        """The collisions at the end of the latest step."""
        felt = (c for c in self._contacts if c.collision not in (UNFELT, FALL))
        return tuple(contact for contact in felt if contact.other != GROUND)

    def present(self) -> tuple[Floats, Floats, tuple[Fault, ...]]:
        """Return the joints' positions, the environment and the faults, between two steps."""
        environment = self._environment(self.time, self.time)[0]
        return self._joints[:, 0].copy(), environment, self._faults.current

    @property
    def falling(self) -> list[str]:
        """The drives that the ground does not carry, as of the latest step."""
        drives = (motion for motion in self._motions if isinstance(motion, DriveMotion))
        return [name for each in drives for name, base in each.bases.items() if base.is_falling]

    def reset(self, epoch: int | None = None) -> None:
        """Start again, with the first model.

        By default the clock goes on, and skips a step so that no stamp repeats.
        """
        if epoch is None:
            epoch = self.epoch + self.time + self._step
        self._start(epoch)

    def change(
        self, command: Change, model: WorldModel, sensed: Collection[str], faults: FaultPlan
    ) -> None:
        """Go on with the `model` that a command has led to. If that raises, nothing has changed."""
        old = copy(self)
        kept = {
            name
            for name, entity in model.entities.items()
            if name in old._model.entities and old._model.entities[name].id == entity.id
        }
        try:
            self._build(model, sensed, faults, kept)
        except BaseException:
            vars(self).update(vars(old))
            raise
        self._take_over(old, kept)
        if isinstance(command, SetPose):
            self._note_placed(command.entity)
        self._changes.append(command)

    def set_pose(self, command: SetPose) -> None:
        """Put an entity that has a motion at a pose. One that follows a script leaves it."""
        self._put({command.entity: Pose.from_rpy(command.xyz, command.rpy)})
        self._continuous = self._new_continuous()
        self._coasting = self._new_coasting()
        self._note_placed(command.entity)
        self._changes.append(command)

    def check(self, command: Command) -> None:
        """Raise `ValueError` or `InputError` if `step` would refuse a command. Nothing changes."""
        if type(command) in self._receivers:
            self._receiver(command).check(command)
        elif isinstance(command, InjectFault):
            self._fault_plan.resolve(command, self.time)
        elif isinstance(command, SetSwitch):
            self._switches.check(command)

    def step(self, commands: Sequence[Command] = ()) -> Truth:
        """Apply the commands in order, advance by one step, and return its Truth.

        If any command is refused, none is applied and no time passes.
        """
        for command in commands:
            self.check(command)
        for command in commands:
            self._apply(command)
        end = self.time + self._step
        self._faults.begin_step(self.time, end)
        self._is_steady = not (self._faults.has_weather or self._model.environment.changing)
        self._commands = tuple(commands)
        segments = self._advance_to_next_knot(end)
        while self.time < end:
            segments += self._advance_to_next_knot(end)
        changes: tuple[Change, ...] = ()
        if self._changes:
            rows = (
                row for row, name in enumerate(self._model.layout.bodies) if name in self._placed
            )
            segments[0] = replace(segments[0], placed=tuple(rows))
            changes = tuple(self._changes)
            self._changes, self._placed = [], set()
        self._steps_done += 1
        faults, layout = self._faults.current, self._model.layout
        return new_truth(self._steps_done - 1, self.epoch, tuple(segments), faults, layout, changes)

    def _start(self, epoch: int) -> None:
        self.epoch = epoch
        self.time = 0
        self._changes, self._placed = [], set()
        self._held: dict[int, Floats] = {}  # by body, a state on its mount in place of its script's
        self._build(*self._initial, kept=())
        self._faults = FaultSchedule(self._fault_plan)

    def _build(
        self, model: WorldModel, sensed: Collection[str], faults: FaultPlan, kept: Collection[str]
    ) -> None:
        """Make all that follows from a model afresh. The `kept` entities stay where they are."""
        self._model = model
        self._fault_plan = faults
        self._kinematics = model.derived(Kinematics, lambda: Kinematics(model))
        self.watched = model.watched_entities(sensed)  # Truth holds all of their contacts
        key = RandomKey((self._seed, "/clock"))  # no sensor can have this name
        self._clocks = [Clock(c.settings, key.child(c.entity)) for c in model.clocks.values()]
        self._switches = Switchboard(model.switches)
        self._meters = [meter.new_meter() for meter in model.meters]
        self._batteries = {m.entity: m for m in self._meters if isinstance(m, ElectricsMeter)}
        self._steady = model.environment.at(0, 0)
        self._scripted_knots = sorted((*model.environment.knots, *self._switches.knots))
        self._contacts: tuple[Contact, ...] = ()
        self._finder = ContactFinder(model, sensed)
        self._continuous = self._new_continuous()

        motions = new_motions(model, self._kinematics, self._finder, self._seed, sensed)
        self._all_motions = motions
        self._receivers = {kind: motion for motion in motions for kind in motion.command_types}
        self._motions: list[Motion] = [motion for motion in motions if len(motion)]
        initial = replace(self._kinematics.new_stretch(self.time, self.time), start=0, end=0)
        for motion in self._motions:
            motion.place(initial)
        roots, joints = initial.roots[1], initial.joints[1]
        if kept:
            rows = [row for row, body in enumerate(model.bodies) if body.entity in kept]
            columns = [joint.column for joint in model.joints if joint.entity in kept]
            roots[rows], joints[columns] = self._roots[rows], self._joints[columns]
        self._place(roots, joints)
        for motion in self._motions:
            motion.start(self.bodies)
        self._put(draw_poses(model, self._seed, self.bodies, kept))
        self._coasting = self._new_coasting()

    def _new_continuous(self) -> ContinuousContacts:
        return ContinuousContacts(self._model, self.watched if self._is_continuous else _NOBODY)

    def _new_coasting(self) -> Coasting:
        parts = (self._motions, self._finder, self._continuous)
        return Coasting(self._model, self._kinematics, *parts)

    def _take_over(self, old: World, kept: Collection[str]) -> None:
        """Move the state of the `kept` entities from the parts that `old` has to the new ones."""
        model = self._model
        for motion, previous in zip(self._all_motions, old._all_motions, strict=True):
            if len(motion):
                motion.take_over(previous, kept, self.time)
        for name, clock in model.clocks.items():
            if name in kept:
                self._clocks[clock.column] = old._clocks[old._model.clocks[name].column]
        meters = dict(zip((meter.gauges for meter in old._model.meters), old._meters, strict=True))
        for meter_model, meter in zip(model.meters, self._meters, strict=True):
            if meter_model.gauges in meters:
                meter.take_over(meters[meter_model.gauges])
        self._switches.take_over(old._switches, kept, self.time)
        self._faults.follow(self._fault_plan)
        self._held = {r: s for r, s in old._held.items() if old._model.bodies[r].entity in kept}
        gone = tuple(f"{name}/" for name in old._model.entities if name not in kept)
        self._contacts = tuple(
            c for c in old._contacts if not (c.link.startswith(gone) or c.other.startswith(gone))
        )

    def _place(self, roots: Floats, joints: Floats) -> None:
        """Set the present state from that of each root link on its mount, and each joint's."""
        self._roots, self._joints = roots, joints
        self.bodies: Floats = self._kinematics.compose(roots, joints)
        self._finder.move(self.bodies)

    def _put(self, poses: Mapping[str, Pose]) -> None:
        """Put entities that have a motion at rest, at these poses in the world."""
        if not poses:
            return
        roots, joints = self._roots.copy(), self._joints.copy()
        for name, X_WB in poses.items():
            entity = self._model.entities[name]
            row = entity.root.anchor.body
            mount = self._model.bodies[row].mount
            X_WM = mount.offset if mount.body == STATIC else mount.state(self.bodies).pose
            roots[row] = resting_at(X_WM.inverse() @ X_WB)
            mover = next((each for each in self._motions if each.set_pose(name, X_WB)), None)
            if mover is not None:
                settled = mover.settled(name)
                if settled is not None:
                    roots[row] = settled
                for joint in entity.joints.values():
                    joints[joint.column, 1:] = (0 if joint.driven else joint.velocity, 0)
            else:
                self._held[row] = roots[row].copy()
        self._place(roots, joints)

    def _note_placed(self, entity: str) -> None:
        moved = self._model.attached_to(entity, carried=True)
        self._placed |= {body.name for body in self._model.bodies if body.entity in moved}

    def _receiver(self, command: Command) -> Motion:
        for motion in self._motions:
            if motion.claims(command):
                return motion
        return self._receivers[type(command)]

    def _apply(self, command: Command) -> None:
        if type(command) in self._receivers:
            self._receiver(command).apply(command)
        elif isinstance(command, InjectFault):
            self._faults.inject(command, self.time)
        elif isinstance(command, SetSwitch):
            self._switches.apply(command)
        elif isinstance(command, CorrectClock):
            self._clocks[command.clock].correct(command, self.time)

    def _advance_to_next_knot(self, limit: int) -> list[Segment]:
        # A knot on each line of the grid keeps interpolation accurate however long the step is.
        start = self.time
        end = start - start % GRID + GRID
        if limit < end:
            end = limit
        if self._scripted_knots or not self._is_steady:
            end = self._next_scripted_knot(end)
        coasting = self._coasting
        if coasting.is_on:
            rolled = coasting.advance(start, end, self.bodies) if self._is_steady else None
            if rolled:
                end, roots, joints, bodies = rolled
                self.time, self.bodies = end, bodies[1]
                self._roots, self._joints = roots[1], joints[1]
                return [self._segment(start, end, bodies, joints, (), False)]
            coasting.end(self.bodies)
        segments = self._advance_all(start, end)
        if self._is_steady and not self._contacts:
            coasting.try_to_begin(self._roots, self._joints, self._steady[0])
        return segments

    def _advance_all(self, start: int, end: int) -> list[Segment]:
        """Let every motion plan and advance, to `end` or an earlier knot, and find contacts."""
        motions = self._motions
        flat = self._flat() if self._batteries else _NOBODY
        environment = self._steady if self._is_steady else self._environment(start, start)
        now = Conditions(start, self.bodies, environment[0], self._joints, flat)
        for motion in motions:
            end = motion.plan(now, end)

        stretch = self._kinematics.new_stretch(start, end)
        stretch.contacts = self._finder.contacts()
        for motion in motions:
            motion.advance(stretch)
            if self._held:
                stretch.roots[:, list(self._held)] = list(self._held.values())
        if stretch.subdivision:
            segments = self._substep_segments(stretch, stretch.subdivision)
            self._roots = stretch.subdivision.roots[-1, 1]
        else:
            segments = self._smooth_segments(stretch)
            self._roots = stretch.roots[1]
        if stretch.body_corners or stretch.joint_corners:
            segments = self._with_corners(segments, stretch)

        last = segments[-1]
        self.time, self.bodies, self._joints = end, last.bodies[1], last.joints[1]
        self._contacts = last.contacts
        self._finder.move(self.bodies)
        return segments

    def _with_corners(self, segments: list[Segment], stretch: Stretch) -> list[Segment]:
        of_bodies = self._kinematics.in_world(stretch.body_corners)
        return [
            replace(
                segment,
                body_corners=between(of_bodies, segment.start, segment.end),
                joint_corners=between(stretch.joint_corners, segment.start, segment.end),
            )
            for segment in segments
        ]

    def _flat(self) -> frozenset[str]:
        """The entities whose battery is empty."""
        return frozenset(name for name, meter in self._batteries.items() if meter.is_flat)

    def _next_scripted_knot(self, limit: int) -> int:
        end = min(limit, self._faults.next_knot(self.time))
        index = bisect_right(self._scripted_knots, self.time)
        if index < len(self._scripted_knots):
            end = min(end, self._scripted_knots[index])
        return end

    def _smooth_segments(self, stretch: Stretch) -> list[Segment]:
        """Make one segment of a stretch, or several if touches begin within it."""
        start, end, contacts, impact = stretch.start, stretch.end, stretch.contacts, stretch.impact
        bodies = self._kinematics.compose(stretch.roots, stretch.joints)
        touches = self._continuous.touches((start, end), bodies, contacts)
        if not touches:
            return [self._segment(start, end, bodies, stretch.joints, contacts, impact)]

        # No sensor feels a visual, so none may notice a knot there either.
        felt = {touch.time for touch in touches if touch.contact.collision != UNFELT}
        knots = sorted({start, end, *felt})
        bodies, joints = bodies[None], stretch.joints[None]
        if len(knots) > 2:
            roots, joints = subdivide(stretch, knots)
            bodies = self._kinematics.compose(roots, joints)
        segments = []
        for i, (start, end) in enumerate(pairwise(knots)):
            if i:
                contacts, impact = _without_impulses(contacts), False
            contacts += tuple(touch.contact for touch in touches if start <= touch.time < end)
            segments.append(self._segment(start, end, bodies[i], joints[i], contacts, impact))
        return segments

    def _substep_segments(self, stretch: Stretch, subdivision: Subdivision) -> list[Segment]:
        """Make a segment of each of a physics engine's substeps. A touch lasts for one."""
        knots, roots, joints, substeps = subdivision
        bodies = self._kinematics.compose(roots, joints)
        held, impact = stretch.contacts, stretch.impact
        ends = bodies.reshape(-1, *bodies.shape[2:])
        touches = self._continuous.touches(knots, ends, held + substeps[0].contacts)
        segments = []
        for i, (contacts, is_hit, efforts) in enumerate(substeps):
            start, end = knots[i], knots[i + 1]
            contacts = held + contacts
            if touches:
                contacts += tuple(touch.contact for touch in touches if start <= touch.time < end)
            segments.append(
                self._segment(start, end, bodies[i], joints[i], contacts, impact or is_hit, efforts)
            )
            held, impact = held and _without_impulses(held), False
        return segments

    def _segment(
        self,
        start: int,
        end: int,
        bodies: Floats,
        joints: Floats,
        contacts: tuple[Contact, ...],
        impact: bool,
        efforts: Efforts = _NO_EFFORTS,
    ) -> Segment:
        clocks = _NO_CLOCKS
        if self._clocks:
            clocks = np.array([clock.states(start, end) for clock in self._clocks]).swapaxes(0, 1)
        environment = self._steady if self._is_steady else self._environment(start, end)
        switches = self._switches.at(start)
        commands, self._commands = self._commands, ()
        segment = new_segment(
            start,
            end,
            bodies,
            joints,
            environment,
            clocks,
            _NO_GAUGES,
            switches,
            contacts,
            impact,
            commands,
        )
        if not self._meters:
            return segment
        gauges = np.concatenate([meter.advance(segment, efforts) for meter in self._meters], 1)
        rest = (switches, contacts, impact, commands)
        return new_segment(start, end, bodies, joints, environment, clocks, gauges, *rest)

    def _environment(self, start: int, end: int) -> Floats:
        return self._faults.weather(start, self._model.environment.at(start, end))


def _without_impulses(contacts: tuple[Contact, ...]) -> tuple[Contact, ...]:
    return tuple(replace(contact, impulse=0.0) for contact in contacts)
