"""An IMU's message, and that of its true biases."""

from __future__ import annotations

from collections.abc import Mapping
from math import isnan

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.messages.builder import Companion, TemplateBuilder
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.template import Template, stamp_bytes
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.sensors.imu.model import Imu

_IMU = "sensor_msgs/msg/Imu"
_FIELDS = {"orientation": "orientation", "gyro": "angular_velocity", "accel": "linear_acceleration"}
_ABSENT = np.array([-1.0, *[0] * 8])
_LEVEL = np.array([0.0, 0, 0, 1]).tobytes()


class ImuMessages(TemplateBuilder[Imu]):
    """Builds a `sensor_msgs/Imu`. A covariance of −1 marks what was not measured."""

    message_type = _IMU

    def __init__(self, sensor: Imu, codec: Codec) -> None:
        super().__init__(sensor, codec)
        self.annotations = dict.fromkeys(sensor.annotations, Companion(_IMU))
        self._templates: dict[tuple[str, bytes], Template] = {}  # by frame and covariances
        self._variance: Mapping[str, Floats] | None = None  # that `_measured` is for
        self._measured: Template
        self._biases: Template | None = None

    def serialize(self, measurement: Measurement) -> bytes:
        """Return the serialised `Imu`."""
        if measurement.variance is not self._variance:
            self._variance = measurement.variance
            self._measured = self._template(measurement)
        return self._fill(self._measured, measurement)

    def build_annotation(self, name: str, header: Message, product: Measurement) -> bytes:
        """Return the true biases as a serialised `Imu`, in the fields of their channels."""
        self._biases = self._biases or self._template(product)
        return self._fill(self._biases, product)

    def _fill(self, template: Template, measurement: Measurement) -> bytes:
        values = measurement.values
        gyro = values["gyro"]
        if isnan(gyro[0]):
            template = self._template(measurement, lost=True)
        return template.fill(
            stamp_bytes(measurement.stamp),
            values["quaternion"].tobytes() if "quaternion" in values else _LEVEL,
            gyro.tobytes(),
            values["accel"].tobytes(),
        )

    def _template(self, measurement: Measurement, *, lost: bool = False) -> Template:
        covariances = dict.fromkeys((f"{field}_covariance" for field in _FIELDS.values()), _ABSENT)
        for channel, field in _FIELDS.items():
            if channel in measurement.values and not lost:
                variance = measurement.variance.get(channel, np.zeros(3))
                covariances[f"{field}_covariance"] = np.diag(variance)
        key = (measurement.frame, b"".join(each.tobytes() for each in covariances.values()))
        if key not in self._templates:
            header = self.codec.header(0, measurement.frame)
            message = self.codec.blank(_IMU, header=header, **covariances)
            self._templates[key] = Template(self.codec, message, "header.stamp", *_FIELDS.values())
        return self._templates[key]
