"""COLLADA's diffuse materials, normals, vertex colours and texture coordinates.

They are read apart from the geometry, because exporters often get them wrong, and pycollada then
refuses the file or drops its triangles.
"""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.formats.meshes.material_files import beside
from bm_sensors.geometry.appearance import Material, Texture, parse_color, srgb_to_linear

_PRIMITIVES = ("triangles", "polylist", "polygons", "tristrips", "trifans")
_FIELDS = {"NORMAL": ("normals", 3), "TEXCOORD": ("uv", 2), "COLOR": ("colors", 3)}
_MARK = "bm_looks"  # an attribute that takes an element's notes through pycollada
_FAULTS = (LookupError, ValueError, AttributeError, TypeError)


class Looks:
    """Takes what it needs from the document, which may then be stripped."""

    def __init__(self, root: Any, path: Path) -> None:
        self._path = path
        self._by_id = {element.get("id"): element for element in root.iterfind(".//*[@id]")}
        self.faults: list[str] = []
        self._paints = {m.get("id"): self._paint(m) for m in root.iter("{*}material")}
        self._inputs: list[dict[str, tuple[int, Floats]]] = []
        self._sources: dict[Any, Floats] = {}
        for primitive in root.iter(*(f"{{*}}{tag}" for tag in _PRIMITIVES)):
            primitive.set(_MARK, str(len(self._inputs)))
            self._inputs.append(self._read_inputs(primitive))
        for instance in root.iter("{*}instance_geometry", "{*}instance_controller"):
            bindings = instance.iter("{*}instance_material")
            targets = {b.get("symbol", ""): b.get("target", "").lstrip("#") for b in bindings}
            instance.set(_MARK, json.dumps(targets))

    def of(self, instance: Any, primitive: Any, places: Ints) -> dict[str, Any]:
        """Fields of `MaterialMesh`, for pycollada's objects and the `places` of their corners."""
        symbol = primitive.xmlnode.get("material")
        target = json.loads(instance.xmlnode.get(_MARK, "{}")).get(symbol, symbol)
        looks: dict[str, Any] = {"materials": (self._paints.get(target, Material()),)}
        indices = np.reshape(primitive.index, (-1, primitive.nindices))
        for field, (offset, values) in self._inputs[int(primitive.xmlnode.get(_MARK))].items():
            with suppress(IndexError):
                looks[field] = values[indices[:, offset][places]]
        return looks | {"problems": tuple(self.faults)}

    def _read_inputs(self, primitive: Any) -> dict[str, tuple[int, Floats]]:
        """By field, the first input's offset among a corner's indices, and its rows."""
        found: dict[str, tuple[int, Floats]] = {}
        for column in primitive.findall("{*}input"):
            shared = column.get("semantic") == "VERTEX"
            for source in primitive.findall("../{*}vertices/{*}input") if shared else [column]:
                field, width = _FIELDS.get(source.get("semantic"), ("", 0))
                with suppress(*_FAULTS):
                    if field and field not in found:
                        rows = self._rows(self._by_id[source.get("source").lstrip("#")], width)
                        rows = srgb_to_linear(rows) if field == "colors" else rows
                        found[field] = int(column.get("offset")), rows
        return found

    def _rows(self, source: Any, width: int) -> Floats:
        if source not in self._sources:
            words = source.findtext("{*}float_array").replace(",", ".").split()
            stride = int(source.find("{*}technique_common/{*}accessor").get("stride", 1))
            self._sources[source] = np.array(words, np.float32).reshape(-1, stride)
        return self._sources[source][:, range(width)]

    def _paint(self, material: Any) -> Material:
        try:
            effect = self._by_id[material.find("{*}instance_effect").get("url").lstrip("#")]
            shown = effect.find(".//{*}diffuse")
            shown = effect.find(".//{*}constant/{*}emission") if shown is None else shown
            if shown is None:
                return Material()
            if (texture := shown.find("{*}texture")) is not None:
                image = self._texture(effect, texture.get("texture"))
                return Material(texture=image, opacity=_opacity(effect))
            return Material(
                parse_color(_numbers(shown.findtext("{*}color"))), opacity=_opacity(effect)
            )
        except _FAULTS:
            place = f"{self._path}:{material.sourceline}"
            self.faults.append(f"{place}: the material '{material.get('id')}' is not understood")
            return Material()

    def _texture(self, effect: Any, name: str) -> Texture:
        """A sampler names a surface, which names an image. Exporters leave out either step."""
        parameters = {p.get("sid"): p for p in effect.iter("{*}newparam")}
        while (parameter := parameters.pop(name, None)) is not None:
            link, *_ = parameter.iter("{*}source", "{*}init_from", "{*}instance_image")
            name = (link.get("url") or link.text).strip().lstrip("#")
        source = self._by_id[name].find("{*}init_from")
        return Texture(beside(self._path, source.findtext("{*}ref") or source.text))


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.replace(",", ".").split()]


def _opacity(effect: Any) -> float:
    """As Gazebo reads it: a material is opaque unless it says which way its numbers run."""
    color = effect.find(".//{*}transparent[@opaque]/{*}color")
    if color is None:
        return 1.0
    mode, (red, green, blue, alpha) = color.getparent().get("opaque"), _numbers(color.text)
    level = alpha if mode.startswith("A_") else 0.2127 * red + 0.7152 * green + 0.0721 * blue
    level *= _numbers(effect.findtext(".//{*}transparency/{*}float") or "1")[0]
    return min(max(level if mode.endswith("_ONE") else 1 - level, 0.0), 1.0)
