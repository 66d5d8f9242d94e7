"""Materials and lights as SDF writes them, also inside a URDF's `<gazebo>` elements."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from bm_sensors.core.errors import InputError, unknown
from bm_sensors.formats.description import Light
from bm_sensors.formats.locate import in_any_case
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.sdf.label_plugin import read_label
from bm_sensors.formats.sdf.shapes import read_pose, read_vector
from bm_sensors.formats.text import decode, read_bytes
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.shapes import Color, Shape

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
_STOCK_ALPHA = 0.5  # of those that are called transparent
_KINDS: dict[str, Literal["directional", "point", "spot"]] = {
    "directional": "directional",
    "point": "point",
    "spot": "spot",
}
_NUMBER = r"[ \t]+(\d+\.?\d*|\.\d+)"


class _MaterialValues(NamedTuple):
    """What a `<material>` says of a surface. A field is None where it is silent."""

    color: Color | None = None
    texture: Path | None = None
    alpha: float | None = None


def read_color(element: Element | None) -> Color | None:
    """Read the red, green and blue in an element's text, if it has any."""
    if element is None or not element.text.strip():
        return None
    red, green, blue = (min(max(value, 0.0), 1.0) for value in element.numbers(None, 3, 4)[:3])
    return red, green, blue


def _alpha(color: Element | None) -> float | None:
    if color is None or not color.text.strip():
        return None
    levels = color.numbers(None, 3, 4)
    if len(levels) == 3:
        return 1.0
    return min(max(levels[3], 0.0), 1.0)


class MaterialReader:
    """Applies SDF materials to shapes. Each Ogre script is read once."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._scripts: dict[tuple[str, tuple[str, ...], Path], _MaterialValues] = {}

    def apply_visual(self, shape: Shape, visual: Element, base: Path) -> Shape:
        """Give a shape the material and flags of a `<visual>`. What it leaves unsaid stays."""
        material = visual.find("material")
        if material:
            shape = self.apply_material(shape, material, base)
        # Gazebo multiplies the opacities of a visual and of its material.
        clear = min(max(visual.value("transparency", 0.0), 0.0), 1.0)
        if clear:
            shape = replace(shape, transparency=clear + shape.transparency * (1 - clear))
        if visual.text_of("laser_retro"):
            shape = replace(shape, laser_retro=visual.value("laser_retro", 0.0))
        label = read_label([visual])
        if label is not None:
            shape = replace(shape, label=label)
        flags = visual.find("visibility_flags")
        if flags:
            shape = replace(shape, visibility_flags=flags.bits(shape.visibility_flags))
        return replace(shape, cast_shadows=visual.flag("cast_shadows", shape.cast_shadows))

    def apply_material(self, shape: Shape, material: Element, base: Path) -> Shape:
        """Give a shape the colour, texture and alpha that a `<material>` states."""
        color, texture, alpha = self._read(material, base)
        if alpha is not None:
            shape = replace(shape, transparency=1 - alpha)
        return replace(shape, color=color or shape.color, texture=texture or shape.texture)

    def _read(self, material: Element, base: Path) -> _MaterialValues:
        """Its own colour and albedo map come before those of its script."""
        name = material.text_of("script", "name") or material.text.strip() or material.get("value")
        uris = tuple(uri.text for script in material.all("script") for uri in script.all("uri"))
        if (name, uris, base) not in self._scripts:
            self._scripts[name, uris, base] = (
                self._script(name, uris, base) if name else _MaterialValues()
            )
        color, texture, alpha = self._scripts[name, uris, base]
        maps = (material.find("pbr", flow, "albedo_map") for flow in ("metal", "specular"))
        images = [image for image in maps if image and image.text.strip()]
        if images:
            texture = self._context.texture(images[0], images[0].text, base)
        diffuse, ambient = material.find("diffuse"), material.find("ambient")
        own = read_color(diffuse or ambient)
        # Gazebo's building editor adds a white <ambient> to every script.
        if own and (diffuse or own != (1, 1, 1) or color is None):
            color = own
        if diffuse:
            alpha = _alpha(diffuse)
        return _MaterialValues(color, texture, alpha)

    def _script(self, name: str, uris: tuple[str, ...], base: Path) -> _MaterialValues:
        """The first colour and texture of an Ogre material."""
        if name.startswith("Gazebo/"):
            color = next((c for word, c in _STOCK.items() if word in name.lower()), None)
            return _MaterialValues(
                color, None, _STOCK_ALPHA if "transparent" in name.lower() else None
            )
        places = []
        for uri in uris:
            try:
                places.append(self._context.locator.resolve(uri, base))
            except InputError:
                continue  # only a camera would miss it
        files = []
        for place in places:
            if place.is_dir():
                files += sorted(place.glob("*.material"))
            else:
                files.append(place)
        for file in files:
            text = re.sub("//.*", "", decode(read_bytes(file), file))
            for block in re.split(r"(?m)^[ \t]*material[ \t]+", text)[1:]:
                if re.split(r"[\s:{]", block, maxsplit=1)[0].strip('"') == name:
                    self._context.files.append(file)
                    return _ogre(block, [*places, file.parent, file.parent.parent / "textures"])
        return _MaterialValues()


def _ogre(block: str, folders: list[Path]) -> _MaterialValues:
    color = texture = None
    found = re.search("diffuse" + _NUMBER * 3, block) or re.search("ambient" + _NUMBER * 3, block)
    if found:
        red, green, blue = (min(float(value), 1.0) for value in found.groups())
        color = red, green, blue
    found = re.search(r'\btexture[ \t]+(?:"([^"]+)"|([^\s}]+))', block)
    if found:
        image = found[1] or found[2]
        copies = (in_any_case(folder / image) for folder in folders)
        texture = next((copy for copy in copies if copy and copy.is_file()), Path(image))
    return _MaterialValues(color, texture)


def read_light(element: Element, link: str) -> Light:
    """Read a `<light>`, with its pose as written. `link` names what carries it, or is empty."""
    kind = element.get("type", "point")
    if kind not in _KINDS:
        raise element.error(unknown("light type", kind, _KINDS))
    strength = max(element.value("intensity", 1), 0)
    if not element.flag("light_on", default=True):
        strength = 0.0
    red, green, blue = (strength * c for c in read_color(element.find("diffuse")) or (1, 1, 1))
    light = Light(
        element.get("name", "light"),
        _KINDS[kind],
        (red, green, blue),
        link,
        read_pose(element.find("pose")),
        read_vector(element, "direction", (0, 0, -1)),
        cast_shadows=element.flag("cast_shadows"),
    )
    empty = replace(element, children=())
    fading = element.find("attenuation") or empty
    spot = element.find("spot") or empty
    factors = fading.value("constant", 1), fading.value("linear", 1), fading.value("quadratic", 0)
    reach = fading.value("range", 10)
    cone = spot.value("inner_angle", 0), spot.value("outer_angle", 0)
    falloff = spot.value("falloff", 0)
    if kind != "directional":
        light = replace(light, attenuation=factors, range=reach)
    if kind == "spot":
        light = replace(light, cone=cone, cone_falloff=falloff)
    return light
