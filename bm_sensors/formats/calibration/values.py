"""The values that several kinds of calibration file hold: matrices, poses and time shifts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import listed
from bm_sensors.formats.yaml_file import bounded

MAX_LASERS = 1024  # of one LiDAR


def matrix_cells(value: Any, limit: float, *key: str) -> list[float]:
    """Flatten a number, a list, a list of rows, or OpenCV's mapping with `data`."""
    if isinstance(value, dict):
        value = value.get("data")
    return [bounded(cell, -limit, limit, *key) for row in listed(value) for cell in listed(row)]


def rigid_pose(cells: Sequence[float], key: str, tolerance: float = 1e-2) -> Pose:
    """Make a pose of the 16 cells of a homogeneous matrix, row by row."""
    matrix = np.reshape(cells, (4, 4))
    rotation = matrix[:3, :3]
    rigid = np.allclose(rotation @ rotation.T, np.eye(3), atol=tolerance)
    if not (rigid and np.linalg.det(rotation) > 0 and np.allclose(matrix[3], (0, 0, 0, 1))):
        raise setting_error("should be a rotation and a translation, above the row 0 0 0 1", key)
    return Pose(matrix[:3, 3], rotation)


def time_offset_keys(offset: float) -> dict[str, Any]:
    """Return the keys of a sensor whose stamps are `offset` seconds after its captures.

    A sensor that stamps early also starts late, because rclcpp refuses a negative stamp.
    """
    keys: dict[str, Any] = {}
    if offset:
        keys["calibration"] = {"time_offset": offset}
    if offset < 0:
        keys["phase"] = -offset
    return keys
