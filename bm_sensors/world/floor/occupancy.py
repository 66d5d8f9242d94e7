"""The occupancy map of a world's fixed geometry, in the world's frame.

A cell is occupied if a surface passes through it between two heights, if a solid encloses it, or
if it is on steep terrain. Heights count from a heightmap, or where there is none from the floor.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.core.errors import file_error
from bm_sensors.core.frames import Pose
from bm_sensors.formats.occupancy import FREE, OCCUPIED, UNKNOWN, Occupancy
from bm_sensors.geometry.heightmap import Heightmap
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Plane
from bm_sensors.world.contacts.collision import normal_of
from bm_sensors.world.contacts.tiles import bounds_of, corners_of
from bm_sensors.world.floor.footprints import crossings
from bm_sensors.world.loose import scenery_pose
from bm_sensors.world.model import WorldModel

_MAX_CELLS = 8192**2
_LEVEL = 0.7  # the least z of the normal of a surface that can be stood on
_SLAB = 0.15  # the greatest thickness of a bare floor, as a share of its width
_SUNK = 0.25  # metres by which a drive may start below its floor


class Survey(NamedTuple):
    """What is in each cell (rows, columns) of a grid, whose rows run along y."""

    corner: Ints  # the least x and y, in cells
    heights: Floats  # of the ground, m
    blocked: Bools
    known: Bools  # False beyond the terrain of a world that has some
    facing: Ints  # the faces that are turned to a cell, less those that are turned away
    find_supported: Callable[[], Bools]  # the cells that have a surface to stand on
    has_lower_ground: bool  # whether any such surface lies beneath the floor


class _Scenery(NamedTuple):
    triangles: Floats
    terrains: list[tuple[Pose, Heightmap]]
    planes: list[tuple[Floats, Floats]]
    floor: float


@dataclass(frozen=True)
class OccupancyMapper:
    """The settings from which an occupancy map is made. Lengths are in metres.

    Obstacles count between the heights `low` and `high`. What cannot be reached from `starts` is
    unknown.
    """

    resolution: float
    low: float
    high: float
    steepest: float  # rad
    margin: float
    collisions: bool | None  # or else visuals; None for both
    starts: Sequence[tuple[float, float]]
    finds_floor: bool = False  # or else the floor is at z = 0

    def map(self, model: WorldModel) -> Occupancy:
        """Make the occupancy map of a world."""
        survey = self.survey(model)
        size = np.array(survey.blocked.shape[::-1])
        seeds = np.floor(self._starts(model) / self.resolution - survey.corner).astype(int)
        greys, warnings = _regions(survey, seeds.clip(0, size - 1))
        if not survey.blocked.any():
            warnings.append(f"nothing stands between {self.low:g} and {self.high:g} m")
        x, y = (survey.corner * self.resolution).tolist()
        return Occupancy(greys, self.resolution, (x, y, 0.0), warnings=tuple(warnings))

    def bounds(self, model: WorldModel) -> Floats | None:
        """Return the least and the greatest x and y of a world's map, or None if it is empty."""
        scenery = self._on_floor(model)
        if not (len(scenery.triangles) or scenery.terrains):
            return None
        return self._bounds(scenery, self._starts(model))

    def survey(self, model: WorldModel, bounds: Floats | None = None) -> Survey:
        """Find what is in each cell, between the least and the greatest x and y of `bounds`."""
        scenery = self._on_floor(model)
        if bounds is None:
            bounds = self._bounds(scenery, self._starts(model))
        corner, size = self._cells_within(bounds)
        ground, blocked, known = self._ground(scenery.terrains, corner, size)
        facing = np.zeros(blocked.shape, np.int32)
        scaled = scenery.triangles / self.resolution - (*corner, 0)
        band = self.low / self.resolution, self.high / self.resolution
        for cells, normals in crossings(scaled, ground / self.resolution, *band):
            blocked[cells[:, 1], cells[:, 0]] = True
            for side in (1, -1):
                beside = (cells + side * np.rint(normals[:, :2]).astype(int)).clip(0, size - 1)
                np.add.at(facing, (beside[:, 1], beside[:, 0]), side)
        for point, normal in scenery.planes:
            blocked |= self._behind(point, normal, ground, corner)

        def supported() -> Bools:
            found = np.full(blocked.shape, bool(scenery.terrains))
            found |= any(
                normal[2] > _LEVEL and abs(p[2]) < self.low for p, normal in scenery.planes
            )
            for cells, normals in crossings(scaled, ground / self.resolution, -band[0], band[0]):
                level = cells[np.abs(normals[:, 2]) > _LEVEL]
                found[level[:, 1], level[:, 0]] = True
            return found

        lower = scenery.triangles[scenery.triangles[..., 2].min(1) < -self.low]
        normals = np.cross(lower[:, 1] - lower[:, 0], lower[:, 2] - lower[:, 0])
        has_lower = bool((normals[:, 2] > _LEVEL * np.linalg.norm(normals, axis=1)).any())
        return Survey(corner, ground + scenery.floor, blocked, known, facing, supported, has_lower)

    def _starts(self, model: WorldModel) -> Floats:
        starts = self.starts or drive_starts(model, fixed_only=True)[:, :2]
        return np.array(starts).reshape(-1, 2)

    def _on_floor(self, model: WorldModel) -> _Scenery:
        """The world's scenery, with heights counted from its floor."""
        triangles, terrains, planes = self._scenery(model)
        if not self.finds_floor or terrains:
            return _Scenery(triangles, terrains, planes, 0.0)
        floor = _floor_level(triangles, drive_starts(model))
        if abs(floor) < self.low:
            return _Scenery(triangles, terrains, planes, floor)
        lift = np.array((0, 0, floor))
        return _Scenery(triangles - lift, [], [(p - lift, normal) for p, normal in planes], floor)

    def _scenery(
        self, model: WorldModel
    ) -> tuple[Floats, list[tuple[Pose, Heightmap]], list[tuple[Floats, Floats]]]:
        """Its triangles, its upright heightmaps, and a point and the normal of each half-space."""
        triangles: list[Floats] = [np.empty((0, 3, 3))]
        terrains = []
        planes: list[tuple[Floats, Floats]] = []
        for link in model.links():
            X_WL = scenery_pose(model, link)
            if X_WL is None:
                continue
            solid = () if self.collisions is False else link.link.collisions
            seen = () if self.collisions else link.link.visuals
            for shape in dict.fromkeys(solid + seen):
                pose, mesh = X_WL @ shape.pose, triangulate(shape.geometry)
                if isinstance(mesh, Heightmap) and pose.rotation[2, 2] > 1 - 1e-9:
                    terrains.append((pose, mesh))
                else:
                    triangles.append(pose.apply(mesh.vertices)[mesh.triangles])
                if isinstance(mesh, Plane) and shape in solid:
                    planes.append((pose.apply(mesh.vertices[0]), pose.rotation @ normal_of(mesh)))
        return np.concatenate(triangles), terrains, planes

    def _behind(self, point: Floats, normal: Floats, ground: Floats, corner: Ints) -> Bools:
        """The cells in which a half-space reaches into the band of heights."""
        rows, columns = ground.shape
        x = (corner[0] + 0.5 + np.arange(columns)) * self.resolution - point[0]
        y = (corner[1] + 0.5 + np.arange(rows)[:, None]) * self.resolution - point[1]
        z = ground + (self.low if normal[2] > 0 else self.high) - point[2]
        behind: Bools = x * normal[0] + y * normal[1] + z * normal[2] < 0
        return behind

    def _bounds(self, scenery: _Scenery, starts: Floats) -> Floats:
        """A ground plane does not widen the map."""
        triangles, terrains = scenery.triangles, scenery.terrains
        heights = triangles[..., 2]
        standing = triangles[(heights.max(1) > self.low) & (heights.min(1) < self.high)]
        outlines = [pose.apply(corners_of(bounds_of(mesh.vertices))) for pose, mesh in terrains]
        if not len(standing):
            standing = triangles
        shown = outlines or [standing.reshape(-1, 3)]
        points = np.vstack([*(outline[:, :2] for outline in shown), starts])
        if not len(points):
            points = np.zeros((1, 2))
        return np.array((points.min(0) - self.margin, points.max(0) + self.margin))

    def _cells_within(self, bounds: Floats) -> tuple[Ints, Ints]:
        """The map's corner and size, in cells."""
        corner = np.floor(bounds[0] / self.resolution + 1e-6)
        far = np.ceil(bounds[1] / self.resolution - 1e-6)
        size = np.maximum(far - corner, 1)
        if size.prod() > _MAX_CELLS:
            cause = f"the map would have {size[0]:,.0f} × {size[1]:,.0f} cells; the most is "
            raise file_error("--resolution", f"{cause}{_MAX_CELLS:,} in all")
        return corner.astype(int), size.astype(int)

    def _ground(
        self, terrains: list[tuple[Pose, Heightmap]], corner: Ints, size: Ints
    ) -> tuple[Floats, Bools, Bools]:
        """Each cell's height, whether it is too steep, and whether there is any ground."""
        from scipy.ndimage import map_coordinates

        shape = (int(size[1]), int(size[0]))
        ground, steep = np.zeros(shape), np.zeros(shape, bool)
        known = np.full(shape, not terrains)
        x, y = ((corner[axis] + 0.5 + np.arange(size[axis])) * self.resolution for axis in (0, 1))
        for pose, terrain in terrains:
            (rows, columns), (width, depth) = terrain.grid, terrain.extent
            (cos, sin, _), (left, front, up) = pose.rotation[:, 0], pose.position
            rise = np.diff(terrain.heights, axis=0), np.diff(terrain.heights, axis=1)
            slopes = np.hypot(
                (rise[0][:, 1:] + rise[0][:, :-1]) / 2 * (rows - 1) / depth,
                (rise[1][1:] + rise[1][:-1]) / 2 * (columns - 1) / width,
            )
            too_steep = slopes > math.tan(self.steepest)
            for row, north in enumerate(y - front):
                u = ((cos * (x - left) + sin * north) / width + 0.5) * (columns - 1)
                v = ((cos * north - sin * (x - left)) / depth + 0.5) * (rows - 1)
                height = up + map_coordinates(terrain.heights, (v, u), order=1, mode="nearest")
                on = (u >= 0) & (u < columns - 1) & (v >= 0) & (v < rows - 1)
                on &= ~known[row] | (height > ground[row])
                ground[row, on], known[row, on] = height[on], True
                steep[row, on] = too_steep[v[on].astype(int), u[on].astype(int)]
        return ground, steep, known


def drive_starts(model: WorldModel, fixed_only: bool = False) -> Floats:
    """Return where each drive's `pose` puts it. `fixed_only` leaves out those placed at random."""
    drives = [entity for entity in model.entities.values() if entity.drive]
    roots = [each.root for each in drives if not (fixed_only and each.settings.random_pose)]
    positions = [model.bodies[root.anchor.body].mount.offset.position for root in roots]
    return np.reshape(positions, (-1, 3))


def _floor_level(triangles: Floats, drives: Floats) -> float:
    """The height of the level surface that the first drive stands on, or 0 if there is none.

    Without a drive, it is the lowest one that covers half of the world, and either has something
    on it or tops a slab.
    """
    level = triangles[np.ptp(triangles[..., 2], axis=1) < 1e-3]
    heights = level[:, 0, 2]
    if len(drives):
        spokes = level - drives[0]
        turns = np.cross(spokes, np.roll(spokes, -1, axis=1))[..., 2]
        beneath = (turns >= 0).all(1) & turns.any(1) & (heights <= drives[0, 2] + _SUNK)
        return float(heights[beneath].max()) if beneath.any() else 0.0
    if not len(level):
        return 0.0
    upward_areas = np.cross(level[:, 1] - level[:, 0], level[:, 2] - level[:, 0])[:, 2].clip(0) / 2
    levels, which = np.unique(heights.round(2), return_inverse=True)
    extent = np.ptp(triangles.reshape(-1, 3), axis=0)
    is_wide = np.bincount(which, upward_areas) >= extent[0] * extent[1] / 2
    is_slab = extent[2] <= _SLAB * extent[:2].min()
    floors = levels[is_wide & (is_slab | (levels < triangles[..., 2].max() - 0.01))]
    return float(floors[0]) if len(floors) else 0.0


def _regions(survey: Survey, seeds: Ints) -> tuple[Array, list[str]]:
    """The greys. A closed region is inside a solid if it mostly sees the backs of faces."""
    from scipy.ndimage import label

    known, facing = survey.known, survey.facing
    regions, count = label(~survey.blocked)
    solid = np.bincount(regions.ravel(), facing.ravel(), count + 1) < 0
    solid[np.concatenate((regions[0], regions[-1], regions[:, 0], regions[:, -1]))] = False
    reached = regions[seeds[:, 1], seeds[:, 0]]
    greys = np.where(solid, OCCUPIED, UNKNOWN if reached.any() else FREE).astype(np.uint8)
    greys[reached] = FREE
    greys[0] = OCCUPIED
    cells = greys[regions]
    cells[~known & (cells == FREE)] = UNKNOWN
    if not reached.all():
        return cells, ["a start lies in an occupied cell, and is passed over"]
    return cells, []
