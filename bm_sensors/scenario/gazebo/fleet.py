"""Imports a file once for all the robots that come from it.

Their keys and notes differ only in the robot's name. So the file is imported under a stand-in, and
each robot gets a copy with its own name in place of that.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from copy import copy
from pathlib import Path
from typing import Any

from bm_sensors.formats.description import Robot
from bm_sensors.formats.locate import Files
from bm_sensors.scenario.gazebo.drives.base import Drive
from bm_sensors.scenario.gazebo.drives.imported import ImportedMotion
from bm_sensors.scenario.gazebo.robot import RESERVED, Imported, RobotImport
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot

_STAND_IN = "TheRobotOfAFleet"  # a valid part of a topic


class FleetImport:
    """The imports of one scenario's robots."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._by_kind: dict[Hashable, RobotImport] = {}

    def robot(
        self,
        name: str,
        description: Robot,
        namespace: str,
        unwanted: Collection[str],
        *,
        drives: bool,
        controllers: Sequence[Path],
    ) -> RobotImport:
        """Return one robot's import, which is its own to change.

        With a `namespace`, its topics start with that, and its sensors' names with its `name`.
        """

        def read(name: str, namespace: str, unwanted: Collection[str]) -> RobotImport:
            robot = GazeboRobot(name, description, f"{namespace}/" if namespace else "")
            prefix = f"{name}_" if namespace else ""
            return RobotImport(
                robot, self._files, prefix, unwanted, drives=drives, controllers=controllers
            )

        if namespace != name or name in RESERVED:
            return read(name, namespace, unwanted)
        own = (sensor for sensor in map(str, unwanted) if sensor.startswith(f"{name}_"))
        masked = frozenset(_STAND_IN + sensor.removeprefix(name) for sensor in own)
        kind = (id(description), masked, drives, *controllers)
        if kind not in self._by_kind:
            self._by_kind[kind] = read(_STAND_IN, _STAND_IN, masked)
        if name in self._by_kind[kind].robot.namespaces:
            return read(name, namespace, unwanted)  # the file itself puts something under this name
        found = copy(self._by_kind[kind])
        vars(found).update(_renamed(vars(found), name))
        found.robot = GazeboRobot(name, description, f"{name}/")
        return found


def _renamed(value: Any, name: str) -> Any:
    """Copy keys, notes and what holds them, with `name` in place of the stand-in."""
    if isinstance(value, str):
        return value.replace(_STAND_IN, name)
    if isinstance(value, dict):
        return {_renamed(key, name): _renamed(inner, name) for key, inner in value.items()}
    if isinstance(value, (list, tuple, set)):
        return type(value)([_renamed(inner, name) for inner in value])
    if isinstance(value, (Imported, ImportedMotion, Drive)):
        return type(value)(**_renamed(vars(value), name))
    return value
