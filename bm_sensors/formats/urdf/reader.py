"""Robots from URDF and xacro."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from bm_sensors.core.errors import unknown
from bm_sensors.formats.description import MAX_LINKS, GazeboElement, Light, Robot, check_mimics
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.formats.sdf.label_plugin import read_label, with_label
from bm_sensors.formats.sdf.materials import read_light
from bm_sensors.formats.urdf.gazebo import GazeboExtensions, is_on
from bm_sensors.formats.urdf.shapes import ShapeReader, read_origin
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Inertia, Joint, Link, Mimic

_KINDS: dict[str, Literal["fixed", "revolute", "continuous", "prismatic"]] = {
    "fixed": "fixed",
    "revolute": "revolute",
    "continuous": "continuous",
    "prismatic": "prismatic",
    "floating": "fixed",
    "planar": "fixed",
}


def read_urdf(path: Path, locator: Locator, xacro_args: Mapping[str, str] = {}) -> Robot:
    """Read a robot from a URDF or xacro file."""
    refuse_unsupported(path)
    context = ReadContext(locator, path, gltf_y_up=True)
    robot = context.document(path, xacro_args)
    context.checked_for_unread.append(robot)
    links, joints = read_robot(robot, context)
    lights = read_lights(robot)
    gazebo_elements = read_gazebo_elements(robot, joints)
    if is_static(robot) and any(joint.kind != "fixed" for joint in joints):
        context.warn(robot, "the robot is <static>, so Gazebo would never move it or its joints")
    hardware = [GazeboElement(element) for element in robot.all("ros2_control")]
    return replace(context.robot(links, joints, gazebo_elements, hardware, robot), lights=lights)


def is_static(robot: Element) -> bool:
    """Tell whether a `<gazebo>` element makes the whole robot static. The last one counts."""
    blocks = [gazebo for gazebo in robot.all("gazebo") if not gazebo.get("reference")]
    flags = [flag for gazebo in blocks for flag in gazebo.all("static")]
    switches = [is_on(flag) for flag in flags]
    return bool(switches) and switches[-1]


def read_lights(robot: Element) -> tuple[Light, ...]:
    """Read the lights that `<gazebo>` elements put on the robot's links."""
    links = {link.get("name") for link in robot.all("link")}
    return tuple(
        read_light(light, gazebo.get("reference"))
        for gazebo in robot.all("gazebo")
        if gazebo.get("reference") in links
        for light in gazebo.all("light")
    )


def read_gazebo_elements(robot: Element, joints: Sequence[Joint]) -> list[GazeboElement]:
    """List the sensors and plug-ins in `<gazebo>` elements, whose links need not exist."""
    children = {joint.name: joint.child for joint in joints}
    links = {link.get("name") for link in robot.all("link")}
    gazebo_elements = []
    for gazebo in robot.all("gazebo"):
        name = gazebo.get("reference")
        for element in gazebo.all("sensor", "plugin"):
            # A link and a joint may share a name, and only a force-torque sensor wants the joint.
            if name in children and (name not in links or element.get("type") == "force_torque"):
                gazebo_elements.append(GazeboElement(element, children[name], joint=name))
            elif element.tag == "sensor":
                gazebo_elements.append(GazeboElement(element, name))
            else:
                gazebo_elements.append(GazeboElement(element))
    return gazebo_elements


def read_robot(robot: Element, context: ReadContext) -> tuple[list[Link], list[Joint]]:
    """Read the links and joints of a `<robot>`, parents first."""
    if robot.tag != "robot":
        hint = "; give SDF files as `sdf`" if robot.tag == "sdf" else ""
        raise robot.error(f"a URDF's root element is <robot>, not <{robot.tag}>{hint}")
    link_elements, joint_elements = _named(robot, "link"), _named(robot, "joint")
    if not link_elements:
        hint = ""
        if robot.file.suffix == ".xacro":
            hint = "; if this file only defines macros, give one that includes it and calls them"
        raise robot.error(f"the robot has no links{hint}")
    if max(len(link_elements), len(joint_elements)) > MAX_LINKS:
        raise robot.error(f"a robot may have at most {MAX_LINKS:,} links, and as many joints")
    extensions = GazeboExtensions(robot, context)
    shapes = ShapeReader(robot, extensions, context)
    label = read_label(gazebo for gazebo in robot.all("gazebo") if not gazebo.get("reference"))
    links, joints = {}, {}
    for name, element in link_elements.items():
        with context.collect_problems():
            visuals, collisions = shapes.read(element)
            mass, inertia = _mass(element), _inertia(element)
            weightless = extensions.is_weightless(name)
            link = Link(name, visuals, collisions, mass, inertia, weightless)
            links[name] = with_label(link, label)
    for name, element in joint_elements.items():
        with context.collect_problems():
            joints[name] = _joint(element, link_elements, context)
    if len(joints) == len(joint_elements):
        with context.collect_problems():
            check_mimics(joints, joint_elements)
            root, ordered = _tree(joints, link_elements, joint_elements)
    context.raise_if_invalid()
    return [links[root], *(links[joint.child] for joint in ordered)], ordered


def _named(robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.all(tag):
        name = element.require("name")
        first = found.setdefault(name, element)
        if first is not element:
            raise element.error(f"{tag} '{name}' is already defined at {first.file}:{first.line}")
    return found


def _mass(link: Element) -> float:
    element = link.find("inertial", "mass")
    if element is None:
        return 0.0
    mass = element.number("value")
    if mass < 0:
        raise element.error("a mass cannot be negative")
    return mass


def _inertia(link: Element) -> Inertia | None:
    inertial = link.find("inertial")
    if inertial is None:
        return None
    tensor = inertial.find("inertia")
    return Inertia.from_entries(
        read_origin(inertial), lambda key: tensor.number(key, 0.0) if tensor else 0.0
    )


def _joint(element: Element, links: Mapping[str, Element], context: ReadContext) -> Joint:
    name, written = element.require("name"), element.require("type")
    if written not in _KINDS:
        raise element.error(unknown("joint type", written, _KINDS))
    kind = _KINDS[written]
    if kind != written:
        context.warn(element, f"{written} joint '{name}' is treated as fixed")
    ends = []
    for end in (element.child("parent"), element.child("child")):
        ends.append(end.require("link"))
        if ends[-1] not in links:
            raise end.error(f"joint '{name}': {unknown('link', ends[-1], links)}")
    parent, child = ends
    if kind == "fixed":
        # CAD exporters give fixed joints an axis of zero.
        for unused in element.all("axis", "limit", "dynamics", "mimic"):
            unused.accept()
        return Joint(name, kind, parent, child, read_origin(element))
    axis = element.find("axis")
    x, y, z = axis.vector("xyz", (1, 0, 0)) if axis else (1, 0, 0)
    norm = math.hypot(x, y, z)
    if norm == 0:
        raise (axis or element).error(f"the axis of joint '{name}' is zero")
    limits = None if kind == "continuous" else _limits(element, context)
    for limit in element.all("limit"):
        limit.accept()  # a continuous joint has no use for its bounds
    mimic = None
    tag = element.find("mimic")
    if tag:
        mimic = Mimic(tag.require("joint"), tag.number("multiplier", 1), tag.number("offset", 0))
    unit = (x / norm, y / norm, z / norm)
    return Joint(
        name, kind, parent, child, read_origin(element), unit, limits, mimic, *_actuation(element)
    )


def _actuation(joint: Element) -> tuple[float | None, float | None, float, float]:
    """The greatest effort and velocity, the damping and the friction."""
    limit, dynamics = (joint.find(tag) or joint for tag in ("limit", "dynamics"))
    effort, velocity = _maximum(limit, "effort"), _maximum(limit, "velocity")
    damping, friction = (dynamics.number(key, 0.0) for key in ("damping", "friction"))
    if min(damping, friction) < 0:
        raise dynamics.error("damping and friction cannot be negative")
    return effort, velocity, damping, friction


def _maximum(limit: Element, attribute: str) -> float | None:
    """None for a limit that nobody set, for which exporters write 0, -1 or infinity."""
    if limit.get(attribute).lower() == "inf":
        return None
    value = limit.number(attribute, 0.0)
    if value > 0:
        return value
    return None


def _limits(joint: Element, context: ReadContext) -> tuple[float, float] | None:
    limit = joint.find("limit")
    if limit is None or not {"lower", "upper"} & limit.attributes.keys():
        context.warn(joint, f"joint '{joint.get('name')}' gives no limits, so it has none")
        return None
    lower, upper = limit.number("lower", 0.0), limit.number("upper", 0.0)
    if lower > upper and {"lower", "upper"} <= limit.attributes.keys():
        context.warn(
            limit, "the lower limit is above the upper one; as in Gazebo, they are swapped"
        )
        return upper, lower
    if lower > upper:
        raise limit.error(f"the lower limit {lower:g} is above the upper limit {upper:g}")
    return lower, upper


def _tree(
    joints: Mapping[str, Joint], links: Mapping[str, Element], elements: Mapping[str, Element]
) -> tuple[str, list[Joint]]:
    """The root link, and the joints in the file's order except that parents come first."""
    above: dict[str, Joint] = {}
    for joint in joints.values():
        first = above.setdefault(joint.child, joint)
        if first is not joint:
            cause = f"link '{joint.child}' is the child of both '{first.name}' and '{joint.name}'"
            raise elements[joint.name].error(f"{cause}; links must form a tree")
    ordered: dict[str, Joint] = {}
    for joint in joints.values():
        chain: list[str] = []
        link = joint.child
        while link in above and link not in ordered:
            if link in chain:
                cycle = " -> ".join([link, *reversed(chain[chain.index(link) :])])
                raise elements[above[link].name].error(f"the links form a cycle: {cycle}")
            chain.append(link)
            link = above[link].parent
        ordered.update((link, above[link]) for link in reversed(chain))
    root, *others = (name for name in links if name not in above)
    if others:
        names = ", ".join(f"'{name}'" for name in (root, *others))
        raise links[others[0]].error(f"a robot has one root link, but no joint leads to {names}")
    return root, list(ordered.values())
