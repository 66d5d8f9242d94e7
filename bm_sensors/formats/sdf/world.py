"""The settings of an SDF `<world>` as a whole: gravity, its place on Earth, air and fog."""

from __future__ import annotations

import re
from typing import Literal

from bm_sensors.formats.description import (
    Atmosphere,
    Fog,
    SphericalCoordinates,
    WorldProperties,
)
from bm_sensors.formats.sdf.includes import version_of
from bm_sensors.formats.sdf.materials import read_color
from bm_sensors.formats.xml.element import Element, Vector
from bm_sensors.geometry.shapes import Color

_NEW_PLUGIN = re.compile(r"(gz|ignition)(-sim|-gazebo|::)")
_LAST_CLASSIC_VERSION = (1, 7)
_FOG_KINDS: dict[str, Literal["constant", "linear", "quadratic"]] = {
    "constant": "constant",
    "exp": "constant",
    "linear": "linear",
    "quadratic": "quadratic",
    "exp2": "quadratic",
}


def has_new_plugins(root: Element) -> bool:
    """Tell whether a file names a plug-in of the new Gazebo, once called Ignition."""
    plugins = [element.attributes for element in root.walk() if element.tag == "plugin"]
    return any(_NEW_PLUGIN.search(text) for plugin in plugins for text in plugin.values())


def is_classic(root: Element) -> bool:
    """Tell whether a file is for Gazebo Classic, by the traces that each Gazebo leaves."""
    if version_of(root) > _LAST_CLASSIC_VERSION or has_new_plugins(root):
        return False
    plugins = [element.attributes for element in root.walk() if element.tag == "plugin"]
    if any(plugin.get("filename", "").endswith(".so") for plugin in plugins):
        return True
    for element in root.walk():
        if element.text.strip() in ("model://sun", "model://ground_plane"):
            return True
    return version_of(root) < (1, 6) or ".world" in root.file.suffixes


def read_properties(root: Element, world: Element) -> WorldProperties:
    """Read the properties of `world`, in the file whose root is `root`."""
    shadows = None
    scene = world.find("scene")
    if scene and scene.find("shadows"):
        shadows = scene.flag("shadows", default=True)
    return WorldProperties(
        name=world.get("name"),
        classic=is_classic(root),
        gravity=_vector(_physical(world, "gravity")),
        magnetic_field=_vector(_physical(world, "magnetic_field")),
        spherical_coordinates=_coordinates(world.find("spherical_coordinates")),
        atmosphere=_atmosphere(world.find("atmosphere")),
        wind=_vector(world.find("wind", "linear_velocity")),
        fog=_fog(world.find("scene", "fog")),
        background=scene_color(world, "background", "background_color"),
        shadows=shadows,
    )


def scene_color(world: Element, tag: str, for_sensors: str) -> Color | None:
    """Read a colour of the `<scene>`, unless the system that renders sensors has its own."""
    color = read_color(world.find("scene", tag))
    for plugin in world.all("plugin"):
        if "sensors-system" in plugin.get("filename"):
            color = read_color(plugin.find(for_sensors)) or color
    return color


def _physical(world: Element, tag: str) -> Element | None:
    """A setting that was part of <physics> before version 1.6.

    Of several such profiles, Gazebo runs the one marked as the default, or else the first.
    """
    profiles = world.all("physics")
    profiles.sort(key=lambda profile: profile.get("default").lower() not in ("true", "1"))
    found = [holder.find(tag) for holder in (world, *profiles)]
    return next(filter(None, found[:2]), None)


def _vector(element: Element | None) -> Vector | None:
    if element is None or not element.text.strip():
        return None
    x, y, z = element.numbers(None, 3)
    return x, y, z


def _coordinates(element: Element | None) -> SphericalCoordinates | None:
    if element is None:
        return None
    tags = ("latitude_deg", "longitude_deg", "elevation", "heading_deg")
    latitude, longitude, elevation, heading = (element.value(tag, 0.0) for tag in tags)
    surface = element.text_of("surface_model") or SphericalCoordinates.surface_model
    for child in element.children:
        if child.tag == "world_frame_orientation" and child.text.strip() == "ENU":
            child.accept()
    return SphericalCoordinates(latitude, longitude, elevation, heading, surface)


def _atmosphere(element: Element | None) -> Atmosphere | None:
    if element is None:
        return None
    element.get("type")  # which can only be adiabatic
    tags = [tag for tag in ("temperature", "pressure", "temperature_gradient") if element.find(tag)]
    if not tags:
        return None
    return Atmosphere(**{tag: element.value(tag, 0.0) for tag in tags})


def _fog(element: Element | None) -> Fog | None:
    if element is None:
        return None
    if element.text_of("type") not in _FOG_KINDS:
        element.accept()  # Gazebo draws none
        return None
    return Fog(
        _FOG_KINDS[element.text_of("type")],
        read_color(element.find("color")) or Fog.color,
        element.value("start", Fog.start),
        element.value("end", Fog.end),
        element.value("density", Fog.density),
    )
