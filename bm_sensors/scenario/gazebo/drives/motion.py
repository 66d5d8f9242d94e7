"""What a robot's plug-ins say about its motion: its drive, its joint states and its first pose."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

from bm_sensors.formats.description import GazeboElement
from bm_sensors.formats.locate import Files
from bm_sensors.formats.xml.element import Element
from bm_sensors.scenario.gazebo.drives import joint_states
from bm_sensors.scenario.gazebo.drives.base import Drive, DriveSource, limit_wheel_rates
from bm_sensors.scenario.gazebo.drives.classic import CLASSIC, read_classic
from bm_sensors.scenario.gazebo.drives.control import (
    Controller,
    parameter_files,
    read_controllers,
    unused_shared,
)
from bm_sensors.scenario.gazebo.drives.control_bases import is_base, read_base
from bm_sensors.scenario.gazebo.drives.control_hardware import read_hardware
from bm_sensors.scenario.gazebo.drives.systems import SYSTEMS, read_system, with_pose_publisher
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError, Wheels
from bm_sensors.scenario.gazebo.plugins import identity, is_classic, label
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, Tags

_CONTROL, _JOINT_STATES = "ros2control", "jointstatepublisher"
_SLIP, _TRACK, _TRUE_POSE = "wheelslip", "trackcontroller", "odometrypublisher|rosp3d"
_ROLES = (_CONTROL, _JOINT_STATES, _SLIP, _TRACK, _TRUE_POSE)


@dataclass
class ImportedMotion:
    """Scenario keys, with the elements that they came from, and notes for the warning."""

    drive: tuple[Drive, Element] | None = None
    joint_states: tuple[Keys, Element] | None = None  # the keys of a `joint_state` sensor
    joints: Keys = field(default_factory=dict)  # the entity's key of that name
    broadcasters: dict[str, Keys] = field(default_factory=dict)  # topic, frame and rate by sensor
    notes: list[str] = field(default_factory=list)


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
    reader = _Reader(robot, files, drives)
    reader.read_drive_plugins()
    reader.read_joint_state_plugins()
    reader.read_control(controllers)
    reader.read_refinements()
    reader.read_hardware()
    return reader.found


def _drive_word(plugin: Element) -> str | None:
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

    def __init__(self, robot: GazeboRobot, files: Files, drives: bool) -> None:
        self.found = ImportedMotion()
        self._robot = robot
        self._files = files
        self._drives = drives
        self._wheels = Wheels(robot)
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
            with self._reading(Tags(element), label(element)) as plugin:
                self._claim_drive()
                others = [Tags(other.element) for other in partners]
                source = DriveSource(plugin, self._wheels, placement.prefix, others)
                read = read_classic if is_classic(element) else read_system
                self.found.drive = read(source, word), element
            for other in partners:
                text = f"{label(other.element)}: only its wheels count, beside the first plug-in's"
                self.found.notes.append(other.element.note(text))

    def read_joint_state_plugins(self) -> None:
        """Read the joint-state publishers of either Gazebo."""
        for placement in self._with_role(_JOINT_STATES):
            with self._reading(Tags(placement.element), label(placement.element)) as plugin:
                keys = joint_states.publisher_keys(plugin, self._robot, placement.prefix)
                self._add_joint_states(plugin, keys)

    def read_control(self, given: Sequence[Path]) -> None:
        """Read ros2_control's plug-in. The `given` parameter files need none."""
        placements = self._with_role(_CONTROL)
        if given and not placements:
            placements = [
                GazeboElement(Element("plugin", {"name": "ros2_control"}, "", (), given[0], 1))
            ]
        for placement in placements:
            element = placement.element
            with self._reading(Tags(element), label(element)) as plugin:
                # These find the robot's description, and hold joints that nothing commands.
                plugin.ignore("robot_param", "robot_param_node", "robot_sim_type", "hold_joints")
                plugin.ignore("position_proportional_gain")
                if given:
                    plugin.ignore("parameters")
                paths = given or parameter_files(plugin, self._files)
                if not paths:
                    raise UnsupportedError(
                        "; ".join(plugin.remarks) or "it names no parameter file"
                    )
                self._read_controllers(
                    read_controllers(paths, plugin, self._files), plugin, placement
                )

    def read_refinements(self) -> None:
        """Read the plug-ins that mean something only beside a drive."""
        for placement in self._with_role(_SLIP, _TRACK, _TRUE_POSE):
            element = placement.element
            with self._reading(Tags(element), label(element)) as plugin:
                if re.search(_TRUE_POSE, identity(element)):
                    self._read_pose_publisher(plugin)
                elif self.found.drive is None:
                    raise UnsupportedError("the robot has no imported drive")
                elif _SLIP in identity(element):
                    _add_slip(plugin, self.found.drive[0].motion)
                else:
                    _add_track_limit(plugin, self.found.drive[0].motion)

    def read_hardware(self) -> None:
        """Read the joints' start positions in `<ros2_control>`."""
        driven = self.found.drive[0].joints() if self.found.drive else []
        for hardware in read_hardware(self._robot, driven):
            self.found.joints |= hardware.positions
            if hardware.unread:
                names = ", ".join(dict.fromkeys(hardware.unread))
                text = f"<ros2_control> '{hardware.element.get('name')}': left out {names}"
                self.found.notes.append(hardware.element.note(text))

    def _read_controllers(
        self, found: list[Controller], plugin: Tags, placement: GazeboElement
    ) -> None:
        for controller in found:
            what = f"controller '{controller.name}'"
            with self._reading(controller.tags, what, controller.shared):
                self._read_controller(controller, placement)
        unused = unused_shared(found)
        if unused:
            plugin.remark("left out the shared parameters " + ", ".join(unused))

    def _read_controller(self, controller: Controller, placement: GazeboElement) -> None:
        robot = self._robot
        kind = controller.class_name
        if is_base(controller):
            if all(
                child.tag in ("type", "use_sim_time") for child in controller.tags.element.children
            ):
                raise UnsupportedError("no file gives its parameters")
            self._claim_drive()
            drive = read_base(controller, self._wheels, placement.prefix)
            if not is_classic(placement.element):
                limit_wheel_rates(drive.motion, robot)
            self.found.drive = drive, controller.tags.element
        elif kind in joint_states.JOINT_BROADCASTERS:
            reported = [name for each in read_hardware(robot, ()) for name in each.reported]
            keys = joint_states.broadcaster_keys(controller, robot, reported)
            self._add_joint_states(controller.tags, keys)
        elif kind in joint_states.SENSOR_BROADCASTERS:
            name, keys = joint_states.sensor_broadcast(
                controller, joint_states.SENSOR_BROADCASTERS[kind]
            )
            sensors = [
                f.element for f in robot.description.gazebo_elements if f.element.tag == "sensor"
            ]
            if not any(sensor.get("name") == name for sensor in sensors):
                raise UnsupportedError(f"the robot has no <sensor> called '{name}'")
            self.found.broadcasters[name] = keys
        else:
            raise UnsupportedError(f"there is nothing like {controller.type}")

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

    def _add_joint_states(self, tags: Tags, keys: Keys) -> None:
        """Files often have one such plug-in for each joint. Together they make one sensor."""
        if not keys["joints"]:
            raise UnsupportedError("the robot has no movable joints")
        if self.found.joint_states is None:
            self.found.joint_states = keys, tags.element
            return
        first = self.found.joint_states[0]
        first["joints"] = list(dict.fromkeys(first["joints"] + keys["joints"]))
        if (first["topic"], first["rate"]) != (keys["topic"], keys["rate"]):
            tags.remark(f"its joints join those on /{first['topic']}, at {first['rate']:g} Hz")

    def _claim_drive(self) -> None:
        if not self._drives:
            raise UnsupportedError("the scenario gives the robot another motion")
        if self.found.drive:
            raise UnsupportedError("only the first drive is imported")

    def _with_role(self, *roles: str) -> list[GazeboElement]:
        return [f for f in self._plugins if re.search("|".join(roles), identity(f.element))]

    @contextmanager
    def _reading(self, tags: Tags, what: str, shared: Sequence[str] = ()) -> Iterator[Tags]:
        """Note what was not carried over of one plug-in or controller, or why none of it was.

        Its `shared` parameters may be meant for another controller, so they go unremarked here.
        """
        try:
            yield tags
        except UnsupportedError as why:
            self.found.notes.append(tags.element.note(f"{what} is left out: {why}"))
            return
        remarks = list(dict.fromkeys(tags.remarks))
        unread = [name for name in tags.unread() if name not in shared]
        if unread:
            remarks.append("left out " + ", ".join(unread))
        if remarks:
            self.found.notes.append(tags.element.note(f"{what}: " + "; ".join(remarks)))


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
