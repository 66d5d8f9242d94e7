"""A drive's base in closed form: it rolls as its controller turns the wheels, on the ground.

That is exact while it touches nothing and the ground carries it. Otherwise MuJoCo moves it, holds
it to this motion as far as the tyres grip, and reports to `deflect` where it has got to.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import GRID, SECOND
from bm_sensors.truth.state import State
from bm_sensors.world.contacts.finder import ContactFinder
from bm_sensors.world.contacts.ground import Surfaces
from bm_sensors.world.drive.controller import Controller, Coordinate, Twist
from bm_sensors.world.drive.ground_following import GroundFollower
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.drive.path import TICK, AxleState, Tilt, gradient_of
from bm_sensors.world.drive.slip import Slip
from bm_sensors.world.drive.wheels import drive_frame

_MIN_FALL = 5 * TICK  # before it may stand again, so that a robot on the brink does not flicker
_SETTLED_SPEED = 0.05  # m/s, towards or from the ground
_SETTLED_RATE = 0.2  # rad/s, of roll or pitch
_TIPPED = math.radians(45)  # from the plane in which it lost its footing


class Roll(NamedTuple):
    """A smooth piece of a base's motion, until the time `end`."""

    end: int
    states: list[list[float]]  # the root link's, packed, at both ends
    before: list[Coordinate]  # the angles of the wheels and the steering, at the start
    after: list[Coordinate]


class Base:
    """One robot's base. For each stretch, `plan` is called and then `advance`.

    `centre` is its centre of mass in the root link's frame. With `ramp_knots`, or while MuJoCo
    holds it, a stretch ends wherever a speed ramp does. Else `advance` returns several pieces.
    """

    _now: AxleState
    _predicted: tuple[int, AxleState]  # the latest time that was asked for, and its state
    _packed: tuple[AxleState | None, list[float]] = (None, [])  # the latest piece's end
    _extent: float | None  # how far its shapes reach from the axle

    def __init__(
        self,
        model: DriveModel,
        centre: Floats,
        controller: Controller,
        surfaces: Surfaces,
        finder: ContactFinder,
        key: RandomKey,
        ramp_knots: bool,
    ) -> None:
        self.model = model
        self.placements = 0  # how often it has been put somewhere
        self.is_held = False  # whether MuJoCo moves it
        self._controller = controller
        self._finder = finder
        self._ramp_knots = ramp_knots
        self._surfaces = surfaces
        self._slip = None
        if model.settings.slip:
            self._slip = Slip(model, model.settings.slip, key)

        # G is the ground follower's frame, S the starting pose, D the drive frame and R the root.
        self._X_RD = drive_frame(model.settings)
        self._centre = complex(*self._X_RD.inverse().apply(centre)[:2]) - model.axle
        self._min_upward = math.cos(math.radians(model.settings.max_slope_deg)) - 1e-4
        self._stand(model, needs_ground=False)
        # One that starts on real ground falls if it is later put where there is none.
        self._needs_ground = self.floor is None and not model.settings.kinematic

    @property
    def floor(self) -> Pose | None:
        """The pose of its implied floor, if it was put where there is no ground."""
        return self._ground.floor

    @property
    def is_falling(self) -> bool:
        """Whether it has lost its footing. It may yet hang on the brink, and back off."""
        return self._brink is not None

    def begin(self, now: int) -> None:
        """Let its time begin at `now`, as that of a spawned drive does."""
        self._controller.time = self._smooth_until = now
        self._predicted = (now, self._now)

    def move_into(self, surfaces: Surfaces, finder: ContactFinder, ramp_knots: bool) -> None:
        """Go on in a world whose other entities have changed."""
        self._surfaces, self._finder, self._ramp_knots = surfaces, finder, ramp_knots
        self._ground.use(surfaces)
        finder.set_clearance(self.model.entity, self._ground.lift, self._ground.lowest_step)

    def set_pose(self, X_WR: Pose) -> None:
        """Put the root link at a pose, at rest. The wheels keep their angles."""
        self._controller.halt()
        self._controller.command(0.0, 0.0, 0.0)
        self._stand(replace(self.model, start=X_WR @ self._X_RD), self._needs_ground)
        self.placements += 1

    def root_state(self) -> Floats:
        """Return the packed state of the root link on its mount, where it has just been put."""
        state: Floats = np.array(self._roll(self._controller.time).states[1])
        return state

    def plan(self, limit: int, environment: Floats) -> int:
        """Choose the accelerations, and return the time of the next knot, at most `limit`."""
        if self._controller.time >= self._last_tick + TICK:
            self._tick(environment)
        return self._ramp(limit)

    def travel(self) -> float:
        """Return the farthest that any point of it can move before the next grid line, m."""
        seconds = (GRID - self._controller.time % GRID) / SECOND
        now = self._now.twist
        speed = abs(now.velocity) + abs(now.acceleration) * seconds
        turn_rate = abs(now.turn_rate) + abs(now.turn_acceleration) * seconds
        if turn_rate or (speed and self._ground.sway):
            if self._extent is None:
                place, height = self._now.place, self._now.climb + self._now.heave[0]
                axle = self._ground.X_WG.apply(np.array((place.real, place.imag, height)))
                self._extent = self._finder.extent(self.model.entity, axle)
            speed += (turn_rate + self._ground.sway) * self._extent
        return speed * seconds

    def advance(self, end: int) -> list[Roll]:
        """Move to `end`, and return the smooth pieces of the way."""
        rolls = [self._roll(min(end, self._smooth_until))]
        while self._controller.time < end:
            self._ramp(end)
            rolls.append(self._roll(self._smooth_until))
        return rolls

    def is_ground(self, normal: Floats) -> bool:
        """Return whether a fixed surface that has this normal in the world is one to drive on."""
        return bool(normal @ self._ground.X_WG.rotation[:, 2] >= self._min_upward)

    def deflect(self, root: State, is_carried: bool) -> None:
        """Go on from the root link's state in the world, which contacts have left it in.

        `is_carried` says whether the underside of a falling drive rests on anything.
        """
        actual = root.at(self._X_RD)
        if self._brink is not None:
            self._fall(actual, is_carried)
            if self._brink is not None:
                return
        now, model = self._now, self.model
        stance, q = self._ground.axle_at(actual.pose, now.tilt[0])
        climb = now.climb + (gradient_of(q).conjugate() * (stance.place - now.place)).real
        heading = now.heading + math.remainder(stance.heading - now.heading, math.tau)
        now = now._replace(place=stance.place, climb=climb, heading=heading)
        self._now = now.after(0.0, now.twist, now.tilt, now.heave)
        self._predicted = (self._controller.time, self._now)

        rolled = State.unpack(np.array(self._now.packed(0j, 0.0)))
        axle = actual.at(Pose(np.array((model.axle.real, model.axle.imag, model.ground_level))))
        forward, left, _ = axle.velocity @ axle.rotation - rolled.velocity @ rolled.rotation
        turning = float(axle.angular_velocity[2] - rolled.angular_velocity[2])
        self._skid = complex(forward, left), turning
        self.skid = abs(self._skid[0]) + abs(turning) * model.settings.wheels.separation / 2

    def _roll(self, end: int) -> Roll:
        first = self._now
        self._now = self._at(end)
        before, after = self._controller.advance(end)
        arm, height = -self.model.axle, -self.model.ground_level
        known, packed = self._packed
        states = [packed if known is first else first.packed(arm, height)]
        states.append(self._now.packed(arm, height))
        self._packed = (self._now, states[1])
        if self._X_SG:
            states = State.unpack(np.array(states)).seen_from(self._X_SG).pack().tolist()
        if self.model.settings.forward_deg:
            root = State.unpack(np.array(states)).at(self._X_RD.inverse())
            states = root.seen_from(self._X_RD).pack().tolist()
        return Roll(end, states, before, after)

    def _fall(self, actual: State, is_carried: bool) -> None:
        """Judge whether it has really fallen, and let it stand again once it has come down."""
        assert self._brink is not None
        since, X_WB = self._brink
        model, up = self.model, actual.rotation[:, 2]
        axle = actual.pose.apply(np.array((model.axle.real, model.axle.imag, model.ground_level)))
        drop = (X_WB.position - axle) @ X_WB.rotation[:, 2]
        if drop > self._ground.max_drop or up @ X_WB.rotation[:, 2] < math.cos(_TIPPED):
            self.has_fallen = True
        time = self._controller.time
        is_settled = abs(actual.velocity @ up) < _SETTLED_SPEED
        is_settled &= math.hypot(*actual.angular_velocity[:2]) < _SETTLED_RATE
        if is_carried and is_settled and self.is_ground(up) and time >= since + _MIN_FALL:
            standing = self._ground.resume(actual.pose)
            if standing is not None:
                self._rest_at(standing)
                self._update_rates()

    def _stand(self, posed: DriveModel, needs_ground: bool) -> None:
        """Rest on the ground at the start of `posed`."""
        self._ground = GroundFollower(posed, self._surfaces, self._centre, needs_ground)
        self._X_SG = None
        if self._ground.X_WG is not self.model.start:
            self._X_SG = self.model.start.inverse() @ self._ground.X_WG
        self._rest_at(self._ground.start)

    def _rest_at(self, axle: AxleState) -> None:
        time = self._controller.time
        self._now = axle
        self._predicted = (time, axle)
        self._smooth_until = time  # when the present accelerations end
        self._last_tick = time - TICK
        self._extent = None
        self._skid = (0j, 0.0)  # its velocity and turn rate, beyond what the wheels roll
        self.skid = 0.0  # how fast that makes a tyre slide, m/s
        self._brink: tuple[int, Pose] | None = None  # when and where the axle lost its footing
        self.has_fallen = False  # since then

    def _tick(self, environment: Floats) -> None:
        """Sample the ground and the tyres' grip."""
        self._last_tick = self._controller.time
        self._extent = None
        now, ground = self._now, self._ground
        if self._brink is None:
            ground.tick(self._with_skid(now) if self.skid else now)
            if not (ground.is_supported or self.model.settings.kinematic):
                axle = State.unpack(np.array(now.packed(0j, 0.0))).pose
                self._brink = (self._controller.time, ground.X_WG @ axle)
                ground.hold(now)
            self._finder.set_clearance(self.model.entity, ground.lift, ground.lowest_step)
        if self._slip:
            self._slip.tick(now, self._controller.twist(0.0), environment)

    def _with_skid(self, now: AxleState) -> AxleState:
        velocity, turn_rate = now.twist[:2]
        velocity, turn_rate = velocity + self._skid[0], turn_rate + self._skid[1]
        return now._replace(twist=now.twist._replace(velocity=velocity, turn_rate=turn_rate))

    def _ramp(self, limit: int) -> int:
        """Let the controller choose its accelerations, and return the knot that they call for."""
        end = self._controller.ramp(limit)
        self._smooth_until = min(end, self._controller.ramp_end)
        self._update_rates()
        return self._smooth_until if self._ramp_knots or self.is_held else end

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
