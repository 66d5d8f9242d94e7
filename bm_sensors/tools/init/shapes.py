"""The triangles of a robot and of a world, as far as placing one in the other needs them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.formats.description import Description
from bm_sensors.geometry.heightmap import Heightmap
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Mesh, Plane, Sphere
from bm_sensors.world.contacts.collision import normal_of

GENTLE = math.cos(math.radians(20))  # the least upward part of the normal of a floor

_MAX_TERRAIN_CELLS = 512  # along a side; a finer heightmap is sampled
_ENDLESS = 1e5  # m, how far a collision plane is taken to reach
_LARGEST_PROP = 3.0  # m; a smaller shape counts as its bounding box


def triangles_of(
    description: Description,
    *,
    solid: bool = False,
    meshes: bool = True,
    mesh_of: Callable[[Geometry], Mesh] = triangulate,
) -> Floats:
    """Return a description's triangles, (n, 3, 3), in the frame of its root link.

    `solid` leaves out the visuals, unless there is nothing else. Without `meshes`, only boxes,
    cylinders and spheres are taken.
    """
    poses = description.start_poses()
    solid = solid and any(link.collisions for link in description.links)
    found: list[Floats] = [np.empty((0, 3, 3))]
    for link in description.links:
        for shape in link.collisions if solid else dict.fromkeys(link.collisions + link.visuals):
            if meshes or not isinstance(shape.geometry, Mesh):
                mesh = mesh_of(shape.geometry)
                found.append((poses[link.name] @ shape.pose).apply(mesh.vertices)[mesh.triangles])
    return np.concatenate(found)


def coarse_meshes() -> Callable[[Geometry], Mesh]:
    """Return a cheap `mesh_of` for a world, which may hold thousands of detailed objects."""
    return cache(_coarse)


def _coarse(geometry: Geometry) -> Mesh:
    if isinstance(geometry, Heightmap):
        return _sampled(geometry)
    if isinstance(geometry, Sphere):
        high = np.full(3, geometry.radius)
        low = -high
    elif isinstance(geometry, Cylinder):
        high = np.array((geometry.radius, geometry.radius, geometry.length / 2))
        low = -high
    elif isinstance(geometry, Mesh) and not isinstance(geometry, Plane):
        low, high = geometry.vertices.min(0), geometry.vertices.max(0)
    else:
        return triangulate(geometry)
    if (high - low).max() > _LARGEST_PROP or _is_plain(geometry):
        return triangulate(geometry)
    x, y, z = (high - low).tolist()
    box = triangulate(Box((x, y, z)))
    return Mesh(box.vertices + (low + high) / 2, box.triangles)


def _is_plain(geometry: Geometry) -> bool:
    """Whether it costs little as it is. A small room is such a mesh."""
    return isinstance(geometry, Mesh) and len(geometry.triangles) <= 200


def _sampled(terrain: Heightmap) -> Mesh:
    """The terrain, with few enough cells that its triangles fit in memory."""
    if max(terrain.grid) <= _MAX_TERRAIN_CELLS + 1:
        return terrain
    rows, columns = (
        np.unique(np.linspace(0, count - 1, _MAX_TERRAIN_CELLS + 1).round().astype(int))
        for count in terrain.grid
    )
    index = rows[:, None] * terrain.grid[1] + columns
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    return Mesh(terrain.vertices, np.stack((a, b, c, a, c, d), -1).reshape(-1, 3))


def endless_floors(world: Description) -> Floats:
    """Return a vast triangle, (n, 3, 3), for each collision plane that faces up."""
    poses, found = world.rest_poses(), [np.empty((0, 3, 3))]
    for link in world.links:
        for shape in link.collisions:
            pose = poses[link.name] @ shape.pose
            if not isinstance(shape.geometry, Plane):
                continue
            normal = pose.rotation @ normal_of(shape.geometry)
            if normal[2] >= GENTLE:
                plan = _ENDLESS * np.array(((2.0, 0.0), (-1.0, 2.0), (-1.0, -2.0)))
                heights = -plan @ normal[:2] / normal[2]
                centre = pose.apply(shape.geometry.vertices).mean(0)
                found.append(centre + np.column_stack((plan, heights))[None])
    return np.concatenate(found)
