"""Decides which of a world's models that are not `<static>` can be pushed."""

from __future__ import annotations

import numpy as np

from bm_sensors.formats.sdf.models import Model
from bm_sensors.geometry.heightmap import Heightmap
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Plane

_BUILDING = 3.0  # metres, along both x and y
_MAT_HEIGHT = 0.03  # metres
_MAT_WIDTH = 0.3


def can_be_pushed(model: Model) -> bool:
    """Return whether a model is a loose thing, and neither fastened down nor ground to drive on.

    Worlds often leave `<static>` off a building or a mat, which friction then holds in Gazebo.
    """
    if not model.is_wholly_loose or model.builder.is_fastened:
        return False
    shapes = [(X_WL, shape) for link, X_WL in model.links for shape in link.collisions]
    if not shapes or not any(link.mass for link, _ in model.links):
        return False
    if any(isinstance(shape.geometry, Plane | Heightmap) for _, shape in shapes):
        return False
    corners = [(X_WL @ s.pose).apply(triangulate(s.geometry).vertices) for X_WL, s in shapes]
    x, y, height = np.ptp(np.vstack(corners), axis=0).tolist()
    return bool(min(x, y) <= (_MAT_WIDTH if height < _MAT_HEIGHT else _BUILDING))
