"""Finds out whether a mesh encloses a sensor, and lets the sensor's rays out of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.scene.open3d_backend.triangles import TriangleScene

REACH = 0.06  # metres from a sensor, which holds the window of a spinning LiDAR
_PROBES = 256
_MIN_COVERED = 0.4  # of all directions; a flat surface that the sensor lies on fills a half
_SHUT_IN = 0.9


class Passage(NamedTuple):
    """How a sensor's rays pass one surface of its housing.

    They pass all of it if `whole`. Otherwise they pass its faces within `REACH` of the sensor, and
    those that they meet from inside.
    """

    whole: bool
    outward: int = 0  # as `Enclosure.outward`
    sensor: Floats | None = None  # its position, in the frame of the surface's body


@dataclass(frozen=True, eq=False)
class Walls:
    """The passages of several surfaces, as arrays. Each array has a last row for a miss."""

    whole: Bools  # whether they pass all of it
    outward: Floats  # as `Enclosure.outward`, or 0 where the surface is no enclosure
    sensor: Floats  # its position, in the frame of the rays

    @staticmethod
    def of(passages: Sequence[Passage | None], origin: Floats) -> Walls:
        """Return the walls for rays that are given from `origin`, in the surfaces' body's frame."""
        rows = len(passages) + 1
        walls = Walls(np.zeros(rows, bool), np.zeros(rows, np.float32), np.zeros((rows, 3)))
        for row, passage in enumerate(passages):
            if passage is not None:
                walls.whole[row] = passage.whole
                walls.outward[row] = passage.outward
                if passage.sensor is not None:
                    walls.sensor[row] = passage.sensor - origin
        return walls

    def passed(self, which: Ints, surfaces: Ints, rays: Floats, found: list[Array]) -> Bools:
        """Return whether the rays `which` go on beyond their hits in `found`, on `surfaces`."""
        passed: Bools = self.whole.take(surfaces)
        rows = np.flatnonzero(self.outward.take(surfaces))
        if len(rows):
            which, surfaces = which[rows], surfaces[rows]
            distance, normals = found[0][which], found[2][which]
            origins, directions = rays[which, :3], rays[which, 3:]
            leaving = np.einsum("ij,ij->i", normals, directions) * self.outward[surfaces] > 0
            offsets = origins + directions * np.minimum(distance, 1e9)[:, None]
            offsets -= self.sensor[surfaces]
            near = np.einsum("ij,ij->i", offsets, offsets) < REACH**2
            passed[rows] = leaving | near
        return passed


class Enclosure(NamedTuple):
    """A mesh that a sensor is in or on. Rays pass its faces within `REACH`, and from inside."""

    outward: int  # 1 if its triangles' normals point outward, and -1 if inward
    shut_in: bool  # whether the sensor would still see little else, as in a hollow shell


def enclosure_of(mesh: Mesh, sensor: Floats, may_be_inverted: bool) -> Enclosure | None:
    """Probe a mesh with rays from a point in its frame. Return None if the point is clear of it."""
    triangles = TriangleScene()
    triangles.add(mesh.vertices, mesh.triangles, sensor)
    directions = _probe_directions()
    rays = np.hstack((directions * 1e-4, directions)).astype(np.float32)
    found = triangles.cast(rays)
    distance, ids, normals = found
    hit = np.isfinite(distance)
    # A point that lies exactly on a face meets nothing there, so it looks back at itself too.
    backward = np.hstack((directions * 1e-3, -directions)).astype(np.float32)
    touching = triangles.cast(backward)[0] < 2e-3
    surrounded = hit.mean() > _SHUT_IN
    outward = -1 if may_be_inverted and surrounded and _volume(mesh) < 0 else 1
    inside = np.einsum("ij,ij->i", normals, directions) * outward > 0
    if (inside | touching | (distance < REACH)).mean() < _MIN_COVERED and not surrounded:
        return None
    walls = Walls(np.zeros(2, bool), np.array([outward, 0]), np.zeros((2, 3)))
    triangles.cast_on(rays, found, lambda i: walls.passed(i, np.minimum(ids[i], 1), rays, found))
    return Enclosure(outward, bool(np.isfinite(distance).mean() > _SHUT_IN))


def _probe_directions() -> Floats:
    """Evenly spread directions, on a Fibonacci spiral."""
    index = np.arange(_PROBES)
    up = 1 - (2 * index + 1) / _PROBES
    turn = index * math.pi * (3 - math.sqrt(5))
    across = np.sqrt(1 - up * up)
    return np.column_stack((across * np.cos(turn), across * np.sin(turn), up))


def _volume(mesh: Mesh) -> float:
    """Return a mesh's signed volume, which is negative if its normals point inward."""
    a, b, c = (mesh.vertices - mesh.vertices.mean(0))[mesh.triangles.T]
    return float(np.einsum("ij,ij->", a, np.cross(b, c))) / 6
