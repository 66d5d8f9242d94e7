"""Reads a robot's ros2_control: its controllers, or the topics of a real manager's hardware."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bm_sensors.formats.description import GazeboElement
from bm_sensors.formats.locate import Files
from bm_sensors.formats.xml.element import Element
from bm_sensors.scenario.gazebo.drives import joint_states
from bm_sensors.scenario.gazebo.drives.base import Drive, limit_wheel_rates
from bm_sensors.scenario.gazebo.drives.control import (
    MANAGER_RATE,
    Controller,
    parameter_files,
    read_controllers,
    unused_shared,
)
from bm_sensors.scenario.gazebo.drives.control_bases import is_base, read_base
from bm_sensors.scenario.gazebo.drives.control_hardware import (
    Limits,
    read_hardware,
    topic_controllers,
    topic_sensors,
)
from bm_sensors.scenario.gazebo.drives.control_joints import (
    is_joint_controller,
    read_joint_controller,
)
from bm_sensors.scenario.gazebo.drives.control_motion import wheel_drive
from bm_sensors.scenario.gazebo.drives.control_sensors import (
    broadcast_sensor_keys,
    is_sensor_broadcaster,
    sensor_broadcast,
)
from bm_sensors.scenario.gazebo.drives.imported import ImportedMotion
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError, Wheels
from bm_sensors.scenario.gazebo.plugins import is_classic, label
from bm_sensors.scenario.gazebo.tags import Tags, present, ros_name, unused_name


class ControlReader:
    """Adds what ros2_control says of one robot to `found`."""

    def __init__(self, found: ImportedMotion, wheels: Wheels, files: Files) -> None:
        self._found = found
        self._wheels = wheels
        self._robot = wheels.robot
        self._files = files
        self._hardware = read_hardware(self._robot, ())
        self._holds_joints = True
        self._limits = {key: pair for each in self._hardware for key, pair in each.limits.items()}
        self._applied: set[tuple[str, str]] = set()  # of the command interfaces' limits

    def read_plugins(self, placements: Sequence[GazeboElement], given: Sequence[Path]) -> None:
        """Read ros2_control's plug-ins. The `given` parameter files need none."""
        if given and not placements:
            element = Element("plugin", {"name": "ros2_control"}, "", (), given[0], 1)
            placements = [GazeboElement(element)]
        if any(hardware.is_topic_based for hardware in self._hardware):
            self._read_for_manager(placements, given)
            return
        for placement in placements:
            with self._found.reading(Tags(placement.element), label(placement.element)) as plugin:
                self._read_plugin(plugin, placement, given)
        self._add_wheel_drive(None)

    def read_joints(self) -> None:
        """Read from `<ros2_control>` where the joints start, and which of them are passive."""
        found = self._found
        if self._hardware:
            found.passive = self._passive_joints()
        driven = found.drive[0].joints() if found.drive else []
        for hardware in read_hardware(self._robot, driven):
            found.joints |= hardware.positions
            unapplied = [joint for joint, mode in hardware.limits.keys() - self._applied]
            if unapplied and not hardware.is_topic_based:  # or the user's manager applies them
                names = ", ".join(sorted(set(unapplied)))
                hardware.unread.append(f"a command interface's min or max for {names}")
            if hardware.unread:
                names = ", ".join(dict.fromkeys(hardware.unread))
                text = f"<ros2_control> '{hardware.element.get('name')}': left out {names}"
                found.notes.append(hardware.element.note(text))

    def _passive_joints(self) -> list[str]:
        """As in Gazebo, only a joint with a command interface is held until it is commanded."""
        held = {name for each in self._hardware for name in each.actuated if self._holds_joints}
        movable = self._robot.movable
        return [name for name, joint in movable.items() if not (name in held or joint.mimic)]

    def _read_plugin(self, plugin: Tags, placement: GazeboElement, given: Sequence[Path]) -> None:
        plugin.ignore("robot_param", "robot_param_node", "robot_sim_type")  # they find the robot
        if given:
            plugin.ignore("parameters")
        paths = given or parameter_files(plugin, self._files)
        if not paths:
            raise UnsupportedError("; ".join(plugin.remarks) or "it names no parameter file")
        controllers = self._controllers(paths, plugin)
        for controller in controllers:
            what = f"controller '{controller.name}'"
            with self._found.reading(controller.tags, what, controller.shared):
                self._read_controller(controller, placement)
        unused = unused_shared(controllers)
        if unused:
            plugin.remark("left out the shared parameters " + ", ".join(unused))
        self._holds_joints &= plugin.flag("hold_joints", default=True)
        if not self._found.controllers:
            plugin.ignore("position_proportional_gain")

    def _controllers(self, paths: Sequence[Path], plugin: Tags) -> list[Controller]:
        return read_controllers(paths, plugin, self._files, self._robot.namespaced(""))

    def _read_controller(self, controller: Controller, placement: GazeboElement) -> None:
        found, robot = self._found, self._robot
        element = controller.tags.element
        if is_base(controller):
            found.claim_drive()
            drive = self._base(controller, placement)
            if not is_classic(placement.element):
                limit_wheel_rates(drive.motion, robot)
            if controller.is_limited:
                self._limit_wheels(drive)
            found.drive = drive, element
        elif is_joint_controller(controller):
            keys = read_joint_controller(controller, robot, placement.prefix)
            if controller.is_limited:
                keys |= present(limits=self._apply_limits(keys["joints"], keys["interface"]))
            name = unused_name(ros_name(controller.name), found.controllers)
            found.controllers[name] = keys, element
        elif controller.class_name in joint_states.JOINT_BROADCASTERS:
            self._read_joint_broadcaster(controller)
        elif is_sensor_broadcaster(controller):
            self._read_broadcaster(controller)
        else:
            if "Gripper" in controller.class_name:
                hint = "command its joint by a `forward` entry of `joint_controllers`"
                raise UnsupportedError(f"it takes only an action, and none is offered; {hint}")
            raise UnsupportedError(f"there is nothing like {controller.type}")

    def _apply_limits(self, joints: Sequence[str], mode: str) -> dict[str, Limits]:
        """Return the limits of those of the joints that have any for this interface."""
        self._applied |= {(joint, mode) for joint in joints}
        return {
            joint: self._limits[joint, mode] for joint in joints if (joint, mode) in self._limits
        }

    def _limit_wheels(self, drive: Drive) -> None:
        wheels = drive.motion["wheels"]
        names = [name for side in ("left", "right", "middle") for name in wheels.get(side, ())]
        rates = [high for _, high in self._apply_limits(names, "velocity").values() if high]
        if rates:
            wheels["max_rate"] = min(*rates, wheels.get("max_rate", math.inf))

    def _base(self, controller: Controller, placement: GazeboElement) -> Drive:
        if all(child.tag in ("type", "use_sim_time") for child in controller.tags.element.children):
            raise UnsupportedError("no file gives its parameters")
        return read_base(controller, self._wheels, placement.prefix)

    def _read_joint_broadcaster(self, controller: Controller) -> None:
        """One with a topic of its own is a sensor of its own."""
        found, tags = self._found, controller.tags
        reported = [name for each in self._hardware for name in each.reported]
        keys = joint_states.broadcaster_keys(controller, self._robot, reported)
        if (
            keys["joints"]
            and found.joint_states
            and found.joint_states[0]["topic"] != keys["topic"]
        ):
            name = unused_name(ros_name(controller.name), found.sensors)
            found.sensors[name] = keys, tags.element
        else:
            found.add_joint_states(tags, keys)

    def _read_broadcaster(self, controller: Controller) -> None:
        name, broadcast = sensor_broadcast(controller)
        described = [placement.element for placement in self._robot.description.gazebo_elements]
        if any(each.tag == "sensor" and each.get("name") == name for each in described):
            self._found.broadcasters[name] = broadcast
            return
        keys = broadcast_sensor_keys(controller, self._robot, broadcast)
        name = unused_name(ros_name(name or controller.name), self._found.sensors)
        self._found.sensors[name] = keys, controller.tags.element

    def _read_for_manager(self, placements: Sequence[GazeboElement], given: Sequence[Path]) -> None:
        """The user's manager runs the controllers. They only tell its rate, and the wheels."""
        found, robot = self._found, self._robot
        found.has_manager = True
        rate, base = MANAGER_RATE, None
        for placement in placements:
            plugin = Tags(placement.element)
            paths = given or parameter_files(plugin, self._files)
            for controller in self._controllers(paths, plugin):
                rate = controller.manager_rate
                if base is None and is_base(controller):
                    with suppress(UnsupportedError):  # the wheels themselves may still tell
                        base = self._base(controller, placement)
        served = [hardware for hardware in self._hardware if hardware.is_topic_based]
        found.controllers |= topic_controllers(robot, served)
        found.sensors |= topic_sensors(robot, served, rate)
        for hardware in self._hardware:
            if not hardware.is_topic_based:
                text = f"<ros2_control> '{hardware.element.get('name')}' is not topic-based"
                found.notes.append(hardware.element.note(f"{text}, so it moves nothing here"))
        self._add_wheel_drive(base)

    def _add_wheel_drive(self, known: Drive | None) -> None:
        """Give a robot that has no drive the one whose wheels its joint controllers turn."""
        found = self._found
        if found.drive or not (found.may_drive and found.controllers):
            return
        controllers, elements = zip(*found.controllers.values(), strict=True)
        drive = wheel_drive(controllers, self._wheels, known)
        if drive and found.has_manager:  # whose base controller sends the odometry
            motion = drive.motion | {"odometry": {"publish": False}}
            drive = replace(drive, motion=motion, sends_tf=False)
        if drive:
            found.drive = drive, elements[0]
