"""The fixed surfaces that lie above and below given places."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.heightmap import Heightmap
from bm_sensors.geometry.shapes import Plane
from bm_sensors.truth.records import STATIC
from bm_sensors.world.contacts.collision import normal_of
from bm_sensors.world.contacts.tiles import Tile, posed_bounds, tiles_of
from bm_sensors.world.model import PlacedLink, WorldModel

_UPRIGHT = 0.02  # a normal with less z than this is a wall's
_REGION = 4.0  # metres beyond a patch within which the next patches are sought
_KEPT_TILES = 512
_FLOOR_AREA = 3.0  # m², at least
_FLOOR_DEPTH, _FLOOR_RISE = (
    0.02,
    0.25,
)  # metres: a floor begins this far below, and ends within this
_MAX_EVEN = 2.0  # metres within which even ground is sought
_COPLANAR = 1e-8  # metres of height, for each metre of distance


def upward(corners: Floats) -> Floats:
    """Return the z of each unit normal of triangles (n, 3, 3), or 0 where one has no area."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    share: Floats = normals[:, 2] / np.maximum(np.linalg.norm(normals, axis=1), 1e-300)
    return share


class Triangles(NamedTuple):
    """Triangles with their bounds as seen from above."""

    corners: Floats  # (n, 3, 3), in the world
    low: Floats  # (2, n): the least x and y of each
    high: Floats

    def within(self, centre: complex, reach: float) -> Triangles:
        """Return those that come within `reach` of `centre` along both x and y."""
        x, y, low, high = centre.real, centre.imag, self.low, self.high
        near = (low[0] <= x + reach) & (high[0] >= x - reach)
        kept = np.flatnonzero(near & (low[1] <= y + reach) & (high[1] >= y - reach))
        return Triangles(self.corners[kept], low[:, kept], high[:, kept])


class Surfaces:
    """The fixed collision surfaces that are not upright, whichever way they are wound.

    `planes` holds a point and the normal of each unbounded plane that faces up.
    """

    def __init__(self, links: Iterable[PlacedLink]) -> None:
        self.planes: list[tuple[Floats, Floats]] = []
        self._tiles: list[tuple[Pose, Tile]] = []
        self._has_terrain = False
        for link in links:
            if link.anchor.body != STATIC:
                continue
            for shape in link.link.collisions:
                pose, geometry = link.anchor.offset @ shape.pose, shape.geometry
                self._has_terrain |= isinstance(geometry, Heightmap)
                if not isinstance(geometry, Plane):
                    self._tiles += [(pose, tile) for tile in tiles_of(geometry)]
                elif (pose.rotation @ normal_of(geometry))[2] > _UPRIGHT:
                    point = pose.apply(geometry.vertices.mean(0))
                    self.planes.append((point, pose.rotation @ normal_of(geometry)))
        boxes = np.reshape([posed_bounds(pose, t.bounds) for pose, t in self._tiles], (-1, 2, 3))
        self._boxes, self._bottoms = boxes[..., :2], boxes[:, 0, 2]
        self._level_corners = lru_cache(maxsize=_KEPT_TILES)(self._cut)

    def within(self, centre: complex, reach: float) -> Triangles:
        """Return the triangles that come within `reach` of `centre` along both x and y."""
        place = np.array((centre.real, centre.imag))
        near = (self._boxes[:, 0] <= place + reach) & (self._boxes[:, 1] >= place - reach)
        parts = map(self._level_corners, np.flatnonzero(near.all(1)).tolist())
        corners = np.concatenate((np.empty((0, 3, 3)), *parts))
        a, b, c = corners[..., :2].transpose(1, 2, 0)
        low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        return Triangles(corners, low, high).within(centre, reach)

    def has_floor(self, level: float, min_upward: float) -> bool:
        """Tell whether there is a floor anywhere, for a drive whose wheels are at `level`.

        Walls, furniture and mats stand on that level, and make none. A floor is a heightmap, or
        shapes that reach below it with faces to drive on, whose normals have `min_upward` as z.
        """
        area = 0.0
        for index in np.flatnonzero(self._bottoms < level - _FLOOR_DEPTH).tolist():
            corners = self._level_corners(index)
            drivable = (upward(corners) >= min_upward) & (
                corners[..., 2].max(1) < level + _FLOOR_RISE
            )
            a, b, c = corners[drivable].swapaxes(0, 1)
            area += float(np.cross(b - a, c - a)[:, 2].sum()) / 2
            if area >= _FLOOR_AREA:
                return True
        return self._has_terrain

    def _cut(self, index: int) -> Floats:
        pose, tile = self._tiles[index]
        mesh = tile.cut()
        corners = pose.apply(mesh.vertices)[mesh.triangles]
        level: Floats = corners[abs(upward(corners)) > _UPRIGHT]
        return level


def fixed_surfaces(model: WorldModel) -> Surfaces:
    """Return a world's fixed surfaces, which all drives and all runs share."""
    return model.derived(Surfaces, lambda: Surfaces(model.links()))


class Probes(NamedTuple):
    """Places (n, 2) at which to look for the ground, all within `reach` of their origin."""

    places: Floats
    reach: float


class Ground:
    """Answers height queries in the level frame `X_WG`, from a cached patch of the surfaces."""

    gradients: Array  # of the surfaces in the latest answer

    def __init__(self, surfaces: Surfaces, X_WG: Pose) -> None:
        self._X_GW = X_WG.inverse()
        self._origin = complex(*X_WG.position[:2])
        self._facing = complex(*X_WG.rotation[:2, 0])
        self._added: tuple[tuple[float, complex], ...] = ()
        self.use(surfaces)

    def use(self, surfaces: Surfaces) -> None:
        """Answer from these surfaces, and from the planes that were added."""
        self._all = surfaces
        self._region: Surfaces | Triangles = surfaces
        self._centre = self._region_centre = 0j
        self._reach = self._region_reach = -1.0
        self._unbounded = np.empty((4, 0, 3))
        for point, normal in surfaces.planes:
            point, normal = self._X_GW.apply(point), self._X_GW.rotation @ normal
            self._join(float(point @ normal / normal[2]), -complex(*normal[:2] / normal[2]))
        for height, gradient in self._added:
            self._join(height, gradient)

    def add_plane(self, height: float, gradient: complex) -> None:
        """Add an unbounded plane, which passes through `height` at the frame's origin."""
        self._added += ((height, gradient),)
        self._join(height, gradient)

    def _join(self, height: float, gradient: complex) -> None:
        plane = np.zeros((4, 1, 3))
        plane[3] = gradient.real, gradient.imag, height
        self._unbounded = np.concatenate((self._unbounded, plane), axis=1)
        self._reach = -1.0

    def under(self, centre: complex, offsets: Array, reach: float) -> Floats:
        """Return the nearby surfaces' heights (surfaces, offsets).

        `offsets` are complex, and within `reach` of `centre`. A height is −inf where the surface
        does not extend.
        """
        probes = np.column_stack((offsets.real, offsets.imag))
        return self.above(Probes(probes, reach), centre, 1, 1j, 0.0, 0j, 0.0)[0]

    def above(
        self,
        probes: Probes,
        centre: complex,
        forward: complex,
        left: complex,
        height: float,
        gradient: complex,
        ceiling: float,
    ) -> tuple[Floats, float]:
        """Return how far the nearby surfaces lie above a plane, at each probe: (surfaces, probes).

        The plane has `height` at `centre`, and the probes' axes are `forward` and `left`. The
        second result is the unevenness: over all probes, the greatest distance from the plane to
        the highest surface that is no more than `ceiling` above it.
        """
        if abs(centre - self._centre) + probes.reach > self._reach:
            self._gather(centre, 2 * probes.reach)
        centre -= self._centre
        offsets = probes.places[:, 0] * complex(forward) + probes.places[:, 1] * complex(left)
        level = height + offsets.real * gradient.real + offsets.imag * gradient.imag
        offsets += centre
        planes = self._planes  # what x, y and 1 count for, in the three weights and the height
        terms = planes[0] * offsets.real + planes[1] * offsets.imag + planes[2]
        above = terms[3] - level
        above[~(np.minimum.reduce(terms[:3]) >= -1e-9)] = -np.inf
        highest = np.maximum.reduce(np.where(above <= ceiling, above, -np.inf), initial=-np.inf)
        return above, max(map(abs, highest.tolist()), default=0.0)

    def even_radius(
        self, centre: complex, height: float, gradient: complex, ceiling: float
    ) -> float:
        """Return how far around `centre` the ground is one plane, which it is known to be there.

        Within that, no other surface lies above the plane by `ceiling` or less.
        """
        place, radius, is_covered = self._origin + self._facing * centre, _MAX_EVEN, False
        for x, y, z in self._unbounded[3].tolist():
            above = x * centre.real + y * centre.imag + z - height
            spread = abs(complex(x, y) - gradient) * radius
            if abs(above) + spread < _COPLANAR * radius:
                is_covered = True
            elif -spread < above <= ceiling + spread:
                return 0.0
        corners = self._X_GW.apply(self._nearby(centre, radius).within(place, radius).corners)
        points = corners[..., 0] + 1j * corners[..., 1] - centre
        rises = corners[..., 2] - height - (points * gradient.conjugate()).real
        tolerance = _COPLANAR * (1 + abs(points))
        in_plane = (abs(rises) < tolerance).all(1)
        others = points[(rises >= tolerance).any(1) & (rises.min(1) <= ceiling)]
        apart = [
            np.maximum(each.min(1), -each.max(1)).clip(0) for each in (others.real, others.imag)
        ]
        radius = float(np.hypot(*apart).min(initial=radius))
        return radius if is_covered else min(radius, _distance_to_rim(points[in_plane]))

    def _nearby(self, centre: complex, reach: float) -> Surfaces | Triangles:
        """Return a region that holds all triangles within `reach` of `centre`."""
        if abs(centre - self._region_centre) + reach > self._region_reach:
            self._region_centre, self._region_reach = centre, 2 * reach + _REGION
            self._region = self._all.within(
                self._origin + self._facing * centre, self._region_reach
            )
        return self._region

    def _gather(self, centre: complex, reach: float) -> None:
        """Make each triangle's three barycentric weights and its height linear in x and y."""
        place = self._origin + self._facing * centre
        self._centre, self._reach = centre, reach
        near = self._nearby(centre, reach).within(place, reach)
        corners = self._X_GW.apply(near.corners).swapaxes(0, 1)
        points, z = corners[..., 0] + 1j * corners[..., 1] - centre, corners[..., 2]
        first, edges = points[[1, 2, 0]], points[[2, 0, 1]] - points[[1, 2, 0]]
        normals = 1j * edges / (edges[0].conj() * edges[1]).imag
        weights = np.stack((normals.real, normals.imag, -(normals.conj() * first).real), axis=-1)
        height = weights[1] * (z[1] - z[0])[:, None] + weights[2] * (z[2] - z[0])[:, None]
        height[:, 2] += z[0]
        unbounded = self._unbounded.copy()
        unbounded[3, :, 2] += unbounded[3, :, :2] @ (centre.real, centre.imag)
        planes = np.concatenate((np.concatenate((weights, height[None])), unbounded), axis=1)
        self._planes = np.moveaxis(planes, 2, 0)[..., None].copy()
        self.gradients = planes[3, :, 0] + 1j * planes[3, :, 1]


def _distance_to_rim(triangles: Array) -> float:
    """From the origin to the nearest edge of complex triangles (n, 3) that has one side bare."""
    a, b, c = triangles.T
    clockwise = ((b - a).conj() * (c - a)).imag < 0
    starts = np.where(clockwise[:, None], triangles[:, ::-1], triangles)
    edges = set(zip(starts.ravel().tolist(), starts[:, [1, 2, 0]].ravel().tolist(), strict=True))
    rim = [(start, end) for start, end in edges if (end, start) not in edges]
    if not rim:
        return 0.0  # there are no triangles
    start, end = np.array(rim).T
    along = (-start / (end - start)).real.clip(0, 1)
    return float(abs(start + along * (end - start)).min())
