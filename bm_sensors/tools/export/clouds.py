"""A LiDAR's message as plain points with their times, whatever its driver's layout."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import stamp_of
from bm_sensors.recording.manifest import Manifest
from bm_sensors.tools.report.scans import CLOUD, SCAN, cloud_rows, returns


def timed_points(
    message: Message, settings: Mapping[str, Any], manifest: Manifest
) -> tuple[Floats, Floats]:
    """Rows of x, y, z and a reflectance from 0 to 1, and each one's seconds after the stamp.

    The seconds are NaN in a layout that does not hold them.
    """
    white = settings["intensity_scale"]
    if message.__msgtype__ == SCAN:
        axes, intensity = returns(message)
        rows = np.column_stack((*axes, intensity / white))
        seconds = np.flatnonzero(np.isfinite(message.ranges)) * float(message.time_increment)
    elif message.__msgtype__ == CLOUD:
        cloud = cloud_rows(message)
        names = cloud.dtype.names or ()
        intensity = cloud["intensity" if "intensity" in names else "reflectivity"]
        rows = np.column_stack((cloud["x"], cloud["y"], cloud["z"], intensity / white))
        if "t" in names:
            seconds = cloud["t"] / SECOND
        elif "timestamp" in names:
            seconds = (cloud["timestamp"] - stamp_of(message.header.stamp)) / SECOND
        elif "time" not in names:
            seconds = np.full(len(rows), np.nan)
        else:
            seconds = cloud["time"] / (
                1e6 if settings["cloud"]["layout"] == "velodyne_fast_lio" else 1
            )
    else:  # Livox's own message
        if manifest.ending is None:
            white = 100  # older recordings hold percentages
        points = [(p.x, p.y, p.z, p.reflectivity / white, p.offset_time) for p in message.points]
        table = np.array(points).reshape(-1, 5)
        rows, seconds = table[:, :4], table[:, 4] / SECOND
    found = np.isfinite(rows[:, :3]).all(1)
    rows = rows[found].astype(np.float32)
    rows[:, 3] = np.nan_to_num(rows[:, 3]).clip(0, 1)
    return rows, seconds[found]
