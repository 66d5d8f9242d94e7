"""Cuts a mesh into the convex pieces that MuJoCo collides.

Every connected part becomes its hull. A part that is to stay concave becomes thin plates instead:
one for each convex face, and one a triangle for the rest. The cutting is done on demand, so that
only the places that something comes near cost any time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.geometry.shapes import Mesh

T = TypeVar("T")

PLATE = 1e-3  # metres: the thickness given to a flat piece, behind its face
_CONVEX = 1e-4  # the share by which a convex piece's area may differ from its hull's


class Cluster(Generic[T]):
    """Pieces, or clusters of them, each made by `make(index)` when it is first needed.

    `boxes` (n, 2, 3) holds their bounds.
    """

    def __init__(self, boxes: Floats, make: Callable[[int], T | Cluster[T]]) -> None:
        self._low, self._high = np.ascontiguousarray(boxes.reshape(-1, 2, 3).swapaxes(0, 1))
        self._make = make
        self._made: dict[int, T | Cluster[T]] = {}

    def within(self, low: Floats | float, high: Floats | float) -> Iterator[T]:
        """Yield the pieces whose bounds meet a box, always in the same order."""
        for index in np.flatnonzero(((self._low <= high) & (self._high >= low)).all(1)).tolist():
            if index not in self._made:
                self._made[index] = self._make(index)
            member = self._made[index]
            if isinstance(member, Cluster):
                yield from member.within(low, high)
            else:
                yield member


def flattened(member: T | Cluster[T]) -> list[T]:
    """Return all pieces of a cluster, or a lone piece, as a list."""
    return list(member.within(-np.inf, np.inf)) if isinstance(member, Cluster) else [member]


def cut(mesh: Mesh, keep_concave: bool, piece: Callable[[Floats, Any], T]) -> Cluster[T]:
    """Return a mesh's pieces. `piece` makes one from its corners, and its hull if it has one."""
    return _Cutter(mesh, keep_concave, piece).parts()


def lining(hull: Any, piece: Callable[[Floats, Any], T]) -> Cluster[T]:
    """Return the plates around a SciPy hull, for when that is a room and not a solid."""
    a, b, c = hull.points[hull.simplices].swapaxes(0, 1)
    outward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(1) > 0
    faces = np.where(outward[:, None], hull.simplices[:, ::-1], hull.simplices)
    return _Cutter(Mesh(hull.points, faces), True, piece).all_plates()


class _Cutter(Generic[T]):
    def __init__(self, mesh: Mesh, keep_concave: bool, piece: Callable[[Floats, Any], T]) -> None:
        import trimesh

        self._mesh = whole = trimesh.Trimesh(mesh.vertices, mesh.triangles)
        whole.update_faces(whole.area_faces > 1e-12)
        self._keep_concave, self._piece = keep_concave, piece
        self._vertices, self._faces = np.array(whole.vertices), np.array(whole.faces)
        self._normals, self._areas = np.array(whole.face_normals), np.array(whole.area_faces)
        corners = self._vertices[self._faces]
        self._low, self._high = corners.min(1) - PLATE, corners.max(1) + PLATE
        self._facets: Ints | None = None  # for each face, the first of those in its plane

    def parts(self) -> Cluster[T]:
        from trimesh.graph import connected_component_labels

        if not len(self._faces):
            return self._cluster([], self._part)
        labels = connected_component_labels(  # type: ignore[no-untyped-call]
            self._mesh.face_adjacency, len(self._faces)
        )
        return self._cluster(_groups(np.arange(len(labels)), labels), self._part)

    def all_plates(self) -> Cluster[T]:
        return self._plates(np.arange(len(self._faces)))

    def _plates(self, faces: Ints) -> Cluster[T]:
        if self._facets is None:
            self._facets = np.arange(len(self._faces))
            for facet in self._mesh.facets:
                self._facets[facet] = facet[0]
        return self._cluster(_groups(faces, self._facets[faces]), self._facet)

    def _cluster(
        self, groups: Sequence[Ints], make: Callable[[Ints], T | Cluster[T]]
    ) -> Cluster[T]:
        boxes = np.empty((0, 2, 3))
        if groups:
            order, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups[:-1])])
            low = np.minimum.reduceat(self._low[order], starts)
            boxes = np.stack((low, np.maximum.reduceat(self._high[order], starts)), 1)
        return Cluster(boxes, partial(_member, groups, make))

    def _part(self, faces: Ints) -> T | Cluster[T]:
        hull = _hull(self._corners(faces)) if len(faces) > 3 else None
        if hull is None:
            return self._plates(faces)
        if self._keep_concave and abs(self._areas[faces].sum() - hull.area) > _CONVEX * hull.area:
            return self._plates(faces)
        return self._piece(hull.points[hull.vertices], hull)

    def _facet(self, faces: Ints) -> T | Cluster[T]:
        points, normal = self._corners(faces), self._normals[faces[0]]
        if len(faces) > 1:
            from scipy.spatial import ConvexHull

            in_plane = np.linalg.svd(normal[None])[2][1:]
            outline = ConvexHull(points @ in_plane.T, qhull_options="QJ")
            if outline.volume > self._areas[faces].sum() * (1 + _CONVEX):
                return self._cluster(self._halves(faces), self._facet)
            points = points[outline.vertices]
        return self._piece(np.vstack((points, points - PLATE * normal)), None)

    def _halves(self, faces: Ints) -> list[Ints]:
        """Split across the longest side. On a grid, the halves soon become convex."""
        low = self._low[faces]
        along = low[:, np.ptp(low, axis=0).argmax()]
        first = along < (along.min() + along.max()) / 2
        if not first.any():
            return list(np.array_split(faces, 2))
        return [faces[first], faces[~first]]

    def _corners(self, faces: Ints) -> Floats:
        corners: Floats = self._vertices[np.unique(self._faces[faces])]
        return corners


def _member(groups: Sequence[Ints], make: Callable[[Ints], T], index: int) -> T:
    return make(groups[index])


def _groups(faces: Ints, labels: Ints) -> list[Ints]:
    order = np.argsort(labels, kind="stable")
    return list(np.split(faces[order], np.flatnonzero(np.diff(labels[order])) + 1))


def _hull(points: Floats) -> Any:
    """Return the convex hull, or None for points that lie in a plane."""
    from scipy.spatial import ConvexHull

    flat = np.linalg.svd(points - points.mean(0), compute_uv=False)[-1] < 1e-4
    return None if flat else ConvexHull(points)
