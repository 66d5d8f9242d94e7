"""Finds a robot's start in a point-cloud map, on floor that the map has really seen."""

from __future__ import annotations

import numpy as np

from bm_sensors.formats.description import ScannedWorld

# Each is less choosy: the free margin around the robot in metres, and the steepest slope.
_ATTEMPTS = ((0.35, 0.03), (0.35, 0.1), (0.0, 0.2))
_STEPS = {0: (0, 1), 90: (1, 0), 180: (0, -1), -90: (-1, 0)}  # rows and columns, by yaw
_FAR_ENOUGH = 3.0  # m


def free_place(world: ScannedWorld, radius: float) -> tuple[list[float], int] | None:
    """Return the free, level point nearest to the origin, and the yaw of its longest free run."""
    cell = float(world.floor[0, 1, 0] - world.floor[0, 0, 0])
    slopes = np.hypot(*np.gradient(world.floor[..., 2], cell))
    distances = np.hypot(world.floor[..., 0], world.floor[..., 1])
    for margin, slope in _ATTEMPTS:
        is_free = (world.clearance > radius + margin) & (slopes <= slope)
        if is_free.any():
            row, column = np.argwhere(is_free)[distances[is_free].argmin()].tolist()
            break
    else:
        return None

    def free_steps(yaw: int) -> int:
        (down, across), steps = _STEPS[yaw], 0
        while steps * cell < _FAR_ENOUGH:
            if world.clearance[row + steps * down, column + steps * across] <= radius:
                break  # as it is at the rim, at the latest
            steps += 1
        return steps

    return world.floor[row, column].tolist(), max(_STEPS, key=free_steps)
