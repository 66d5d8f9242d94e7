"""A point cloud, and its thinning to one point in each cube of a grid."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints

_BITS = 21  # of a key, for each axis
REACH = 2 ** (_BITS - 1) - 2  # cubes from the origin, within which a key holds
STRIDES = np.array([1 << 2 * _BITS, 1 << _BITS, 1])  # what a step along each axis adds to a key


class Cloud(NamedTuple):
    """Finite points (n, 3) in metres, and any sRGB colours (n, 3) from 0 to 255."""

    points: Floats
    colors: Array | None


def keys_of(points: Floats, size: float) -> Ints:
    """Return a number for the cube that each point is in."""
    keys = np.zeros(len(points), np.int64)
    for axis, stride in enumerate(STRIDES):
        keys += (np.floor(points[:, axis] / size).astype(np.int64) + (REACH + 1)) * stride
    return keys


def corners_of(keys: Ints, size: float) -> Floats:
    """Return the lowest corner (n, 3) of each cube."""
    corners: Floats = (keys[:, None] // STRIDES % (1 << _BITS) - (REACH + 1)) * size
    return corners


def sums_by(groups: Ints, values: Array, count: int) -> Floats:
    """Return the sum (count, m) of the rows of `values` (n, m) in each group."""
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])


def thinned(cloud: Cloud, size: float) -> Cloud:
    """Return the mean of the points in each cube. The points' order does not matter."""
    _, cubes, counts = np.unique(keys_of(cloud.points, size), False, True, True)
    points = sums_by(cubes, cloud.points, len(counts)) / counts[:, None]
    if cloud.colors is None:
        return Cloud(points, None)
    return Cloud(points, sums_by(cubes, cloud.colors, len(counts)) / counts[:, None])
