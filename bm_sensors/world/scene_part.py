"""One rigid piece of the scene, in an Open3D `RaycastingScene`.

Rays are culled by the part's bounding sphere. The part is centred on itself in float64 before it
becomes float32, so accuracy does not depend on the distance from the world's origin.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.core.errors import RunError
from bm_sensors.core.frames import Pose, rotate
from bm_sensors.formats.description import Mesh
from bm_sensors.world.model import PlacedLink

_PAST_SURFACE = 1e-4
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


class Echo(NamedTuple):
    rays: Ints | None  # the flat indices of those that were cast; None for all
    values: list[Array]  # their distance, reflectivity and incidence


@dataclass(frozen=True)
class Surface:
    link: PlacedLink
    mesh: Mesh
    reflectivity: float


class Part:
    def __init__(self, body: int, layer: str, surfaces: list[Surface]) -> None:
        self.body, self.layer = body, layer
        self.links = {surface.link for surface in surfaces}
        self._surfaces = surfaces
        vertices = np.concatenate([surface.mesh.vertices for surface in surfaces])
        self._centre = (vertices.min(0) + vertices.max(0)) / 2
        self._radius = float(np.linalg.norm(vertices - self._centre, axis=1).max()) * 1.01
        # Open3D numbers geometries from 0, and gives a miss the largest id, which clips to the end.
        self._reflectivity = np.array([*(s.reflectivity for s in surfaces), 0], np.float32)
        self._open3d = _open3d()
        self._scene = self._open3d.t.geometry.RaycastingScene()
        for surface in surfaces:
            corners = _sealed(surface.mesh.vertices[surface.mesh.triangles] - self._centre)
            indices = np.arange(len(corners), dtype=np.uint32).reshape(-1, 3)
            self._scene.add_triangles(*map(self._open3d.core.Tensor.from_numpy, (corners, indices)))

    def build(self) -> None:
        """Open3D builds its hierarchy at the first cast."""
        self._cast(np.array([[0, 0, 0, 0, 0, 1]], np.float32), 1)

    def echo(self, X_BS: Pose, beams: Beams, threads: int, exclude: PlacedLink | None) -> Echo:
        """`X_BS` is the sensor's pose in the part's body, for each bundle."""
        X_PS = Pose(X_BS.position - self._centre, X_BS.rotation)
        chosen, rays, head_start = _aim(X_PS, beams, self._radius)
        values = self._trace(rays, threads, exclude) if len(rays) else [np.empty(0)] * 3
        if chosen is not None:
            values[0] += head_start
        return Echo(chosen, values)

    def _trace(self, rays: Floats, threads: int, exclude: PlacedLink | None) -> list[Array]:
        """Distance, reflectivity and incidence for rays (n, 6)."""
        distance, ids, normals = self._cast(rays, threads)
        if exclude in self.links:
            skipped = np.array([*(surface.link is exclude for surface in self._surfaces), False])
            again = np.flatnonzero(skipped.take(ids, mode="clip"))
            for _ in range(_MOST_RECASTS):
                if not len(again):
                    break
                passed = distance[again] + np.float32(_PAST_SURFACE)
                onward = rays[again]
                onward[:, :3] += onward[:, 3:] * passed[:, None]
                further, ids[again], normals[again] = self._cast(onward, threads)
                distance[again] = passed + further
                again = again[skipped.take(ids[again], mode="clip")]
            distance[again], ids[again], normals[again] = np.inf, len(self._surfaces), 0
        incidence = normals[:, 0] * rays[:, 3]
        incidence += normals[:, 1] * rays[:, 4]
        incidence += normals[:, 2] * rays[:, 5]
        return [
            distance,
            self._reflectivity.take(ids, mode="clip"),
            np.abs(incidence, out=incidence),
        ]

    def _cast(self, rays: Floats, threads: int) -> tuple[Array, Array, Array]:
        threads = threads if len(rays) > _WORTH_SHARING else 1
        result = self._scene.cast_rays(self._open3d.core.Tensor.from_numpy(rays), nthreads=threads)
        distance, ids, normals = (
            result[name].numpy() for name in ("t_hit", "geometry_ids", "primitive_normals")
        )
        return distance, ids, normals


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
