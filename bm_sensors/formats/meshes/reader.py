"""Mesh files as one checked triangle mesh. Textures are named, but not opened."""

from __future__ import annotations

import io
import struct
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from bm_sensors.core.errors import InputError, file_error, unknown
from bm_sensors.formats.meshes.collada import read_collada
from bm_sensors.formats.meshes.collada_figure import read_collada_figure
from bm_sensors.formats.meshes.files import check_size, read_limited
from bm_sensors.formats.meshes.gltf import GLTF_SUFFIXES
from bm_sensors.formats.meshes.gltf_figure import read_gltf, read_gltf_figure
from bm_sensors.formats.meshes.obj import read_obj
from bm_sensors.formats.meshes.ply import read_ply
from bm_sensors.formats.text import decode
from bm_sensors.geometry.appearance import with_vertices
from bm_sensors.geometry.mesh_parts import named_runs
from bm_sensors.geometry.polygons import Submesh, join
from bm_sensors.geometry.primitives import scaled
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.geometry.skeleton import Figure

T = TypeVar("T")

_Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
_STL_HEADER_BYTES = 84
_STL_FACET_BYTES = 50


def read_mesh(
    path: Path,
    scale: tuple[float, float, float] = (1, 1, 1),
    *,
    gltf_y_up: bool = True,
    submesh: str | None = None,
    cache: dict[Path, list[Submesh]] | None = None,
) -> Mesh:
    """Read STL, OBJ, PLY, COLLADA or glTF.

    glTF is turned from Y-up to Z-up before it is scaled, as rviz does. Gazebo takes its axes as
    they are, which `gltf_y_up=False` gives. `submesh` keeps only the parts of that name: as in
    Gazebo, an OBJ's object or group, or a COLLADA or glTF node. `cache` keeps the parts of each
    file, for a caller that takes several from one.
    """
    if not np.isfinite(scale).all() or 0 in scale:
        raise file_error(path, f"a mesh's scale must be finite and not zero, not {scale}")
    with np.errstate(all="ignore"):
        cache = {} if cache is None else cache
        if path not in cache:
            cache[path] = _read_with(_READERS, path)
        parts = cache[path]
        if submesh is not None:
            names = {part.name for part in parts if part.name}
            if submesh not in names:
                raise file_error(path, unknown("submesh", submesh, names))
            parts = [part for part in parts if part.name == submesh]
        mesh = replace(join([part.mesh for part in parts]), runs=named_runs(parts))
        if gltf_y_up and path.suffix.lower() in GLTF_SUFFIXES:
            mesh = with_vertices(mesh, mesh.vertices[:, [0, 2, 1]] * (1, -1, 1), _Y_UP_TO_Z_UP)
        if tuple(scale) != (1, 1, 1):
            mesh = scaled(mesh, scale)
    check_size(path, len(mesh.triangles))
    if not len(mesh.triangles):
        hint = "; a map of points is a `point_cloud`" if path.suffix.lower() == ".ply" else ""
        raise file_error(path, f"the mesh has no triangles{hint}")
    # Rays are cast in single precision.
    if not max(-mesh.vertices.min(), mesh.vertices.max()) <= np.finfo(np.float32).max:
        raise file_error(path, "a vertex is NaN or infinite")
    return mesh


def read_figure(path: Path) -> Figure:
    """Read the skeleton, skins and animations of a COLLADA or glTF file, in its own axes."""
    with np.errstate(all="ignore"):
        figure = _read_with(_FIGURE_READERS, path)
    if not all(np.isfinite(skin.mesh.vertices).all() for skin in figure.skins):
        raise file_error(path, "a vertex is NaN or infinite")
    return figure


def is_placeholder(path: Path) -> bool:
    """Tell whether a file is the bare STL header that CAD tools write for an empty link."""
    if path.suffix.lower() != ".stl" or path.stat().st_size not in (80, _STL_HEADER_BYTES):
        return False
    return not any(read_limited(path)[80:])


def _read_with(readers: Mapping[str, Callable[[bytes, Path], T]], path: Path) -> T:
    suffix = path.suffix.lower()
    data = read_limited(path)
    if suffix not in readers:
        cause = f"the mesh format '{suffix}' is not supported; convert it to {', '.join(readers)}"
        raise file_error(path, cause)
    if not data or data.isspace():
        raise file_error(path, "the file is empty")
    if data.startswith(b"version https://git-lfs"):
        raise file_error(path, "this is a Git LFS pointer, not the mesh; run `git lfs pull`")
    try:
        return readers[suffix](data, path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The libraries meet bad data with exceptions of any type.
        plain = type(error) is ValueError or str(error).startswith(type(error).__name__)
        detail = str(error) if plain else repr(error)
        raise file_error(path, f"not a valid {suffix} mesh: {detail}") from error


def _read_stl(data: bytes, path: Path) -> list[Submesh]:
    from trimesh.exchange.stl import load_stl

    (count,) = struct.unpack_from("<I", data[:_STL_HEADER_BYTES].ljust(_STL_HEADER_BYTES), 80)
    size = _STL_HEADER_BYTES + count * _STL_FACET_BYTES
    if len(data) >= size:
        check_size(path, count)
        data = data[:size]  # Some exporters pad a binary file's end.
    else:
        try:
            data = decode(data, path).encode()
        except InputError:
            cause = f"as a binary STL file it needs {size:,} bytes, and has {len(data):,}"
            raise file_error(path, f"cut short, or not an STL file: {cause}") from None
        lower = data.lower()
        # trimesh would return the solids before a cut.
        if lower.rfind(b"endsolid") <= lower.rfind(b"vertex"):
            raise file_error(path, "cut short, or not an STL file")
    loaded = load_stl(io.BytesIO(data))
    return [
        Submesh(name, Mesh(solid["vertices"].astype(np.float64), solid["faces"]))
        for name, solid in loaded.get("geometry", {"": loaded}).items()
    ]


_READERS: dict[str, Callable[[bytes, Path], list[Submesh]]] = {
    ".stl": _read_stl,
    ".obj": read_obj,
    ".ply": read_ply,
    ".dae": read_collada,
    ".gltf": read_gltf,
    ".glb": read_gltf,
}
_FIGURE_READERS = {".dae": read_collada_figure, ".gltf": read_gltf_figure, ".glb": read_gltf_figure}
