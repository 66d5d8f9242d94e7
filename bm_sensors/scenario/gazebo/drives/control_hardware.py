"""A robot's `<ros2_control>` elements: the joints that they report, and where those start."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Joint
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys

# What chooses or configures the real or simulated device, and says nothing of the robot.
_HARMLESS = ("hardware", "sensor")
_OF_A_JOINT = ("state_interface", "command_interface", "param")


@dataclass
class Hardware:
    """What one `<ros2_control>` element says."""

    element: Element
    reported: list[str] = field(default_factory=list)  # the joints that have a state interface
    positions: Keys = field(default_factory=dict)  # as an entity's `joints`
    unread: list[str] = field(default_factory=list)


def read_hardware(robot: GazeboRobot, driven: Collection[str]) -> list[Hardware]:
    """Read each `<ros2_control>` of the robot. The `driven` joints always start at zero."""
    found = []
    for placement in robot.description.hardware:
        hardware = Hardware(placement.element)
        for child in placement.element.children:
            name = child.get("name")
            joint = robot.movable.get(placement.prefix + name)
            if child.tag == "joint" and joint:
                _read_joint(hardware, child, joint, is_driven=joint.name in driven)
            elif child.tag not in _HARMLESS:
                hardware.unread.append(f"{child.tag} '{name}'" if name else child.tag)
        found.append(hardware)
    return found


def _read_joint(hardware: Hardware, element: Element, joint: Joint, *, is_driven: bool) -> None:
    if element.find("state_interface"):
        hardware.reported.append(joint.name)
    for holder in (element, *element.all("state_interface", "command_interface")):
        is_position = holder.tag == "state_interface" and holder.get("name") == "position"
        place = "joint" if holder is element else f"joint/{holder.tag}"
        unknown_tags = [child.tag for child in holder.children if child.tag not in _OF_A_JOINT]
        hardware.unread += [f"{place}/{tag}" for tag in unknown_tags]
        for parameter in holder.all("param"):
            name = parameter.get("name")
            if name == "initial_value":
                if not parameter.text.strip():
                    continue
                value = parameter.numbers(None, 1)[0]
                if not value:
                    continue
                if is_position and not (is_driven or joint.mimic):
                    low, high = joint.limits or (value, value)
                    hardware.positions[joint.name] = {"position": min(max(value, low), high)}
                    continue
            if name in ("mimic", "multiplier") and joint.mimic:
                continue  # it repeats the joint's own <mimic>
            hardware.unread.append(f"{place}/{name}")
