"""The Earth's magnetic field by the World Magnetic Model, and the field of a dipole. In tesla."""

from __future__ import annotations

import datetime
from functools import lru_cache
from itertools import product

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.world.environment.georeference import Georeference

_CELL = 1000.0  # m, over which the field is linear to well within 0.1 nT
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_DEFAULT_DATE = datetime.date(2025, 1, 1)
_YEARS = range(2010, 2030)


class EarthField:
    """The Earth's field along the world's axes, on the georeference's date.

    The model is too slow to ask for every sample, so it is interpolated in a lattice.
    """

    def __init__(self, place: Georeference) -> None:
        from pygeomag import GeoMag, calculate_decimal_year

        date = place.date or _DEFAULT_DATE
        if date.year not in _YEARS:
            raise setting_error(
                f"the World Magnetic Model covers {_YEARS[0]} to {_YEARS[-1]}, but the "
                f"georeference's date is {date}; change it, or give earth_field"
            )
        self._model, self._year = GeoMag(base_year=date.year), calculate_decimal_year(date)
        self._origin = (place.latitude_deg, place.longitude_deg, place.altitude)
        self._R_EW = place.R_EW
        self._node = lru_cache(256)(self._exact)
        self._cell = lru_cache(16)(self._corners)

    def at(self, places: Floats) -> Floats:
        """Return the field (n, 3) at places (n, 3) in the world."""
        cells, parts = np.divmod(places, _CELL)
        parts = parts[:, None] / _CELL
        weights = np.where(_CORNERS, parts, 1 - parts).prod(2)
        corners = np.array([self._cell(*cell) for cell in cells.tolist()])
        field: Floats = (weights[..., None] * corners).sum(1)
        return field

    def _corners(self, *cell: float) -> Floats:
        return np.array([self._node(*node) for node in ((cell + _CORNERS) * _CELL).tolist()])

    def _exact(self, *place: float) -> tuple[float, float, float]:
        import pymap3d

        geodetic = pymap3d.enu2geodetic(*self._R_EW @ place, *self._origin)
        latitude, longitude, altitude = map(float, geodetic)
        found = self._model.calculate(latitude, longitude, altitude / 1000, self._year)
        # North and up, there, are not those of the world's origin.
        fixed = pymap3d.enu2uvw(found.y, found.x, -found.z, latitude, longitude)
        x, y, z = self._R_EW.T @ pymap3d.uvw2enu(*fixed, *self._origin[:2])
        return x * 1e-9, y * 1e-9, z * 1e-9


def dipole_field(moment: Floats, away: Floats, radius: float) -> Floats:
    """Return a dipole's field at the offsets `away` (n, 3) from it.

    B = 1e-7 · (3(m·r̂)r̂ − m) / r³, or within `radius` that of a magnetised sphere.
    """
    square = (away * away).sum(1, keepdims=True)
    limited = np.maximum(square, radius * radius)
    outside = 3 * (moment * away).sum(1, keepdims=True) * away / limited - moment
    field: Floats = 1e-7 * np.where(square < limited, 2 * moment, outside) / limited**1.5
    return field
