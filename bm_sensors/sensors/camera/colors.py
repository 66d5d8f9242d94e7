"""The colour, opacity and smooth normal of every point of a scene.

An entity's `material` comes first, then a mesh's own materials, then what a URDF or SDF gives the
shape, then grey.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.formats.locate import Files
from bm_sensors.geometry.appearance import (
    WHITE,
    Material,
    MaterialMesh,
    Texture,
    box_mapping,
    material_mesh,
    parse_color,
)
from bm_sensors.scene.rays import Hits
from bm_sensors.scene.surface import Surface
from bm_sensors.sensors.camera.textures import TextureSet
from bm_sensors.world.model import WorldModel


class TriangleTable:
    """A row of values for each triangle of some of a scene's `surfaces`, given by surface."""

    def __init__(self, rows: Mapping[int, Array], surfaces: int) -> None:
        self.used = bool(rows)
        self._first = np.full(surfaces + 1, -1)  # ends with the -1 that a miss takes
        self._first[list(rows)] = np.cumsum([0, *map(len, rows.values())])[:-1]
        self._table = np.concatenate([*rows.values()] or [np.empty(0)], dtype=np.float32)

    def at(self, surface: Ints, triangle: Ints) -> tuple[Ints | slice, Floats] | None:
        """Return which of some hits it covers and their rows as columns, or None for no hit."""
        if not self.used:
            return None
        first = self._first.take(surface)
        covered = np.flatnonzero(first >= 0)
        if not len(covered):
            return None
        which: Ints | slice = slice(None) if len(covered) == len(first) else covered
        return which, self._table.take(first[which] + triangle[which], 0).T


def blend(columns: Floats, weights: Floats) -> Floats:
    """Interpolate across triangles, from the first corner's values and the steps to the others."""
    width = len(columns) // 3
    values: Floats = np.multiply(columns[width : 2 * width], weights[0], order="C")
    values += np.multiply(columns[2 * width :], weights[1], order="C")
    values += columns[:width]
    return values


def _corner_steps(corners: Floats) -> Floats:
    """Turn values (triangles, 3, n) at the corners into the rows that `blend` takes."""
    return np.hstack((corners[:, 0], corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))


class _Albedo(NamedTuple):
    """The factors whose product is a point's linear colour."""

    by_surface: Floats  # (3, surfaces and a miss)
    by_triangle: TriangleTable  # where a mesh has materials of several colours
    by_corner: TriangleTable  # vertex colours
    by_texel: TriangleTable  # texture coordinates, then the texture's number and texels a metre


class SurfaceColors:
    """How the surfaces of a scene look, for all of its cameras.

    Making one opens the textures, so that their problems are known when a scenario compiles.
    """

    def __init__(self, surfaces: Sequence[Surface], model: WorldModel, files: Files) -> None:
        self._surfaces = surfaces
        self._model = model
        self._files = files
        self._textures = TextureSet(files)
        self._mesh_problems: list[str] = []
        self._meshes = [self._with_materials(surface) for surface in surfaces]
        self._atlas = self._textures.load()
        self.warnings = tuple(dict.fromkeys((*self._mesh_problems, *self._textures.warnings)))

    @cached_property
    def needs_triangles(self) -> bool:
        """Whether anything varies within a surface, so that hits must name their triangles."""
        tables = (*self._albedo[1:], self.normals, self._opacities[1])
        return any(table.used for table in tables)

    @cached_property
    def all_opaque(self) -> bool:
        """Whether no surface lets any colour through."""
        by_surface, by_triangle = self._opacities
        return bool((by_surface == 1).all()) and not by_triangle.used

    @cached_property
    def normals(self) -> TriangleTable:
        """The corner normals of curved surfaces, for `blend`, in the frames of their bodies."""
        rows = {}
        for index, mesh in enumerate(self._meshes):
            if mesh.normals is not None and (mesh.normals != mesh.normals[:, :1]).any():
                length = np.linalg.norm(mesh.normals, axis=2, keepdims=True)
                rows[index] = _corner_steps(mesh.normals / np.maximum(length, 1e-30))
        return TriangleTable(rows, len(self._meshes))

    def opacity(self, hits: Hits) -> Floats:
        """Return for each hit the share of the colour behind it that it hides. A miss has 1."""
        assert hits.surface is not None
        by_surface, by_triangle = self._opacities
        surface = hits.surface.ravel()
        opacity: Floats = by_surface.take(surface)
        if hits.triangle is not None:
            found = by_triangle.at(surface, hits.triangle.ravel())
            if found:
                which, factor = found
                opacity[which] *= factor
        return opacity.reshape(hits.surface.shape)

    def base_albedo(self, surface: Ints) -> Floats:
        """Return linear colours (3, n), which are complete for surfaces of a single colour."""
        return self._albedo.by_surface.take(surface, 1, mode="wrap")

    def add_detail(
        self, albedo: Floats, surface: Ints, triangle: Ints, weights: Floats, footprint: Floats
    ) -> None:
        """Multiply a `base_albedo` by the colours of materials, vertices and textures.

        `weights` are barycentric, and `footprint` is each pixel's width on its surface in metres.
        """
        _, by_triangle, by_corner, by_texel = self._albedo
        for table in (by_triangle, by_corner, by_texel):
            found = table.at(surface, triangle)
            if not found:
                continue
            which, factor = found
            if table is by_corner:
                factor = blend(factor, weights[:, which])
            elif table is by_texel and self._atlas:
                u, v = blend(factor[:6], weights[:, which])
                texture = factor[6].astype(np.int32)
                factor = self._atlas.sample(texture, u, v, footprint[which] * factor[7])
            for channel in range(3):
                albedo[channel][which] *= factor[channel]

    def _with_materials(self, surface: Surface) -> MaterialMesh:
        mesh = surface.mesh
        if not isinstance(mesh, MaterialMesh):
            mesh = material_mesh(mesh.vertices, mesh.triangles)
        if surface.material.color is None and surface.material.texture is None:
            return self._as_in_its_file(surface, mesh)
        return self._as_in_the_scenario(surface, mesh)

    def _as_in_its_file(self, surface: Surface, mesh: MaterialMesh) -> MaterialMesh:
        self._files.read += mesh.files
        self._mesh_problems += mesh.problems
        if surface.shape.texture and not any(material.texture for material in mesh.materials):
            materials = (Material(texture=Texture(surface.shape.texture)),)
            uv = _box_mapping(surface, None) if mesh.uv is None else mesh.uv
            mesh = replace(mesh, materials=materials, material_indices=None, uv=uv)
        if mesh.uv is not None:
            for material in mesh.materials:
                if material.texture is not None:
                    self._textures.add(material.texture)
        return mesh

    def _as_in_the_scenario(self, surface: Surface, mesh: MaterialMesh) -> MaterialMesh:
        settings = surface.material
        color = parse_color(settings.color or WHITE)
        texture, uv = None, None
        if settings.texture is not None:
            texture = self._textures.require(settings.texture, surface.link.entity)
            uv = mesh.uv
            if settings.texture_size is not None:
                width, height = self._textures.size(texture)
                tile = (settings.texture_size, settings.texture_size * height / width)
                uv = _box_mapping(surface, tile)
            elif uv is None:
                uv = _box_mapping(surface, None)
        materials = (Material(color, texture, color),)
        return material_mesh(
            mesh.vertices, mesh.triangles, normals=mesh.normals, materials=materials, uv=uv
        )

    @cached_property
    def _opacities(self) -> tuple[Floats, TriangleTable]:
        """Of each surface and a miss, and a factor for each triangle where its materials differ."""
        by_surface = np.ones(len(self._meshes) + 1, np.float32)
        by_triangle = {}
        for index, (surface, mesh) in enumerate(zip(self._surfaces, self._meshes, strict=True)):
            by_material = np.array([material.opacity for material in mesh.materials])
            by_surface[index] = surface.opacity
            if mesh.material_indices is None or (by_material == by_material[0]).all():
                by_surface[index] *= by_material[0]
            else:
                by_triangle[index] = by_material[mesh.material_indices]
        return by_surface, TriangleTable(by_triangle, len(self._meshes))

    @cached_property
    def _albedo(self) -> _Albedo:
        by_surface = np.ones((3, len(self._meshes) + 1), np.float32)
        by_triangle, by_corner, by_texel = {}, {}, {}
        for index, (surface, mesh) in enumerate(zip(self._surfaces, self._meshes, strict=True)):
            colors, textures = self._by_material(surface, mesh)
            material = mesh.material_indices
            if material is None:
                material = np.zeros(len(mesh.triangles), int)
            if (colors[np.unique(material)] == colors[material[0]]).all():
                by_surface[:, index] = colors[material[0]]
            else:
                by_triangle[index] = colors[material]
            if mesh.colors is not None:
                by_corner[index] = _corner_steps(mesh.colors)
            if mesh.uv is not None and textures.any():
                texture = textures[material]
                density = _density(mesh, mesh.uv) * np.take(self._textures.sides, texture)
                uv = mesh.uv - np.floor(mesh.uv[:, :1])
                by_texel[index] = np.column_stack((_corner_steps(uv), texture, density))
        tables = (by_triangle, by_corner, by_texel)
        return _Albedo(by_surface, *(TriangleTable(rows, len(self._meshes)) for rows in tables))

    def _by_material(self, surface: Surface, mesh: MaterialMesh) -> tuple[Floats, Ints]:
        """Return the colour of each of a mesh's materials, and the number of its texture or 0."""
        fallback = parse_color(self._model.color(surface.link, surface.shape))
        colors, textures = [], []
        for material in mesh.materials:
            texture = 0 if mesh.uv is None else self._textures.number(material.texture)
            textures.append(texture)
            if texture:
                colors.append(material.tint)
            else:
                colors.append(material.color or fallback)
        return np.array(colors), np.array(textures)


def _density(mesh: MaterialMesh, uv: Floats) -> Floats:
    """Return for each triangle how many widths of its texture fit into a metre."""
    edges = _corner_steps(mesh.vertices[mesh.triangles])
    steps = _corner_steps(uv.astype(float))
    area = np.linalg.norm(np.cross(edges[:, 3:6], edges[:, 6:]), axis=1)
    covered = np.abs(steps[:, 2] * steps[:, 5] - steps[:, 3] * steps[:, 4])
    density: Floats = np.sqrt(covered / np.maximum(area, 1e-30))
    return np.minimum(density, 1e9)


def _box_mapping(surface: Surface, tile: tuple[float, float] | None) -> Floats:
    """Return `box_mapping` along the axes of a surface's own shape."""
    X_MB = (surface.link.anchor.offset @ surface.shape.pose).inverse()
    return box_mapping(X_MB.apply(surface.mesh.vertices), surface.mesh.triangles, tile)
