"""COLLADA's diffuse materials, normals, vertex colours and texture coordinates.

They are read apart from the geometry, because exporters often get them wrong, and pycollada then
refuses the file or drops its triangles.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.formats.meshes.files import referenced_file
from bm_sensors.geometry.appearance import Material, Texture, parse_color, srgb_to_linear

_PRIMITIVES = ("triangles", "polylist", "polygons", "tristrips", "trifans")
_FIELDS = {"NORMAL": ("normals", 3), "TEXCOORD": ("uv", 2), "COLOR": ("colors", 3)}
_MARK = "bm_appearance"  # an attribute that takes an element's notes through pycollada
_AS_ONE_LINE = str.maketrans(",\r\n", ".  ")  # of numbers, which may have decimal commas
_BAD_DATA = (LookupError, ValueError, AttributeError, TypeError)


class ColladaMaterials:
    """The appearance of a COLLADA document's primitives.

    It copies what it needs, so the document may be stripped afterwards.
    """

    def __init__(self, root: Any, path: Path) -> None:
        self._path = path
        self._by_id = {element.get("id"): element for element in root.iterfind(".//*[@id]")}
        self.problems: list[str] = []
        self._materials = {
            m.get("id"): replace(self._material(m), name=m.get("name") or m.get("id", ""))
            for m in root.iter("{*}material")
        }
        self._inputs: list[dict[str, tuple[int, Floats]]] = []
        self._sources: dict[Any, Floats] = {}
        for primitive in root.iter(*(f"{{*}}{tag}" for tag in _PRIMITIVES)):
            primitive.set(_MARK, str(len(self._inputs)))
            self._inputs.append(self._read_inputs(primitive))
        for instance in root.iter("{*}instance_geometry", "{*}instance_controller"):
            bindings = instance.iter("{*}instance_material")
            targets = {b.get("symbol", ""): b.get("target", "").lstrip("#") for b in bindings}
            instance.set(_MARK, json.dumps(targets))

    def appearance_of(self, instance: Any, primitive: Any, places: Ints) -> dict[str, Any]:
        """Return the fields of `MaterialMesh` for one of pycollada's primitives.

        `instance` is the node that places it, and `places` lists the corners of its triangles.
        """
        symbol = primitive.xmlnode.get("material")
        target = json.loads(instance.xmlnode.get(_MARK, "{}")).get(symbol, symbol)
        appearance: dict[str, Any] = {"materials": (self._materials.get(target, Material()),)}
        indices = np.reshape(primitive.index, (-1, primitive.nindices))
        for field, (offset, values) in self._inputs[int(primitive.xmlnode.get(_MARK))].items():
            with suppress(IndexError):
                appearance[field] = values[indices[:, offset][places]]
        return appearance | {"problems": tuple(self.problems)}

    def _read_inputs(self, primitive: Any) -> dict[str, tuple[int, Floats]]:
        """By field, the first input's offset among a corner's indices, and its rows."""
        found: dict[str, tuple[int, Floats]] = {}
        for column in primitive.findall("{*}input"):
            sources = [column]
            if column.get("semantic") == "VERTEX":  # which stands for all inputs of the vertices
                sources = primitive.findall("../{*}vertices/{*}input")
            for source in sources:
                field, width = _FIELDS.get(source.get("semantic"), ("", 0))
                with suppress(*_BAD_DATA):
                    if field and field not in found:
                        rows = self._rows(self._by_id[source.get("source").lstrip("#")], width)
                        if field == "colors":
                            rows = srgb_to_linear(rows)
                        found[field] = int(column.get("offset")), rows
        return found

    def _rows(self, source: Any, width: int) -> Floats:
        if source not in self._sources:
            line = source.findtext("{*}float_array").translate(_AS_ONE_LINE)
            stride = int(source.find("{*}technique_common/{*}accessor").get("stride", 1))
            numbers = np.loadtxt([line], np.float32, comments=None) if line.strip() else np.empty(0)
            self._sources[source] = numbers.reshape(-1, stride)
        return self._sources[source][:, range(width)]

    def _material(self, material: Any) -> Material:
        try:
            effect = self._by_id[material.find("{*}instance_effect").get("url").lstrip("#")]
            shown = effect.find(".//{*}diffuse")
            if shown is None:
                shown = effect.find(".//{*}constant/{*}emission")
            if shown is None:
                return Material()
            texture = shown.find("{*}texture")
            if texture is not None:
                image = self._texture(effect, texture.get("texture"))
                return Material(texture=image, opacity=_opacity(effect))
            return Material(
                parse_color(_numbers(shown.findtext("{*}color"))), opacity=_opacity(effect)
            )
        except _BAD_DATA:
            place = f"{self._path}:{material.sourceline}"
            self.problems.append(f"{place}: the material '{material.get('id')}' is not understood")
            return Material()

    def _texture(self, effect: Any, name: str) -> Texture:
        """A sampler names a surface, which names an image. Exporters leave out either step."""
        parameters = {p.get("sid"): p for p in effect.iter("{*}newparam")}
        while name in parameters:
            parameter = parameters.pop(name)
            link, *_ = parameter.iter("{*}source", "{*}init_from", "{*}instance_image")
            name = (link.get("url") or link.text).strip().lstrip("#")
        source = self._by_id[name].find("{*}init_from")
        return Texture(referenced_file(self._path, source.findtext("{*}ref") or source.text))


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.replace(",", ".").split()]


def _opacity(effect: Any) -> float:
    """As Gazebo reads it: a material is opaque unless it says which way its numbers run."""
    color = effect.find(".//{*}transparent[@opaque]/{*}color")
    if color is None:
        return 1.0
    mode = color.getparent().get("opaque")
    red, green, blue, alpha = _numbers(color.text)
    level = alpha if mode.startswith("A_") else 0.2127 * red + 0.7152 * green + 0.0721 * blue
    level *= _numbers(effect.findtext(".//{*}transparency/{*}float") or "1")[0]
    if not mode.endswith("_ONE"):
        level = 1 - level
    return min(max(level, 0.0), 1.0)
