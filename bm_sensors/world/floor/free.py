"""The free floor: where something of a person's height can stand among the fixed shapes."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.errors import setting_error
from bm_sensors.world.floor.occupancy import OccupancyMapper, Survey, drive_starts
from bm_sensors.world.model import WorldModel

T = TypeVar("T")

HEADROOM = 1.8  # metres
_STEP = 0.06  # metres: what is lower is floor
_STEEPEST = math.radians(25)
_FINEST, _COARSEST = 0.1, 0.5  # of a cell, m
_CELLS = 250_000  # beyond which the cells grow
_SURROUNDINGS = 2.0  # metres around the fixed shapes, where no area is given
_MIN_SHARE = 0.1  # of the free cells, that a floor or a room must have to count
_MAT = 4.0  # m², above which a surface is a floor whatever its share
_DOOR = 1.5  # metres of width
_BUILDING_SHARE = 0.25  # of a room that must be walled in, for the rest to be outdoors


class FreeFloor:
    """A grid of the distance to the nearest obstacle or edge. All runs share it.

    A cell's number is `row × columns + column`, and rows run along y.
    """

    def __init__(self, survey: Survey, resolution: float, starts: Floats, has_area: bool) -> None:
        from scipy.ndimage import distance_transform_edt

        self.resolution = resolution
        self._corner = survey.corner * resolution
        self._origin = complex(*self._corner)
        self._heights = survey.heights
        self._is_level = not np.ptp(survey.heights)
        self._derived: dict[Hashable, Any] = {}
        self._walled_in = None if has_area else _walled_in(survey.blocked, resolution)
        free = _standing_room(survey, resolution)
        self.shape: tuple[int, int] = free.shape
        self._starts = self.cells(starts[self._holds(starts)])
        # Beyond the grid is no floor. Within an obstacle the distance is negative, to lead out.
        padded = np.pad(free, 1)
        outside, inside = distance_transform_edt(padded), distance_transform_edt(~padded)
        self.clearance: Floats = (np.where(padded, outside - 0.5, 0.5 - inside) * resolution)[
            1:-1, 1:-1
        ]

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """Return `build()`, which is called only the first time that `key` is asked for."""
        if key not in self._derived:
            self._derived[key] = build()
        value: T = self._derived[key]
        return value

    def cells(self, points: Floats) -> Ints:
        """Return the nearest cell to each point (..., 2)."""
        places = np.floor((points - self._corner) / self.resolution)
        column, row = np.moveaxis(places.clip(0, np.subtract(self.shape[::-1], 1)), -1, 0)
        return np.asarray(row * self.shape[1] + column, np.int64)

    def cell(self, point: complex) -> int:
        """Return the nearest cell to one point x + iy, much faster than `cells` would."""
        place = (point - self._origin) / self.resolution
        rows, columns = self.shape
        row = min(max(math.floor(place.imag), 0), rows - 1)
        return row * columns + min(max(math.floor(place.real), 0), columns - 1)

    def centre(self, cell: int) -> complex:
        """Return the middle of one cell, as x + iy."""
        row, column = divmod(cell, self.shape[1])
        return self._origin + complex(column + 0.5, row + 0.5) * self.resolution

    def centres(self, cells: Ints) -> Floats:
        """Return the middle (..., 2) of each cell."""
        places = np.stack(np.divmod(cells, self.shape[1])[::-1], -1)
        return np.asarray(self._corner + (places + 0.5) * self.resolution)

    def clearance_at(self, points: Floats) -> Floats:
        """Return how far each point (..., 2) is from an obstacle."""
        beyond = points - points.clip(*self.derived("ends", self._ends))
        return np.asarray(self._between(self.clearance, points) - np.abs(beyond).sum(-1))

    def height_at(self, points: Floats) -> Floats:
        """Return the floor's height under each point (..., 2)."""
        return self._between(self._heights, points)

    def height_under(self, point: complex) -> float:
        """Return the floor's height under one point x + iy."""
        if self._is_level:
            return float(self._heights[0, 0])
        return float(self.height_at(np.array([(point.real, point.imag)]))[0])

    def room_for(self, clearance: float) -> Ints:
        """Return the cells that have this clearance, in the room where things take place.

        That is the first drive's room. Without one, it is the largest, and indoors if possible.
        """
        return self.derived(("room", clearance), lambda: self._find_room(clearance))

    def _find_room(self, clearance: float) -> Ints:
        room = self.derived("room", self._main_room)
        return np.flatnonzero(room & (self.clearance >= clearance))

    def _main_room(self) -> Bools:
        from scipy.ndimage import label

        # A gap of a cell or two, as between a rack and a wall, does not join two rooms.
        rooms, count = label(self.clearance > self.resolution)
        sizes = np.bincount(rooms.ravel(), minlength=count + 1)
        sizes[0] = 0
        rim = np.concatenate((rooms[1:2], rooms[-2:-1], rooms.T[1:2], rooms.T[-2:-1]), axis=None)
        indoors = np.where(np.isin(np.arange(count + 1), rim), 0, sizes)
        largest = indoors.argmax() if indoors.max() > _MIN_SHARE * sizes.max() else sizes.argmax()
        chosen = next((room for room in rooms.take(self._starts) if room), largest)
        room: Bools = (rooms == chosen) & (rooms > 0)
        # An open door joins a building to its surroundings.
        if self._walled_in is not None and self._walled_in.take(self._starts[:1]).all():
            inside: Bools = room & self._walled_in
            if inside.sum() > _BUILDING_SHARE * room.sum():
                return inside
        return room

    def area_around(self, points: Floats) -> list[list[float]] | None:
        """Return its area, widened to hold these points (n, 2), or None if it already does."""
        if self._holds(points).all():
            return None
        corners = np.vstack((self._ends(), points - _SURROUNDINGS, points + _SURROUNDINGS))
        return [corners.min(0).tolist(), corners.max(0).tolist()]

    def _ends(self) -> Floats:
        return self.centres(np.array((0, self.clearance.size - 1)))

    def _holds(self, points: Floats) -> Bools:
        offsets = np.abs(self.centres(self.cells(points)) - points)
        return np.asarray((offsets <= self.resolution).all(-1))

    def _between(self, grid: Floats, points: Floats) -> Floats:
        from scipy.ndimage import map_coordinates

        places = np.moveaxis((points - self._corner) / self.resolution - 0.5, -1, 0)[::-1]
        return np.asarray(map_coordinates(grid, places, order=1, mode="nearest"))


def _walled_in(blocked: Bools, resolution: float) -> Bools:
    """The cells that have an obstacle or a door in all four directions of the grid."""
    from scipy.ndimage import grey_closing

    inside = np.ones(blocked.shape, bool)
    for axis in (0, 1):
        inside &= np.logical_or.accumulate(blocked, axis)
        inside &= np.flip(np.logical_or.accumulate(np.flip(blocked, axis), axis), axis)
    return np.asarray(grey_closing(inside, round(_DOOR / resolution)))


def _standing_room(survey: Survey, resolution: float) -> Bools:
    """The cells that are neither blocked, nor inside a solid, nor over a drop."""
    from scipy.ndimage import label

    regions, count = label(~survey.blocked)
    solid = np.bincount(regions.ravel(), survey.facing.ravel(), count + 1) < 0
    free = ~survey.blocked & survey.known & ~solid[regions]
    supported = free & survey.find_supported()
    # A scenario may leave its floor out.
    has_floor = supported.sum() > min(_MIN_SHARE * free.sum(), _MAT / resolution**2)
    return np.asarray(supported if has_floor or survey.has_lower_ground else free)


def free_floor(model: WorldModel, area: list[list[float]] | None) -> FreeFloor:
    """Return a world's free floor within an area, or by default all around its fixed shapes."""
    key = (FreeFloor, repr(area))

    def reuse_or_build() -> FreeFloor:
        # Most entities that come and go move, and so leave the floor as it was.
        scenery = [
            link
            for link in model.links()
            if not model.entities[link.entity].root.moves
            and link.link.visuals + link.link.collisions
        ]
        latest: list[Any] = model.links()[0].derived(key, list)
        if not latest or latest[0] != scenery:
            latest[:] = scenery, _build(model, area)
        floor: FreeFloor = latest[1]
        return floor

    return model.derived(key, reuse_or_build)


def _build(model: WorldModel, area: list[list[float]] | None) -> FreeFloor:
    mapper = OccupancyMapper(_FINEST, _STEP, HEADROOM, _STEEPEST, _SURROUNDINGS, None, (), True)
    bounds = mapper.bounds(model) if area is None else np.array(area)
    if bounds is None:
        raise setting_error("the world has no fixed shapes, so give an area")
    width, depth = (bounds[1] - bounds[0]).tolist()
    resolution = max(_FINEST, math.sqrt(width * depth / _CELLS), max(width, depth) / 5000)
    if resolution > _COARSEST:
        raise setting_error(
            f"a floor of {width:,.0f} × {depth:,.0f} m is too large; give a smaller area"
        )
    survey = replace(mapper, resolution=resolution).survey(model, bounds)
    starts = drive_starts(model, fixed_only=True)[:, :2]
    return FreeFloor(survey, resolution, starts, has_area=area is not None)
