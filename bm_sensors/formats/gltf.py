"""glTF 2 and GLB geometry, with node transforms applied, in the file's own axes."""

from __future__ import annotations

import io
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from bm_sensors.core.errors import InputError, file_error
from bm_sensors.formats.description import Mesh
from bm_sensors.formats.polygons import join, split_faces, transformed
from bm_sensors.formats.text import decode, read_bytes

GLTF_SUFFIXES = (".gltf", ".glb")
_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
_TRIANGLE_FAN = 6


def read_gltf(data: bytes, path: Path) -> Mesh:
    from trimesh.exchange.gltf import load_gltf

    header, chunk = _unpack(data, path)
    _refuse_unsupported(header, path)
    buffers = {}
    for index, buffer in enumerate(header.get("buffers", [])):
        if file := _buffer_file(buffer, path):
            try:
                buffers[str(index)] = read_bytes(file)
            except InputError as error:
                raise file_error(path, f"its buffer {error}") from None
        elif "uri" in buffer:
            continue
        else:
            buffers[str(index)] = chunk
        buffer["uri"] = str(index)
        if len(buffers[str(index)]) < buffer["byteLength"]:
            raise file_error(path, f"its buffer {file or index} is cut short")
    for node in header.get("nodes", []):
        # trimesh drops whatever hangs from a camera.
        node.pop("camera", None)
    stream = io.BytesIO(json.dumps(header).encode())
    loaded = load_gltf(stream, resolver=buffers, skip_materials=True)
    placed, parts = {loaded["base_frame"]: np.eye(4)}, []
    for edge in loaded["graph"]:
        matrix = placed[edge["frame_to"]] = placed[edge["frame_from"]] @ edge["matrix"]
        geometry = loaded["geometry"].get(edge.get("geometry"), {})
        if "faces" in geometry:
            vertices = np.asarray(geometry["vertices"], np.float64)
            corners = np.ravel(geometry["faces"]).astype(np.int64)
            triangles = split_faces(vertices, corners, np.full(len(corners) // 3, 3))
            parts.append(transformed(Mesh(vertices, triangles), matrix))
    return join(parts)


def buffer_files(path: Path) -> list[Path]:
    """The other files that hold the geometry of a mesh that has loaded. Only glTF has any."""
    if path.suffix.lower() not in GLTF_SUFFIXES:
        return []
    header, _ = _unpack(read_bytes(path), path)
    return [file for buffer in header.get("buffers", []) if (file := _buffer_file(buffer, path))]


def _unpack(data: bytes, path: Path) -> tuple[Any, bytes]:
    """The JSON header, and a GLB's binary chunk."""
    chunk = b""
    if data.startswith(b"glTF"):
        version, size, length = struct.unpack_from("<III", data.ljust(16, b"\xff"), 4)
        if len(data) < size:
            raise file_error(path, "the file is cut short")
        if version != 2:
            raise file_error(path, f"only glTF 2 is read, not version {version}")
        data, chunk = data[20 : 20 + length], data[28 + length : size]
    try:
        return json.loads(decode(data, path), parse_float=_number), chunk
    except json.JSONDecodeError as error:
        raise file_error(path, f"not valid glTF JSON: {error.msg}", error.lineno) from None


def _number(text: str) -> float:
    """glTF allows an index to be written as `1.0`."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _buffer_file(buffer: Any, path: Path) -> Path | None:
    uri = buffer.get("uri", "data:")
    if uri.startswith("data:"):
        return None
    return path.parent / (uri if (path.parent / uri).exists() else unquote(uri))


def _refuse_unsupported(header: Any, path: Path) -> None:
    """trimesh would return zeros or nothing for these, without an error."""
    found = sorted(_COMPRESSIONS.intersection(header.get("extensionsRequired", [])))
    if "EXT_mesh_gpu_instancing" in header.get("extensionsUsed", []):
        found.append("EXT_mesh_gpu_instancing")
    for primitive in (p for mesh in header.get("meshes", []) for p in mesh["primitives"]):
        positions = header["accessors"][primitive["attributes"]["POSITION"]]
        if primitive.get("mode") == _TRIANGLE_FAN:
            found.append("triangle fans")
        if "sparse" in positions or "bufferView" not in positions:
            found.append("sparse positions")
        if positions.get("normalized"):
            found.append("quantised positions")
    if found:
        raise file_error(path, f"glTF with {found[0]} is not supported; export plain triangles")
