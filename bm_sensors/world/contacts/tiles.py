"""Cuts large meshes into tiles, so that contacts cost time and memory only where they happen."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.heightmap import Heightmap, grid_triangles
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Geometry, Mesh

_MAX_WHOLE = 10_000  # triangles of a mesh that is not cut
_TILE_TRIANGLES = 2000
_TILE_CELLS = 48  # along each side of a heightmap's tile
_BATCH = 2**18  # triangles, which bounds the temporary memory
_CORNERS = np.array(list(itertools.product((False, True), repeat=3)))


@dataclass(frozen=True, eq=False)
class Tile:
    """A part of a shape's surface. `cut` makes its mesh, which `bounds` (2, 3) holds."""

    bounds: Floats
    cut: Callable[[], Mesh]


_cuts: WeakKeyDictionary[Mesh, list[Tile]] = WeakKeyDictionary()
_bounds: WeakKeyDictionary[Mesh, Floats] = WeakKeyDictionary()


def tiles_of(geometry: Geometry) -> list[Tile]:
    """Return tiles that hold each triangle once. A primitive or a small mesh is one tile."""
    if not isinstance(geometry, Mesh) or len(geometry.triangles) <= _MAX_WHOLE:
        return [whole(geometry)]
    if geometry not in _cuts:
        if isinstance(geometry, Heightmap):
            _cuts[geometry] = _terrain_tiles(geometry)
        else:
            _cuts[geometry] = _mesh_tiles(geometry.vertices, geometry.triangles)
    return _cuts[geometry]


def whole(geometry: Geometry) -> Tile:
    """Return the shape as one tile, however large."""
    mesh = triangulate(geometry)
    if mesh not in _bounds:
        _bounds[mesh] = bounds_of(mesh.vertices)
    return Tile(_bounds[mesh], lambda: mesh)


def bounds_of(points: Floats) -> Floats:
    """Return the least and the greatest coordinates of points (n, 3)."""
    return np.array((points.min(0), points.max(0)))


def corners_of(bounds: Floats) -> Floats:
    """Return the eight corners of a box (2, 3)."""
    corners: Floats = np.where(_CORNERS, bounds[1], bounds[0])
    return corners


def posed_bounds(pose: Pose, bounds: Floats) -> Floats:
    """Return the axis-aligned bounds of a box after `pose` has moved it."""
    centre = pose.apply((bounds[0] + bounds[1]) / 2)
    reach = np.abs(pose.rotation) @ (bounds[1] - bounds[0]) / 2
    return np.array((centre - reach, centre + reach))


def _terrain_tiles(terrain: Heightmap) -> list[Tile]:
    rows, columns = terrain.grid
    grid, tiles = terrain.vertices.reshape(rows, columns, 3), []
    for row in range(0, rows - 1, _TILE_CELLS):
        for column in range(0, columns - 1, _TILE_CELLS):
            block = grid[row : row + _TILE_CELLS + 1, column : column + _TILE_CELLS + 1]
            bounds = np.array((block[0, 0], block[-1, -1]))
            bounds[:, 2] = block[..., 2].min(), block[..., 2].max()
            tiles.append(Tile(bounds, partial(_block_mesh, block)))
    return tiles


def _block_mesh(block: Floats) -> Mesh:
    return Mesh(block.reshape(-1, 3), grid_triangles(*block.shape[:2]))


def _mesh_tiles(vertices: Floats, triangles: Ints) -> list[Tile]:
    """Group the triangles by a grid across the mesh's two longest sides, and halve full cells."""
    low, high = bounds_of(vertices)
    axes = np.argsort(low - high)[:2]
    low, size = low[axes], np.maximum((high - low)[axes], 1e-9)
    count = min(math.ceil(math.sqrt(len(triangles) / _TILE_TRIANGLES)), 255)
    cells = np.empty(len(triangles), np.uint16)
    for first in range(0, len(triangles), _BATCH):
        places = vertices[triangles[first : first + _BATCH, :1], axes]
        index = ((places - low) / size * count).astype(int).clip(0, count - 1)
        cells[first : first + _BATCH] = index @ (count, 1)
    order = np.argsort(cells, kind="stable").astype(np.int32)
    groups = np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)

    tiles = []
    while groups:
        group = groups.pop()
        # Reducing along the last axis is several times faster.
        points = np.ascontiguousarray(vertices.take(triangles[group].ravel(), 0).T)
        bounds = np.array((points.min(1), points.max(1)))
        if len(group) <= 2 * _TILE_TRIANGLES:
            tiles.append(Tile(bounds, partial(_part_mesh, vertices, triangles, group)))
        else:
            along = points[np.argmax(bounds[1] - bounds[0]), ::3]
            groups += np.array_split(group[np.argsort(along, kind="stable")], 2)
    return tiles


def _part_mesh(vertices: Floats, triangles: Ints, chosen: Ints) -> Mesh:
    used, renumbered = np.unique(triangles[chosen].ravel(), return_inverse=True)
    return Mesh(vertices[used], renumbered.reshape(-1, 3))
