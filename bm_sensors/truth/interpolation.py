"""Poses at thousands of times, as a scan's rays need them.

The equations are those of `state.interpolate`. Here the times are the last axis, along which NumPy
is several times faster than over rows of three.
"""

from __future__ import annotations

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.truth.state import Cubic, Instants, State


def interpolate_pose(ends: State, at: Instants) -> Pose:
    """Return the poses at some instants, given the states (segments, 2) at both ends."""
    values = np.concatenate((ends.position, ends.angular_velocity), -1)
    slopes = np.concatenate((ends.velocity, ends.angular_acceleration), -1)
    terms = (*Cubic.hermite(values, slopes, at.span), ends.rotation[:, 0].reshape(-1, 9))
    table = np.concatenate(terms, 1).T.take(at.segment, 1)
    cubic = Cubic(*table[:24].reshape(4, 6, -1))  # of position, and then of angular velocity
    start = table[24:].reshape(3, 3, -1)
    t = at.t[:, 0]
    now = cubic.value(t)
    spin = Cubic(*(coefficient[3:] for coefficient in cubic))
    turn = spin.integral(t) + t / 12 * t * _cross(spin.c0, now[3:])
    rotation = np.einsum("ijn,jkn->ikn", start, _rotation_about(turn))
    return Pose(now[:3].T, rotation.transpose(2, 0, 1))


def mounted(X_WB: Pose, X_BS: Pose) -> Pose:
    """Return `X_WB @ X_BS`, for the many poses that `interpolate_pose` gives and one offset."""
    R_WB = X_WB.rotation.transpose(1, 2, 0)
    rotation = (X_BS.rotation.T @ R_WB).transpose(2, 0, 1)
    return Pose(X_WB.position + (X_BS.position @ R_WB).T, rotation)


def _cross(a: Floats, b: Floats) -> Floats:
    return np.array([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)])


def _rotation_about(turn: Floats) -> Floats:
    """(3, 3, times), through the quaternion (v, w): R = (2w² − 1)·I + 2·v·vᵀ + 2w·[v]×."""
    x, y, z = turn
    angle = np.maximum(np.sqrt(x * x + y * y + z * z), 1e-300)
    v, w = turn * (np.sin(angle / 2) / angle), np.cos(angle / 2)
    rotation: Floats = (2 * v)[:, None] * v
    diagonal, skew = 2 * w * w - 1, 2 * w * v
    for i in range(3):
        rotation[i, i] += diagonal
        rotation[i - 1, i - 2] += skew[i]
        rotation[i - 2, i - 1] -= skew[i]
    return rotation
