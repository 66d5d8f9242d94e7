"""An SDF `<link>`: its shapes, their surfaces and its mass."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bm_sensors.core.frames import Pose
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.sdf.materials import MaterialReader
from bm_sensors.formats.sdf.shapes import read_flag, read_geometry, read_pose, read_vector
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Inertia, Link
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Shape, Sphere

_WATER_DENSITY = 1000.0  # kg/m³, the format's default


class LinkReader:
    """Reads the links of one model."""

    def __init__(self, context: ReadContext, materials: MaterialReader) -> None:
        self._context = context
        self._materials = materials

    def read(
        self,
        element: Element,
        name: str,
        base: Path,
        in_link: Callable[[Element | None], Pose],
        in_world: Callable[[], Pose],
    ) -> Link:
        """Read a `<link>` of a file in the folder `base`.

        `in_link` converts a `<pose>` to the link's frame, and `in_world` gives the link's own pose.
        """
        items: list[Element] = []  # of the collision shapes

        def geometry_of(item: Element) -> Geometry | None:
            if item.tag == "collision" and not element.all("sensor") and not is_solid(item):
                return None
            return read_geometry(item, base, self._context)

        def shape_of(item: Element, geometry: Geometry) -> Shape:
            pose = in_link(item.find("pose"))
            heightmap = item.find("geometry", "heightmap")
            if heightmap:
                pose = _with_terrain_offset(pose, heightmap, in_world())
            shape = Shape(item.get("name"), geometry, pose)
            if item.tag == "visual":
                return self._materials.apply_visual(shape, item, base)
            items.append(item)
            return with_surface(shape, item)

        visuals, collisions = self._context.shapes(element, geometry_of, shape_of)
        mass, inertia = _inertial(element.find("inertial"), collisions, items)
        return Link(name, visuals, collisions, mass, inertia, _is_weightless(element))


def _is_weightless(link: Element) -> bool:
    """A `<gravity>` that is no truth value, such as a world's vector, is left unread."""
    for child in link.children:
        if child.tag == "gravity" and child.text.strip().lower() in ("false", "0"):
            child.accept()
            return True
    return False


def _with_terrain_offset(X_LS: Pose, heightmap: Element, X_WL: Pose) -> Pose:
    """Shift terrain by its `<pos>`.

    The new Gazebo draws terrain at `<pos>` alone, and collides with it at its pose alone. So
    files give the same shift as both, and that counts once.
    """
    shift = np.array(read_vector(heightmap, "pos", (0, 0, 0)))
    if np.allclose((X_WL @ X_LS).position, shift, rtol=0, atol=1e-6):
        return X_LS
    return X_LS @ Pose(shift)


def is_solid(collision: Element) -> bool:
    """Tell whether a `<collision>` stops things, or the file lets everything pass through it."""
    contact = collision.find("surface", "contact")
    if contact is None:
        return True
    for mask in contact.children:
        if mask.tag not in ("collide_bitmask", "category_bitmask"):
            continue
        if mask.bits(1) == 0 and mask.tag == "collide_bitmask":
            return False
        # Shapes collide if their masks share a bit, as all that have the lowest one do.
        if mask.bits(1) & 1:
            mask.accept()
    return not contact.flag("collide_without_contact")


def with_surface(shape: Shape, collision: Element) -> Shape:
    """Give a shape the friction and the reflectance that a `<collision>` states."""
    ode = collision.find("surface", "friction", "ode")
    if ode:
        mu = ode.find("mu")
        if mu:
            shape = replace(shape, friction=read_friction(mu))
        accept_same_friction(ode, 1.0 if shape.friction is None else shape.friction)
    if collision.text_of("laser_retro"):
        shape = replace(shape, laser_retro=collision.value("laser_retro", 0))
    return shape


def read_friction(mu: Element) -> float | None:
    """Read Coulomb's coefficient. -1 and infinity, which never slip in ODE, give None."""
    if mu.text.strip().lower() == "inf" or not (mu.text.strip() or mu.get("value")):
        return None
    (value,) = mu.numbers(None if mu.text.strip() else "value", 1)
    if value >= 0:
        return value
    return None


def accept_same_friction(holder: Element, friction: float | None) -> None:
    """Count a second direction's friction as read, if it equals the first's."""
    seconds = [child for child in holder.children if child.tag == "mu2"]
    if all(read_friction(mu2) == friction for mu2 in seconds):
        for element in holder.all("mu2", "fdir1"):
            element.accept()


def _inertial(
    inertial: Element | None, collisions: Sequence[Shape], items: Sequence[Element]
) -> tuple[float, Inertia | None]:
    """The mass, by default 1 kg, and the inertia unless the file leaves that to the geometry."""
    if inertial is None:
        return 1.0, None
    mass = inertial.value("mass", 1.0)
    if mass < 0:
        raise inertial.error("a mass cannot be negative")
    if not read_flag(inertial, "auto"):
        tensor = inertial.find("inertia") or inertial
        X_LI = read_pose(inertial.find("pose"))
        # Gazebo saves such a tensor for a static model that has none.
        if any(entry.text.strip().lstrip("-") == "nan" for entry in tensor.children):
            tensor.accept()
            return mass, None
        unit_tensor = {"ixx": 1.0, "iyy": 1.0, "izz": 1.0}  # the format's default
        inertia = Inertia.from_entries(
            X_LI, lambda key: tensor.value(key, unit_tensor.get(key, 0.0))
        )
        return mass, inertia
    density = inertial.value("density", _WATER_DENSITY)
    mass_of_shapes = sum(
        item.value("density", density) * _volume(shape.geometry)
        for shape, item in zip(collisions, items, strict=True)
    )
    inertial.accept()
    if inertial.find("mass") or mass_of_shapes <= 0:
        return mass, None
    return mass_of_shapes, None


def _volume(geometry: Geometry) -> float:
    if isinstance(geometry, Box):
        return math.prod(geometry.size)
    if isinstance(geometry, Sphere):
        return 4 / 3 * math.pi * geometry.radius**3
    if isinstance(geometry, Cylinder):
        return math.pi * geometry.radius**2 * geometry.length
    return abs(float(np.linalg.det(geometry.vertices[geometry.triangles]).sum())) / 6
