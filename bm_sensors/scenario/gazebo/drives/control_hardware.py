"""A robot's `<ros2_control>` elements: the joints that they report, and where those start."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Joint
from bm_sensors.scenario.gazebo.sensors.mounts import Body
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


def read_hardware(body: Body, driven: Collection[str]) -> list[Hardware]:
    """Every such element of the robot. The `driven` joints start at zero, as a drive's do."""
    found = []
    for fitting in body.robot.hardware:
        hardware = Hardware(fitting.element)
        for child in fitting.element.children:
            name = child.get("name")
            if child.tag == "joint" and (joint := body.movable.get(fitting.prefix + name)):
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
        strangers = [child.tag for child in holder.children if child.tag not in _OF_A_JOINT]
        hardware.unread += [f"{place}/{tag}" for tag in strangers]
        for parameter in holder.all("param"):
            name = parameter.get("name")
            if name == "initial_value":
                value = parameter.numbers(None, 1)[0] if parameter.text.strip() else 0.0
                if not value:
                    continue
                if is_position and not (is_driven or joint.mimic):
                    low, high = joint.limits or (value, value)
                    hardware.positions[joint.name] = {"position": min(max(value, low), high)}
                    continue
            if name in ("mimic", "multiplier") and joint.mimic:
                continue  # it repeats the joint's own <mimic>
            hardware.unread.append(f"{place}/{name}")
