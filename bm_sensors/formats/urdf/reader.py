"""Robots from URDF and xacro."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from bm_sensors.core.errors import unknown
from bm_sensors.formats.description import MAX_LINKS, GazeboElement, Light, Robot, check_mimics
from bm_sensors.formats.inertia import read_inertia
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.reading import Reading
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.formats.sdf.materials import read_light
from bm_sensors.formats.urdf.gazebo import Extensions, is_on
from bm_sensors.formats.urdf.shapes import Shapes, read_origin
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
    """A URDF or xacro robot."""
    refuse_unsupported(path)
    reading = Reading(locator, path, gltf_y_up=True)
    robot = reading.document(path, xacro_args)
    reading.tracked.append(robot)
    links, joints = read_robot(robot, reading)
    lights, fittings = read_lights(robot), read_fittings(robot, joints)
    if is_static(robot) and any(joint.kind != "fixed" for joint in joints):
        reading.warn(robot, "the robot is <static>, so Gazebo would never move it or its joints")
    hardware = [GazeboElement(element) for element in robot.all("ros2_control")]
    return replace(reading.robot(links, joints, fittings, hardware, robot), lights=lights)


def is_static(robot: Element) -> bool:
    """Whether a `<gazebo>` element makes the whole robot static. The last one to say counts."""
    blocks = [gazebo for gazebo in robot.all("gazebo") if not gazebo.get("reference")]
    flags = [flag for gazebo in blocks for flag in gazebo.all("static")]
    switches = [is_on(flag) for flag in flags]
    return bool(switches) and switches[-1]


def read_lights(robot: Element) -> tuple[Light, ...]:
    """The lights that `<gazebo>` elements put on the robot's links."""
    links = {link.get("name") for link in robot.all("link")}
    return tuple(
        read_light(light, gazebo.get("reference"))
        for gazebo in robot.all("gazebo")
        if gazebo.get("reference") in links
        for light in gazebo.all("light")
    )


def read_fittings(robot: Element, joints: Sequence[Joint]) -> list[GazeboElement]:
    """The sensors and plug-ins in `<gazebo>` elements, which may refer to links that are absent."""
    children = {joint.name: joint.child for joint in joints}
    links = {link.get("name") for link in robot.all("link")}
    fittings = []
    for gazebo in robot.all("gazebo"):
        name = gazebo.get("reference")
        for element in gazebo.all("sensor", "plugin"):
            # A link and a joint may share a name, and only a force-torque sensor wants the joint.
            if name in children and (name not in links or element.get("type") == "force_torque"):
                fittings.append(GazeboElement(element, children[name], joint=name))
            else:
                fittings.append(GazeboElement(element, name if element.tag == "sensor" else ""))
    return fittings


def read_robot(robot: Element, reading: Reading) -> tuple[list[Link], list[Joint]]:
    """The links and joints of a `<robot>`, parents first."""
    if robot.tag != "robot":
        hint = "; give SDF files as `sdf`" if robot.tag == "sdf" else ""
        raise robot.error(f"a URDF's root element is <robot>, not <{robot.tag}>{hint}")
    link_elements, joint_elements = _named(robot, "link"), _named(robot, "joint")
    if not link_elements:
        raise robot.error("the robot has no links")
    if max(len(link_elements), len(joint_elements)) > MAX_LINKS:
        raise robot.error(f"a robot may have at most {MAX_LINKS:,} links, and as many joints")
    extensions = Extensions(robot, reading)
    shapes = Shapes(robot, extensions, reading)
    links, joints = {}, {}
    for name, element in link_elements.items():
        with reading.collecting():
            visuals, collisions = shapes.read(element)
            mass, inertia = _mass(element), _inertia(element)
            weightless = extensions.is_weightless(name)
            links[name] = Link(name, visuals, collisions, mass, inertia, weightless)
    for name, element in joint_elements.items():
        with reading.collecting():
            joints[name] = _joint(element, link_elements, reading)
    if len(joints) == len(joint_elements):
        with reading.collecting():
            check_mimics(joints, joint_elements)
            root, ordered = _tree(joints, link_elements, joint_elements)
    reading.raise_faults()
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
    if (mass := element.number("value")) < 0:
        raise element.error("a mass cannot be negative")
    return mass


def _inertia(link: Element) -> Inertia | None:
    inertial = link.find("inertial")
    if inertial is None:
        return None
    tensor = inertial.find("inertia")
    return read_inertia(
        read_origin(inertial), lambda key: tensor.number(key, 0.0) if tensor else 0.0
    )


def _joint(element: Element, links: Mapping[str, Element], reading: Reading) -> Joint:
    name, written = element.require("name"), element.require("type")
    if written not in _KINDS:
        raise element.error(unknown("joint type", written, _KINDS))
    kind = _KINDS[written]
    if kind != written:
        reading.warn(element, f"{written} joint '{name}' is treated as fixed")
    ends = []
    for end in (element.child("parent"), element.child("child")):
        ends.append(end.require("link"))
        if ends[-1] not in links:
            raise end.error(f"joint '{name}': {unknown('link', ends[-1], links)}")
    parent, child = ends
    if kind == "fixed":
        # CAD exporters give fixed joints an axis of zero.
        for idle in element.all("axis", "limit", "dynamics", "mimic"):
            idle.accept()
        return Joint(name, kind, parent, child, read_origin(element))
    axis = element.find("axis")
    x, y, z = axis.vector("xyz", (1, 0, 0)) if axis else (1, 0, 0)
    if (norm := math.hypot(x, y, z)) == 0:
        raise (axis or element).error(f"the axis of joint '{name}' is zero")
    limits = None if kind == "continuous" else _limits(element, reading)
    for limit in element.all("limit"):
        limit.accept()  # a continuous joint has no use for its bounds
    mimic = None
    if tag := element.find("mimic"):
        mimic = Mimic(tag.require("joint"), tag.number("multiplier", 1), tag.number("offset", 0))
    unit = (x / norm, y / norm, z / norm)
    return Joint(
        name, kind, parent, child, read_origin(element), unit, limits, mimic, *_drive(element)
    )


def _drive(joint: Element) -> tuple[float | None, float | None, float, float]:
    """The greatest effort and velocity, the damping and the friction."""
    limit, dynamics = (joint.find(tag) or joint for tag in ("limit", "dynamics"))
    # Exporters write 0, and some -1, for a limit that nobody set.
    effort, velocity = (
        None if limit.get(key).lower() == "inf" else max(limit.number(key, 0.0), 0.0) or None
        for key in ("effort", "velocity")
    )
    damping, friction = (dynamics.number(key, 0.0) for key in ("damping", "friction"))
    if min(damping, friction) < 0:
        raise dynamics.error("damping and friction cannot be negative")
    return effort, velocity, damping, friction


def _limits(joint: Element, reading: Reading) -> tuple[float, float] | None:
    limit = joint.find("limit")
    if limit is None or not {"lower", "upper"} & limit.attributes.keys():
        reading.warn(joint, f"joint '{joint.get('name')}' gives no limits, so it has none")
        return None
    lower, upper = limit.number("lower", 0.0), limit.number("upper", 0.0)
    if lower > upper and {"lower", "upper"} <= limit.attributes.keys():
        reading.warn(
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
        if (first := above.setdefault(joint.child, joint)) is not joint:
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
