"""Scripted motions: functions of time that nothing in the world can disturb.

Each gives an entity's state relative to its `pose`. The constant twist is here; waypoints and
trajectory files have modules of their own.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import cross, rotate, rotation_about
from bm_sensors.core.settings import Settings, Vector
from bm_sensors.core.time import GRID, SECOND
from bm_sensors.truth.state import State
from bm_sensors.world.motion.base import (
    CompiledMotion,
    Conditions,
    Motion,
    MotionContext,
    MotionModel,
    MovingEntity,
    Stretch,
)

_BLOCK = 100  # cells of the grid, for which constant twists are worked out at once


class TimedPath(MotionModel, ABC):
    """A state for each scenario time, in nanoseconds."""

    @abstractmethod
    def state(self, time: int) -> list[float]:
        """Return the packed state at `time`."""

    @abstractmethod
    def next_knot(self, after: int) -> int | None:
        """Return the next time at which the path changes its formula, if there is one."""


class PathMotion(Motion):
    """Moves entities along their timed paths."""

    def __init__(self, entities: Sequence[MovingEntity[TimedPath]]) -> None:
        self._paths = [entity.model for entity in entities]
        self._bodies = np.array([entity.body for entity in entities], int)
        self._since = [entity.since for entity in entities]
        self._states = self._states_at(0)

    def __len__(self) -> int:
        return len(self._paths)

    def take_over(self, previous: PathMotion, kept: Collection[str], now: int) -> None:
        """Go to the time `now` on every path."""
        self._states = self._states_at(now)

    def plan(self, now: Conditions, limit: int) -> int:
        """Return the next time at which any path changes its formula, at most `limit`."""
        for path, since in zip(self._paths, self._since, strict=True):
            knot = path.next_knot(now.time - since)
            if knot:
                limit = min(limit, since + knot)
        return limit

    def advance(self, stretch: Stretch) -> None:
        """Write each path's state at both ends of the stretch."""
        first = self._states
        self._states = self._states_at(stretch.end)
        stretch.roots[:, self._bodies] = (first, self._states)

    def _states_at(self, time: int) -> list[list[float]]:
        paths = zip(self._paths, self._since, strict=True)
        return [path.state(max(time - since, 0)) for path, since in paths]


class ConstantSettings(Settings):
    """A constant twist in the entity's own frame: a line, a circle or a helix."""

    type: Literal["constant"]
    velocity: Vector = Field(default=[0.0, 0.0, 0.0])
    """m/s."""
    angular_velocity: Vector = Field(default=[0.0, 0.0, 0.0])
    """rad/s."""
    acceleration: Vector = Field(default=[0.0, 0.0, 0.0])
    """Added along the axes that the entity starts with, as for a lift or a fall, m/s²."""


@dataclass(frozen=True)
class ConstantTwist(MotionModel):
    """The model of the `constant` motion."""

    settings: ConstantSettings


def compile_constant(settings: ConstantSettings, context: MotionContext) -> CompiledMotion:
    """Compile the `constant` motion."""
    return CompiledMotion(ConstantTwist(settings), context.joints, context.mount)


class ConstantMotion(Motion):
    """Moves entities with constant twists, in closed form. Its arrays have a row for each."""

    def __init__(self, entities: Sequence[MovingEntity[ConstantTwist]]) -> None:
        settings = [entity.model.settings for entity in entities]
        self._bodies = np.array([entity.body for entity in entities], int)
        self._since = np.array([entity.since for entity in entities], np.int64)[:, None]
        self._velocity = np.array([s.velocity for s in settings], float).reshape(-1, 3)
        self._spin = np.array([s.angular_velocity for s in settings], float).reshape(-1, 3)
        self._acceleration = np.array([s.acceleration for s in settings], float).reshape(-1, 3)
        self._centripetal = cross(self._spin, self._velocity)
        # A body circles a screw axis. Where it hardly turns, that axis is too far away to use.
        self._centre = np.zeros(self._spin.shape)
        for row, spin in enumerate(self._spin):
            squared = float(spin @ spin)
            if squared > 1e-18:
                self._centre[row] = self._centripetal[row] / squared
        self._drift = self._velocity + cross(self._spin, self._centre)
        self._block = -1
        self._on_grid: Floats = np.empty(0)  # the states at each line of the grid in that block

    def __len__(self) -> int:
        return len(self._bodies)

    def advance(self, stretch: Stretch) -> None:
        """Write the states along each screw motion, with its added acceleration."""
        start, end = stretch.start, stretch.end
        if start % GRID or end - start != GRID:
            stretch.roots[:, self._bodies] = self._states_at((start, end))
            return
        block, cell = divmod(start // GRID, _BLOCK)
        if block != self._block:
            times = range(block * _BLOCK * GRID, (block + 1) * _BLOCK * GRID + 1, GRID)
            self._block, self._on_grid = block, self._states_at(times)
        stretch.roots[:, self._bodies] = self._on_grid[cell : cell + 2]

    def _states_at(self, times: Sequence[int]) -> Floats:
        t = np.maximum(np.reshape(times, (-1, 1, 1)) - self._since, 0) / SECOND
        rotation = rotation_about(self._spin * t)
        orbit = self._centre - rotate(rotation, self._centre)
        return State(
            orbit + t * (self._drift + t / 2 * self._acceleration),
            rotation,
            rotate(rotation, self._velocity) + t * self._acceleration,
            rotate(rotation, self._centripetal) + self._acceleration,
            np.broadcast_to(self._spin, orbit.shape),
            np.zeros(orbit.shape),
        ).pack()
