"""A GNSS receiver's fix, and its velocity, heading and satellites."""

from __future__ import annotations

import math

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import WORLD
from bm_sensors.messages.builder import Companion, MessageBuilder
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.sensors.gnss.model import NO_FIX, Gnss
from bm_sensors.sensors.gnss.receiver import Fix

_COMPANIONS = {
    "velocity": "geometry_msgs/msg/TwistWithCovarianceStamped",
    "heading": "sensor_msgs/msg/Imu",
    "satellites": "diagnostic_msgs/msg/DiagnosticArray",
}
_VECTOR = "geometry_msgs/msg/Vector3Stamped"
_SERVICES = {"G": 1, "J": 1, "R": 2, "C": 4, "E": 8}  # NavSatStatus bits, by RINEX letter
_UNMEASURED = 1e6  # the variance of roll, pitch and angular velocity
_ABSENT = np.array([-1.0, *[0] * 8])
_OK, _WARN, _ERROR = range(3)


class GnssMessages(MessageBuilder[Gnss]):
    """Builds a `NavSatFix`, and the messages of velocity, heading and satellites.

    Velocity and heading are sent only while they are known.
    """

    message_type = "sensor_msgs/msg/NavSatFix"

    def __init__(self, sensor: Gnss, codec: Codec) -> None:
        super().__init__(sensor, codec)
        types = dict(_COMPANIONS)
        if sensor.settings.velocity_message != "twist":
            types["velocity"] = _VECTOR
        self.companions = {suffix: Companion(types[suffix]) for suffix in sensor.extra_topics}
        self._names = sensor.tracking.names if sensor.tracking else ("G",)
        self._service = sum({_SERVICES[name[0]] for name in self._names})

    def build(self, header: Message, measurement: Measurement) -> Message:
        """Return the `NavSatFix`, whose covariance is east, north and up in m²."""
        values, message = measurement.values, self.codec.types[self.message_type]
        covariance = _covariance(measurement, "position", "horizontal", "vertical")
        kind = message.COVARIANCE_TYPE_DIAGONAL_KNOWN
        if values["status"] == NO_FIX or not covariance.any():
            kind, covariance = message.COVARIANCE_TYPE_UNKNOWN, np.zeros(9)
        elif self.sensor.tracking:
            kind = message.COVARIANCE_TYPE_KNOWN
        return message(
            header,
            self.codec.types["sensor_msgs/msg/NavSatStatus"](int(values["status"]), self._service),
            values["latitude_deg"],
            values["longitude_deg"],
            values["altitude"],
            covariance.ravel(),
            kind,
        )

    def build_companion(self, suffix: str, header: Message, measurement: Measurement) -> Message:
        """Return the satellites, heading or velocity. None if the quantity is not known."""
        if suffix == "satellites":
            return self._satellites(header, measurement)
        if np.isnan(measurement.values[suffix][0]):
            return None
        if suffix == "heading":
            return self._yaw(header, measurement)
        if self.sensor.settings.velocity_message == "twist":
            return self._twist(measurement)
        east, north, up = measurement.values["velocity"].tolist()
        vector = self.codec.vector(east, north, up)
        if self.sensor.settings.velocity_message == "vector_nwu":
            vector = self.codec.vector(north, -east, up)
        return self.codec.types[_VECTOR](header, vector)

    def _twist(self, measurement: Measurement) -> Message:
        """Return the velocity along the world's axes, since the message names that frame."""
        codec = self.codec
        covariance = np.eye(6) * _UNMEASURED
        assert self.sensor.context.georeference is not None
        R_EW = self.sensor.context.georeference.R_EW
        covariance[:3, :3] = R_EW.T @ _covariance(measurement, "velocity", "velocity") @ R_EW
        linear = codec.vector(*(measurement.values["velocity"] @ R_EW).tolist())
        twist = codec.types["geometry_msgs/msg/Twist"](linear, codec.vector(0.0, 0.0, 0.0))
        return codec.types[_COMPANIONS["velocity"]](
            codec.header(measurement.stamp, WORLD),
            codec.types["geometry_msgs/msg/TwistWithCovariance"](twist, covariance.ravel()),
        )

    def _yaw(self, header: Message, measurement: Measurement) -> Message:
        half = measurement.values["heading"][0] / 2
        variance = np.full(3, _UNMEASURED)
        variance[2] = _covariance(measurement, "heading", "heading")[0, 0]
        return self.codec.blank(
            _COMPANIONS["heading"],
            header=header,
            orientation=self.codec.quaternion(0.0, 0.0, math.sin(half), math.cos(half)),
            orientation_covariance=np.diag(variance).ravel(),
            angular_velocity_covariance=_ABSENT,
            linear_acceleration_covariance=_ABSENT,
        )

    def _satellites(self, header: Message, measurement: Measurement) -> Message:
        """Return one status for the solution, then one for each satellite that is tracked."""
        types, values = self.codec.types, measurement.values

        def status(level: int, name: str, text: str, figures: dict[str, str]) -> Message:
            pairs = [types["diagnostic_msgs/msg/KeyValue"](*pair) for pair in figures.items()]
            kind = types["diagnostic_msgs/msg/DiagnosticStatus"]
            return kind(level, name, text, measurement.sensor, pairs)

        fix = Fix(int(values["fix"]))
        tracked = np.flatnonzero(values["satellite_cn0_db"]).tolist()
        used = (values["satellite_used"] & bool(fix)).tolist()
        summary = {"tracked": str(len(tracked)), "used": str(sum(used))}
        for name, dop in zip(("hdop", "vdop", "pdop"), values["dop"].tolist(), strict=True):
            summary[name] = f"{dop if fix else math.inf:.2f}"
        statuses = [status(_OK if fix else _ERROR, "fix", fix.name.lower(), summary)]
        keys = ("azimuth_deg", "elevation_deg", "cn0_db")
        columns = {key: values[f"satellite_{key}"].tolist() for key in keys}
        for row in tracked:
            figures = {key: f"{column[row]:.1f}" for key, column in columns.items()}
            level, text = (_OK, "used") if used[row] else (_WARN, "tracked")
            statuses.append(status(level, self._names[row], text, figures))
        return types[_COMPANIONS["satellites"]](header, statuses)


def _covariance(measurement: Measurement, quantity: str, *channels: str) -> Floats:
    """Return the covariance of the satellites' errors, plus the channels' own variances."""
    own = np.diag(np.concatenate([measurement.variance[channel] for channel in channels]))
    total: Floats = own + measurement.values.get(f"{quantity}_covariance", 0)
    return total
