"""A depth camera's point cloud: a point for each pixel, in the optical frame.

A pixel with the measured depth z and the ray (x, y, 1) gives the point z·(x, y, 1). The ray is the
lens's own, so the cloud is free of distortion. A pixel without a reading gives NaN.

The message is laid out as realsense-ros does with `ordered_pc`: x, y and z at 0, 4 and 8, and any
colour as `rgb` at 16. `depth_image_proc` has the same offsets.
"""

from __future__ import annotations

import numpy as np

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.messages.codec import Codec
from bm_sensors.pipeline.measurement import Measurement

CLOUD = "sensor_msgs/msg/PointCloud2"
_OFFSETS = {"x": 0, "y": 4, "z": 8, "rgb": 16}
_FLOAT32 = 7  # PointField's code
_BLOCK = 2**13  # points that are packed together, so that they stay in the cache
_NOT_DENSE = b"\0"


def whole_millimetres(depth: Floats) -> Floats:
    """Return depths in metres as `16UC1` holds them: 0 where there is none or it does not fit."""
    millimetres = np.rint(depth * np.float32(1000))
    fits = (millimetres > 0) & (millimetres <= 65_535)
    return np.where(fits, millimetres, np.float32(0))


def back_project(depth: Floats, slopes: Floats, encoding: str) -> Floats:
    """Return the points (pixels, 3) of depths (pixels,), as an image in `encoding` gives them.

    `slopes` (2, pixels) are x and y of each pixel's ray at a depth of 1.
    """
    if encoding == "16UC1":
        depth = whole_millimetres(depth) * np.float32(0.001)
    planes = np.empty((3, len(depth)), np.float32)
    planes[2] = depth
    np.copyto(planes[2], np.nan, where=~((depth > 0) & (depth < np.inf)))
    np.multiply(slopes, planes[2], out=planes[:2])
    return planes.T


def point_step(has_color: bool) -> int:
    """Return the bytes of one point."""
    return 20 if has_color else 16


def cloud_bytes(
    codec: Codec, measurement: Measurement, points: Floats, color: Array | None
) -> bytes:
    """Serialise points (height, width, 3) with their 8-bit colour or grey, if they have any."""
    height, width = points.shape[:2]
    step = point_step(color is not None)
    field = codec.types["sensor_msgs/msg/PointField"]
    empty = codec.blank(
        CLOUD,
        header=codec.header(measurement.stamp, measurement.frame),
        height=height,
        width=width,
        fields=[field(name, at, _FLOAT32, 1) for name, at in _OFFSETS.items() if at < step],
        point_step=step,
        row_step=step * width,
    )
    head = codec.serialize(empty)[:-5]  # it ends with the length of its data, and `is_dense`
    data = _packed(points.reshape(-1, 3), color, step)
    return b"".join((head, data.nbytes.to_bytes(4, "little"), data.data, _NOT_DENSE))


def _packed(points: Floats, color: Array | None, step: int) -> Array:
    rows = np.empty((len(points), step // 4), "<f4")
    for first in range(0, len(points), _BLOCK):
        block = slice(first, first + _BLOCK)
        for axis in range(3):
            rows[block, axis] = points[block, axis]
        rows[block, 3] = 0
        if color is not None:
            planes = color.reshape(len(points), -1)[block].T.astype("<u4", order="C")
            red, green, blue = np.broadcast_to(planes, (3, planes.shape[1]))
            rows.view("<u4")[block, 4] = red << 16 | green << 8 | blue
    return rows
