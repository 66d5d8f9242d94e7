"""Where an imported camera sits, and the optical frame that its images name."""

from __future__ import annotations

import math

import numpy as np

from bm_sensors.core.frames import Pose
from bm_sensors.scenario.gazebo.sensors.mounts import SHARED_FRAMES, pose_keys
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor
from bm_sensors.scenario.gazebo.tags import Keys

_OPTICAL = Pose.from_rpy(rpy=(-math.pi / 2, 0, -math.pi / 2))
_ROUNDING = 0.005  # files write 1.57 for a quarter turn
_MAX_OFFSET = 1e-6  # m


def camera_mount(source: GazeboSensor, X_LS: Pose, frame: str, name: str) -> Keys:
    """Return the keys that mount a camera. It gets an optical frame, whatever the file names."""
    sensor = source.sensor
    robot = source.robot
    optical = sensor.text("camera/optical_frame_id") or frame
    named = robot.link_named(optical)
    X_LC = X_LS @ _OPTICAL
    keys = _on_link(source, named, X_LC)
    if keys:
        return keys

    is_new = bool(optical) and named is None and optical.strip("/") not in SHARED_FRAMES
    wanted = optical.strip("/") if is_new else f"{name}_optical"
    if optical and not is_new:
        sensor.remark(f"'{optical}' is not its optical frame, so its images are in '{wanted}'")
    keys = _on_link(source, wanted, X_LC)
    if keys:
        return keys
    own = robot.add_frame(sensor, wanted)
    housing = ""
    if frame != optical and robot.link_named(frame) is None:
        housing = frame
    return robot.mount(sensor, source.placement.link, X_LS, housing, name) | {"optical_frame": own}


def _on_link(source: GazeboSensor, frame: str | None, X_LC: Pose) -> Keys | None:
    """A mount on the link `frame`, if that has the camera's optical axes and moves with it."""
    if not frame or frame not in source.robot.links:
        return None
    X_FL = source.robot.offset(frame, source.placement.link)
    if X_FL is None:
        return None
    X_FC = X_FL @ X_LC
    if np.abs(X_FC.rotation - np.eye(3)).max() > _ROUNDING:
        return None
    keys: Keys = {"parent": f"{source.robot.entity}/{frame}", "frame": frame, "axes": "optical"}
    if np.abs(X_FC.position).max() > _MAX_OFFSET:
        source.sensor.remark(f"its <pose> is off its frame '{frame}', so that is a misalignment")
        keys["calibration"] = {"misalignment": pose_keys(Pose(X_FC.position))}
    return keys
