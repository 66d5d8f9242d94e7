"""A wheeled base, which obstacles stop.

An obstacle stops the drive at once, with the impulse m·v. It then stalls, pushing with the force
m·a that it would accelerate with. It neither slides along nor moves obstacles.
"""

from __future__ import annotations

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose, cross, rotate
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import QUANTITIES
from bm_sensors.truth.state import State
from bm_sensors.world.contacts.collision import Gap
from bm_sensors.world.contacts.finder import ContactFinder, Load, Pair
from bm_sensors.world.contacts.shapes import SKIN, TOUCH
from bm_sensors.world.drive.controls import Controls, Coordinate, Twist
from bm_sensors.world.drive.ground_ride import Ride
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.drive.path import Moment, Tilt
from bm_sensors.world.drive.slip import Slip
from bm_sensors.world.drive.spline import TICK
from bm_sensors.world.drive.wheels import drive_frame
from bm_sensors.world.model import WorldModel

_LONGEST_TRIAL = 0.02  # metres between tests near an obstacle, so that none is jumped over
_FLEET = 5  # from this many drives on, ramps end on the grid
_GRAVITY = QUANTITIES.index("gravity")


class Drive:
    """For each segment, the world calls `plan` and then `advance`."""

    def __init__(self, model: DriveModel, world: WorldModel, key: RandomKey) -> None:
        self.model = model
        self._controls = Controls(model, on_grid=len(world.drives()) >= _FLEET)
        self._ride = ride = Ride(model, world)
        self._slip = Slip(model, model.settings.slip, key) if model.settings.slip else None
        self._X_SG = None if ride.X_WG is model.start else model.start.inverse() @ ride.X_WG
        self._X_RD = drive_frame(model.settings) if model.settings.forward_deg else None
        self._now = ride.start
        self._planned = (0, self._now)  # the latest moment that was asked for, and its time
        self._ticked = -TICK
        self._extent: float | None = None
        self._reach = 0.0  # the most that it or an earlier drive travels in this segment
        self._earlier: dict[str, Drive] = {}
        self._met_along: dict[Pair, Floats] = {}
        self._tried: tuple[object, list[Pair]] = (None, [])
        self.loads: dict[Pair, Load] = {}
        self.impact = False

    def command(self, linear: float, angular: float, lateral: float) -> None:
        """Aim for these speeds from now until the time-out."""
        self._controls.command(linear, angular, lateral)

    def plan(
        self, until: int, finder: ContactFinder, earlier: list[Drive], environment: Floats
    ) -> int:
        """Choose the accelerations, and return how long they hold, at most `until`.

        It gives way to the `earlier` drives, which have already planned this segment.
        """
        if self._controls.time >= self._ticked + TICK:
            self._tick(finder, environment)
        if len(earlier) != len(self._earlier):
            self._earlier = {drive.model.entity: drive for drive in earlier}
        self.loads, self.impact = {}, False
        others = earlier[-1]._reach if earlier else 0.0
        end, blockers = self._clear_until(self._ramp(until), finder, others)
        if blockers and (self._now.twist.velocity or self._now.twist.turn_rate):
            self.impact = True
            for pair, gap in blockers.items():
                impulse = self.model.mass * self._closing_speed(gap) / len(blockers)
                self.loads[pair] = Load(impulse=impulse)
            self._controls.halt()
            end, blockers = self._clear_until(self._ramp(until), finder, others)
        if blockers:
            self._controls.halt()
            self._take_rates()
            force = self.model.mass * self.model.settings.max_acceleration / len(blockers)
            for pair in blockers:
                self.loads[pair] = Load(force, self.loads.get(pair, Load()).impulse)
        return end

    def advance(self, end: int) -> tuple[Floats, Floats]:
        """Move on. Return, at both ends, the root's state (2, 24) and its joints' (2, n, 3)."""
        arm, height = -self.model.axle, -self.model.sole
        first, self._now = self._now, self._at(end)
        rows = np.array((first.state(arm, height), self._now.state(arm, height)))
        if self._X_SG:
            rows = State.unpack(rows).seen_from(self._X_SG).pack()
        if self._X_RD:
            rows = State.unpack(rows).at(self._X_RD.inverse()).seen_from(self._X_RD).pack()
        return rows, np.array(self._controls.advance(end))

    def _tick(self, finder: ContactFinder, environment: Floats) -> None:
        self._ticked, self._extent, ride = self._controls.time, None, self._ride
        ride.tick(self._now, float(environment[_GRAVITY]))
        finder.ride(self.model, ride.lift, ride.lowest_step)
        if self._slip:
            self._slip.tick(self._now, self._controls.twist(0.0), environment)

    def _ramp(self, until: int) -> int:
        end = self._controls.ramp(until)
        self._take_rates()
        return end

    def _take_rates(self) -> None:
        time, now = self._controls.time, self._now
        if (rates := self._rates(time)) != (now.twist, now.tilt, now.heave):
            self._now = now.after(0.0, *rates)
        self._planned = (time, self._now)

    def _at(self, time: int) -> Moment:
        if time != self._planned[0]:
            t = (time - self._controls.time) / SECOND
            self._planned = (time, self._now.after(t, *self._rates(time)))
        return self._planned[1]

    def _rates(self, time: int) -> tuple[Twist, Tilt, Coordinate]:
        t, since = (time - self._controls.time) / SECOND, (time - self._ticked) / SECOND
        twist, ride = self._controls.twist(t), self._ride
        if self._slip:
            twist = self._slip.apply(twist, since)
        return twist, ride.tilt.at(since), ride.heave.at(since)

    def _state(self, moment: Moment) -> State:
        """The axle's, in the world."""
        return State.unpack(np.array(moment.state(0j, 0.0))).seen_from(self._ride.X_WG)

    def _travel(self, end: int, finder: ContactFinder) -> float:
        """The farthest that any point of it can move by `end`, or 0 if its wheels rest."""
        now, then = self._now.twist, self._at(end).twist
        speed = max(abs(now.velocity), abs(then.velocity))
        turn_rate = max(abs(now.turn_rate), abs(then.turn_rate))
        if turn_rate or (speed and self._ride.sway):
            if self._extent is None:
                place, height = self._now.place, self._now.climb + self._now.heave[0]
                axle = self._ride.X_WG.apply(np.array((place.real, place.imag, height)))
                self._extent = finder.extent(self.model, axle)
            speed += (turn_rate + self._ride.sway) * self._extent
        return speed * (end - self._controls.time) / SECOND

    def _displacement(self, time: int) -> Pose:
        return self._state(self._at(time)).pose @ self._state(self._now).pose.inverse()

    def _clear_until(
        self, end: int, finder: ContactFinder, others: float
    ) -> tuple[int, dict[Pair, Gap]]:
        """How long the way is free, or the pairs that forbid any move at all.

        `others` is the most that an earlier drive travels meanwhile.
        """
        start, travel = self._controls.time, self._travel(end, finder)
        self._reach = max(travel, others)
        if not travel:
            inside = finder.near(0, self.model) if self._met_along else {}
            self._met_along = {p: normal for p, normal in self._met_along.items() if p in inside}
            return end, {}
        travel += others
        near = finder.near(SKIN + TOUCH + travel, self.model)
        self._met_along = {
            pair: self._met_along.get(pair, gap.normal) if gap.distance <= 0 else gap.normal
            for pair, gap in near.items()
        }
        if not near:
            return end, {}
        if travel > _LONGEST_TRIAL:
            end = start + max(1, int((end - start) * _LONGEST_TRIAL / travel))

        course = self._now.twist.velocity + self._at(end).twist.velocity
        forward = self._state(self._now).rotation @ (course.real, course.imag, 0)
        # Where something has moved into the drive, only the way that it came from is barred.
        overlaps = {pair: near.pop(pair) for pair in list(near) if near[pair].distance < 0}
        if barred := {
            p: gap for p, gap in overlaps.items() if forward @ self._met_along[p] < -1e-9
        }:
            return end, barred
        floors = {p: SKIN if forward @ gap.normal < 0 else SKIN / 20 for p, gap in near.items()}
        touching = {pair for pair, gap in near.items() if gap.distance <= floors[pair] + TOUCH}
        floors |= {pair: near[pair].distance - 1e-9 for pair in touching}
        met = {finder.driver(other) for _, other in near}
        movers = [self, *(self._earlier[name] for name in met if name in self._earlier)]

        def refused(time: int, pairs: list[Pair]) -> list[Pair]:
            moves = {drive.model.entity: drive._displacement(time) for drive in movers}
            return [pair for pair in pairs if finder.gap_after(pair, moves).distance < floors[pair]]

        # A stalled drive tries the same move against the same gaps again and again.
        trial = (self._at(end), *near.values())
        if trial != self._tried[0] or len(movers) > 1:
            self._tried = (trial, refused(end, list(near)))
        blockers = self._tried[1]
        if not blockers:
            return end, {}
        if touching.intersection(blockers):
            return end, {pair: near[pair] for pair in blockers if pair in touching}
        free, blocked = start, end
        while blocked - free > 1:
            middle = (free + blocked) // 2
            free, blocked = (free, middle) if refused(middle, blockers) else (middle, blocked)
        return (free, {}) if free > start else (end, {pair: near[pair] for pair in blockers})

    def _closing_speed(self, gap: Gap) -> float:
        axle = self._state(self._now)
        swing = cross(rotate(axle.rotation, axle.angular_velocity), gap.point - axle.position)
        return abs(float((axle.velocity + swing) @ gap.normal))
