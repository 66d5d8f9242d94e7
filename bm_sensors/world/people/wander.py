"""The `wander` motion: walkers who follow routes between goals, and steer round one another.

Ten times a second each chooses a further point. Its path is the quadratic B-spline of those points,
so its velocity never jumps.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.formats.sdf.actor_script import Actor
from bm_sensors.geometry.animation import animation_of
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.truth.state import WIDTH, State
from bm_sensors.world.floor.extent import Extent, extent_of
from bm_sensors.world.floor.free import HEADROOM, FreeFloor
from bm_sensors.world.floor.placement import Standing
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.motion.base import (
    CompiledMotion,
    Conditions,
    Motion,
    MotionContext,
    MotionModel,
    Stretch,
    freeze,
)
from bm_sensors.world.people.settings import WanderSettings
from bm_sensors.world.people.steering import INTERVAL, Discs, Planar, choose_velocities
from bm_sensors.world.people.walker import Walker

_INTERVAL = nanoseconds(INTERVAL)
_HURRY = 1.2  # times the preferred speed
_TURN_RATE = 5.0  # rad/s
_LAG = 1.5 * INTERVAL  # by which the newest point is ahead of the walker


@dataclass(frozen=True)
class WanderModel(MotionModel):
    """The model of the `wander` motion."""

    settings: WanderSettings
    start: Pose


def compile_wander(settings: WanderSettings, context: MotionContext) -> CompiledMotion:
    """Compile the `wander` motion, which gives its states in the world's frame."""
    if context.mount.offset.rotation[2, 2] < 1 - 1e-9:
        raise setting_error("a wanderer stays upright, so its pose can have no roll or pitch")
    if context.mount.body != STATIC:
        raise setting_error("a wanderer walks on the fixed floor, so its parent cannot move")
    start = context.mount.offset
    if isinstance(context.tree, Actor):
        start = start @ Pose(context.tree.script.start)
    model = WanderModel(settings, freeze(start))
    return CompiledMotion(model, context.joints, Anchor(STATIC, IDENTITY))


class WanderMotion(Motion):
    """Moves all wanderers. Its arrays have a row for each."""

    def __init__(self, model: WorldModel, seed: int) -> None:
        self._walkers: dict[str, Walker] = {}
        wanderers = model.moved_by(WanderModel)
        self._bodies = np.array([each.body for each in wanderers], int)
        self._rows_by_floor: dict[FreeFloor, list[int]] = defaultdict(list)
        for row, each in enumerate(wanderers):
            with under("entities", each.name, "motion"):
                walker = Walker(model, model.entities[each.name], each.model.settings, seed)
            self._walkers[each.name] = walker
            self._rows_by_floor[walker.floor].append(row)
        self._rows = {name: row for row, name in enumerate(self._walkers)}
        self._interval = -1  # the number of the latest one for which points were chosen
        self._points = np.zeros((3, len(self), 4))  # x, y, z and yaw, the newest last
        if not self._walkers:
            return
        for row, each in enumerate(wanderers):
            if not model.entities[each.name].settings.random_pose:
                walker, start = self._walkers[each.name], each.model.start
                self.set_pose(each.name, start)
                ground = walker.floor.height_under(complex(*start.position[:2]))
                self._points[:, row, 2] = ground + walker.lift
        walkers = self._walkers.values()
        self._radii = np.array([walker.radius for walker in walkers])
        self._lifts = np.array([walker.lift for walker in walkers])
        self._note_obstacles(model)

    def __len__(self) -> int:
        return len(self._walkers)

    def take_over(self, previous: WanderMotion, kept: Collection[str], now: int) -> None:
        """Let the kept walkers go on, on a floor that may have changed."""
        self._interval = (now - 1) // _INTERVAL
        for name in self._rows.keys() & kept:
            self._points[:, self._rows[name]] = previous._points[:, previous._rows[name]]
            self._walkers[name].take_over(previous._walkers[name])

    def set_pose(self, entity: str, X_WB: Pose) -> bool:
        """Put a walker at a place, upright and at rest. It walks on from there."""
        if entity not in self._rows:
            return False
        yaw = math.atan2(X_WB.rotation[1, 0], X_WB.rotation[0, 0])
        self._points[:, self._rows[entity]] = (*X_WB.position, yaw)
        self._walkers[entity].forget_goal()
        return True

    def plan(self, now: Conditions, limit: int) -> int:
        """Choose the next points when they are due, and return when the following ones are."""
        interval = now.time // _INTERVAL
        if interval != self._interval:
            self._interval = interval
            self._points = np.array((*self._points[1:], self._next_points(now)))
        return min(limit, (interval + 1) * _INTERVAL)

    def advance(self, stretch: Stretch) -> None:
        """Write each walker's state on its spline at both ends of the stretch."""
        first, middle, last = self._points
        times = np.array((stretch.start, stretch.end)) - max(self._interval, 0) * _INTERVAL
        t = times[:, None, None] / SECOND
        change = (first - 2 * middle + last) / INTERVAL**2
        initial_rate = (middle - first) / INTERVAL
        rate = initial_rate + t * change
        value = (first + middle) / 2 + t * (initial_rate + rate) / 2
        packed = np.zeros((2, len(self), WIDTH))
        state = State.unpack(packed)
        state.position[:], state.velocity[:] = value[..., :3], rate[..., :3]
        state.acceleration[:] = change[:, :3]
        cos, sin = np.cos(value[..., 3]), np.sin(value[..., 3])
        rotation = state.rotation
        rotation[..., 0, 0], rotation[..., 0, 1] = cos, -sin
        rotation[..., 1, 0], rotation[..., 1, 1] = sin, cos
        rotation[..., 2, 2] = 1
        state.angular_velocity[..., 2] = rate[..., 3]
        state.angular_acceleration[..., 2] = change[:, 3]
        stretch.roots[:, self._bodies] = packed

    def _note_obstacles(self, model: WorldModel) -> None:
        """List the other moving entities that have a shape, and which walker heeds which."""
        extents: dict[str, Extent] = {}
        for name, entity in model.entities.items():
            extent = extent_of(entity) if entity.root.moves and name not in self._rows else None
            if extent:
                extents[name] = extent
        others = [model.entities[name] for name in extents]
        self._other_bodies = np.array([entity.root.anchor.body for entity in others], int)
        self._other_extents = np.array(list(extents.values())).reshape(-1, 3).T
        avoids = np.array([walker.settings.avoid_robots for walker in self._walkers.values()])
        is_robot = np.array([_is_robot(entity) for entity in others], bool)
        self._heeds = np.hstack((~np.eye(len(self), dtype=bool), avoids[:, None] | ~is_robot))

    def _next_points(self, now: Conditions) -> Floats:
        before, latest = self._points[1:]
        positions = _planar(latest)
        walkers = self._walkers.values()
        pairs = zip(walkers, positions.tolist(), strict=True)
        preferred = np.array([walker.preferred_velocity(at, now.time) for walker, at in pairs])

        others = State.unpack(now.bodies[self._other_bodies])
        radii, bottoms, tops = self._other_extents
        heights = others.position[:, 2] - (latest[:, 2] - self._lifts)[:, None]
        heeds = self._heeds.copy()
        heeds[:, len(self) :] &= (heights + bottoms < HEADROOM) & (heights + tops > 0)
        discs = Discs(
            np.r_[positions, _planar(others.position + _LAG * others.velocity)],
            np.r_[(positions - _planar(before)) / INTERVAL, _planar(others.velocity)],
            np.r_[self._radii, radii],
        )
        top_speeds = _HURRY * np.array([walker.speed for walker in walkers])
        velocities = choose_velocities(discs, preferred, top_speeds, heeds, self._clearance)

        points = latest.copy()
        points[:, :2] += _columns(velocities) * INTERVAL
        for floor, rows in self._rows_by_floor.items():
            points[rows, 2] = floor.height_at(points[rows, :2]) + self._lifts[rows]
        # Someone who only shuffles aside hardly turns.
        most = _TURN_RATE * INTERVAL * np.minimum(np.abs(velocities) / 0.4, 1)
        points[:, 3] += np.angle(velocities * np.exp(-1j * latest[:, 3])).clip(-most, most)
        return np.asarray(points)

    def _clearance(self, points: Planar) -> Floats:
        clearance = np.empty(points.shape)
        for floor, rows in self._rows_by_floor.items():
            clearance[rows] = floor.clearance_at(_columns(points[rows]))
        return clearance


def _is_robot(entity: Entity) -> bool:
    """Whether a moving entity is neither a person nor a prop."""
    is_prop = isinstance(entity.motion, Standing) or (entity.dynamics and not entity.robot)
    return not (is_prop or animation_of(entity.root.link))


def _planar(rows: Floats) -> Planar:
    return np.asarray(rows[:, 0] + 1j * rows[:, 1])


def _columns(points: Planar) -> Floats:
    return np.stack((points.real, points.imag), -1)
