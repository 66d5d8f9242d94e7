"""Lets rays out of a housing, and finds out whether a mesh is one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.scene.open3d_caster import Open3dCaster

REACH = 0.06  # metres from a sensor, which holds the window of a spinning LiDAR
_PROBES = 256
_HELD = 0.4  # of all directions; a flat surface that the sensor lies on fills a half
_SHUT_IN = 0.9


@dataclass(frozen=True, eq=False)
class Walls:
    """How the rays of one sensor treat some surfaces. Each array has a last row for a miss."""

    whole: Bools  # whether they pass all of it
    outward: Floats  # as `Enclosure.outward`, or 0 where the surface is no enclosure
    sensor: Floats  # its position, in the frame of the rays

    def passed(self, which: Ints, surfaces: Ints, rays: Floats, found: list[Array]) -> Bools:
        """Whether the rays `which` go on beyond their hits in `found`, which are on `surfaces`."""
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
    """Probes a mesh with rays from a point in its frame. None if the point is clear of it."""
    caster = Open3dCaster()
    caster.add(mesh.vertices, mesh.triangles, sensor)
    directions = _all_round()
    rays = np.hstack((directions * 1e-4, directions)).astype(np.float32)
    found = distance, ids, normals = caster.cast(rays, 1)
    hit = np.isfinite(distance)
    # A point that lies exactly on a face meets nothing there, so it looks back at itself too.
    backward = np.hstack((directions * 1e-3, -directions)).astype(np.float32)
    touching = caster.cast(backward, 1)[0] < 2e-3
    surrounded = hit.mean() > _SHUT_IN
    outward = -1 if may_be_inverted and surrounded and _volume(mesh) < 0 else 1
    inside = np.einsum("ij,ij->i", normals, directions) * outward > 0
    if (inside | touching | (distance < REACH)).mean() < _HELD and not surrounded:
        return None
    walls = Walls(np.zeros(2, bool), np.array([outward, 0]), np.zeros((2, 3)))
    caster.cast_on(rays, found, lambda i: walls.passed(i, np.minimum(ids[i], 1), rays, found), 1)
    return Enclosure(outward, bool(np.isfinite(distance).mean() > _SHUT_IN))


def _all_round() -> Floats:
    """Evenly spread directions, on a Fibonacci spiral."""
    index = np.arange(_PROBES)
    up, turn = 1 - (2 * index + 1) / _PROBES, index * math.pi * (3 - math.sqrt(5))
    across = np.sqrt(1 - up * up)
    return np.column_stack((across * np.cos(turn), across * np.sin(turn), up))


def _volume(mesh: Mesh) -> float:
    """Negative if its normals point inward."""
    a, b, c = (mesh.vertices - mesh.vertices.mean(0))[mesh.triangles.T]
    return float(np.einsum("ij,ij->", a, np.cross(b, c))) / 6
