"""A LiDAR's LaserScan or PointCloud2."""

from __future__ import annotations

import math

import numpy as np

from bm_sensors.core.time import SECOND
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.sensors.lidar import Lidar
from bm_sensors.wire.codec import Codec, Message
from bm_sensors.wire.encoders import Encoder

# The Velodyne driver's fields, packed. `time` is seconds after the stamp.
_POINT = np.dtype(
    [*((n, "<f4") for n in ("x", "y", "z", "intensity")), ("ring", "<u2"), ("time", "<f4")]
)
_DATATYPES = {"<f4": 7, "<u2": 4}  # sensor_msgs/PointField


class LidarEncoder(Encoder[Lidar]):
    """A scan keeps a slot for every ray. A cloud is dense, and in firing order."""

    def __init__(self, sensor: Lidar, codec: Codec) -> None:
        super().__init__(sensor, codec)
        self._is_cloud = sensor.settings.vertical is not None
        self.message_type = f"sensor_msgs/msg/{'PointCloud2' if self._is_cloud else 'LaserScan'}"
        self._points = np.zeros(sensor.shape, _POINT)
        self._points["ring"] = np.arange(sensor.shape[1])
        self._timed = False
        self.size = self._points.nbytes if self._is_cloud else self._points.size * 8
        field = codec.types["sensor_msgs/msg/PointField"]
        self._fields = [
            field(name, layout[1], _DATATYPES[layout[0].str], 1)
            for name, layout in (_POINT.fields or {}).items()
        ]

    def encode(self, header: Message, measurement: Measurement) -> Message:
        return (self._cloud if self._is_cloud else self._scan)(header, measurement)

    def _scan(self, header: Message, measurement: Measurement) -> Message:
        settings = self.sensor.settings
        fan, sweep = settings.horizontal, (measurement.capture_end - measurement.stamp) / SECOND
        first, increment = math.radians(fan.min_deg), math.radians(fan.increment_deg)
        return self.codec.types[self.message_type](
            header=header,
            angle_min=first,
            angle_max=first + increment * (fan.samples - 1),
            angle_increment=increment,
            time_increment=sweep / fan.samples,
            scan_time=1 / settings.rate,
            range_min=settings.min_range,
            range_max=settings.max_range,
            ranges=measurement.values["range"].ravel(),
            intensities=measurement.values["intensity"].ravel(),
        )

    def _cloud(self, header: Message, measurement: Measurement) -> Message:
        values, points = measurement.values, self._points
        if not self._timed:
            points["time"], self._timed = values["time"][:, None], True
        for axis, name in enumerate("xyz"):
            points[name] = values["points"][..., axis]
        points["intensity"] = values["intensity"]
        rows = points.reshape(-1).view(np.uint8).reshape(-1, _POINT.itemsize)
        data = rows.compress(np.isfinite(values["range"]).ravel(), axis=0).ravel()
        return self.codec.types[self.message_type](
            header=header,
            height=1,
            width=len(data) // _POINT.itemsize,
            fields=self._fields,
            is_bigendian=False,
            point_step=_POINT.itemsize,
            row_step=len(data),
            data=data,
            is_dense=True,
        )
