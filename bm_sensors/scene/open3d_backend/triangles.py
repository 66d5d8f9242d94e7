"""Casts float32 rays at triangles through Open3D, which no other module calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.core.errors import RunError
from bm_sensors.scene.surface import TRIANGLES_AT_ONCE

Pause = Callable[[], None] | None

_PAST_SURFACE = 1e-4
_GRAZING = 1e-5  # radians
_MAX_RECASTS = 64
_MIN_FOR_THREADS = 4096  # rays; fewer are done before a second thread wakes
_SLICE = 4097  # rays: under a millisecond, and just enough to be shared among cores
_RESULTS = ("t_hit", "geometry_ids", "primitive_normals", "primitive_ids", "primitive_uvs")


class TriangleScene:
    """Numbered geometries, and what rays (n, 6) of origin and direction meet among them.

    A cast gives distances, geometries and normals; then, if asked for, triangles and places on
    them. A miss has a number beyond the last geometry. Open3D keeps every other thread waiting,
    so with a `pause` the rays are cast in slices, and it is called before each.
    """

    def __init__(self) -> None:
        self._open3d = _open3d()
        self._scene = self._open3d.t.geometry.RaycastingScene()
        self._count = 0

    def add(self, vertices: Floats, triangles: Ints, origin: Floats) -> None:
        """Add the next geometry, with its coordinates counted from `origin`."""
        corners = np.empty((len(triangles), 3, 3), np.float32)
        for first in range(0, len(triangles), TRIANGLES_AT_ONCE):
            some = triangles[first : first + TRIANGLES_AT_ONCE]
            grown = _watertight(corners_of(vertices, some, origin))
            corners[first : first + len(some)] = grown.transpose(2, 1, 0)
        indices = np.arange(3 * len(corners), dtype=np.uint32).reshape(-1, 3)
        self._scene.add_triangles(self._tensor(corners.reshape(-1, 3)), self._tensor(indices))
        self._count += 1

    def build(self) -> None:
        """Build the hierarchy, which Open3D otherwise does in the first cast."""
        self.cast(np.array([[0, 0, 0, 0, 0, 1]], np.float32))

    def cast(
        self, rays: Floats, threads: int = 1, pause: Pause = None, triangles: bool = False
    ) -> list[Array]:
        """Return the first hit of each ray."""
        names = _RESULTS if triangles else _RESULTS[:3]

        def cast(some: Floats) -> list[Array]:
            result = self._scene.cast_rays(self._tensor(some), nthreads=_threads_for(some, threads))
            return [result[name].numpy() for name in names]

        return _in_slices(cast, rays, pause)

    def cast_on(
        self,
        rays: Floats,
        found: list[Array],
        passes: Callable[[Ints], Bools],
        threads: int = 1,
        pause: Pause = None,
    ) -> None:
        """Update `found` with what lies beyond each hit that its ray `passes`."""
        distance, ids, normals = found[:3]
        again: Ints = np.arange(len(rays))
        for _ in range(_MAX_RECASTS):
            again = again[passes(again)]
            if not len(again):
                return
            passed = distance[again] * np.float32(1 + 1e-6) + np.float32(_PAST_SURFACE)
            onward = rays.take(again, 0)
            # A ray that lies in a face would meet it again at every step, so it is lifted off.
            slant = np.einsum("ij,ij->i", normals.take(again, 0), onward[:, 3:])
            sliding = again[np.abs(slant) < _GRAZING]
            if len(sliding):
                rays = rays.copy()
                rays[sliding, :3] += normals[sliding] * np.float32(_PAST_SURFACE / 4)
                onward = rays.take(again, 0)
            onward[:, :3] += onward[:, 3:] * passed[:, None]
            beyond = self.cast(onward, threads, pause, triangles=len(found) > 3)
            for values, further in zip(found, beyond, strict=True):
                values[again] = further
            distance[again] += passed
        again = again[passes(again)]
        distance[again] = np.inf
        ids[again] = self._count
        normals[again] = 0

    def occludes(self, rays: Floats, threads: int = 1, pause: Pause = None) -> Bools:
        """Return whether each ray meets anything within the length of its direction."""

        def test(some: Floats) -> list[Array]:
            count = _threads_for(some, threads)
            return [self._scene.test_occlusions(self._tensor(some), tfar=1, nthreads=count).numpy()]

        return _in_slices(test, rays, pause)[0]

    def _tensor(self, array: Array) -> Any:
        return self._open3d.core.Tensor.from_numpy(array)


def _in_slices(cast: Callable[[Floats], list[Array]], rays: Floats, pause: Pause) -> list[Array]:
    """Return `cast(rays)`, whose results have a row for each ray."""
    if pause is None or not len(rays):
        return cast(rays)
    results: list[Array] = []
    for first in range(0, len(rays), _SLICE):
        pause()
        pieces = cast(rays[first : first + _SLICE])
        if not results:
            results = [np.empty((len(rays), *piece.shape[1:]), piece.dtype) for piece in pieces]
        for result, piece in zip(results, pieces, strict=True):
            result[first : first + _SLICE] = piece
    return results


def _threads_for(rays: Floats, threads: int) -> int:
    return threads if len(rays) > _MIN_FOR_THREADS else 1


def corners_of(vertices: Floats, triangles: Ints, origin: Floats) -> Floats:
    """Return corners from `origin` as (axes, corners, triangles), over which NumPy is fastest."""
    corners: Floats = np.ascontiguousarray(vertices.take(triangles, 0).transpose(2, 1, 0), float)
    corners -= origin[:, None, None]
    return corners


def area_vectors(corners: Floats) -> Floats:
    """Return the normals (3, triangles) for `corners_of`, each as long as twice the area."""
    (ax, ay, az), (bx, by, bz) = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    return np.array((ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx))


def _watertight(corners: Floats) -> Floats:
    """The same triangles, each grown by a few of float32's rounding errors.

    Otherwise a ray aimed exactly at a shared corner can pass between its triangles.
    """
    edges = corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]]
    squares = (edges * edges).sum(0)
    opposite = np.sqrt(squares)
    perimeter = np.maximum(opposite.sum(0), 1e-300)
    incentre = (corners * opposite).sum(1) / perimeter
    inradius = np.sqrt((area_vectors(corners) ** 2).sum(0)) / perimeter
    # The halves of a rectangle grow about its centre instead, and so keep one bounding box. With
    # two, the hierarchy may part a floor's halves at its root, which slows every ray by an eighth.
    low, high = corners.min(1), corners.max(1)
    diagonal = ((high - low) ** 2).sum(0)
    longest = squares.max(0)
    gaps = np.abs(longest - diagonal) + np.abs(squares.sum(0) - longest - diagonal)
    is_half = gaps < 1e-9 * diagonal
    centre = np.where(is_half, (low + high) / 2, incentre)
    # The tips of a sliver would shoot far out, so their movement is capped.
    half_width = np.maximum(opposite.min(0) / 2, np.sqrt(longest) / 20)
    width = np.where(is_half, half_width, np.maximum(inradius, perimeter / 40))
    margin = 5e-6 + 5e-7 * np.maximum(high, -low).max(0)
    grown: Floats = corners + (corners - centre[:, None]) * (margin / width)
    return grown


def _open3d() -> Any:
    try:
        import open3d  # takes a second, which scenarios without rays need not spend
    except (ImportError, OSError) as error:
        cause = f"Open3D does not load: {error}. docs/install.md lists its system libraries"
        raise RunError(cause) from error
    return open3d
