"""PLY, ASCII or binary, with its colours, normals and texture.

No library reads the ordinary files: trimesh refuses binary ones that mix triangles with quads, as
Blender writes them, and assimp's single precision rounds a survey's UTM coordinates to 0.5 m.
"""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Array, Ints
from bm_sensors.formats.meshes.files import check_size, referenced_file
from bm_sensors.formats.text import decode
from bm_sensors.geometry.appearance import Material, Texture, material_mesh, srgb_to_linear
from bm_sensors.geometry.polygons import Submesh, split_corners

_TYPES = {
    name: code
    for code, names in {
        "i1": "char int8",
        "u1": "uchar uint8",
        "i2": "short int16",
        "u2": "ushort uint16",
        "i4": "int int32",
        "u4": "uint uint32",
        "f4": "float float32",
        "f8": "double float64",
    }.items()
    for name in names.split()
}
_COLOR_SPELLINGS = ("red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass
class _PlyElement:
    """An element of the header. A property has one type, or for a list its length's type first."""

    name: str
    rows: int
    properties: dict[str, list[str]] = field(default_factory=dict)


def read_ply(data: bytes, path: Path) -> list[Submesh]:
    """Read the faces of a PLY file, as one nameless part."""
    declared = re.search(rb"element\s+face\s+(\d{1,30})", data[:65536])
    if declared:
        check_size(path, int(declared[1]))
    header, columns = _read_columns(data, path)
    vertices = np.column_stack([columns["vertex", axis][0] for axis in "xyz"]).astype(np.float64)
    faces = columns.get(("face", "vertex_indices")) or columns.get(("face", "vertex_index"))
    corners, counts = faces or (np.zeros(0), np.zeros(0))
    if corners.dtype.kind == "f" and (corners != np.floor(corners)).any():
        raise ValueError("a face's index is not a whole number")
    corners, counts = corners.astype(np.int64), counts.astype(np.int64)
    check_size(path, len(corners) - 2 * len(counts))
    places = split_corners(vertices, corners, counts)
    appearance = _appearance(columns, corners, counts, places)
    named = re.search(rb"(?im)^comment\s+TextureFile\s+(.+)", header)
    if named:
        appearance["materials"] = (
            Material(texture=Texture(referenced_file(path, named[1].decode(errors="replace")))),
        )
    return [Submesh("", material_mesh(vertices, corners[places], **appearance))]


def read_ply_points(data: bytes, path: Path) -> tuple[Array, Array | None]:
    """Return the vertices (n, 3) of a PLY file, and any colours (n, 3) from 0 to 255."""
    _, columns = _read_columns(data, path)
    points = np.column_stack([columns["vertex", axis][0] for axis in "xyz"])
    for names in map(str.split, _COLOR_SPELLINGS):
        if all(("vertex", name) in columns for name in names):
            colors = np.column_stack([columns["vertex", name][0] for name in names])
            return points, np.rint(colors * np.float32(255 / _white_level(colors))).astype(np.uint8)
    return points, None


def _read_columns(
    data: bytes, path: Path
) -> tuple[bytes, dict[tuple[str, str], tuple[Array, Array]]]:
    """The header, and by element and property, the values and each row's number of them."""
    if not re.match(rb"ply\s+(comment[^\n]*\n\s*)*format\s+binary", data):
        data = decode(data, path).encode()
    end = re.search(rb"^[ \t]*end_header[ \t]*\r?\n", data, re.MULTILINE)
    if not data.lstrip().startswith(b"ply") or end is None:
        raise ValueError("it has no complete PLY header")
    form, tables = _header(data[: end.start()].decode("latin-1"))
    body = memoryview(data)[end.end() :]
    if form == "ascii":
        # As doubles, text is read by the same code as binary data.
        numbers = (float(word) for line in io.BytesIO(body) for word in line.split())
        body = memoryview(np.fromiter(numbers, np.float64).tobytes())
    columns: dict[tuple[str, str], tuple[Array, Array]] = {}
    offset = 0
    for table in tables:
        offset = _read_table(table, body, offset, columns)
    if bytes(body[offset:]).strip():
        raise ValueError("it holds more data than its header declares")
    if any(("vertex", axis) not in columns for axis in "xyz"):
        raise ValueError("it has no vertices with x, y and z")
    return data[: end.start()], columns


def _appearance(
    columns: dict[tuple[str, str], tuple[Array, Array]], corners: Ints, counts: Ints, places: Ints
) -> dict[str, Any]:
    def at_corners(element: str, *spellings: str) -> Array | None:
        for names in map(str.split, spellings):
            found = [columns.get((element, name)) for name in names]
            if all(column and (column[1] == 1).all() for column in found):
                rows = corners if element == "vertex" else np.arange(len(counts)).repeat(counts)
                return np.column_stack([column[0] for column in found if column])[rows[places]]
        return None

    colors = at_corners("vertex", *_COLOR_SPELLINGS)
    if colors is None:
        colors = at_corners("face", *_COLOR_SPELLINGS)
    if colors is not None and colors.size:
        colors = srgb_to_linear(colors / _white_level(colors))
    uv = at_corners("vertex", "s t", "u v", "texture_u texture_v")
    listed = columns.get(("face", "texcoord"))
    if listed and len(listed[0]) == 2 * len(corners):
        uv = listed[0].reshape(-1, 2)[places]
    return {"colors": colors, "uv": uv, "normals": at_corners("vertex", "nx ny nz")}


def _white_level(colors: Array) -> int:
    """The value that stands for full brightness, which PLY does not state."""
    if colors.max() > 255:
        return 65_535
    if colors.dtype.kind in "iu" or colors.max() > 1:
        return 255
    return 1


def _header(text: str) -> tuple[str, list[_PlyElement]]:
    form = ""
    tables: list[_PlyElement] = []
    for line in text.split("\n"):
        match line.split():
            case ["format", name, _] if name in _BYTE_ORDERS:
                form = name
            case ["element", name, rows] if form and rows.isdecimal():
                tables.append(_PlyElement(name, int(rows)))
            case ["property", "list", *types, name] | ["property", *types, name] if (
                tables and len(types) in (1, 2) and set(types) <= _TYPES.keys()
            ):
                codes = ["f8" if form == "ascii" else _TYPES[kind] for kind in types]
                tables[-1].properties[name] = [_BYTE_ORDERS[form] + code for code in codes]
            case ["format" | "element" | "property", *_]:
                raise ValueError(f"its header line '{line.strip()}' is not understood")
    return form, tables


def _read_table(
    table: _PlyElement,
    body: memoryview,
    offset: int,
    columns: dict[tuple[str, str], tuple[Array, Array]],
) -> int:
    """Add each property's values and row lengths to `columns`, and return the table's end."""
    if not (table.properties and table.rows):
        return offset
    runs = []
    left = table.rows
    attempt = table.rows  # how many rows to try at once
    while left:
        # Rows whose lists are as long as the next row's are read together.
        layout = _row_layout(table, body, offset)
        count = min(left, attempt, (len(body) - offset) // layout.itemsize)
        run = np.frombuffer(body, layout, count, offset)
        for name, types in table.properties.items():
            if len(types) == 2:
                changes = np.flatnonzero(run[f"{name} length"] != run[f"{name} length"][0])
                if len(changes):
                    run = run[: changes[0]]
        runs.append(run)
        offset += run.nbytes
        left -= len(run)
        attempt = 2 * len(run) + 64
    for name in table.properties:
        values = np.concatenate([run[name].ravel() for run in runs])
        sizes = np.array([run[name][0].size for run in runs], np.int32)
        lengths = sizes.repeat([len(run) for run in runs])
        columns[table.name, name] = values, lengths
    return offset


def _row_layout(table: _PlyElement, body: memoryview, offset: int) -> np.dtype[np.void]:
    fields: list[tuple[str, str, tuple[int, ...]]] = []

    def add(name: str, code: str, length: int) -> None:
        nonlocal offset
        offset += int(code[-1]) * length
        if offset > len(body):
            raise ValueError(
                f"it is cut short: not all of its {table.rows} {table.name} rows exist"
            )
        fields.append((name, code, (length,)))

    for name, types in table.properties.items():
        length, start = 1, offset
        if len(types) == 2:
            add(f"{name} length", types[0], 1)
            length = np.frombuffer(body, types[0], 1, start).item()
            if length < 0 or length % 1:
                raise ValueError(f"a list of {name} has the length {length}")
        add(name, types[-1], int(length))
    return np.dtype(fields)
