"""The kinematic back end of a drive: a base that rolls as its controller turns the wheels.

It follows the ground, its tyres may slip, and obstacles stop it. A stop is immediate, with the
impulse m·v. The base then stalls, and pushes with the force m·a that it would accelerate with. It
neither slides along obstacles nor moves them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose, cross, rotate
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import QUANTITIES
from bm_sensors.truth.state import State
from bm_sensors.world.contacts.collision import Gap
from bm_sensors.world.contacts.finder import ContactFinder, ContactLoad, Pair
from bm_sensors.world.contacts.ground import Surfaces
from bm_sensors.world.contacts.shapes import SKIN, TOUCH
from bm_sensors.world.drive.controller import Controller, Coordinate, Twist
from bm_sensors.world.drive.ground_following import GroundFollower
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.drive.path import TICK, AxleState, Tilt
from bm_sensors.world.drive.slip import Slip
from bm_sensors.world.drive.wheels import drive_frame

_MAX_TRIAL = 0.02  # metres between tests near an obstacle, so that none is jumped over
_GRAVITY = QUANTITIES.index("gravity")


class KinematicBase:
    """One robot's base. For each stretch, `plan` is called and then `advance`.

    With `ramp_knots`, a stretch ends wherever a speed ramp does. Without, that happens only near
    an obstacle, and elsewhere `advance` integrates across the end of the ramp.
    """

    def __init__(
        self,
        model: DriveModel,
        controller: Controller,
        surfaces: Surfaces,
        finder: ContactFinder,
        key: RandomKey,
        ramp_knots: bool,
    ) -> None:
        self.model = model
        self.loads: dict[Pair, ContactLoad] = {}  # on the obstacles that stop it in this stretch
        self.impact = False
        self.max_travel = 0.0  # of this base or an earlier one, in this stretch
        self._controller = controller
        self._finder = finder
        self._ramp_knots = ramp_knots
        self._surfaces = surfaces
        self._slip = None
        if model.settings.slip:
            self._slip = Slip(model, model.settings.slip, key)

        # G is the ground follower's frame, S the starting pose, D the drive frame and R the root.
        self._X_RD = None
        if model.settings.forward_deg:
            self._X_RD = drive_frame(model.settings)
        self._stand(model)

    def begin(self, now: int) -> None:
        """Let its time begin at `now`, as that of a spawned drive does."""
        self._controller.time = self._smooth_until = now
        self._predicted = (now, self._now)

    def move_into(self, surfaces: Surfaces, finder: ContactFinder, ramp_knots: bool) -> None:
        """Go on in a world whose other entities have changed."""
        self._surfaces, self._finder, self._ramp_knots = surfaces, finder, ramp_knots
        self._ground.use(surfaces)
        finder.set_clearance(self.model.entity, self._ground.lift, self._ground.lowest_step)
        self._approach_normals, self._last_trial = {}, (None, [])

    def set_pose(self, X_WR: Pose) -> None:
        """Put the root link at a pose, at rest. The wheels keep their angles."""
        self._controller.halt()
        self._controller.command(0.0, 0.0, 0.0)
        self._stand(replace(self.model, start=X_WR @ drive_frame(self.model.settings)))

    def _stand(self, posed: DriveModel) -> None:
        """Rest on the ground at the start of `posed`."""
        time = self._controller.time
        self._ground = GroundFollower(posed, self._surfaces)
        self._X_SG = None
        if self._ground.X_WG is not self.model.start:
            self._X_SG = self.model.start.inverse() @ self._ground.X_WG
        self._now = self._ground.start
        self._predicted = (time, self._now)  # the latest time that was asked for, and its state
        self._smooth_until = time  # when the present accelerations end
        self._last_tick = time - TICK
        self._extent: float | None = None  # how far its shapes reach from the axle
        self._approach_normals: dict[Pair, Floats] = {}  # as they were before any overlap
        self._last_trial: tuple[object, list[Pair]] = (None, [])

    def plan(
        self,
        limit: int,
        earlier: Mapping[str, KinematicBase],
        earlier_travel: float,
        environment: Floats,
    ) -> int:
        """Choose the accelerations, and return the time of the next knot, at most `limit`.

        It gives way to the `earlier` bases, which have already planned this stretch, and none of
        which travels farther than `earlier_travel`.
        """
        if self._controller.time >= self._last_tick + TICK:
            self._tick(environment)
        self.loads = {}
        self.impact = False
        end, blockers = self._free_until(self._ramp(limit), earlier, earlier_travel)
        if blockers and (self._now.twist.velocity or self._now.twist.turn_rate):
            self.impact = True
            for pair, gap in blockers.items():
                impulse = self.model.mass * self._closing_speed(gap) / len(blockers)
                self.loads[pair] = ContactLoad(impulse=impulse)
            self._controller.halt()
            end, blockers = self._free_until(self._ramp(limit), earlier, earlier_travel)
        if blockers:
            self._controller.halt()
            self._update_rates()
            force = self.model.mass * self.model.settings.max_acceleration / len(blockers)
            for pair in blockers:
                self.loads[pair] = ContactLoad(force, self.loads.get(pair, ContactLoad()).impulse)
        return end

    def advance(self, end: int) -> tuple[list[list[float]], list[Coordinate], list[Coordinate]]:
        """Move to `end`.

        Return the root link's packed states at both ends, then the angles of the wheels and the
        steering at the start, and then those at the end.
        """
        first = self._now
        self._now = self._at(min(end, self._smooth_until))
        before, after = self._controller.advance(min(end, self._smooth_until))
        while self._controller.time < end:
            self._ramp(end)
            self._now = self._at(self._smooth_until)
            _, after = self._controller.advance(self._smooth_until)

        arm, height = -self.model.axle, -self.model.ground_level
        states = [first.packed(arm, height), self._now.packed(arm, height)]
        if self._X_SG:
            states = State.unpack(np.array(states)).seen_from(self._X_SG).pack().tolist()
        if self._X_RD:
            root = State.unpack(np.array(states)).at(self._X_RD.inverse())
            states = root.seen_from(self._X_RD).pack().tolist()
        return states, before, after

    def _tick(self, environment: Floats) -> None:
        """Sample the ground and the tyres' grip."""
        self._last_tick = self._controller.time
        self._extent = None
        self._ground.tick(self._now, float(environment[_GRAVITY]))
        self._finder.set_clearance(self.model.entity, self._ground.lift, self._ground.lowest_step)
        if self._slip:
            self._slip.tick(self._now, self._controller.twist(0.0), environment)

    def _ramp(self, limit: int) -> int:
        """Let the controller choose its accelerations, and return the knot that they call for."""
        end = self._controller.ramp(limit)
        self._smooth_until = min(end, self._controller.ramp_end)
        self._update_rates()
        return self._smooth_until if self._ramp_knots else end

    def _update_rates(self) -> None:
        time, now = self._controller.time, self._now
        rates = self._rates(time)
        if rates != (now.twist, now.tilt, now.heave):
            self._now = now.after(0.0, *rates)
        self._predicted = (time, self._now)

    def _at(self, time: int) -> AxleState:
        """Predict the state at `time`, if the present accelerations hold."""
        if time != self._predicted[0]:
            t = (time - self._controller.time) / SECOND
            self._predicted = (time, self._now.after(t, *self._rates(time)))
        return self._predicted[1]

    def _rates(self, time: int) -> tuple[Twist, Tilt, Coordinate]:
        since_tick = (time - self._last_tick) / SECOND
        twist = self._controller.twist((time - self._controller.time) / SECOND)
        if self._slip:
            twist = self._slip.apply(twist, since_tick)
        return twist, self._ground.tilt.at(since_tick), self._ground.heave.at(since_tick)

    def _in_world(self, axle: AxleState) -> State:
        return State.unpack(np.array(axle.packed(0j, 0.0))).seen_from(self._ground.X_WG)

    def _travel(self, end: int) -> float:
        """Return the farthest that any point of it can move by `end`, or 0 if its wheels rest."""
        now = self._now.twist
        # A ramp that ends earlier stays within its extrapolation, so this still bounds the speeds.
        then = self._rates(end)[0] if end > self._smooth_until else self._at(end).twist
        speed = max(abs(now.velocity), abs(then.velocity))
        turn_rate = max(abs(now.turn_rate), abs(then.turn_rate))
        if turn_rate or (speed and self._ground.sway):
            if self._extent is None:
                place, height = self._now.place, self._now.climb + self._now.heave[0]
                axle = self._ground.X_WG.apply(np.array((place.real, place.imag, height)))
                self._extent = self._finder.extent(self.model.entity, axle)
            speed += (turn_rate + self._ground.sway) * self._extent
        return speed * (end - self._controller.time) / SECOND

    def _displacement(self, time: int) -> Pose:
        return self._in_world(self._at(time)).pose @ self._in_world(self._now).pose.inverse()

    def _free_until(
        self, end: int, earlier: Mapping[str, KinematicBase], earlier_travel: float
    ) -> tuple[int, dict[Pair, Gap]]:
        """Return until when the way is free, and the pairs that forbid any move at all."""
        start, travel = self._controller.time, self._travel(end)
        self.max_travel = max(travel, earlier_travel)
        normals = self._approach_normals
        if not travel:
            if normals:
                overlaps = self._finder.near(0, self.model.entity)
                self._approach_normals = {p: n for p, n in normals.items() if p in overlaps}
            return end, {}
        travel += earlier_travel
        near = self._finder.near(SKIN + TOUCH + travel, self.model.entity)
        self._approach_normals = {pair: gap.normal for pair, gap in near.items()}
        if not near:
            return end, {}
        for pair, gap in near.items():
            if gap.distance <= 0 and pair in normals:
                self._approach_normals[pair] = normals[pair]

        # Trial moves are exact only while the accelerations of all who take part hold.
        met = {self._finder.carrier(other) for _, other in near}
        neighbours = [earlier[name] for name in met if name in earlier]
        smooth_until = min(base._smooth_until for base in (self, *neighbours))
        if smooth_until < end:
            return self._free_until(smooth_until, earlier, earlier_travel)
        if travel > _MAX_TRIAL:
            end = start + max(1, int((end - start) * _MAX_TRIAL / travel))
        return self._try_move(end, near, neighbours)

    def _try_move(
        self, end: int, near: Mapping[Pair, Gap], neighbours: list[KinematicBase]
    ) -> tuple[int, dict[Pair, Gap]]:
        """Test the move until `end` against the shapes that are near. Returns as `_free_until`."""
        course = self._now.twist.velocity + self._at(end).twist.velocity
        forward = self._in_world(self._now).rotation @ (course.real, course.imag, 0)
        # Where something has moved into the base, only the way that it came from is barred.
        barred = {
            pair: gap
            for pair, gap in near.items()
            if gap.distance < 0 and forward @ self._approach_normals[pair] < -1e-9
        }
        if barred:
            return end, barred

        apart = {pair: gap for pair, gap in near.items() if gap.distance >= 0}
        min_gaps: dict[Pair, float] = {}
        touching = set()
        for pair, gap in apart.items():
            min_gaps[pair] = SKIN if forward @ gap.normal < 0 else SKIN / 20
            if gap.distance <= min_gaps[pair] + TOUCH:
                touching.add(pair)
                min_gaps[pair] = gap.distance - 1e-9

        def too_close(time: int, pairs: list[Pair]) -> list[Pair]:
            moves = {base.model.entity: base._displacement(time) for base in (self, *neighbours)}
            return [p for p in pairs if self._finder.gap_after(p, moves).distance < min_gaps[p]]

        # A stalled base tries the same move against the same gaps again and again.
        trial = (self._at(end), *apart.values())
        if trial != self._last_trial[0] or neighbours:
            self._last_trial = (trial, too_close(end, list(apart)))
        blockers = self._last_trial[1]
        if not blockers:
            return end, {}
        if touching.intersection(blockers):
            return end, {pair: apart[pair] for pair in blockers if pair in touching}

        free, blocked = self._controller.time, end
        while blocked - free > 1:
            middle = (free + blocked) // 2
            if too_close(middle, blockers):
                blocked = middle
            else:
                free = middle
        if free > self._controller.time:
            return free, {}
        return end, {pair: apart[pair] for pair in blockers}

    def _closing_speed(self, gap: Gap) -> float:
        axle = self._in_world(self._now)
        swing = cross(rotate(axle.rotation, axle.angular_velocity), gap.point - axle.position)
        return abs(float((axle.velocity + swing) @ gap.normal))
