"""Cutting flat polygons, which may be concave or have holes, into triangles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import cross
from bm_sensors.geometry.appearance import with_appearance, with_vertices
from bm_sensors.geometry.shapes import Mesh


class Submesh(NamedTuple):
    """A part of a mesh file. Its name may be empty, or shared with other parts."""

    name: str
    mesh: Mesh


def split_corners(vertices: Floats, corners: Ints, counts: Ints) -> Ints:
    """Cut polygonal faces into triangles, and return those as places in `corners`.

    `corners` lists the vertex indices of all faces, and `counts` says how many each face takes.
    Raises ValueError if the indices do not fit.
    """
    if counts.sum() != len(corners) or (counts < 0).any():
        raise ValueError("the faces' sizes do not match their indices")
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(vertices):
        raise ValueError(f"a face refers to a vertex outside the {len(vertices)} that exist")
    if not np.isfinite(vertices).all():
        raise ValueError("a vertex is NaN or infinite")
    if (counts == 3).all():
        return np.arange(len(corners)).reshape(-1, 3)
    starts = np.cumsum(counts) - counts
    triangles = [np.empty((0, 3), np.int64)]
    for count in np.unique(counts[counts >= 3]):
        faces = starts[counts == count, None] + np.arange(count)
        if count > 3:
            points = vertices[corners[faces]] - vertices[corners[faces[:, :1]]]
            areas = cross(points[:, 1:-1], points[:, 2:])
            normals = areas.sum(1)
            # A fan from the first corner covers the face unless one of its triangles folds over.
            folded = ((areas * normals[:, None]).sum(-1) < 0).any(1)
            for face, ring, normal in zip(
                faces[folded], points[folded], normals[folded], strict=True
            ):
                axis = int(np.abs(normal).argmax())
                plane = [(axis + 1) % 3, (axis + 2) % 3]
                if normal[axis] <= 0:
                    plane.reverse()
                triangles.append(face[_fill([ring[:, plane]])])
            faces = faces[~folded]
        fan = [(0, corner, corner + 1) for corner in range(1, count - 1)]
        triangles.append(faces[:, fan].reshape(-1, 3))
    return np.vstack(triangles)


def extrude(outlines: Sequence[Floats], height: float) -> Mesh:
    """Make the prism from z = 0 to `height` over outlines (n, 2). One in another is a hole."""
    around = [
        {j for j, other in enumerate(outlines) if j != i and _encloses(other, outline[0])}
        for i, outline in enumerate(outlines)
    ]
    parts = []
    for i, outline in enumerate(outlines):
        if len(around[i]) % 2 == 0:
            holes = [outlines[j] for j in range(len(outlines)) if around[j] == around[i] | {i}]
            rings = [_anticlockwise(outline), *(_anticlockwise(hole)[::-1] for hole in holes)]
            parts.append(_prism(rings, height))
    return join(parts)


def join(parts: Sequence[Mesh]) -> Mesh:
    """Make one mesh that holds the triangles and the appearance of all the parts."""
    if len(parts) == 1:
        return parts[0]
    offsets = np.cumsum([0, *(len(part.vertices) for part in parts)])
    triangles = [part.triangles + offset for part, offset in zip(parts, offsets, strict=False)]
    whole = Mesh(
        np.vstack([np.empty((0, 3)), *(part.vertices for part in parts)]),
        np.vstack([np.empty((0, 3), np.int64), *triangles]),
    )
    return with_appearance(whole, parts)


def transformed(mesh: Mesh, matrix: Floats) -> Mesh:
    """Apply a 4 x 4 matrix. One that mirrors also reverses each triangle."""
    linear = matrix[:3, :3]
    return with_vertices(mesh, mesh.vertices @ linear.T + matrix[:3, 3], linear)


def _prism(rings: Sequence[Floats], height: float) -> Mesh:
    points = np.vstack(rings)
    cap = _fill(rings)
    size = len(points)
    here = np.arange(size)
    ends = np.cumsum([len(ring) for ring in rings])
    ahead = np.concatenate([np.roll(ring, -1) for ring in np.split(here, ends[:-1])])
    walls = np.column_stack([here, ahead, ahead + size, here, ahead + size, here + size])
    return Mesh(
        np.vstack([np.column_stack([points, np.full(size, z)]) for z in (0.0, height)]),
        np.vstack([cap[:, ::-1], cap + size, walls.reshape(-1, 3)]),
    )


def _fill(rings: Sequence[Floats]) -> Ints:
    """Anticlockwise triangles that cover the first ring, less the others."""
    import mapbox_earcut

    ends = np.cumsum([len(ring) for ring in rings]).astype(np.uint32)
    points = np.ascontiguousarray(np.vstack(rings), dtype=np.float64)
    return np.asarray(mapbox_earcut.triangulate_float64(points, ends), np.int64).reshape(-1, 3)


def _anticlockwise(ring: Floats) -> Floats:
    """The ring, anticlockwise."""
    ahead = np.roll(ring, -1, axis=0)
    area = (ring[:, 0] * ahead[:, 1] - ring[:, 1] * ahead[:, 0]).sum()
    if area > 0:
        return ring
    return ring[::-1]


def _encloses(ring: Floats, point: Floats) -> bool:
    """Whether a point is inside a ring, by the winding number."""
    spokes = (ring - point) @ np.array([1, 1j])
    return bool(abs(np.angle(np.roll(spokes, -1) * spokes.conj()).sum()) > np.pi)
