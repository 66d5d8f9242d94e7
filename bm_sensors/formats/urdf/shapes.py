"""Origins, geometry and materials as URDF writes them."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from transforms3d.quaternions import quat2mat

from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.urdf.gazebo import GazeboExtensions
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.primitives import capsule
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Shape, Sphere

_GEOMETRIES = ("box", "sphere", "cylinder", "capsule", "mesh")


def read_origin(parent: Element) -> Pose:
    """Read the pose in an element's `<origin>`."""
    origin = parent.find("origin")
    if origin is None:
        return IDENTITY
    position = origin.vector("xyz", (0, 0, 0))
    if "quat_xyzw" not in origin.attributes:
        return Pose.from_rpy(position, origin.vector("rpy", (0, 0, 0)))
    if "rpy" in origin.attributes:
        raise origin.error("give the rotation as 'rpy' or as 'quat_xyzw', not both")
    x, y, z, w = origin.numbers("quat_xyzw", 4)
    norm = math.hypot(x, y, z, w)
    if norm == 0:
        raise origin.error("the quaternion is zero")
    return Pose(np.array(position, float), quat2mat(np.array([w, x, y, z]) / norm))


class ShapeReader:
    """Reads the visuals and collisions of one robot's links."""

    def __init__(self, robot: Element, extensions: GazeboExtensions, context: ReadContext) -> None:
        self._context = context
        self._base = robot.file.parent
        self._extensions = extensions
        # As in urdfdom, the first definition of a name holds for every visual, even for one that
        # gives a colour of its own. The robot's own materials come first.
        visuals = [visual for link in robot.all("link") for visual in link.all("visual")]
        inline = [material for visual in visuals for material in visual.all("material")]
        self._materials: dict[str, Element] = {}
        for material in robot.all("material") + inline:
            material.accept()
            if material.get("name") and material.all("color", "texture"):
                self._materials.setdefault(material.get("name"), material)

    def read(self, link: Element) -> tuple[tuple[Shape, ...], tuple[Shape, ...]]:
        """Read a link's visuals and collisions, with the changes of its `<gazebo>` elements."""
        name = link.get("name")
        items = link.all("collision")

        def geometry_of(item: Element) -> Geometry | None:
            if item.tag == "collision" and not self._extensions.is_solid(name):
                return None
            return self._geometry(item)

        def shape_of(item: Element, geometry: Geometry) -> Shape:
            shape = Shape(item.get("name"), geometry, read_origin(item))
            if item.tag == "visual":
                return self._extensions.visual(
                    name, self._with_material(shape, item.find("material"))
                )
            if len(items) > 1 and not shape.name:
                shape = replace(shape, name=f"{name}_collision_{items.index(item)}")
            return self._extensions.collision(name, shape)

        visuals, collisions = self._context.shapes(link, geometry_of, shape_of)
        self._extensions.accept_unused(name, visuals=bool(visuals), collisions=bool(collisions))
        return visuals, collisions

    def _with_material(self, shape: Shape, material: Element | None) -> Shape:
        if material is None:
            return shape
        material = self._materials.get(material.get("name"), material)
        color, texture = material.find("color"), material.find("texture")
        if color and color.get("rgba"):
            levels = [min(max(level, 0.0), 1.0) for level in color.numbers("rgba", 3, 4)]
            if len(levels) == 3:
                levels.append(1.0)
            red, green, blue, alpha = levels
            shape = replace(shape, color=(red, green, blue), transparency=1 - alpha)
        if texture and texture.get("filename"):
            image = self._context.texture(texture, texture.get("filename"), self._base)
            shape = replace(shape, texture=image)
        return shape

    def _geometry(self, item: Element) -> Geometry | None:
        geometry = item.find("geometry")
        if geometry is None or not geometry.children:
            self._context.warn(item, f"a <{item.tag}> without geometry is left out")
            return None
        shape = geometry.child(geometry.children[0].tag)
        for other in geometry.children[1:]:
            self._context.warn(other, f"<{other.tag}> is left out: a <geometry> holds one shape")
            other.accept()
        has_size = self._context.has_size
        if shape.tag == "mesh":
            scale = shape.vector("scale", (1, 1, 1))
            return self._context.mesh(shape, shape.require("filename"), self._base, scale)
        if shape.tag == "box":
            size = shape.vector("size")
            if not has_size(shape, *size):
                return None
            return Box(size)
        if shape.tag not in _GEOMETRIES:
            raise shape.error(unknown("geometry", shape.tag, _GEOMETRIES))
        radius = shape.number("radius")
        if shape.tag == "sphere":
            if not has_size(shape, radius):
                return None
            return Sphere(radius)
        length = shape.number("length")
        if shape.tag == "cylinder":
            if not has_size(shape, radius, length):
                return None
            return Cylinder(radius, length)
        if not has_size(shape, radius, length or radius):
            return None
        return capsule(radius, length)
