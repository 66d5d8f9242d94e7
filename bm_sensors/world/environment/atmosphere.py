"""The air above and below the world's origin, after the US Standard Atmosphere of 1976.

    T(H) = T₀ + Tₛ(H) − Tₛ(H₀)        p(H) = p₀ · exp(−g / R · ∫ dH / T)

H is geopotential altitude and Tₛ the standard's temperature, linear in each layer. T₀ and p₀ are
the environment's, which hold at z = 0. The air is dry and still, and isothermal above 86 km.
"""

from __future__ import annotations

import math
from bisect import bisect_right

from bm_sensors.world.environment.georeference import Georeference
from bm_sensors.world.environment.timeline import EnvironmentSettings

KELVIN = 273.15
GAS_CONSTANT = 8314.32 / 28.9644  # of air, J/(kg·K)

_EARTH_RADIUS = 6_356_766.0
_MIN_ALTITUDE = -1e5
_LAYER_BASES = (0.0, 11_000.0, 20_000.0, 32_000.0, 47_000.0, 51_000.0, 71_000.0, 84_852.0)
_BASE_KELVIN = (288.15, 216.65, 216.65, 228.65, 270.65, 270.65, 214.65, 186.946)
_LAPSE_RATES = (-0.0065, 0.0, 0.001, 0.0028, 0.0, -0.0028, -0.002, 0.0)
_MIN_SHIFT = 1.0 - _BASE_KELVIN[-1]  # the shift that keeps every layer above absolute zero


class Atmosphere:
    """The standard atmosphere around a world whose z = 0 lies at `altitude` metres."""

    def __init__(self, altitude: float) -> None:
        self._altitude = altitude
        self._origin = self._geopotential(0.0)
        self._at_origin = _standard_kelvin(self._origin)

    def temperature_c(self, z: float, at_origin: float) -> float:
        """Return the air's temperature at height `z`, given that at z = 0."""
        return max(at_origin + (_standard_kelvin(self._geopotential(z)) - self._at_origin), -KELVIN)

    def pressure(self, z: float, at_origin: float, temperature_c: float, gravity: float) -> float:
        """Return the pressure in Pa at height `z`, given pressure and temperature at z = 0."""
        shift = max(temperature_c + KELVIN - self._at_origin, _MIN_SHIFT)
        height = self._geopotential(z)
        low, high = sorted((self._origin, height))
        column = 0.0
        for top in (*(base for base in _LAYER_BASES[1:] if low < base < high), high):
            lapse, kelvin = _LAPSE_RATES[_layer(low)], _standard_kelvin(low) + shift
            rise = (top - low) / kelvin
            column += math.log1p(lapse * rise) / lapse if lapse else rise
            low = top
        exponent = math.copysign(gravity / GAS_CONSTANT * column, self._origin - height)
        return at_origin * math.exp(min(exponent, 200.0))

    def _geopotential(self, z: float) -> float:
        altitude = max(self._altitude + z, _MIN_ALTITUDE)
        return _EARTH_RADIUS * altitude / (_EARTH_RADIUS + altitude)


def at_altitude(settings: EnvironmentSettings, place: Georeference | None) -> EnvironmentSettings:
    """Fill in a missing pressure with the standard atmosphere's at the world's origin."""
    if place is None or not place.altitude or settings.given("pressure"):
        return settings
    pressure = Atmosphere(0.0).pressure(place.altitude, 101_325.0, 15.0, 9.80665)
    return settings.model_copy(update={"pressure": [[0.0, pressure]]})


def _layer(height: float) -> int:
    return max(bisect_right(_LAYER_BASES, height) - 1, 0)


def _standard_kelvin(height: float) -> float:
    layer = _layer(height)
    return _BASE_KELVIN[layer] + _LAPSE_RATES[layer] * (height - _LAYER_BASES[layer])
