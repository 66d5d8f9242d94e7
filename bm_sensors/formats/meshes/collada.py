"""COLLADA through pycollada: `unit` and node matrices apply and `up_axis` does not, as in rviz.

pycollada keeps numbers in single precision, which rounds UTM coordinates to 0.5 m. So positions
and translations are taken from the elements that it points to.
"""

from __future__ import annotations

import io
import math
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from lxml import etree

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import file_error
from bm_sensors.formats.meshes.collada_materials import ColladaMaterials
from bm_sensors.formats.meshes.files import check_size
from bm_sensors.formats.xml.parsing import parse_xml
from bm_sensors.geometry.appearance import material_mesh
from bm_sensors.geometry.polygons import Submesh, split_corners, transformed
from bm_sensors.geometry.shapes import Mesh

# Removed before pycollada sees them, so that an error in one cannot stop the geometry loading.
_IRRELEVANT = (
    *("asset", "extra", "bind_material", "instance_camera", "instance_light"),
    *("lines", "linestrips", "library_images", "library_effects", "library_materials"),
    *("library_animations", "library_cameras", "library_lights"),
)
_NUMBERS = ("float_array", "matrix", "translate", "rotate", "scale", "bind_shape_matrix")
NODE_MARK = "bm_node"  # an attribute that takes a node's number through pycollada


class ColladaPart(NamedTuple):
    """One use of a primitive, whose `mesh` is yet to be placed by `matrix`."""

    name: str  # of its nearest named node
    mesh: Mesh
    matrix: Floats
    node: int  # the `NODE_MARK` of the nearest node that has one, or 0
    instance: Any  # the element that places it
    positions: Ints  # for each vertex of the mesh, its number in the geometry


def read_collada(data: bytes, path: Path) -> list[Submesh]:
    """Read the primitives of a COLLADA file's scene, each named after its nearest named node."""
    root, unit = open_collada(data, path)
    parts = collada_parts(root, path, unit)
    return [Submesh(part.name, transformed(part.mesh, part.matrix)) for part in parts]


def open_collada(data: bytes, path: Path) -> tuple[Any, float]:
    """Parse a COLLADA file, and return its root element and its unit in metres."""
    declared = re.finditer(
        rb'<(?:triangles|polylist|polygons)\s[^<>]{0,999}?count="(\d{1,30})', data
    )
    check_size(path, sum(int(match[1]) for match in declared))
    root = parse_xml(data, path)
    if etree.QName(root).localname != "COLLADA":
        raise file_error(path, "not a COLLADA file: its root element is not <COLLADA>")
    return root, _unit(root, path)


def collada_parts(root: Any, path: Path, unit: float) -> Iterator[ColladaPart]:
    """Yield the primitives of the scene. All but the geometry is stripped from `root`."""
    import collada

    materials = ColladaMaterials(root, path)
    etree.strip_elements(root, *(f"{{*}}{tag}" for tag in _IRRELEVANT))
    for holed in root.iter("{*}ph"):
        cause = "polygons with holes are not supported; export triangles"
        raise file_error(path, cause, holed.sourceline)
    for numbers in root.iter(*(f"{{*}}{tag}" for tag in _NUMBERS)):
        # Some exporters write the decimal comma of their locale.
        numbers.text = (numbers.text or "").replace(",", ".")
    for mesh in root.iter("{*}mesh"):
        _keep_positions(mesh, path)
    document = collada.Collada(io.BytesIO(etree.tostring(root)))
    scene = document.scene or next(iter(document.scenes), None)
    X_root = np.diag([unit, unit, unit, 1.0])
    nodes = scene.nodes if scene else ()
    known: dict[int, tuple[int, int]] = {}
    sizes = [_size(node, known) for node in nodes]
    check_size(path, sum(triangles for triangles, _ in sizes), sum(parts for _, parts in sizes))
    positions = cache(_positions)
    for node in nodes:
        yield from _parts(node, "", 0, X_root, materials, positions)


def _unit(root: Any, path: Path) -> float:
    element = root.find("{*}asset/{*}unit")
    text = "1" if element is None else element.get("meter", "1")
    try:
        unit = float(text.replace(",", "."))
    except ValueError:
        unit = math.nan
    if not 0 < unit < math.inf:
        cause = f"the unit must be a positive number of metres, not '{text}'"
        raise file_error(path, cause, element.sourceline)
    return unit


def _keep_positions(mesh: Any, path: Path) -> None:
    """Hide normals and texture coordinates from pycollada, which would refuse faulty ones."""
    position = mesh.find("{*}vertices/{*}input[@semantic='POSITION']")
    if position is None:
        return
    for source in mesh.findall("{*}source"):
        if f"#{source.get('id')}" != position.get("source"):
            mesh.remove(source)
            continue
        for array in source.iter("{*}float_array"):
            # pycollada would turn NaN into zero.
            text = (array.text or "").lower()
            if "nan" in text or "inf" in text or "#" in text:
                raise file_error(path, "a vertex is NaN or infinite", array.sourceline)
    for column in mesh.findall("*/{*}input"):
        if column.get("semantic") in ("POSITION", "VERTEX"):
            continue
        if "offset" in column.attrib:
            # Its indices are interleaved with the vertices'. pycollada skips those of colours.
            column.attrib.update({"semantic": "COLOR", "source": position.get("source")})
        else:
            column.getparent().remove(column)


def _size(node: Any, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """Its triangles and parts, without placing them: nodes that reuse others multiply fast."""
    if id(node) not in known:
        below = [_size(child, known) for child in getattr(node, "children", ())]
        for primitive in _primitives(node):
            corners = np.size(primitive.vertex_index)
            below.append((max(corners - 2 * len(primitive), 0), 1))
        known[id(node)] = sum(size[0] for size in below), 1 + sum(size[1] for size in below)
    return known[id(node)]


def _primitives(node: Any) -> list[Any]:
    geometry = getattr(node, "geometry", None)
    controller = getattr(node, "controller", None)
    if controller:
        geometry = getattr(controller, "geometry", None) or controller.source_geometry
    if not geometry:
        return []
    return [primitive for primitive in geometry.primitives if len(primitive)]


def _positions(mesh: Any) -> Floats:
    """The numbers of a `<mesh>`'s positions, which are the only source that it has kept."""
    return np.fromstring(mesh.findtext("{*}source/{*}float_array"), np.float64, sep=" ")


def _matrix(node: Any) -> Floats:
    """A node's pose in its parent."""
    matrix = np.eye(4)
    for transform in getattr(node, "node", node).transforms:  # An instance stands for its node.
        step = np.array(transform.matrix, np.float64)
        element = transform.xmlnode
        if etree.QName(element).localname == "matrix":
            step = np.array(element.text.split(), np.float64).reshape(4, 4)
        elif etree.QName(element).localname == "translate":
            step[:3, 3] = np.array(element.text.split(), np.float64)
        matrix = matrix @ step
    return matrix


def _parts(
    node: Any,
    name: str,
    number: int,
    matrix: Floats,
    materials: ColladaMaterials,
    positions: Callable[[Any], Floats],
) -> Iterator[ColladaPart]:
    children = getattr(node, "children", ())
    if children:
        inner = node.xmlnode.get("name", name)
        placed = matrix @ _matrix(node)
        marked = int(node.xmlnode.get(NODE_MARK, number))
        for child in children:
            yield from _parts(child, inner, marked, placed, materials, positions)
    matrix = matrix @ getattr(getattr(node, "controller", None), "bind_shape_matrix", np.eye(4))
    for primitive in _primitives(node):
        vertices = positions(primitive.xmlnode.getparent()).reshape(primitive.vertex.shape)
        corners = np.ravel(primitive.vertex_index).astype(np.int64)
        counts = np.asarray(getattr(primitive, "vcounts", np.full(len(corners) // 3, 3)))
        places = split_corners(vertices, corners, counts)
        used = np.arange(len(vertices))
        if len(corners) < len(vertices):  # pieces often share one long list of vertices
            used, corners = np.unique(corners, return_inverse=True)
            vertices = vertices[used]
        mesh = material_mesh(
            vertices, corners[places], **materials.appearance_of(node, primitive, places)
        )
        yield ColladaPart(name, mesh, matrix, number, node.xmlnode, used)
