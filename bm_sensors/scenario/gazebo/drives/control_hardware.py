"""A robot's `<ros2_control>` elements: their joints' interfaces, and where those start."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Joint
from bm_sensors.scenario.gazebo.plugins import topic_name
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, unused_name
from bm_sensors.world.physics.settings import MODES

# What chooses or configures the real or simulated device, and says nothing of the robot.
_HARMLESS = ("hardware", "sensor")
_OF_A_JOINT = ("state_interface", "command_interface", "param", "limits")
# The class of joint_state_topic_hardware_interface, and its name in topic_based_ros2_control.
_TOPIC_SYSTEMS = ("JointStateTopicSystem", "TopicBasedSystem")

Limits = list[float | None]  # the lowest and the highest command


@dataclass
class Hardware:
    """What one `<ros2_control>` element says."""

    element: Element
    reported: dict[str, list[str]] = field(default_factory=dict)  # state interfaces, by joint
    commanded: dict[str, list[str]] = field(default_factory=dict)  # command interfaces, by joint
    actuated: list[str] = field(default_factory=list)  # the joints with any command interface
    positions: Keys = field(default_factory=dict)  # as an entity's `joints`
    limits: dict[tuple[str, str], Limits] = field(default_factory=dict)  # by joint and interface
    unread: list[str] = field(default_factory=list)

    @property
    def is_topic_based(self) -> bool:
        """Whether a `controller_manager` of the user's reaches these joints through topics."""
        return self.element.text_of("hardware", "plugin").rpartition("/")[2] in _TOPIC_SYSTEMS

    def topic(self, parameter: str, default: str) -> str:
        """Return the topic that one of its parameters names."""
        holders = self.element.all("hardware")
        given = [p.text for h in holders for p in h.all("param") if p.get("name") == parameter]
        return topic_name(given[0].strip() if given else "") or default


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


def topic_controllers(
    robot: GazeboRobot, found: Iterable[Hardware]
) -> dict[str, tuple[Keys, Element]]:
    """Return the `hardware` controllers of topic-based hardware, by name: one for each topic."""
    by_topic: dict[str, tuple[Keys, Element]] = {}
    for hardware in found:
        topic = robot.namespaced(hardware.topic("joint_commands_topic", "robot_joint_commands"))
        if any(hardware.commanded.values()):
            keys: Keys = {"type": "hardware", "topic": topic, "joints": {}}
            keys, _ = by_topic.setdefault(topic, (keys, hardware.element))
            keys["joints"] |= hardware.commanded
    return _named("hardware", by_topic.values())


def topic_sensors(
    robot: GazeboRobot, found: Iterable[Hardware], rate: float
) -> dict[str, tuple[Keys, Element]]:
    """Return the sensors that topic-based hardware reads, by name: one for each topic."""
    by_topic: dict[str, tuple[Keys, Element]] = {}
    for hardware in found:
        topic = robot.namespaced(hardware.topic("joint_states_topic", "robot_joint_states"))
        if hardware.reported:
            keys: Keys = {"type": "joint_state", "parent": robot.entity, "frame": robot.root}
            keys |= {"rate": rate, "topic": topic, "joints": [], "state_interfaces": {}}
            keys, _ = by_topic.setdefault(topic, (keys, hardware.element))
            keys["state_interfaces"] |= hardware.reported
            keys["joints"] = list(keys["state_interfaces"])
    return _named("hardware_states", by_topic.values())


def _named(name: str, found: Iterable[tuple[Keys, Element]]) -> dict[str, tuple[Keys, Element]]:
    named: dict[str, tuple[Keys, Element]] = {}
    for each in found:
        named[unused_name(name, named)] = each
    return named


def _modes(element: Element, tag: str) -> list[str]:
    names = [interface.get("name") for interface in element.all(tag)]
    return [mode for mode in MODES if mode in names]


def _limits(joint: Element, interface: Element) -> Limits | None:
    """An interface's `min` and `max`. Of a velocity or an effort, the smaller size counts."""
    switches = (*joint.all("limits"), *interface.all("limits"))
    if any(switch.get("enable").lower() == "false" for switch in switches):
        return None
    given = {
        parameter.get("name"): parameter.numbers(None, 1)[0]
        for parameter in interface.all("param")
        if parameter.get("name") in ("min", "max") and _is_finite(parameter.text)
    }
    if not given:
        return None
    if interface.get("name") != "position":
        size = min(abs(value) for value in given.values())
        return [-size, size]
    return [given.get("min"), given.get("max")]


def _is_finite(text: str) -> bool:
    """Any other text, such as an expression that is not expanded, is no limit."""
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _read_joint(hardware: Hardware, element: Element, joint: Joint, *, is_driven: bool) -> None:
    hardware.commanded[joint.name] = _modes(element, "command_interface")
    if element.find("command_interface"):
        hardware.actuated.append(joint.name)
    if element.find("state_interface"):
        hardware.reported[joint.name] = _modes(element, "state_interface")
    for interface in element.all("command_interface"):
        limits = _limits(element, interface)
        if limits:
            hardware.limits[joint.name, interface.get("name")] = limits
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
            if name in ("min", "max") and holder.tag == "command_interface":
                continue  # in `limits`
            hardware.unread.append(f"{place}/{name}")
