"""An entity's `map`: the cells of an occupancy map, raised into walls."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator

from bm_sensors.core.arrays import Bools, Ints
from bm_sensors.core.errors import file_error
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import Positive, Settings
from bm_sensors.formats.description import Description
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.occupancy import FREE, OCCUPIED, read_occupancy
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Box, Mesh, Shape

_MAX_BLOCKS = 400_000
_FLOOR_THICKNESS = 0.1
_NO_YAW = 1e-6  # rad


class MapSettings(Settings):
    """An occupancy map, whose frame is the entity's. Its occupied cells become walls."""

    file: str
    """The map's YAML file, as a path or URI."""
    height: Positive = 2.0
    """Of the walls, from z = 0, m."""
    unknown: Literal["open", "wall"] = "open"
    """What unknown cells become."""
    floor: bool = False
    """Add a floor under the whole map, with its top at z = 0."""

    def describe(self, name: str, locator: Locator, base: Path) -> Description:
        """Read the map, and return its walls as one link called `name`."""
        path = locator.resolve(self.file, base)
        grid = read_occupancy(path)
        x, y, yaw = grid.origin
        corner = Pose(np.array((x, y, 0.0)))
        solid = grid.cells != FREE if self.unknown == "wall" else grid.cells == OCCUPIED
        blocks = _blocks(solid, path)
        shapes, warnings = [], grid.warnings
        if abs(math.remainder(yaw, math.tau)) > _NO_YAW:
            warnings += (
                f"{path}: the yaw in its origin, {yaw:g} rad, is not applied, as AMCL and the "
                "costmaps ignore it, although rviz draws it; to turn the walls, give a pose",
            )
        if len(blocks):
            walls = _raised(blocks, grid.resolution, self.height)
            shapes.append(Shape("walls", walls, corner))
        else:
            warnings += (f"{path} has no occupied cell, so there are no walls",)
        if self.floor:
            depth, width = (count * grid.resolution for count in solid.shape)
            centre = corner @ Pose(np.array((width, depth, -_FLOOR_THICKNESS)) / 2)
            slab = Box((width, depth, _FLOOR_THICKNESS))
            shapes.append(Shape("floor", slab, centre, (0.45, 0.45, 0.45)))
        link = Link(name, tuple(shapes), tuple(shapes))
        return Description((link,), files=grid.files, warnings=warnings)


def _from_path(value: object) -> object:
    return {"file": value} if isinstance(value, str) else value


Map = Annotated[MapSettings, BeforeValidator(_from_path, json_schema_input_type=str | MapSettings)]


def _blocks(solid: Bools, path: Path) -> Ints:
    """Rectangles that tile the solid cells: (n, 2 corners, column and row).

    Each row is cut into runs, and a run that repeats in the next row grows into it.
    """
    edges = np.diff(solid, axis=1, prepend=False, append=False)
    blocks = None
    if np.count_nonzero(edges) <= 20 * _MAX_BLOCKS:
        rows, columns = np.nonzero(edges)
        runs = np.stack((rows[::2], columns[::2], columns[1::2]))
        row, left, right = runs[:, np.lexsort(runs)]
        begins = np.ones(len(row), bool)
        begins[1:] = (np.diff(row) != 1) | (np.diff(left) != 0) | (np.diff(right) != 0)
        corners = (left[begins], row[begins], right[begins], row[np.roll(begins, -1)] + 1)
        blocks = np.stack(corners, axis=1).reshape(-1, 2, 2)
    if blocks is None or len(blocks) > _MAX_BLOCKS:
        cause = f"its walls need more than {_MAX_BLOCKS:,} blocks; despeckle, crop or coarsen it"
        raise file_error(path, cause)
    return blocks


def _raised(blocks: Ints, resolution: float, height: float) -> Mesh:
    """Return a mesh with a closed box on each block."""
    cube = triangulate(Box((1.0, 1.0, 1.0)))
    far = cube.vertices > 0
    vertices = np.empty((len(blocks), 8, 3))
    vertices[..., :2] = np.where(far[:, :2], blocks[:, None, 1], blocks[:, None, 0]) * resolution
    vertices[..., 2] = far[:, 2] * height
    triangles = (
        cube.triangles.astype(np.int32) + 8 * np.arange(len(blocks), dtype=np.int32)[:, None, None]
    )
    return Mesh(vertices.reshape(-1, 3), triangles.reshape(-1, 3))
