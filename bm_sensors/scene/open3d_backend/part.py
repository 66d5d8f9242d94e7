"""One rigid piece of the scene.

The part is centred on itself in float64 before it becomes float32, so accuracy does not depend on
the distance from the world's origin. That centred frame is P.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.scene.caster import CastContext
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.open3d_backend.coincidence import Overlay, overlays_of
from bm_sensors.scene.open3d_backend.culling import PartRays
from bm_sensors.scene.open3d_backend.merging import PartHits
from bm_sensors.scene.open3d_backend.triangles import TriangleScene
from bm_sensors.scene.open3d_backend.walls import Walls
from bm_sensors.scene.rays import HitFields
from bm_sensors.scene.surface import Surface

_EVERYWHERE = 1e8  # metres: a bounding sphere that holds every sensor


class GeometryTable:
    """A part's surfaces and overlays as the numbered geometries of one `TriangleScene`.

    Each table has a row for each surface, then for each overlay, and last for a miss.
    """

    def __init__(
        self, surfaces: Sequence[Surface], overlays: Sequence[Overlay], triangles: TriangleScene
    ) -> None:
        self.triangles = triangles
        self.has_overlays = bool(overlays)
        count = len(surfaces)
        self.owner = np.array([*range(count), *(overlay.owner for overlay in overlays), count])
        self.surface = np.array([*(s.index for s in surfaces), -1], np.int32)[self.owner]
        reflectivity = [*(surface.material.reflectivity for surface in surfaces), 0]
        self.reflectivity = np.array(reflectivity, np.float32)[self.owner]
        self.lift = np.array([*[0] * count, *(overlay.lift for overlay in overlays), 0], np.float32)
        # For each overlay, where its triangles' numbers in the surface's mesh begin.
        originals = [overlay.triangles for overlay in overlays]
        starts = np.cumsum([0, *map(len, originals)])[:-1]
        self._first_original = np.array([*[-1] * count, *starts, -1])
        self._originals = np.concatenate([np.empty(0, np.int32), *originals], dtype=np.int32)

    @staticmethod
    def of(
        surfaces: Sequence[Surface], overlays: Sequence[Overlay], origin: Floats
    ) -> GeometryTable:
        """Make the table of some surfaces' own meshes, with coordinates counted from `origin`."""
        triangles = TriangleScene()
        for surface in surfaces:
            triangles.add(surface.mesh.vertices, surface.mesh.triangles, origin)
        for overlay in overlays:
            vertices = overlay.vertices(surfaces[overlay.owner].mesh)
            triangles.add(vertices, np.arange(len(vertices)).reshape(-1, 3), origin)
        return GeometryTable(surfaces, overlays, triangles)

    def original_triangles(self, geometries: Ints, triangles: Ints) -> Ints:
        """Renumber hit triangles in place as in their surfaces' meshes, overlays' included."""
        if self.has_overlays:
            first = self._first_original.take(geometries, mode="clip")
            copies = np.flatnonzero(first >= 0)
            triangles[copies] = self._originals.take(first[copies] + triangles[copies])
        return triangles


class Part:
    """Surfaces on one body, in a bounding sphere. Nothing large is built until a ray needs it."""

    def __init__(self, surfaces: list[Surface]) -> None:
        self.surfaces = surfaces
        self.body = surfaces[0].body
        corners = np.concatenate([surface.bounds for surface in surfaces])
        self.centre = (corners.min(0) + corners.max(0)) / 2
        self.radius = 1.01 * max(_farthest(s.mesh.vertices, self.centre) for s in surfaces)
        # Surfaces that are nearer together than this cannot be told apart in float32.
        self.resolution = min(5e-6 + 6e-7 * self.radius, 1e-4)
        self.opaque = all(surface.opacity == 1 for surface in surfaces)
        # By surface, and last a number for a miss that no entity has.
        self.entity_ids = np.array([*(surface.entity_id for surface in surfaces), -2])
        # By entity id, with a last False for all higher ids.
        length = self.entity_ids.max() + 2
        self.holds_entity = np.bincount(self.entity_ids[:-1], minlength=length) > 0
        self._links = {surface.link for surface in surfaces}
        self._walls: dict[Housing, Walls | None] = {}
        self._with_overlays: dict[bool, GeometryTable] = {}

    def build(self) -> None:
        """Build now what `cast` and `occludes` need."""
        self._overlaid().triangles.build()

    def lies_within(self, housing: Housing) -> bool:
        """Return whether a sensor's rays pass through all of it."""
        return all(housing.includes(surface) for surface in self.surfaces)

    def cast(
        self, culled: PartRays, context: CastContext, housing: Housing | None, fields: HitFields
    ) -> PartHits:
        """Return the first hits on this part."""
        walls = self.walls_of(housing) if housing else None
        table = self._overlaid(from_inside=walls is not None)
        rays = culled.rays
        found = table.triangles.cast(rays, context.threads, context.pause, fields.triangles)
        distance, ids, normals = found[:3]
        if walls is not None:

            def passes(which: Ints) -> Bools:
                return walls.passed(which, table.owner.take(ids[which], mode="clip"), rays, found)

            table.triangles.cast_on(rays, found, passes, context.threads, context.pause)
        if culled.head_start is not None:
            distance += culled.head_start
        facing = normals[:, 0] * rays[:, 3]
        facing += normals[:, 1] * rays[:, 4]
        facing += normals[:, 2] * rays[:, 5]
        rows = ids.astype(np.intp)
        incidence = np.abs(facing)
        if table.has_overlays:
            # From each overlay on to the surface that it stands for.
            distance += table.lift.take(rows, mode="clip") / np.maximum(incidence, np.float32(1e-3))
        values = {
            "distance": distance,
            "reflectivity": table.reflectivity.take(rows, mode="clip"),
            "incidence": incidence,
        }
        if fields.normals:
            sign = np.copysign(np.float32(1), -facing)
            for axis in range(3):
                normals[:, axis] *= sign
            values["normals"] = culled.rotate_back(normals)
        if fields.surfaces:
            values["surface"] = table.surface.take(rows, mode="clip")
        if fields.triangles:
            values["triangle"] = table.original_triangles(rows, found[3].view(np.int32))
            values["barycentric"] = found[4]
        return PartHits(culled.indices, values, self.resolution, self.opaque)

    def occludes(self, culled: PartRays, reach: Floats, context: CastContext) -> Bools:
        """Return whether each ray meets the part within its `reach`, which may be infinite."""
        if culled.head_start is not None:
            reach = reach - culled.head_start
        rays = culled.rays.copy()
        rays[:, 3:] *= np.maximum(np.minimum(reach, 3 * self.radius), 1e-9)[:, None]
        return self._overlaid().triangles.occludes(rays, context.threads, context.pause)

    def walls_of(self, housing: Housing) -> Walls | None:
        """Return how a housing's rays treat its surfaces, or None if the two share no link."""
        if self._links.isdisjoint(housing.links):
            return None
        if housing not in self._walls:
            passages = [housing.passage(surface) for surface in self.surfaces]
            self._walls[housing] = Walls.of(passages, self.centre)
        return self._walls[housing]

    @cached_property
    def plain(self) -> GeometryTable:
        """Its geometry without overlays, which would block a line that grazes onto a surface."""
        return GeometryTable.of(self.surfaces, (), self.centre)

    @cached_property
    def isolated_boxes(self) -> tuple[Floats, Floats]:
        """The corners of each surface's bounding box in P. A box that meets another is empty."""
        bounds = np.array([surface.bounds for surface in self.surfaces]) - self.centre
        low = np.vstack((bounds[:, 0] - 0.002, np.full(3, np.inf)))
        high = np.vstack((bounds[:, 1] + 0.002, np.full(3, -np.inf)))
        overlaps = [
            ((low <= top) & (bottom <= high)).all(1).sum()
            for bottom, top in zip(low, high, strict=True)
        ]
        low[np.array(overlaps) > 1] = np.inf
        return low, high

    def _overlaid(self, from_inside: bool = False) -> GeometryTable:
        """Return the geometry for rays that tell surfaces apart. Housed rays come `from_inside`."""
        if from_inside not in self._with_overlays:
            overlays = overlays_of(self.surfaces, self.centre, self.resolution, from_inside)
            if overlays:
                table = GeometryTable.of(self.surfaces, overlays, self.centre)
            else:
                table = self.plain
            self._with_overlays[from_inside] = table
        return self._with_overlays[from_inside]


class InfinitePlane(Part):
    """A collision plane, which has no edge whatever size its file states.

    It answers `cast` in closed form, without triangles. Sensors that see collision shapes ask for
    nothing else.
    """

    def __init__(self, surfaces: list[Surface]) -> None:
        super().__init__(surfaces)
        self.radius = _EVERYWHERE
        mesh = surfaces[0].mesh
        a, b, c = mesh.vertices[mesh.triangles[0]]
        normal = np.cross(b - a, c - a)
        self._normal = (normal / np.linalg.norm(normal)).astype(np.float32)

    def build(self) -> None:
        """Do nothing, as a plane needs no hierarchy."""

    def cast(
        self, culled: PartRays, context: CastContext, housing: Housing | None, fields: HitFields
    ) -> PartHits:
        """Return where each ray crosses the plane, from its height above it and its slope."""
        (surface,) = self.surfaces
        height = culled.rays[:, :3] @ self._normal
        climb = culled.rays[:, 3:] @ self._normal
        # A level ray climbs or falls by a rounding error, which must not bring it to the plane.
        hit = (height * climb < 0) & (np.abs(climb) > 1e-6)
        values: dict[str, Array] = {
            "distance": np.divide(-height, climb, out=np.full_like(height, np.inf), where=hit),
            "reflectivity": hit * np.float32(surface.material.reflectivity),
            "incidence": hit * np.abs(climb),
        }
        if fields.normals:
            values["normals"] = culled.rotate_back((hit * np.sign(height))[:, None] * self._normal)
        if fields.surfaces:
            values["surface"] = np.where(hit, surface.index, -1).astype(np.int32)
        return PartHits(culled.indices, values, self.resolution, self.opaque)


def _farthest(points: Floats, centre: Floats) -> float:
    squares = sum((points[:, axis] - centre[axis]) ** 2 for axis in range(3))
    return float(np.sqrt(np.max(squares)))
