"""Finds the `config/` and `msg/` folders that ship with the package."""

from __future__ import annotations

import os
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from xml.etree import ElementTree

from bm_sensors.core.errors import RunError, file_error, unknown


@cache
def share_folder() -> Path:
    """The checkout's root, or `share/bm_sensors` of the prefix that pip or colcon filled."""
    package = Path(__file__).absolute().parents[1]
    for folder in (package.parent, *(p / "share" / "bm_sensors" for p in package.parents)):
        if (folder / "package.xml").is_file() and (folder / "msg" / "Sealed.msg").is_file():
            return folder
    raise RunError(f"no share/bm_sensors folder above {package}; install the package again")


def demo_scenario() -> Path:
    return share_folder() / "config" / "demo.yaml"


def package_version() -> str:
    """From `package.xml`, because a colcon install has no Python metadata."""
    return ElementTree.parse(share_folder() / "package.xml").findtext("version", "")


def expand_home(path: str | Path) -> Path:
    """With `~` expanded. An unknown user's stays, for the error about the missing file."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)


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
