"""The messages of the force-torque sensor and the tactile array."""

from __future__ import annotations

import numpy as np

from bm_sensors.messages.codec import Codec, Message
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.sensors.encoders import MessageBuilder
from bm_sensors.sensors.force_torque import ForceTorque
from bm_sensors.sensors.tactile import Tactile


class WrenchEncoder(MessageBuilder[ForceTorque]):
    message_type = "geometry_msgs/msg/WrenchStamped"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        types, values = self.codec.types, measurement.values
        vectors = (self.codec.vector(*values[name].tolist()) for name in ("force", "torque"))
        return types[self.message_type](header, types["geometry_msgs/msg/Wrench"](*vectors))


class TactileEncoder(MessageBuilder[Tactile]):
    message_type = "sensor_msgs/msg/Image"

    def __init__(self, sensor: Tactile, codec: Codec) -> None:
        super().__init__(sensor, codec)
        self.size = 4 * sensor.settings.rows * sensor.settings.columns

    def encode(self, header: Message, measurement: Measurement) -> Message:
        cells = measurement.values["force"].astype("<f4")
        rows, columns = cells.shape
        data = cells.ravel().view(np.uint8)
        return self.codec.types[self.message_type](
            header, rows, columns, "32FC1", 0, 4 * columns, data
        )
