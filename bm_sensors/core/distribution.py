"""The ROS 2 distribution, which decides message definitions and controllers' defaults."""

from __future__ import annotations

import os
from importlib.metadata import PackageNotFoundError, version

from bm_sensors.core.errors import file_error, unknown

DISTRIBUTIONS = ("humble", "iron", "jazzy", "kilted", "lyrical", "rolling")


def distribution() -> str:
    """The sourced ROS distribution, else that of the installed wheels, else Kilted."""
    if name := os.environ.get("ROS_DISTRO"):
        if name not in DISTRIBUTIONS:
            raise file_error("ROS_DISTRO", unknown("ROS 2 distribution", name, DISTRIBUTIONS))
        return name
    try:
        version("ros-jazzy-rclpy")
    except PackageNotFoundError:
        return "kilted"
    return "jazzy"
