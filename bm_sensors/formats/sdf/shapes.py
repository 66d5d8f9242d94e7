"""Poses and geometry as SDF writes them."""

from __future__ import annotations

import difflib
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from transforms3d.quaternions import quat2mat

from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import IDENTITY, Pose, rotation_about
from bm_sensors.formats.geometry_files import MeshPart
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.sdf.extrusions import read_image_walls, read_polylines
from bm_sensors.formats.xml.element import Element, Vector
from bm_sensors.formats.xml.numbers import plain_numbers
from bm_sensors.geometry.primitives import capsule, cone, ellipsoid, scaled, triangulate
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Plane, Shape, Sphere

_ROTATION_FORMATS = ("euler_rpy", "quat_xyzw")
_DIMENSIONS = ("size", "radius", "radii", "length", "normal")
_GEOMETRIES = (
    *("box", "sphere", "cylinder", "capsule", "cone", "ellipsoid", "plane", "mesh", "polyline"),
    *("heightmap", "image", "empty"),
)


def read_pose(pose: Element | None) -> Pose:
    """Read a `<pose>` as written, in whichever frame it is relative to."""
    if pose is None:
        return IDENTITY
    form = pose.get("rotation_format", "euler_rpy")
    if form not in _ROTATION_FORMATS:
        raise pose.error(unknown("rotation_format", form, _ROTATION_FORMATS))
    degrees = read_flag(pose, "degrees")
    if not pose.text.strip():
        return IDENTITY
    if form == "euler_rpy":
        _refuse_quaternion(pose)
        values = pose.numbers(None, 6)
        angles = values[3:]
        if degrees:
            angles = [math.radians(angle) for angle in angles]
        return Pose.from_rpy(values[:3], angles)
    if degrees:
        raise pose.error("'degrees' does not apply to a quaternion")
    *position, x, y, z, w = pose.numbers(None, 7)
    norm = math.hypot(x, y, z, w)
    if norm == 0:
        raise pose.error("the quaternion is zero")
    return Pose(np.array(position), quat2mat(np.array([w, x, y, z]) / norm))


def _refuse_quaternion(pose: Element) -> None:
    """Gazebo Classic drops a seventh number, which would make angles of a quaternion."""
    values = plain_numbers(pose.text)
    if len(values) == 7 and any(values[3:6]) and abs(math.hypot(*values[3:]) - 1) < 0.01:
        raise pose.error('a <pose> with a quaternion needs rotation_format="quat_xyzw"')


def read_flag(element: Element, attribute: str) -> bool:
    """Read an attribute as true or false, by default false."""
    value = element.get(attribute, "false").lower()
    if value not in ("true", "1", "false", "0"):
        raise element.error(f"'{attribute}' must be true or false, not '{value}'")
    return value in ("true", "1")


def read_vector(element: Element, tag: str, default: Vector = (1.0, 1.0, 1.0)) -> Vector:
    """Read a child's text as three numbers."""
    x, y, z = element.values(tag, default)
    return x, y, z


def read_geometry(item: Element, base: Path, context: ReadContext) -> Geometry | None:
    """Read the geometry of a visual or collision, if any. Missing sizes take defaults."""
    geometry = item.find("geometry")
    if geometry is None:
        context.warn(item, f"<{item.tag}> has no <geometry>")
        return None
    # Prefixed elements are other tools' extensions.
    shapes = [child for child in geometry.children if ":" not in child.tag]
    if not shapes or shapes[0].tag == "empty":
        return None
    shape = geometry.child(shapes[0].tag)
    if shape.tag not in _GEOMETRIES:
        raise shape.error(unknown("geometry", shape.tag, _GEOMETRIES))
    if shape.tag == "polyline":
        return read_polylines(geometry.all("polyline"), context)
    for other in shapes[1:]:
        context.warn(other, f"<{other.tag}> is left out: a <geometry> holds one shape")
        other.accept()
    if shape.tag == "image":
        return read_image_walls(shape, base, context)
    if shape.tag == "heightmap":
        size = read_vector(shape, "size")
        uri = shape.child("uri")
        if min(size[:2]) <= 0 or size[2] < 0:
            raise shape.error("the <size> of a <heightmap> must be positive")
        stated = size if shape.text_of("size") else None
        return context.geometry.heightmap(uri, context.file(uri, base), stated)
    if shape.tag == "mesh":
        uri = shape.find("uri") or shape.find("filename") or shape.child("uri")
        return context.mesh(uri, uri.text, base, read_vector(shape, "scale"), _mesh_part(shape))
    return _primitive(shape, item, context)


def _mesh_part(mesh: Element) -> MeshPart | None:
    submesh = mesh.find("submesh")
    if submesh is None:
        return None
    part = MeshPart(submesh.text_of("name"), submesh.flag("center"))
    if part.name in ("", "__default__"):
        return None
    return part


def _primitive(shape: Element, item: Element, context: ReadContext) -> Geometry | None:
    if shape.attributes.keys() & {"size", "radius", "length"}:
        raise shape.error(f"SDF gives the size of a <{shape.tag}> in elements, not attributes")
    for child in shape.children:
        # Every size has a default, so a misspelt one would pass unnoticed.
        if child.tag not in _DIMENSIONS and difflib.get_close_matches(child.tag, _DIMENSIONS):
            raise child.error(unknown(f"<{shape.tag}> element", child.tag, _DIMENSIONS))
    if shape.tag == "box":
        size = read_vector(shape, "size")
        if not context.has_size(shape, *size):
            return None
        return Box(size)
    if shape.tag == "ellipsoid":
        radii = read_vector(shape, "radii")
        if not context.has_size(shape, *radii):
            return None
        return ellipsoid(radii)
    if shape.tag == "plane":
        width, depth = shape.values("size", (1, 1))
        if item.tag == "collision" and min(width, depth) <= 0:
            width = depth = 1.0  # it is endless, whatever its size
        normal = read_vector(shape, "normal", (0, 0, 1))
        if not any(normal):
            raise shape.error("the normal of a <plane> cannot be zero")
        if not context.has_size(shape, width, depth):
            return None
        return plane(width, depth, normal)
    radius = shape.value("radius", 0.5 if shape.tag == "capsule" else 1.0)
    length = shape.value("length", 1.0)
    if shape.tag == "sphere":
        if not context.has_size(shape, radius):
            return None
        return Sphere(radius)
    if shape.tag == "capsule":
        sized = context.has_size(shape, radius, length or radius)
        if not sized:
            return None
        return capsule(radius, length)
    if not context.has_size(shape, radius, length):
        return None
    if shape.tag == "cone":
        return cone(radius, length)
    return Cylinder(radius, length)


def plane(width: float, depth: float, normal: Vector = (0, 0, 1)) -> Plane:
    """Make a rectangle in x and y, turned the shortest way to face along `normal`."""
    x, y, z = normal
    lean = math.hypot(x, y)
    axis = np.array([-y, x, 0]) / lean if lean else np.array([1.0, 0, 0])
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * (width / 2, depth / 2, 0)
    rotation = rotation_about(axis * math.atan2(lean, z))
    return Plane(corners @ rotation.T, np.array([[0, 1, 2], [0, 2, 3]]))


def resized(shape: Shape, scale: Vector) -> Shape:
    """Scale a shape along its own axes, and its offset along its link's."""
    if scale == (1, 1, 1):
        return shape
    geometry = shape.geometry
    x, y, z = scale
    if isinstance(geometry, Plane):
        geometry = Plane(geometry.vertices * scale, geometry.triangles)
    elif isinstance(geometry, Box):
        geometry = Box((geometry.size[0] * x, geometry.size[1] * y, geometry.size[2] * z))
    else:
        geometry = scaled(triangulate(geometry), scale)
    pose = Pose(shape.pose.position * scale, shape.pose.rotation)
    return replace(shape, geometry=geometry, pose=pose)
