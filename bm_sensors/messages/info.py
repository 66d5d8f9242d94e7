"""The `MeasurementInfo` that goes with each measurement."""

from __future__ import annotations

import struct

from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import CDR, Codec
from bm_sensors.pipeline.measurement import Measurement

INFO = "bm_sensors/msg/MeasurementInfo"
_NUMBERS = "QiIiI"  # the sequence, the end of capture and the delivery


class InfoTemplate:
    """For one sensor, whose frame and revision never change."""

    def __init__(self, codec: Codec, frame: str, revision: str) -> None:
        texts = codec.between(INFO, frame, 4, calibration_revision=revision)
        # An empty revision takes 8 bytes: its length, its terminator and padding.
        size = struct.calcsize("<" + _NUMBERS)
        self._frame = codec.between(INFO, frame, size + 8 + 4)
        self._revision = texts[len(self._frame) + size :]
        self._pack = struct.Struct(
            f"<4siI{len(self._frame)}s{_NUMBERS}{len(self._revision)}sI"
        ).pack

    def fill(self, m: Measurement) -> bytes:
        stamp, end, delivery = m.stamp, m.capture_end, m.delivery
        return self._pack(
            CDR,
            stamp // SECOND,
            stamp % SECOND,
            self._frame,
            m.sequence,
            end // SECOND,
            end % SECOND,
            delivery // SECOND,
            delivery % SECOND,
            self._revision,
            m.flags,
        )
