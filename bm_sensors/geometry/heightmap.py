"""Terrain as a regular grid of heights."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.geometry.appearance import MaterialMesh
from bm_sensors.geometry.shapes import Mesh


@dataclass(frozen=True, eq=False, kw_only=True)
class Heightmap(Mesh):
    """A mesh whose vertices are a regular grid, centred on its frame in x and y."""

    grid: tuple[int, int]  # rows, which rise along y, and columns, which rise along x

    @property
    def heights(self) -> Floats:
        """The height of each vertex in metres, as (rows, columns)."""
        return self.vertices[:, 2].reshape(self.grid)

    @property
    def extent(self) -> tuple[float, float]:
        """The terrain's size along x and y, in metres."""
        x, y, _ = (self.vertices[-1] - self.vertices[0]).tolist()
        return x, y


@dataclass(frozen=True, eq=False, kw_only=True)
class PaintedHeightmap(Heightmap, MaterialMesh):
    """Terrain with colours or a texture."""


def grid_triangles(rows: int, columns: int) -> Ints:
    """Make two upward triangles for each cell of a grid that is numbered row by row."""
    corners = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1]
    halves = np.array([0, 1, columns + 1, 0, columns + 1, columns], np.int32)
    return (corners[..., None] + halves).reshape(-1, 3)
