"""One rigid piece of the scene.

The part is centred on itself in float64 before it becomes float32, so accuracy does not depend on
the distance from the world's origin. That centred frame is P.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.core.frames import Pose, unrotate
from bm_sensors.scene.aiming import Aim
from bm_sensors.scene.coincidence import overlays_of
from bm_sensors.scene.geometries import Geometries
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.housing_walls import Walls
from bm_sensors.scene.surface import Surface

_COARSE = 200.0  # metres of radius, from which float32 misplaces a surface by 0.02 mm


class Lines:
    """Straight lines from one point, each left a millimetre short at both ends."""

    def __init__(self, start: Floats, ends: Floats) -> None:
        offsets = ends - start
        length = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        self.start, self.unit = start, offsets / np.maximum(length, 1e-300)[:, None]
        self.near, self.far = 1e-3, length * (1 - 1e-6) - 1e-3


class Exclusions(NamedTuple):
    """What does not block some lines."""

    housings: tuple[Housing, ...]  # for every line
    entities: Ints | None = None  # for each line, as `Scene.id_of` gives it
    end_housings: Sequence[Housing] = ()  # for each line


class Part:
    """Surfaces on one body. Nothing large is built until a ray needs it."""

    def __init__(self, body: int, surfaces: list[Surface]) -> None:
        self.body, self.surfaces = body, surfaces
        corners = np.concatenate([surface.bounds for surface in surfaces])
        self.centre = (corners.min(0) + corners.max(0)) / 2
        self.radius = 1.01 * max(_farthest(s.mesh.vertices, self.centre) for s in surfaces)
        # Surfaces that are nearer together than this cannot be told apart in float32.
        self.resolution = min(5e-6 + 6e-7 * self.radius, 1e-4)
        self.opaque = all(surface.opacity == 1 for surface in surfaces)
        self._links = {surface.link for surface in surfaces}
        self._entities = np.array([*(surface.entity_id for surface in surfaces), -2])
        self._holds = np.bincount(self._entities[:-1], minlength=self._entities.max() + 2) > 0
        self._walls: dict[Housing, Walls | None] = {}
        self._with_overlays: dict[bool, Geometries] = {}

    def build(self, lines: bool) -> None:
        """Build now what `block` needs if `lines`, and else what the other casts need."""
        (self._plain if lines else self._overlaid()).caster.build()

    def lies_within(self, housing: Housing) -> bool:
        """Whether rays pass through all of it."""
        return all(housing.includes(surface) for surface in self.surfaces)

    def echo(
        self, aim: Aim, threads: int, exclude: Housing | None, extras: Collection[str]
    ) -> dict[str, Array]:
        """The fields of `Hits` for the rays of `aim`: the first three, and `extras`."""
        walls = self._walls_of(exclude) if exclude else None
        rays, table = aim.rays, self._overlaid(from_inside=walls is not None)
        found = table.caster.cast(rays, threads, "triangle" in extras)
        distance, ids, normals = found[:3]
        if walls is not None:

            def passes(i: Ints) -> Bools:
                return walls.passed(i, table.owner.take(ids[i], mode="clip"), rays, found)

            table.caster.cast_on(rays, found, passes, threads)
        if aim.head_start is not None:
            distance += aim.head_start
        facing = normals[:, 0] * rays[:, 3]
        facing += normals[:, 1] * rays[:, 4]
        facing += normals[:, 2] * rays[:, 5]
        rows, incidence = ids.astype(np.intp), np.abs(facing)
        if table.overlaid:
            # From each overlay on to the surface that it stands for.
            distance += table.lift.take(rows, mode="clip") / np.maximum(incidence, np.float32(1e-3))
        values = {
            "distance": distance,
            "reflectivity": table.reflectivity.take(rows, mode="clip"),
            "incidence": incidence,
        }
        if "normals" in extras:
            sign = np.copysign(np.float32(1), -facing)
            for axis in range(3):
                normals[:, axis] *= sign
            values["normals"] = aim.turn_back(normals)
        if "surface" in extras:
            values["surface"] = table.surface.take(rows, mode="clip")
        if "triangle" in extras:
            values["triangle"] = table.original_triangles(rows, found[3].view(np.int32))
            values["barycentric"] = found[4]
        return values

    def occludes(self, aim: Aim, reach: Floats, threads: int) -> Bools:
        """Whether each ray of `aim` meets the part within its `reach`, which may be infinite."""
        left = np.minimum(
            reach - (0 if aim.head_start is None else aim.head_start), 3 * self.radius
        )
        rays = aim.rays.copy()
        rays[:, 3:] *= np.maximum(left, 1e-9)[:, None]
        return self._overlaid().caster.occludes(rays, threads)

    def block(
        self, lines: Lines, X_WB: Pose | None, exempt: Exclusions, threads: int, blocked: Bools
    ) -> None:
        """Mark the lines that this part blocks. `X_WB` is its body's pose, if that moves."""
        start = (
            lines.start if X_WB is None else unrotate(X_WB.rotation, lines.start - X_WB.position)
        ) - self.centre
        # Each line is cut to the bounding sphere, which keeps float32 accurate for distant ends.
        along = lines.unit @ -(start if X_WB is None else X_WB.rotation @ start)
        half = np.sqrt(np.maximum(along * along + (self.radius**2 - start @ start), 0))
        near, far = np.maximum(along - half, lines.near), np.minimum(along + half, lines.far)
        which = np.flatnonzero((near < far) & ~blocked)
        if not len(which):
            return
        unit, near = lines.unit.take(which, 0), near.take(which)[:, None]
        unit = unit if X_WB is None else unrotate(X_WB.rotation, unit)
        length = far.take(which)[:, None] - near
        rays = np.empty((len(which), 6), np.float32)
        rays[:, :3] = unit * near + start
        targets = None if exempt.entities is None else exempt.entities.take(which)
        housings = self._housings_on(exempt, which)
        holds_target = targets is not None and self._holds.take(targets, mode="clip").any()
        if not housings and not holds_target and self.radius < _COARSE:
            rays[:, 3:] = unit * length
            blocked[which] = self._plain.caster.occludes(rays, threads)
            return
        rays[:, 3:] = unit
        found = distance, ids, normals = self._plain.caster.cast(rays, threads)

        def passes(i: Ints) -> Bools:
            surfaces = np.minimum(ids[i], len(self.surfaces))
            passed = np.zeros(len(i), bool)
            if targets is not None:
                passed = self._entities.take(surfaces) == targets[i]
            for walls, own_lines in housings:
                passed |= walls.passed(i, surfaces, rays, found) & own_lines[i]
            passed &= distance[i] < length[i, 0]
            return passed

        # At a grazing angle, rounding can put the surface under a line's end far ahead of it.
        short = np.minimum(np.abs(length[:, 0] - distance), 1e9)
        clear = short * np.abs(np.einsum("ij,ij->i", normals, unit)) < 1e-6 * self.radius
        if holds_target:
            # A line that ends inside the box of its target's surface, which nothing else comes
            # near, is clear once it gets there. That spares most targets a second cast.
            low, high = (corner.take(ids, 0, mode="clip") for corner in self._private_boxes)
            ends = rays[:, :3] + rays[:, 3:] * length
            at_target = self._entities.take(ids, mode="clip") == targets
            clear |= ((low <= ends) & (ends <= high)).all(1) & at_target
        distance[clear] = np.inf
        self._plain.caster.cast_on(rays, found, passes, threads)
        blocked[which] = distance < length[:, 0]

    def _housings_on(self, exempt: Exclusions, which: Ints) -> list[tuple[Walls, Bools]]:
        """The housings that it has walls of, each with the lines of `which` that it exempts."""
        housings = []
        for housing in exempt.housings:
            walls = self._walls_of(housing)
            if walls is not None:
                housings.append((walls, np.ones(len(which), bool)))
        if exempt.end_housings:
            for row, line in enumerate(which.tolist()):
                walls = self._walls_of(exempt.end_housings[line])
                if walls is not None:
                    housings.append((walls, np.arange(len(which)) == row))
        return housings

    def _walls_of(self, housing: Housing) -> Walls | None:
        if housing not in self._walls:
            shared = not self._links.isdisjoint(housing.links)
            self._walls[housing] = housing.walls(self.surfaces, self.centre) if shared else None
        return self._walls[housing]

    @cached_property
    def _plain(self) -> Geometries:
        """For lines, which may end on a surface at so flat an angle that an overlay would block."""
        return Geometries(self.surfaces, (), self.centre)

    def _overlaid(self, from_inside: bool = False) -> Geometries:
        """For rays that tell surfaces apart. Those of a sensor in a housing start `from_inside`."""
        if from_inside not in self._with_overlays:
            overlays = overlays_of(self.surfaces, self.centre, self.resolution, from_inside)
            made = Geometries(self.surfaces, overlays, self.centre) if overlays else self._plain
            self._with_overlays[from_inside] = made
        return self._with_overlays[from_inside]

    @cached_property
    def _private_boxes(self) -> tuple[Floats, Floats]:
        """Each surface's bounding box, or an empty one if it meets another's."""
        bounds = np.array([surface.bounds for surface in self.surfaces]) - self.centre
        low = np.vstack((bounds[:, 0] - 0.002, np.full(3, np.inf)))
        high = np.vstack((bounds[:, 1] + 0.002, np.full(3, -np.inf)))
        met = [
            ((low <= top) & (bottom <= high)).all(1).sum()
            for bottom, top in zip(low, high, strict=True)
        ]
        low[np.array(met) > 1] = np.inf
        return low, high


def _farthest(points: Floats, centre: Floats) -> float:
    squares = sum((points[:, axis] - centre[axis]) ** 2 for axis in range(3))
    return float(np.sqrt(np.max(squares)))
