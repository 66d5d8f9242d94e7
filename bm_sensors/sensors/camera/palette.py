"""The colour and the smooth normal of every point of a scene.

An entity's `material` comes first, then a mesh's own looks, then what a URDF or SDF gives the
shape, then grey.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.core.errors import InputError, setting_error
from bm_sensors.formats.locate import Files
from bm_sensors.formats.meshes.textures import OversizedTextureError, texture_levels, texture_size
from bm_sensors.geometry.appearance import (
    WHITE,
    Material,
    MaterialMesh,
    Texture,
    material_mesh,
    parse_color,
)
from bm_sensors.scene.rays import Hits
from bm_sensors.scene.scene import Scene
from bm_sensors.scene.surface import Surface
from bm_sensors.sensors.camera.atlas import Atlas
from bm_sensors.world.model import WorldModel

_MAX_TEXELS = 2**26  # 256 MiB
# For the sides that face +x, +y, +z, -x, -y and -z: the directions of a picture's right and top.
_RIGHT = np.array([(0, 1, 0), (-1, 0, 0), (1, 0, 0), (0, -1, 0), (1, 0, 0), (-1, 0, 0)])
_TOP = np.array([(0, 0, 1), (0, 0, 1), (0, 1, 0)] * 2)

Which = Ints | slice


class Layer:
    """A row for each triangle of some surfaces."""

    def __init__(self, rows: Mapping[int, Array], surfaces: int) -> None:
        self.used = bool(rows)
        self._first = np.full(surfaces + 1, -1)  # ends with the -1 that a miss takes
        self._first[list(rows)] = np.cumsum([0, *map(len, rows.values())])[:-1]
        self._table = np.concatenate([*rows.values()] or [np.empty(0)], dtype=np.float32)

    def at(self, surface: Ints, triangle: Ints) -> tuple[Which, Floats] | None:
        """Which of the hits it covers, and their rows as columns."""
        if not self.used:
            return None
        first = self._first.take(surface)
        found = np.flatnonzero(first >= 0)
        if not len(found):
            return None
        which: Which = slice(None) if len(found) == len(first) else found
        return which, self._table.take(first[which] + triangle[which], 0).T


def blend(columns: Floats, weights: Floats) -> Floats:
    """Across a triangle, from its first corner's values and the steps to the other two."""
    width = len(columns) // 3
    values: Floats = np.multiply(columns[width : 2 * width], weights[0], order="C")
    values += np.multiply(columns[2 * width :], weights[1], order="C")
    values += columns[:width]
    return values


def _steps(corners: Floats) -> Floats:
    """(triangles, 3, n) as the rows that `blend` takes."""
    return np.hstack((corners[:, 0], corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))


class Palette:
    """Making one opens the textures, so that their faults are known when a scenario compiles."""

    def __init__(self, scene: Scene, model: WorldModel, files: Files) -> None:
        self._surfaces, self._model, self._files = scene.surfaces, model, files
        self.warnings: dict[str, None] = {}
        self._unread: dict[str, None] = {}  # why each texture could not be opened
        self._sizes: dict[Texture, tuple[int, int] | None] = {}
        self._own: dict[str, Texture] = {}
        self._meshes = [self._dressed(surface) for surface in self._surfaces]
        self._numbers: dict[Texture | None, int] = {}
        self._texels: list[float] = []  # across each texture, as the geometric mean of its sides
        self._atlas = self._load()

    @cached_property
    def needs_triangles(self) -> bool:
        return any(layer.used for layer in (*self._layers[1:], self.normals, self._opacities[1]))

    @cached_property
    def all_opaque(self) -> bool:
        """Whether no surface lets any colour through."""
        by_surface, by_triangle = self._opacities
        return bool((by_surface == 1).all()) and not by_triangle.used

    def opacity(self, hits: Hits) -> Floats:
        """For each hit, the share of the colour behind it that it hides. 1 for a miss."""
        assert hits.surface is not None
        (by_surface, by_triangle), surface = self._opacities, hits.surface.ravel()
        opacity: Floats = by_surface.take(surface)
        if hits.triangle is not None and (found := by_triangle.at(surface, hits.triangle.ravel())):
            opacity[found[0]] *= found[1]
        return opacity.reshape(hits.surface.shape)

    @cached_property
    def _opacities(self) -> tuple[Floats, Layer]:
        """Of each surface and a miss, and a factor for each triangle where its materials differ."""
        by_surface, by_triangle = np.ones(len(self._meshes) + 1, np.float32), {}
        for index, (surface, mesh) in enumerate(zip(self._surfaces, self._meshes, strict=True)):
            of_paints = np.array([paint.opacity for paint in mesh.materials])
            by_surface[index] = surface.opacity
            if mesh.material_indices is None or (of_paints == of_paints[0]).all():
                by_surface[index] *= of_paints[0]
            else:
                by_triangle[index] = of_paints[mesh.material_indices]
        return by_surface, Layer(by_triangle, len(self._meshes))

    @cached_property
    def normals(self) -> Layer:
        """For `blend`, in the frame of each surface's body."""
        rows = {}
        for index, mesh in enumerate(self._meshes):
            if mesh.normals is not None and (mesh.normals != mesh.normals[:, :1]).any():
                length = np.linalg.norm(mesh.normals, axis=2, keepdims=True)
                rows[index] = _steps(mesh.normals / np.maximum(length, 1e-30))
        return Layer(rows, len(self._meshes))

    def plain(self, surface: Ints) -> Floats:
        """Linear colours (3, n) of the surfaces that have only one."""
        return self._layers[0].take(surface, 1)

    def add_detail(
        self, albedo: Floats, surface: Ints, triangle: Ints, weights: Floats, footprint: Floats
    ) -> None:
        """Change what `plain` gave. `footprint` is each pixel's width on its surface, m."""
        _, paints, colors, mapping = self._layers
        for layer in (paints, colors, mapping):
            if not (found := layer.at(surface, triangle)):
                continue
            which, factor = found
            if layer is colors:
                factor = blend(factor, weights[:, which])
            elif layer is mapping and self._atlas:
                u, v = blend(factor[:6], weights[:, which])
                texture = factor[6].astype(np.int32)
                factor = self._atlas.sample(texture, u, v, footprint[which] * factor[7])
            for channel in range(3):
                albedo[channel][which] *= factor[channel]

    def _dressed(self, surface: Surface) -> MaterialMesh:
        mesh, material = surface.mesh, surface.material
        if not isinstance(mesh, MaterialMesh):
            mesh = material_mesh(mesh.vertices, mesh.triangles)
        if material.color is None and material.texture is None:
            self._files.read += mesh.files
            self.warnings |= dict.fromkeys(mesh.problems)
            if surface.shape.texture and not any(paint.texture for paint in mesh.materials):
                paints = (Material(texture=Texture(surface.shape.texture)),)
                uv = _box_mapping(surface, None) if mesh.uv is None else mesh.uv
                mesh = replace(mesh, materials=paints, material_indices=None, uv=uv)
            for paint in mesh.materials if mesh.uv is not None else ():
                self._measure(paint.texture)
            return mesh
        color, coordinates, texture = parse_color(material.color or WHITE), None, None
        if material.texture is not None:
            if material.texture not in self._own:
                try:
                    texture = Texture(self._files.find(material.texture))
                    self._sizes[texture] = texture_size(texture)
                except InputError as error:
                    place = f"entities.{surface.link.entity}.material.texture"
                    raise setting_error(f"{place}: {error}") from None
                self._own[material.texture] = texture
            texture, side = self._own[material.texture], material.texture_size
            width, height = self._sizes[texture] or (1, 1)
            tile = None if side is None else (side, side * height / width)
            coordinates = _box_mapping(surface, tile) if tile or mesh.uv is None else mesh.uv
        looks = {"materials": (Material(color, texture, color),), "uv": coordinates}
        return material_mesh(mesh.vertices, mesh.triangles, normals=mesh.normals, **looks)

    def _measure(self, texture: Texture | None) -> None:
        if texture is None or texture in self._sizes:
            return
        try:
            self._sizes[texture] = texture_size(texture)
            self._files.read.append(texture.file)
        except OversizedTextureError:
            raise
        except InputError as error:
            self._sizes[texture] = None
            self._unread[str(error)] = None

    def _load(self) -> Atlas | None:
        if self._unread:
            first, *others = self._unread
            more = f", as are those of {len(others)} more textures" if others else ""
            self.warnings[f"{first}; its surfaces are shown plain{more}"] = None
        sizes = {texture: size for texture, size in self._sizes.items() if size}
        side = longest = max(map(max, sizes.values()), default=1)
        while sum(w * h * min(side / max(w, h), 1) ** 2 for w, h in sizes.values()) > _MAX_TEXELS:
            side //= 2
        if side < longest:
            self.warnings[f"to fit in memory, textures are reduced to {side} pixels a side"] = None
        textures = [[np.full((1, 1, 4), 255, np.uint8)]]  # for triangles without one
        self._numbers[None] = 0
        for texture in sizes:
            try:
                textures.append(texture_levels(texture, side))
                self._numbers[texture] = len(textures) - 1
            except InputError as error:
                if texture in self._own.values():
                    raise
                self.warnings[f"{error}; its surfaces are shown plain"] = None
        self._texels = [(levels[0].size / 4) ** 0.5 for levels in textures]
        return Atlas(textures) if len(textures) > 1 else None

    @cached_property
    def _layers(self) -> tuple[Floats, Layer, Layer, Layer]:
        """Each surface's colour, and the factors for each triangle, corner and texel."""
        plain = np.ones((3, len(self._meshes) + 1), np.float32)
        paints, colors, mapping = {}, {}, {}
        for index, (surface, mesh) in enumerate(zip(self._surfaces, self._meshes, strict=True)):
            fallback = parse_color(self._model.color(surface.link, surface.shape))
            mapped = mesh.uv is not None
            textures = np.array([self._numbers.get(p.texture, 0) * mapped for p in mesh.materials])
            shown = zip(mesh.materials, textures, strict=True)
            levels = np.array([p.tint if number else p.color or fallback for p, number in shown])
            paint = (
                np.zeros(len(mesh.triangles), int)
                if mesh.material_indices is None
                else mesh.material_indices
            )
            if (levels[np.unique(paint)] == levels[paint[0]]).all():
                plain[:, index] = levels[paint[0]]
            else:
                paints[index] = levels[paint]
            if mesh.colors is not None:
                colors[index] = _steps(mesh.colors)
            if mesh.uv is not None and textures.any():
                density = _density(mesh, mesh.uv) * np.take(self._texels, textures[paint])
                uv = mesh.uv - np.floor(mesh.uv[:, :1])
                mapping[index] = np.column_stack((_steps(uv), textures[paint], density))
        count = len(self._meshes)
        return plain, Layer(paints, count), Layer(colors, count), Layer(mapping, count)


def _density(mesh: MaterialMesh, uv: Floats) -> Floats:
    """Each triangle's texture widths a metre."""
    edges, steps = _steps(mesh.vertices[mesh.triangles]), _steps(uv.astype(float))
    area = np.linalg.norm(np.cross(edges[:, 3:6], edges[:, 6:]), axis=1)
    covered = np.abs(steps[:, 2] * steps[:, 5] - steps[:, 3] * steps[:, 4])
    density: Floats = np.sqrt(covered / np.maximum(area, 1e-30))
    return np.minimum(density, 1e9)


def _box_mapping(surface: Surface, tile: tuple[float, float] | None) -> Floats:
    """Texture coordinates from the side of the shape's box that each triangle faces most."""
    X_MB = (surface.link.anchor.offset @ surface.shape.pose).inverse()
    vertices = X_MB.apply(surface.mesh.vertices)
    corners = vertices[surface.mesh.triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    side = np.hstack((normals, -normals)).argmax(1)
    axes = np.stack((_RIGHT[side], _TOP[side]), 2)
    low, high = vertices.min(0), vertices.max(0)
    start = np.minimum(low @ axes, high @ axes)[:, None]
    size = tile or np.maximum((high - low) @ np.abs(axes), 1e-9)[:, None]
    uv: Floats = (corners @ axes - start) / size
    return uv
