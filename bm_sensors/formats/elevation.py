"""Digital elevation models, such as GeoTIFFs, read by GDAL."""

from __future__ import annotations

import math
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import file_error
from bm_sensors.formats.text import read_bytes, read_text

# GDAL's driver for each suffix. Left to choose, it also opens formats that refer to the network.
DRIVERS = {
    ".tif": "GTiff",
    ".tiff": "GTiff",
    ".dem": "USGSDEM",
    ".asc": "AAIGrid",
    ".hgt": "SRTMHGT",
    ".dt0": "DTED",
    ".dt1": "DTED",
    ".dt2": "DTED",
}
_KNOWN = sorted(set(DRIVERS.values()))  # as a suffix does not always tell the truth
_EARTH_RADIUS = 6_371_000.0  # m
_USUAL_NODATA = -9999  # which Gazebo assumes where a file states none


class Elevations(NamedTuple):
    """A raster's first band, with rows from the top and NaN where it has no data."""

    values: Floats
    bands: int
    georeferenced: bool
    cell: tuple[float, float]  # along x and y, m; 1 without a georeference


def read_elevations(path: Path, side: int) -> Elevations:
    """Read a raster. One with more cells than `side` × `side` is refused before it is decoded."""
    from rasterio.errors import NotGeoreferencedWarning, RasterioError
    from rasterio.io import MemoryFile

    suffix = path.suffix.lower()
    data = read_text(path).encode() if suffix == ".asc" else read_bytes(path)
    if not data:
        raise file_error(path, "the file is empty")
    # An SRTM tile has its place in its name.
    name = path.name if suffix == ".hgt" else f"terrain{suffix}"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            with MemoryFile(data, filename=name) as file, file.open(_KNOWN) as raster:
                if raster.width * raster.height > side * side:
                    cause = f"it has more cells than {side} × {side}; crop it or scale it down"
                    raise file_error(path, cause)
                stored = raster.read(1)
                nodata = raster.nodata
                bands = raster.count
                georeferenced = raster.crs is not None or not raster.transform.is_identity
                cell = _cell(raster)
    except RasterioError:
        cause = f"it is damaged, cut short or not an elevation model in {DRIVERS[suffix]} format"
        raise file_error(path, cause) from None

    values = stored.astype(float)
    if nodata is None:
        values[values <= _USUAL_NODATA] = np.nan
    else:
        values[stored == np.array(nodata).astype(stored.dtype)] = np.nan
    values[np.isinf(values)] = np.nan
    if np.isnan(values).all():
        raise file_error(path, "it holds no elevation: every cell is marked as having no data")
    return Elevations(values, bands, georeferenced, cell)


def _cell(raster: Any) -> tuple[float, float]:
    """The size of a cell in metres. Degrees are taken on a sphere, at the raster's top edge."""
    x, y = raster.res
    crs = raster.crs
    if crs and crs.is_geographic:
        degree = math.radians(crs.to_dict().get("R", _EARTH_RADIUS))
        return x * degree * math.cos(math.radians(raster.bounds.top)), y * degree
    if crs and crs.is_projected:
        _, metres = crs.linear_units_factor
        return x * metres, y * metres
    return x, y
