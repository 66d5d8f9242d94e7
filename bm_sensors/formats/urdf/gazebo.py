"""What a URDF's `<gazebo reference="LINK">` elements change about that link's shapes."""

from __future__ import annotations

from dataclasses import replace

from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.sdf.links import accept_same_friction, is_solid, read_friction, with_surface
from bm_sensors.formats.sdf.materials import MaterialReader
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.shapes import Shape


def is_on(switch: Element) -> bool:
    """Read an element inside `<gazebo>` as true or false, as Gazebo's converter does."""
    return (switch.get("value") or switch.text.strip()).lower() in ("true", "yes", "1")


class GazeboExtensions:
    """The `<gazebo>` elements of a robot. Of several for one link, the later ones win."""

    def __init__(self, robot: Element, context: ReadContext) -> None:
        self._materials = MaterialReader(context)
        self._base = robot.file.parent
        self._of_link: dict[str, list[Element]] = {}
        for gazebo in robot.all("gazebo"):
            self._of_link.setdefault(gazebo.get("reference"), []).append(gazebo)

    def visual(self, link: str, shape: Shape) -> Shape:
        """Give a link's visual the material, transparency and flags that Gazebo would."""
        for gazebo in self._of_link.get(link, ()):
            for visual in gazebo.all("visual"):
                shape = self._materials.apply_visual(shape, visual, self._base)
            for material in gazebo.all("material"):
                shape = self._materials.apply_material(shape, material, self._base)
        return shape

    def collision(self, link: str, shape: Shape) -> Shape:
        """Give a link's collision shape the friction and reflectance that Gazebo would."""
        blocks = self._of_link.get(link, [])
        for gazebo in blocks:
            for collision in gazebo.all("collision"):
                shape = with_surface(shape, collision)
            for mu in gazebo.all("mu1"):
                shape = replace(shape, friction=read_friction(mu))
            for retro in gazebo.all("laserRetro"):
                (value,) = retro.numbers("value" if retro.get("value") else None, 1)
                shape = replace(shape, laser_retro=value)
        for gazebo in blocks:
            accept_same_friction(gazebo, shape.friction)
        return shape

    def is_solid(self, link: str) -> bool:
        """Tell whether a link stops things, or the file lets everything pass through it."""
        blocks = self._of_link.get(link, [])
        if any(gazebo.all("sensor") for gazebo in blocks):
            return True
        return all(is_solid(item) for gazebo in blocks for item in gazebo.all("collision"))

    def is_weightless(self, link: str) -> bool:
        """Tell whether gravity is switched off for a link."""
        weightless = False
        for gazebo in self._of_link.get(link, ()):
            for switch in gazebo.all("gravity", "turnGravityOff"):
                weightless = is_on(switch) == (switch.tag == "turnGravityOff")
        return weightless

    def accept_unused(self, link: str, *, visuals: bool, collisions: bool) -> None:
        """Count as read what concerns a kind of shape that the link does not have."""
        unused = []
        if not visuals:
            unused += ["visual", "material"]
        if not collisions:
            unused += ["collision", "mu1", "mu2", "fdir1", "laserRetro"]
        for gazebo in self._of_link.get(link, ()):
            for element in gazebo.all(*unused):
                element.accept()
