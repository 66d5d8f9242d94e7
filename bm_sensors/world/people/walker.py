"""One wanderer's errands: which goal it heads for, by which way, and how long it stays."""

from __future__ import annotations

import math

import numpy as np

from bm_sensors.core.arrays import Ints
from bm_sensors.core.errors import setting_error
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.world.floor.extent import standing_height, walking_radius
from bm_sensors.world.floor.free import FreeFloor, free_floor
from bm_sensors.world.floor.routes import routes_for
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.people.settings import WanderSettings

_ARRIVED = 0.5  # metres from a goal
_PROGRESS = 0.3  # metres that a walker must gain within `_PATIENCE`, or it takes another goal
_PATIENCE = 3 * SECOND


class Walker:
    """The state of one wanderer in one run, but for its position. Lengths are metres."""

    def __init__(
        self, model: WorldModel, entity: Entity, settings: WanderSettings, seed: int
    ) -> None:
        self.settings = settings
        self.radius = walking_radius(entity)
        self.lift = standing_height(entity)
        self.floor = floor = _floor_for(model, settings)
        self._routes = routes_for(floor, self.radius)
        self._goals = floor.derived((self.radius, repr(settings.goals)), self._goal_cells)
        self._random = RandomKey((seed, "/wander", entity.name, entity.since)).generator()
        self.speed = float(self._random.uniform(settings.speed[0], settings.speed[1]))
        self._goal = -1  # its place among the goals
        self._has_goal = False
        self._rests_until = 0
        self._best = math.inf  # the least way that has remained, and when that was
        self._best_time = 0

    def take_over(self, previous: Walker) -> None:
        """Go on with another's errand."""
        self._random = previous._random
        self._goal, self._has_goal = previous._goal, previous._has_goal
        self._rests_until = previous._rests_until
        self._best, self._best_time = previous._best, previous._best_time

    def forget_goal(self) -> None:
        """Choose another goal at the next step."""
        self._has_goal = False
        self._rests_until = 0

    def preferred_velocity(self, position: complex, now: int) -> complex:
        """Return the velocity that it would have if it were alone, as x + iy."""
        if now < self._rests_until:
            return 0j
        cell = self.floor.cell(position)
        if not self._has_goal:
            if self.settings.goals is None:
                self._goals = self._routes.default_goals(int(self._routes.parts(cell)))
            others = max(len(self._goals) - (self._goal >= 0), 1)
            self._goal = (self._goal + 1 + int(self._random.integers(others))) % len(self._goals)
            self._has_goal = True
            self._best, self._best_time = math.inf, now
        route = self._routes.to(int(self._goals[self._goal]))
        remaining = float(route.remaining[cell])
        if remaining < self._best - _PROGRESS:
            self._best, self._best_time = remaining, now
        if remaining < _ARRIVED:
            shortest, longest = self.settings.pause
            self._rests_until = now + nanoseconds(self._random.uniform(shortest, longest))
        if not _ARRIVED <= remaining < math.inf or now - self._best_time > _PATIENCE:
            self._has_goal = False
            return 0j
        way = self.floor.centre(int(route.ahead[cell])) - position
        return way / max(abs(way), 1e-9) * self.speed

    def _goal_cells(self) -> Ints:
        floor, across = self.floor, f"{2 * self.radius:.2f} m across"
        if not len(floor.room_for(self.radius)):
            raise setting_error(f"the free floor has no room for someone who is {across}")
        if self.settings.goals is None:
            return self._routes.default_goals(self._routes.main_part)
        points = np.array(self.settings.goals, float)
        cells = self._routes.nearest(floor.cells(points))
        ways = self._routes.to(int(cells[0])).remaining.take(cells)
        for index, (point, centre) in enumerate(zip(points, floor.centres(cells), strict=True)):
            if math.dist(point, centre) > _ARRIVED + floor.resolution:
                raise setting_error("this point is not on the free floor", "goals", index)
            if not math.isfinite(ways[index]):
                cause = f"no way for someone who is {across} leads here from the first goal"
                raise setting_error(cause, "goals", index)
        return cells


def _floor_for(model: WorldModel, settings: WanderSettings) -> FreeFloor:
    """The free floor, which by default reaches as far as the goals."""
    floor = free_floor(model, settings.area)
    if settings.area is None and settings.goals:
        return free_floor(model, floor.area_around(np.array(settings.goals, float)))
    return floor
