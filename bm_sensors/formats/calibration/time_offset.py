"""A calibration file's time shift, as a sensor's keys."""

from __future__ import annotations

from typing import Any


def time_offset_keys(offset: float) -> dict[str, Any]:
    """For a sensor that stamps a sample `offset` seconds later than it captures it.

    A sensor that stamps early also starts late, because rclcpp refuses a negative stamp.
    """
    keys: dict[str, Any] = {}
    if offset:
        keys["calibration"] = {"time_offset": offset}
    if offset < 0:
        keys["phase"] = -offset
    return keys
