"""LiDAR messages as points, and a few of them kept from a stream of any length."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.messages.codec import Message

SCAN, CLOUD = "sensor_msgs/msg/LaserScan", "sensor_msgs/msg/PointCloud2"
_FIELD_TYPES = ("", "i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")  # sensor_msgs/PointField
_MAX_KEPT = 8


@dataclass(frozen=True, eq=False)
class Scan:
    """The returns of one scan or cloud, in the sensor's frame."""

    stamp: int
    points: Floats  # (n, 3)
    intensity: Floats  # (n,)
    flat: bool


def returns(message: Message) -> tuple[Floats, Floats]:
    """The finite points of a scan or a cloud, one row an axis, and their intensities."""
    if message.__msgtype__ == SCAN:
        hit = np.isfinite(message.ranges)
        angles = message.angle_min + message.angle_increment * np.flatnonzero(hit)
        axes = message.ranges[hit] * np.array((np.cos(angles), np.sin(angles), 0 * angles))
        known = len(message.intensities) == len(hit)
        return axes, message.intensities[hit] if known else np.zeros(len(angles))
    rows = cloud_rows(message)
    axes = np.array([rows[name] for name in "xyz"])
    intensity = (
        rows["intensity"] if "intensity" in (rows.dtype.names or ()) else np.zeros(len(rows))
    )
    hit = np.isfinite(axes).all(0)
    return (axes, intensity) if hit.all() else (axes[:, hit], intensity[hit])


def cloud_rows(message: Message) -> Array:
    """A PointCloud2's points, with its fields by name."""
    order = ">" if message.is_bigendian else "<"
    layout = {
        "names": [field.name for field in message.fields],
        "formats": [order + _FIELD_TYPES[field.datatype] for field in message.fields],
        "offsets": [field.offset for field in message.fields],
        "itemsize": message.point_step,
    }
    rows: Array = np.frombuffer(message.data, np.dtype(layout))  # type: ignore[call-overload]
    return rows


class ScanSamples:
    """Keeps evenly spaced sweeps by dropping every other one whenever it has too many."""

    def __init__(self) -> None:
        self._kept: list[Scan] = []
        self._seen, self._stride = 0, 1

    def offer(self, stamp: int, axes: Floats, intensity: Floats, flat: bool) -> None:
        if not len(intensity):
            return
        if self._seen % self._stride == 0:
            self._kept.append(Scan(stamp, axes.T, intensity.astype(np.float32), flat))
            if len(self._kept) > _MAX_KEPT:
                self._kept, self._stride = self._kept[::2], 2 * self._stride
        self._seen += 1

    def middle(self) -> Scan | None:
        """One with returns, from near the middle of the stream."""
        return self._kept[len(self._kept) // 2] if self._kept else None
