"""Reads the pose of a request, in the frame that the request names."""

from __future__ import annotations

from typing import Any

import numpy as np
from transforms3d.euler import mat2euler

from bm_sensors.core.errors import InputError
from bm_sensors.core.frames import WORLD, Pose, rotation_of
from bm_sensors.engine.engine import Engine
from bm_sensors.ros.services.results import RequestError, unsupported

_MAX_DISTANCE = 1e12  # m, as in a scenario
_UNIT_TOLERANCE = 0.01  # of a quaternion's length, which allows for two typed decimals


def world_pose(engine: Engine, frame: str, pose: Any, invalid: int) -> dict[str, list[float]]:
    """Return a `geometry_msgs/Pose` in the world, as the `xyz` and `rpy` of a scenario.

    `frame` is the world, `ENTITY` or `ENTITY/LINK`. `invalid` is the service's code for a bad pose.
    """
    position = np.array((pose.position.x, pose.position.y, pose.position.z))
    turn = pose.orientation
    quaternion = np.array((turn.x, turn.y, turn.z, turn.w))
    if not (np.abs(position) <= _MAX_DISTANCE).all():
        raise RequestError(invalid, f"the position must be finite, not {position.tolist()}")
    if not (np.abs(quaternion) < 2).all() or abs(np.linalg.norm(quaternion) - 1) > _UNIT_TOLERANCE:
        reason = f"the orientation must be a unit quaternion, not {quaternion.tolist()}"
        raise RequestError(invalid, reason)

    X_WB = Pose(position, rotation_of(quaternion))
    if frame not in ("", WORLD):
        # A sensor that was put beside something would tell where that is.
        if engine.scenario.sealed:
            raise unsupported(f"truth is sealed, so the frame must be '{WORLD}', not '{frame}'")
        try:
            link = engine.scenario.model.find(frame)
        except InputError as error:
            reason = f"the frame must be '{WORLD}', ENTITY or ENTITY/LINK: {error}"
            raise RequestError(invalid, reason) from None
        X_WB = link.anchor.state(engine.world.bodies).pose @ X_WB
    return {"xyz": X_WB.position.tolist(), "rpy": list(mat2euler(X_WB.rotation))}
