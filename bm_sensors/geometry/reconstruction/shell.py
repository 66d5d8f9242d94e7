"""A closed mesh around points: the outside of the cubes that hold any, drawn in onto the points.

Neighbouring faces share their corners, so no ray slips between them wherever those are moved. A
corner goes onto the plane of the points around it, or where they have none, halfway to them.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.geometry.reconstruction.cloud import STRIDES, corners_of, keys_of


class Cubes:
    """Collects the cubes of one `size` that hold points. Each keeps its first point."""

    def __init__(self, size: float) -> None:
        self._size = size
        self._parts: list[tuple[Ints, Floats, Ints]] = []

    def add(self, points: Floats, sources: Ints) -> None:
        """Add points, each with the number of the cloud's point that it stands for."""
        keys, first = np.unique(keys_of(points, self._size), return_index=True)
        self._parts.append((keys, points[first], sources[first]))

    def shell(self, normals: Floats) -> tuple[Floats, Ints, Ints]:
        """Return the vertices, the triangles and their sources. `normals` are by source."""
        keys, points, sources = map(np.concatenate, zip(*self._parts, strict=True))
        keys, first = np.unique(keys, return_index=True)
        points, sources = points[first], sources[first]
        faces, owners = [], []
        for axis, side in product(range(3), (0, 1)):
            step, u, v = np.roll(STRIDES, -axis)
            bare = np.flatnonzero(~_found(keys, keys + (2 * side - 1) * step)[1])
            around = np.array((0, u, u + v, v))[:: 2 * side - 1]
            faces.append(keys[bare, None] + side * step + around)
            owners.append(sources[bare])
        corners, quads = np.unique(np.concatenate(faces), return_inverse=True)
        triangles = quads.reshape(-1, 4).astype(np.int32)[:, (0, 1, 2, 0, 2, 3)].reshape(-1, 3)
        vertices = self._drawn_in(corners, keys, points, normals[sources])
        return vertices, triangles, np.concatenate(owners).repeat(2)

    def _drawn_in(self, corners: Ints, keys: Ints, points: Floats, normals: Floats) -> Floats:
        places = corners_of(corners, self._size)
        shift, count = np.zeros_like(places), np.zeros((len(places), 1))
        for offset in product((0, 1), repeat=3):
            cubes, exists = _found(keys, corners - STRIDES @ offset)
            rows = np.flatnonzero(exists)
            inward, normal = points[cubes[rows]] - places[rows], normals[cubes[rows]]
            shift[rows] += (inward + normal * (inward * normal).sum(1, keepdims=True)) / 2
            count[rows] += 1
        return places + shift / count


def _found(keys: Ints, wanted: Ints) -> tuple[Ints, Bools]:
    """Where each wanted key is among the sorted `keys`, and whether it is there."""
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return places, keys[places] == wanted
