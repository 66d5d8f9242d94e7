"""How a mesh looks to a camera. Colours here are linear, not sRGB.

A mistake in a material never stops the geometry from loading, because most sensors need no
material. It is kept in `problems`, which a colour camera warns of. Texture files are only named
here.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.geometry.shapes import Color, Mesh, Plane

WHITE = (1.0, 1.0, 1.0)
_CORNER_WIDTHS = {"uv": 2, "colors": 3, "normals": 3}
# For the sides that face +x, +y, +z, -x, -y and -z: the directions of an image's right and top.
_RIGHT = np.array([(0, 1, 0), (-1, 0, 0), (1, 0, 0), (0, -1, 0), (1, 0, 0), (-1, 0, 0)])
_TOP = np.array([(0, 0, 1), (0, 0, 1), (0, 1, 0)] * 2)


@dataclass(frozen=True)
class Texture:
    """A reference to an image: the image `file`, or `data` that is embedded in that file."""

    file: Path
    data: bytes | None = None


@dataclass(frozen=True)
class Material:
    """The colour of a surface: `tint` × `texture` where that can be shown, and else `color`."""

    color: Color | None = None
    texture: Texture | None = None
    tint: Color = WHITE
    opacity: float = 1.0
    name: str = field(default="", compare=False)  # in its file


@dataclass(frozen=True, eq=False)
class MaterialMesh(Mesh):
    """A mesh with materials.

    `uv`, `colors` and `normals` hold a float32 row for each corner: (triangles, 3, 2 or 3).
    """

    materials: tuple[Material, ...] = (Material(),)
    material_indices: Ints | None = None  # of each triangle; None if all have the first
    uv: Floats | None = None  # from the image's bottom left corner
    colors: Floats | None = None  # they multiply the material's colour
    normals: Floats | None = None  # of any length; zero where the triangle's own applies
    files: tuple[Path, ...] = ()  # the material files that were read
    problems: tuple[str, ...] = ()


class PaintedPlane(MaterialMesh, Plane):
    """A plane with a texture."""


def srgb_to_linear(srgb: Sequence[float] | Array) -> Floats:
    """Convert sRGB levels from 0 to 1 into linear light, by IEC 61966-2-1."""
    coded = np.clip(np.asarray(srgb, float), 0, 1)
    light: Floats = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    return light


def parse_color(values: Sequence[Any] | Array, *, srgb: bool = True) -> Color:
    """Make a linear colour of the first three numbers or words, or raise ValueError."""
    levels = np.array(values[:3], float)
    if levels.shape != (3,) or not np.isfinite(levels).all():
        raise ValueError("a colour needs three finite numbers")
    red, green, blue = (srgb_to_linear(levels) if srgb else levels.clip(0, 1)).tolist()
    return red, green, blue


def material_mesh(vertices: Floats, triangles: Ints, **appearance: Any) -> MaterialMesh:
    """Make a `MaterialMesh` from a reader's arrays. `appearance` holds its further fields.

    An array of values at corners is dropped if any of them is not finite.
    """
    for name in _CORNER_WIDTHS:
        if appearance.get(name) is not None:
            values = np.asarray(appearance[name], np.float32)
            appearance[name] = values if np.isfinite(values).all() else None
    mesh = MaterialMesh(vertices, triangles, **appearance)
    if mesh.colors is None:
        return mesh
    # Vertex colours multiply the material's, so a missing one must not become the default grey.
    materials = tuple(replace(each, color=each.color or WHITE) for each in mesh.materials)
    return replace(mesh, materials=materials, colors=mesh.colors.clip(0, 1))


def with_vertices(mesh: Mesh, vertices: Floats, matrix: Floats) -> Mesh:
    """Copy a mesh with new `vertices`, which are its own after the map `matrix` and any shift.

    Its normals follow the 3 × 3 matrix. A matrix that mirrors also reverses each triangle, so that
    normals still point outward.
    """
    direction = -1 if np.linalg.det(matrix) < 0 else 1
    triangles = np.ascontiguousarray(mesh.triangles[:, ::direction])
    if not isinstance(mesh, MaterialMesh):
        return Mesh(vertices, triangles, runs=mesh.runs)
    corners = {}
    for name in _CORNER_WIDTHS:
        values = getattr(mesh, name)
        if values is not None:
            corners[name] = values[:, ::direction]
    if "normals" in corners:
        cofactors = np.cross(matrix[[1, 2, 0]], matrix[[2, 0, 1]])
        cofactors /= max(np.abs(cofactors).max(), 1e-300) * direction
        corners["normals"] = corners["normals"] @ cofactors.T.astype(np.float32)
    return replace(mesh, vertices=vertices, triangles=triangles, **corners)


def box_mapping(vertices: Floats, triangles: Ints, tile: tuple[float, float] | None) -> Floats:
    """Return texture coordinates from the side of a mesh's box that each triangle faces most.

    The texture repeats every `tile` metres. Without one, it is stretched over each side.
    """
    corners = vertices[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    side = np.hstack((normals, -normals)).argmax(1)
    axes = np.stack((_RIGHT[side], _TOP[side]), 2)
    low, high = vertices.min(0), vertices.max(0)
    start = np.minimum(low @ axes, high @ axes)[:, None]
    size = tile or np.maximum((high - low) @ np.abs(axes), 1e-9)[:, None]
    uv: Floats = (corners @ axes - start) / size
    return uv


def with_appearance(whole: Mesh, parts: Sequence[Mesh]) -> Mesh:
    """Give a mesh the appearance of the parts whose triangles it holds, in their order."""
    if not any(isinstance(part, MaterialMesh) for part in parts):
        return whole
    meshes = [_as_material_mesh(part) for part in parts]
    numbers: dict[Material, int] = {}
    indices = []
    for mesh in meshes:
        own = np.array([numbers.setdefault(m, len(numbers)) for m in mesh.materials], np.int32)
        if mesh.material_indices is None:
            indices.append(np.full(len(mesh.triangles), own[0]))
        else:
            indices.append(own[mesh.material_indices])
    return MaterialMesh(
        whole.vertices,
        whole.triangles,
        materials=tuple(numbers),
        material_indices=np.concatenate(indices),
        uv=_joined_corners(meshes, "uv", blank=0),
        colors=_joined_corners(meshes, "colors", blank=1),
        normals=_joined_corners(meshes, "normals", blank=0),
        files=tuple(dict.fromkeys(file for mesh in meshes for file in mesh.files)),
        problems=tuple(dict.fromkeys(problem for mesh in meshes for problem in mesh.problems)),
    )


def _as_material_mesh(mesh: Mesh) -> MaterialMesh:
    if isinstance(mesh, MaterialMesh):
        return mesh
    return MaterialMesh(mesh.vertices, mesh.triangles)


def _joined_corners(meshes: Sequence[MaterialMesh], name: str, blank: float) -> Floats | None:
    """One field of several meshes, with `blank` at the corners of those that lack it."""
    if all(getattr(mesh, name) is None for mesh in meshes):
        return None
    pieces = []
    for mesh in meshes:
        values = getattr(mesh, name)
        if values is None:
            shape = (len(mesh.triangles), 3, _CORNER_WIDTHS[name])
            values = np.broadcast_to(np.float32(blank), shape)
        pieces.append(values)
    return np.concatenate(pieces)
