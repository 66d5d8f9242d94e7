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
_TOUCHING = 1e-6  # m


def camera_mount(source: GazeboSensor, X_LS: Pose, frame: str, name: str) -> Keys:
    """Images must be in an optical frame, whatever the frame that the file names is."""
    sensor, body, link = source.sensor, source.body, source.fitting.link
    optical = sensor.text("camera/optical_frame_id") or frame
    named = body.link_named(optical) if optical else None
    X_LC = X_LS @ _OPTICAL
    if named and (keys := _on_link(source, named, X_LC)):
        return keys

    is_new = bool(optical) and named is None and optical.strip("/") not in SHARED_FRAMES
    wanted = optical.strip("/") if is_new else f"{name}_optical"
    if optical and not is_new:
        sensor.remark(f"'{optical}' is not its optical frame, so its images are in '{wanted}'")
    if wanted in body.links and (keys := _on_link(source, wanted, X_LC)):
        return keys
    own = body.add_frame(sensor, wanted)
    housing = frame if frame != optical and body.link_named(frame) is None else ""
    return body.mount(sensor, link, X_LS, housing, name) | {"optical_frame": own}


def _on_link(source: GazeboSensor, frame: str, X_LC: Pose) -> Keys | None:
    """A mount on the link `frame`, if that has the camera's optical axes and moves with it."""
    X_FL = source.body.offset(frame, source.fitting.link)
    if X_FL is None:
        return None
    X_FC = X_FL @ X_LC
    if np.abs(X_FC.rotation - np.eye(3)).max() > _ROUNDING:
        return None
    keys: Keys = {"parent": f"{source.body.entity}/{frame}", "frame": frame, "axes": "optical"}
    if np.abs(X_FC.position).max() > _TOUCHING:
        source.sensor.remark(f"its <pose> is off its frame '{frame}', so that is a misalignment")
        keys["calibration"] = {"misalignment": pose_keys(Pose(X_FC.position))}
    return keys
