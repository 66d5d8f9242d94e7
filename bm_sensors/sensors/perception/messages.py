"""The messages of the sensors that run in the world node."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bm_sensors.messages.codec import Codec, Message
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.sensors.encoders import Companion, MessageBuilder
from bm_sensors.sensors.perception.light_detector import LightDetector
from bm_sensors.sensors.perception.radio import Radio
from bm_sensors.sensors.perception.signature import SignatureSensor


class DetectionsEncoder(MessageBuilder[Any]):
    message_type = "bm_sensors/msg/Detections"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        detection, vector = self.codec.types["bm_sensors/msg/Detection"], self.codec.vector
        rows = zip(
            *(measurement.values[n].tolist() for n in ("entity", "strength", "size")), strict=True
        )
        found = [detection(entity, strength, vector(*size)) for entity, strength, size in rows]
        return self.codec.types[self.message_type](header, found)


class SignatureEncoder(DetectionsEncoder):
    def __init__(self, sensor: SignatureSensor, codec: Codec) -> None:
        super().__init__(sensor, codec)
        self._system = sensor.settings.emitter
        if self._system:
            self.companions = {"emitter": Companion("bm_sensors/msg/EmitterSystem", latched=True)}

    def encode_companion(self, tail: str, header: Message, measurement: Measurement) -> Message:
        assert self._system is not None
        beams = [
            self.codec.types["bm_sensors/msg/EmitterBeam"](
                name=label,
                **{
                    key.removesuffix("_deg"): math.radians(value) if key.endswith("_deg") else value
                    for key, value in beam
                },
            )
            for label, beam in self._system.beams.items()
        ]
        return self.codec.types[self.companions[tail].type](header, self._system.name, beams)


class LightEncoder(MessageBuilder[LightDetector]):
    message_type = "bm_sensors/msg/LightReading"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        intensities = np.ascontiguousarray(measurement.values["intensity"])
        return self.codec.types[self.message_type](
            header, self.sensor.settings.codings, intensities
        )


class RadioEncoder(MessageBuilder[Radio]):
    message_type = "bm_sensors/msg/RadioPacket"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        values = measurement.values
        plain = {"sender": str(values["sender"]), "sent": self.codec.time(int(values["sent"]))}
        return self.codec.types[self.message_type](header=header, **{**values, **plain})
