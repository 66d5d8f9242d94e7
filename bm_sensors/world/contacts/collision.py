"""The gap between two collision shapes, from FCL, and between a shape and a half-space."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.primitives import FACET_ERROR
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Mesh, Plane, Sphere
from bm_sensors.world.contacts.tiles import Tile, posed_bounds, whole

_UNBOUNDED = 1e12  # metres


@dataclass(frozen=True, eq=False)
class Gap:
    """How two shapes lie to one another.

    `distance` is negative for an overlap. `normal` points from the other shape to this one.
    """

    distance: float
    point: Floats
    normal: Floats


class Collider:
    """A shape as a surface of triangles, and as a solid where it is a primitive.

    FCL's nearest points are reliable only between surfaces, and its depths only with solids.
    """

    def __init__(self, geometry: Geometry, tile: Tile | None = None) -> None:
        """`tile` is the part of its surface that counts, by default all. It is cut on first use."""
        self.geometry = geometry
        self.tile = tile or whole(geometry)
        self._low, self._high = self.tile.bounds
        self._corners = self.tile.bounds.ravel().tolist()
        if tile:
            self.radius = math.hypot(*np.abs(tile.bounds).max(0).tolist())
        else:
            self.radius = float(np.linalg.norm(self.mesh.vertices, axis=1).max())

    @cached_property
    def mesh(self) -> Mesh:
        """The triangles of its tile."""
        return self.tile.cut()

    def bounds_at(self, pose: Pose) -> Floats:
        """Return an axis-aligned box (2, 3) that holds it in that pose."""
        return posed_bounds(pose, self.tile.bounds)

    def gap_bound(self, pose: Pose, other: Collider, other_pose: Pose) -> float:
        """Return a cheap lower bound, from the smaller one's sphere to the other's box."""
        if isinstance(other, HalfSpace):
            return other.gap_bound(other_pose, self, pose)
        if other.radius < self.radius / 4:
            return other.gap_bound(other_pose, self, pose)
        x, y, z = ((pose.position - other_pose.position) @ other_pose.rotation).tolist()
        x0, y0, z0, x1, y1, z1 = other._corners
        outside = max(x0 - x, x - x1, 0.0), max(y0 - y, y - y1, 0.0), max(z0 - z, z - z1, 0.0)
        return math.hypot(*outside) - self.radius

    def overlaps(self, pose: Pose, other: Collider, other_pose: Pose) -> bool:
        """Return whether the two shapes intersect."""
        if isinstance(other, HalfSpace):
            return other.overlaps(other_pose, self, pose)
        return bool(_fcl().collide(_placed(self._solid, pose), _placed(other._solid, other_pose)))

    def may_overlap(self, poses: Pose, other: Collider, other_poses: Pose) -> Bools:
        """Return, for many poses at once, whether the two bounding boxes may intersect."""
        X_OS = other_poses.inverse() @ poses
        centre = X_OS.apply((self._low + self._high) / 2)
        reach = np.abs(X_OS.rotation) @ (self._high - self._low) / 2 + FACET_ERROR
        if isinstance(other, HalfSpace):
            heights = (centre - other.mesh.vertices[0]) @ other.normal
            return np.asarray(heights <= reach @ np.abs(other.normal))
        return np.asarray(((centre - reach <= other._high) & (centre + reach >= other._low)).all(1))

    def gap(self, pose: Pose, other: Collider, other_pose: Pose) -> Gap:
        """Return the distance between the two shapes, or the depth of their overlap."""
        if isinstance(other, HalfSpace):
            return other.gap_of(self, pose, other_pose)
        fcl = _fcl()

        def pair(own: Any, theirs: Any) -> tuple[Any, Any]:
            return _placed(own, pose), _placed(theirs, other_pose)

        overlap = fcl.CollisionResult()
        fcl.collide(*pair(self._solid, other._solid), fcl.CollisionRequest(256, True), overlap)
        if overlap.contacts:
            deepest = max(overlap.contacts, key=lambda contact: abs(contact.penetration_depth))
            normal = deepest.normal * (-1 if deepest.o1 is self._solid else 1)
            # FCL measures triangle by triangle, which can far exceed the shift that frees it.
            boxes = (
                self._box_overlap(pose, other, other_pose),
                other._box_overlap(other_pose, self, pose),
            )
            return Gap(-min(abs(deepest.penetration_depth), *boxes), deepest.pos, normal)
        apart = fcl.DistanceResult()
        request = fcl.DistanceRequest(enable_nearest_points=True)
        distance = max(fcl.distance(*pair(self._surface, other._surface), request, apart), 0.0)
        own, theirs = apart.nearest_points
        away = own - theirs if distance > 1e-12 else pose.position - theirs
        return Gap(distance, theirs, away / max(float(np.linalg.norm(away)), 1e-300))

    def _box_overlap(self, pose: Pose, other: Collider, other_pose: Pose) -> float:
        """Return the least shift along one of its own axes that parts the bounding boxes."""
        X_SO = pose.inverse() @ other_pose
        centre = X_SO.apply((other._low + other._high) / 2)
        reach = np.abs(X_SO.rotation) @ (other._high - other._low) / 2
        return max(
            float(np.minimum(self._high - centre + reach, centre + reach - self._low).min()), 0.0
        )

    @cached_property
    def _surface(self) -> Any:
        fcl = _fcl()

        surface = fcl.BVHModel()
        surface.beginModel(len(self.mesh.vertices), len(self.mesh.triangles))
        surface.addSubModel(self.mesh.vertices, self.mesh.triangles)
        surface.endModel()
        return surface

    @cached_property
    def _solid(self) -> Any:
        fcl = _fcl()

        match self.geometry:
            case Box(size):
                return fcl.Box(*size)
            case Sphere(radius):
                return fcl.Sphere(radius)
            case Cylinder(radius, length):
                return fcl.Cylinder(radius, length)
        return self._surface


class HalfSpace(Collider):
    """All that lies behind a fixed collision plane, whatever size its file gives it."""

    def __init__(self, plane: Plane) -> None:
        super().__init__(plane)
        self.normal = normal_of(plane)

    def bounds_at(self, pose: Pose) -> Floats:
        """Return a box that is unbounded, except above a plane that faces along an axis."""
        normal, point = pose.rotation @ self.normal, pose.apply(self.mesh.vertices[0])
        low = np.where(normal < -1 + 1e-15, point, -_UNBOUNDED)
        high = np.where(normal > 1 - 1e-15, point, _UNBOUNDED)
        return np.array((low, high))

    def gap_bound(self, pose: Pose, other: Collider, other_pose: Pose) -> float:
        """Return the height of the other shape's bounding sphere above the plane."""
        if isinstance(other, HalfSpace):
            return np.inf
        away = other_pose.position - pose.apply(self.mesh.vertices[0])
        return float(away @ pose.rotation @ self.normal) - other.radius

    def overlaps(self, pose: Pose, other: Collider, other_pose: Pose) -> bool:
        """Return whether the other shape reaches the plane or lies behind it."""
        return self.gap_of(other, other_pose, pose).distance <= 0

    def gap(self, pose: Pose, other: Collider, other_pose: Pose) -> Gap:
        """Return the gap from this plane to the other shape."""
        theirs = self.gap_of(other, other_pose, pose)
        return Gap(theirs.distance, theirs.point, -theirs.normal)

    def gap_of(self, shape: Collider, X_WS: Pose, X_WP: Pose) -> Gap:
        """Return the gap from `shape` to this plane, given the poses of both."""
        normal = X_WP.rotation @ self.normal
        nearest: Floats
        if isinstance(shape.geometry, Sphere):
            nearest = X_WS.position - shape.geometry.radius * normal
        else:
            vertices = shape.mesh.vertices
            heights = vertices @ (normal @ X_WS.rotation)
            nearest = X_WS.apply(vertices[heights <= heights.min() + 1e-9].mean(0))
        distance = float((nearest - X_WP.apply(self.mesh.vertices[0])) @ normal)
        return Gap(distance, nearest - distance * normal, normal)


def normal_of(plane: Plane) -> Floats:
    """Return the unit normal of a plane's face."""
    a, b, c = plane.vertices[plane.triangles[0]]
    normal = np.cross(b - a, c - a)
    unit: Floats = normal / np.linalg.norm(normal)
    return unit


def _placed(shape: Any, pose: Pose) -> Any:
    return _fcl().CollisionObject(shape, _fcl().Transform(pose.rotation, pose.position))


def _fcl() -> Any:
    import fcl  # only where something comes near something else

    return fcl
