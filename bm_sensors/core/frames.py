"""Rigid transforms.

`X_AB` is frame B posed in frame A, so `X_AB @ X_BC` is `X_AC`. Rotations are matrices inside the
package. Quaternions appear only at its edges, as (x, y, z, w). The array functions work row by
row, so a row's result does not depend on how many rows are passed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from transforms3d.euler import euler2mat

from bm_sensors.core.arrays import Array, Floats

WORLD = "world"

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
_SKEW_INDEX = np.array([[0, 2, 1], [2, 0, 0], [1, 0, 0]])
_SKEW_SIGN = np.array([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]])
_IDENTITY = np.eye(3)


@dataclass(frozen=True, eq=False)
class Pose:
    """A position (..., 3) and a rotation (..., 3, 3): one pose, or an array of them."""

    position: Floats = field(default_factory=lambda: np.zeros(3))
    rotation: Floats = field(default_factory=lambda: np.eye(3))

    @staticmethod
    def from_rpy(xyz: Sequence[float] = (0, 0, 0), rpy: Sequence[float] = (0, 0, 0)) -> Pose:
        """Make a pose from a position, and roll, pitch and yaw about fixed axes as in URDF."""
        return Pose(np.array(xyz, dtype=float), euler2mat(*rpy))

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.apply(other.position), self.rotation @ other.rotation)

    def __getitem__(self, index: int | list[int] | slice | Array) -> Pose:
        return Pose(self.position[index], self.rotation[index])

    def apply(self, points: Floats) -> Floats:
        """Transform points (..., 3) from the posed frame into its parent."""
        return self.position + rotate(self.rotation, points)

    def inverse(self) -> Pose:
        """Return `X_BA`, given that this is `X_AB`."""
        return Pose(-unrotate(self.rotation, self.position), self.rotation.swapaxes(-1, -2))

    def close_to(self, other: Pose) -> bool:
        """Tell whether two poses are equal but for rounding errors."""
        gaps = (self.position - other.position, self.rotation - other.rotation)
        return all(np.abs(gap).max() < 1e-9 for gap in gaps)


IDENTITY = Pose()


def rotate(rotation: Floats, vectors: Floats) -> Floats:
    """Apply rotation matrices (..., 3, 3) to vectors (..., 3)."""
    return (rotation @ vectors[..., None])[..., 0]


def unrotate(rotation: Floats, vectors: Floats) -> Floats:
    """Apply the inverses of rotation matrices (..., 3, 3) to vectors (..., 3)."""
    return (vectors[..., None, :] @ rotation)[..., 0, :]


def cross(a: Floats, b: Floats) -> Floats:
    """Compute cross products without the overhead of `numpy.cross`, which dominates on few rows."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def rotation_about(vectors: Floats) -> Floats:
    """Convert rotation vectors (..., 3) to matrices, by Rodrigues' formula."""
    angle = np.sqrt((vectors * vectors).sum(-1))[..., None, None]
    skew = vectors.take(_SKEW_INDEX, -1) * _SKEW_SIGN / np.maximum(angle, 1e-300)
    matrices: Floats = _IDENTITY + np.sin(angle) * skew + (1 - np.cos(angle)) * (skew @ skew)
    return matrices


def quaternion(rotation: Floats) -> tuple[float, float, float, float]:
    """Convert one rotation matrix to (x, y, z, w) with w >= 0."""
    return quaternion_of_elements(*rotation.ravel().tolist())


def quaternion_of_elements(*elements: float) -> tuple[float, float, float, float]:
    """Convert a rotation matrix's nine elements, row by row, by Shepperd's method.

    The transforms3d function solves an eigenproblem, which is too slow for every message.
    """
    xx, xy, xz, yx, yy, yz, zx, zy, zz = elements
    trace = xx + yy + zz
    # Start from the largest of the four components.
    if trace > xx and trace > yy and trace > zz:
        x, y, z, w = zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz
    elif xx >= yy and xx >= zz:
        x, y, z, w = 1 + xx - yy - zz, xy + yx, xz + zx, zy - yz
    elif yy >= zz:
        x, y, z, w = xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx
    else:
        x, y, z, w = xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy
    norm = (x * x + y * y + z * z + w * w) ** 0.5
    if w < 0:
        norm = -norm
    return x / norm, y / norm, z / norm, w / norm


def rotation_of(quaternions: Floats) -> Floats:
    """Convert quaternions (..., 4) as (x, y, z, w), of any length but 0, to matrices."""
    unit = quaternions / np.sqrt((quaternions * quaternions).sum(-1, keepdims=True))
    skew = unit.take(_SKEW_INDEX, -1) * _SKEW_SIGN
    matrices: Floats = _IDENTITY + 2 * (unit[..., 3, None, None] * skew + skew @ skew)
    return matrices
