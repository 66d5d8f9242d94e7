"""Terrain from an image or an elevation model, scaled as Gazebo scales it.

The terrain is centred on its frame, with the top row towards +y and the right towards +x. Each
pixel is a vertex. In an image, black lies at z = 0 and the brightest pixel, white or not, at the
full height; a colour image is read by its red channel. An elevation model spans the full height
from its lowest point to its highest, and cells without data lie at the lowest.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import file_error
from bm_sensors.formats.elevation import DRIVERS, read_elevations
from bm_sensors.formats.images import read_image
from bm_sensors.geometry.heightmap import Heightmap, grid_triangles

_LONGEST_SIDE = 4097


def read_heightmap(path: Path, size: Sequence[float]) -> Heightmap:
    """Read the terrain of a scenario's `shape`. An elevation model starts at z = 0.

    `size` is the extent along x and y, and the full height.
    """
    if path.suffix.lower() not in DRIVERS:
        return _terrain(path, _image_heights(path, size[2]), size)
    values, bands, georeferenced, _ = read_elevations(path, _LONGEST_SIDE)
    if georeferenced and bands > 1:
        raise file_error(path, f"it has {bands} bands, and an elevation model has one")
    # A TIFF that has no place on Earth and no gaps or negative values is an image.
    if not georeferenced and (values >= 0).all():
        return _terrain(path, _stretched(values, 0.0, size[2]), size)
    return _terrain(path, _stretched(values, float(np.nanmin(values)), size[2]), size)


def read_sdf_heightmap(path: Path, size: Sequence[float] | None) -> Heightmap:
    """Read the terrain of an SDF `<heightmap>`, before its `<pos>` moves it.

    As in gz-common's `Dem`, every TIFF is an elevation model. Its lowest point keeps its elevation,
    and an oblong one is padded to a square on the right or at the bottom, at that elevation.
    Without a `size`, an elevation model has its true size, and an image that of a metre's cube.
    """
    if path.suffix.lower() not in DRIVERS:
        size = size or (1, 1, 1)
        return _terrain(path, _image_heights(path, size[2]), size)
    values, bands, _, cell = read_elevations(path, _LONGEST_SIDE)
    if bands > 1:
        raise file_error(path, f"it has {bands} bands, and an elevation model has one")
    _check_grid(path, values)
    rows, columns = values.shape
    lowest = float(np.nanmin(values))
    side = max(rows, columns)
    if side > 2 * _LONGEST_SIDE:
        cause = f"padded to a square, it has {side} × {side} cells; crop it or scale it down"
        raise file_error(path, cause)
    size = size or (side * cell[0], side * cell[1], float(np.nanmax(values)) - lowest)
    heights = np.pad(_stretched(values, lowest, size[2]), ((0, side - rows), (0, side - columns)))
    return _terrain(path, heights + lowest, size)


def _image_heights(path: Path, height: float) -> Floats:
    values = read_image(path, _LONGEST_SIDE).color[..., 0].astype(float)
    if not np.isfinite(values).all() or values.min() < 0:
        raise file_error(path, "the image has negative or missing values; save it as a TIFF")
    return _stretched(values, 0.0, height)


def _stretched(values: Floats, lowest: float, height: float) -> Floats:
    """Scale heights so that `lowest` and the gaps are at 0, and the greatest at `height`."""
    span = float(np.nanmax(values)) - lowest
    heights: Floats = np.nan_to_num(values - lowest, copy=False) / (span or 1.0) * height
    return heights


def _check_grid(path: Path, values: Floats) -> None:
    rows, columns = values.shape
    if min(rows, columns) < 2:
        raise file_error(path, f"a heightmap has at least 2 × 2 pixels, not {columns} × {rows}")


def _terrain(path: Path, heights: Floats, size: Sequence[float]) -> Heightmap:
    """Make the mesh of heights whose rows run from the top of the image."""
    _check_grid(path, heights)
    rows, columns = heights.shape
    vertices = np.empty((rows, columns, 3))
    vertices[..., 0] = np.linspace(-0.5, 0.5, columns) * size[0]
    vertices[..., 1] = np.linspace(-0.5, 0.5, rows)[:, None] * size[1]
    vertices[..., 2] = heights[::-1]
    return Heightmap(vertices.reshape(-1, 3), grid_triangles(rows, columns), grid=(rows, columns))
