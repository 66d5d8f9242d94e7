"""glTF 2 and GLB, in the file's own axes.

trimesh decodes the geometry and places the nodes. It is not shown the materials, because it drops
texture transforms, which tile most floors and walls, and says nothing of a missing image.
"""

from __future__ import annotations

import base64
import io
import json
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.core.errors import file_error
from bm_sensors.formats.meshes.files import check_size, read_limited, referenced_file
from bm_sensors.formats.text import decode
from bm_sensors.geometry.appearance import Material, Texture, material_mesh, parse_color
from bm_sensors.geometry.shapes import Mesh

GLTF_SUFFIXES = (".gltf", ".glb")
# trimesh would give zeros, or a single copy, for these.
_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
_INSTANCING = {"EXT_mesh_gpu_instancing"}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6


class GltfPart(NamedTuple):
    """One use of a primitive, whose `mesh` is yet to be placed by `matrix`."""

    name: str  # of its node
    mesh: Mesh
    matrix: Floats
    node: int
    primitive: Any  # as the header has it
    positions: Ints  # for each vertex of the mesh, its row in the primitive's attributes


class GltfFile:
    """The JSON header and the buffers of a glTF or GLB file."""

    def __init__(self, data: bytes, path: Path) -> None:
        header, chunk = _unpack(data, path)
        # A file that only offers compression also holds plain data.
        needed = set(header.get("extensionsRequired", []))
        needed |= _INSTANCING.intersection(header.get("extensionsUsed", []))
        unsupported = needed & (_COMPRESSIONS | _INSTANCING)
        if unsupported:
            cause = f"glTF with {min(unsupported)} is not supported; export plain triangles"
            raise file_error(path, cause)
        if any("sparse" in accessor for accessor in header.get("accessors", [])):
            cause = "glTF with sparse accessors is not supported; export without them"
            raise file_error(path, cause)
        self.path = path
        self.header = header
        self.buffers = [_buffer(buffer, chunk, path) for buffer in header.get("buffers", [])]

    def parts(self) -> list[GltfPart]:
        """Read the primitives of its scene."""
        header, buffers, path = self.header, self.buffers, self.path
        primitives = []
        for mesh in header.get("meshes", []):
            mesh["primitives"] = [p for p in mesh["primitives"] if p.get("mode", 4) >= _TRIANGLES]
            primitives += mesh["primitives"]

        geometries, graph = _geometry(header, buffers)
        by_key = dict(zip(geometries, primitives, strict=True))
        meshes = {key: _mesh(geometries[key], by_key[key], header, buffers, path) for key in by_key}
        placed = [(node, *graph[node]) for node in graph.nodes_geometry]
        check_size(path, sum(len(meshes[key][0].triangles) for _, _, key in placed), len(placed))
        parts = []
        for node, matrix, key in placed:
            # A mesh of several primitives has them as children of its node.
            owner = int(node if node.isdecimal() else graph.transforms.parents[node])
            name = header["nodes"][owner].get("name", "")
            mesh, positions = meshes[key]
            parts.append(GltfPart(name, mesh, matrix, owner, by_key[key], positions))
        return parts


def buffer_files(path: Path) -> list[Path]:
    """List the other files that hold the geometry of a mesh that has loaded, as glTF has."""
    if path.suffix.lower() not in GLTF_SUFFIXES:
        return []
    header, _ = _unpack(read_limited(path), path)
    files = [_buffer_file(buffer, path) for buffer in header.get("buffers", [])]
    return [file for file in files if file]


def _geometry(header: Any, buffers: list[bytes]) -> tuple[dict[str, Any], Any]:
    """trimesh's arrays for each primitive, and its scene graph, whose nodes are numbered."""
    from trimesh.exchange.gltf import load_gltf
    from trimesh.scene.transforms import SceneGraph

    def bare(primitive: Any) -> Any:
        # Attributes that start with an underscore come back as they are.
        attributes = {f"_{name}": index for name, index in primitive["attributes"].items()}
        attributes["POSITION"] = attributes.pop("_POSITION")
        mode = min(primitive.get("mode", _TRIANGLES), _STRIP)
        return _only(primitive, "indices") | {"attributes": attributes, "mode": mode}

    placement = ("children", "mesh", "matrix", "translation", "rotation", "scale")
    document = _only(header, "asset", "accessors", "bufferViews", "scenes", "scene")
    document["nodes"] = [_only(node, *placement) for node in header.get("nodes", [])]
    document["meshes"] = [
        {"primitives": [bare(primitive) for primitive in mesh["primitives"]]}
        for mesh in header.get("meshes", [])
    ]
    files: Any = {str(index): buffer for index, buffer in enumerate(buffers)}
    document["buffers"] = [{"uri": name} for name in files]
    loaded = load_gltf(io.BytesIO(json.dumps(document).encode()), files)
    graph = SceneGraph(repair_rigid=None)
    for edge in loaded["graph"]:
        graph.update(**edge)
    return loaded["geometry"], graph


def _mesh(
    arrays: Any, primitive: Any, header: Any, buffers: list[bytes], path: Path
) -> tuple[Mesh, Ints]:
    """A primitive's mesh, and which of its vertices that has."""
    triangles = np.array(arrays["faces"], np.int64).reshape(-1, 3)
    if primitive.get("mode") == _FAN:  # It was decoded as a strip.
        triangles[1::2] = triangles[1::2, ::-1]
        triangles[:, 0] = triangles[:1, 0]
    # Primitives often share one long list of vertices.
    used, corners = np.unique(triangles, return_inverse=True)
    vertices = np.asarray(arrays["vertices"], np.float64)[used]

    def at_corners(name: str, width: int) -> Array | None:
        if name not in primitive["attributes"]:
            return None
        values: Array = arrays["vertex_attributes"][f"_{name}"][triangles][..., :width]
        if values.dtype.kind == "f":
            return values
        return values / np.iinfo(values.dtype).max

    try:
        appearance: dict[str, Any] = {"normals": at_corners("NORMAL", 3)}
        appearance["colors"] = at_corners("COLOR_0", 3)
        if "material" in primitive:
            material = header["materials"][primitive["material"]]
            name = str(material.get("name") or f"material_{primitive['material']}")
            color, opacity, mapping = _base_color(material)
            texture = None
            if mapping is not None:
                uv = at_corners(f"TEXCOORD_{mapping.get('texCoord', 0)}", 2)
                appearance["uv"] = _texture_coordinates(uv, mapping)
                texture = _texture(header, mapping["index"], buffers, path)
            appearance["materials"] = (Material(color, texture, color, opacity, name),)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        appearance = {
            "problems": (f"{path}: a material or its coordinates are not valid: {error!r}",)
        }
    return material_mesh(vertices, corners.reshape(-1, 3), **appearance), used


def _base_color(material: Any) -> tuple[Any, float, Any]:
    """A material's linear colour, its opacity, and its reference to a texture, if it has one."""
    older = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
    base = material.get("pbrMetallicRoughness", {})
    factor = base.get("baseColorFactor", older.get("diffuseFactor", (1, 1, 1, 1)))
    opacity = float(factor[3]) if material.get("alphaMode") == "BLEND" else 1.0
    mapping = base.get("baseColorTexture", older.get("diffuseTexture"))
    return parse_color(factor, srgb=False), opacity, mapping


def _texture_coordinates(uv: Any, mapping: Any) -> Any:
    """After the mapping's transform, and from the image's bottom left corner."""
    change = mapping.get("extensions", {}).get("KHR_texture_transform", {})
    cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
    uv = (uv * change.get("scale", 1)) @ [[cos, -sin], [sin, cos]] + change.get("offset", 0)
    return uv * (1, -1) + (0, 1)


def _texture(header: Any, index: int, buffers: list[bytes], path: Path) -> Texture:
    image = header["images"][header["textures"][index]["source"]]
    if "uri" in image and not image["uri"].startswith("data:"):
        return Texture(referenced_file(path, image["uri"]))
    if "bytes" not in image and "bufferView" in image:  # Kept, as many primitives share an image.
        view = header["bufferViews"][image["bufferView"]]
        start = view.get("byteOffset", 0)
        image["bytes"] = buffers[view["buffer"]][start : start + view["byteLength"]]
    elif "bytes" not in image:
        image["bytes"] = _embedded(image["uri"])
    return Texture(path, image["bytes"])


def _unpack(data: bytes, path: Path) -> tuple[Any, bytes]:
    """The JSON header, and a GLB's binary chunk."""
    chunk = b""
    if data.startswith(b"glTF"):
        version, size, length = struct.unpack_from("<III", data, 4)
        if len(data) < size:
            raise file_error(path, "the file is cut short")
        if version != 2:
            raise file_error(path, f"only glTF 2 is read, not version {version}")
        chunk = data[28 + length : size]
        data = data[20 : 20 + length]
    header = json.loads(decode(data, path))
    stated = str(header.get("asset", {}).get("version", "2.0"))
    if stated.partition(".")[0] != "2":
        raise file_error(path, f"only glTF 2 is read, not version {stated}")
    return header, chunk


def _buffer(buffer: Any, chunk: bytes, path: Path) -> bytes:
    file = _buffer_file(buffer, path)
    if file:
        chunk = read_limited(file)
    elif "uri" in buffer:
        chunk = _embedded(buffer["uri"])
    if len(chunk) < buffer["byteLength"]:
        raise file_error(path, f"its buffer {file or 'data'} is cut short")
    return chunk


def _buffer_file(buffer: Any, path: Path) -> Path | None:
    uri = buffer.get("uri", "data:")
    if uri.startswith("data:"):
        return None
    return referenced_file(path, uri)


def _embedded(uri: str) -> bytes:
    return base64.b64decode(uri.partition(",")[2])


def _only(mapping: Any, *keys: str) -> dict[str, Any]:
    return {key: mapping[key] for key in keys if key in mapping}
