"""Cuts a mesh into the convex pieces that MuJoCo collides."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.geometry.shapes import Mesh

_PLATE = 1e-3  # metres: the thickness given to a flat piece, behind its face
_CONVEX = 1e-4  # the share by which a convex piece's area may differ from its hull's


def convex_pieces(mesh: Mesh, keep_concave: bool, inside: Floats) -> Iterator[Floats]:
    """Yield the corners of each convex piece of a mesh.

    Every connected part becomes its hull. With `keep_concave`, a part that differs from its hull
    becomes thin plates instead: one for each convex face, and one a triangle for the rest. So does
    a room, which is a part that holds one of the points `inside`.
    """
    import trimesh

    whole = trimesh.Trimesh(mesh.vertices, mesh.triangles)
    whole.update_faces(whole.area_faces > 1e-12)
    faces = np.arange(len(whole.faces))
    plated = np.zeros(len(faces), bool)
    triangles, normals, areas = whole.triangles, whole.face_normals, whole.area_faces

    def corners(chosen: Ints) -> Floats:
        return np.unique(triangles[chosen].reshape(-1, 3), axis=0)

    def plate(chosen: Ints) -> Floats:
        return np.vstack((corners(chosen), corners(chosen) - _PLATE * normals[chosen[0]]))

    for part in trimesh.graph.connected_components(whole.face_adjacency, nodes=faces):
        hull = _hull(corners(part)) if len(part) > 3 else None
        if hull and (not keep_concave or _is_solid(hull, float(areas[part].sum()), inside)):
            yield corners(part)
        else:
            plated[part] = True
    for facet in whole.facets if plated.any() else ():
        if plated[facet[0]]:
            points = corners(facet)
            in_plane = np.linalg.svd(normals[facet[:1]])[2][1:]
            if _flat_hull_area(points @ in_plane.T) <= areas[facet].sum() * (1 + _CONVEX):
                plated[facet] = False
                yield plate(facet)
    yield from (plate(faces[face : face + 1]) for face in np.flatnonzero(plated))


def _is_solid(hull: Any, area: float, inside: Floats) -> bool:
    heights = inside @ hull.equations[:, :3].T + hull.equations[:, 3]
    return abs(area - hull.area) <= _CONVEX * hull.area and not (heights < -_PLATE).all(1).any()


def _hull(points: Floats) -> Any:
    """Return the convex hull, or None for points that lie in a plane."""
    from scipy.spatial import ConvexHull

    flat = np.linalg.svd(points - points.mean(0), compute_uv=False)[-1] < 1e-4
    return None if flat else ConvexHull(points)


def _flat_hull_area(points: Floats) -> float:
    from scipy.spatial import ConvexHull

    return float(ConvexHull(points, qhull_options="QJ").volume)
