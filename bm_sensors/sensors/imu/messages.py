"""An IMU's message, and that of its true biases."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from bm_sensors.core.arrays import Array
from bm_sensors.messages.builder import Companion, MessageBuilder
from bm_sensors.messages.codec import CDR, Codec, Message
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.sensors.imu.model import Imu

_BODY = "32s72s24s72s24s72s"  # a quaternion and two vectors, each followed by its covariance
_ABSENT = np.array([-1.0, *[0] * 8]).tobytes()
_LEVEL = np.array([0.0, 0, 0, 1]).tobytes()


class ImuMessages(MessageBuilder[Imu]):
    """Builds a `sensor_msgs/Imu` from a template, as IMUs send the most messages."""

    message_type = "sensor_msgs/msg/Imu"

    def __init__(self, sensor: Imu, codec: Codec) -> None:
        super().__init__(sensor, codec)
        self.annotations = dict.fromkeys(sensor.annotations, Companion(self.message_type))
        self._measured: _Template | None = None
        self._biases: _Template | None = None

    def build(self, header: Message, measurement: Measurement) -> bytes:
        """Return the serialised `Imu`. A covariance of −1 marks what was not measured."""
        if self._measured is None or self._measured.variance is not measurement.variance:
            self._measured = _Template(self.codec, measurement)
        return self._measured.fill(header.stamp, measurement.values)

    def build_annotation(self, name: str, header: Message, product: Measurement) -> bytes:
        """Return the true biases as a serialised `Imu`, in the fields of their channels."""
        self._biases = self._biases or _Template(self.codec, product)
        return self._biases.fill(header.stamp, product.values)


@lru_cache(maxsize=1024)
def _frame_bytes(codec: Codec, frame: str) -> bytes:
    return codec.template(ImuMessages.message_type, frame, struct.calcsize(_BODY))


def _covariance(measurement: Measurement, channel: str) -> bytes:
    if channel not in measurement.values:
        return _ABSENT
    return np.diag(measurement.variance.get(channel, np.zeros(3))).tobytes()


class _Template:
    """The bytes that the messages with the same frame and variances share."""

    def __init__(self, codec: Codec, first: Measurement) -> None:
        self.variance = first.variance
        self._frame = _frame_bytes(codec, first.frame)
        self._pack = struct.Struct(f"<4siI{len(self._frame)}s{_BODY}").pack
        self._covariances = tuple(
            _covariance(first, name) for name in ("orientation", "gyro", "accel")
        )

    def fill(self, stamp: Message, values: Mapping[str, Array]) -> bytes:
        gyro = values["gyro"]
        covariances = (_ABSENT,) * 3 if math.isnan(gyro[0]) else self._covariances
        return self._pack(
            CDR,
            stamp.sec,
            stamp.nanosec,
            self._frame,
            values["quaternion"].tobytes() if "quaternion" in values else _LEVEL,
            covariances[0],
            gyro.tobytes(),
            covariances[1],
            values["accel"].tobytes(),
            covariances[2],
        )
