"""Turns a sensor's messages into the points, lines and images that the page draws."""

from __future__ import annotations

import io
import math
from collections.abc import Iterable

import numpy as np

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.messages.codec import Message
from bm_sensors.recording.sensor_data import CLOUD, SCAN, finite_points

MAX_POINTS = 150_000  # of one message; a larger one is thinned
_MAX_IMAGE_SIDE = 640
_RANGE_COLOR = (0.75, 0.45, 1.0, 0.9)
_PIXEL_TYPES = {"16UC1": "<u2", "32FC1": "<f4", "32SC1": "<i4"}
# From near to far, in sRGB.
_DEPTH_COLORS = np.array(
    [(255, 240, 160), (250, 150, 60), (200, 60, 110), (90, 30, 140), (25, 30, 80)]
)


def points(message: Message) -> Floats:
    """Return the finite points (n, 3) of a scan or a cloud, in the sensor's frame."""
    if message.__msgtype__ in (SCAN, CLOUD):
        rows = finite_points(message)[0].T
    else:  # Livox's own message
        rows = np.array([(p.x, p.y, p.z) for p in message.points]).reshape(-1, 3)
    return np.ascontiguousarray(rows[:: len(rows) // MAX_POINTS + 1], np.float32)


def range_lines(message: Message) -> Floats:
    """Return the outline of a ranger's cone, as rows of x, y, z and RGBA, two for each line."""
    if not message.min_range <= message.range <= message.max_range:
        return np.empty((0, 7))
    half = message.field_of_view / 2
    angles = np.linspace(-half, half, 7)
    arc = message.range * np.column_stack((np.cos(angles), np.sin(angles), 0 * angles))
    return _lines(np.vstack((np.zeros(3), arc, np.zeros(3))), _RANGE_COLOR)


def sight_lines(newest_first: Iterable[Message]) -> Floats:
    """Return the lines of `MarkerArray`s as `range_lines` does, back to one that clears all."""
    lines: list[Floats] = [np.empty((0, 7))]
    for message in newest_first:
        for marker in message.markers:
            if marker.points:
                color = marker.color
                strip = np.array([(point.x, point.y, point.z) for point in marker.points])
                lines.append(_lines(strip, (color.r, color.g, color.b, color.a)))
        if any(marker.action == marker.DELETEALL for marker in message.markers):
            break
    return np.vstack(lines)


def jpeg(image: Message) -> bytes:
    """Return an `Image` of any encoding as a JPEG. Near depths are light, and none is black."""
    from PIL import Image

    picture = Image.fromarray(np.ascontiguousarray(_colors(image)))
    picture.thumbnail((_MAX_IMAGE_SIDE, _MAX_IMAGE_SIDE), Image.Resampling.BILINEAR)
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=88)
    return file.getvalue()


def _lines(strip: Floats, color: tuple[float, ...]) -> Floats:
    ends = strip.repeat(2, axis=0)[1:-1]
    return np.column_stack((ends, np.broadcast_to(color, (len(ends), 4))))


def _colors(image: Message) -> Array:
    """An image as 8-bit RGB or grey."""
    encoding: str = image.encoding
    if encoding in _PIXEL_TYPES:
        values = image.data.view(_PIXEL_TYPES[encoding]).reshape(image.height, image.width)
        step = math.ceil(max(values.shape) / _MAX_IMAGE_SIDE)
        return _false_colors(values[::step, ::step])
    levels: Array = image.data[1::2] if encoding.endswith("16") else image.data  # the high bytes
    levels = levels.reshape(image.height, image.width, -1)
    if encoding.startswith("bayer_") and min(image.height, image.width) > 1:
        mosaic = levels[: image.height // 2 * 2, : image.width // 2 * 2, 0]
        places = [divmod(encoding.removeprefix("bayer_").index(color), 2) for color in "rgb"]
        return np.stack([mosaic[row::2, column::2] for row, column in places], -1)
    if levels.shape[2] < 3:
        return levels[..., 0]
    return levels[..., 2::-1] if encoding.startswith("bgr") else levels[..., :3]


def _false_colors(values: Array) -> Array:
    valid = np.isfinite(values) & (values > 0)
    colors = np.zeros((*values.shape, 3), np.uint8)
    if valid.any():
        levels = np.log(values[valid], dtype=np.float32)
        share = (levels - levels.min()) / max(np.ptp(levels), 1e-6)
        ramp = np.linspace(0, len(_DEPTH_COLORS) - 1, 256)
        table = [np.interp(ramp, range(len(_DEPTH_COLORS)), each) for each in _DEPTH_COLORS.T]
        colors[valid] = np.array(table, np.uint8).T[(share * 255).astype(np.intp)]
    return colors
