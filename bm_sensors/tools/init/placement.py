"""Finds a place where a robot stands on the floor with room around it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.frames import WORLD
from bm_sensors.formats.description import Description, Robot, ScannedWorld
from bm_sensors.tools.init.scanned_start import free_place
from bm_sensors.tools.init.shapes import GENTLE, coarse_meshes, endless_floors, triangles_of

_STEP = 0.02  # m
_FLOOR_COVERING = 0.15  # m; a surface this close above a floor is the floor
_THICKEST_SLAB = 1.0  # m
_TILE = 4.0  # m
_MAX_PLACES = 2500


@dataclass(frozen=True)
class StartPose:
    """The root link's first pose. Without `on_floor`, the world has no floor there."""

    x: float
    y: float
    z: float
    yaw_deg: float
    on_floor: bool


class _Attempt(NamedTuple):
    """One search for a place. Each is less choosy than the one before."""

    margin: float  # m, kept free around the robot
    strict: bool = True  # whether a place under an upward face counts as inside a solid
    room: float = 0.0  # m, how far outside the world's contents to look
    own_floor: bool = False  # whether the scenario adds a floor at z = 0


def on_level_ground(robot: Description) -> StartPose:
    """Return a start at the origin, with the robot's lowest point at z = 0."""
    bottom = _lowest_point(robot)
    return StartPose(0, 0, round(-bottom, 4) + 0.0, 0, on_floor=False)


def find_start(robot: Description, world: Description, forward_deg: float) -> StartPose | None:
    """Find the free place nearest to the world's origin or middle, facing its longest free run.

    `forward_deg` is the direction in which the robot drives, from its x axis.
    """
    points = np.vstack([triangles_of(robot).reshape(-1, 3), np.zeros(3)])
    bottom = _lowest_point(robot)
    radius = float(np.hypot(points[:, 0], points[:, 1]).max())
    if isinstance(world, ScannedWorld):
        found = free_place(world, radius)
        if found is None:
            return None
        x, y, z = (round(value, 3) + 0.0 for value in found[0])
        return StartPose(x, y, round(z - bottom, 4), found[1] - forward_deg, on_floor=True)
    geometry = _WorldGeometry(world, float(points[:, 2].max()) - bottom + _STEP)
    around = 2 * radius + 1
    attempts = (
        _Attempt(margin=0.35),
        _Attempt(margin=0.05),
        # A roof of one upward sheet looks like the top of a solid.
        _Attempt(margin=0.05, strict=False),
        # What stands in the world may leave no room among it, or no floor that is large enough.
        _Attempt(margin=0.35, room=around),
        _Attempt(margin=0.35, room=around, own_floor=True),
    )
    for margin, strict, room, own_floor in attempts:
        geometry.has_floor &= not own_floor
        for place in geometry.places(max(radius / 2, 0.2), room):
            floor = geometry.floor_if_free(place, radius + margin, strict=strict)
            if floor is not None:
                yaw = max(
                    (0, 90, 180, -90),
                    key=lambda a: geometry.free_steps(place, a, radius + 0.05, strict),
                )
                x, y = place.round(3).tolist()
                z = round(floor - bottom, 4)
                return StartPose(x + 0.0, y + 0.0, z + 0.0, yaw - forward_deg, geometry.has_floor)
    return None


def _lowest_point(robot: Description) -> float:
    """The height that goes on the floor. A robot that is tied to `world` is not lowered."""
    solid = triangles_of(robot, solid=True)
    lowest = float(solid[..., 2].min()) if len(solid) else 0.0
    if isinstance(robot, Robot) and robot.links[0].name == WORLD:
        return min(lowest, 0.0)
    return lowest


class _Faces:
    """Triangles, with a search by place that looks at each tile of the plan only once."""

    def __init__(self, corners: Floats) -> None:
        self.corners = corners
        self.low, self.high = corners[..., :2].min(1), corners[..., :2].max(1)
        self._tiles: dict[tuple[int, int, int], _Faces] = {}

    def near(self, place: Floats, reach: float) -> Floats:
        """Those whose bounds come within `reach` of a place."""
        column, row = (place // _TILE).astype(int).tolist()
        key = (column, row, math.ceil(reach))
        if key not in self._tiles:
            middle = (np.array((column, row)) + 0.5) * _TILE
            self._tiles[key] = _Faces(self._within(middle, _TILE / 2 + math.ceil(reach)))
        return self._tiles[key]._within(place, reach)

    def _within(self, place: Floats, reach: float) -> Floats:
        (x, y), low, high = place.tolist(), self.low, self.high
        inside = (low[:, 0] <= x + reach) & (high[:, 0] >= x - reach)
        inside &= (low[:, 1] <= y + reach) & (high[:, 1] >= y - reach)
        corners: Floats = self.corners[inside]
        return corners

    def crossings(self, place: Floats) -> tuple[Floats, Bools]:
        """The heights at which a vertical line meets them, and whether each faces up."""
        corners = self.near(place, 0)
        a = corners[..., :2] - place
        b, c = a[:, (1, 2, 0)], a[:, (2, 0, 1)]
        weights = b[..., 0] * c[..., 1] - b[..., 1] * c[..., 0]
        area = weights.sum(1)
        hit = (np.abs(area) > 1e-12) & (weights * np.sign(area)[:, None] >= -1e-12).all(1)
        return (weights * corners[..., 2]).sum(1)[hit] / area[hit], area[hit] > 0


class _WorldGeometry:
    """A world's floors and walls, for a robot of the given height."""

    def __init__(self, world: Description, height: float) -> None:
        self._height = height
        coarse = coarse_meshes()
        everything = triangles_of(world, mesh_of=coarse)
        solid = triangles_of(world, solid=True, mesh_of=coarse)
        self._all, self._walls = _Faces(everything), _Faces(everything[~_is_gentle(everything)])
        self._primitives = _Faces(triangles_of(world, meshes=False, mesh_of=coarse))
        endless = endless_floors(world)
        self._floors = _Faces(np.concatenate((solid[_is_gentle(solid)], endless)))
        self.has_floor = len(everything) > 0 and self._covered() > 0.4  # more than tops of walls

    def _covered(self) -> float:
        """The share of its plan with a level surface. Shelves above one another count once."""
        low, high = self._all.low.min(0), self._all.high.max(0)
        # A Fibonacci lattice, whose points cannot all fall on a grid of walls.
        places = low + (high - low) * ((np.arange(89)[:, None] * (1, 55) + 0.5) / 89 % 1)
        return float(np.mean([len(self._floors.crossings(place)[0]) > 0 for place in places]))

    def places(self, spacing: float, room: float) -> Iterator[Floats]:
        """Candidates, the most central first, up to `room` outside all that stands there."""
        faces = self._walls if len(self._walls.corners) else self._all
        if not len(faces.corners):
            yield np.zeros(2)
            return
        low, high = faces.low.min(0), faces.high.max(0)
        middle, half = (low + high) / 2, (high - low) / 2
        centre = np.zeros(2) if (np.abs(middle) <= 0.8 * half).all() else middle.round(1)
        half = np.maximum(half + room, 2.0)
        spacing = max(spacing, math.sqrt(4 * half.prod() / _MAX_PLACES))
        counts = [math.ceil(2 * extent / spacing) for extent in half]
        x, y = (np.arange(-count, count + 1) * spacing for count in counts)
        grid = centre + np.stack(np.meshgrid(x, y), -1).reshape(-1, 2).round(2)
        grid = grid[(np.abs(grid - middle) <= half).all(1)]
        yield from grid[np.argsort(np.hypot(*(grid - centre).T), kind="stable")]

    def floor_if_free(self, place: Floats, radius: float, *, strict: bool) -> float | None:
        """The floor's height, if a cylinder fits there."""
        floor = self._floor(place, strict)
        if floor is None:
            return None
        walls = self._walls.near(place, radius)
        heights = walls[..., 2] - floor
        a = walls[(heights.max(1) > _STEP) & (heights.min(1) < self._height), :, :2] - place
        edge = a[:, (1, 2, 0)] - a
        share = np.clip(-(a * edge).sum(-1) / np.maximum((edge * edge).sum(-1), 1e-18), 0, 1)
        if (np.linalg.norm(a + share[..., None] * edge, axis=-1) < radius).any():
            return None
        for offset in radius * np.eye(2):
            ahead, behind = self._floor(place + offset, strict), self._floor(place - offset, strict)
            if ahead is None or behind is None or abs(ahead - behind) > 2 * (_STEP + 0.2 * radius):
                return None
            if abs((ahead + behind) / 2 - floor) > _STEP:
                return None  # a slope will do, but not a pedestal or a pit
        return floor

    def free_steps(self, place: Floats, yaw_deg: int, radius: float, strict: bool) -> int:
        """How many steps of 0.25 m are free that way, up to 3 m."""
        step = 0.25 * np.array([math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))])
        blocked = (
            n
            for n in range(1, 13)
            if self.floor_if_free(place + n * step, radius, strict=strict) is None
        )
        return next(blocked, 13)

    def _floor(self, place: Floats, strict: bool) -> float | None:
        """The top of the surfaces nearest to z = 0, unless something is too close above it."""
        floor = 0.0
        if self.has_floor:
            levels, up = self._floors.crossings(place)
            if not len(levels):
                return None
            nearest = np.abs(levels).argmin()
            floor = float(levels[nearest])
            tops = levels[
                up & (levels > floor - _FLOOR_COVERING) & (levels <= floor + _THICKEST_SLAB)
            ]
            if len(tops) and not up[nearest]:
                floor = float(tops.min())  # the nearest surface may be a slab's underside
            floor = float(levels[levels < floor + _FLOOR_COVERING].max())
        levels, up = self._primitives.crossings(place)
        is_above = levels > floor + _STEP
        if (up & is_above).sum() > (~up & is_above).sum():
            return None  # inside a box, which unlike a mesh cannot be a mere roof
        levels, up = self._all.crossings(place)
        above = np.flatnonzero(levels > floor + _STEP)
        if len(above):
            lowest = above[levels[above] < levels[above].min() + 1e-6]
            if levels[lowest[0]] < floor + self._height or (strict and up[lowest].all()):
                return None
        return floor


def _is_gentle(corners: Floats) -> Bools:
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    gentle: Bools = np.abs(normals[:, 2]) >= GENTLE * np.linalg.norm(normals, axis=1)
    return gentle
