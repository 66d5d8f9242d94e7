"""Materials and lights as SDF writes them, also inside a URDF's `<gazebo>` elements."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from bm_sensors.core.errors import InputError, unknown
from bm_sensors.formats.description import Color, Light
from bm_sensors.formats.reading import Reading
from bm_sensors.formats.sdf_shapes import read_pose, read_vector
from bm_sensors.formats.text import decode, read_bytes
from bm_sensors.formats.xml_file import Element

SUN = Light("sun", "directional", (0.8, 0.8, 0.8), direction=(-0.5, 0.1, -0.9))
# Gazebo's stock materials, by a word in their names. Those from wood on stand in for pictures.
_STOCK: dict[str, Color] = {
    "darkgr": (0.175, 0.175, 0.175),
    "flatblack": (0.1, 0.1, 0.1),
    "skyblue": (0.13, 0.44, 0.7),
    "darkyellow": (0.7, 0.7, 0.0),
    "grey": (0.7, 0.7, 0.7),
    "gray": (0.7, 0.7, 0.7),
    "white": (1.0, 1.0, 1.0),
    "black": (0.0, 0.0, 0.0),
    "red": (1.0, 0.0, 0.0),
    "green": (0.0, 1.0, 0.0),
    "blue": (0.0, 0.0, 1.0),
    "yellow": (1.0, 1.0, 0.0),
    "purple": (1.0, 0.0, 1.0),
    "turquoise": (0.0, 1.0, 1.0),
    "orange": (1.0, 0.5088, 0.0468),
    "indigo": (0.33, 0.0, 0.5),
    "gold": (0.8, 0.6487, 0.1208),
    "wood": (0.6, 0.42, 0.25),
    "brick": (0.6, 0.3, 0.22),
    "grass": (0.3, 0.5, 0.2),
    "road": (0.25, 0.25, 0.25),
}
_KINDS: dict[str, Literal["directional", "point", "spot"]] = {
    "directional": "directional",
    "point": "point",
    "spot": "spot",
}
_NUMBER = r"[ \t]+(\d+\.?\d*|\.\d+)"


class Looks(NamedTuple):
    color: Color | None = None
    texture: Path | None = None


def read_color(element: Element | None) -> Color | None:
    if element is None or not element.text.strip():
        return None
    red, green, blue = (min(max(value, 0.0), 1.0) for value in element.numbers(None, 3, 4)[:3])
    return red, green, blue


class Materials:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._scripts: dict[tuple[str, tuple[str, ...], Path], Looks] = {}

    def read(self, material: Element | None, base: Path) -> Looks:
        """Its own colour and albedo map come before those of its script."""
        if material is None:
            return Looks()
        name = material.text_of("script", "name") or material.text.strip()
        uris = tuple(uri.text for script in material.all("script") for uri in script.all("uri"))
        if (name, uris, base) not in self._scripts:
            self._scripts[name, uris, base] = self._script(name, uris, base) if name else Looks()
        color, texture = self._scripts[name, uris, base]
        maps = (material.find("pbr", flow, "albedo_map") for flow in ("metal", "specular"))
        for image in [image for image in maps if image and image.text.strip()][:1]:
            texture = self._reading.texture(image, image.text, base)
        own = read_color(material.find("diffuse") or material.find("ambient"))
        # Gazebo's building editor adds a white <ambient> to every script.
        tints = material.find("diffuse") or own != (1, 1, 1)
        return Looks((own if tints else None) or color or own, texture)

    def _script(self, name: str, uris: tuple[str, ...], base: Path) -> Looks:
        """The first colour and texture of an Ogre material."""
        if name.startswith("Gazebo/"):
            return Looks(next((c for word, c in _STOCK.items() if word in name.lower()), None))
        places = []
        for uri in uris:
            try:
                places.append(self._reading.locator.resolve(uri, base))
            except InputError:
                continue  # only a camera would miss it
        files = [f for p in places for f in (sorted(p.glob("*.material")) if p.is_dir() else [p])]
        for file in files:
            text = re.sub("//.*", "", decode(read_bytes(file), file))
            for block in re.split(r"(?m)^[ \t]*material[ \t]+", text)[1:]:
                if re.split(r"[\s:{]", block, maxsplit=1)[0].strip('"') == name:
                    self._reading.files.append(file)
                    return _ogre(block, [*places, file.parent, file.parent.parent / "textures"])
        return Looks()


def _ogre(block: str, folders: list[Path]) -> Looks:
    color = texture = None
    if found := re.search("diffuse" + _NUMBER * 3, block) or re.search(
        "ambient" + _NUMBER * 3, block
    ):
        red, green, blue = (min(float(value), 1.0) for value in found.groups())
        color = red, green, blue
    if found := re.search(r'\btexture[ \t]+(?:"([^"]+)"|([^\s}]+))', block):
        image = found[1] or found[2]
        texture = next((f / image for f in folders if os.path.isfile(f / image)), Path(image))  # noqa: PTH113
    return Looks(color, texture)


def read_light(element: Element, link: str) -> Light:
    """Its pose is as written."""
    kind = element.get("type", "point")
    if kind not in _KINDS:
        raise element.error(unknown("light type", kind, _KINDS))
    strength = max(element.value("intensity", 1), 0) * element.flag("light_on", default=True)
    red, green, blue = (strength * c for c in read_color(element.find("diffuse")) or (1, 1, 1))
    fading = (1.0, 0.0, 0.0)
    if given := element.find("attenuation"):
        fading = given.value("constant", 1), given.value("linear", 1), given.value("quadratic", 0)
    pose, direction = read_pose(element.find("pose")), read_vector(element, "direction", (0, 0, -1))
    name = element.get("name", "light")
    return Light(name, _KINDS[kind], (red, green, blue), link, pose, direction, fading)
