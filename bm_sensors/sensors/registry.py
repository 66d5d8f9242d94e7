"""The sensor types. Other packages add theirs to the entry-point group `bm_sensors.sensors`."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

from bm_sensors.core.errors import InputError, setting_error
from bm_sensors.core.registry import Registry
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.pipeline.sensor import Sensor
from bm_sensors.pipeline.settings import SensorSettings


@dataclass(frozen=True)
class SensorType:
    """Everything that a `type` in a scenario stands for. An entry point names one of these.

    The settings check each key and their combinations. The model's constructor checks them
    against the world.
    """

    settings: type[SensorSettings]
    model: type[Sensor[Any]]
    messages: type[MessageBuilder[Any]]

    def __post_init__(self) -> None:
        bases = {"settings": SensorSettings, "model": Sensor, "messages": MessageBuilder}
        for part, base in bases.items():
            given = getattr(self, part)
            if not (isinstance(given, type) and issubclass(given, base)):
                raise TypeError(f"{part} must be a subclass of {base.__name__}, not {given!r}")
            if inspect.isabstract(given):
                missing = ", ".join(sorted(given.__abstractmethods__))
                raise TypeError(f"{given.__name__} does not define {missing}")


class _SensorTypes(Registry[SensorType]):
    def load(self, name: str) -> SensorType:
        """Return a sensor type. If a plug-in is broken, raise an `InputError` that names it."""
        if name in self.shipped:
            return super().load(name)
        try:
            found: object = super().load(name)
        except InputError:
            raise
        except Exception as error:  # importing a plug-in runs its code, which may raise anything
            raise self._broken(name, f"{type(error).__name__}: {error}") from error
        if not isinstance(found, SensorType):
            raise self._broken(name, "it must be a SensorType(settings, model, messages)")
        return found

    def _broken(self, name: str, cause: str) -> InputError:
        target = self._entries[name].value
        return setting_error(f"the sensor type '{name}' ({target}) does not load: {cause}")


_SHIPPED = {
    "battery": "electrical:BATTERY_MONITOR",
    "camera": "camera:CAMERA",
    "contact": "contact:CONTACT",
    "encoder": "joints:ENCODER",
    "force_torque": "force_torque:FORCE_TORQUE",
    "gas": "atmospheric:GAS",
    "gnss": "gnss:GNSS",
    "humidity": "atmospheric:HUMIDITY",
    "imu": "imu:IMU",
    "joint_state": "joints:JOINT_STATE",
    "lidar": "lidar:LIDAR",
    "light_detector": "perception.light_detector:LIGHT_DETECTOR",
    "line_of_sight": "perception.line_of_sight:LINE_OF_SIGHT",
    "magnetometer": "magnetometer:MAGNETOMETER",
    "power": "electrical:POWER_MONITOR",
    "pressure": "atmospheric:PRESSURE",
    "proximity": "perception.nearby:PROXIMITY",
    "radar": "radar:RADAR",
    "radio": "perception.radio:RADIO",
    "range": "range:RANGE",
    "signature": "perception.signature:SIGNATURE",
    "sonar": "sonar:SONAR",
    "tactile": "tactile:TACTILE",
    "temperature": "atmospheric:TEMPERATURE",
    "trigger": "perception.nearby:TRIGGER",
}

SENSOR_TYPES: Registry[SensorType] = _SensorTypes(
    "sensor type",
    "bm_sensors.sensors",
    {name: f"bm_sensors.sensors.{target}" for name, target in _SHIPPED.items()},
)
