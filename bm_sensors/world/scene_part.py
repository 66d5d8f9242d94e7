"""One rigid piece of the scene, in an Open3D `RaycastingScene`.

Rays are culled by the part's bounding sphere. The part is centred on itself in float64 before it
becomes float32, so accuracy does not depend on the distance from the world's origin.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.core.errors import RunError
from bm_sensors.core.frames import Pose, rotate, unrotate
from bm_sensors.formats.description import Mesh
from bm_sensors.world.model import PlacedLink

_PAST_SURFACE = 1e-4
_COARSE = 200.0  # metres of radius, from which float32 misplaces a surface by 0.02 mm
_MOST_RECASTS = 64
_WORTH_SHARING = 4096  # rays; fewer are done before a second thread wakes


class Beams:
    """Unit directions (bundles, beams, 3) in a sensor's frame. A bundle fires at one instant.

    With a single bundle, every instant uses the same directions.
    """

    def __init__(self, directions: Floats) -> None:
        self.directions = np.ascontiguousarray(directions, dtype=np.float32)
        self.homogeneous = np.insert(self.directions, 3, 1, axis=2)
        mean = directions.mean(1)
        self.axis = mean / np.maximum(np.linalg.norm(mean, axis=1, keepdims=True), 1e-300)
        self.spread = np.arccos(np.clip((directions * self.axis[:, None]).sum(2).min(1), -1, 1))


class Lines:
    """Straight lines from one point, each left a millimetre short at both ends."""

    def __init__(self, start: Floats, ends: Floats) -> None:
        offsets = ends - start
        length = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        self.start, self.unit = start, offsets / np.maximum(length, 1e-300)[:, None]
        self.near, self.far = 1e-3, length * (1 - 1e-6) - 1e-3


class Echo(NamedTuple):
    rays: Ints | None  # the flat indices of those that were cast; None for all
    values: list[Array]  # their distance, reflectivity, incidence and, if asked for, normal


@dataclass(frozen=True)
class Surface:
    link: PlacedLink
    mesh: Mesh
    reflectivity: float
    ids: tuple[int, int]  # of its link and its entity


class Part:
    def __init__(
        self, body: int, layer: str, terrain: bool, surfaces: list[Surface], ids: int
    ) -> None:
        self.body, self.layer, self.terrain = body, layer, terrain
        self.links = {surface.link for surface in surfaces}
        self._surfaces = surfaces
        vertices = np.concatenate([surface.mesh.vertices for surface in surfaces])
        self._centre = (vertices.min(0) + vertices.max(0)) / 2
        self._radius = float(np.linalg.norm(vertices - self._centre, axis=1).max()) * 1.01
        # Open3D numbers geometries from 0, and gives a miss the largest id, which clips to the end.
        self._reflectivity = np.array([*(s.reflectivity for s in surfaces), 0], np.float32)
        self._ids = np.array([*(surface.ids for surface in surfaces), (-2, -2)])
        self._holds = np.isin(np.arange(ids + 1), self._ids)  # by id; -1 is none
        self._open3d = _open3d()
        self._scene = self._open3d.t.geometry.RaycastingScene()
        for surface in surfaces:
            corners = _sealed(surface.mesh.vertices[surface.mesh.triangles] - self._centre)
            indices = np.arange(len(corners), dtype=np.uint32).reshape(-1, 3)
            self._scene.add_triangles(*map(self._open3d.core.Tensor.from_numpy, (corners, indices)))

    def build(self) -> None:
        """Open3D builds its hierarchy at the first cast."""
        self._cast(np.array([[0, 0, 0, 0, 0, 1]], np.float32), 1)

    def echo(
        self, X_BS: Pose, beams: Beams, threads: int, exclude: PlacedLink | None, with_normals: bool
    ) -> Echo:
        """`X_BS` is the sensor's pose in the part's body, for each bundle."""
        X_PS = Pose(X_BS.position - self._centre, X_BS.rotation)
        chosen, rays, head_start = _aim(X_PS, beams, self._radius)
        if not len(rays):
            return Echo(chosen, [np.empty(0)])
        distance, ids, normals = self._cast(rays, threads)
        if exclude in self.links:
            skipped = np.array([*(surface.link is exclude for surface in self._surfaces), False])
            self._cast_on(
                rays, (distance, ids, normals), lambda i: skipped.take(ids[i], mode="clip"), threads
            )
        if chosen is not None:
            distance += head_start
        incidence = normals[:, 0] * rays[:, 3]
        incidence += normals[:, 1] * rays[:, 4]
        incidence += normals[:, 2] * rays[:, 5]
        values = [distance, self._reflectivity.take(ids, mode="clip"), np.abs(incidence)]
        if with_normals:
            bundles = (
                np.arange(len(rays)) if chosen is None else chosen
            ) // beams.directions.shape[1]
            values.append(unrotate(X_PS.rotation[bundles], normals * -np.sign(incidence)[:, None]))
        return Echo(chosen, values)

    def block(
        self,
        lines: Lines,
        X_WB: Pose | None,
        ignored: tuple[int, Ints],
        threads: int,
        blocked: Bools,
    ) -> None:
        """Mark the lines that this part blocks. `X_WB` is its body's pose, if that moves."""
        start = (
            lines.start if X_WB is None else unrotate(X_WB.rotation, lines.start - X_WB.position)
        ) - self._centre
        # Each line is cut to the bounding sphere, which keeps float32 accurate for distant ends.
        along = lines.unit @ -(start if X_WB is None else X_WB.rotation @ start)
        half = np.sqrt(np.maximum(along * along + (self._radius**2 - start @ start), 0))
        near, far = np.maximum(along - half, lines.near), np.minimum(along + half, lines.far)
        which = np.flatnonzero((near < far) & ~blocked)
        if not len(which):
            return
        unit, near = lines.unit.take(which, 0), near.take(which)[:, None]
        unit = unit if X_WB is None else unrotate(X_WB.rotation, unit)
        length, own = far.take(which)[:, None] - near, ignored[1].take(which)
        rays = np.empty((len(which), 6), np.float32)
        rays[:, :3] = unit * near + start
        exempting = self._holds[ignored[0]] or self._holds.take(own).any()
        if not exempting and self._radius < _COARSE:
            rays[:, 3:] = unit * length
            tensor = self._open3d.core.Tensor.from_numpy(rays)
            hit = self._scene.test_occlusions(tensor, tfar=1, nthreads=_sharing(rays, threads))
            blocked[which] = hit.numpy()
            return
        rays[:, 3:] = unit
        found = distance, ids, normals = self._cast(rays, threads)

        def passes(i: Ints) -> Bools:
            link, entity = self._ids.take(ids[i], 0, mode="clip").T
            exempt: Bools = (link == ignored[0]) | (link == own[i]) | (entity == own[i])
            exempt &= distance[i] < length[i, 0]
            return exempt

        # A line that ends inside the box of its own surface, which nothing else comes near, is
        # clear once it gets there. That spares most targets a second cast.
        low, high = (corner.take(ids, 0, mode="clip") for corner in self._private_boxes)
        ends = rays[:, :3] + rays[:, 3:] * length
        arrived = ((low <= ends) & (ends <= high)).all(1) & passes(np.arange(len(rays)))
        # At a grazing angle, rounding can put the surface under a line's end far ahead of it.
        short = np.minimum(np.abs(length[:, 0] - distance), 1e9)
        clearance = short * np.abs(np.einsum("ij,ij->i", normals, unit))
        distance[arrived | (clearance < 1e-6 * self._radius)] = np.inf
        self._cast_on(rays, found, passes, threads)
        blocked[which] = distance < length[:, 0]

    @cached_property
    def _private_boxes(self) -> tuple[Floats, Floats]:
        """Each surface's bounding box, or an empty one if it meets another's."""
        vertices = [surface.mesh.vertices - self._centre for surface in self._surfaces]
        low = np.array([*(v.min(0) - 0.002 for v in vertices), np.full(3, np.inf)])
        high = np.array([*(v.max(0) + 0.002 for v in vertices), np.full(3, -np.inf)])
        met = [
            ((low <= top) & (bottom <= high)).all(1).sum()
            for bottom, top in zip(low, high, strict=True)
        ]
        low[np.array(met) > 1] = np.inf
        return low, high

    def _cast_on(
        self,
        rays: Floats,
        found: tuple[Array, Array, Array],
        passes: Callable[[Ints], Bools],
        threads: int,
    ) -> None:
        """Update `found` with what lies beyond each hit that its ray `passes`."""
        distance, ids, normals = found
        again: Ints = np.arange(len(rays))
        for _ in range(_MOST_RECASTS):
            if not len(again := again[passes(again)]):
                return
            passed = distance[again] * np.float32(1 + 1e-6) + np.float32(_PAST_SURFACE)
            onward = rays.take(again, 0)
            onward[:, :3] += onward[:, 3:] * passed[:, None]
            further, ids[again], normals[again] = self._cast(onward, threads)
            distance[again] = passed + further
        again = again[passes(again)]
        distance[again], ids[again], normals[again] = np.inf, len(self._surfaces), 0

    def _cast(self, rays: Floats, threads: int) -> tuple[Array, Array, Array]:
        threads = _sharing(rays, threads)
        result = self._scene.cast_rays(self._open3d.core.Tensor.from_numpy(rays), nthreads=threads)
        distance, ids, normals = (
            result[name].numpy() for name in ("t_hit", "geometry_ids", "primitive_normals")
        )
        return distance, ids, normals


def _sharing(rays: Floats, threads: int) -> int:
    return threads if len(rays) > _WORTH_SHARING else 1


def _aim(X_PS: Pose, beams: Beams, radius: float) -> tuple[Ints | None, Floats, Floats | float]:
    """The rays that may hit a sphere about the origin of P.

    Returns their flat indices (None for all), the rays in P, and how far each was moved ahead.
    """
    count, width = len(X_PS.position), beams.directions.shape[1]
    distance = np.sqrt((X_PS.position * X_PS.position).sum(1))
    if distance.max() <= radius:
        # One product writes origins and directions together, far faster than filling each.
        to_ray = np.zeros((count, 4, 6), np.float32)
        to_ray[:, 3, :3], to_ray[:, :3, 3:] = X_PS.position, X_PS.rotation.swapaxes(1, 2)
        return None, (beams.homogeneous @ to_ray).reshape(-1, 6), 0.0

    distance = np.maximum(distance, 1e-300)
    half_angle = np.where(distance > radius, np.arcsin(np.minimum(radius / distance, 1)), np.pi)
    towards = -(rotate(X_PS.rotation, beams.axis) * X_PS.position).sum(1) / distance
    bundles = np.flatnonzero(np.arccos(np.clip(towards, -1, 1)) <= half_angle + beams.spread + 1e-3)
    if not len(bundles):
        return bundles, np.empty((0, 6), np.float32), 0.0
    local = np.broadcast_to(beams.directions, (count, width, 3))[bundles]
    origins = X_PS.position[bundles]
    directions = local @ np.ascontiguousarray(X_PS.rotation[bundles].swapaxes(1, 2))
    along = -(directions @ origins[:, :, None])[..., 0]
    edge = np.cos(half_angle[bundles]) * distance[bundles] * (1 - 1e-6) - 1e-6
    bundle, beam = np.nonzero(along >= edge[:, None])
    head_start = np.maximum(along[bundle, beam] - radius, 0)
    rays = np.empty((len(bundle), 6), np.float32)
    directions = directions[bundle, beam]
    rays[:, :3] = origins[bundle] + directions * head_start[:, None]
    rays[:, 3:] = directions
    return bundles[bundle] * width + beam, rays, head_start


def _sealed(corners: Floats) -> Floats:
    """Triangles (n, 3, 3) as float32 corners (3n, 3), each grown by a few rounding errors.

    Otherwise a ray aimed exactly at a shared corner can pass between its triangles.
    """
    opposite = np.linalg.norm(corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]], axis=2)
    perimeter = np.maximum(opposite.sum(1), 1e-300)
    incentre = (corners * (opposite / perimeter[:, None])[..., None]).sum(1, keepdims=True)
    normal = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    inradius = np.linalg.norm(normal, axis=1) / perimeter
    margin = 5e-6 + 5e-7 * np.abs(corners).max((1, 2))
    # The tips of a sliver would shoot far out, so their movement is capped.
    growth = margin / np.maximum(inradius, perimeter / 40)
    grown: Floats = corners + (corners - incentre) * growth[:, None, None]
    return grown.reshape(-1, 3).astype(np.float32)


def _open3d() -> Any:
    try:
        import open3d  # takes a second, which scenarios without rays need not spend
    except (ImportError, OSError) as error:
        cause = f"Open3D does not load: {error}. docs/install.md lists its system libraries"
        raise RunError(cause) from error
    return open3d
