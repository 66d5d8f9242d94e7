"""What a world file says about the world as a whole. A value is None where the file is silent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class SphericalCoordinates:
    """Where the world's origin lies, and how its axes are turned.

    `heading_deg` is as written: the angle from east to the world's +x, anticlockwise. Worlds for
    Gazebo Classic write 180 to get east, north and up.
    """

    latitude_deg: float = 0.0
    longitude_deg: float = 0.0
    elevation: float = 0.0
    heading_deg: float = 0.0
    surface_model: str = "EARTH_WGS84"


@dataclass(frozen=True)
class Atmosphere:
    """The air at sea level, and how it cools with height."""

    temperature: float | None = None  # K
    pressure: float | None = None  # Pa
    temperature_gradient: float | None = None  # K/m


@dataclass(frozen=True)
class Fog:
    """Fog as a renderer draws it: linear from `start` to `end`, or else by `density` per metre."""

    kind: Literal["constant", "linear", "quadratic"]
    color: Triple = (1.0, 1.0, 1.0)
    start: float = 1.0
    end: float = 100.0
    density: float = 1.0


@dataclass(frozen=True)
class WorldProperties:
    """The settings of an SDF `<world>`. Vectors are in the world's frame."""

    name: str = ""
    classic: bool = False  # whether it is written for Gazebo Classic
    gravity: Triple | None = None  # m/s²
    magnetic_field: Triple | None = None  # T
    spherical_coordinates: SphericalCoordinates | None = None
    atmosphere: Atmosphere | None = None
    wind: Triple | None = None  # m/s
    fog: Fog | None = None
    background: Triple | None = None  # the colour where a camera sees nothing
    shadows: bool | None = None
