"""The shortest ways over the free floor, for something of one width."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.random import RandomKey
from bm_sensors.world.floor.free import FreeFloor

_DEFAULT_GOALS = 32
_ELBOW_ROOM = 0.5  # metres from a wall, within which a way counts as longer
_LOOK_AHEAD = 3  # doublings of a step, so 8 cells


class Route(NamedTuple):
    """The way to one goal, with a value for each cell of the floor."""

    remaining: Floats  # the cost from there, about in metres; infinite where no way leads
    ahead: Ints  # the cell to head for


class Routes:
    """Finds routes by Dijkstra's algorithm, each when it is first needed. All runs share them."""

    def __init__(self, floor: FreeFloor, radius: float) -> None:
        self._floor = floor
        self._radius = radius
        self._routes: dict[int, Route] = {}
        self._default_goals: dict[int, Ints] = {}  # by part

    @cached_property
    def main_part(self) -> int:
        """The part that holds most of the main room."""
        parts = self.parts(self._floor.room_for(self._radius))
        return int(np.bincount(parts, minlength=1).argmax())

    def parts(self, cells: Ints | int) -> Ints:
        """Return the part of the floor that each cell is in. No way leads from one to another."""
        return np.asarray(self._parts.take(cells))

    def default_goals(self, part: int) -> Ints:
        """Return cells all over a part, away from walls, and in the main room if it is there."""
        if part not in self._default_goals:
            floor = self._floor
            cells = floor.room_for(self._radius)
            if part not in self.parts(cells):
                cells = np.flatnonzero(floor.clearance >= self._radius)
            cells = cells[self.parts(cells) == part]
            roomy = cells[floor.clearance.take(cells) >= self._radius + _ELBOW_ROOM]
            if len(roomy) > len(cells) / 4:
                cells = roomy
            random = RandomKey(("goals",)).generator()
            self._default_goals[part] = random.choice(cells, _DEFAULT_GOALS)
        return self._default_goals[part]

    def nearest(self, cells: Ints) -> Ints:
        """Return the nearest cell to each in which there is room to stand."""
        return self._nearest.take(cells)

    def to(self, goal: int) -> Route:
        """Return the route to a cell in which there is room to stand."""
        from scipy.sparse.csgraph import dijkstra

        if goal not in self._routes:
            cost, ahead = dijkstra(
                self._graph, directed=False, indices=goal, return_predecessors=True
            )
            ahead = np.where(ahead < 0, np.arange(len(ahead), dtype=np.int32), ahead)
            for _ in range(_LOOK_AHEAD):
                ahead = ahead.take(ahead)
            self._routes[goal] = Route(
                cost.astype(np.float32).take(self._nearest), ahead.take(self._nearest)
            )
        return self._routes[goal]

    @cached_property
    def _parts(self) -> Ints:
        from scipy.sparse.csgraph import connected_components

        return np.asarray(connected_components(self._graph, directed=False)[1].take(self._nearest))

    @cached_property
    def _nearest(self) -> Ints:
        from scipy.ndimage import distance_transform_edt

        tight = self._floor.clearance < self._radius
        rows, columns = distance_transform_edt(tight, return_distances=False, return_indices=True)
        return np.asarray(rows * tight.shape[1] + columns).ravel()

    @cached_property
    def _graph(self) -> Any:
        """Each cell with room is joined to those of its eight neighbours that have room too."""
        from scipy.sparse import csr_matrix

        clearance = self._floor.clearance
        slack = clearance - self._radius
        cost = np.where(slack >= 0, 1 + 2 * np.maximum(1 - slack / _ELBOW_ROOM, 0) ** 2, np.inf)
        numbers = np.arange(clearance.size).reshape(clearance.shape)
        every, lower, upper = slice(None), slice(None, -1), slice(1, None)
        edges = []
        for here, there, length in (
            ((every, lower), (every, upper), 1),
            ((lower, every), (upper, every), 1),
            ((lower, lower), (upper, upper), 2**0.5),
            ((lower, upper), (upper, lower), 2**0.5),
        ):
            weights = (cost[here] + cost[there]) * (length * self._floor.resolution / 2)
            passable = np.isfinite(weights)
            edges.append((weights[passable], numbers[here][passable], numbers[there][passable]))
        weights, starts, ends = map(np.concatenate, zip(*edges, strict=True))
        return csr_matrix((weights, (starts, ends)), shape=(clearance.size,) * 2)


def routes_for(floor: FreeFloor, radius: float) -> Routes:
    """Return the routes of a floor for something of a radius, m."""
    return floor.derived((Routes, radius), lambda: Routes(floor, radius))
