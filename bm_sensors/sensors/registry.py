"""The sensor types. Other packages add theirs to the entry-point group `bm_sensors.sensors`."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.core.registry import Registry
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Codec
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

    def message_builder(self, sensor: Sensor[Any], codec: Codec) -> MessageBuilder[Any]:
        """Return the builder of one sensor's messages. Refuse a message type that is unknown."""
        builder = self.messages(sensor, codec)
        owner = f"{self.messages.__name__}, of the sensor type '{sensor.settings.type}'"
        if not hasattr(builder, "message_type"):
            raise setting_error(f"{owner}, sets no message_type")
        for name in (builder.message_type, *(c.type for c in builder.companions.values())):
            if name not in codec.types:
                raise setting_error(f"{owner}: {unknown('message type', name, codec.types)}")
        return builder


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

SENSOR_TYPES: Registry[SensorType] = Registry(
    "sensor type",
    "bm_sensors.sensors",
    {name: f"bm_sensors.sensors.{target}" for name, target in _SHIPPED.items()},
    instance_of=SensorType,
)
