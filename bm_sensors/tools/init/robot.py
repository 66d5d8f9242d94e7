"""What `init` finds on a robot: the drive and the sensors that it has, or that it could have."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bm_sensors.formats.description import Robot
from bm_sensors.formats.locate import Files
from bm_sensors.scenario.gazebo.drives.base import Drive
from bm_sensors.scenario.gazebo.drives.control_motion import dynamics_keys
from bm_sensors.scenario.gazebo.drives.guess import guess_layout
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError, Wheels
from bm_sensors.scenario.gazebo.robot import RobotImport
from bm_sensors.scenario.gazebo.rotors import import_rotors
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys
from bm_sensors.tools.init.stance import Stance, find_stance

_ENCODER_RATE = 50.0  # Hz
_MAX_TRAVEL = 50.0  # m; files write huge numbers for no limit


@dataclass(frozen=True)
class RobotEquipment:
    """A robot's imported sensors and drive.

    `measured` is a drive that was inferred from its wheels, because it has none of its own.
    """

    imported: RobotImport
    measured: Drive | None = None
    why_not: str = "it has no wheels to drive"  # if it has neither kind of drive
    dynamics: Keys | None = None  # the motion of one that has joint controllers and no drive
    stance: Stance | None = None  # if that leaves it free to fall over
    flight: Keys | None = None  # the imported motion of one that has rotors

    @property
    def reach(self) -> float:
        """How far from its root link a joint can get at the most, m."""
        robot = self.imported.robot.description
        reaches = {robot.links[0].name: 0.0}
        for joint in robot.joints:
            step = math.hypot(*joint.origin.position)
            if joint.kind == "prismatic" and joint.limits:
                step += min(max(map(abs, joint.limits)), _MAX_TRAVEL)
            reaches[joint.child] = reaches[joint.parent] + step
        return max(reaches.values())

    @property
    def forward_deg(self) -> float:
        """The direction in which it drives, from its root link's x axis."""
        drive = self.imported.drive[0] if self.imported.drive else self.measured
        if drive is None:
            return 0.0
        backwards = drive.motion.get("controller", {}).get("reversed") == drive.joints()
        return float(drive.motion.get("forward_deg", 0) + 180 * backwards) % 360


def inspect_robot(robot: Robot, files: Files, controllers: Sequence[Path]) -> RobotEquipment:
    """Import a robot, and measure a drive on its wheels if that gives none."""
    body = GazeboRobot("robot", robot, "")
    imported = RobotImport(body, files, "", (), drives=True, controllers=controllers)
    if imported.drive:
        return RobotEquipment(imported)
    if imported.motion.dynamics:
        return RobotEquipment(imported, dynamics=imported.motion.dynamics[0])
    flight = import_rotors(body, {}).motion
    if flight:
        return RobotEquipment(imported, flight=flight)
    if imported.motion.controllers:
        dynamics, stance = dynamics_keys(body), None
        if dynamics["base"] == "free":
            given = {name: keys["position"] for name, keys in imported.motion.joints.items()}
            stance = find_stance(robot, given)
        return RobotEquipment(imported, dynamics=dynamics, stance=stance)
    try:
        layout = guess_layout(Wheels(body))
    except UnsupportedError as why:
        return RobotEquipment(imported, why_not=f"no drive suits its wheels, as {why}")
    if layout is None:
        return RobotEquipment(imported)
    return RobotEquipment(imported, Drive(layout.keys(), _ENCODER_RATE))
