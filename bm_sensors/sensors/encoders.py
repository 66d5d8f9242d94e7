"""Each sensor type's message.

Other packages add an encoder to the entry-point group `bm_sensors.encoders`, under the name of
their sensor type.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from bm_sensors.core.registry import Registry
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sensor import Sensor
from bm_sensors.sensors.contact import ContactSensor
from bm_sensors.sensors.joints import JointSensor
from bm_sensors.sensors.range import Range

S = TypeVar("S", bound=Sensor[Any])


@dataclass(frozen=True)
class Companion:
    """A further message that goes with each measurement."""

    type: str
    size: int = 0  # its bytes, where it is large enough to need a larger transport
    latched: bool = False
    on_request: bool = False  # recorded only with --ideal


class MessageBuilder(ABC, Generic[S]):
    message_type: str
    size: int = 0  # a message's bytes, where it is large enough to need a larger transport
    on_demand: bool = False  # whether its own message, too, is made only while somebody takes it
    companions: Mapping[str, Companion] = {}  # public, by the tail of the topic
    annotations: Mapping[str, Companion] = {}  # privileged, by the sensor's name for each

    def __init__(self, sensor: S, codec: Codec) -> None:
        self.sensor, self.codec = sensor, codec

    @abstractmethod
    def encode(self, header: Message, measurement: Measurement) -> Message:
        """An instance of `codec.types[message_type]`. With `on_demand`, None if it was not made."""

    def encode_companion(self, tail: str, header: Message, measurement: Measurement) -> Message:
        """None where this measurement has no such message."""
        raise KeyError(tail)

    def encode_annotation(self, name: str, header: Message, product: Measurement) -> Message:
        """`product.values` is a row of what `Sensor.annotate` gave."""
        raise KeyError(name)


ENCODERS: Registry[type[MessageBuilder[Any]]] = Registry(
    "encoder for sensor type",
    "bm_sensors.encoders",
    {
        "camera": "bm_sensors.sensors.camera.messages:CameraEncoder",
        "contact": f"{__name__}:ContactEncoder",
        "encoder": f"{__name__}:JointEncoder",
        "force_torque": "bm_sensors.sensors.touch_messages:WrenchEncoder",
        "tactile": "bm_sensors.sensors.touch_messages:TactileEncoder",
        "gnss": "bm_sensors.sensors.gnss.messages:GnssEncoder",
        "imu": "bm_sensors.sensors.imu.messages:ImuEncoder",
        "joint_state": f"{__name__}:JointEncoder",
        "lidar": "bm_sensors.sensors.lidar.messages:LidarEncoder",
        "light_detector": "bm_sensors.sensors.perception.messages:LightEncoder",
        "line_of_sight": "bm_sensors.sensors.perception.messages:DetectionsEncoder",
        "proximity": "bm_sensors.sensors.perception.messages:DetectionsEncoder",
        "radar": "bm_sensors.sensors.radar.messages:RadarEncoder",
        "radio": "bm_sensors.sensors.perception.messages:RadioEncoder",
        "signature": "bm_sensors.sensors.perception.messages:SignatureEncoder",
        "sonar": f"{__name__}:RangeEncoder",
        "trigger": "bm_sensors.sensors.perception.messages:DetectionsEncoder",
        "range": f"{__name__}:RangeEncoder",
        "magnetometer": "bm_sensors.sensors.scalar_messages:MagnetometerEncoder",
        "battery": "bm_sensors.sensors.scalar_messages:BatteryEncoder",
        "power": "bm_sensors.sensors.scalar_messages:PowerEncoder",
        "temperature": "bm_sensors.sensors.scalar_messages:TemperatureEncoder",
        "pressure": "bm_sensors.sensors.scalar_messages:PressureEncoder",
        "humidity": "bm_sensors.sensors.scalar_messages:HumidityEncoder",
        "gas": "bm_sensors.sensors.scalar_messages:GasEncoder",
    },
)


class JointEncoder(MessageBuilder[JointSensor[Any]]):
    message_type = "sensor_msgs/msg/JointState"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        position, velocity = (
            np.ascontiguousarray(measurement.values[name]) for name in ("position", "velocity")
        )
        message = self.codec.types[self.message_type]
        return message(header, self.sensor.names, position, velocity, np.empty(0))


class RangeEncoder(MessageBuilder[Range]):
    message_type = "sensor_msgs/msg/Range"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        settings, message = self.sensor.settings, self.codec.types[self.message_type]
        kind = message.INFRARED if settings.radiation == "infrared" else message.ULTRASOUND
        fields = (math.radians(settings.fov_deg), *self.sensor.reach, measurement.values["range"])
        has_variance = "variance" in message.__dataclass_fields__  # not in Humble
        return message(
            header, kind, *fields, *(measurement.variance["range"] if has_variance else ())
        )


class ContactEncoder(MessageBuilder[ContactSensor]):
    message_type = "bm_sensors/msg/Contact"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        values = measurement.values
        return self.codec.types[self.message_type](
            header, bool(values["in_contact"]), values["force"]
        )
