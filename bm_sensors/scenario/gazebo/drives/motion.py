"""What a robot's plug-ins say about its motion: its drive, its joint states and its first pose."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from bm_sensors.formats.description import GazeboElement
from bm_sensors.formats.locate import Files
from bm_sensors.formats.xml.element import Element
from bm_sensors.scenario.gazebo.drives import joint_states
from bm_sensors.scenario.gazebo.drives.base import DriveSource
from bm_sensors.scenario.gazebo.drives.classic import CLASSIC, read_classic
from bm_sensors.scenario.gazebo.drives.control_reader import ControlReader
from bm_sensors.scenario.gazebo.drives.imported import ImportedMotion
from bm_sensors.scenario.gazebo.drives.systems import SYSTEMS, read_system, with_pose_publisher
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError, Wheels
from bm_sensors.scenario.gazebo.plugins import identity, is_classic, label
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, Tags

_CONTROL, _JOINT_STATES = "ros2control", "jointstatepublisher"
_SLIP, _TRACK, _TRUE_POSE = "wheelslip", "trackcontroller", "odometrypublisher|rosp3d"
_ROLES = (_CONTROL, _JOINT_STATES, _SLIP, _TRACK, _TRUE_POSE)


def is_motion_plugin(element: Element) -> bool:
    """Return whether `import_motion` reads this element."""
    if element.tag != "plugin":
        return False
    return bool(_drive_word(element) or re.search("|".join(_ROLES), identity(element)))


def import_motion(
    robot: GazeboRobot, files: Files, *, drives: bool, controllers: Sequence[Path] = ()
) -> ImportedMotion:
    """Read a robot's drive, joint-state and ros2_control plug-ins.

    Without `drives`, the scenario gives the robot another motion.
    `controllers` are parameter files that take the place of those that the robot names.
    """
    found = ImportedMotion(drives)
    wheels = Wheels(robot)
    reader = _Reader(found, wheels)
    control = ControlReader(found, wheels, files)
    reader.read_drive_plugins()
    reader.read_joint_state_plugins()
    control.read_plugins(reader.with_role(_CONTROL), controllers)
    reader.read_refinements()
    control.read_joints()
    return found


def _drive_word(plugin: Element) -> str | None:
    if "multicopter" in identity(plugin):
        return None  # MulticopterVelocityControl is not the drive VelocityControl
    words = CLASSIC if is_classic(plugin) else SYSTEMS
    return next((word for word in words if word in identity(plugin)), None)


def _command_of(plugin: Element) -> list[str]:
    """All that decides which commands a drive plug-in hears."""
    tags = Tags(plugin)
    names = [tags.text(path) for path in ("topic", "command_topic", "ros/namespace")]
    return names + [rule for rule in tags.texts("ros/remapping") if "cmd_vel" in rule]


def _are_partners(first: GazeboElement, second: GazeboElement) -> bool:
    """Whether two plug-ins are differential drives of one model that hear the same commands."""
    return (
        _drive_word(first.element) == _drive_word(second.element) == "diffdrive"
        and is_classic(first.element) == is_classic(second.element)
        and first.prefix == second.prefix
        and _command_of(first.element) == _command_of(second.element)
    )


class _Reader:
    """Fills `found` from one robot's plug-ins, one role after another."""

    def __init__(self, found: ImportedMotion, wheels: Wheels) -> None:
        self.found = found
        self._robot = robot = wheels.robot
        self._wheels = wheels
        self._plugins = [
            f for f in robot.description.gazebo_elements if is_motion_plugin(f.element)
        ]

    def read_drive_plugins(self) -> None:
        """Read the drive. Four-wheeled robots often have a differential plug-in for each axle."""
        waiting = [placement for placement in self._plugins if _drive_word(placement.element)]
        while waiting:
            placement = waiting.pop(0)
            element = placement.element
            word = _drive_word(element) or ""
            partners = [other for other in waiting if _are_partners(placement, other)]
            waiting = [other for other in waiting if other not in partners]
            with self.found.reading(Tags(element), label(element)) as plugin:
                self.found.claim_drive()
                others = [Tags(other.element) for other in partners]
                source = DriveSource(plugin, self._wheels, placement.prefix, others)
                read = read_classic if is_classic(element) else read_system
                self.found.drive = read(source, word), element
            for other in partners:
                text = f"{label(other.element)}: only its wheels count, beside the first plug-in's"
                self.found.notes.append(other.element.note(text))

    def read_joint_state_plugins(self) -> None:
        """Read the joint-state publishers of either Gazebo."""
        for placement in self.with_role(_JOINT_STATES):
            with self.found.reading(Tags(placement.element), label(placement.element)) as plugin:
                keys = joint_states.publisher_keys(plugin, self._robot, placement.prefix)
                self.found.add_joint_states(plugin, keys)

    def read_refinements(self) -> None:
        """Read the plug-ins that mean something only beside a drive."""
        for placement in self.with_role(_SLIP, _TRACK, _TRUE_POSE):
            element = placement.element
            with self.found.reading(Tags(element), label(element)) as plugin:
                if re.search(_TRUE_POSE, identity(element)):
                    self._read_pose_publisher(plugin)
                elif self.found.drive is None:
                    raise UnsupportedError("the robot has no imported drive")
                elif _SLIP in identity(element):
                    _add_slip(plugin, self.found.drive[0].motion)
                else:
                    _add_track_limit(plugin, self.found.drive[0].motion)

    def _read_pose_publisher(self, plugin: Tags) -> None:
        """It becomes the drive's odometry where the drive's own system names none."""
        if self.found.drive and not is_classic(plugin.element):
            drive, element = self.found.drive
            own = element.text_of("odom_topic").strip("/")
            is_free = own in ("", plugin.element.text_of("odom_topic").strip("/"))
            if element.tag == "plugin" and is_free:
                source = DriveSource(plugin, self._wheels)
                self.found.drive = with_pose_publisher(drive, source), element
                return
        raise UnsupportedError(
            "true poses are sent only with `truth: {access: open}`, under /truth"
        )

    def with_role(self, *roles: str) -> list[GazeboElement]:
        """Return the plug-ins that have one of these roles."""
        return [f for f in self._plugins if re.search("|".join(roles), identity(f.element))]


def _add_slip(plugin: Tags, motion: Keys) -> None:
    """Gazebo's compliance is a slip ratio over traction by weight, as a drive's is."""
    wheels = plugin.all("wheel")
    forward = [wheel.number("slip_compliance_longitudinal") for wheel in wheels]
    sideways = [wheel.number("slip_compliance_lateral") for wheel in wheels]
    plugin.ignore("wheel/wheel_radius", "wheel/wheel_normal_force")  # the robot's own say that
    for wheel in wheels:
        if set(wheel.unread()) <= {"@link_name"}:
            wheel.take()
    if len(set(forward)) > 1 or len(set(sideways)) > 1:
        plugin.remark("all wheels take the mean of its compliances")
    if any(forward + sideways):
        compliances = {"dry": mean(forward), "wet": mean(forward), "lateral": mean(sideways)}
        motion["slip"] = compliances | {"rolling_resistance": 0, "variation": 0}


def _add_track_limit(plugin: Tags, motion: Keys) -> None:
    """A track's top speed is that of the virtual wheels that stand for it."""
    wheels = motion["wheels"]
    if "left" in wheels or "scrub" not in wheels:
        raise UnsupportedError("the robot is no tracked vehicle")
    plugin.ignore("link", "debug")
    max_speed = plugin.number("max_velocity")
    if max_speed:
        plugin.accept("min_velocity", -max_speed)
        rate = max_speed / wheels["radius"]
        wheels["max_rate"] = min(rate, wheels.get("max_rate", rate))
