"""Where the satellites are: Kepler orbits, propagated as IS-GPS-200 does an almanac.

The nominal constellations have their systems' design slots but not today's phases, so their sky is
typical rather than that of a date. Light time is left out: it turns a sight line by under 0.001°.
"""

from __future__ import annotations

import datetime
import math
from collections.abc import Iterator, Mapping

import numpy as np
import pymap3d

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import file_error, setting_error, unknown
from bm_sensors.formats.almanac import WEEK, Orbit, read_almanac
from bm_sensors.formats.locate import Files
from bm_sensors.world.environment.georeference import Georeference

_GM = 3.986005e14
_EARTH_RATE = 7.2921151467e-5
_GEOSTATIONARY = 42_164_170.0
_FIRST_DAY = datetime.date(1980, 1, 6)
_ROLLOVER = 1024 * WEEK
_NOMINAL_EPOCH = (703, 345_600)  # 1993-07-01

# The 24 slots of the SPS Performance Standard, in degrees: by node, the arguments of latitude.
_GPS = {
    272.847: (268.126, 161.786, 11.676, 41.806),
    332.847: (80.956, 173.336, 309.976, 204.376),
    32.847: (111.876, 11.796, 339.666, 241.556),
    92.847: (135.226, 265.446, 35.156, 167.356),
    152.847: (197.046, 302.596, 66.066, 333.686),
    212.847: (238.886, 345.226, 105.206, 135.346),
}


def _walker(node: float) -> dict[float, tuple[float, ...]]:
    """Return the slots of the Walker pattern 24/3/1, by node."""
    return {node + 120 * p: tuple(15.0 * p + 45 * slot for slot in range(8)) for p in range(3)}


# Each system's RINEX letter, radius, inclination and slots.
_NOMINAL: dict[str, tuple[str, float, float, Mapping[float, tuple[float, ...]]]] = {
    "gps": ("G", 26_559_700, 55.0, _GPS),
    "glonass": ("R", 25_508_000, 64.8, _walker(20)),
    "galileo": ("E", 29_599_800, 56.0, _walker(60)),
    "beidou": ("C", 27_906_100, 55.0, _walker(100)),
}


class Constellation:
    """The satellites of the nominal systems and almanac files that `sources` name.

    Positions are east, north and up from the georeference, in metres.
    """

    def __init__(self, sources: list[str], place: Georeference, files: Files) -> None:
        orbits: dict[str, Orbit] = {}
        for source in sorted(sources, key=lambda source: source in _NOMINAL):
            for name, orbit in _nominal(source) if source in _NOMINAL else _read(source, files):
                if name in orbits:
                    raise setting_error(f"'{source}' holds satellite {name} a second time")
                orbits[name] = orbit
        self.names = tuple(sorted(orbits))
        self._elements = np.array([orbits[name] for name in self.names]).T
        first = next(iter(orbits.values()))
        start = first.week * WEEK + first.time
        if place.date:
            start = (place.date - _FIRST_DAY).total_seconds()
        age = start + place.time_of_day - self._elements[0] * WEEK - self._elements[1]
        self._age = (age + _ROLLOVER / 2) % _ROLLOVER - _ROLLOVER / 2

        geodetic = (place.latitude_deg, place.longitude_deg)
        self._origin = np.array(pymap3d.geodetic2ecef(*geodetic, place.altitude))
        self._R_EW = np.array([pymap3d.enu2uvw(*axis, *geodetic) for axis in np.eye(3)]).T
        longitude = math.radians(place.longitude_deg)
        above = _GEOSTATIONARY * np.array((math.cos(longitude), math.sin(longitude), 0))
        self.geostationary: Floats = (above - self._origin) @ self._R_EW  # on the same meridian

    def at(self, seconds: float) -> Floats:
        """Return the positions (satellites, 3) this long after the scenario's start."""
        _, time, radius, e, inclination, node, node_rate, perigee, anomaly = self._elements
        age = self._age + seconds
        mean = eccentric = anomaly + np.sqrt(_GM / radius**3) * age
        iterations = 5 if e.any() else 0
        for _ in range(iterations):  # Newton's method on Kepler's equation
            eccentric = eccentric - (eccentric - e * np.sin(eccentric) - mean) / (
                1 - e * np.cos(eccentric)
            )
        cos, sin = np.cos(eccentric), np.sin(eccentric)
        latitude = np.arctan2(np.sqrt(1 - e * e) * sin, cos - e) + perigee
        x, y = radius * (1 - e * cos) * np.array((np.cos(latitude), np.sin(latitude)))
        node = node + (node_rate - _EARTH_RATE) * age - _EARTH_RATE * time
        cos, sin, level = np.cos(node), np.sin(node), y * np.cos(inclination)
        fixed = np.array((x * cos - level * sin, x * sin + level * cos, y * np.sin(inclination)))
        positions: Floats = (fixed.T - self._origin) @ self._R_EW
        return positions


def _nominal(system: str) -> Iterator[tuple[str, Orbit]]:
    letter, radius, inclination, planes = _NOMINAL[system]
    slots = [(node, latitude) for node, plane in planes.items() for latitude in plane]
    for number, (node, latitude) in enumerate(slots, 1):
        at_week = math.radians(node) + _EARTH_RATE * _NOMINAL_EPOCH[1]
        angles = (math.radians(inclination), at_week, 0, 0, math.radians(latitude))
        yield f"{letter}{number:02}", Orbit(*_NOMINAL_EPOCH, radius, 0, *angles)


def _read(source: str, files: Files) -> Iterator[tuple[str, Orbit]]:
    if "." not in source and "/" not in source and not (files.base / source).exists():
        raise setting_error(unknown("constellation", source, _NOMINAL) + " (or an almanac's path)")
    path = files.find(source)
    healthy = [satellite for satellite in read_almanac(path) if satellite.healthy]
    if not healthy:
        raise file_error(path, "every satellite is marked unhealthy")
    for prn, _, orbit in healthy:
        yield (f"J{prn - 192:02}" if 193 <= prn <= 202 else f"G{prn:02}"), orbit
