"""The least distance between two sets of links, as they move."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.heightmap import Heightmap
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Geometry, Mesh, Plane
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.truth.state import State
from bm_sensors.world.contacts.collision import Collider, HalfSpace
from bm_sensors.world.contacts.tiles import tiles_of
from bm_sensors.world.model import PlacedLink

RESOLUTION = 5e-4  # metres by which a distance must be less to count as a new least


class Nearest(NamedTuple):
    """Two links, and the distance between them in metres, which is 0 if they touch."""

    distance: float
    link: str
    other: str


class _Piece(NamedTuple):
    link: str
    anchor: Anchor
    collider: Collider


class ClearanceGauge:
    """Measures from the `own` links to the `others`, by their collision shapes or else visuals.

    Fixed faces that lie wholly below the height `ground` do not count, nor then does terrain.
    """

    def __init__(
        self, own: Iterable[PlacedLink], others: Iterable[PlacedLink], ground: float | None
    ) -> None:
        self._own = list(_pieces(own, None))
        self._others = list(_pieces(others, ground))
        pieces = self._own + self._others
        self._bodies = np.array([piece.anchor.body for piece in pieces], int)
        self._offsets = Pose(
            np.array([piece.anchor.offset.position for piece in pieces]).reshape(-1, 3),
            np.array([piece.anchor.offset.rotation for piece in pieces]).reshape(-1, 3, 3),
        )
        boxes = np.array([piece.collider.tile.bounds for piece in pieces]).reshape(-1, 2, 3)
        self._centres, self._halves = boxes.mean(1), np.ptp(boxes, axis=1) / 2
        self._radii = np.array([piece.collider.radius for piece in pieces])
        self._is_plane = np.array([isinstance(p.collider, HalfSpace) for p in self._others], bool)
        self._bounds = np.zeros((len(self._own), len(self._others)))  # that no distance is below
        self._poses: Pose | None = None

    def nearer_than(self, limit: float, bodies: Floats) -> Nearest | None:
        """Return the nearest pair in the states `bodies`, if its distance is less than `limit`."""
        if not self._bounds.size or limit <= 0:
            return None
        count, poses = len(self._own), self._place(bodies)
        if self._poses is not None:
            shift = np.linalg.norm(poses.position - self._poses.position, axis=1)
            turn = np.linalg.norm(poses.rotation - self._poses.rotation, axis=(1, 2))
            travel = shift + turn * self._radii
            self._bounds -= travel[:count, None] + travel[count:]
        self._poses = poses
        if self._bounds.min() >= limit - RESOLUTION:
            return None

        np.maximum(self._bounds, self._box_gaps(poses), out=self._bounds)
        nearest = None
        for row, column in zip(
            *np.unravel_index(self._bounds.argsort(None), self._bounds.shape), strict=True
        ):
            if limit <= 0 or self._bounds[row, column] >= limit - RESOLUTION:
                break
            own, other = self._own[row], self._others[column]
            gap = own.collider.gap(poses[row], other.collider, poses[count + column])
            self._bounds[row, column] = distance = max(gap.distance, 0.0)
            if distance < limit:
                nearest, limit = Nearest(distance, own.link, other.link), distance
        return nearest

    def _place(self, bodies: Floats) -> Pose:
        moving = self._bodies != STATIC
        position, rotation = self._offsets.position.copy(), self._offsets.rotation.copy()
        X_WS = State.unpack(bodies[self._bodies[moving]]).pose @ self._offsets[moving]
        position[moving], rotation[moving] = X_WS.position, X_WS.rotation
        return Pose(position, rotation)

    def _box_gaps(self, poses: Pose) -> Floats:
        """From the sphere about each own piece's box to each other piece's box."""
        count, centres = len(self._own), poses.apply(self._centres)
        offsets = centres[:count, None] - centres[count:]
        local = np.einsum("onj,nji->oni", offsets, poses.rotation[count:])
        gaps = np.linalg.norm(np.maximum(np.abs(local) - self._halves[count:], 0), axis=2)
        gaps -= 1.01 * np.linalg.norm(self._halves[:count], axis=1)[:, None]
        return np.where(self._is_plane, -math.inf, gaps)


def has_shape(link: PlacedLink) -> bool:
    """Return whether a link has anything to measure from."""
    return bool(link.link.collisions or link.link.visuals)


def _pieces(links: Iterable[PlacedLink], ground: float | None) -> Iterator[_Piece]:
    for link in links:
        for shape in link.link.collisions or link.link.visuals:
            anchor = link.anchor.at(shape.pose)
            if anchor.body == STATIC:
                colliders = _fixed_colliders(shape.geometry, anchor.offset, ground)
            else:
                colliders = [Collider(shape.geometry)]
            yield from (_Piece(link.path, anchor, collider) for collider in colliders)


def _fixed_colliders(geometry: Geometry, X_WS: Pose, ground: float | None) -> list[Collider]:
    if ground is not None:
        mesh = triangulate(geometry)
        stands = X_WS.apply(mesh.vertices)[:, 2][mesh.triangles].max(1) > ground
        if isinstance(mesh, Heightmap) or not stands.any():
            return []
        if not stands.all():
            geometry = Mesh(mesh.vertices, mesh.triangles[stands])
    if isinstance(geometry, Plane):
        return [HalfSpace(geometry)]
    return [Collider(geometry, tile) for tile in tiles_of(geometry)]
