"""The messages of `robot_description` and `joint_states`."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from bm_sensors.messages.codec import Codec
from bm_sensors.messages.topics import SerializedMessage, TopicSpec, Wanted
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.scenario.sensor_description import JointStateTopic

_STRING, _JOINT_STATE = "std_msgs/msg/String", "sensor_msgs/msg/JointState"


class Descriptions:
    def __init__(self, descriptions: Mapping[str, str], codec: Codec) -> None:
        self._data = {
            TopicSpec(topic, _STRING, 1, latched=True): codec.serialize(codec.types[_STRING](text))
            for topic, text in descriptions.items()
        }
        self.specs = list(self._data)

    def latched(self, time: int) -> list[SerializedMessage]:
        return [SerializedMessage(spec, time, data) for spec, data in self._data.items()]


class JointStates:
    """Those of one device. Most have none."""

    def __init__(self, repeated: JointStateTopic | None, codec: Codec, depth: int) -> None:
        self._codec = codec
        self._columns = repeated.columns if repeated else {}
        self.specs = [TopicSpec(repeated.topic, _JOINT_STATE, depth)] if repeated else []

    def repeat(self, measurement: Measurement, wanted: Wanted) -> list[SerializedMessage]:
        if not (self.specs and wanted(self.specs[0])):
            return []
        position, velocity = measurement.values["position"], measurement.values["velocity"]
        # robot_state_publisher would turn a lost value into a NaN transform.
        known = {name: c for name, c in self._columns.items() if not np.isnan(position[c])}
        if not known:
            return []
        columns, header = list(known.values()), self._codec.header(measurement.stamp, "")
        message = self._codec.types[_JOINT_STATE](
            header, list(known), position[columns], velocity[columns], np.empty(0)
        )
        return [
            SerializedMessage(self.specs[0], measurement.delivery, self._codec.serialize(message))
        ]
