"""Recognises a base on a robot whose file has no drive plug-in, from its geometry alone."""

from __future__ import annotations

from bm_sensors.formats.xml.element import read_xml
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.scenario.gazebo.drives.wheels import (
    Layout,
    UnsupportedError,
    Wheels,
    steered,
    two_sided,
)
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot


def guess_layout(wheels: Wheels) -> Layout | None:
    """Return the layout of a robot's wheels, or None if it has none.

    Raises `UnsupportedError` if they form no known base.
    """
    standing = [name for name in wheels.on_ground() if wheels.radius(name)]
    fixed = [name for name in standing if wheels.swivel_of(name) is None]
    steering = list(dict.fromkeys(filter(None, map(wheels.swivel_of, standing))))
    if not standing:
        return None
    if not fixed:
        # A turntable that carries an arm has no second wheel beside it.
        if len(standing) < 3:
            return None
        raise UnsupportedError("all of its wheels are steered")
    # ROS has x forward. An export from CAD may not, and then its first wheel's axis decides.
    forward = wheels.rolls(fixed[0])
    if forward.real < -0.9:
        forward = -forward
    if len(fixed) == 1 and not steering:
        steering = _mimicked_swivels(wheels)
    if steering:
        return steered(wheels, steering, fixed, forward)
    left, right = wheels.sides(fixed, forward)
    if not left:
        return None
    omni = len(left) == len(right) == 2 and _is_mecanum(wheels, left + right)
    return two_sided(wheels, left, right, omni=omni)


def _mimicked_swivels(wheels: Wheels) -> list[str]:
    """The virtual steering joint of a car that is described as a bicycle."""
    movable = wheels.robot.movable
    leaders = {joint.mimic.joint for joint in movable.values() if joint.mimic}
    return [name for name in movable if name in leaders and wheels.is_swivel(name)][:1]


def _is_mecanum(wheels: Wheels, names: list[str]) -> bool:
    """Such wheels are called so, carry rollers, or have their friction along a diagonal."""
    robot = wheels.robot
    links = [robot.links[robot.movable[name].child] for name in names]
    texts = [*names, *(link.name for link in links)]
    for shape in (shape for link in links for shape in link.visuals + link.collisions):
        if isinstance(shape.geometry, Mesh) and shape.geometry in robot.description.mesh_files:
            texts.append(robot.description.mesh_files[shape.geometry].uri.rpartition("/")[2])
    if any("mecanum" in text.lower() for text in texts):
        return True
    rollers = [
        joint for joint in robot.movable.values() if robot.offset(links[0].name, joint.parent)
    ]
    if len(rollers) > 3:
        return True
    return any(map(_is_diagonal, _friction_directions(robot)))


def _friction_directions(robot: GazeboRobot) -> list[str]:
    """Every <fdir1> of the robot's own file, which a URDF may write as text or as `value`."""
    sdf_files = [path for path in robot.description.files if ".sdf" in path.suffixes]
    roots = (
        [robot.description.urdf]
        if robot.description.urdf
        else [read_xml(path) for path in sdf_files[:1]]
    )
    roots = [root for root in roots if root.find("world") is None]  # which holds other models too
    found = [element for root in roots for element in root.walk() if element.tag == "fdir1"]
    return [element.get("value") or element.text for element in found]


def _is_diagonal(direction: str) -> bool:
    try:
        _, second, first = sorted(abs(float(word)) for word in direction.split())
    except ValueError:
        return False  # it tells nothing, and nothing else reads it
    return second > first / 2
