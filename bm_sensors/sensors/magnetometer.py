"""A three-axis magnetometer, in tesla, in the sensor's frame.

    field = S · (Rᵀ(B_earth + Σ B_dipole) + Σ k·I) + b

R turns the sensor's frame into the world's. The ideal value is Rᵀ·B_earth. Dipoles and the
currents I of loads make the environment stage, and soft iron S and hard iron b the calibration.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.frames import Pose, unrotate
from bm_sensors.core.settings import Vector
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Message
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Sensor, SensorContext, Signals
from bm_sensors.pipeline.settings import NoiseSettings, SensorSettings, Stage
from bm_sensors.sensors.electrical import powered_entity
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.environment.magnetic_field import EarthField, dipole_field
from bm_sensors.world.power.meter import current_column

_ALTITUDES = (-1e3, 850e3)  # m, between which the World Magnetic Model holds
_SUSPECT = 1e-3  # tesla: 20 times the Earth's field


class MagnetometerSettings(SensorSettings):
    """Channel: `field` (T)."""

    earth_field: Vector | None = None
    """A uniform field along the world's axes, T. By default the World Magnetic Model's."""
    hard_iron: Vector | None = None
    """Added to the field, along the sensor's axes, T."""
    soft_iron: Annotated[list[Vector], Field(min_length=3, max_length=3)] | None = None
    """The rows of a matrix that multiplies the field. The identity changes nothing."""
    interference: dict[str, Vector] = Field(default={})
    """By load, or `battery` for all, the field of its current along the sensor's axes, T/A."""


class Magnetometer(Sensor[MagnetometerSettings]):
    """A three-axis magnetometer in the Earth's field, which magnets and currents disturb."""

    channels = (Channel("field", "T", 3),)
    datasheet = Datasheet(
        envelope=(
            "the Earth's main field on one date; no crustal anomalies, storms or daily variation",
            "only declared magnets and currents disturb it; no hysteresis or temperature drift",
        )
    )

    def __init__(self, settings: MagnetometerSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        if settings.environment.model_fields_set:
            raise setting_error("a magnetometer has no rain or fog model", "environment")
        if settings.soft_iron and abs(np.linalg.det(settings.soft_iron)) < 1e-3:
            raise setting_error("this erases an axis; the identity changes nothing", "soft_iron")
        self._earth = None if settings.earth_field else self._earth_field()
        model = context.model
        self._magnets = []  # where each is, its settings, and the gauge of its load
        self._currents = []  # the gauge of each, and its field for one ampere
        for entity in model.entities.values():
            for _, magnet in sorted(entity.settings.magnets.items()):
                link = model.link_of(entity, magnet.link)
                column = current_column(model, entity, magnet.load) if magnet.load else None
                anchor = link.anchor.at(Pose(np.array(magnet.xyz, float)))
                self._magnets.append((anchor, magnet, column))
        for load, per_ampere in sorted(settings.interference.items()):
            with under("interference", load):
                column = current_column(model, powered_entity(context), load)
            self._currents.append((column, np.array(per_ampere, float)))
        self._declare()

    def _earth_field(self) -> EarthField:
        place = self.context.georeference
        if place is None:
            raise setting_error(
                "a magnetometer needs earth_field or the scenario's georeference, such as "
                "{latitude_deg: 45, longitude_deg: 10, date: 2026-01-01}"
            )
        if not _ALTITUDES[0] <= place.altitude <= _ALTITUDES[1]:
            self.warnings += ("the World Magnetic Model holds only from -1 to 850 km",)
        return self.context.once("earth", lambda: EarthField(place))

    def _declare(self) -> None:
        settings = self.settings
        stages: list[Stage] = []
        meaningless: dict[Stage, str] = {}
        if settings.given("hard_iron", "soft_iron"):
            stages.append("calibration")
        if self._magnets or self._currents:
            stages.append("environment")
        else:
            meaningless["environment"] = "nothing disturbs it"
        truth = ["pose"]
        if self._earth:
            truth.append("georeference")
        if self._magnets:
            truth.append("poses of magnets")
        if self._currents or any(magnet.load for _, magnet, _ in self._magnets):
            truth.append("electrical state")
        self.datasheet = replace(
            self.datasheet,
            own_stages=tuple(stages),
            meaningless=meaningless,
            truth_dependencies=tuple(truth),
        )
        self.warnings += tuple(
            f"{key} is in tesla, and the Earth's field is about 5e-5"
            for key, values in _in_tesla(settings).items()
            if np.abs(values or 0).max() > _SUSPECT
        )

    def prepare(self) -> None:
        if self._earth:
            self._earth.at(np.zeros((1, 3)))

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return the Earth's field Rᵀ·B_earth in tesla, and the sensor's pose for later stages."""
        X_WS = truth.pose(mount, captures.instants())
        uniform = np.array(self.settings.earth_field or (), float)
        earth = self._earth.at(X_WS.position) if self._earth else uniform
        field = captures.mean(unrotate(X_WS.rotation, earth))
        return {"field": field, "position": X_WS.position, "rotation": X_WS.rotation}

    def apply_environment(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        """Add the fields of the magnets, as dipoles, and those of the loads' currents."""
        times = captures.instants()
        stray: Floats = np.zeros((len(times), 3))
        for anchor, magnet, column in self._magnets:
            X_WM = truth.pose(anchor, times)
            moment = X_WM.rotation @ np.array(magnet.moment, float)
            if column is not None:
                moment = moment * truth.gauge(column, times)[:, None]
            stray += dipole_field(moment, signals["position"] - X_WM.position, magnet.radius)
        stray = unrotate(signals["rotation"], stray)
        for column, per_ampere in self._currents:
            stray += truth.gauge(column, times)[:, None] * per_ampere
        return signals | {"field": signals["field"] + captures.mean(stray)}

    def calibrate(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        """Apply soft iron S and hard iron b: S · field + b."""
        field = signals["field"]
        if self.settings.soft_iron:
            field = (field[:, None] * np.array(self.settings.soft_iron)).sum(2)
        if self.settings.hard_iron:
            field = field + np.array(self.settings.hard_iron)
        return signals | {"field": field}


def _in_tesla(settings: MagnetometerSettings) -> dict[str, list[float] | None]:
    """Return the settings that are in tesla, where data sheets give gauss or microtesla."""
    noise = settings.noise.get("field", NoiseSettings())
    return {
        "earth_field": settings.earth_field,
        "hard_iron": settings.hard_iron,
        "interference": [axis for field in settings.interference.values() for axis in field],
        "calibration.bias": settings.calibration.bias.get("field"),
        "noise": [
            *(noise.stddev or noise.density or ()),
            *(size for sizes in noise.biases().values() for size in sizes),
        ],
        "quantization": settings.quantization.get("field"),
    }


class MagnetometerMessages(MessageBuilder[Magnetometer]):
    """Builds a `sensor_msgs/MagneticField`."""

    message_type = "sensor_msgs/msg/MagneticField"

    def build(self, header: Message, measurement: Measurement) -> Message:
        field = self.codec.vector(*measurement.values["field"].tolist())
        covariance = np.diag(measurement.variance["field"]).ravel()
        return self.codec.types[self.message_type](header, field, covariance)


MAGNETOMETER = SensorType(MagnetometerSettings, Magnetometer, MagnetometerMessages)
