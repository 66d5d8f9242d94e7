"""A radar's detections as a PointCloud2."""

from __future__ import annotations

import numpy as np

from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.scene.scene import NEAREST
from bm_sensors.sensors.radar.model import Radar

_MEASURED = ("range", "azimuth", "elevation", "doppler", "rcs")
_FIELDS = ("x", "y", "z", "intensity", *_MEASURED)


class RadarMessages(MessageBuilder[Radar]):
    """Builds a `PointCloud2` of detections.

    Its `intensity` is the echo's power in dB, above that of 1 m² at 1 m.
    """

    message_type = "sensor_msgs/msg/PointCloud2"

    def __init__(self, sensor: Radar, codec: Codec) -> None:
        super().__init__(sensor, codec)
        field = codec.types["sensor_msgs/msg/PointField"]
        self._fields = [field(name, 4 * i, field.FLOAT32, 1) for i, name in enumerate(_FIELDS)]
        self.size = 4 * len(_FIELDS) * sensor.settings.max_detections

    def build(self, header: Message, measurement: Measurement) -> Message:
        values = measurement.values
        power = values["rcs"] - 40 * np.log10(np.maximum(values["range"], NEAREST))
        rows = np.column_stack((values["points"], power, *(values[name] for name in _MEASURED)))
        data = rows.astype("<f4").ravel().view(np.uint8)
        return self.codec.types[self.message_type](
            header, 1, len(rows), self._fields, False, 4 * len(_FIELDS), len(data), data, True
        )
