"""What is installed on this machine: the package's own files and version, and the ROS release."""

from __future__ import annotations

import os
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from xml.etree import ElementTree

from bm_sensors.core.errors import RunError, file_error, unknown


@cache
def share_folder() -> Path:
    """Find the folder that holds `config/` and `msg/`.

    It is the checkout's root, or `share/bm_sensors` of the prefix that pip or colcon filled.
    """
    package = Path(__file__).absolute().parents[1]
    for folder in (package.parent, *(p / "share" / "bm_sensors" for p in package.parents)):
        if (folder / "package.xml").is_file() and (folder / "msg" / "Sealed.msg").is_file():
            return folder
    raise RunError(f"no share/bm_sensors folder above {package}; install the package again")


def demo_scenario() -> Path:
    """Return the path of the scenario that runs when none is given."""
    return share_folder() / "config" / "demo.yaml"


def package_version() -> str:
    """Read the version from `package.xml`, as a colcon install has no Python metadata."""
    return ElementTree.parse(share_folder() / "package.xml").findtext("version", "")


def expand_home(path: str | Path) -> Path:
    """Expand a leading `~`. An unknown user's stays, for the error about the missing file."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)


DISTRIBUTIONS = ("humble", "iron", "jazzy", "kilted", "lyrical", "rolling")


def distribution() -> str:
    """Name the ROS 2 distribution, which decides message types and controllers' defaults.

    It is the sourced one, or else that of the installed wheels, or else Kilted.
    """
    name = os.environ.get("ROS_DISTRO")
    if name:
        if name not in DISTRIBUTIONS:
            raise file_error("ROS_DISTRO", unknown("ROS 2 distribution", name, DISTRIBUTIONS))
        return name
    try:
        version("ros-jazzy-rclpy")
    except PackageNotFoundError:
        return "kilted"
    return "jazzy"


def own_ros_folder() -> Path:
    """Return the folder in ROS's home where live runs keep their files."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "bm_sensors"
