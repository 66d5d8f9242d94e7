"""SDF geometry that is drawn on the floor: polylines, images and roads."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import InputError
from bm_sensors.formats.images import read_image
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.polygons import extrude
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Box, Mesh

_MAX_BOXES = 500_000


def read_polylines(polylines: list[Element], context: ReadContext) -> Mesh | None:
    """Extrude outlines into one prism. One inside another is a hole.

    The first `<polyline>` gives the height.
    """
    outlines: list[Floats] = []
    for polyline in polylines:
        points = np.array([p.numbers(None, 2) for p in polyline.all("point")]).reshape(-1, 2)
        # Files often repeat the first point to close the outline.
        points = points[(points != np.roll(points, -1, axis=0)).any(1)]
        if len(points) < 3:
            raise polyline.error("a <polyline> needs three or more different points")
        outlines.append(points)
    height, *_ = (polyline.value("height", 1.0) for polyline in polylines)
    if not context.has_size(polylines[0], height):
        return None
    mesh = extrude(outlines, height)
    if not len(mesh.triangles):
        raise polylines[0].error("the outlines of a <polyline> must not cross")
    return mesh


def read_image_walls(image: Element, base: Path, context: ReadContext) -> Mesh | None:
    """Raise boxes on the dark pixels of an `<image>`. Columns run along +x, and rows +y."""
    uri = image.child("uri")
    path = context.file(uri, base)
    try:
        pixels = read_image(path)
    except InputError as error:
        raise uri.error(str(error)) from None
    scale, height = image.value("scale", 1.0), image.value("height", 1.0)
    grey = pixels.color.mean(axis=2) * (255 / pixels.full)
    solid = grey <= image.value("threshold", 200)
    if not context.has_size(image, scale, height) or not solid.any():
        return None
    # Each run of dark pixels in a row is one box.
    edges = np.diff(solid.astype(np.int8), axis=1, prepend=0, append=0)
    rows, starts = np.nonzero(edges == 1)
    _, ends = np.nonzero(edges == -1)
    if len(rows) > _MAX_BOXES:
        raise uri.error(f"the image would make more than {_MAX_BOXES:,} boxes; scale it down")
    corners = np.column_stack([starts, rows, np.zeros(len(rows))])
    sizes = np.column_stack([ends - starts, np.ones((len(rows), 2))])
    cube = triangulate(Box((1, 1, 1)))
    vertices = (corners[:, None] + (cube.vertices + 0.5) * sizes[:, None]) * (scale, scale, height)
    triangles = cube.triangles + len(cube.vertices) * np.arange(len(rows))[:, None, None]
    return Mesh(vertices.reshape(-1, 3), triangles.reshape(-1, 3))


def read_road(road: Element, context: ReadContext) -> Mesh | None:
    """Make a strip along the points of a `<road>`, with mitred bends."""
    points = np.array([point.numbers(None, 3) for point in road.all("point")]).reshape(-1, 3)
    is_new = np.diff(points[:, :2], axis=0, prepend=np.inf).any(axis=1)
    points = points[is_new]
    if len(points) < 2:
        context.warn(road, "a <road> without two different points is left out")
        return None
    along = np.diff(points[:, :2], axis=0)
    left = along[:, ::-1] * (-1, 1) / np.linalg.norm(along, axis=1, keepdims=True)
    before, after = np.vstack([left[:1], left]), np.vstack([left, left[-1:]])
    # A hairpin's mitre would have no end.
    mitre = (before + after) / np.maximum(1 + (before * after).sum(axis=1, keepdims=True), 0.25)
    half = np.column_stack([mitre, np.zeros(len(points))]) * road.value("width", 1.0) / 2
    vertices = np.stack([points + half, points - half], axis=1).reshape(-1, 3)
    triangles = 2 * np.arange(len(along))[:, None] + np.array([0, 1, 3, 0, 3, 2])
    return Mesh(vertices, triangles.reshape(-1, 3))
