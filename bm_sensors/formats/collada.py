"""COLLADA geometry: `unit` and node matrices apply and `up_axis` does not, as in rviz."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import file_error
from bm_sensors.formats.description import Mesh
from bm_sensors.formats.polygons import join, split_faces, transformed
from bm_sensors.formats.text import decode_loosely
from bm_sensors.formats.xml_file import parse_xml

# Removed before pycollada sees them, so that a fault in one cannot stop the geometry loading.
_IRRELEVANT = (
    *("asset", "extra", "bind_material", "instance_camera", "instance_light"),
    *("lines", "linestrips", "library_images", "library_effects", "library_materials"),
    *("library_animations", "library_cameras", "library_lights"),
)
_NUMBERS = ("float_array", "matrix", "translate", "rotate", "scale", "bind_shape_matrix")


def read_collada(data: bytes, path: Path) -> Mesh:
    import collada

    root = parse_xml(decode_loosely(data, path), path)
    if etree.QName(root).localname != "COLLADA":
        raise file_error(path, "not a COLLADA file: its root element is not <COLLADA>")
    unit = _unit(root, path)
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
    return join([part for node in (scene.nodes if scene else ()) for part in _parts(node, X_root)])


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
    """Drop normals and texture coordinates, which exporters often get wrong."""
    position = mesh.find("{*}vertices/{*}input[@semantic='POSITION']")
    if position is None:
        return
    for source in mesh.findall("{*}source"):
        if f"#{source.get('id')}" != position.get("source"):
            mesh.remove(source)
            continue
        for array in source.iter("{*}float_array"):
            # pycollada would turn NaN into zero.
            if re.search("nan|inf|#", array.text or "", re.IGNORECASE):
                raise file_error(path, "a vertex is NaN or infinite", array.sourceline)
    for column in mesh.findall("*/{*}input"):
        if column.get("semantic") in ("POSITION", "VERTEX"):
            continue
        if "offset" in column.attrib:
            # Its indices are interleaved with the vertices'. pycollada skips those of colours.
            column.attrib.update({"semantic": "COLOR", "source": position.get("source")})
        else:
            column.getparent().remove(column)


def _parts(node: Any, matrix: Floats) -> Iterator[Mesh]:
    if hasattr(node, "children"):
        for child in node.children:
            yield from _parts(child, matrix @ node.matrix)
        return
    geometry = getattr(node, "geometry", None)
    if controller := getattr(node, "controller", None):
        geometry = getattr(controller, "geometry", None) or controller.source_geometry
        matrix = matrix @ getattr(controller, "bind_shape_matrix", np.eye(4))
    for primitive in geometry.primitives if geometry else ():
        if len(primitive):
            vertices = np.asarray(primitive.vertex, np.float64)
            corners = np.ravel(primitive.vertex_index).astype(np.int64)
            counts = np.asarray(getattr(primitive, "vcounts", np.full(len(corners) // 3, 3)))
            yield transformed(Mesh(vertices, split_faces(vertices, corners, counts)), matrix)
