"""An SDF world's gravity, place on Earth, air and sky, as defaults for a scenario's own keys."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from bm_sensors.core.errors import InputError
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import Settings, validate
from bm_sensors.formats.description import Description, Fog, SphericalCoordinates, WorldProperties
from bm_sensors.scenario.gazebo.tags import Keys
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.environment.atmosphere import KELVIN
from bm_sensors.world.environment.georeference import Georeference
from bm_sensors.world.environment.timeline import EnvironmentSettings

_STANDARD_PRESSURE = 101_325.0
_STANDARD_LAPSE = -0.0065  # K/m
_SDF_MAGNETIC_FIELD = (5.5645e-6, 22.8758e-6, -42.3884e-6)  # T, where a world gives none
_VISIBILITY_DEPTH = -math.log(0.02)  # the optical depth at which contrast falls to 2 %


class ImportedWorld:
    """The first entity that comes from an SDF world, or an empty world if there is none.

    `entity` is its name.
    """

    def __init__(
        self, entities: Mapping[str, EntitySettings], descriptions: Mapping[str, Description]
    ) -> None:
        # A robot that is taken out of a world file brings the world's settings only if it is alone.
        names = sorted(descriptions, key=lambda name: (entities[name].model is not None, name))
        self.entity = next((name for name in names if descriptions[name].world), "")
        self._world = WorldProperties()
        self._X_WF = Pose()  # of the file's frame in the scenario's world
        if self.entity:
            self._world = descriptions[self.entity].world or self._world
            if entities[self.entity].model is None:
                self._X_WF = entities[self.entity].pose.resolve()

    @property
    def is_foggy(self) -> bool:
        """Whether cameras see the world's fog, which only Gazebo Classic draws."""
        return self._world.classic and self._world.fog is not None

    @property
    def is_on_earth(self) -> bool:
        """Whether the world says where it lies."""
        return self._world.spherical_coordinates is not None

    def magnetic_field(self) -> list[float] | None:
        """Return the uniform field that Gazebo would use, or None where it takes the Earth's."""
        if self.is_on_earth and not self._world.classic:
            return None
        field = self._X_WF.rotation @ (self._world.magnetic_field or _SDF_MAGNETIC_FIELD)
        return [float(component) for component in field]

    def fill(self, scenario: Keys) -> tuple[list[str], list[str]]:
        """Add the keys that `scenario` lacks.

        Returns the added keys of `environment`, and remarks on what has no equivalent.
        """
        own = scenario.get("environment", {})
        if not isinstance(own, dict):
            return [], []  # validation refuses it
        remarks: list[str] = []
        environment = self._air(remarks)
        if self._world.gravity is not None and "gravity" not in own:
            environment["gravity"] = self._gravity(self._world.gravity, remarks)
        place = self._world.spherical_coordinates
        if place and not scenario.get("georeference"):
            georeference = self._georeference(place, remarks)
            if _is_valid(Georeference, georeference, remarks):
                scenario["georeference"] = georeference
                # Gazebo's barometers do not know the world's elevation.
                if place.elevation:
                    environment.setdefault("pressure", _STANDARD_PRESSURE)
        environment = {
            key: value
            for key, value in environment.items()
            if key not in own and _is_valid(EnvironmentSettings, {key: value}, remarks)
        }
        if environment:
            scenario["environment"] = environment | own
        return list(environment), remarks

    def _gravity(self, vector: tuple[float, float, float], remarks: list[str]) -> float:
        x, y, z = vector
        if x or y or z > 0:
            remarks.append(
                f"the world's <gravity> is {x:g} {y:g} {z:g}, and only its downward part is used; "
                "for a slope, tilt the world with the entity's pose"
            )
        return max(0.0, -z)

    def _air(self, remarks: list[str]) -> Keys:
        keys: Keys = {}
        air = self._world.atmosphere
        if air:
            if air.temperature is not None:
                keys["temperature_c"] = round(air.temperature - KELVIN, 9)
            if air.pressure is not None:
                keys["pressure"] = air.pressure
            if air.temperature_gradient not in (None, _STANDARD_LAPSE):
                remarks.append("the air cools by 6.5 K/km, not by the <temperature_gradient>")
        if self._world.wind and any(self._world.wind):
            along_x, along_y, upward = (self._X_WF.rotation @ self._world.wind).tolist()
            keys |= {"wind_east": along_x, "wind_north": along_y}
            if abs(upward) > 1e-9:
                remarks.append("the upward part of the world's <wind> is not used")
        if self.is_foggy and self._world.fog:
            keys["visibility"] = min(max(_visibility(self._world.fog), 1.0), 1e9)
        elif self._world.fog:
            remarks.append(
                "as in new Gazebo, the <fog> is not drawn; for fog, set environment.visibility "
                "and a camera's environment.fog"
            )
        return keys

    def _georeference(self, place: SphericalCoordinates, remarks: list[str]) -> Keys:
        if place.surface_model != "EARTH_WGS84":
            remarks.append(f"fixes are on WGS 84, not on the <surface_model> {place.surface_model}")
        # Worlds for Gazebo Classic write 180 in order to get east, north and up.
        heading = 0.0 if self._world.classic else place.heading_deg
        X_FW = self._X_WF.inverse()
        latitude, longitude, altitude = place.latitude_deg, place.longitude_deg, place.elevation
        if X_FW.position.any():
            import pymap3d

            offset = Pose.from_rpy(rpy=(0, 0, math.radians(heading))).apply(X_FW.position)
            moved = pymap3d.enu2geodetic(*offset, latitude, longitude, altitude)
            latitude, longitude, altitude = map(float, moved)
        heading += math.degrees(np.arctan2(X_FW.rotation[1, 0], X_FW.rotation[0, 0]))
        keys = {"latitude_deg": latitude, "longitude_deg": longitude, "altitude": altitude}
        if abs(longitude) > 180:
            keys["longitude_deg"] = math.remainder(longitude, 360)
        if heading % 360:
            keys["heading_deg"] = math.remainder(heading, 360)
        return keys


def _is_valid(model: type[Settings], keys: Keys, remarks: list[str]) -> bool:
    """A value out of range is not the scenario's error, so it is only remarked on."""
    try:
        validate(model, keys)
    except InputError as error:
        remarks.append(f"a setting of the world is not used: {error}")
        return False
    return True


def _visibility(fog: Fog) -> float:
    """The distance at which the renderer's fog leaves 2 % of the contrast."""
    if fog.kind == "linear":
        return fog.start + 0.98 * (fog.end - fog.start)
    density = max(fog.density, 1e-12)
    if fog.kind == "quadratic":
        return math.sqrt(_VISIBILITY_DEPTH) / density
    return _VISIBILITY_DEPTH / density
