"""A drive's base in closed form: it rolls as its controller turns the wheels, on the ground.

That is exact while it touches nothing and the ground carries it. Otherwise MuJoCo moves it, holds
it to this motion as far as the tyres grip, and reports to `deflect` where it has got to.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import GRID, SECOND
from bm_sensors.truth.state import State, packed_pose
from bm_sensors.world.contacts.finder import ContactFinder
from bm_sensors.world.contacts.ground import Surfaces, fixed_surfaces
from bm_sensors.world.drive.controller import Controller
from bm_sensors.world.drive.ground_following import GroundFollower
from bm_sensors.world.drive.path import TICK, TICK_SECONDS, AxleState, gradient_of
from bm_sensors.world.drive.rolling import new_roller
from bm_sensors.world.drive.slip import Slip
from bm_sensors.world.drive.wheels import drive_frame
from bm_sensors.world.model import Entity, WorldModel

_MIN_FALL = 5 * TICK  # before it may stand again, so that a robot on the brink does not flicker
_SETTLED_SPEED = 0.05  # m/s, towards or from the ground
_SETTLED_RATE = 0.2  # rad/s, of roll or pitch
_TIPPED = math.radians(45)  # from the plane in which it lost its footing


class Base:
    """One robot's base. Its `roller` moves by itself until the time `due`, when `plan` is called.

    `centre` is its centre of mass in the root link's frame. With `ramp_knots`, or while MuJoCo
    holds it, a stretch ends wherever a speed ramp does. Else the ramp ends in a corner.
    """

    _extent: float | None  # how far its shapes reach from the axle in this tick

    def __init__(
        self,
        entity: Entity,
        centre: Floats,
        world: WorldModel,
        finder: ContactFinder,
        key: RandomKey,
        ramp_knots: bool,
    ) -> None:
        model = entity.drive
        assert model is not None
        self.model = model
        self.placements = 0  # how often it has been put somewhere
        self.is_held = False  # whether MuJoCo moves it
        self.ramp_knots = ramp_knots
        self.due = 0
        self.knot = 0  # when a command or a limit next changes
        self.smooth_until = 0  # when the present accelerations end
        self._controller = Controller(model)
        self.is_scripted = self._controller.is_scripted
        self.roller = new_roller(entity, self._controller.belief)
        self._finder = finder
        self._surfaces = surfaces = fixed_surfaces(world)
        self._offset = math.hypot(abs(model.axle), model.ground_level)  # of the root from the axle
        self._measure()
        self._slip = None
        if model.settings.slip:
            self._slip = Slip(model, model.settings.slip, key)
            self.roller.grip(self._slip.gains)

        # G is the ground follower's frame, M the root's mount, D the drive frame and R the root.
        self._X_RD = drive_frame(model.settings)
        self._centre = complex(*self._X_RD.inverse().apply(centre)[:2]) - model.axle
        self._min_upward = math.cos(math.radians(model.settings.max_slope_deg)) - 1e-4

        def at_start(needs_ground: bool) -> GroundFollower:
            settle = partial(GroundFollower, model, surfaces, self._centre, needs_ground)
            return copy(world.derived((GroundFollower, entity.name, needs_ground), settle))

        self._stand(at_start(needs_ground=False))
        # Only in a world without a floor is one implied. Elsewhere it falls where there is none.
        self._needs_ground = not model.settings.kinematic and (
            self.floor is None or surfaces.has_floor(self.floor.position[2], self._min_upward)
        )
        if self._needs_ground and self.floor is not None:
            self._stand(at_start(needs_ground=True))

    @property
    def floor(self) -> Pose | None:
        """The pose of its implied floor, if it was put where there is no ground."""
        return self._ground.floor

    def begin(self, now: int) -> None:
        """Let its time begin at `now`, as that of a spawned drive does."""
        self._controller.time = self.roller.time = now

    def move_into(self, surfaces: Surfaces, finder: ContactFinder, ramp_knots: bool) -> None:
        """Go on in a world whose other entities have changed."""
        self._surfaces, self._finder, self.ramp_knots = surfaces, finder, ramp_knots
        self._ground.use(surfaces)
        self._measure()
        finder.set_clearance(self.model.entity, self._ground.lift, self._ground.lowest_step)

    def command(self, linear: float, angular: float, lateral: float) -> None:
        """Aim for these speeds from now until the time-out."""
        self._interrupt().command(linear, angular, lateral)

    def command_wheels(self, targets: Mapping[str, float]) -> None:
        """Aim for these wheel rates and steering angles, by joint, until the next command."""
        self._interrupt().command_wheels(targets)

    def set_power(self, is_on: bool) -> None:
        """Without power it brakes, whatever the command."""
        if is_on != self._controller.is_powered:
            self._interrupt().is_powered = is_on

    def set_pose(self, X_WR: Pose) -> None:
        """Put the root link at a pose, at rest. The wheels keep their angles."""
        self.command(0.0, 0.0, 0.0)
        self._controller.halt()
        self.roller.ramp(*self._controller.ramps)
        posed = replace(self.model, start=X_WR @ self._X_RD)
        self._stand(GroundFollower(posed, self._surfaces, self._centre, self._needs_ground))
        self.placements += 1

    def plan(self, time: int, environment: Floats) -> None:
        """Do what is due: sample the ground and the grip, and choose the accelerations."""
        if time >= self._next_tick:
            self._tick(time, environment)
        if time >= self.smooth_until:
            self.ramp()
        self.due = self._next_tick if self._next_tick < self.smooth_until else self.smooth_until

    def ramp(self) -> None:
        """Let the controller choose its accelerations, at the roller's time."""
        controller = self._controller
        controller.advance(self.roller.time)
        self.knot, self.smooth_until = controller.ramp()
        self.roller.ramp(*controller.ramps)

    def travel(self) -> float:
        """Return the farthest that any point of it can move before the next grid line, m."""
        if self._extent is None:
            place, climb, *_, heave = self.roller.axle()
            axle = self._ground.X_WG.apply(np.array((place.real, place.imag, climb + heave)))
            self._extent = self._finder.extent(self.model.entity, axle)
        seconds = (GRID - self.roller.time % GRID) / SECOND
        return self.roller.travel(seconds, self._extent, self._ground.sway, 0.0)

    def max_travel(self, seconds: float) -> float:
        """Return an upper bound of `travel` that is cheaper to find, given the time to go."""
        if self._max_extent == math.inf:
            return self.travel()
        return self.roller.travel(seconds, self._max_extent, self._ground.sway, 0.0)

    def top_speed(self, extent: float, arm: float) -> float:
        """Return how fast any point can move until it is `due`, with the wheels' spin, m/s.

        It is within `extent` of the root link, and within `arm` of each joint that carries it.
        """
        travel = self.roller.travel(TICK_SECONDS, extent + self._offset, self._ground.sway, arm)
        return travel / TICK_SECONDS

    def is_ground(self, normal: Floats) -> bool:
        """Return whether a fixed surface that has this normal in the world is one to drive on."""
        return bool(normal.dot(self._ground.X_WG.rotation[:, 2]) >= self._min_upward)

    def deflect(self, root: State, is_carried: bool) -> None:
        """Go on from the root link's state in the world, which contacts have left it in.

        `is_carried` says whether the underside of a falling drive rests on anything.
        """
        actual = root.at(self._X_RD)
        if self._brink is not None:
            self._fall(actual, is_carried)
            if self._brink is not None:
                return
        now, model = AxleState(*self.roller.axle()), self.model
        stance, q = self._ground.axle_at(actual.pose, now.tilt)
        climb = now.climb + (gradient_of(q).conjugate() * (stance.place - now.place)).real
        heading = now.heading + math.remainder(stance.heading - now.heading, math.tau)
        self._put(stance.place, climb, heading)

        rolled = State.unpack(self.roller.axle_state()[0])
        axle = actual.at(Pose(np.array((model.axle.real, model.axle.imag, model.ground_level))))
        forward, left, _ = axle.velocity @ axle.rotation - rolled.velocity @ rolled.rotation
        turning = float(axle.angular_velocity[2] - rolled.angular_velocity[2])
        self._skid = complex(forward, left), turning
        self.skid = abs(self._skid[0]) + abs(turning) * model.settings.wheels.separation / 2

    def _interrupt(self) -> Controller:
        """Bring the controller to the present, and have it choose anew in the next `plan`."""
        self._controller.advance(self.roller.time)
        self.due = self.smooth_until = self.roller.time
        return self._controller

    def _put(self, place: complex, climb: float, heading: float) -> None:
        self.roller.put((place.real, place.imag, climb))
        self.roller.heading = heading

    def _measure(self) -> None:
        self._max_extent = self._finder.max_extent(self.model.entity) + self._offset

    def _fall(self, actual: State, is_carried: bool) -> None:
        """Judge whether it has really fallen, and let it stand again once it has come down."""
        assert self._brink is not None
        since, X_WB = self._brink
        model, up = self.model, actual.rotation[:, 2]
        axle = actual.pose.apply(np.array((model.axle.real, model.axle.imag, model.ground_level)))
        drop = (X_WB.position - axle) @ X_WB.rotation[:, 2]
        if drop > self._ground.max_drop or up @ X_WB.rotation[:, 2] < math.cos(_TIPPED):
            self.has_fallen = True
        time = self.roller.time
        is_settled = abs(actual.velocity @ up) < _SETTLED_SPEED
        is_settled &= math.hypot(*actual.angular_velocity[:2]) < _SETTLED_RATE
        if is_carried and is_settled and self.is_ground(up) and time >= since + _MIN_FALL:
            standing = self._ground.resume(actual.pose)
            if standing is not None:
                self._rest_at(standing)

    def _stand(self, ground: GroundFollower) -> None:
        """Rest where a new ground follower starts."""
        self._ground = ground
        X_MG = self._X_RD
        if self._ground.X_WG is not self.model.start:
            X_MG = self._X_RD @ (self.model.start.inverse() @ self._ground.X_WG)
        self.roller.mount(packed_pose(X_MG))
        self._rest_at(self._ground.start)

    def _rest_at(self, axle: AxleState) -> None:
        self._put(axle.place, axle.climb, axle.heading)
        self.roller.follow(self._ground.points)
        self.due = self._next_tick = self.roller.time
        self.roller.tick_began = self._next_tick - TICK
        self._extent = None
        self._skid = (0j, 0.0)  # its velocity and turn rate, beyond what the wheels roll
        self.skid = 0.0  # how fast that makes a tyre slide, m/s
        self._brink: tuple[int, Pose] | None = None  # when and where the axle lost its footing
        self.is_falling = False  # whether it has. It may yet hang on the brink, and back off
        self.has_fallen = False  # since then

    def _tick(self, time: int, environment: Floats) -> None:
        """Sample the ground and the tyres' grip."""
        roller, ground = self.roller, self._ground
        place, _, _, velocity, turn_rate, _, _ = axle = roller.axle()
        if self.skid:
            velocity, turn_rate = velocity + self._skid[0], turn_rate + self._skid[1]
        if not (self.is_falling or ground.is_even_ahead(place, velocity, turn_rate)):
            now = AxleState(*axle[:3], velocity, turn_rate, *axle[5:])
            ground.tick(now)
            if not (ground.is_supported or self.model.settings.kinematic):
                self._brink = (time, ground.X_WG @ State.unpack(roller.axle_state()[0]).pose)
                self.is_falling = True
                ground.hold(now)
            if not ground.is_steady:
                roller.follow(ground.points)
            self._finder.set_clearance(self.model.entity, ground.lift, ground.lowest_step)
        if self._slip:
            self._slip.tick(AxleState(*axle), roller.rolled(), environment)
            roller.grip(self._slip.gains)
        roller.tick_began, self._next_tick, self._extent = time, time + TICK, None
