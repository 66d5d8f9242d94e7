"""A LiDAR's LaserScan, PointCloud2 or Livox CustomMsg."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Array, Ints
from bm_sensors.core.time import SECOND
from bm_sensors.messages.builder import Companion, MessageBuilder
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.sensors.lidar.layouts import CUSTOM_DEFINITIONS, CUSTOM_MESSAGE, point_type
from bm_sensors.sensors.lidar.model import Lidar
from bm_sensors.sensors.lidar.settings import CloudSettings

_CLOUD, _SCAN = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/LaserScan"
# The codes of PointField.
_DATATYPES = {"uint8": 2, "uint16": 4, "int32": 5, "uint32": 6, "float32": 7, "float64": 8}
_SECOND_RETURN = 0x10  # in a Livox tag
_LABELLED = np.dtype([*((axis, "<f4") for axis in "xyz"), ("instance", "<i4"), ("semantic", "<u2")])


class LidarMessages(MessageBuilder[Lidar]):
    """Builds a LiDAR's `LaserScan`, point cloud and labels.

    A `LaserScan` and an organized cloud keep a slot for every ray. Other clouds hold only the
    returns, in firing order.
    """

    def __init__(self, sensor: Lidar, codec: Codec) -> None:
        super().__init__(sensor, codec)
        settings, cloud = sensor.settings, sensor.settings.cloud
        self._grid: tuple[int, int] | None = (1, sensor.pulses)  # None keeps only the returns
        self._order: Ints | None = None
        self._described: dict[np.dtype[Any], list[Message]] = {}
        size = math.prod(sensor.shape) * _LABELLED.itemsize
        self.annotations = dict.fromkeys(sensor.annotations, Companion(_CLOUD, size))
        scan = Companion(_SCAN, sensor.scanner.columns * 8)
        if settings.is_cloud:
            self._lay_out(cloud)
            self.message_type = CUSTOM_MESSAGE if cloud.layout == "livox_custom" else _CLOUD
            self.size = self._points.nbytes
            self.companions = dict.fromkeys(sensor.extra_topics, scan)
            return
        self.message_type, self.size = scan.type, scan.size
        if sensor.extra_topics:
            self._lay_out(CloudSettings(layout="gazebo"))
            self.companions = {"points": Companion(_CLOUD, self._points.nbytes)}

    def _lay_out(self, cloud: CloudSettings) -> None:
        """Prepare the points of a cloud, with the fields that never change filled in."""
        sensor = self.sensor
        if cloud.layout == "livox_custom":
            for name, definition in CUSTOM_DEFINITIONS.items():
                self.codec.define(name, definition)
        self._grid = None
        organized = cloud.organized
        if organized is None:
            organized = cloud.layout in ("ouster", "gazebo")
        if organized:
            slots = self._slots(cloud.layout)
            self._grid = (slots.shape[0], slots.shape[1])
            self._order = slots.ravel()
        point, fields = point_type(cloud.layout, cloud.exact)
        self._points = np.zeros((*sensor.scanner.shape, len(sensor.shape) - 1), point)
        fixed = self._fixed_values()
        self._varying = [field for field in fields if field.source not in fixed]
        for field in fields:
            self._points[field.name] = fixed.get(field.source, 0)

    def build(self, header: Message, measurement: Measurement) -> Message:
        """Return the scan as a `LaserScan`, or as a cloud in the chosen layout."""
        if self.message_type == _SCAN:
            return self._scan(header, measurement)
        return self._points_message(header, measurement)

    def build_companion(self, suffix: str, header: Message, measurement: Measurement) -> Message:
        """Return the same scan in the other form, for `scan_and_cloud`."""
        if suffix == "scan":
            return self._scan(header, measurement)
        return self._points_message(header, measurement)

    def _points_message(self, header: Message, measurement: Measurement) -> Message:
        points = self._points
        for field in self._varying:
            points[field.name] = self._measured(field.source, measurement).reshape(points.shape)
        if self.message_type != CUSTOM_MESSAGE:
            return self._cloud(header, points, measurement.values["range"])
        kept = self._published(points, measurement.values["range"])
        message = self.codec.types[CUSTOM_MESSAGE](
            header, max(measurement.stamp, 0), len(kept), 0, np.zeros(3, np.uint8), []
        )
        # CDR pads each point of 19 bytes to 20, except the last.
        count, data = len(kept).to_bytes(4, "little"), kept.view(np.uint8)[:-1]
        return b"".join((self.codec.serialize(message)[:-4], count, data.data))

    def build_annotation(self, name: str, header: Message, product: Measurement) -> Message:
        """Return a cloud of the published points, each with its instance and class."""
        points = np.empty(self.sensor.shape, _LABELLED)
        for field in _LABELLED.names or ():
            points[field] = self._measured(field, product)
        return self._cloud(header, points, product.values["range"])

    def _scan(self, header: Message, measurement: Measurement) -> Message:
        settings, scanner = self.sensor.settings, self.sensor.scanner
        first, increment = math.radians(scanner.first_deg), math.radians(scanner.step_deg)
        ranges, intensities = (
            # The first return of the middle ring.
            measurement.values[name].reshape(*scanner.shape, -1)[:, scanner.shape[1] // 2, 0]
            for name in ("range", "intensity")
        )
        return self.codec.types[_SCAN](
            header=header,
            angle_min=first,
            angle_max=first + increment * (scanner.columns - 1),
            angle_increment=increment,
            time_increment=(measurement.capture_end - measurement.stamp) / SECOND / scanner.columns,
            scan_time=1 / settings.rate,
            range_min=settings.min_range,
            range_max=settings.max_range,
            ranges=np.ascontiguousarray(ranges),
            intensities=np.ascontiguousarray(intensities),
        )

    def _cloud(self, header: Message, points: Array, ranges: Array) -> bytes:
        """Return a cloud's bytes. Serialising it here copies the points once, not three times."""
        kept, step = self._published(points, ranges), points.itemsize
        height, width = self._grid or (1, len(kept))
        empty = self.codec.types[_CLOUD](
            header=header,
            height=height,
            width=width,
            fields=self._fields(points.dtype),
            is_bigendian=False,
            point_step=step,
            row_step=width * step,
            data=np.empty(0, np.uint8),
            is_dense=self._grid is None or bool(np.isfinite(ranges).all()),
        )
        shell = self.codec.serialize(empty)  # it ends with the data's length, and is_dense
        length = kept.nbytes.to_bytes(4, "little")
        return b"".join((shell[:-5], length, kept.view(np.uint8).data, shell[-1:]))

    def _fields(self, point: np.dtype[Any]) -> list[Message]:
        if point not in self._described:
            field = self.codec.types["sensor_msgs/msg/PointField"]
            self._described[point] = [
                field(name, at, _DATATYPES[kind.name], 1)
                for name, (kind, at, *_) in (point.fields or {}).items()
            ]
        return self._described[point]

    def _published(self, points: Array, ranges: Array) -> Array:
        """Return the points to publish, in order, as opaque bytes.

        Those are copied whole, padding included, and several times faster than fields.
        """
        opaque = points.reshape(-1).view(f"V{points.itemsize}")
        if self._grid is None:
            return opaque[np.isfinite(ranges).ravel()]
        if self._order is None:
            return opaque
        return opaque.take(self._order)

    def _slots(self, layout: str) -> Ints:
        """Return the index of the ray in each slot of an organized cloud."""
        scanner = self.sensor.scanner
        rays = np.arange(math.prod(self.sensor.shape)).reshape(*scanner.shape, -1)
        rising = scanner.ring.argsort()
        if layout == "gazebo":
            return rays[:, rising].T.reshape(-1, scanner.columns)
        if not layout.startswith("ouster"):
            return rays[:, rising].swapaxes(1, 2).reshape(-1, len(rising))
        if scanner.step_deg and scanner.share == 1:
            # Destaggering: each row is shifted so that a column looks one way.
            for laser, shift in enumerate(np.rint(scanner.azimuth_deg / scanner.step_deg)):
                rays[:, laser] = np.roll(rays[:, laser], int(shift), 0)
        return rays[:, rising[::-1]].T.reshape(-1, scanner.columns)

    def _fixed_values(self) -> dict[str, Array | int]:
        scanner = self.sensor.scanner
        self._times = (scanner.column_times[:, None] + scanner.delays)[..., None]
        return {
            "ring": scanner.ring[:, None],
            "row": len(scanner.ring) - 1 - scanner.ring[:, None],
            "seconds": self._times / SECOND,
            "microseconds": self._times / 1000,
            "nanoseconds": self._times,
            "tag": np.arange(self._points.shape[2]) * _SECOND_RETURN,
            "zero": 0,
        }

    def _measured(self, source: str, measurement: Measurement) -> Array:
        values, sensor = measurement.values, self.sensor
        if source in "xyz":
            return values["points"][..., "xyz".index(source)]
        if source == "stamp":
            return np.broadcast_to(self._times + measurement.stamp, self._points.shape)
        # A byte repeats the intensity, unless that runs only from 0 to 1.
        if source == "byte" and sensor.settings.intensity_scale > 1:
            level: Array = np.rint(values["intensity"].clip(0, 255))
            return level
        if source in ("percent", "byte"):
            percent = values["intensity"] * np.float32(100 / sensor.settings.intensity_scale)
            return np.rint(percent.clip(0, 255, out=percent), out=percent)
        if source == "millimetres":
            # An Ouster counts from its axis, and gives 0 for no return.
            inside = np.hypot(*sensor.scanner.offset.T[:2]).astype(np.float32)[:, None]
            ranges: Array = (values["range"].reshape(self._points.shape) + inside) * 1000
            np.copyto(ranges, 0, where=~np.isfinite(ranges))
            return np.rint(ranges.clip(0, 4e9, out=ranges), out=ranges)
        return values[source]
