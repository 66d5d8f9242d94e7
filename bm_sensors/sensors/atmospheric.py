"""Thermometers, barometers, hygrometers and gas sensors: one number at the sensor's place.

With a `time_constant` τ, the calibration stage turns the true x into y, where τ·dy/dt = x − y.
The probe starts settled.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.core.settings import Number, Positive, Settings
from bm_sensors.core.time import GRID, SECOND
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Message
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, ScalarSensor, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.environment.gases import WIND, Gas
from bm_sensors.world.power.meter import lagged

_MAX_BETWEEN = 256  # times between two captures at which a lagging probe samples the air


class ProbeSettings(SensorSettings):
    """The keys that thermometers, barometers, hygrometers and gas sensors share."""

    time_constant: Positive | None = None
    """In which it follows 63 % of a step, s. A data sheet's t90 is 2.3 times this."""


S = TypeVar("S", bound=ProbeSettings)


class _Probe(ScalarSensor[S]):
    """A sensor of one quantity at its own place, which it may follow with a first-order lag."""

    def __init__(self, settings: S, context: SensorContext) -> None:
        super().__init__(settings, context)
        if settings.time_constant:
            self.datasheet = replace(self.datasheet, own_stages=("calibration",))
        self._stride = GRID * (1 + int(SECOND / settings.rate) // (GRID * _MAX_BETWEEN))

    @abstractmethod
    def level(self, truth: History, mount: Anchor, times: Ints) -> Floats:
        """Return the true value at each time."""

    def restart(self) -> None:
        self._latest: tuple[int, float, float] | None = None  # time, true value and reading

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return the true value at the sensor's place, averaged over each capture."""
        level = self.level(truth, mount, captures.instants())
        return {self.channels[0].name: captures.mean(level[:, None])}

    def calibrate(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        """Apply the first-order lag, following the true value between captures too."""
        lag = self.settings.time_constant
        if not lag:
            return signals
        instants, stride = captures.instants(), self._stride
        since = self._latest[0] if self._latest else int(instants[0])
        between = np.arange((since // stride + 1) * stride, captures.end[-1], stride)
        times = np.unique(np.concatenate((between, instants, captures.end)))
        levels = self.level(truth, self.mount, times).tolist()
        readings = []
        last_time, last_level, reading = self._latest or (since, levels[0], levels[0])
        for now, level in zip(times.tolist(), levels, strict=True):
            if now > last_time:
                reading = lagged(reading, last_level, level, (now - last_time) / SECOND / lag)
            last_time, last_level = now, level
            readings.append(reading)
        self._latest = (last_time, last_level, reading)
        values = np.array(readings)[times.searchsorted(instants), None]
        return signals | {self.channels[0].name: captures.mean(values)}


class TemperatureSettings(ProbeSettings):
    """Channel: `temperature` (°C)."""

    component: str | None = None
    """One of the `components` of its entity, or of one that carries it. By default the air."""


class Thermometer(_Probe[TemperatureSettings]):
    """A thermometer for the air, or for one component of a robot."""

    channels = (Channel("temperature", "degC"),)
    datasheet = Datasheet(
        environment_dependencies=("temperature_c",),
        envelope=("the standard lapse with height; no sunshine, wind chill or warm surroundings",),
    )

    def __init__(self, settings: TemperatureSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        self._column: int | None = None
        name = settings.component
        if name is not None:
            carriers = [context.model.entities[link.entity] for link in context.link.ancestry()]
            owners = {part: e.name for e in reversed(carriers) for part in e.settings.components}
            if name not in owners:
                raise setting_error(unknown("component", name, owners), "component")
            self._column = context.model.gauges[f"{owners[name]}/{name}/temperature_c"]
            self.datasheet = replace(
                self.datasheet,
                truth_dependencies=("thermal state",),
                envelope=("a part with one temperature, which only the air cools",),
                has_pose=False,
            )

    def level(self, truth: History, mount: Anchor, times: Ints) -> Floats:
        """Return the temperature of the component, or of the air at the sensor's height, in °C."""
        if self._column is not None:
            return truth.gauge(self._column, times)
        heights = truth.pose(mount, times).position[:, 2].tolist()
        at_origin = truth.environment("temperature_c", times).tolist()
        return np.array(list(map(self.context.model.atmosphere.temperature_c, heights, at_origin)))


class DepthSettings(Settings):
    """The water that a pressure sensor can dive into."""

    surface: Number = 0.0
    """Its height in the world, m."""
    density: Positive = 1025.0
    """kg/m³. Fresh water has 998."""


class PressureSettings(ProbeSettings):
    """Channel: `pressure` (Pa), absolute."""

    water: DepthSettings | None = None
    """Makes it a depth gauge."""


class Barometer(_Probe[PressureSettings]):
    """A barometer or, under water, a depth gauge."""

    channels = (Channel("pressure", "Pa"),)
    datasheet = Datasheet(
        environment_dependencies=("pressure", "temperature_c", "gravity"),
        envelope=("static pressure in dry air up to 86 km; no airspeed, rotor wash or waves",),
    )

    def level(self, truth: History, mount: Anchor, times: Ints) -> Floats:
        """Return the air's pressure at the sensor's height, in Pa.

        Under water it is that at the surface, plus density · g · depth.
        """
        heights = truth.pose(mount, times).position[:, 2]
        water = self.settings.water
        at_origin = truth.environment("pressure", times)
        temperature_c = truth.environment("temperature_c", times)
        gravity = truth.environment("gravity", times)
        in_air = np.maximum(heights, water.surface) if water else heights
        columns = (column.tolist() for column in (in_air, at_origin, temperature_c, gravity))
        pressure = np.array(list(map(self.context.model.atmosphere.pressure, *columns)))
        if water:
            pressure += water.density * gravity * (in_air - heights)
        return pressure


class HumiditySettings(ProbeSettings):
    """Channel: `humidity`, relative, from 0 to 1."""


class Hygrometer(_Probe[HumiditySettings]):
    """A sensor of the air's relative humidity."""

    channels = (Channel("humidity", "1"),)
    datasheet = Datasheet(
        has_pose=False,
        truth_dependencies=("environment",),
        environment_dependencies=("humidity",),
        envelope=("the same humidity everywhere; no condensation or hysteresis",),
    )

    def level(self, truth: History, mount: Anchor, times: Ints) -> Floats:
        """Return the environment's relative humidity, from 0 to 1."""
        return truth.environment("humidity", times)


class GasSensorSettings(ProbeSettings):
    """Channel: `concentration` (ppm by volume)."""

    gas: str = Field(min_length=1)
    """`co2`, `o2`, `ch4`, or one of the scenario's `gases`."""


class GasSensor(_Probe[GasSensorSettings]):
    """A sensor of one gas's concentration."""

    channels = (Channel("concentration", "ppm"),)
    datasheet = Datasheet(
        envelope=(
            "steady, mean plumes that pass through walls; no puffs, buoyancy or time of travel",
            "it responds to no other gas",
        )
    )

    def __init__(self, settings: GasSensorSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        if settings.gas not in context.model.gases:
            cause = unknown("gas", settings.gas, context.model.gases)
            raise setting_error(f"{cause} (the scenario's gases declare others)", "gas")
        self._gas: Gas = context.model.gases[settings.gas]
        environment: tuple[str, ...] = (f"gases.{settings.gas}",)
        truth: tuple[str, ...] = ("pose",)
        if self._gas.sources:
            environment += WIND
            truth += ("poses and states of gas sources",)
        self.datasheet = replace(
            self.datasheet, environment_dependencies=environment, truth_dependencies=truth
        )

    def level(self, truth: History, mount: Anchor, times: Ints) -> Floats:
        """Return the gas's concentration at the sensor's position, in ppm by volume."""
        return self._gas.concentration(truth, truth.pose(mount, times).position, times)


class _ValueMessages(MessageBuilder[_Probe[Any]]):
    """Builds a message whose fields are a header, one value and its variance."""

    def build(self, header: Message, measurement: Measurement) -> Message:
        name = self.sensor.channels[0].name
        value, variance = measurement.values[name], measurement.variance[name][0]
        return self.codec.types[self.message_type](header, value, variance)


class TemperatureMessages(_ValueMessages):
    """Builds a `sensor_msgs/Temperature`."""

    message_type = "sensor_msgs/msg/Temperature"


class PressureMessages(_ValueMessages):
    """Builds a `sensor_msgs/FluidPressure`."""

    message_type = "sensor_msgs/msg/FluidPressure"


class HumidityMessages(_ValueMessages):
    """Builds a `sensor_msgs/RelativeHumidity`."""

    message_type = "sensor_msgs/msg/RelativeHumidity"


class GasMessages(MessageBuilder[GasSensor]):
    """Builds a `bm_sensors/GasConcentration`."""

    message_type = "bm_sensors/msg/GasConcentration"

    def build(self, header: Message, measurement: Measurement) -> Message:
        value, variance = measurement.values["concentration"], measurement.variance["concentration"]
        message = self.codec.types[self.message_type]
        return message(header, self.sensor.settings.gas, value, variance[0])


TEMPERATURE = SensorType(TemperatureSettings, Thermometer, TemperatureMessages)
PRESSURE = SensorType(PressureSettings, Barometer, PressureMessages)
HUMIDITY = SensorType(HumiditySettings, Hygrometer, HumidityMessages)
GAS = SensorType(GasSensorSettings, GasSensor, GasMessages)
