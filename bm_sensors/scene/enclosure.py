"""Finds out whether a mesh encloses a sensor, and lets the sensor's rays out of it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Array, Floats
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.scene.tile_backend.query import Patches, Rays, empty_fields
from bm_sensors.scene.tile_backend.tiling import tiling_of
from bm_sensors.scene.tile_backend.trees import plain_tree
from bm_sensors.truth.records import STATIC
from bm_sensors.truth.state import packed_pose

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


class Enclosure(NamedTuple):
    """A mesh that a sensor is in or on. Rays pass its faces within `REACH`, and from inside."""

    outward: int  # 1 if its triangles' normals point outward, and -1 if inward
    shut_in: bool  # whether the sensor would still see little else, as in a hollow shell


def enclosure_of(mesh: Mesh, sensor: Floats, may_be_inverted: bool) -> Enclosure | None:
    """Probe a mesh with rays from a point in its frame. Return None if the point is clear of it."""
    probe, directions = _Probe(mesh, sensor), _probe_directions()
    distance = probe.distances(directions * 1e-4, directions)
    # A point that lies exactly on a face meets nothing there, so it looks back at itself too.
    touching = probe.distances(directions * 1e-3, -directions) < 2e-3
    surrounded = np.isfinite(distance).mean() > _SHUT_IN
    outward = -1 if may_be_inverted and surrounded and _volume(mesh) < 0 else 1
    beyond = probe.distances(directions * 1e-4, directions, outward)
    is_passed = beyond > distance
    if (is_passed | touching).mean() < _MIN_COVERED and not surrounded:
        return None
    return Enclosure(outward, bool(np.isfinite(beyond).mean() > _SHUT_IN))


class _Probe:
    """Casts rays at one mesh, in a frame that has its axes and begins at `sensor`."""

    def __init__(self, mesh: Mesh, sensor: Floats) -> None:
        tree = plain_tree(mesh, np.array((sensor, sensor)))
        self._timeline = native.Timeline()
        self._sweep = native.Sweep([(tree, STATIC, 0, 1, -1)], self._timeline, 0, 0)
        self._frame = (False, STATIC, packed_pose(Pose(sensor)))

    def distances(self, origins: Floats, directions: Floats, outward: int = 0) -> Array:
        """Return how far each ray goes. With `outward`, the mesh is a housing that they pass."""
        walls = np.array([[0, outward, REACH, 0, 0, 0]], np.float32)
        patches = Patches(np.zeros(1), walls, np.zeros(2), np.zeros(2))
        rays = Rays(*self._frame, np.zeros(1, int), directions.T, origins.T)
        tiling = tiling_of(native.MAX_LANES, 1, directions[None])
        found = empty_fields((len(directions),), None)
        native.cast(found, rays, tiling, patches, self._sweep, self._timeline, 1, None)
        distances: Array = found[0]
        return distances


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
