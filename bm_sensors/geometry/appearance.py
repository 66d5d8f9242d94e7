"""How a mesh looks to a camera. Colours here are linear, not sRGB.

A fault in a material never stops the geometry from loading, because most sensors need none. It is
kept in `faults`, which a colour camera warns of. Texture files are only named here.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.geometry.shapes import Color, Mesh

WHITE = (1.0, 1.0, 1.0)
_WIDTHS = {"uv": 2, "colors": 3, "normals": 3}


@dataclass(frozen=True)
class Texture:
    """The image `file`, or `data` that is embedded in that file."""

    file: Path
    data: bytes | None = None


@dataclass(frozen=True)
class Material:
    """`tint` × `texture` where that can be shown, and else `color`."""

    color: Color | None = None
    texture: Texture | None = None
    tint: Color = WHITE
    opacity: float = 1.0


@dataclass(frozen=True, eq=False)
class MaterialMesh(Mesh):
    """`uv`, `colors` and `normals` hold a float32 row for each corner: (triangles, 3, 2 or 3)."""

    materials: tuple[Material, ...] = (Material(),)
    material_indices: Ints | None = None  # of each triangle; None if all have the first
    uv: Floats | None = None  # from the image's bottom left corner
    colors: Floats | None = None  # they multiply the paint
    normals: Floats | None = None  # of any length; zero where the triangle's own applies
    files: tuple[Path, ...] = ()  # the material files that were read
    problems: tuple[str, ...] = ()


def srgb_to_linear(srgb: Sequence[float] | Array) -> Floats:
    """IEC 61966-2-1."""
    coded = np.clip(np.asarray(srgb, float), 0, 1)
    light: Floats = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    return light


def parse_color(values: Sequence[Any] | Array, *, srgb: bool = True) -> Color:
    """From the first three numbers or words. Raises ValueError if they are no colour."""
    levels = np.array(values[:3], float)
    if levels.shape != (3,) or not np.isfinite(levels).all():
        raise ValueError("a colour needs three finite numbers")
    red, green, blue = (srgb_to_linear(levels) if srgb else levels.clip(0, 1)).tolist()
    return red, green, blue


def material_mesh(vertices: Floats, triangles: Ints, **looks: Any) -> MaterialMesh:
    """`looks` are further fields. Values at corners that are not finite are dropped."""
    for name in _WIDTHS.keys() & looks.keys():
        if looks[name] is not None:
            values = np.asarray(looks[name], np.float32)
            looks[name] = values if np.isfinite(values).all() else None
    mesh = MaterialMesh(vertices, triangles, **looks)
    if mesh.colors is None:
        return mesh
    paints = tuple(replace(paint, color=paint.color or WHITE) for paint in mesh.materials)
    return replace(mesh, materials=paints, colors=mesh.colors.clip(0, 1))


def with_vertices(mesh: Mesh, vertices: Floats, matrix: Floats) -> Mesh:
    """With `vertices`, which are its own after the linear map `matrix` and any shift.

    A map that mirrors also reverses each triangle, so that normals still point outward.
    """
    order = slice(None, None, -1 if np.linalg.det(matrix) < 0 else 1)
    triangles = np.ascontiguousarray(mesh.triangles[:, order])
    if not isinstance(mesh, MaterialMesh):
        return Mesh(vertices, triangles)
    corners = {n: v[:, order] for n in _WIDTHS if (v := getattr(mesh, n)) is not None}
    if "normals" in corners:
        cofactors = np.cross(matrix[[1, 2, 0]], matrix[[2, 0, 1]])
        cofactors /= max(np.abs(cofactors).max(), 1e-300) * (order.step or 1)
        corners["normals"] = corners["normals"] @ cofactors.T.astype(np.float32)
    return replace(mesh, vertices=vertices, triangles=triangles, **corners)


def with_appearance(whole: Mesh, parts: Sequence[Mesh]) -> Mesh:
    """Give a mesh the looks of the parts whose triangles it holds, in their order."""
    if not any(isinstance(part, MaterialMesh) for part in parts):
        return whole
    meshes = [
        p if isinstance(p, MaterialMesh) else material_mesh(p.vertices, p.triangles) for p in parts
    ]
    numbers: dict[Material, int] = {}
    paint = []
    for mesh in meshes:
        own = np.array([numbers.setdefault(p, len(numbers)) for p in mesh.materials], np.int32)
        paint.append(
            np.full(len(mesh.triangles), own[0])
            if mesh.material_indices is None
            else own[mesh.material_indices]
        )
    corners: dict[str, Any] = {}
    for name, width in _WIDTHS.items():
        values = [getattr(mesh, name) for mesh in meshes]
        if any(v is not None for v in values):
            blank = np.float32(name == "colors")
            corners[name] = np.concatenate(
                [
                    np.broadcast_to(blank, (len(mesh.triangles), 3, width)) if v is None else v
                    for mesh, v in zip(meshes, values, strict=True)
                ]
            )
    faults = tuple(dict.fromkeys(fault for mesh in meshes for fault in mesh.problems))
    files = tuple(dict.fromkeys(file for mesh in meshes for file in mesh.files))
    shape = (whole.vertices, whole.triangles, tuple(numbers), np.concatenate(paint))
    return MaterialMesh(*shape, files=files, problems=faults, **corners)
