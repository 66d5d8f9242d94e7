"""Closed triangle meshes, with outward normals, of boxes and round shapes.

Vertices lie on the true surface, and on the axes, so a ray along an axis has an exact range.
Facets lie at most `FACET_ERROR` inside it, up to a radius of 25 m for cylinders and cones and
3 m for spheres and capsules. Beyond that the number of facets stays, and the error grows.
"""

from __future__ import annotations

import itertools
import math
from weakref import WeakKeyDictionary

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.geometry.appearance import material_mesh, with_vertices
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Mesh, Sphere

FACET_ERROR = 0.0005
_MIN_SEGMENTS = 24
_MAX_CIRCLE_SEGMENTS = 512
_MAX_SPHERE_SEGMENTS = 256
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_SIDES = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)

_meshes: WeakKeyDictionary[Box | Sphere | Cylinder, Mesh] = WeakKeyDictionary()


def triangulate(geometry: Geometry) -> Mesh:
    """Convert any geometry to a mesh, which equal primitives share. A mesh is returned as it is."""
    if isinstance(geometry, Mesh):
        return geometry
    mesh = _meshes.get(geometry)
    if mesh is None:
        mesh = _meshes[geometry] = _primitive_mesh(geometry)
    return mesh


def _primitive_mesh(geometry: Box | Sphere | Cylinder) -> Mesh:
    if isinstance(geometry, Box):
        return Mesh(_CORNERS * geometry.size, _SIDES[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
    if isinstance(geometry, Sphere):
        return capsule(geometry.radius, 0.0)
    radius, half = geometry.radius, geometry.length / 2
    return _revolve_shaded([(0, -half), (radius, -half), (radius, half), (0, half)], radius)


def capsule(radius: float, length: float) -> Mesh:
    """Make a capsule along z. `length` is the distance between the centres of its two ends."""
    # A facet sags in two directions, so each gets half of the error.
    segments = _segments(radius, FACET_ERROR / 2, _MAX_SPHERE_SEGMENTS)
    quarter = _circle(segments)[: segments // 4 + 1] * radius + (0, length / 2)
    lower = quarter[::-1] * (1, -1)
    mesh = _revolve(np.vstack([lower, quarter if length else quarter[1:]]), segments)
    normals = mesh.vertices - mesh.vertices.clip(-length / 2, length / 2) * (0, 0, 1)
    return material_mesh(mesh.vertices, mesh.triangles, normals=normals[mesh.triangles])


def cone(radius: float, length: float) -> Mesh:
    """Make a centred cone with its tip on +z."""
    outline = [(0, -length / 2), (radius, -length / 2), (0, length / 2)]
    return _revolve_shaded(outline, radius)


def ellipsoid(radii: tuple[float, float, float]) -> Mesh:
    """Make a centred ellipsoid with these radii along x, y and z."""
    x, y, z = radii
    largest = max(radii)
    return scaled(capsule(largest, 0.0), (x / largest, y / largest, z / largest))


def scaled(mesh: Mesh, scale: tuple[float, float, float]) -> Mesh:
    """Scale a mesh along its axes. A mirroring scale keeps its normals pointing outward."""
    return with_vertices(mesh, mesh.vertices * scale, np.diag(np.array(scale, float)))


def _revolve_shaded(outline: list[tuple[float, float]], radius: float) -> Mesh:
    """As `_revolve`, shaded round about z and with sharp edges between the outline's lines."""
    mesh = _revolve(np.array(outline), _segments(radius, FACET_ERROR, _MAX_CIRCLE_SEGMENTS))
    corners = mesh.vertices[mesh.triangles]
    flat = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    flat /= np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-300)
    normals = corners * (np.hypot(flat[:, 0], flat[:, 1]) / radius)[:, None, None]
    normals[..., 2] = flat[:, 2:]
    on_axis = ~corners[..., :2].any(2, keepdims=True)
    return material_mesh(
        mesh.vertices, mesh.triangles, normals=np.where(on_axis, flat[:, None], normals)
    )


def _segments(radius: float, error: float, limit: int) -> int:
    """How many chords a circle needs, as a multiple of four.

    Each of n chords sags by r (1 - cos(pi / n)) <= r (pi / n)^2 / 2.
    """
    needed = math.pi * math.sqrt(radius / (2 * error))
    return 4 * math.ceil(min(max(needed, _MIN_SEGMENTS), limit) / 4)


def _circle(segments: int) -> Floats:
    angles = np.arange(segments) * (2 * math.pi / segments)
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.where(np.abs(points) < 1e-12, 0.0, points)


def _revolve(outline: Floats, segments: int) -> Mesh:
    """Turn rows of (radius, z), which rise from one pole to the other, about z."""
    rings = np.empty((len(outline) - 2, segments, 3))
    rings[..., :2] = outline[1:-1, 0, None, None] * _circle(segments)
    rings[..., 2] = outline[1:-1, 1, None]
    vertices = np.vstack([rings.reshape(-1, 3), (0, 0, outline[0, 1]), (0, 0, outline[-1, 1])])
    here = np.arange(len(vertices) - 2).reshape(-1, segments)
    ahead = np.roll(here, -1, axis=1)
    south, north = np.full(segments, here.size), np.full(segments, here.size + 1)
    bands = [
        (south, ahead[0], here[0]),
        (here[:-1], ahead[:-1], ahead[1:]),
        (here[:-1], ahead[1:], here[1:]),
        (here[-1], ahead[-1], north),
    ]
    return Mesh(vertices, np.vstack([np.stack(band, -1).reshape(-1, 3) for band in bands]))
