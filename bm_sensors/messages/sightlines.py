"""A sensor's lines of sight as rviz markers. They show where things are, so they are truth."""

from __future__ import annotations

from bm_sensors.core.frames import WORLD
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.pipeline.interfaces import Sightline

MARKERS = "visualization_msgs/msg/MarkerArray"
_MARKER = "visualization_msgs/msg/Marker"
_LINGER = 2  # seconds that a line stays where the next capture does not replace it


def sightline_markers(
    codec: Codec, stamp: int, lines: list[Sightline], replace_all: bool
) -> Message:
    """Return a `MarkerArray` of the lines.

    With `replace_all` it first deletes the earlier lines. Otherwise each expires by itself.
    """
    kind, header = codec.types[_MARKER], codec.header(stamp, WORLD)
    markers = []
    if replace_all:
        markers.append(codec.blank(_MARKER, header=header, action=kind.DELETEALL))
    for line in lines:
        length = float(sum((line.points[-1] - line.points[0]) ** 2)) ** 0.5
        marker = codec.blank(
            _MARKER,
            header=header,
            ns=line.name,
            type=kind.LINE_STRIP,
            scale=codec.vector(min(0.01 + length / 400, 1.0), 0.0, 0.0),
            color=codec.types["std_msgs/msg/ColorRGBA"](*line.color, float(line.opacity)),
            points=[codec.point(*point.tolist()) for point in line.points],
        )
        marker.pose.orientation.w = 1.0
        if not replace_all:
            marker.lifetime.sec = _LINGER
        markers.append(marker)
    return codec.types[MARKERS](markers)
