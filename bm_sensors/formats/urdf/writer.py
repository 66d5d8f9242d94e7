"""A robot as plain URDF for `/robot_description`, with mesh addresses that rviz can open."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree
from transforms3d.euler import mat2euler

from bm_sensors.core.frames import Pose
from bm_sensors.formats.description import MeshFile, Robot
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Joint, Link
from bm_sensors.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere

_UNLIMITED = 1e9  # URDF has no way to leave out a limit
_Z_UP_TO_Y_UP = Pose.from_rpy(rpy=(-math.pi / 2, 0, 0))


def urdf_text(robot: Robot, name: str) -> str:
    """Write a robot as plain URDF.

    A URDF keeps all but its `<gazebo>` elements. An SDF robot is written from its tree.
    """
    if robot.urdf is not None:
        files = {file.uri: file for file in robot.mesh_files.values()}
        root = _copy(robot.urdf, files)
        root.set("name", root.get("name") or name)
    else:
        root = etree.Element("robot", name=name)
        for link in robot.links:
            _link(root, link, robot)
        for joint in robot.joints:
            _joint(root, joint)
    text: str = etree.tostring(root, encoding="unicode", pretty_print=True)
    return text


def _address(file: MeshFile) -> str:
    """rviz finds only installed packages, so anything else is given by its path."""
    if file.uri.startswith("package://"):
        for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
            if file.path == Path(prefix, "share", file.uri.removeprefix("package://")):
                return file.uri
    return file.path.as_uri()


def _copy(element: Element, files: dict[str, MeshFile], tag: str = "") -> Any:
    attributes = {key: value for key, value in element.attributes.items() if ":" not in key}
    attributes.pop("xmlns", None)
    if element.tag == "mesh" and element.get("filename") in files:
        attributes["filename"] = _address(files[element.get("filename")])
    node = etree.Element(tag or element.tag, attributes)
    node.text = element.text.strip() or None
    replaced = False
    for child in element.children:
        if element.tag == "link" and _has_missing_mesh(child, files):
            replaced |= child.tag == "visual"
        elif child.tag != "gazebo" and ":" not in child.tag:
            node.append(_copy(child, files))
    if replaced:  # the collision shapes stand in for a visual whose mesh is missing
        for collision in element.all("collision"):
            if not _has_missing_mesh(collision, files):
                node.append(_copy(collision, files, "visual"))
    return node


def _has_missing_mesh(item: Element, files: dict[str, MeshFile]) -> bool:
    mesh = item.find("geometry", "mesh")
    return mesh is not None and mesh.get("filename") not in files


def _add(parent: Any, tag: str, **values: str | float | Iterable[float]) -> Any:
    def written(value: str | float | Iterable[float]) -> str:
        if isinstance(value, str):
            return value
        return " ".join(f"{round(v, 12) + 0.0:.12g}" for v in np.ravel(np.array(value)).tolist())

    return etree.SubElement(parent, tag, {key: written(value) for key, value in values.items()})


def _origin(parent: Any, pose: Pose) -> None:
    _add(parent, "origin", xyz=pose.position, rpy=mat2euler(pose.rotation))


def _link(root: Any, link: Link, robot: Robot) -> None:
    node = _add(root, "link", name=link.name)
    if link.inertia:
        inertial = _add(node, "inertial")
        tensor = link.inertia.tensor
        _origin(inertial, Pose(link.inertia.centre))
        _add(inertial, "mass", value=link.mass)
        entries = {f"i{'xyz'[a]}{'xyz'[b]}": tensor[a, b] for a in range(3) for b in range(a, 3)}
        _add(inertial, "inertia", **entries)
    for tag, shapes in (("visual", link.visuals), ("collision", link.collisions)):
        for index, shape in enumerate(shapes):
            item = _add(node, tag)
            _origin(item, _geometry(_add(item, "geometry"), shape, robot))
            if shape.color and tag == "visual":
                material = _add(item, "material", name=f"{link.name}_{index}")
                _add(material, "color", rgba=(*shape.color, 1 - shape.transparency))


def _geometry(node: Any, shape: Shape, robot: Robot) -> Pose:
    """Write a shape's geometry, and return its pose."""
    match shape.geometry:
        case Box(size):
            _add(node, "box", size=size)
        case Sphere(radius):
            _add(node, "sphere", radius=radius)
        case Cylinder(radius, length):
            _add(node, "cylinder", radius=radius, length=length)
        case Mesh() as mesh if mesh in robot.mesh_files:
            file = robot.mesh_files[mesh]
            x, y, z = file.scale
            # rviz turns glTF upright, and Gazebo does not.
            if file.path.suffix.lower() in (".gltf", ".glb"):
                _add(node, "mesh", filename=_address(file), scale=(x, z, y))
                return shape.pose @ _Z_UP_TO_Y_UP
            _add(node, "mesh", filename=_address(file), scale=file.scale)
        case Mesh(vertices):  # such as a cone, for which URDF has no element
            _add(node, "box", size=np.ptp(vertices, axis=0))
            return shape.pose @ Pose((vertices.min(0) + vertices.max(0)) / 2)
    return shape.pose


def _joint(root: Any, joint: Joint) -> None:
    node = _add(root, "joint", name=joint.name, type=joint.kind)
    _add(node, "parent", link=joint.parent)
    _add(node, "child", link=joint.child)
    _origin(node, joint.origin)
    if joint.kind == "fixed":
        return
    _add(node, "axis", xyz=joint.axis)
    limit = {"effort": joint.max_effort or _UNLIMITED, "velocity": joint.max_velocity or _UNLIMITED}
    if joint.kind != "continuous":
        limit["lower"], limit["upper"] = joint.limits or (-_UNLIMITED, _UNLIMITED)
    _add(node, "limit", **limit)
    _add(node, "dynamics", damping=joint.damping, friction=joint.friction)
    mimic = joint.mimic
    if mimic:
        _add(node, "mimic", joint=mimic.joint, multiplier=mimic.multiplier, offset=mimic.offset)
