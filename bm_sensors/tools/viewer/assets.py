"""The meshes and textures of a stage, which are converted only when a browser asks for them."""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import InputError
from bm_sensors.formats.meshes.textures import texture_levels, texture_size
from bm_sensors.geometry.animation import AnimatedMesh
from bm_sensors.geometry.appearance import Material, MaterialMesh, Texture, box_mapping
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.tools.viewer.packet import pack

_MAX_TEXTURE_SIDE = 1024
_MAX_SMOOTH = 300_000  # triangles. A larger mesh is shaded flat, which takes a fifth of the bytes


class Look(NamedTuple):
    """A mesh, and what replaces its own materials. It follows the rules of the cameras."""

    mesh: Mesh
    painted: bool = False  # whether its materials give way to the colour of its shape
    texture: Texture | None = None  # which covers all of it
    tile: float | None = None  # the width of that texture, m


class Assets:
    """Numbers looks and textures, so that a browser fetches each once, whatever else changes."""

    def __init__(self) -> None:
        self._numbers: dict[Look | Texture, int] = {}
        self._items: dict[int, Look | Texture] = {}
        self._counter = itertools.count(1)

    def number(self, item: Look | Texture) -> int:
        """Return an item's number, which it is given if it has none."""
        if item not in self._numbers:
            number = next(self._counter)
            self._items[number] = item
            self._numbers[item] = number
        return self._numbers[item]

    def keep_only(self, looks: Iterable[int]) -> None:
        """Let go of all other looks, and so of the meshes of deleted entities."""
        for number in self._items.keys() - set(looks):
            if isinstance(self._items[number], Look):
                del self._numbers[self._items.pop(number)]

    def data(self, number: int, frame: int | None) -> bytes | None:
        """Return a look as a packet or a texture as a JPEG, or None if it cannot be had."""
        item = self._items.get(number)
        if isinstance(item, Texture):
            return _jpeg(item)
        return self._mesh_packet(item, frame) if item else None

    def _mesh_packet(self, look: Look, frame: int | None) -> bytes | None:
        mesh = _with_materials(look)
        vertices, normals = mesh.vertices, mesh.normals
        # Single precision would not hold a mesh in map coordinates.
        centre = (vertices.min(0) + vertices.max(0)) / 2
        if frame is not None:
            animation = look.mesh.animation if isinstance(look.mesh, AnimatedMesh) else None
            if animation is None or frame >= sum(len(cycle.poses) for cycle in animation.cycles):
                return None
            vertices = animation.vertices(frame)
            normals = None if normals is None else animation.normals(frame)
        if len(mesh.triangles) > _MAX_SMOOTH:
            normals = None

        order: Any = slice(None)
        counts = [len(mesh.triangles)]
        if mesh.material_indices is not None:
            order = np.argsort(mesh.material_indices, kind="stable")
            counts = np.bincount(mesh.material_indices).tolist()
        is_textured = any(material.texture for material in mesh.materials)
        uv = mesh.uv if is_textured else None
        positions = (vertices - centre).astype(np.float32)
        content: dict[str, Any] = {"centre": centre.tolist(), "half": positions.max(0).tolist()}
        if normals is None and uv is None and mesh.colors is None:
            content |= {"positions": positions, "indices": mesh.triangles[order].astype(np.uint32)}
        else:
            content["positions"] = positions[mesh.triangles[order]]
        if normals is not None:
            content["normals"] = _unit(normals[order])
        if frame is not None:
            return pack({key: content.get(key) for key in ("positions", "normals")})
        if uv is not None:
            content["uv"] = uv[order].astype(np.float32)
        if mesh.colors is not None:
            content["colors"] = mesh.colors[order].astype(np.float32)
        content["parts"] = [
            self._part(material, count, has_uv=uv is not None, painted=look.painted)
            for material, count in zip(mesh.materials, counts, strict=False)
            if count
        ]
        return pack(content)

    def _part(self, material: Material, count: int, has_uv: bool, painted: bool) -> dict[str, Any]:
        """The next `count` triangles. Where a colour is None, the shape's own applies."""
        return {
            "triangles": count,
            "color": material.color,
            "texture": self.number(material.texture) if material.texture and has_uv else None,
            "tint": None if painted else material.tint,
            "opacity": float(material.opacity),
        }


def _with_materials(look: Look) -> MaterialMesh:
    mesh = look.mesh
    if not isinstance(mesh, MaterialMesh):
        mesh = MaterialMesh(mesh.vertices, mesh.triangles)
    if look.painted:
        mesh = replace(mesh, materials=(Material(),), material_indices=None, colors=None)
    if look.texture is None or any(material.texture for material in mesh.materials):
        return mesh
    uv = mesh.uv
    if look.tile is not None:
        try:
            width, height = texture_size(look.texture)
        except InputError:
            return mesh
        uv = box_mapping(mesh.vertices, mesh.triangles, (look.tile, look.tile * height / width))
    elif uv is None:
        uv = box_mapping(mesh.vertices, mesh.triangles, None)
    return replace(mesh, materials=(Material(texture=look.texture),), material_indices=None, uv=uv)


def _unit(normals: Floats) -> Floats:
    lengths = np.linalg.norm(normals, axis=-1, keepdims=True)
    return np.asarray(normals / np.maximum(lengths, 1e-30), np.float32)


def _jpeg(texture: Texture) -> bytes | None:
    from PIL import Image

    try:
        pixels = texture_levels(texture, _MAX_TEXTURE_SIDE)[0]
    except InputError:
        return None
    file = io.BytesIO()
    Image.fromarray(pixels[..., :3]).save(file, "JPEG", quality=90)
    return file.getvalue()
