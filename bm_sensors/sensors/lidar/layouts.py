"""The point layouts of LiDAR drivers, and the variants of them that SLAM packages expect.

PCL matches a field by name and type, so a variant differs in just those.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.sensors.lidar.settings import Layout


class Field(NamedTuple):
    """One field of a point: its name, NumPy type and byte offset, and what it holds."""

    name: str
    type: str
    offset: int
    source: str  # what the message builder fills it with


def _fields(*rows: tuple[str, str, int, str]) -> tuple[Field, ...]:
    xyz = ((axis, "<f4", 4 * index, axis) for index, axis in enumerate("xyz"))
    return tuple(Field(*row) for row in (*xyz, *rows))


def _velodyne(time: str) -> tuple[Field, ...]:
    return _fields(
        ("intensity", "<f4", 12, "intensity"),
        ("ring", "<u2", 16, "ring"),
        ("time", "<f4", 18, time),
    )


def _ouster(ring: str, ambient: str) -> tuple[Field, ...]:
    return _fields(
        ("intensity", "<f4", 16, "intensity"),
        ("t", "<u4", 20, "nanoseconds"),
        ("reflectivity", "<u2", 24, "percent"),
        ("ring", ring, 26, "row"),
        (ambient, "<u2", 28, "zero"),
        ("range", "<u4", 32, "millimetres"),
    )


def _livox(intensity: str) -> tuple[Field, ...]:
    return _fields(
        (intensity, "<f4", 12, "intensity"),
        ("tag", "u1", 16, "tag"),
        ("line", "u1", 17, "ring"),
        ("timestamp", "<f8", 18, "stamp"),
    )


_GAZEBO_POINT = _fields(("intensity", "<f4", 12, "intensity"), ("ring", "<u2", 16, "ring"))
_CUSTOM_POINT = (
    Field("offset_time", "<u4", 0, "nanoseconds"),
    *(Field(axis, "<f4", 4 + 4 * index, axis) for index, axis in enumerate("xyz")),
    Field("reflectivity", "u1", 16, "byte"),
    Field("tag", "u1", 17, "tag"),
    Field("line", "u1", 18, "ring"),
)
_LAYOUTS: dict[Layout, tuple[tuple[Field, ...], int]] = {  # with the bytes of a point
    "velodyne": (_velodyne("seconds"), 22),
    "velodyne_fast_lio": (_velodyne("microseconds"), 22),
    "ouster": (_ouster("<u2", "ambient"), 48),
    "ouster_fast_lio": (_ouster("u1", "ambient"), 48),
    "ouster_lio_sam": (_ouster("u1", "noise"), 48),
    "livox": (_livox("intensity"), 26),
    "livox_fast_lio": (_livox("reflectivity"), 26),
    "livox_custom": (_CUSTOM_POINT, 20),
    "gazebo": (_GAZEBO_POINT, 18),
}
LABELLED_POINT = (
    _fields(("instance", "<i4", 12, "instance"), ("semantic", "<u2", 16, "semantic")),
    18,
)

CUSTOM_MESSAGE = "livox_ros_driver2/msg/CustomMsg"
CUSTOM_DEFINITIONS = {
    "livox_ros_driver2/msg/CustomPoint": "".join(
        f"{np.dtype(field.type).name} {field.name}\n" for field in _CUSTOM_POINT
    ),
    CUSTOM_MESSAGE: (
        "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\n"
        "uint8[3] rsvd\nCustomPoint[] points\n"
    ),
}


def point_fields(layout: Layout, exact: bool) -> tuple[tuple[Field, ...], int]:
    """Return the fields of a layout's point, and its size in bytes.

    Unless `exact`, the default layout's fields follow wherever this one lacks them.
    """
    fields, size = _LAYOUTS[layout]
    extend = not exact and layout != "livox_custom"
    for common in _LAYOUTS["velodyne"][0]:
        if extend and all(field.name != common.name for field in fields):
            end = fields[-1].offset + np.dtype(fields[-1].type).itemsize
            fields += (common._replace(offset=end),)
            size = max(size, end + np.dtype(common.type).itemsize)
    return fields, size
