"""Gazebo's contact sensor as a `contact`, and the names that Gazebo gives to collision shapes.

Gazebo converts a URDF to SDF, and merges each link on a fixed joint into its parent. A shape is
then called NAME_collision_INDEX, where NAME is its own or else its link's, and INDEX its place in
the merged link, left out for the first. `LINK_fixed_joint_lump__` comes before that unless NAME
starts with the merged link's name.
"""

from __future__ import annotations

from bm_sensors.formats.xml.element import Element
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor, LeftOutError
from bm_sensors.scenario.gazebo.tags import Keys, present

_UNMERGED_JOINT_TAGS = ("preserveFixedJoint", "disableFixedJointLumping")


def contact_keys(source: GazeboSensor) -> Keys:
    """Return the keys of a contact sensor on the shapes that the file names."""
    link = source.robot.links[source.placement.link]
    known = {shape.name: shape.name for shape in link.collisions}
    known |= _gazebo_collisions(source.robot, link.name)
    wanted = source.sensor.texts("contact/collision")
    found = [known[name] for name in wanted if name in known]
    absent = [name for name in wanted if name not in known]
    if absent:
        cause = f"Gazebo has no collision '{absent[0]}' there"
        if known:
            cause += ", only " + ", ".join(filter(None, known))
        if not found:
            cause += f", so it feels with all of '{link.name}'"
        source.sensor.remark(cause)
    if not (found or link.collisions):
        raise LeftOutError(f"the link '{link.name}' has no collision geometry")
    return present(type="contact", collisions=found)


def _gazebo_collisions(robot: GazeboRobot, link: str) -> dict[str, str]:
    """By Gazebo's name, each shape that a sensor on `link` may name, as `LINK/SHAPE` or `LINK`."""
    urdf = robot.description.urdf
    if urdf is None:
        return {}
    kept = _kept_joints(urdf)
    merging = [j for j in robot.description.joints if j.kind == "fixed" and j.name not in kept]
    merging = [joint for joint in merging if joint.parent != "world"]
    parents = {joint.child: joint.parent for joint in merging}
    root = link
    while root in parents:
        root = parents[root]

    # Depth first, with a link's children in the order of their joints' names.
    merged = []
    waiting = [root]
    merging.sort(key=lambda joint: joint.name, reverse=True)
    while waiting:
        merged.append(waiting.pop())
        waiting += [joint.child for joint in merging if joint.parent == merged[-1]]

    elements = {element.get("name"): element for element in urdf.all("link")}
    names: dict[str, str] = {}
    for part in merged:
        ours = {shape.name for shape in robot.links[part].collisions}
        for place, collision in enumerate(elements[part].all("collision")):
            name = (collision.get("name") or part) + "_collision"
            if names:
                name += f"_{len(names)}"
            if not name.startswith(root):
                name = f"{root}_fixed_joint_lump__{name}"
            shape = collision.get("name") or f"{part}_collision_{place}"
            names[name] = f"{part}/{shape}" if shape in ours else part
    return {name: ours for name, ours in names.items() if _has_shapes(robot, ours)}


def _has_shapes(robot: GazeboRobot, path: str) -> bool:
    """A mesh that is missing may have left its link with none."""
    return path not in robot.links or bool(robot.links[path].collisions)


def _kept_joints(urdf: Element) -> set[str]:
    return {
        gazebo.get("reference")
        for gazebo in urdf.children
        for setting in gazebo.children
        if setting.tag in _UNMERGED_JOINT_TAGS
        and setting.text.strip().lower() in ("true", "yes", "1")
    }
