"""Wavefront OBJ, with the diffuse colours and maps of its MTL files.

No library reads the ordinary files: trimesh cuts every face into a fan, which closes the doorway
in a wall, and assimp's single precision rounds a survey's UTM coordinates to 0.5 m.
"""

from __future__ import annotations

import io
import re
from array import array
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import InputError, file_error
from bm_sensors.formats.meshes.files import check_size, read_limited, referenced_file
from bm_sensors.formats.text import decode
from bm_sensors.geometry.appearance import (
    Material,
    Texture,
    material_mesh,
    parse_color,
    srgb_to_linear,
)
from bm_sensors.geometry.polygons import Submesh, split_corners

_MAP_OPTIONS = re.compile(r"^(?:-[a-z]+(?:\s+(?:[-+.\d]+|on|off|[rgbmlz])(?=\s))+\s+)*")
_CONTINUED = re.compile(r"\\[ \t]*\n(?=[ \t]*[-+.\d])")


def read_obj(data: bytes, path: Path) -> list[Submesh]:
    """Read the objects and groups of an OBJ file."""
    check_size(path, data.count(b"\nf "))
    file = _ObjFile(path)
    text = _CONTINUED.sub(" ", decode(data, path))
    for number, line in enumerate(io.BytesIO(text.encode()), 1):
        try:
            words = line.decode().partition("#")[0].split()
            if words:
                file.add(words[0], words[1:])
        except (ValueError, OverflowError):
            cause = "expected finite numbers for a vertex, or three or more indices for a face"
            raise file_error(path, f"{cause}, not '{line.decode().strip():.80}'", number) from None
    return file.submeshes()


class _Group:
    """The faces of one name: each one's size and material, and its corners' v, vt and vn."""

    def __init__(self) -> None:
        self.sizes, self.materials, self.corners = array("i"), array("i"), array("i")


class _ObjFile:
    """The statements so far, in packed arrays, because a scan has millions."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._points = array("d")
        self._colors = array("f")
        # OBJ counts from 1, so row 0 of these stands for "none".
        self._uv = array("f", [0] * 2)
        self._normals = array("f", [0] * 3)
        self._groups: dict[str, _Group] = defaultdict(_Group)
        self._materials = {"": 0}
        self._libraries: list[str] = []
        self._name = ""
        self._material = 0

    def add(self, keyword: str, words: list[str]) -> None:
        if keyword == "v":
            x, y, z = map(float, words[:3])
            self._points.extend((x, y, z))
            if len(words) >= 6:
                self._colors.extend(_numbers(words[3:], 3))
        elif keyword == "f":
            self._add_face(words)
        elif keyword == "vt":
            self._uv.extend(_numbers(words, 2))
        elif keyword == "vn":
            self._normals.extend(_numbers(words, 3))
        elif keyword in ("o", "g"):
            self._name = " ".join(words)
        elif keyword == "usemtl":
            self._material = self._materials.setdefault(" ".join(words), len(self._materials))
        elif keyword == "mtllib":
            self._libraries.append(" ".join(words))
        elif keyword == "surf":
            raise file_error(self._path, "free-form surfaces are not read; export polygons")

    def _add_face(self, words: list[str]) -> None:
        if len(words) < 3:
            raise ValueError
        group = self._groups[self._name]
        for word in words:
            vertex, uv, normal, *_ = f"{word}//".split("/")
            corner = [int(vertex), int(uv or 0), int(normal or 0)]
            if "-" in word:  # A negative index counts back from the latest row.
                ends = (len(self._points) // 3 + 1, len(self._uv) // 2, len(self._normals) // 3)
                corner = [i + end if i < 0 else i for i, end in zip(corner, ends, strict=True)]
            group.corners.extend(corner)
        group.sizes.append(len(words))
        group.materials.append(self._material)

    def submeshes(self) -> list[Submesh]:
        files, materials, problems = _read_libraries(self._libraries, self._path)
        if self._libraries and not problems:
            absent = [name for name in self._materials if name and name not in materials]
            problems = [f"{self._path}: no material is called '{name}'" for name in absent]
        shared = {
            "materials": tuple(
                replace(materials.get(name, Material()), name=name) for name in self._materials
            ),
            "files": tuple(files),
            "problems": tuple(problems),
        }
        points = np.reshape(self._points, (-1, 3))
        if not np.isfinite(points).all():
            raise ValueError("a vertex is NaN or infinite")
        colors = None
        if self._colors and len(self._colors) == len(self._points):
            levels = np.reshape(self._colors, (-1, 3))
            if levels.max() > 1:
                levels = levels / 255
            colors = srgb_to_linear(levels).astype(np.float32)
        submeshes = []
        for name, group in self._groups.items():
            vertex, uv, normal = np.reshape(group.corners, (-1, 3)).T
            vertex = vertex - 1
            sizes = np.asarray(group.sizes)
            if not 0 <= vertex.min() <= vertex.max() < len(points):
                raise ValueError(f"a face refers to a vertex outside the {len(points)} that exist")
            used, own = np.unique(vertex, return_inverse=True)
            places = split_corners(points[used], own, sizes)
            mesh = material_mesh(
                points[used],
                own[places],
                material_indices=np.repeat(group.materials, sizes)[places[:, 0]],
                uv=_at_corners(np.reshape(self._uv, (-1, 2)), uv, places),
                normals=_at_corners(np.reshape(self._normals, (-1, 3)), normal, places),
                colors=None if colors is None else colors[vertex[places]],
                **shared,
            )
            submeshes.append(Submesh(name, mesh))
        return submeshes


def _numbers(words: list[str], count: int) -> list[float]:
    """Exporters write such things as `-1.#IND` for a normal, which must not stop the geometry."""
    try:
        return [float(word) for word in [*words, "0", "0", "0"][:count]]
    except ValueError:
        return [0.0] * count


def _at_corners(rows: Floats, indices: Ints, places: Ints) -> Floats | None:
    """The rows that the corners name, unless they name none, or one that does not exist."""
    if not indices.any() or not 0 <= indices.min() <= indices.max() < len(rows):
        return None
    found: Floats = rows[indices[places]]
    return found


def _read_libraries(
    lines: list[str], path: Path
) -> tuple[list[Path], dict[str, Material], list[str]]:
    files, problems = [], []
    materials: dict[str, Material] = {}
    for line in dict.fromkeys(lines):
        # One name with spaces, as Blender writes it, or several.
        for name in re.split(r"(?i)(?<=\.mtl)\s+", line):
            file = referenced_file(path, name)
            try:
                materials |= _read_mtl(decode(read_limited(file), file), file)
                files.append(file)
            except InputError as error:
                problems.append(str(error))
    return files, materials, problems


def _opacity(words: list[str]) -> float:
    try:
        return min(max(float(words[-1].replace(",", ".")), 0.0), 1.0)
    except (ValueError, IndexError):
        return 1.0


def _read_mtl(text: str, path: Path) -> dict[str, Material]:
    materials: dict[str, Material] = {}
    name = None
    for number, line in enumerate(text.split("\n"), 1):
        keyword, rest = [*line.strip().split(None, 1), "", ""][:2]
        keyword = keyword.lower()
        words = rest.partition("#")[0].split()
        if keyword == "newmtl":
            name = " ".join(words)
            materials[name] = Material()
        elif name is not None and keyword == "kd":
            try:
                levels = [word.replace(",", ".") for word in words]
                if len(levels) == 1:  # a grey
                    levels *= 3
                color = parse_color(levels)
            except ValueError:
                raise file_error(path, f"Kd needs three numbers, not '{rest}'", number) from None
            materials[name] = replace(materials[name], color=color)
        elif name is not None and keyword == "d":
            materials[name] = replace(materials[name], opacity=_opacity(words))
        elif name is not None and keyword == "map_kd":
            texture = Texture(referenced_file(path, _MAP_OPTIONS.sub("", rest)))
            materials[name] = replace(materials[name], texture=texture)
    return materials
