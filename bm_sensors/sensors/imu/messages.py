"""An IMU's message, and that of its true biases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import isnan

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import SECOND
from bm_sensors.messages.builder import Companion, TemplateBuilder
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.template import Packer, Template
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
        self._packers: dict[tuple[str, bytes], Packer] = {}  # by frame and covariances
        self._variance: Mapping[str, Floats] | None = None  # that `_measured` is for
        self._measured: Packer
        self._biases: Packer | None = None

    def serialize(self, measurement: Measurement) -> bytes:
        """Return the serialised `Imu`."""
        return self.serialize_all([measurement])[0]

    def serialize_all(self, measurements: Sequence[Measurement]) -> list[bytes]:
        """Return an `Imu` for each measurement. They come from one pipeline, with one variance."""
        if measurements[0].variance is not self._variance:
            self._variance = measurements[0].variance
            self._measured = self._packer(measurements[0])
        return self._pack(self._measured, measurements)

    def build_annotation(self, name: str, header: Message, product: Measurement) -> bytes:
        """Return the true biases as a serialised `Imu`, in the fields of their channels."""
        self._biases = self._biases or self._packer(product)
        return self._pack(self._biases, [product])[0]

    def _pack(self, usual: Packer, measurements: Sequence[Measurement]) -> list[bytes]:
        messages = []
        for measurement in measurements:
            values, stamp = measurement.values, measurement.stamp
            gyro = values["gyro"]
            packer = self._packer(measurement, lost=True) if isnan(gyro[0]) else usual
            pack, start, frame, of_orientation, of_gyro, of_accel = packer
            data = pack(
                start,
                stamp // SECOND,
                stamp % SECOND,
                frame,
                values["quaternion"].tobytes() if "quaternion" in values else _LEVEL,
                of_orientation,
                gyro.tobytes(),
                of_gyro,
                values["accel"].tobytes(),
                of_accel,
            )
            messages.append(data)
        return messages

    def _packer(self, measurement: Measurement, *, lost: bool = False) -> Packer:
        covariances = dict.fromkeys((f"{field}_covariance" for field in _FIELDS.values()), _ABSENT)
        for channel, field in _FIELDS.items():
            if channel in measurement.values and not lost:
                variance = measurement.variance.get(channel, np.zeros(3))
                covariances[f"{field}_covariance"] = np.diag(variance)
        key = (measurement.frame, b"".join(each.tobytes() for each in covariances.values()))
        if key not in self._packers:
            header = self.codec.header(0, measurement.frame)
            message = self.codec.blank(_IMU, header=header, **covariances)
            template = Template(self.codec, message, "header.stamp", *_FIELDS.values())
            self._packers[key] = template.packer("iI", "32s", "24s", "24s")
        return self._packers[key]
