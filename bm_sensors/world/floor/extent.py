"""The upright cylinder that an entity takes up on the floor."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.core.frames import Pose
from bm_sensors.geometry.animation import AnimatedMesh
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.world.model import Entity

_MARGIN = 0.04  # metres around a walker, which cover the corners that its smooth path cuts


class Extent(NamedTuple):
    """How far an entity's shapes reach from its origin, in metres, as its `pose` tilts it."""

    radius: float
    bottom: float
    top: float


def extent_of(entity: Entity) -> Extent | None:
    """Return the extent of an entity whose joints are at 0, or None if it has no shape."""
    return entity.root.derived(Extent, lambda: _measure(entity))


def radius_of(entity: Entity) -> float:
    """Return the radius of an entity's extent, which is 0 if it has no shape."""
    extent = extent_of(entity)
    return extent.radius if extent else 0.0


def walking_radius(entity: Entity) -> float:
    """Return the radius that an entity keeps clear as it wanders."""
    return round(radius_of(entity) + _MARGIN, 3)


def standing_height(entity: Entity) -> float:
    """Return its origin's height above the floor: that of its `pose`, or else where it rests."""
    extent = extent_of(entity)
    if entity.settings.pose.given("xyz") or entity.chassis or extent is None:
        return float(entity.root.origin.position[2])
    return -extent.bottom


def _measure(entity: Entity) -> Extent | None:
    poses = entity.description.rest_poses()
    tilt = Pose(rotation=entity.root.origin.rotation)
    extents = []
    for link in entity.description.links:
        for shape in (*link.visuals, *link.collisions):
            X_WS = tilt @ poses[link.name] @ shape.pose
            x, y, z = X_WS.apply(triangulate(shape.geometry).vertices).T
            # Swinging limbs need no room of their own.
            radius = 0 if isinstance(shape.geometry, AnimatedMesh) else np.hypot(x, y).max()
            extents.append((radius, z.min(), z.max()))
    if not extents:
        return None
    radii, bottoms, tops = zip(*extents, strict=True)
    return Extent(float(max(radii)), float(min(bottoms)), float(max(tops)))
