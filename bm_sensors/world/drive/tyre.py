"""Measures a wheel on the shapes that its joint turns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose, cross
from bm_sensors.geometry.links import Joint, KinematicTree
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Cylinder, Shape, Sphere

_TREAD = 0.98  # what reaches this share of the radius can touch the ground


class Tyre(NamedTuple):
    """A wheel's tread. `centre` is on its axis, in the joint's child link."""

    radius: float  # 0 if the wheel has no shape
    centre: Floats


def measure_tyre(robot: KinematicTree, joint: Joint) -> Tyre:
    """Measure the tread on a joint's link and all that it carries.

    It uses the collision shapes, or the visuals if there are none.
    """
    return robot.derived((Tyre, joint), lambda: _measure(robot, joint))


def _measure(robot: KinematicTree, joint: Joint) -> Tyre:
    carried = {joint.child: IDENTITY}
    for other in robot.joints:
        if other.parent in carried:
            carried[other.child] = carried[other.parent] @ other.origin
    links = [link for link in robot.links if link.name in carried]
    is_solid = any(link.collisions for link in links)
    axis = np.array(joint.axis, float)
    outlines = [
        _outline(shape, carried[link.name] @ shape.pose, axis)
        for link in links
        for shape in (link.collisions if is_solid else link.visuals)
    ]
    if not outlines:
        return Tyre(0.0, np.zeros(3))
    reach, along = np.concatenate(outlines, axis=1)
    tread = along[reach >= _TREAD * reach.max()]
    return Tyre(float(reach.max()), axis * (tread.min() + tread.max()) / 2)


def _outline(shape: Shape, X_WS: Pose, axis: Floats) -> Floats:
    """(2, n): how far points of a shape are from the wheel's axis, and how far along it."""
    if isinstance(shape.geometry, Cylinder | Sphere):
        points, margin = X_WS.position[None], shape.geometry.radius
    else:
        points, margin = X_WS.apply(triangulate(shape.geometry).vertices), 0.0
    return np.array((np.linalg.norm(cross(points, axis), axis=1) + margin, points @ axis))
